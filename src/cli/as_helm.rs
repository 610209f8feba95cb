//! Under the name `helm`: answers the `template` calls of Argo CD's repo-server, and hands the rest to the real Helm.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use clap::Parser;

use super::{Failure, argocd};
use crate::error::{Doing, Error, Result};
use crate::fetch::confine::{Bounds, confine};
use crate::fleet::argocd::own_options;
use crate::settings::{Draft, Overrides};
use crate::source::{self, Helm};

/// Starts the Helm parameters that are for trueup, and not for the chart.
const OWN: &str = "trueup.";

/// All that Argo CD passes. A file's name is not split at commas, as Argo CD has checked it whole.
#[derive(Parser)]
#[command(name = "helm template", args_override_self = true)]
struct Template {
    chart: PathBuf,
    #[arg(long)]
    name_template: String,
    #[arg(long, short)]
    namespace: Option<String>,
    #[arg(long)]
    kube_version: Option<String>,
    #[arg(long, allow_hyphen_values = true)]
    set: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    set_string: Vec<String>,
    #[arg(long, allow_hyphen_values = true)]
    set_file: Vec<String>,
    #[arg(long)]
    values: Vec<PathBuf>,
    #[arg(long, value_delimiter = ',')]
    api_versions: Vec<String>,
    #[arg(long)]
    include_crds: bool,
    #[arg(long)]
    skip_schema_validation: bool,
    #[arg(long)]
    skip_tests: bool,
}

pub fn run(mut words: Vec<OsString>) -> Result<(), Failure> {
    let own = take_own_parameters(&mut words);
    let has = |word: &str| words.iter().any(|given| given == word);
    // Kustomize calls `helm template` too, with -f, and goes on to change the output.
    let is_from_argo =
        words.first().is_some_and(|verb| verb == "template") && has("--name-template") && !has("-f");
    let is_enabled = is_enabled(&own)?;
    if !is_from_argo || !is_enabled {
        return Err(hand_over(&words).into());
    }
    let call = Template::parse_from(words);
    confine(bounds(&call)?);
    let overrides = Overrides {
        name: Some(source::release_name(&call.name_template)?),
        source: Some(call.chart),
        namespace: call.namespace,
        kube_version: call.kube_version,
        api_versions: call.api_versions,
        values: call.values,
        set: call.set,
        set_string: call.set_string,
        set_file: call.set_file,
        skip_crds: Some(!call.include_crds),
        skip_tests: Some(call.skip_tests),
        skip_schema_validation: Some(call.skip_schema_validation),
        helm_version: evident_helm_version(),
        ..own_options(own)?
    };
    // Argo CD fetches them with the project's credentials, and within its permissions.
    argocd::render(Draft { leaves_dependencies: Some(true), ..overrides.into() })
}

/// The app's own parameter wins over the server's variable.
fn is_enabled(own: &serde_json::Map<String, serde_json::Value>) -> Result<bool> {
    let variable = std::env::var("TRUEUP_ENABLED").ok();
    let given = own.get("enabled").and_then(serde_json::Value::as_str).or(variable.as_deref());
    given.unwrap_or("true").parse().map_err(|_| Error::new("trueup.enabled must be true or false"))
}

fn take_own_parameters(words: &mut Vec<OsString>) -> serde_json::Map<String, serde_json::Value> {
    let (mut own, mut at) = (serde_json::Map::new(), 1);
    while at < words.len() {
        let is_set = words[at - 1] == "--set" || words[at - 1] == "--set-string";
        match words[at].to_str().filter(|_| is_set).and_then(|word| word.strip_prefix(OWN)?.split_once('=')) {
            Some((name, value)) => {
                own.insert(name.to_owned(), value.replace("\\,", ",").into());
                words.drain(at - 1..=at);
            }
            None => at += 1,
        }
    }
    own
}

/// Argo CD gives each checkout, each unpacked chart and the file of inline values a random UUID for a name.
fn checkout_of(path: &Path) -> Option<&Path> {
    let is_uuid =
        |name: &std::ffi::OsStr| name.as_encoded_bytes().split_str("-").map(<[u8]>::len).eq([8, 4, 4, 4, 12]);
    path.ancestors().find(|folder| folder.file_name().is_some_and(is_uuid) || folder.join(".git").exists())
}

/// The app's repository, and the files that Argo CD resolved in other sources or wrote itself.
fn bounds(call: &Template) -> Result<Bounds> {
    let here = Path::new(".").canonicalize().doing("cannot find the current folder")?;
    let root = checkout_of(&here).unwrap_or(&here).to_owned();
    let temporary = std::env::temp_dir().canonicalize().ok();
    let set_files = call
        .set_file
        .iter()
        .filter_map(|assignment| Some(PathBuf::from(assignment.split_once('=')?.1.replace("\\,", ","))));
    let named: Vec<PathBuf> = call.values.iter().cloned().chain(set_files).collect();
    let is_resolved = |file: &&PathBuf| {
        let is_direct = file.is_file() && file.canonicalize().is_ok_and(|real| real == **file);
        is_direct
            && (checkout_of(file).is_some()
                || (call.values.contains(file)
                    && temporary.as_ref().is_some_and(|folder| file.starts_with(folder))))
    };
    Ok(Bounds {
        paths: named.iter().filter(is_resolved).cloned().chain([root]).collect(),
        urls: named
            .iter()
            .filter_map(|file| file.to_str())
            .filter(|file| crate::fetch::is_url(file))
            .map(str::to_owned)
            .collect(),
    })
}

fn real_helm() -> Option<PathBuf> {
    let ours = std::env::current_exe().ok()?;
    let size = |path: &Path| Some(path.metadata().ok()?.len());
    let on_path = || {
        let folders = std::env::var_os("PATH")?;
        // A copy of ourselves would hand the call back.
        std::env::split_paths(&folders)
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join("helm"))
            .find(|helm| helm.is_file() && size(helm) != size(&ours))
    };
    std::env::var_os("TRUEUP_REAL_HELM").map(PathBuf::from).or_else(on_path)
}

/// The real Helm's version, unless `TRUEUP_HELM_VERSION` chooses one.
fn evident_helm_version() -> Option<Helm> {
    if std::env::var_os("TRUEUP_HELM_VERSION").is_some() {
        return None;
    }
    version_of(&real_helm()?)
}

/// From the module path that Go writes into a program. Asking Helm would take longer than the render.
fn version_of(helm: &Path) -> Option<Helm> {
    let mut program =
        elf::ElfStream::<elf::endian::AnyEndian, _>::open_stream(std::fs::File::open(helm).ok()?).ok()?;
    let section = *program.section_header_by_name(".go.buildinfo").ok()??;
    let (_, major) = program.section_data(&section).ok()?.0.split_once_str("helm.sh/helm/v")?;
    Helm::try_from(major.first()?.wrapping_sub(b'0')).ok()
}

/// Returns only if Helm cannot be started.
fn hand_over(words: &[OsString]) -> Error {
    let Some(helm) = real_helm() else {
        return Error::new("trueup stands in only for Argo CD's helm template, and there is no real Helm")
            .note("put it later on the PATH, or set TRUEUP_REAL_HELM");
    };
    let mut command = std::process::Command::new(&helm);
    command.args(words);
    #[cfg(unix)]
    let cause = std::os::unix::process::CommandExt::exec(&mut command);
    #[cfg(not(unix))]
    let cause = match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(2)),
        Err(cause) => cause,
    };
    Error::new(format!("cannot run {}: {cause}", helm.display()))
}

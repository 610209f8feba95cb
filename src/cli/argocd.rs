//! `trueup argocd`: a config management plugin.

use std::path::{Component, Path, PathBuf};

use clap::{Args, FromArgMatches};

use super::delivery::Delivery;
use super::inputs::{Inputs, Needs};
use super::release::ReleaseArguments;
use super::{Failure, print, print_objects};
use crate::engine::Target;
use crate::error::{Doing, Error, Result};
use crate::fetch::confine::{Bounds, confine};
use crate::fleet::argocd::{HelmSource, announcement, plugin_options};
use crate::settings::Options;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print the safe manifests of the app in the current folder, as Argo CD's variables describe it
    Generate {
        /// Allow dependencies and value files from below this URL
        #[arg(long, value_name = "URL", env = "TRUEUP_ALLOWED_URLS", value_delimiter = ',')]
        allow_url: Vec<String>,
    },
    /// Announce the plugin's parameters
    Parameters,
}

pub fn run(command: &Command) -> Result<(), Failure> {
    match command {
        Command::Generate { allow_url } => generate(allow_url),
        Command::Parameters => Ok(print(&format!("{:#}\n", announcement()))?),
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn generate(allowed_urls: &[String]) -> Result<(), Failure> {
    let root = repository_root()?;
    confine(Bounds { paths: vec![root.clone()], urls: allowed_urls.to_vec() });
    let locate = |file: &str| {
        Ok(Some(
            file.strip_prefix('/')
                .map_or(Path::new(".").join(file), |file| root.join(file.trim_start_matches('/'))),
        ))
    };
    // Only Argo CD's build environment is the tenant's to see.
    let is_public = |name: &str| {
        ["ARGOCD_APP_", "ARGOCD_ENV_"].iter().any(|start| name.starts_with(start))
            || ["KUBE_VERSION", "KUBE_API_VERSIONS"].contains(&name)
    };
    let source = HelmSource {
        locate: &locate,
        variable: &|name| Some(variable(name).filter(|_| is_public(name)).unwrap_or_default()),
    };
    let parameters = variable("ARGOCD_APP_PARAMETERS")
        .map(|json| serde_json::from_str(&json))
        .transpose()
        .doing("ARGOCD_APP_PARAMETERS is not JSON")?;
    let given = plugin_options(&parameters.unwrap_or_default(), &source)?;
    let api_versions =
        variable("KUBE_API_VERSIONS").filter(|_| given.api_versions.is_empty()).unwrap_or_default();
    let app = Options {
        // An Application outside Argo CD's own namespace is called NAMESPACE_NAME.
        name: variable("ARGOCD_APP_NAME").and_then(|name| Some(name.rsplit('_').next()?.to_owned())),
        namespace: variable("ARGOCD_APP_NAMESPACE"),
        kube_version: variable("KUBE_VERSION"),
        api_versions: api_versions.split_terminator(',').map(str::to_owned).collect(),
        source: Some(".".into()),
        dependency_update: Some(true),
        ..Options::default()
    };
    render(given.over(app))
}

/// The working directory is the app's path within a copy of the repository.
fn repository_root() -> Result<PathBuf> {
    let here = Path::new(".").canonicalize().doing("cannot find the current folder")?;
    let path =
        crate::gotemplate::functions::clean_path(&variable("ARGOCD_APP_SOURCE_PATH").unwrap_or_default());
    let steps: PathBuf = Path::new(&path).components().filter(|step| *step != Component::CurDir).collect();
    let depth = if steps.is_relative() && here.ends_with(&steps) { steps.components().count() } else { 0 };
    Ok(here.ancestors().nth(depth).unwrap_or(&here).to_owned())
}

/// Renders an app by the app's own options, then the server's variables, then the settings in the app's folder.
pub fn render(app: Options) -> Result<(), Failure> {
    let read_variables = || {
        let command = ReleaseArguments::augment_args(clap::Command::new("trueup"));
        ReleaseArguments::from_arg_matches(&command.try_get_matches_from(["trueup"])?)
    };
    let server = super::rare::without_them(read_variables)
        .map_or_else(read_variables, Ok)
        .map_err(|error| Error::new(error.to_string()))?;
    let mut flags = Options { target: Some(Target::Argocd), ..app }.over(server.options.clone());
    let settings = server.settings()?;
    let is_listing =
        settings.has_releases() && !Path::new("Chart.yaml").exists() && !Path::new("templates").is_dir();
    if is_listing {
        (flags.name, flags.source) = (None, None);
    }
    let home = flags.namespace.take_if(|_| is_listing);
    let (mut placed, mut notes) = (Vec::new(), Vec::new());
    for mut options in settings.releases(&flags, &mut notes)? {
        options.namespace = options.namespace.or(home.clone());
        let mut inputs = Inputs::gather(&server, &options, Needs::Nothing)?;
        let delivery = Delivery {
            words: vec!["--application".to_owned(), "<FILE of this Application>".to_owned()],
            ..Delivery::new(&server, &options)
        };
        let mut arranged = delivery.arrange(inputs.load()?, &options.policy(), true, |_| ()).map_err(|failure| match failure {
            Failure::Refused(_) => failure.noting("in Argo CD, --job-image is the server's TRUEUP_JOB_IMAGE; --bootstrap and --harmless are parameters, named trueup.bootstrap and trueup.harmless in a Helm source"),
            other => other,
        })?;
        arranged
            .placed
            .iter_mut()
            .filter(|_| is_listing)
            .try_for_each(|placed| placed.object.pin_namespace(&placed.identity.namespace))?;
        placed.append(&mut arranged.placed);
        notes.extend(inputs.world.notes().into_iter().chain(arranged.notes));
    }
    print_objects(&placed)?;
    server.tell(&notes);
    std::mem::forget(placed);
    Ok(())
}

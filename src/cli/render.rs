//! `trueup render`.

use std::path::{Path, PathBuf};

use super::delivery::{Arranged, Delivery};
use super::helm_flags::HelmFlags;
use super::inputs::{Inputs, Needs};
use super::rare::Rare;
use super::release::{ReleaseArguments, for_each};
use super::{Failure, print, print_objects};
use crate::cluster;
use crate::engine::{self, Contents, FluxOptions, Placed, Target};
use crate::error::{Error, Result};
use crate::output::{self, Files, Folder};
use crate::rules::Subject;
use crate::settings::Options;
use crate::source::{self, Request};

pub const EXAMPLES: &str = "Examples:
  trueup render redis ./redis -n cache -f values.yaml
  trueup render redis ./redis --target argocd --job-image registry.example.com/trueup:0.1.0
  trueup render redis ./redis --target flux --bootstrap manual --output-dir apps/redis
  kustomize build . | trueup render -
  trueup render --output-dir rendered    # every release in trueup.yaml";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Write one file an object into this folder, and not to standard output
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    /// Turn every rule off and print what Helm prints, Secrets included
    #[arg(long)]
    raw: bool,
    /// Read the cluster, and print each live caBundle that would otherwise be missing or cleared
    #[arg(long, conflicts_with = "raw")]
    live: bool,
    #[command(flatten)]
    release: ReleaseArguments,
    #[command(flatten)]
    flux: Rare<FluxOptions>,
    #[command(flatten)]
    helm: Rare<HelmFlags>,
}

/// What one release leaves to be printed.
#[derive(Default)]
struct Output {
    text: String,
    placed: Vec<Placed>,
    notes: Vec<String>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let flag_notes = arguments.helm.check()?;
    let releases = arguments.release.chosen()?;
    let (outputs, outcome) = for_each(
        &releases,
        |release| release,
        |release| {
            let mut output = render(arguments, release)?;
            if release.resolved.is_listed {
                output.notes.iter_mut().for_each(|line| *line = format!("{}: {line}", release.id()));
                // One stream is applied to one namespace.
                output
                    .placed
                    .iter_mut()
                    .try_for_each(|placed| placed.object.pin_namespace(&placed.identity.namespace))?;
            }
            Ok(output)
        },
    );
    outcome?;
    outputs.iter().try_for_each(|output| print(&output.text).and_then(|()| print_objects(&output.placed)))?;
    outputs
        .iter()
        .map(|output| &output.notes)
        .chain([&flag_notes])
        .for_each(|notes| arguments.release.tell(notes));
    // The process ends here, and freeing a large release takes a while.
    std::mem::forget(outputs);
    Ok(())
}

fn render(arguments: &Arguments, options: &Options) -> Result<Output, Failure> {
    let needs = match () {
        () if arguments.helm.uses_cluster() => Needs::Everything,
        () if arguments.live => Needs::Connection,
        () => Needs::Nothing,
    };
    let (mut inputs, target) = (Inputs::gather(&arguments.release, options, needs)?, options.target());
    let below = options
        .resolved
        .is_listed
        .then(|| options.id())
        .or(arguments.helm.release_name.then(|| inputs.request.name.clone()));
    let folder = arguments
        .output_dir
        .as_ref()
        .map(|folder| below.as_ref().map_or(folder.clone(), |below| folder.join(below)));
    let globs = &arguments.helm.show_only;
    if arguments.raw {
        return Ok(Output {
            text: raw(&mut inputs, folder.as_deref(), globs)?,
            notes: inputs.world.notes(),
            placed: Vec::new(),
        });
    }
    if target == Target::Flux && folder.is_none() {
        return Err(
            Error::new("--target flux writes a folder for each stage, so it needs --output-dir").into()
        );
    }
    let (release, mut policy) = (inputs.load()?, options.policy());
    if arguments.live {
        policy.live_bundles = cluster::live_bundles(
            &*inputs.api()?,
            &engine::recipe(&Subject::new(&release, &policy), target, Contents::All),
        )?;
    }
    if let Some(glob) = globs
        .iter()
        .find(|glob| !release.objects.iter().any(|object| source::is_shown(glob, &object.origin.name)))
    {
        return Err(source::not_found(glob).into());
    }
    let Arranged { mut placed, notes } =
        Delivery::new(&arguments.release, options).arrange(release, &policy, true, |_| ())?;
    placed.retain(|placed| {
        globs.is_empty() || globs.iter().any(|glob| source::is_shown(glob, &placed.object.origin.name))
    });
    if let Some(path) = &folder {
        let mut flux = arguments.flux.clone();
        flux.flux_path = flux.flux_path.map(|path| {
            below
                .iter()
                .filter(|_| options.resolved.is_listed)
                .fold(path, |path, below| format!("{}/{below}", path.trim_end_matches('/')))
        });
        let folder = Folder::open(path, &inputs.request.namespace, &inputs.request.name)?;
        let files = match target {
            Target::Flux => stage_files(&placed, &folder, &inputs.request, &flux)?,
            _ => output::object_files(&placed, &inputs.request.namespace),
        };
        folder.replace(files, false)?;
        placed.clear();
    }
    Ok(Output { text: String::new(), placed, notes: [inputs.world.notes(), notes].concat() })
}

pub fn stage_files(
    placed: &[Placed],
    folder: &Folder,
    request: &Request,
    flux: &FluxOptions,
) -> Result<Files> {
    let within = flux.flux_path.clone().or_else(|| folder.path_in_repository());
    let within = within.ok_or(
        "the output folder is in no Git repository, so give its path in the Flux source with --flux-path",
    )?;
    Ok(engine::flux_files(
        placed,
        &request.name,
        &request.namespace,
        &folder.previous,
        flux,
        within.trim_end_matches('/'),
    ))
}

fn raw(inputs: &mut Inputs, folder: Option<&Path>, globs: &[String]) -> Result<String> {
    let (printed, request) = (source::raw(&inputs.request, &mut inputs.world)?, &inputs.request);
    if !globs.is_empty() {
        return printed.only(globs, request.helm);
    }
    let Some(folder) = folder else { return Ok(printed.stream()) };
    let (mut files, mut log) = (Files::new(), String::new());
    for manifest in &printed.manifests {
        files.entry(manifest.file.clone()).or_default().push_str(&manifest.text);
        log += &format!("wrote {}/{}\n", folder.display(), manifest.file);
    }
    Folder::open(folder, &request.namespace, &request.name)?.replace(files, true)?;
    Ok(log + "\n")
}

//! `trueup render`.

use std::path::{Path, PathBuf};

use super::delivery::DeliveryArguments;
use super::release::{ReleaseArguments, world};
use super::{Failure, note, print};
use crate::cluster::{self, Api};
use crate::error::{Error, Result};
use crate::report::{self, Summary};
use crate::rules::Subject;
use crate::source::{self, Request};
use crate::target::{self, Arrangement, Contents, Files, FluxOptions, Folder, Placed, Target};

pub const EXAMPLES: &str = "Examples:
  trueup render redis ./redis -n cache -f values.yaml
  trueup render redis ./redis --target argocd --job-image registry.example.com/trueup:0.1.0
  trueup render redis ./redis --target flux --bootstrap manual --output-dir apps/redis
  kustomize build . | trueup render -";

#[derive(clap::Args)]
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
    delivery: DeliveryArguments,
    #[command(flatten)]
    flux: FluxOptions,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let api = arguments.live.then(|| Api::connect(&arguments.release.connection)).transpose()?;
    let (request, target) = (arguments.release.request(api.as_ref())?, arguments.release.target);
    if arguments.raw {
        return Ok(raw(&request, arguments.output_dir.as_deref())?);
    }
    let mut policy = arguments.release.policy();
    policy.prints_recipe = arguments.delivery.image().is_some();
    if policy.defer_conversion && !policy.prints_recipe {
        return Err(Error::new(
            "--defer-conversion needs --job-image, as it is the gate Job that writes the conversion",
        )
        .into());
    }
    if target == Target::Flux && arguments.output_dir.is_none() {
        return Err(
            Error::new("--target flux writes a folder for each stage, so it needs --output-dir").into()
        );
    }
    let release = source::load(&request, &mut world()?)?;
    if let Some(api) = &api {
        policy.live_bundles = cluster::live_bundles(
            api,
            &target::recipe(&Subject::new(&release, &policy), target, Contents::All),
        )?;
    }
    let (subject, words) = (Subject::new(&release, &policy), arguments.release.words());
    let findings = subject.findings();
    let mut refusals = report::refusals(&release, &findings);
    refusals.extend(arguments.delivery.refusal(&subject, target, &words));
    if !refusals.is_empty() {
        return Err(Failure::Refused(refusals));
    }
    let summary = Summary::new(&release, &findings);
    let notes = [release.notes.clone(), arguments.delivery.advice(&subject, target, &words)].concat();
    let placed = Arrangement::new(&subject, &findings, target, arguments.delivery.jobs(&subject, target))?
        .apply(release, &findings)?;
    match &arguments.output_dir {
        Some(folder) => write_folder(&placed, folder, &request, arguments)?,
        None => print(&crate::manifest::print(placed.iter().map(|placed| &placed.object)))?,
    }
    if !arguments.release.quiet {
        let moved: foldhash::HashSet<usize> =
            placed.iter().filter(|placed| placed.moved).filter_map(|placed| placed.index).collect();
        summary.lines(|index| moved.contains(&index)).iter().chain(&notes).for_each(|line| note(line));
    }
    // The process ends here, and freeing a large release takes a while.
    std::mem::forget(placed);
    Ok(())
}

fn write_folder(placed: &[Placed], path: &Path, request: &Request, arguments: &Arguments) -> Result<()> {
    let folder = Folder::open(path, &request.namespace, &request.name)?;
    let files = if arguments.release.target == Target::Flux {
        let within = arguments.flux.flux_path.clone().or_else(|| folder.path_in_repository());
        let within = within.ok_or(
            "the output folder is in no Git repository, so give its path in the Flux source with --flux-path",
        )?;
        target::flux_files(
            placed,
            &request.name,
            &request.namespace,
            &folder.previous,
            &arguments.flux,
            within.trim_end_matches('/'),
        )
    } else {
        target::object_files(placed, &request.namespace)
    };
    folder.replace(files, false)
}

fn raw(request: &Request, folder: Option<&Path>) -> Result<()> {
    let printed = source::raw(request, &mut world()?)?;
    let Some(folder) = folder else { return print(&printed.stream()) };
    let (mut files, mut log) = (Files::new(), String::new());
    for manifest in &printed.manifests {
        files.entry(manifest.file.clone()).or_default().push_str(&manifest.text);
        log += &format!("wrote {}/{}\n", folder.display(), manifest.file);
    }
    Folder::open(folder, &request.namespace, &request.name)?.replace(files, true)?;
    print(&(log + "\n"))
}

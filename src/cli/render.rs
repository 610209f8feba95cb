//! `trueup render`.

use std::path::{Path, PathBuf};

use super::delivery::DeliveryArguments;
use super::helm_flags::{HelmFlags, idle_flags};
use super::inputs::{Inputs, Needs};
use super::release::ReleaseArguments;
use super::{Failure, note, print};
use crate::cluster;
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
#[command(args = idle_flags())]
pub struct Arguments {
    /// Write one file an object into this folder, and not to standard output
    #[arg(long, value_name = "FOLDER", conflicts_with = "show_only")]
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
    #[command(flatten)]
    helm: HelmFlags,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let flag_notes = arguments.helm.check()?;
    let needs = if arguments.helm.uses_cluster() {
        Needs::Everything
    } else if arguments.live {
        Needs::Connection
    } else {
        Needs::Nothing
    };
    let mut inputs = Inputs::gather(&arguments.release, needs)?;
    let (request, target) = (inputs.request.clone(), arguments.release.target);
    let folder = arguments
        .output_dir
        .as_ref()
        .map(|folder| if arguments.helm.release_name { folder.join(&request.name) } else { folder.clone() });
    if arguments.raw {
        raw(&mut inputs, folder.as_deref(), &arguments.helm.show_only)?;
        flag_notes
            .iter()
            .chain(&inputs.world.notes())
            .filter(|_| !arguments.release.quiet)
            .for_each(|line| note(line));
        return Ok(());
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
    let release = source::load(&request, &mut inputs.world)?;
    if arguments.live {
        policy.live_bundles = cluster::live_bundles(
            &*inputs.api()?,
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
    let notes =
        [flag_notes, inputs.world.notes(), arguments.delivery.advice(&subject, target, &words)].concat();
    let globs = &arguments.helm.show_only;
    if let Some(glob) = globs
        .iter()
        .find(|glob| !release.objects.iter().any(|object| source::is_shown(glob, &object.origin.name)))
    {
        return Err(source::not_found(glob).into());
    }
    let mut placed =
        Arrangement::new(&subject, &findings, target, arguments.delivery.jobs(&subject, target))?
            .apply(release, &findings)?;
    placed.retain(|placed| {
        globs.is_empty() || globs.iter().any(|glob| source::is_shown(glob, &placed.object.origin.name))
    });
    match &folder {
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

fn raw(inputs: &mut Inputs, folder: Option<&Path>, globs: &[String]) -> Result<()> {
    let (printed, request) = (source::raw(&inputs.request, &mut inputs.world)?, &inputs.request);
    if !globs.is_empty() {
        return print(&printed.only(globs, request.helm)?);
    }
    let Some(folder) = folder else { return print(&printed.stream()) };
    let (mut files, mut log) = (Files::new(), String::new());
    for manifest in &printed.manifests {
        files.entry(manifest.file.clone()).or_default().push_str(&manifest.text);
        log += &format!("wrote {}/{}\n", folder.display(), manifest.file);
    }
    Folder::open(folder, &request.namespace, &request.name)?.replace(files, true)?;
    print(&(log + "\n"))
}

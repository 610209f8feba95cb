//! `trueup flux patches`.

use std::path::PathBuf;

use super::delivery::Delivery;
use super::inputs::{Inputs, Needs};
use super::release::{ReleaseArguments, for_each};
use super::render::stage_files;
use super::{Failure, print};
use crate::engine::{Arrangement, Controller, FluxOptions, Jobs, PostRender, Target};
use crate::error::{Error, Result};
use crate::manifest::{Fields, Release};
use crate::output::Folder;
use crate::rules::Subject;
use crate::settings::Options;
use crate::source::{Helm, Request};

const EXAMPLES: &str = "Examples:
  trueup flux patches --helm-release apps/redis/release.yaml --controller-version 1.6 --bootstrap manual
  trueup flux patches --helm-release apps --controller-version 1.6 --check

Exit status: 0 fine, 1 out of date or refused as unsafe, 2 error.";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Print the postRenderers and drift rules that make a HelmRelease safe
    #[command(after_help = EXAMPLES)]
    Patches(Arguments),
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The version of helm-controller, which decides what a patch can reach
    #[arg(long, value_name = "VERSION", default_value = "1.6", value_parser = version)]
    controller_version: [u64; 3],
    /// Print and write nothing, and fail if the HelmRelease's patches or its Jobs are out of date
    #[arg(long)]
    check: bool,
    /// The folder for the Jobs and their Kustomizations
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    release: ReleaseArguments,
    #[command(flatten)]
    flux: FluxOptions,
}

fn version(text: &str) -> Result<[u64; 3], &'static str> {
    let numbers: Result<Vec<u64>, _> = text.trim_start_matches('v').split('.').map(str::parse).collect();
    match numbers.unwrap_or_default()[..] {
        [1, 5] => Err("the releases of 1.5 differ, so give the whole version"),
        [major, minor] => Ok([major, minor, 0]),
        [major, minor, patch] => Ok([major, minor, patch]),
        _ => Err("expected a version such as 1.6 or 1.5.4"),
    }
}

pub fn run(Command::Patches(arguments): &Command) -> Result<(), Failure> {
    let mut releases = arguments.release.chosen()?;
    if arguments.release.is_for_all() {
        releases
            .retain(|release| !release.resolved.helm_release.is_null() || release.resolved.fault.is_some());
    }
    if releases.is_empty() {
        return Err(Error::new("the settings name no helmRelease").into());
    }
    let (outputs, outcome) = for_each(&releases, |release| release, |release| patches(arguments, release));
    outcome?;
    for (text, notes) in outputs {
        print(&text)?;
        arguments.release.tell(&notes);
    }
    Ok(())
}

fn patches(arguments: &Arguments, given: &Options) -> Result<(String, Vec<String>), Failure> {
    let spec = &given.resolved.helm_release;
    if arguments.check && spec.is_null() && given.resolved.fault.is_none() {
        return Err(Error::new("--check compares with a HelmRelease; name it with --helm-release").into());
    }
    let controller = Controller::new(arguments.controller_version, spec["postRenderStrategy"].text());
    let helm_version = Some(if controller.has_helm_4 { Helm::V4 } else { Helm::V3 });
    let options = Options { target: Some(Target::Helm), helm_version, ..given.clone() };
    let mut inputs = Inputs::gather(&arguments.release, &options, Needs::Nothing)?;
    let release = inputs.load()?;
    let policy = controller.policy(&release, options.policy(), |secret| {
        inputs.world.was_asked_for(release.namespace_of(secret), secret.name())
    });
    let subject = Subject::new(&release, &policy);
    // The Jobs' recipe goes to Git.
    let delivery = Delivery { is_sensitive: false, ..Delivery::new(&arguments.release, &options) };
    if let Some(mut refusal) = delivery.refusal(&subject) {
        refusal.notes[0] = "a Job can deliver the Secrets whose keys are all empty or generated: --job-image IMAGE --output-dir FOLDER".to_owned();
        return Err(Failure::Refused(vec![refusal]));
    }
    let rendered = PostRender::new(&subject, controller)?;
    let mut stale = if arguments.check { rendered.staleness(spec) } else { Vec::new() };
    if let Some(jobs) = delivery.jobs(&subject) {
        stale.extend(write_jobs(arguments, &options, &inputs.request, jobs)?);
    }
    if !stale.is_empty() {
        return Err(Failure::Unmet(
            stale.into_iter().fold(Error::new("the HelmRelease is out of date"), Error::note),
        ));
    }
    let heading =
        if options.resolved.is_listed { format!("---\n# {}\n", options.id()) } else { String::new() };
    Ok(if arguments.check {
        Default::default()
    } else {
        (heading + &rendered.to_yaml(), [rendered.notes, delivery.advice(&subject)].concat())
    })
}

/// Under `--check`, returns what is out of date.
fn write_jobs(
    arguments: &Arguments,
    options: &Options,
    request: &Request,
    jobs: Jobs,
) -> Result<Option<String>> {
    let (empty, policy) = (Release::new(&request.name, &request.namespace, Vec::new()), options.policy());
    let placed =
        Arrangement::new(&Subject::new(&empty, &policy), &[], Target::Flux, Some(jobs))?.apply(empty, &[])?;
    let path = match &arguments.output_dir {
        None if placed.is_empty() => return Ok(None),
        None => {
            return Err(Error::new(
                "the Jobs go into a Kustomization beside the HelmRelease, so --job-image needs --output-dir",
            ));
        }
        Some(path) if options.resolved.is_listed => path.join(options.id()),
        Some(path) => path.clone(),
    };
    let folder = if arguments.check { Folder::look_at } else { Folder::open }(
        &path,
        &request.namespace,
        &request.name,
    )?;
    let files = stage_files(&placed, &folder, request, &arguments.flux)?;
    if arguments.check {
        return Ok((folder.stored() != files).then(|| format!("the Jobs in {} differ", path.display())));
    }
    folder.replace(files, false).map(|()| None)
}

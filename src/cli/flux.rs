//! `trueup flux patches`.

use std::path::{Path, PathBuf};

use super::print;
use super::release::ReleaseArguments;
use crate::engine::{Controller, FluxOptions};
use crate::error::{Error, Failure, Result};
use crate::fleet::Shape;
use crate::output::{self, Folder, InTheWay};
use crate::pipeline::{self, Invocation, Plan, Purpose};
use crate::settings::ReleaseSpec;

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
    /// Write patches for this version of helm-controller, which decides what they can reach
    #[arg(long, value_name = "VERSION", default_value = "1.6", value_parser = version)]
    controller_version: [u64; 3],
    /// Print and write nothing, and fail if the HelmRelease's patches or its Jobs are out of date
    #[arg(long)]
    check: bool,
    /// Write the Jobs and their Kustomizations into this folder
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

/// What one HelmRelease leaves to be printed.
#[derive(Default)]
struct Output {
    text: String,
    notes: Vec<String>,
}

pub fn run(Command::Patches(arguments): &Command) -> Result<(), Failure> {
    let mut fleet = arguments.release.fleet()?;
    if arguments.release.is_for_all() {
        fleet.members.retain(|member| !member.spec.as_ref().is_ok_and(|spec| spec.helm_release.is_none()));
    }
    if fleet.members.is_empty() {
        return Err(Error::new("the settings name no helmRelease").into());
    }
    let invocation = arguments.release.invocation(fleet.shape);
    for output in fleet.each(|spec| patches(arguments, spec, &invocation)).all()? {
        print(&output.text)?;
        arguments.release.tell(&output.notes);
    }
    Ok(())
}

fn patches(arguments: &Arguments, spec: ReleaseSpec, invocation: &Invocation<'_>) -> Result<Output, Failure> {
    if arguments.check && spec.helm_release.is_none() {
        return Err(Error::new("--check compares with a HelmRelease; name it with --helm-release").into());
    }
    let (id, declared) = (spec.id.clone(), spec.helm_release.clone().unwrap_or_default());
    let controller = Controller::new(arguments.controller_version, &declared);
    let plan =
        pipeline::plan(spec.under_controller(controller), invocation, Purpose::HelmRelease(controller))?;
    let mut stale = if arguments.check { plan.post_render.staleness(&declared) } else { Vec::new() };
    match &arguments.output_dir {
        Some(root) => stale.extend(write_jobs(arguments, &plan, &invocation.shape.folder(root, &id))?),
        None if plan.objects.is_empty() => {}
        None => {
            let message =
                "the Jobs go into a Kustomization beside the HelmRelease, so --job-image needs --output-dir";
            return Err(Error::new(message).into());
        }
    }
    if !stale.is_empty() {
        return Err(Failure::Unmet(
            stale.into_iter().fold(Error::new("the HelmRelease is out of date"), Error::note),
        ));
    }
    if arguments.check {
        return Ok(Output::default());
    }
    let heading = if invocation.shape == Shape::List { format!("---\n# {id}\n") } else { String::new() };
    Ok(Output { text: heading + &plan.post_render.to_yaml(), notes: plan.notes })
}

/// Under `--check`, writes nothing and returns what is out of date.
fn write_jobs(arguments: &Arguments, plan: &Plan, path: &Path) -> Result<Option<String>> {
    if !plan.has_jobs {
        return Ok(None);
    }
    let open = if arguments.check { Folder::look_at } else { Folder::open };
    let folder = open(path, &plan.namespace, &plan.name)?;
    let files = output::stage_files(&plan.staged(), &folder, &arguments.flux)?;
    if arguments.check {
        return Ok((folder.stored() != files).then(|| format!("the Jobs in {} differ", path.display())));
    }
    folder.replace(files, InTheWay::Refuse)?;
    Ok(None)
}

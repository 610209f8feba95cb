//! `trueup snapshot`.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::print_coloured;
use super::release::ReleaseArguments;
use crate::error::{Failure, Result};
use crate::fleet::{Reading, names_in};
use crate::output::{self, Files};
use crate::pipeline::{self, Invocation, Purpose};
use crate::report;
use crate::settings::ReleaseSpec;

pub const EXAMPLES: &str = "Examples:
  trueup snapshot                    # every release in trueup.yaml
  trueup snapshot ./chart --check    # with its defaults, and with each ci/*-values.yaml

Exit status: 0 fine, 1 out of date or refused as unsafe, 2 error.";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Write nothing, and show how the snapshots are out of date
    #[arg(long)]
    check: bool,
    /// Keep the snapshots in this folder [default: snapshots, beside the settings]
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
    /// Say when to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: clap::ColorChoice,
    #[command(flatten)]
    release: ReleaseArguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let root = arguments
        .output_dir
        .clone()
        .unwrap_or_else(|| arguments.release.settings_file().unwrap_or_default().with_file_name("snapshots"));
    let cases = arguments.release.fleet_for(Reading::Review)?.snapshot_cases();
    let invocation = arguments.release.invocation(cases.shape);
    let outcomes = cases.each(|spec| {
        let path = root.join(&spec.id);
        Ok(update(arguments, &path, files(arguments, spec, &invocation)?)?)
    });
    let mut diffs = outcomes.done;
    // A failed release may be one that stands for many, whose folders must stay.
    if outcomes.failures.is_empty() {
        let ids = HashSet::from_iter(cases.members.iter().chain(&cases.skipped).map(|case| case.id.as_str()));
        for name in names_in(&root) {
            if root.join(&name).is_dir() && is_left_over(arguments, &ids, &name) {
                diffs.push(update(arguments, &root.join(name), Files::new())?);
            }
        }
    }
    diffs.retain(|diff| !diff.is_empty());
    if arguments.check {
        print_coloured(&diffs.concat(), arguments.color)?;
    }
    let verb = if arguments.check { "out of date" } else { "changed" };
    arguments.release.tell(&[format!("{} snapshots, {} {verb}", cases.members.len(), diffs.len())]);
    Failure::if_any(outcomes.failures)?;
    if arguments.check && !diffs.is_empty() { Err(Failure::Reported) } else { Ok(()) }
}

/// Whether a snapshot is this command's to remove.
fn is_left_over(arguments: &Arguments, ids: &HashSet<&str>, name: &str) -> bool {
    let has = |id: &str| ids.contains(id);
    !has(name) && (arguments.release.is_for_all() || name.split_once('@').is_some_and(|(id, _)| has(id)))
}

fn files(arguments: &Arguments, spec: ReleaseSpec, invocation: &Invocation<'_>) -> Result<Files, Failure> {
    let mut plan = pipeline::plan(spec, invocation, Purpose::Review)?;
    arguments.release.tell(&plan.caveats);
    // A snapshot is committed even where the output itself is not.
    plan.objects.iter_mut().try_for_each(|placed| placed.object.conceal())?;
    let mut files = output::withheld_files(&plan.withheld, &plan.namespace);
    files.extend(output::snapshot_files(&plan.objects, plan.target, &plan.name, &plan.namespace)?);
    Ok(files)
}

/// Returns how the folder differed.
fn update(arguments: &Arguments, path: &Path, files: Files) -> Result<String> {
    let stored = output::stored_snapshot(path)?;
    if stored == files {
        return Ok(String::new());
    }
    if arguments.check {
        return Ok(report::files_diff(&path.display().to_string(), &stored, &files));
    }
    output::write_snapshot(path, files)?;
    Ok(path.display().to_string())
}

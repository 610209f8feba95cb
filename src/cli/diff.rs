//! `trueup diff`.

use std::path::Path;

use super::print_coloured;
use super::release::ReleaseArguments;
use crate::diff::{self, Ignore, LiveOptions, Old, Rendered, Report};
use crate::error::{Failure, Result};
use crate::fleet::{self, Comparison, Member, Reading, Shape, Side, Versions};
use crate::pipeline::{self, ClusterUse, Invocation, Plan, Purpose};
use crate::report::{self, DiffFormat, Review, Reviewed, Status};
use crate::settings::{Input, ReleaseSpec};
use crate::{parallel, source};

pub const EXAMPLES: &str = "Examples:
  trueup diff --against git:main --fail-on danger    # all that a merge would change in each cluster
  trueup diff redis ./redis -n cache -f values.yaml --target argocd
  trueup diff redis ./redis -f values.yaml --against git:main --format markdown
  trueup diff redis ./redis --raw --ignore 'Deployment/*:/spec/replicas'

Exit status: 0 no difference, 1 differences or dangers, 2 error.";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Compare with rendered manifests, or with the release at a Git revision, and not with a cluster
    #[arg(long, value_name = "FILE|FOLDER|git:REV")]
    against: Option<String>,
    /// Show what Helm's own output would do
    #[arg(long)]
    raw: bool,
    /// Compare what `render --live` would print
    #[arg(long, conflicts_with_all = ["raw", "against"])]
    live: bool,
    /// Show the differences in this format
    #[arg(long, value_enum, default_value = "text")]
    format: DiffFormat,
    /// Say what makes the exit status 1
    #[arg(long, value_enum, value_name = "WHAT", default_value = "difference")]
    fail_on: FailOn,
    /// Show this many lines around a change
    #[arg(short = 'C', value_name = "LINES", default_value_t = 3)]
    context: usize,
    /// Say when to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: clap::ColorChoice,
    /// Leave out an object or a field; * stands for any kind, key or index, or the end of a name
    #[arg(long, value_name = "KIND/NAME[:/POINTER]")]
    ignore: Vec<Ignore>,
    #[command(flatten)]
    release: ReleaseArguments,
    #[command(flatten)]
    options: LiveOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum FailOn {
    /// Any change
    Difference,
    /// Only a change that does harm
    Danger,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let revision = arguments.against.as_ref().and_then(|against| against.strip_prefix("git:"));
    let (cluster_use, reading) = match arguments.against {
        Some(_) if revision.is_some() => (ClusterUse::None, Reading::Review),
        Some(_) => (ClusterUse::None, Reading::Apply),
        None if arguments.live => (ClusterUse::LiveBundles, Reading::Exact),
        None => (ClusterUse::Connection, Reading::Exact),
    };
    let comparison = arguments.release.comparison(reading, revision)?;
    if arguments.against.is_none() {
        fleet::check_one_cluster(comparison.releases.iter().map(|versions| &versions.new))?;
    }
    let invocation = Invocation { cluster_use, ..arguments.release.invocation(comparison.shape) };
    let results =
        parallel::releases(&comparison.releases, |versions| compare(arguments, &invocation, versions));
    let (review, failures) = review(&comparison, results);
    if review.is_list || failures.is_empty() {
        print_coloured(&report::diff(&review, arguments.format, arguments.context), arguments.color)?;
    }
    arguments.release.tell(&review.all_notes());
    Failure::if_any(failures)?;
    let fails = match arguments.fail_on {
        FailOn::Difference => review.has_differences(),
        FailOn::Danger => review.dangers().next().is_some(),
    };
    if fails { Err(Failure::Reported) } else { Ok(()) }
}

fn review(comparison: &Comparison, results: Vec<Result<Report, Failure>>) -> (Review, Vec<Failure>) {
    let (mut releases, mut failures) = (Vec::new(), Vec::new());
    let reviewed = |member: &Member, status, report| Reviewed {
        id: member.id.clone(),
        cluster: member.cluster().map(str::to_owned),
        status,
        report,
    };
    for (Versions { new, side, .. }, result) in comparison.releases.iter().zip(results) {
        releases.push(match (result, side) {
            (Ok(report), Side::Both) => reviewed(new, Status::Compared, report),
            (Ok(report), Side::Added) => reviewed(new, Status::Added, report),
            (Ok(report), Side::Removed) => reviewed(new, Status::Removed, report),
            (Err(failure), _) => {
                let failure = failure.mapping(&|error| comparison.memory.with_own_names(error));
                failures.push(comparison.shape.naming(failure.clone(), &new.id));
                reviewed(new, Status::Failed(failure.into_error().in_one_line()), Report::default())
            }
        });
    }
    for member in &comparison.unchecked {
        releases.push(reviewed(member, Status::Unchecked(member.reason()), Report::default()));
    }
    let mut review = Review {
        is_list: comparison.shape == Shape::List || !comparison.unchecked.is_empty(),
        releases,
        untouched: comparison.unchanged,
        notes: comparison.all_notes(),
    };
    review.sort();
    (review, failures)
}

fn compare(
    arguments: &Arguments,
    invocation: &Invocation<'_>,
    versions: &Versions,
) -> Result<Report, Failure> {
    let purpose = if arguments.raw { Purpose::AsPrinted } else { Purpose::Review };
    let plan = |spec: ReleaseSpec| pipeline::plan(spec.without_tests(), invocation, purpose);
    let spec = versions.new.release()?;
    let mut new = plan(spec.clone())?;
    let mut notes = std::mem::take(&mut new.caveats);
    notes.extend(unfollowed(&new, &versions.new));
    let comparison = match (&versions.old, &arguments.against) {
        (Some(old), _) => {
            let (old, removal) = match (old.clone().map_err(Failure::from).and_then(plan), old) {
                (Ok(plan), Ok(old)) if versions.side == Side::Removed => (plan, old.removal),
                (Ok(plan), _) => (plan, spec.removal),
                (Err(failure), _) if versions.side == Side::Removed || invocation.shape == Shape::Single => {
                    return Err(failure.noting("that is in the old version"));
                }
                // A change that mends a broken release must be able to pass.
                (Err(failure), _) => {
                    let reason = failure.into_error().message;
                    notes.push(format!("all of it shows as created, as its old version fails: {reason}"));
                    (plan(spec.absent())?, spec.removal)
                }
            };
            diff::against_render(&old.into(), &new.into(), spec.target, Old::Rendered(removal))?
        }
        (None, Some(path)) => {
            let old = stored(&spec, Path::new(path), invocation)?;
            diff::against_render(&old, &new.into(), spec.target, Old::Stored)?
        }
        (None, None) => {
            let api = new.api()?;
            diff::against_cluster(&api, &new.into(), spec.target, &arguments.options)?
        }
    };
    let mut report = comparison.report(&[&arguments.ignore[..], &spec.ignore_differences].concat());
    report.notes.append(&mut notes);
    Ok(report)
}

/// A HelmRelease's chart may declare more releases, which only its render shows.
fn unfollowed(plan: &Plan, member: &Member) -> Option<String> {
    let declares =
        |kind: &str| ["HelmRelease", "Kustomization", "Application", "ApplicationSet"].contains(&kind);
    let count = plan.objects.iter().filter(|placed| declares(placed.object.kind())).count();
    let is_chart = member.about.declaration.kind == "HelmRelease";
    (is_chart && count > 0).then(|| {
        format!("its chart declares {count} more releases, which are compared as objects and not rendered")
    })
}

/// An earlier render of the release. A release of a list may be new.
fn stored(spec: &ReleaseSpec, root: &Path, invocation: &Invocation<'_>) -> Result<Rendered, Failure> {
    let (path, mut old) = (invocation.shape.folder(root, &spec.id), spec.absent());
    if invocation.shape == Shape::Single || path.exists() {
        old.input = Input::of(source::read_rendered(&path)?);
        old.request.patches.clear();
    }
    Ok(pipeline::plan(old, invocation, Purpose::AsPrinted)?.into())
}

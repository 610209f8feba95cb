//! `trueup diff`.

use std::path::Path;

use super::print_coloured;
use super::release::ReleaseArguments;
use crate::diff::{self, Ignore, LiveOptions, Rendered, Report};
use crate::error::{Failure, Result};
use crate::fetch::Checkout;
use crate::fleet::{Shape, Versions};
use crate::pipeline::{self, ClusterUse, Invocation, Purpose};
use crate::report::{self, DiffFormat};
use crate::settings::{Input, ReleaseSpec};
use crate::source;

pub const EXAMPLES: &str = "Examples:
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
    /// How to show the differences
    #[arg(long, value_enum, default_value = "text")]
    format: DiffFormat,
    /// Lines of context around a change
    #[arg(short = 'C', value_name = "LINES", default_value_t = 3)]
    context: usize,
    /// When to use colour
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

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let revision = arguments.against.as_ref().and_then(|against| against.strip_prefix("git:"));
    let checkout = revision.map(Checkout::of).transpose()?;
    let (shape, releases) = arguments.release.versions(checkout.as_ref())?;
    let cluster_use = match arguments.against {
        Some(_) => ClusterUse::None,
        None if arguments.live => ClusterUse::LiveBundles,
        None => ClusterUse::Connection,
    };
    let invocation = Invocation { cluster_use, ..arguments.release.invocation(shape) };
    let outcomes =
        shape.each(&releases, |versions| &versions.id, |versions| compare(arguments, &invocation, versions));
    if outcomes.done.is_empty() {
        return Failure::if_any(outcomes.failures);
    }
    let mut report = Report::default();
    outcomes.done.into_iter().for_each(|other| report.extend(other));
    print_coloured(&report::diff(&report, arguments.format, arguments.context), arguments.color)?;
    arguments.release.tell(&report.notes);
    Failure::if_any(outcomes.failures)?;
    if report.changes.is_empty() && report.dangers.is_empty() { Ok(()) } else { Err(Failure::Reported) }
}

fn compare(
    arguments: &Arguments,
    invocation: &Invocation<'_>,
    versions: &Versions,
) -> Result<Report, Failure> {
    let spec = versions.new.clone()?;
    let purpose = if arguments.raw { Purpose::AsPrinted } else { Purpose::Review };
    let new = pipeline::plan(spec.clone(), invocation, purpose)?;
    let comparison = match (&versions.old, &arguments.against) {
        (Some(old), _) => {
            let old = pipeline::plan(old.clone()?, invocation, purpose)?;
            diff::against_render(&old.into(), &new.into(), spec.target, true)?
        }
        (None, Some(path)) => {
            let old = stored(&spec, Path::new(path), invocation)?;
            diff::against_render(&old, &new.into(), spec.target, false)?
        }
        (None, None) => {
            let api = new.api()?;
            diff::against_cluster(&api, &new.into(), spec.target, &arguments.options)?
        }
    };
    Ok(comparison.report(&[&arguments.ignore[..], &spec.ignore_differences].concat()))
}

/// An earlier render of the release. A release of a list may be new.
fn stored(spec: &ReleaseSpec, root: &Path, invocation: &Invocation<'_>) -> Result<Rendered, Failure> {
    let (path, mut old) = (invocation.shape.folder(root, &spec.id), spec.absent());
    if invocation.shape == Shape::Single || path.exists() {
        old.input = Input::Manifests(source::read_rendered(&path)?);
        old.request.patches.clear();
    }
    Ok(pipeline::plan(old, invocation, Purpose::AsPrinted)?.into())
}

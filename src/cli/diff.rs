//! `trueup diff`.

use std::path::Path;

use data_encoding::BASE64;

use super::delivery::Delivery;
use super::inputs::{Inputs, Needs};
use super::release::{ReleaseArguments, Versions, for_each};
use super::{Failure, print_coloured};
use crate::cluster;
use crate::diff::{self, Ignore, LiveOptions, Rendered, Report};
use crate::engine::{self, Contents};
use crate::error::Result;
use crate::fetch::Checkout;
use crate::manifest::{Release, add};
use crate::pki;
use crate::report::{self, DiffFormat};
use crate::rules::{Policy, Subject};
use crate::settings::Options;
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
    let checkout = arguments
        .against
        .as_ref()
        .and_then(|against| against.strip_prefix("git:"))
        .map(Checkout::of)
        .transpose()?;
    let releases = arguments.release.with_versions(checkout.as_ref())?;
    let (reports, outcome) =
        for_each(&releases, |versions| &versions.new, |versions| compare(arguments, versions));
    if reports.is_empty() {
        return outcome;
    }
    let mut report = Report::default();
    reports.into_iter().for_each(|other| report.extend(other));
    print_coloured(&report::diff(&report, arguments.format, arguments.context), arguments.color)?;
    arguments.release.tell(&report.notes);
    outcome?;
    if report.changes.is_empty() && report.dangers.is_empty() { Ok(()) } else { Err(Failure::Reported) }
}

fn compare(arguments: &Arguments, Versions { new: options, old }: &Versions) -> Result<Report, Failure> {
    let gather = |options| {
        Inputs::gather(
            &arguments.release,
            options,
            if arguments.against.is_none() { Needs::Connection } else { Needs::Nothing },
        )
    };
    let (mut inputs, target) = (gather(options)?, options.target());
    let new = render(arguments, options, &mut inputs)?;
    let comparison = match (old, &arguments.against) {
        (Some(old), _) => {
            diff::against_render(&render(arguments, old, &mut gather(old)?)?, &new, target, true)?
        }
        (None, Some(path)) => {
            let path =
                if options.resolved.is_listed { Path::new(path).join(options.id()) } else { path.into() };
            let objects = if options.resolved.is_listed && !path.exists() {
                Vec::new()
            } else {
                source::read_rendered(&path)?
            };
            diff::against_render(
                &as_printed(Release::new(&inputs.request.name, &inputs.request.namespace, objects))?,
                &new,
                target,
                false,
            )?
        }
        (None, None) => diff::against_cluster(&*inputs.api()?, &new, target, &arguments.options)?,
    };
    Ok(comparison.report(&[&arguments.ignore[..], &options.ignore_differences].concat()))
}

fn render(arguments: &Arguments, options: &Options, inputs: &mut Inputs) -> Result<Rendered, Failure> {
    let (release, mut policy) = (inputs.load()?, options.policy());
    if arguments.raw {
        return Ok(as_printed(release)?);
    }
    let recipe = engine::recipe(&Subject::new(&release, &policy), options.target(), Contents::All);
    if arguments.live {
        policy.live_bundles = cluster::live_bundles(&*inputs.api()?, &recipe)?;
    }
    let (delivery, mut jobs) = (Delivery::new(&arguments.release, options), None);
    let placed = delivery.arrange(release, &policy, false, |subject| jobs = delivery.jobs(subject))?.placed;
    let made = |jobs: engine::Jobs| {
        let secrets = jobs.recipe.secrets.into_iter().filter(|secret| secret.shell.is_some());
        secrets.map(|secret| (secret.namespace, secret.name)).collect()
    };
    Ok(Rendered {
        objects: placed.into_iter().map(|placed| (placed.identity, placed.object)).collect(),
        recipe,
        delivered: jobs.map(made),
    })
}

/// A release with no rule applied.
fn as_printed(mut release: Release) -> Result<Rendered> {
    // The API server checks a caBundle, so a stand-in gives way to a real certificate.
    for object in release
        .objects
        .iter_mut()
        .filter(|object| object.generated.iter().any(|(pointer, _)| pointer.ends_with("/caBundle")))
    {
        let request = pki::Request {
            common_name: "generated".to_owned(),
            days: 365,
            is_authority: true,
            ..pki::Request::default()
        };
        let bundle =
            BASE64.encode(pki::issue(&request, Some(&pki::new_key("ecdsa")?), None)?.certificate.as_bytes());
        let pointers = object
            .generated
            .iter()
            .map(|(pointer, _)| pointer)
            .filter(|pointer| pointer.ends_with("/caBundle"));
        object.patch(&Vec::from_iter(pointers.map(|pointer| add(pointer, bundle.as_str()))))?;
    }
    let empty = Release::new(&release.name, &release.namespace, Vec::new());
    let recipe =
        engine::recipe(&Subject::new(&empty, &Policy::default()), engine::Target::Kubectl, Contents::All);
    let identities: Vec<_> = release.objects.iter().map(|object| release.identity(object)).collect();
    Ok(Rendered { objects: identities.into_iter().zip(release.objects).collect(), recipe, delivered: None })
}

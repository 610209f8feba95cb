//! `trueup diff`.

use std::io::Write;
use std::path::Path;

use data_encoding::BASE64;

use super::delivery::DeliveryArguments;
use super::inputs::{Inputs, Needs};
use super::release::ReleaseArguments;
use super::{Failure, note};
use crate::cluster;
use crate::diff::{self, Ignore, LiveOptions, Rendered};
use crate::error::{Doing, Result};
use crate::manifest::{Release, add};
use crate::pki;
use crate::report::{self, DiffFormat};
use crate::rules::{Policy, Subject};
use crate::source::{self, Request};
use crate::target::{self, Arrangement, Contents};

pub const EXAMPLES: &str = "Examples:
  trueup diff redis ./redis -n cache -f values.yaml --target argocd
  trueup diff redis ./redis -f values.yaml --against git:main --format markdown
  trueup diff redis ./redis --raw --ignore 'Deployment/*:/spec/replicas'

Exit status: 0 no difference, 1 differences or dangers, 2 error.";

#[derive(clap::Args)]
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
    delivery: DeliveryArguments,
    #[command(flatten)]
    options: LiveOptions,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let target = arguments.release.target;
    let mut inputs = Inputs::gather(
        &arguments.release,
        if arguments.against.is_none() { Needs::Connection } else { Needs::Nothing },
    )?;
    let request = inputs.request.clone();
    let new = render(arguments, &request, &mut inputs)?;
    let comparison = match &arguments.against {
        None => diff::against_cluster(&*inputs.api()?, &new, target, &arguments.options)?,
        Some(against) => {
            let as_it_is = |objects| as_printed(Release::new(&request.name, &request.namespace, objects));
            let old = match against
                .strip_prefix("git:")
                .map(|revision| source::at_revision(&request, revision))
                .transpose()?
            {
                Some(revision) => match &revision.request {
                    Some(old) => render(arguments, old, &mut inputs)?,
                    None => as_it_is(Vec::new())?,
                },
                None => as_it_is(source::read_rendered(Path::new(against))?)?,
            };
            diff::against_render(&old, &new, target, against.starts_with("git:"))?
        }
    };
    let report = comparison.report(&arguments.ignore);
    let colour = match arguments.color {
        clap::ColorChoice::Auto => anstream::ColorChoice::Auto,
        clap::ColorChoice::Always => anstream::ColorChoice::Always,
        clap::ColorChoice::Never => anstream::ColorChoice::Never,
    };
    let text = report::diff(&report, arguments.format, arguments.context);
    anstream::AutoStream::new(std::io::stdout().lock(), colour)
        .write_all(text.as_bytes())
        .doing("cannot write the output")?;
    report.notes.iter().filter(|_| !arguments.release.quiet).for_each(|line| note(line));
    if report.changes.is_empty() && report.dangers.is_empty() { Ok(()) } else { Err(Failure::Differs) }
}

fn render(arguments: &Arguments, request: &Request, inputs: &mut Inputs) -> Result<Rendered, Failure> {
    let (release, target) = (source::load(request, &mut inputs.world)?, arguments.release.target);
    if arguments.raw {
        return Ok(as_printed(release)?);
    }
    let mut policy = arguments.release.policy();
    let recipe = target::recipe(&Subject::new(&release, &policy), target, Contents::All);
    if arguments.live {
        policy.live_bundles = cluster::live_bundles(&*inputs.api()?, &recipe)?;
    }
    let subject = Subject::new(&release, &policy);
    let findings = subject.findings();
    let refusals = report::refusals(&release, &findings);
    if !refusals.is_empty() {
        return Err(Failure::Refused(refusals));
    }
    let jobs = arguments.delivery.jobs(&subject, target);
    let made = |jobs: &target::Jobs| {
        let secrets = jobs.recipe.secrets.iter().filter(|secret| secret.shell.is_some());
        secrets.map(|secret| (secret.namespace.clone(), secret.name.clone())).collect()
    };
    let delivered = jobs.as_ref().map(made);
    let placed = Arrangement::new(&subject, &findings, target, jobs)?.apply(release, &findings)?;
    Ok(Rendered {
        objects: placed.into_iter().map(|placed| (placed.identity, placed.object)).collect(),
        recipe,
        delivered,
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
        target::recipe(&Subject::new(&empty, &Policy::default()), target::Target::Kubectl, Contents::All);
    let identities: Vec<_> = release.objects.iter().map(|object| release.identity(object)).collect();
    Ok(Rendered { objects: identities.into_iter().zip(release.objects).collect(), recipe, delivered: None })
}

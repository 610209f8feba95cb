//! `trueup lint`.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::inputs::{Inputs, Needs};
use super::release::{ReleaseArguments, Versions};
use super::{Failure, print_coloured};
use crate::error::{Place, Result};
use crate::fetch::Checkout;
use crate::parallel;
use crate::report::{self, LintFormat, Linted};
use crate::rules::{Fault, Judge, Level, Policy, Subject};
use crate::settings::Options;
use crate::source::{self, excerpt};

pub const EXAMPLES: &str = "Examples:
  trueup lint ./chart -f values.yaml
  trueup lint --against git:origin/main --format github    # every release in trueup.yaml
  kustomize build . | trueup lint - --crds crds/

Exit status: 0 clean, 1 findings, 2 error.";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Report regressions since a Git revision, and only the findings that are new
    #[arg(long, value_name = "git:REV", value_parser = revision)]
    against: Option<String>,
    /// How to show the findings
    #[arg(long, value_enum, default_value = "text")]
    format: LintFormat,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// A file or folder of CRDs to check custom resources against
    #[arg(long = "crds", value_name = "PATH")]
    more_crds: Vec<PathBuf>,
    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: clap::ColorChoice,
    #[command(flatten)]
    release: ReleaseArguments,
}

fn revision(text: &str) -> Result<String, &'static str> {
    text.strip_prefix("git:").map(str::to_owned).ok_or("expected git:REV")
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let checkout = arguments.against.as_deref().map(Checkout::of).transpose()?;
    let releases = arguments.release.with_versions(checkout.as_ref())?;
    let linted = parallel::releases(&releases, |versions| {
        let (id, faults) = (versions.new.id(), faults(arguments, versions));
        Linted {
            id,
            error: faults.as_ref().err().cloned(),
            faults: placed(faults.unwrap_or_default(), checkout.as_ref(), arguments.format),
        }
    });
    let failing = if arguments.strict { Level::Warning } else { Level::Error };
    print_coloured(&report::lint(&linted, arguments.format, failing), arguments.color)?;
    let levels: Vec<Level> =
        linted.iter().flat_map(|release| &release.faults).map(|(fault, _)| fault.level).collect();
    let count = |level: Level| {
        let count = levels.iter().filter(|found| **found == level).count();
        format!("{count} {}{}", level.name(), if count == 1 { "" } else { "s" })
    };
    let noted = |release: &Linted| {
        Some(Failure::from(release.error.clone()?).noting(&format!("in the release {}", release.id)))
    };
    let failures: Vec<Failure> = linted.iter().filter_map(noted).collect();
    if failures.len() < linted.len() {
        arguments.release.tell(&[[Level::Error, Level::Warning, Level::Note].map(count).join(", ")]);
    }
    match () {
        () if !failures.is_empty() => Err(Failure::Several(failures)),
        () if levels.iter().any(|level| *level >= failing) => Err(Failure::Reported),
        () => Ok(()),
    }
}

fn faults(arguments: &Arguments, Versions { new: options, old }: &Versions) -> Result<Vec<Fault>> {
    let gather = |options: &Options| {
        let mut inputs = Inputs::gather(&arguments.release, options, Needs::Nothing)?;
        inputs.request.include_crds |= options.skip_crds != Some(true);
        Ok(inputs)
    };
    let mut inputs = gather(options)?;
    let release = inputs.load()?;
    // A change that mends a broken chart must be able to pass.
    let previous = old.as_ref().and_then(|old| {
        let loaded: Result<_> = gather(old).and_then(|mut inputs| inputs.load());
        loaded
            .inspect_err(|error| {
                arguments.release.tell(&[format!(
                    "{}: nothing to compare with, as the old version fails: {error}",
                    old.id()
                )])
            })
            .ok()
    });
    let definitions = options.crds.iter().chain(&arguments.more_crds).map(|path| source::read_rendered(path));
    let definitions = definitions.collect::<Result<Vec<_>>>()?.concat();
    let version = inputs.request.cluster.kube_version(inputs.request.helm)?.normalized;
    let policy = Policy {
        kube_minor: version.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or_default(),
        ..options.policy()
    };
    let subject =
        Subject { previous: previous.as_ref(), definitions: &definitions, ..Subject::new(&release, &policy) };
    let faults = Judge { levels: &options.rules, exceptions: &options.ignore }.faults(&subject);
    if inputs.request.is_last {
        std::mem::forget(release);
    }
    Ok(faults)
}

/// Each fault with its place, and for text with the line itself.
fn placed(faults: Vec<Fault>, checkout: Option<&Checkout>, format: LintFormat) -> Vec<(Fault, Place)> {
    let mut sources = HashMap::default();
    let place = |fault: Fault| {
        let path = Path::new(&fault.file);
        let file = checkout.map_or(path, |checkout| checkout.name_of(path)).display().to_string();
        let is_quoted = fault.can_quote && format == LintFormat::Text;
        let source = is_quoted
            .then(|| sources.entry(fault.file.clone()).or_insert_with(|| std::fs::read(path).ok()).as_ref())
            .flatten();
        let place = source.map_or(Place { file: file.clone(), line: fault.line, excerpt: None }, |source| {
            excerpt::whole_line(&file, source, fault.line)
        });
        (fault, place)
    };
    faults.into_iter().map(place).collect()
}

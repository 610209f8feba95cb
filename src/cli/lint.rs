//! `trueup lint`.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::print_coloured;
use super::release::ReleaseArguments;
use crate::error::{Failure, Place, Result};
use crate::fetch::Checkout;
use crate::fleet::Versions;
use crate::parallel;
use crate::pipeline::{self, Invocation, Purpose};
use crate::report::{self, LintFormat, Linted};
use crate::rules::{Fault, Level};
use crate::source::excerpt;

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
    let (shape, releases) = arguments.release.versions(checkout.as_ref())?;
    let invocation = arguments.release.invocation(shape);
    let linted = parallel::releases(&releases, |versions| {
        let (id, faults) = (versions.id.clone(), faults(arguments, &invocation, versions));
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
    Failure::if_any(failures)?;
    if levels.iter().any(|level| *level >= failing) { Err(Failure::Reported) } else { Ok(()) }
}

fn faults(arguments: &Arguments, invocation: &Invocation<'_>, versions: &Versions) -> Result<Vec<Fault>> {
    let mut spec = versions.new.clone()?;
    spec.lint.crds.extend_from_slice(&arguments.more_crds);
    let plan = pipeline::plan(spec, invocation, Purpose::Lint { previous: versions.old.as_ref() })
        .map_err(Failure::into_error)?;
    arguments.release.tell(&plan.notes);
    Ok(plan.faults)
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

//! `trueup lint`.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::print_coloured;
use super::release::ReleaseArguments;
use crate::error::{Error, Failure, Place, Result};
use crate::fleet::{self, Declaration, Member, Memory, Reading, Versions};
use crate::parallel;
use crate::pipeline::{self, Invocation, Purpose};
use crate::report::{self, LintFormat, Linted};
use crate::rules::{Fault, Level};
use crate::settings::ReleaseSpec;
use crate::source::excerpt;

pub const EXAMPLES: &str = "Examples:
  trueup lint ./chart -f values.yaml
  trueup lint --against git:origin/main --format github    # what a change brings
  kustomize build . | trueup lint - --crds crds/

Exit status: 0 clean, 1 findings, 2 error.";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Report regressions since a Git revision, and only the findings that are new
    #[arg(long, value_name = "git:REV", value_parser = revision)]
    against: Option<String>,
    /// Show the findings in this format
    #[arg(long, value_enum, default_value = "text")]
    format: LintFormat,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Check custom resources against the CRDs in this file or folder
    #[arg(long = "crds", value_name = "PATH")]
    more_crds: Vec<PathBuf>,
    /// Say when to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: clap::ColorChoice,
    #[command(flatten)]
    release: ReleaseArguments,
}

fn revision(text: &str) -> Result<String, &'static str> {
    text.strip_prefix("git:").map(str::to_owned).ok_or("expected git:REV")
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let comparison = arguments.release.comparison(Reading::Review, arguments.against.as_deref())?;
    arguments.release.tell(&comparison.all_notes());
    arguments.release.tell(&Vec::from_iter(comparison.unchecked.iter().map(Member::skip_note)));
    let invocation = arguments.release.invocation(comparison.shape);
    let root = fleet::root_around(Path::new(""));
    let linted = parallel::releases(&comparison.releases, |versions| {
        let placer = Placer {
            format: arguments.format,
            memory: &comparison.memory,
            root: &root,
            member: &versions.new,
        };
        let id = versions.new.id.clone();
        match faults(arguments, &invocation, versions) {
            Ok(faults) => Linted { id, faults: placer.faults(faults), error: None },
            Err(error) => Linted { id, faults: Vec::new(), error: Some(placer.error(error)) },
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
    if failures.len() < linted.len() || linted.is_empty() {
        arguments.release.tell(&[[Level::Error, Level::Warning, Level::Note].map(count).join(", ")]);
    }
    Failure::if_any(failures)?;
    if levels.iter().any(|level| *level >= failing) { Err(Failure::Reported) } else { Ok(()) }
}

fn faults(arguments: &Arguments, invocation: &Invocation<'_>, versions: &Versions) -> Result<Vec<Fault>> {
    let mut spec = versions.new.release()?;
    spec.lint.crds.extend_from_slice(&arguments.more_crds);
    // A test's name is often random, so its findings would be new in every change.
    let previous = versions.old.clone().map(|old| old.map(ReleaseSpec::without_tests));
    let spec = if previous.is_some() { spec.without_tests() } else { spec };
    let plan = pipeline::plan(spec, invocation, Purpose::Lint { previous: previous.as_ref() })
        .map_err(Failure::into_error)?;
    arguments.release.tell(&plan.notes);
    Ok(plan.faults)
}

/// Gives findings a place that the user, or the code host, can open.
struct Placer<'a> {
    format: LintFormat,
    memory: &'a Memory,
    root: &'a Path,
    member: &'a Member,
}

impl Placer<'_> {
    /// Each fault with its place, and for text with the line itself.
    fn faults(&self, faults: Vec<Fault>) -> Vec<(Fault, Place)> {
        let mut sources = HashMap::default();
        let place = |mut fault: Fault| {
            let file = self.memory.name_of(&fault.file);
            let is_quoted = fault.can_quote && self.format == LintFormat::Text;
            let source = match is_quoted {
                true => sources
                    .entry(fault.file.clone())
                    .or_insert_with(|| std::fs::read(&fault.file).ok())
                    .as_ref(),
                false => None,
            };
            let place = match source {
                Some(source) => excerpt::whole_line(&file, source, fault.line),
                None => self.annotated(Place { file, line: fault.line, excerpt: None }, &mut fault.message),
            };
            (fault, place)
        };
        faults.into_iter().map(place).collect()
    }

    fn error(&self, error: Error) -> Error {
        let mut error = self.memory.with_own_names(error);
        let place = error
            .place
            .take()
            .map(|place| *place)
            .or_else(|| self.declaration().filter(|_| self.is_for_code_host()));
        error.place = place.map(|place| Box::new(self.annotated(place, &mut error.message)));
        error
    }

    fn is_for_code_host(&self) -> bool {
        matches!(self.format, LintFormat::Github | LintFormat::Sarif)
    }

    fn declaration(&self) -> Option<Place> {
        let Declaration { file, line, .. } = &self.member.about.declaration;
        (!file.is_empty()).then(|| Place { file: file.clone(), line: line.number(), excerpt: None })
    }

    /// A code host knows only the repository's files, by their path from its root. So a finding in a remote chart goes to
    /// where the release is declared, and its message names the template.
    fn annotated(&self, place: Place, message: &mut String) -> Place {
        if !self.is_for_code_host() {
            return place;
        }
        let in_repository = |place: &Place| {
            let path = fleet::from_root(self.root, Path::new(&place.file))
                .filter(|_| Path::new(&place.file).is_file())?;
            Some(Place { file: path.display().to_string(), ..place.clone() })
        };
        if let Some(own) = in_repository(&place) {
            return own;
        }
        let Some(declared) = self.declaration().as_ref().and_then(in_repository) else { return place };
        *message = format!("{message} ({}:{})", place.file, place.line);
        declared
    }
}

//! `trueup render`.

use super::release::{ReleaseArguments, world};
use super::{Failure, note, print};
use crate::error::Error;
use crate::report::{self, Summary};
use crate::rules::Subject;
use crate::{manifest, source, target};

pub const EXAMPLES: &str = "Examples:
  trueup render redis ./redis -n cache -f values.yaml
  trueup render redis ./redis --target argocd --bootstrap manual
  kustomize build . | trueup render -";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    release: ReleaseArguments,
    /// Turn every rule off and print what Helm prints, Secrets included
    #[arg(long, help_heading = "Safety")]
    raw: bool,
    /// Say that you deliver the withheld Secrets yourself
    #[arg(long, value_name = "HOW", value_parser = ["manual"], help_heading = "Safety")]
    bootstrap: Option<String>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (request, target) = (arguments.release.request(), arguments.release.target);
    if arguments.raw {
        return Ok(print(&source::raw(&request, &mut world()?)?)?);
    }
    let (release, policy) = (source::load(&request, &mut world()?)?, arguments.release.policy());
    let subject = Subject::new(&release, &policy);
    let findings = subject.findings();
    let mut refusals = report::refusals(&release, &findings);
    let withholds = !subject.withheld.is_empty();
    if withholds && target.prunes() && arguments.bootstrap.is_none() {
        refusals.push(
            Error::new(format!("{} would delete the withheld Secrets", target.name()))
                .note("--bootstrap manual"),
        );
    }
    if !refusals.is_empty() {
        return Err(Failure::Refused(refusals));
    }
    let (summary, notes) = (Summary::new(&release, &findings), release.notes.clone());
    let placed = target::arrange(release, &findings, target)?;
    print(&manifest::print(placed.iter().map(|placed| &placed.object)))?;
    if !arguments.release.quiet {
        let was_moved = |index| placed.iter().any(|placed| placed.index == index && placed.moved);
        summary.lines(was_moved).iter().chain(&notes).for_each(|line| note(line));
    }
    Ok(())
}

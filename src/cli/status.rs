//! `trueup status`.

use super::installed::{Reached, Whereabouts};
use super::{Failure, note, print};
use crate::cluster::installed::Installed;
use crate::report::{self, StatusFormat};

pub const EXAMPLES: &str = "Examples:
  trueup status redis -n cache
  trueup status -A --format json";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The release's name [default: every release of the namespace]
    name: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Print it in this form
    #[arg(long, default_value = "text")]
    format: StatusFormat,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Reached { api, name, namespace } = arguments.whereabouts.reach(arguments.name.as_deref())?;
    let found = match arguments.name {
        _ if arguments.all_namespaces => {
            Installed::statuses(&api, "", arguments.name.as_ref().and(Some(&name)))?
        }
        None => Installed::statuses(&api, &namespace, None)?,
        Some(_) => vec![Installed::open(&api, &name, &namespace).and_then(|release| release.status(&api))],
    };
    if found.is_empty() {
        note("bootstrap has kept no state here");
    }
    let (mut statuses, mut failures) = (Vec::new(), Vec::new());
    for status in found {
        match status {
            Ok(status) => statuses.push(status),
            Err(error) => failures.push(error.into()),
        }
    }
    if !statuses.is_empty() || failures.is_empty() {
        print(&report::status(&statuses, arguments.format, jiff::Timestamp::now()))?;
    }
    if statuses.iter().any(|status| status.needs_person) {
        failures.push(Failure::Reported);
    }
    Failure::if_any(failures)
}

//! `trueup status`.

use super::installed::{Reached, Whereabouts};
use super::{Failure, note, print};
use crate::cluster::installed::Installed;
use crate::parallel;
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
    let mut releases = match arguments.name {
        _ if arguments.all_namespaces => Installed::names(&api, "")?,
        None => Installed::names(&api, &namespace)?,
        Some(_) => vec![(name.clone(), namespace)],
    };
    releases.retain(|(found, _)| arguments.name.is_none() || *found == name);
    let (mut statuses, mut failures) = (Vec::new(), Vec::new());
    let status_of =
        |(name, namespace): &(String, String)| Installed::open(&api, name, namespace)?.status(&api);
    for status in parallel::requests(Vec::from_iter(&releases), status_of) {
        match status {
            Ok(status) => statuses.push(status),
            Err(error) => failures.push(error.into()),
        }
    }
    if releases.is_empty() {
        note("bootstrap has kept no state here");
    }
    if !statuses.is_empty() || failures.is_empty() {
        print(&report::status(&statuses, arguments.format, jiff::Timestamp::now()))?;
    }
    if statuses.iter().any(|status| status.needs_person) {
        failures.push(Failure::Reported);
    }
    Failure::if_any(failures)
}

//! `trueup list`.

use super::print;
use super::release::ReleaseArguments;
use crate::error::Failure;
use crate::fleet::{Reading, Shape, assumptions};
use crate::report::{self, ListFormat};

pub const EXAMPLES: &str = "Examples:
  trueup list                               # all that Flux or Argo CD would apply from this repository
  trueup list --flux clusters/production
  trueup list --application root.yaml --clusters clusters.yaml --format json

Exit status: 0 fine, 2 a release cannot be resolved.";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Show the releases in this format
    #[arg(long, value_enum, default_value = "text")]
    format: ListFormat,
    #[command(flatten)]
    release: ReleaseArguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let fleet = arguments.release.search(Reading::List)?;
    print(&report::list(&fleet, arguments.format))?;
    arguments.release.tell(&assumptions(&fleet.members));
    let failed = fleet.members.iter().filter_map(|member| Some((member.spec.as_ref().err()?, &member.id)));
    Failure::if_any(failed.map(|(error, id)| Shape::List.naming(error.clone().into(), id)).collect())
}

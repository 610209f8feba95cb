//! `trueup bootstrap`.

use super::recipe::RecipeArguments;
use super::{Failure, note, print};
use crate::cluster::bootstrap::{self, Options};
use crate::error::Error;
use crate::report::plain;

pub const EXAMPLES: &str = "Examples:
  trueup bootstrap redis ./redis -n cache -f values.yaml --dry-run
  trueup bootstrap redis ./redis -n cache -f values.yaml --overwrite redis/redis-password";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// List each write, and make none
    #[arg(long)]
    dry_run: bool,
    /// Only keep the live Secrets and caBundles from being pruned; create nothing
    #[arg(long, conflicts_with = "overwrite")]
    protect_only: bool,
    /// Replace this live key, though bootstrap did not write it
    #[arg(long, value_name = "SECRET/KEY", value_delimiter = ',')]
    overwrite: Vec<String>,
    #[command(flatten)]
    recipe: RecipeArguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (api, recipe) = arguments.recipe.load()?;
    let Arguments { dry_run, protect_only, .. } = *arguments;
    let options = Options {
        dry_run,
        protect_only,
        overwrite: arguments.overwrite.clone(),
        timeout: arguments.recipe.timeout(),
    };
    // A closed pipe must not stop the writes half-way.
    let plan = bootstrap::run(&api, &recipe, &options, &|line| drop(print(&format!("{}\n", plain(line)))))?;
    if !plan.problems.is_empty() {
        return Err(Failure::Refused(
            plan.problems.iter().map(|problem| Error::new(problem).note("nothing was written")).collect(),
        ));
    }
    plan.remarks.iter().for_each(|remark| note(remark));
    if plan.writes.is_empty() && !arguments.recipe.release.quiet {
        note("nothing to write");
    }
    Ok(())
}

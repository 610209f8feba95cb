//! `trueup bootstrap`.

use super::installed::follow;
use super::recipe::RecipeArguments;
use super::{Failure, note};
use crate::cluster::Api;
use crate::cluster::bootstrap::{Aim, Consent, Options, could_name};
use crate::error::Error;
use crate::fleet::Shape;
use crate::secrets::recipe::Recipe;

pub const EXAMPLES: &str = "Examples:
  trueup bootstrap redis ./redis -n cache -f values.yaml --dry-run
  trueup bootstrap redis ./redis -n cache -f values.yaml --overwrite redis/redis-password
  trueup bootstrap    # every release in trueup.yaml";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// List each write, and make none
    #[arg(long)]
    dry_run: bool,
    /// Create nothing, and only keep the live Secrets and caBundles from being pruned
    #[arg(long, conflicts_with_all = ["overwrite", "yes"])]
    protect_only: bool,
    /// Let this key follow the values, whoever wrote it and whatever it holds
    #[arg(long, value_name = "SECRET/KEY", value_delimiter = ',')]
    overwrite: Vec<String>,
    /// Agree to empty, remove or replace any key that bootstrap wrote, and to reset a conversion
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    recipe: RecipeArguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    if let Some((api, recipe)) = arguments.recipe.of_job()? {
        arguments.check_named(&[&recipe])?;
        return arguments.follow(&api, &recipe, "");
    }
    let fleet = arguments.recipe.release.fleet()?;
    crate::fleet::check_one_cluster(&fleet.members)?;
    let planned = fleet.each(|spec| Ok((spec.id.clone(), arguments.recipe.of_release(spec, fleet.shape)?)));
    let mut failures = planned.failures;
    if failures.is_empty() {
        arguments.check_named(&planned.done.iter().map(|(_, (_, recipe))| recipe).collect::<Vec<_>>())?;
    }
    // One after the other, as a release may read a Secret that an earlier one makes.
    for (id, (api, recipe)) in &planned.done {
        let lead = if fleet.shape == Shape::List { format!("{id}: ") } else { String::new() };
        if let Err(failure) = arguments.follow(api, recipe, &lead) {
            failures.push(fleet.shape.naming(failure, id));
        }
    }
    Failure::if_any(failures)
}

impl Arguments {
    fn check_named(&self, recipes: &[&Recipe]) -> Result<(), Error> {
        for label in &self.overwrite {
            let message = match recipes.iter().filter(|recipe| could_name(recipe, label)).count() {
                0 => format!("--overwrite {label}: the release has no such SECRET/KEY"),
                1 => continue,
                _ => format!("--overwrite {label} fits several releases; pick one with --release"),
            };
            return Err(Error::new(message));
        }
        Ok(())
    }

    fn follow(&self, api: &Api, recipe: &Recipe, lead: &str) -> Result<(), Failure> {
        let overwrite: Vec<String> =
            self.overwrite.iter().filter(|label| could_name(recipe, label)).cloned().collect();
        let aim = if self.protect_only {
            Aim::Protect
        } else if self.recipe.is_of_job() && overwrite.is_empty() {
            Aim::Job
        } else {
            Aim::Command(Consent { overwrite, is_general: self.yes })
        };
        let options = Options { dry_run: self.dry_run, timeout: self.recipe.timeout() };
        if !follow(api, recipe, &aim, options, lead)? && !self.recipe.release.quiet {
            note(&format!("{lead}nothing to write"));
        }
        Ok(())
    }
}

//! The arguments of the commands that follow a recipe: from a release, or from the file that a Job mounts.

use std::path::PathBuf;
use std::time::Duration;

use super::release::ReleaseArguments;
use crate::cluster::{Api, bootstrap};
use crate::error::{Doing, Error, Failure, Result};
use crate::fleet::Shape;
use crate::pipeline;
use crate::secrets::recipe::Recipe;
use crate::settings::ReleaseSpec;

#[derive(clap::Args)]
#[group(skip)]
pub struct RecipeArguments {
    /// Follow this recipe, as the Jobs do, and not a release
    #[arg(long, value_name = "FILE", conflicts_with = "first")]
    recipe: Option<PathBuf>,
    #[command(flatten)]
    pub release: ReleaseArguments,
}

impl RecipeArguments {
    pub fn timeout(&self) -> Duration {
        self.release.connection.timeout()
    }

    pub fn is_of_job(&self) -> bool {
        self.recipe.is_some()
    }

    /// The recipe that `--recipe` names, if it is given.
    pub fn of_job(&self) -> Result<Option<(Api, Recipe)>> {
        let Some(file) = &self.recipe else { return Ok(None) };
        let mut recipe =
            Recipe::parse(&std::fs::read(file).doing(format_args!("cannot read {}", file.display()))?)?;
        let api = Api::connect(&self.release.connection)?;
        if recipe.namespace.is_empty() {
            let given = self.release.overrides.namespace.clone();
            recipe = recipe.placed_in(&given.map_or_else(|| bootstrap::own_namespace(&api), Ok)?);
        }
        Ok(Some((api, recipe)))
    }

    pub fn of_release(&self, spec: ReleaseSpec, shape: Shape) -> Result<(Api, Recipe), Failure> {
        pipeline::recipe(spec, &self.release.invocation(shape))
    }

    /// For a command that takes one release.
    pub fn load(&self) -> Result<(Api, Recipe), Failure> {
        if let Some(loaded) = self.of_job()? {
            return Ok(loaded);
        }
        let fleet = self.release.fleet()?;
        let [member] = &fleet.members[..] else {
            return Err(Error::new("this command is for one release; pick it with --release").into());
        };
        self.of_release(member.release()?, fleet.shape)
    }
}

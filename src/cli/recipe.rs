//! The arguments of the commands that follow a recipe: from a release, or from the file that a Job mounts.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use super::release::ReleaseArguments;
use crate::cluster::Api;
use crate::error::{Doing, Error, Failure, Result};
use crate::pipeline::{self, ClusterUse, Invocation, Purpose};
use crate::secrets::recipe::Recipe;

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

    pub fn load(&self) -> Result<(Rc<Api>, Recipe), Failure> {
        if let Some(file) = &self.recipe {
            let recipe =
                Recipe::parse(&std::fs::read(file).doing(format_args!("cannot read {}", file.display()))?)?;
            return Ok((Api::connect(&self.release.connection)?.into(), recipe));
        }
        let fleet = self.release.fleet()?;
        let [member] = &fleet.members[..] else {
            return Err(Error::new("this command is for one release; pick it with --release").into());
        };
        let invocation =
            Invocation { cluster_use: ClusterUse::Connection, ..self.release.invocation(fleet.shape) };
        let plan = pipeline::plan(member.spec.clone()?, &invocation, Purpose::Bootstrap)?;
        Ok((plan.api()?, plan.recipe))
    }
}

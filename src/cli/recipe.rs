//! The arguments of the commands that follow a recipe: from a release, or from the file that a Job mounts.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use super::inputs::{Inputs, Needs};
use super::release::ReleaseArguments;
use crate::cluster::Api;
use crate::engine::{self, Contents};
use crate::error::{Doing, Result};
use crate::rules::Subject;
use crate::secrets::recipe::Recipe;

#[derive(clap::Args)]
#[group(skip)]
pub struct RecipeArguments {
    /// Follow this recipe, as the Jobs do, and not a release
    #[arg(long, value_name = "FILE", conflicts_with = "first")]
    recipe: Option<PathBuf>,
    /// How long to keep trying
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    pub timeout: Duration,
    #[command(flatten)]
    pub release: ReleaseArguments,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|duration| duration.try_into().ok());
    parsed
        .filter(|duration| *duration < Duration::from_secs(1 << 32))
        .ok_or("expected a duration such as 90s or 5m")
}

impl RecipeArguments {
    pub fn load(&self) -> Result<(Rc<Api>, Recipe)> {
        if let Some(file) = &self.recipe {
            let recipe =
                Recipe::parse(&std::fs::read(file).doing(format_args!("cannot read {}", file.display()))?)?;
            return Ok((Api::connect(&self.release.connection)?.into(), recipe));
        }
        let options = self.release.only_one()?;
        let mut inputs = Inputs::gather(&self.release, &options, Needs::Connection)?;
        let recipe = engine::recipe(
            &Subject::new(&inputs.load()?, &options.policy()),
            options.target(),
            Contents::All,
        );
        Ok((inputs.api()?, recipe))
    }
}

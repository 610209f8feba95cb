//! `trueup gate`.

use super::recipe::RecipeArguments;
use super::{Failure, note};
use crate::cluster::gate;
use crate::error::Error;

pub const EXAMPLES: &str = "Examples:
  trueup gate operator ./operator -n system --timeout 2m";

pub fn run(arguments: &RecipeArguments) -> Result<(), Failure> {
    let (api, recipe) = arguments.load()?;
    let progress = |line: &str| {
        if !arguments.release.quiet {
            note(line);
        }
    };
    if let Some(obstacles) = gate::wait(&api, &recipe, arguments.timeout(), &progress)? {
        let error =
            Error::new(format!("the webhooks did not answer within {} s", arguments.timeout().as_secs()));
        return Err(Failure::Unmet(obstacles.lines().fold(error, Error::note)));
    }
    progress("every webhook answers");
    Ok(())
}

//! Follows the credentials that the user gave through the templates.
//!
//! The release is evaluated once more with a fixed stand-in for each. That run knows no credential, so its objects
//! are the ones that get printed. The fields in which it differs keep their real content beside them.

mod follow;
mod origins;
mod provenance;
mod swap;

pub use origins::Origins;
pub use swap::{MadeValue, Swaps, plant_made};

use super::generated::{Evaluator, Program};
use super::{Request, World};
use crate::error::Result;
use crate::manifest::{Object, Release};

/// Why credentials are followed, which takes a further evaluation.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Following {
    /// The output may not hold them.
    #[default]
    ToConceal,
    /// The output holds them, but what is shown of it may not.
    ToMask,
    Not,
}

/// Evaluates a chart or a package. `definitions` go before the objects of its templates.
pub fn release(
    program: &mut dyn Program,
    origins: &Origins,
    definitions: Vec<Object>,
    request: &Request,
    world: &mut World,
) -> Result<Release> {
    let mut evaluator = Evaluator::new(program, world, &request.made);
    let mut analysis = evaluator.analyse()?;
    evaluator.mark_looked_up(&mut analysis.files)?;
    let decrypted = &evaluator.world.decrypted.paths;
    let mut credentials = origins.credentials(&request.credentials, decrypted, &analysis.files);
    if request.following != Following::Not {
        credentials = follow::follow(&mut evaluator, credentials, &mut analysis, request.following)?;
    }
    provenance::mark(&mut analysis, origins, &request.credentials.public);

    let default_passwords = provenance::default_passwords(&analysis, origins);
    let mut objects = definitions;
    objects.extend(super::chart::arrange_objects(analysis.files, request)?);
    let mut release = Release::new(&request.name, &request.namespace, objects);
    release.steps = analysis.steps;
    release.digests = analysis.digests;
    release.refusals = analysis.refusals;
    release.looked_up = world.looked_up();
    release.credentials = credentials.iter().flat_map(origins::GivenValue::credentials).collect();
    release.default_passwords = default_passwords;
    release.is_templated = true;
    Ok(release)
}

//! Changes to a release before anything is withheld. They may add objects.

mod patches;

use crate::error::Result;
use crate::manifest::{Patch, Release};

pub fn apply(mut release: Release, patches: &[Patch]) -> Result<Release> {
    patches::apply(&mut release, patches)?;
    Ok(release)
}

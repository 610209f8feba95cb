//! The user's own patches.

use crate::error::{Error, Result};
use crate::manifest::{Patch, Release, Section};

/// What templates print was patched in each evaluation, so that a generated value is found wherever a patch puts it.
/// That leaves plain manifests and a chart's `crds/` folder.
pub fn apply(release: &mut Release, patches: &[Patch]) -> Result<()> {
    for (index, patch) in patches.iter().enumerate() {
        let mut rest = patch.clone();
        if release.is_templated {
            rest.skips.extend([Section::Manifests, Section::Hooks]);
        }
        let has_matched = rest.apply(std::slice::from_mut(release.objects_mut()))?
            || release.matched_patches.get(index) == Some(&true);
        if let Some(name) = &patch.must_match
            && !has_matched
        {
            return Err(Error::new(format!("{name} matches no object")));
        }
    }
    Ok(())
}

//! Changes to a release before anything is withheld. They may add objects.

mod checksums;
mod config_maps;
mod containers;
mod copies;
mod expansion;
mod hidden;
mod new_secret;
mod patches;
mod triggers;

pub use patches::apply as apply_patches;
pub use triggers::is_trigger;

use crate::error::Result;
use crate::manifest::Release;
use crate::rules::Policy;
use crate::secrets::delivery::Destination;
use crate::source::Following;

/// Leaves each given credential in the objects only if the output may hold it.
pub fn settle_credentials(release: &mut Release, policy: &Policy, following: Following) -> Result<()> {
    copies::complete_credentials(release, policy);
    if following == Following::Not {
        return Ok(());
    }
    copies::mark(release, policy)?;
    checksums::settle(release)?;
    if following == Following::ToMask {
        return reveal(release);
    }
    for object in release.objects.iter_mut().filter(|object| !object.given.is_empty()) {
        let fields = object.given.iter().map(|field| &field.pointer);
        let harmless = Vec::from_iter(fields.filter(|pointer| policy.is_harmless(object, pointer)).cloned());
        object.reveal(|field| harmless.contains(&field.pointer))?;
        object.given.retain(|field| !harmless.contains(&field.pointer));
    }
    Ok(())
}

/// Puts the real content back into each field that depends on a credential.
pub fn reveal(release: &mut Release) -> Result<()> {
    if release.objects.iter().any(|object| !object.given.is_empty()) {
        release.objects_mut().iter_mut().try_for_each(|object| object.reveal(|_| true))?;
    }
    Ok(())
}

/// Finds another place or another form for each credential and each generated value outside a Secret, where it can.
pub fn relocate(release: &mut Release, policy: &Policy) -> Result<()> {
    let has_marks =
        release.objects.iter().any(|object| !object.given.is_empty() || !object.generated.is_empty());
    if !has_marks || policy.routes.destination == Destination::HelmRelease {
        return Ok(());
    }
    triggers::follow_inputs(release, &policy.routes)?;
    config_maps::move_credentials(release, policy)?;
    containers::move_credentials(release, policy)
}

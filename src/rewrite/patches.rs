//! The patches of the settings and of a HelmRelease's post-renderers.

use crate::error::Result;
use crate::kustomize::{self, Built, Inline};
use crate::manifest::{Object, Patch, Release, Unmatched};
use crate::source::followed::{Marks, revealed};

pub fn apply(release: &mut Release, patches: &[Patch]) -> Result<()> {
    for patch in patches {
        let is_skipped = |object: &Object| patch.skips.contains(&object.origin.section);
        let (mut skipped, seen): (Vec<_>, _) = release.objects_mut().drain(..).partition(is_skipped);
        let Built { mut objects, mut unmatched, .. } = overlaid(seen, &patch.overlay)?;
        if !skipped.is_empty() {
            objects.append(&mut skipped);
            objects.sort_by_key(|object| object.origin.section);
        }
        *release.objects_mut() = objects;
        match patch.unmatched {
            Unmatched::Refused if !unmatched.is_empty() => return Err(unmatched.swap_remove(0)),
            Unmatched::Reported => release.unmatched.append(&mut unmatched),
            _ => {}
        }
    }
    Ok(())
}

fn overlaid(objects: Vec<Object>, overlay: &Inline) -> Result<Built> {
    let mut marks = Marks::default();
    marks.learn(&objects);
    let real = marks.has_given().then(|| kustomize::apply(revealed(&objects)?, overlay)).transpose()?;
    let mut built = kustomize::apply(objects, overlay)?;
    marks.restore(&mut built, real.as_ref().map(|real| &real.objects[..]))?;
    Ok(built)
}

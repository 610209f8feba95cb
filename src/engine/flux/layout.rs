//! Which stage holds each object.
//!
//! A stage prunes what leaves its folder, whether or not another has claimed it yet, and a reverted commit moves it
//! back. So an object never leaves the folder that it has in the previous output.

use std::collections::{BTreeMap, BTreeSet};

use super::stage::{Cadence, FluxStage, StageKind};
use super::{APPLY_POLICY, PRUNE, hooks};
use crate::engine::Placed;
use crate::error::Result;
use crate::manifest::{Identity, Object, Occasion};
use crate::output::file_name;

/// The objects of each stage, by their file's name.
pub type Layout = BTreeMap<FluxStage, BTreeMap<String, (Identity, Object)>>;

/// `previous` are the paths of the last render. A stage that has become empty stays, so that it prunes.
pub fn lay_out(placed: &[Placed], home: &str, previous: &BTreeSet<String>, digest: &str) -> Result<Layout> {
    let (mut layout, mut was_in) = (Layout::new(), BTreeMap::<&str, FluxStage>::new());
    let mut plain_homes = BTreeMap::new();
    for (folder, name) in previous.iter().filter_map(|path| path.split_once('/')) {
        let Some(stage) = FluxStage::parse(folder) else { continue };
        layout.entry(stage).or_default();
        if stage.cadence == Cadence::Always {
            plain_homes.insert(name, stage);
        }
        was_in.entry(name).and_modify(|last| *last = stage.max(*last)).or_insert(stage);
    }
    let wanted = wanted_stages(placed, home);
    let has_early_hooks = wanted.values().flatten().any(|(stage, _)| stage.kind == StageKind::PreInstall);
    for (name, copies) in wanted {
        let (first, (last, placed)) = (copies[0].0, copies[copies.len() - 1]);
        let mut put = |stage: FluxStage, object: Object| {
            layout.entry(stage).or_default().insert(name.clone(), (placed.identity.clone(), object));
        };
        if placed.object.is_switched_hook() {
            for (stage, copy) in hooks::switched_copies(&placed.object, digest)? {
                put(stage, copy);
            }
            // Until the install is on record, only the finished Job keeps it from running again.
            if placed.object.phase_at(Occasion::Upgrade).is_none()
                && let Some(stage) = plain_homes.get(name.as_str())
            {
                put(*stage, annotated(&placed.object, APPLY_POLICY, "Ignore")?);
            }
            continue;
        }
        // The gate must wait in its own stage, and a Job holds nothing that could be lost.
        let held = was_in.get(name.as_str()).copied().filter(|_| !placed.object.runs_once()).unwrap_or(last);
        let is_needed_earlier = last < held
            && match last.kind {
                StageKind::Definitions | StageKind::PreInstall => has_early_hooks,
                StageKind::Sources => true,
                _ => {
                    placed.facts.is_needed
                        || placed.index.is_none()
                        || placed.object.is_webhook_configuration()
                }
            };
        let owner = if is_needed_earlier { last } else { held };
        if is_needed_earlier {
            put(owner, annotated(&placed.object, PRUNE, "disabled")?);
            put(held, annotated(&placed.object, APPLY_POLICY, "IfNotPresent")?);
        } else {
            put(owner, placed.object.clone());
        }
        // A hook and an ordinary object may have one name. The hook then only has to be there first.
        if first < last.min(owner) && !placed.object.runs_once() {
            put(first, annotated(&copies[0].1.object, APPLY_POLICY, "IfNotPresent")?);
        }
    }
    Ok(layout)
}

/// The objects of each file name, with the stages that they would have in a new folder, in order.
fn wanted_stages<'a>(placed: &'a [Placed], home: &str) -> BTreeMap<String, Vec<(FluxStage, &'a Placed)>> {
    let by_index: BTreeMap<usize, FluxStage> =
        placed.iter().filter_map(|placed| Some((placed.index?, FluxStage::of(placed, None)))).collect();
    let mut wanted = BTreeMap::<String, Vec<_>>::new();
    for placed in placed {
        let backends = placed.facts.backends.iter().filter_map(|backend| by_index.get(backend)).max();
        let stage = FluxStage::of(placed, backends.copied());
        wanted.entry(file_name(&placed.identity, home)).or_default().push((stage, placed));
    }
    wanted.values_mut().for_each(|copies| copies.sort_by_key(|(stage, _)| *stage));
    wanted
}

fn annotated(object: &Object, key: &str, value: &str) -> Result<Object> {
    let mut copy = object.clone();
    copy.annotate(&[(key, Some(value))])?;
    Ok(copy)
}

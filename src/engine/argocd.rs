//! Stages as sync waves. Hooks would do too, but Argo CD neither diffs nor prunes them.

use std::collections::BTreeMap;

use super::{Placed, before_hooks};
use crate::error::Result;
use crate::manifest::{ARGO_HOOK, ARGO_WAVE, HELM_DELETE_POLICY, HELM_HOOK, HELM_WEIGHT, Phase};
use crate::rules::Stage;

const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const HOOK_ANNOTATIONS: [&str; 5] = [HELM_HOOK, HELM_WEIGHT, HELM_DELETE_POLICY, ARGO_HOOK, DELETE_POLICY];

/// Sorts as the waves will: the wave that an object follows or is in, then its stage, then the wave that it had.
type Slot = (i64, Stage, i64);

/// Inserts waves where they are missing, and shifts the source's later ones only as far as needed.
pub fn assign_waves(placed: &mut [Placed]) -> Result<()> {
    let first = before_hooks(placed, Phase::Before).to_string();
    for placed in placed.iter_mut().filter(|placed| matches!(placed.stage, Stage::Bootstrap | Stage::Gate)) {
        let (hook, wave) =
            if placed.stage == Stage::Gate { ("Sync", None) } else { ("PreSync", Some(first.as_str())) };
        placed.object.annotate(&[
            (ARGO_HOOK, Some(hook)),
            (ARGO_WAVE, wave),
            (DELETE_POLICY, Some("BeforeHookCreation,HookSucceeded")),
        ])?;
    }
    if placed.iter().all(|placed| placed.stage == Stage::Install) {
        return Ok(());
    }
    let ranks: BTreeMap<usize, (Phase, i64)> = placed
        .iter()
        .filter_map(|placed| Some((placed.index?, (placed.object.phase(), placed.object.wave()))))
        .collect();
    let mut is_waved = Vec::new();
    for placed in placed.iter_mut() {
        is_waved.push(settle_phase(
            placed,
            placed.facts.backends.iter().filter_map(|backend| ranks.get(backend)).max().copied(),
        )?);
    }
    let in_main = placed.iter().zip(&is_waved).filter(|(_, is_waved)| **is_waved).map(|(placed, _)| placed);
    let slots = slots(&in_main.collect::<Vec<_>>(), &ranks);
    let mut waves: BTreeMap<Slot, i64> = slots.iter().map(|slot| (*slot, 0)).collect();
    let mut previous = i64::MIN;
    for ((base, stage, _), wave) in &mut waves {
        *wave = (base + i64::from(*stage != Stage::Install)).max(previous + 1);
        previous = *wave;
    }
    let in_main = placed.iter_mut().zip(is_waved).filter(|(_, is_waved)| *is_waved).map(|(placed, _)| placed);
    in_main.zip(slots).try_for_each(|(placed, slot)| set_wave(placed, waves[&slot]))
}

fn set_wave(placed: &mut Placed, wave: i64) -> Result<()> {
    if wave != placed.object.wave() {
        placed.moved = true;
        placed.object.annotate(&[(ARGO_WAVE, Some(&wave.to_string()))])?;
    }
    Ok(())
}

/// Makes a webhook configuration an ordinary object, unless its backend is a hook that it has to go with.
/// Returns whether the object is in the main phase now.
fn settle_phase(placed: &mut Placed, backend: Option<(Phase, i64)>) -> Result<bool> {
    if !placed.object.is_webhook_configuration() || placed.stage == Stage::Install {
        return Ok(placed.object.phase() == Phase::Main);
    }
    let goes_with = placed.stage == Stage::WithBackend;
    let (hook, wave) = match backend {
        Some((Phase::After, wave)) => ("PostSync", wave + i64::from(!goes_with)),
        Some((Phase::Before, wave)) if goes_with => ("PreSync", wave),
        _ => {
            if placed.object.is_hook() {
                placed.moved = true;
                placed.object.annotate(&HOOK_ANNOTATIONS.map(|key| (key, None)))?;
            }
            return Ok(true);
        }
    };
    placed.object.annotate(&[(ARGO_HOOK, Some(hook))])?;
    set_wave(placed, wave).map(|()| false)
}

fn slots(placed: &[&Placed], ranks: &BTreeMap<usize, (Phase, i64)>) -> Vec<Slot> {
    let own = |placed: &Placed| (placed.object.wave(), Stage::Install, 0);
    let mut slots: Vec<Slot> = placed.iter().map(|placed| own(placed)).collect();
    let needed = placed.iter().filter(|placed| placed.facts.is_needed).map(|placed| own(placed));
    let mut floor = needed.max().unwrap_or((0, Stage::Install, 0));
    for stage in [Stage::WithBackend, Stage::Webhooks, Stage::Gate, Stage::Intercepted, Stage::LateWebhooks] {
        if stage == Stage::LateWebhooks {
            // What it intercepts was left in the install, and must be there first.
            let install = placed.iter().filter(|placed| placed.stage == Stage::Install);
            floor = install.map(|placed| own(placed)).fold(floor, Slot::max);
        }
        let before = floor;
        for (slot, placed) in slots.iter_mut().zip(placed).filter(|(_, placed)| placed.stage == stage) {
            if stage == Stage::WithBackend {
                let backends = placed.facts.backends.iter().filter_map(|backend| ranks.get(backend));
                slot.0 = backends
                    .filter(|(phase, _)| *phase == Phase::Main)
                    .map(|(_, wave)| *wave)
                    .fold(slot.0, i64::min);
            } else if slot.0 <= before.0 || before.1 != Stage::Install && slot.0 <= before.0 + 1 {
                *slot = (before.0, stage, slot.0);
            }
            floor = floor.max(*slot);
        }
    }
    slots
}

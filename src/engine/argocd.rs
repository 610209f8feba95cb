//! Stages as sync waves. Hooks would do too, but Argo CD neither diffs nor prunes them.

use std::collections::BTreeMap;

use super::health::Health;
use super::repair::only_ties;
use super::{Placed, before_hooks, digest_of};
use crate::error::Result;
use crate::manifest::{
    ARGO_HOOK, ARGO_WAVE, Fields, HELM_DELETE_POLICY, HELM_HOOK, HELM_WEIGHT, Object, Phase, Release,
};
use crate::rules::{Mark, Stage, is_too_large};

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const HOOKS_DIGEST: &str = "trueup/hooks";
const DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
const HOOK_ANNOTATIONS: [&str; 5] = [HELM_HOOK, HELM_WEIGHT, HELM_DELETE_POLICY, ARGO_HOOK, DELETE_POLICY];

/// Sorts as the waves will: the wave that an object follows or is in, then its stage, then the wave that it had.
type Slot = (i64, Stage, i64);

pub fn spell(mark: Mark, object: &mut Object) -> Result<()> {
    match mark {
        Mark::Keep => {
            add_options(object, SYNC_OPTIONS, &["Prune=false"])?;
            add_options(object, "argocd.argoproj.io/compare-options", &["IgnoreExtraneous"])
        }
        Mark::ServerSide => add_options(object, SYNC_OPTIONS, &["ServerSideApply=true"]),
        Mark::Replace => add_options(object, SYNC_OPTIONS, &["Replace=true", "Force=true"]),
    }
}

/// An option that the source has set stays as it is.
fn add_options(object: &mut Object, key: &str, options: &[&str]) -> Result<()> {
    let name = |option: &str| option.split('=').next().unwrap_or_default().trim().to_owned();
    let mut all: Vec<&str> = object.annotations()[key].text().split_terminator(',').collect();
    for option in options {
        if all.iter().all(|given| name(given) != name(option)) {
            all.push(option);
        }
    }
    let joined = all.join(",");
    object.annotate(&[(key, Some(&joined))])
}

/// The lowest wave in which an object of the release, printed or withheld, is applied or pruned.
pub fn first_wave(release: &Release) -> i64 {
    release.objects.iter().filter(|object| !object.is_hook()).map(Object::wave).fold(0, i64::min)
}

pub fn prepare(placed: &mut [Placed], first_wave: i64) -> Result<()> {
    for placed in placed.iter_mut().filter(|placed| placed.stage == Stage::Repair) {
        let wave = if only_ties(&placed.object) { first_wave } else { first_wave - 1 };
        placed.object.annotate(&[(ARGO_WAVE, Some(&wave.to_string()))])?;
        if placed.object.is("Job") {
            // Or else one that has failed would never run again.
            spell(Mark::Replace, &mut placed.object)?;
        }
    }
    for placed in placed.iter_mut().filter(|placed| placed.index.is_none() && is_too_large(&placed.object)) {
        spell(Mark::ServerSide, &mut placed.object)?;
    }
    assign_waves(placed)?;
    show_changed_hooks(placed)
}

/// Argo CD compares no hook, so a change to one starts a sync only if an ordinary object changes with it.
fn show_changed_hooks(placed: &mut [Placed]) -> Result<()> {
    let is_own = |placed: &Placed| placed.object.labels()["trueup/job"].is_null();
    let is_synced_hook =
        |placed: &&Placed| is_own(placed) && placed.object.is_hook() && placed.object.phase() != Phase::Never;
    let has_secret = placed.iter().filter(is_synced_hook).any(|hook| hook.object.is_secret());
    let holders = placed.iter().enumerate().filter(|(_, placed)| {
        let object = &placed.object;
        is_own(placed) && !object.is_hook() && !object.is_encrypted() && !object.runs_once()
    });
    // A digest of a Secret's content may stand only on another Secret.
    let rank = |object: &Object| match object.kind() {
        "Secret" if has_secret => 0,
        "ServiceAccount" | "Service" | "ConfigMap" => 1,
        "Secret" | "Namespace" | "CustomResourceDefinition" => 3,
        _ => 2,
    };
    let Some((at, holder)) = holders.min_by_key(|(_, placed)| rank(&placed.object)) else { return Ok(()) };
    let hooks = placed.iter().filter(is_synced_hook).map(|hook| &hook.object);
    let hooks: Vec<&Object> = hooks.filter(|hook| holder.object.is_secret() || !hook.is_secret()).collect();
    if hooks.is_empty() {
        return Ok(());
    }
    let digest = digest_of(hooks);
    placed[at].object.annotate(&[(HOOKS_DIGEST, Some(&digest))])
}

/// Inserts waves where they are missing, and shifts the source's later ones only as far as needed.
fn assign_waves(placed: &mut [Placed]) -> Result<()> {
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
    let is_plain = |placed: &Placed| placed.stage == Stage::Install && placed.object.wave() == 0;
    if placed.iter().all(is_plain) {
        return Ok(());
    }
    let ranks: BTreeMap<usize, (Phase, i64)> = placed
        .iter()
        .filter_map(|placed| Some((placed.index?, (placed.object.phase(), placed.object.wave()))))
        .collect();
    let mut is_waved = Vec::new();
    for placed in placed.iter_mut() {
        let backend = placed.facts.backends.iter().filter_map(|backend| ranks.get(backend)).max().copied();
        is_waved.push(settle_phase(placed, backend)? && placed.stage != Stage::Repair);
    }
    let in_main = placed.iter().zip(&is_waved).filter(|(_, is_waved)| **is_waved).map(|(placed, _)| placed);
    let in_main: Vec<&Placed> = in_main.collect();
    let mut slots = slots(&in_main, &ranks);
    postpone_the_waiting(&in_main, &mut slots);
    let mut waves: BTreeMap<Slot, i64> = slots.iter().map(|slot| (*slot, 0)).collect();
    let mut previous = i64::MIN;
    for ((base, stage, _), wave) in &mut waves {
        *wave = (base + i64::from(*stage != Stage::Install)).max(previous + 1);
        previous = *wave;
    }
    let in_main = placed.iter_mut().zip(is_waved).filter(|(_, is_waved)| *is_waved).map(|(placed, _)| placed);
    in_main.zip(slots).try_for_each(|(placed, slot)| move_to_wave(placed, waves[&slot]))
}

fn move_to_wave(placed: &mut Placed, wave: i64) -> Result<()> {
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
    move_to_wave(placed, wave)?;
    Ok(false)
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

/// Keeps an object that cannot be healthy yet from holding back the waves that it waits for, or that trueup added.
fn postpone_the_waiting(placed: &[&Placed], slots: &mut [Slot]) {
    let by_index: BTreeMap<usize, Slot> =
        placed.iter().zip(&*slots).filter_map(|(placed, slot)| Some((placed.index?, *slot))).collect();
    let last_added = slots.iter().filter(|(_, stage, _)| *stage != Stage::Install).max().copied();
    let first_webhooks = slots.iter().filter(|(_, stage, _)| *stage == Stage::Webhooks).min().copied();
    let mut first_stuck = None;
    for (placed, slot) in placed.iter().zip(&mut *slots) {
        let earliest = match &placed.facts.health {
            Health::OwnDoing => None,
            // A workload that is not among these is an earlier hook.
            Health::Workloads(users) => users.iter().map(|user| by_index.get(user).copied()).min().flatten(),
            Health::Outside => last_added,
            Health::OutsideButCalled => first_webhooks,
            Health::OutsideButNeeded => {
                first_stuck = Some(first_stuck.map_or(*slot, |first: Slot| first.min(*slot)));
                None
            }
        };
        *slot = earliest.map_or(*slot, |earliest| earliest.max(*slot));
    }
    // Within a wave, webhook configurations come last. That is early enough where they intercept none of the release.
    let Some(stuck) = first_stuck else { return };
    if placed.iter().all(|placed| !matches!(placed.stage, Stage::Intercepted)) {
        let backends_are_there = |placed: &Placed| {
            placed
                .facts
                .backends
                .iter()
                .filter_map(|backend| by_index.get(backend))
                .all(|slot| *slot <= stuck)
        };
        for (placed, slot) in placed.iter().zip(slots) {
            if placed.stage == Stage::Webhooks && !placed.facts.blocks_install && backends_are_there(placed) {
                *slot = stuck;
            }
        }
    }
}

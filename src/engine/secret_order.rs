//! Puts what the bootstrap Job reads before it, and each SealedSecret between that Job and the pods.
//!
//! The Job has to mark a running Secret before the controller will take it over, and a pod that rolls has to find
//! the new content.

use std::collections::BTreeSet;

use super::{Placed, Target};
use crate::error::Result;
use crate::manifest::{ARGO_HOOK, ARGO_WAVE, HELM_DELETE_POLICY, HELM_HOOK, HELM_WEIGHT, Phase};
use crate::rules::Stage;
use crate::secrets::seal::is_sealed_secret;

/// Follows the target's own spelling of the other stages. `producers` and `sealed` are indexes in the release.
pub fn order_secrets(
    placed: &mut [Placed],
    producers: &BTreeSet<usize>,
    sealed: &BTreeSet<usize>,
    target: Target,
) -> Result<()> {
    for placed in placed.iter_mut() {
        let Some(index) = placed.index else { continue };
        if producers.contains(&index) {
            placed.stage = Stage::Sources;
        } else if sealed.contains(&index) && is_sealed_secret(&placed.object) {
            placed.stage = Stage::Sealed;
        }
    }
    let is_recipe = |placed: &Placed| placed.index.is_none() && is_sealed_secret(&placed.object);
    if !placed
        .iter()
        .any(|placed| matches!(placed.stage, Stage::Sources | Stage::Sealed) || is_recipe(placed))
    {
        return Ok(());
    }
    match target {
        Target::Kubectl => {
            placed.sort_by_key(|placed| (!placed.object.is("Namespace"), placed.stage.min(Stage::Install)))
        }
        Target::Argocd => as_waves(placed)?,
        Target::Helm => as_hooks(placed)?,
        Target::Flux => {}
    }
    Ok(())
}

fn waves(placed: &[Placed], is_wanted: impl Fn(&Placed) -> bool) -> impl Iterator<Item = i64> {
    placed.iter().filter(move |placed| is_wanted(placed)).map(|placed| placed.object.wave())
}

fn set_wave(placed: &mut Placed, wave: i64) -> Result<()> {
    placed.object.annotate(&[(ARGO_WAVE, Some(&wave.to_string()))])
}

fn is_of_job(placed: &Placed) -> bool {
    matches!(placed.stage, Stage::Bootstrap | Stage::Repair)
}

fn as_waves(placed: &mut [Placed]) -> Result<()> {
    for recipe in
        placed.iter_mut().filter(|placed| placed.stage == Stage::Repair && is_sealed_secret(&placed.object))
    {
        set_wave(recipe, recipe.object.wave() - 1)?;
    }
    let has_sources = placed.iter().any(|placed| placed.stage == Stage::Sources);
    let has_early_hooks =
        placed.iter().any(|placed| placed.stage > Stage::Repair && placed.object.phase() == Phase::Before);
    // Argo CD neither diffs nor prunes a hook, so the Job joins its sources in the main phase if it can.
    if has_sources && !has_early_hooks {
        let is_later =
            |placed: &Placed| placed.stage > Stage::Bootstrap && placed.object.phase() == Phase::Main;
        let wave = (waves(placed, is_later).fold(0, i64::min) - 1).to_string();
        for placed in placed.iter_mut().filter(|placed| placed.stage == Stage::Bootstrap) {
            placed.object.annotate(&[(ARGO_HOOK, Some("Sync")), (ARGO_WAVE, Some(&wave))])?;
        }
    }
    for phase in [Phase::Before, Phase::Main, Phase::After] {
        make_room_for_sealed(placed, phase)?;
    }
    let first = waves(placed, is_of_job).fold(0, i64::min) - 1;
    for source in placed.iter_mut().filter(|placed| placed.stage == Stage::Sources) {
        if has_early_hooks {
            // By default a hook is deleted before each sync, and the Secret that it owns with it.
            let policy = ("argocd.argoproj.io/hook-delete-policy", Some("HookFailed"));
            source.object.annotate(&[(ARGO_HOOK, Some("PreSync")), policy, (HELM_DELETE_POLICY, None)])?;
        }
        set_wave(source, first)?;
    }
    let is_early = |placed: &Placed| placed.stage <= Stage::Sealed && placed.object.phase() == Phase::Main;
    let Some(lowest) = waves(placed, is_early).min() else { return Ok(()) };
    let mut prerequisites =
        placed.iter_mut().filter(|placed| is_prerequisite(placed) && placed.object.wave() > lowest);
    prerequisites.try_for_each(|placed| set_wave(placed, lowest))
}

/// The SealedSecrets of a phase get the wave before the source's first, and the Jobs move down as far as needed.
fn make_room_for_sealed(placed: &mut [Placed], phase: Phase) -> Result<()> {
    let is_in = |placed: &Placed| placed.object.phase() == phase;
    if !placed.iter().any(|placed| is_in(placed) && placed.stage == Stage::Sealed) {
        return Ok(());
    }
    let is_later =
        |placed: &Placed| is_in(placed) && placed.stage > Stage::Sealed && !is_prerequisite(placed);
    let wave = waves(placed, is_later).fold(0, i64::min) - 1;
    let last_job = waves(placed, |placed| is_in(placed) && is_of_job(placed)).max();
    let shift = last_job.map_or(0, |last| last - wave + 1);
    for placed in placed.iter_mut().filter(|placed| is_in(placed)) {
        if placed.stage == Stage::Sealed {
            set_wave(placed, wave)?;
        } else if is_of_job(placed) && shift > 0 {
            set_wave(placed, placed.object.wave() - shift)?;
        }
    }
    Ok(())
}

/// What the early objects cannot be created without. Within a wave, Argo CD applies these first.
fn is_prerequisite(placed: &Placed) -> bool {
    let object = &placed.object;
    !object.is_hook() && (object.is("Namespace") || object.name() == "sealedsecrets.bitnami.com")
}

/// The Job is a hook, and only another hook comes before one.
fn as_hooks(placed: &mut [Placed]) -> Result<()> {
    let job = placed.iter().find(|placed| placed.stage == Stage::Bootstrap && placed.object.is("Job"));
    let Some(events) = job.map(|job| job.object.hooks().join(",")) else { return Ok(()) };
    let first = (waves(placed, |placed| placed.stage == Stage::Bootstrap).fold(0, i64::min) - 1).to_string();
    for placed in placed.iter_mut().filter(|placed| placed.stage == Stage::Sources) {
        placed.object.annotate(&[
            (HELM_HOOK, Some(&events)),
            (HELM_WEIGHT, Some(&first)),
            (HELM_DELETE_POLICY, Some("before-hook-creation")),
            // After the hooks, Helm deletes what the previous revision had as an ordinary object.
            ("helm.sh/resource-policy", Some("keep")),
        ])?;
    }
    Ok(())
}

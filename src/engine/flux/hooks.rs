//! Helm's hooks, for an engine that knows none.
//!
//! Git cannot tell an install from an upgrade, as one commit may be the first for a new cluster and the tenth for
//! another. So the last stage leaves a ConfigMap, and Flux's variable substitution reads from it whether to apply a
//! Job that is for only one of the two.

use serde_json::{Value as Json, json};

use super::stage::{Cadence, FluxStage, StageKind};
use super::{APPLY_POLICY, FORCE, RECORD_LABEL};
use crate::engine::{Placed, digest_of};
use crate::error::Result;
use crate::manifest::{Fields, Object, Occasion, add, remove};

const INSTALL_HOOKS: &str = "TRUEUP_INSTALL_HOOKS";
const UPGRADE_HOOKS: &str = "TRUEUP_UPGRADE_HOOKS";

/// Changes with any object of the source. A Secret does not count, as the digest goes to Git.
pub fn release_digest(placed: &[Placed]) -> String {
    let own = placed.iter().filter(|placed| placed.index.is_some() && !placed.object.is_secret());
    digest_of(own.map(|placed| &placed.object))
}

/// Lets Flux replace a Job or a Pod, whose template cannot be changed.
pub fn make_replaceable(placed: &mut Placed) -> Result<()> {
    if placed.object.is("Job") || (placed.object.is("Pod") && placed.object.is_hook()) {
        placed.object.annotate(&[(FORCE, Some("enabled"))])?;
    }
    Ok(())
}

/// Flux never runs a failed Job again, and trueup's own are safe to repeat.
pub fn retry_until_done(job: &mut Object) -> Result<()> {
    job.patch(&[
        remove("/spec/activeDeadlineSeconds"),
        add("/spec/backoffLimit", i32::MAX),
        add("/spec/template/spec/restartPolicy", "OnFailure"),
    ])
}

/// Has Flux run a hook again at each change of the release, as an upgrade would.
pub fn tie_to_release(hook: &mut Object, digest: &str) -> Result<()> {
    let operation = if hook.is("Pod") {
        // Only a change to its spec replaces a Pod.
        let mut variables = hook.body["spec"]["containers"][0]["env"].items().to_vec();
        variables.retain(|variable| variable["name"] != "TRUEUP_RELEASE");
        variables.push(json!({ "name": "TRUEUP_RELEASE", "value": digest }));
        add("/spec/containers/0/env", variables)
    } else {
        let metadata = &hook.body["spec"]["template"]["metadata"];
        let annotations = json!({ "trueup/release": digest });
        match (metadata.is_object(), metadata["annotations"].is_object()) {
            (_, true) => add("/spec/template/metadata/annotations/trueup~1release", digest),
            (true, false) => add("/spec/template/metadata/annotations", annotations),
            (false, false) => add("/spec/template/metadata", json!({ "annotations": annotations })),
        }
    };
    hook.patch(&[operation])
}

/// A hook for each occasion on which it runs, with the stage that it is in then.
pub fn switched_copies(hook: &Object, digest: &str) -> Result<Vec<(FluxStage, Object)>> {
    let mut copies = Vec::new();
    for occasion in [Occasion::Install, Occasion::Upgrade] {
        let Some(phase) = hook.phase_at(occasion) else { continue };
        // Flux reads `$$` as `$`, and would take a shell's `${NAME}` for a variable of its own.
        let mut copy = Object { text: hook.text.replace('$', "$$"), ..hook.clone() };
        let policy = match occasion {
            Occasion::Install => format!("${{{INSTALL_HOOKS}:=Override}}"),
            Occasion::Upgrade => format!("${{{}:=${{{UPGRADE_HOOKS}:=Ignore}}}}", reached(digest)),
        };
        copy.annotate(&[(APPLY_POLICY, Some(&policy))])?;
        copies.push((FluxStage::of_phase(phase, hook.wave(), Cadence::Switched), copy));
    }
    Ok(copies)
}

/// The variable that is set once this version of the release is in the cluster.
fn reached(digest: &str) -> String {
    format!("TRUEUP_AT_{digest}")
}

/// The ConfigMap of the last stage.
pub fn record(name: &str, namespace: &str, digest: &str) -> (FluxStage, Object) {
    let body = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": { "name": name, "namespace": namespace, "labels": { RECORD_LABEL: "true" } },
        "data": { INSTALL_HOOKS: "Ignore", UPGRADE_HOOKS: "Override", reached(digest): "Ignore" },
    });
    (StageKind::Installed.into(), Object::ours(body))
}

/// The `postBuild` of a stage that is switched by that ConfigMap.
pub fn substitution(record: &str) -> Json {
    json!({
        // With no variable at all, Flux would not fill in the defaults.
        "substitute": { "TRUEUP": "true" },
        "substituteFrom": [{ "kind": "ConfigMap", "name": record, "optional": true }],
    })
}

//! Who set the live fields that an apply would change.

use std::collections::BTreeMap;

use json_patch::jsonptr::Pointer;
use serde_json::Value as Json;

use super::{Pair, Treatment, differences};
use crate::manifest::Fields;

/// These write what a render said.
const APPLIERS: [&str; 9] = [
    "argocd-controller",
    "before-first-apply",
    "helm",
    "helm-controller",
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kustomize-controller",
    "trueup",
];

/// A note for each other manager whose fields the apply would take back.
pub fn contested(pair: &Pair, own_manager: &str) -> Vec<String> {
    let (Some(live), Some(after), Treatment::Applied) = (&pair.before, &pair.after, pair.treatment) else {
        return Vec::new();
    };
    let mut changed = Vec::new();
    differences(live, after, "", &mut changed);
    let mut by_manager = BTreeMap::<&str, Vec<&str>>::new();
    for entry in
        live["metadata"]["managedFields"].items().iter().filter(|entry| entry["subresource"] != "status")
    {
        let manager = entry["manager"].text();
        if manager != own_manager && !APPLIERS.contains(&manager) {
            for pointer in changed.iter().filter(|pointer| owns(&entry["fieldsV1"], live, pointer)) {
                by_manager.entry(manager).or_default().push(pointer);
            }
        }
    }
    let note = |(manager, pointers): (&str, Vec<&str>)| {
        format!(
            "{}: each apply would take back {}, which {manager} set; if that is its job, have your engine ignore the field",
            pair.identity,
            pointers.join(", ")
        )
    };
    by_manager.into_iter().map(note).collect()
}

fn owns(mut fields: &Json, mut value: &Json, pointer: &str) -> bool {
    for step in Pointer::parse(pointer).unwrap_or(Pointer::root()).tokens() {
        let step = step.decoded();
        let below = match value {
            Json::Array(items) => {
                value = step.parse().ok().and_then(|index: usize| items.get(index)).unwrap_or(&Json::Null);
                let is_item = |key: &str| {
                    let id = key.strip_prefix("k:").and_then(|id| serde_json::from_str::<Json>(id).ok());
                    id.is_some_and(|id| id.entries().all(|(field, wanted)| value[field] == *wanted))
                };
                fields.entries().find(|(key, _)| is_item(key)).map(|(_, below)| below)
            }
            _ => {
                value = &value[&*step];
                fields.get(format!("f:{step}"))
            }
        };
        match below {
            None => return false,
            // It owns this field whole.
            Some(below) if below.entries().next().is_none() => return true,
            Some(below) => fields = below,
        }
    }
    false
}

//! What an applier thinks it owns: kubectl's last-applied annotation, and the managed fields.
//!
//! A field that leaves a render is deleted if its applier owned it, and stays if nobody does.

use serde_json::{Value as Json, json};

use super::api::{Address, Api, MANAGER};
use crate::error::Result;
use crate::manifest::{Fields, LAST_APPLIED};

/// A part of the path to a field.
#[derive(Clone, Copy)]
pub enum PathPart<'a> {
    Field(&'a str),
    /// The item of a list that has this name.
    Named(&'a str),
}

impl PathPart<'_> {
    fn managed_key(self) -> String {
        match self {
            PathPart::Field(name) => format!("f:{name}"),
            PathPart::Named(name) => format!("k:{}", json!({ "name": name })),
        }
    }
}

pub fn find<'a>(object: &'a Json, path: &[PathPart<'_>]) -> Option<&'a Json> {
    path.iter().try_fold(object, |value, step| match step {
        PathPart::Field(name) => value.get(name),
        PathPart::Named(name) => value.items().iter().find(|item| item["name"] == *name),
    })
}

pub fn find_mut<'a>(object: &'a mut Json, path: &[PathPart<'_>]) -> Option<&'a mut Json> {
    path.iter().try_fold(object, |value, step| match step {
        PathPart::Field(name) => value.get_mut(name),
        PathPart::Named(name) => value.as_array_mut()?.iter_mut().find(|item| item["name"] == *name),
    })
}

pub fn last_applied(object: &Json) -> Option<Json> {
    serde_json::from_str(object["metadata"]["annotations"][LAST_APPLIED].as_str()?).ok()
}

/// kubectl turns its client-side entry into a server-side one when the user switches over.
fn is_applier(entry: &Json) -> bool {
    entry["operation"] == "Apply"
        || matches!(
            entry["manager"].text(),
            "kubectl-client-side-apply"
                | "argocd-controller"
                | "helm"
                | "helm-controller"
                | "kustomize-controller"
        )
}

/// Whether the next apply would delete this field if the render left it out.
pub fn would_be_cleared(object: &Json, path: &[PathPart<'_>]) -> bool {
    let owns = |entry: &&Json| {
        path.iter().try_fold(&entry["fieldsV1"], |fields, step| fields.get(step.managed_key())).is_some()
    };
    let owners: Vec<&Json> = object["metadata"]["managedFields"].items().iter().filter(owns).collect();
    last_applied(object).is_some_and(|applied| find(&applied, path).is_some())
        || (!owners.is_empty() && owners.into_iter().all(is_applier))
}

/// Makes appliers forget a field, whose value stays.
pub fn disown(object: &mut Json, path: &[PathPart<'_>]) {
    let [parents @ .., last @ PathPart::Field(name)] = path else { return };
    if let Some(mut applied) = last_applied(object)
        && find_mut(&mut applied, parents)
            .and_then(|parent| parent.as_object_mut()?.shift_remove(*name))
            .is_some()
    {
        object["metadata"]["annotations"][LAST_APPLIED] = format!("{applied}\n").into();
    }
    let entries =
        object["metadata"].get_mut("managedFields").and_then(Json::as_array_mut).into_iter().flatten();
    for entry in entries.filter(|entry| is_applier(entry)) {
        let parent = parents
            .iter()
            .try_fold(&mut entry["fieldsV1"], |fields, step| fields.get_mut(step.managed_key()));
        if let Some(Json::Object(fields)) = parent {
            fields.shift_remove(&last.managed_key());
        }
    }
}

/// Gives up trueup's own claim, which would make a server-side apply conflict, or keep a webhook that it drops.
pub fn release(object: &mut Json) {
    let Some(entries) = object["metadata"].get_mut("managedFields").and_then(Json::as_array_mut) else {
        return;
    };
    // With no entry at all, the first apply would find every field owned by "before-first-apply".
    let token = json!({ "f:metadata": { "f:annotations": { "f:trueup/release": {} } } });
    let has_others = entries.iter().any(|entry| entry["manager"] != MANAGER);
    entries.retain(|entry| entry["manager"] != MANAGER || !has_others || entry["fieldsV1"] == token);
    for entry in entries.iter_mut().filter(|entry| entry["manager"] == MANAGER) {
        entry["fieldsV1"] = token.clone();
    }
}

/// Stores a change, and then gives up the claim that the write gave us. Returns false if someone else came between.
pub fn store(api: &Api, address: &Address, body: &Json) -> Result<bool> {
    let Some(stored) = api.store(address, body)? else { return Ok(false) };
    let mut released = stored.clone();
    release(&mut released);
    Ok(released == stored || api.store(address, &released)?.is_some())
}

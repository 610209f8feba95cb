//! The user's own patches, as Kustomize applies them.

use json_patch::PatchOperation;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Fields, Object, Section, add, leaves, selector};
use crate::error::{Doing, Result};

#[derive(Clone)]
pub struct Patch {
    pub target: Selector,
    pub change: Change,
    /// Where the user wrote it, if it is an error for it to match nothing.
    pub must_match: Option<String>,
    /// The parts of a chart that it does not see.
    pub skips: Vec<Section>,
}

/// The objects that a patch is for. The first five are regular expressions.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Selector {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label_selector: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub annotation_selector: String,
}

#[derive(Clone)]
pub enum Change {
    Operations(Vec<PatchOperation>),
    /// A strategic merge patch.
    Merge(Json),
    /// An item of a kustomization's `images`.
    Image(Json),
}

impl Selector {
    /// For this object and no other.
    pub fn of(body: &Json) -> Self {
        let (version, metadata) = (body["apiVersion"].text(), &body["metadata"]);
        let exactly = |text: &str| regex_lite::escape(text).replace("\\-", "-");
        let [group, kind, name, namespace] = [
            super::group_of(version),
            body["kind"].text(),
            metadata["name"].text(),
            metadata["namespace"].text(),
        ]
        .map(exactly);
        Self { group, kind, name, namespace, ..Self::default() }
    }

    fn matcher(&self) -> Result<impl Fn(&Object) -> bool> {
        let patterns = [&self.group, &self.version, &self.kind, &self.name, &self.namespace];
        let patterns = patterns.iter().map(|pattern| {
            (!pattern.is_empty()).then(|| regex_lite::Regex::new(&format!("^(?:{pattern})$"))).transpose()
        });
        let patterns = patterns.collect::<Result<Vec<_>, _>>().doing("a patch's target is not valid")?;
        let [labels, annotations] =
            [&self.label_selector, &self.annotation_selector].map(|text| selector::parse(text));
        Ok(move |object: &Object| {
            let namespace = object.body["metadata"]["namespace"].as_str().unwrap_or("default");
            let texts = [object.group(), object.version(), object.kind(), object.name(), namespace];
            patterns
                .iter()
                .zip(texts)
                .all(|(pattern, text)| pattern.as_ref().is_none_or(|pattern| pattern.is_match(text)))
                && selector::matches(&labels, object.labels())
                && selector::matches(&annotations, object.annotations())
        })
    }
}

impl Patch {
    /// Returns whether it matched anything.
    pub fn apply(&self, lists: &mut [Vec<Object>]) -> Result<bool> {
        let (matches, mut has_matched) = (self.target.matcher()?, false);
        let is_target = |object: &Object| !self.skips.contains(&object.origin.section) && matches(object);
        for objects in lists {
            has_matched |= objects.iter().any(is_target);
            if matches!(&self.change, Change::Merge(patch) if patch["$patch"] == "delete") {
                objects.retain(|object| !is_target(object));
            }
            for object in objects.iter_mut().filter(|object| is_target(object)) {
                let before = object.text.clone();
                object.patch(&self.change.operations(object)?)?;
                object.origin = object.origin.through(&object.text, &before);
            }
        }
        Ok(has_matched)
    }
}

impl Change {
    fn operations(&self, object: &Object) -> Result<Vec<PatchOperation>> {
        Ok(match self {
            Change::Operations(operations) => operations.clone(),
            Change::Merge(patch) => {
                let whole = object.whole()?;
                let mut merged = merge("", &whole, patch, object.is_built_in());
                // The patch's own name only says what it is for.
                for pointer in ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"] {
                    match (whole.pointer(pointer), merged.pointer_mut(pointer)) {
                        (Some(own), Some(field)) => field.clone_from(own),
                        (None, Some(_)) => {
                            json_patch::patch(&mut merged, &[super::remove(pointer)]).doing("cannot patch")?
                        }
                        _ => {}
                    }
                }
                json_patch::diff(&whole, &merged).0
            }
            Change::Image(image) => {
                let pointers =
                    leaves(&object.body, &|value| replace_image(value.text(), image).is_some()).into_iter();
                let of_containers = pointers.filter(|pointer| {
                    pointer.ends_with("/image")
                        && pointer
                            .rsplit('/')
                            .nth(2)
                            .is_some_and(|list| matches!(list, "containers" | "initContainers"))
                });
                of_containers
                    .filter_map(|pointer| {
                        Some(add(&pointer, replace_image(object.body.pointer(&pointer)?.text(), image)?))
                    })
                    .collect()
            }
        })
    }
}

fn replace_image(current: &str, image: &Json) -> Option<String> {
    let version = current
        .strip_prefix(image["name"].text())
        .filter(|rest| rest.is_empty() || (rest.starts_with([':', '@']) && !rest.contains('/')))?;
    let parts =
        [(':', "newTag"), ('@', "digest")].into_iter().filter(|(_, field)| !image[field].scalar().is_empty());
    let new: String = parts.map(|(mark, field)| format!("{mark}{}", image[field].scalar())).collect();
    Some(format!(
        "{}{}",
        image["newName"].as_str().unwrap_or(image["name"].text()),
        if new.is_empty() { version } else { &new }
    ))
}

/// The lists of built-in kinds that merge item by item, and the field that tells the items apart.
pub fn merge_key(field: &str, items: &[Json]) -> Option<&'static str> {
    Some(match field {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "imagePullSecrets"
        | "secrets"
        | "webhooks"
        | "matchConditions"
        | "variables"
        | "resourceClaims"
        | "schedulingGates" => "name",
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "hostAliases" => "ip",
        "topologySpreadConstraints" => "topologyKey",
        "ownerReferences" => "uid",
        "ports" if items.iter().all(|port| port.get("containerPort").is_some()) => "containerPort",
        // Only a Service's ports have a target. Those of a NetworkPolicy are replaced as a whole.
        "ports" if items.iter().any(|port| port.get("targetPort").is_some()) => "port",
        _ => return None,
    })
}

fn merge(field: &str, current: &Json, patch: &Json, is_built_in: bool) -> Json {
    let is_removal = |value: &Json| value.is_null() || value["$patch"] == "delete";
    match (current, patch) {
        (_, Json::Object(changes)) => {
            let mut merged =
                current.as_object().filter(|_| patch["$patch"] != "replace").cloned().unwrap_or_default();
            for (key, value) in changes.iter().filter(|(key, _)| *key != "$patch") {
                match is_removal(value) {
                    true => merged.shift_remove(key),
                    false => merged.insert(
                        key.clone(),
                        merge(key, merged.get(key).unwrap_or(&Json::Null), value, is_built_in),
                    ),
                };
            }
            merged.into()
        }
        (_, Json::Array(changes))
            if changes.iter().any(|item| *item == serde_json::json!({ "$patch": "replace" })) =>
        {
            changes.iter().filter(|item| item.get("$patch").is_none()).cloned().collect()
        }
        // Kustomize puts the patch's items first.
        (Json::Array(items), Json::Array(changes))
            if is_built_in && let Some(key) = merge_key(field, items) =>
        {
            let twin =
                |change: &Json| items.iter().find(|item| item[key] == change[key]).unwrap_or(&Json::Null);
            let changed = changes
                .iter()
                .filter(|change| !is_removal(change))
                .map(|change| merge(field, twin(change), change, true));
            changed
                .chain(
                    items
                        .iter()
                        .filter(|item| changes.iter().all(|change| change[key] != item[key]))
                        .cloned(),
                )
                .collect()
        }
        _ => patch.clone(),
    }
}

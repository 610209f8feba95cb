//! An apply, worked out on our side: the live object, with what the render sets and without what it has dropped.

use serde_json::{Map, Value as Json};

use crate::manifest::Fields;

/// A built-in kind has lists that merge item by item. In a custom resource every list is replaced as a whole.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    BuiltIn,
    Custom,
}

/// `previous` is what was applied last.
pub fn merge(live: &Json, wanted: &Json, previous: &Json, kind: Kind) -> Json {
    merge_field("", live, wanted, previous, kind)
}

fn merge_field(field: &str, live: &Json, wanted: &Json, previous: &Json, kind: Kind) -> Json {
    let is_built_in = kind == Kind::BuiltIn;
    match (live, wanted) {
        (Json::Object(fields), Json::Object(changes)) => {
            let mut merged = fields.clone();
            merged.retain(|key, _| previous.get(key).is_none() || changes.contains_key(key));
            for (key, value) in changes {
                match value {
                    // A null that was there before stands for the default that the server put in its place.
                    Json::Null if previous.get(key) == Some(&Json::Null) => {}
                    Json::Null => {
                        merged.shift_remove(key);
                    }
                    _ => {
                        merged.insert(key.clone(), merge_field(key, &live[key], value, &previous[key], kind));
                    }
                }
            }
            // These hold one of several fields, and the default of the old choice must go with it.
            if is_built_in && matches!(field, "strategy" | "volumes") && merged != *fields {
                merged.retain(|key, _| changes.contains_key(key));
            }
            merged.into()
        }
        (Json::Array(old), Json::Array(new)) if field == "finalizers" => {
            let kept = old.iter().filter(|item| new.contains(item) || !previous.items().contains(item));
            kept.chain(new.iter().filter(|item| !old.contains(item))).cloned().collect()
        }
        (Json::Array(old), Json::Array(new)) if is_built_in && let Some(key) = merge_key(field, old) => {
            merge_items(field, key, old, new, previous.items())
        }
        _ => wanted.clone(),
    }
}

/// The render's items in its order, with those that others added left where they are.
fn merge_items(field: &str, key: &str, live: &[Json], wanted: &[Json], previous: &[Json]) -> Json {
    let protocol = |item: &Json| item["protocol"].as_str().unwrap_or("TCP").to_owned();
    let same = |a: &Json, b: &Json| a[key] == b[key] && protocol(a) == protocol(b);
    let mut ours = wanted.iter().enumerate().map(|(index, item)| {
        // Of items with one key, such as a repeated variable, the second pairs with the second.
        let earlier = wanted[..index].iter().filter(|other| same(other, item)).count();
        let twin = |items: &[Json]| {
            items.iter().filter(|other| same(other, item)).nth(earlier).cloned().unwrap_or_default()
        };
        merge_field(field, &twin(live), item, &twin(previous), Kind::BuiltIn)
    });
    let mut merged = Vec::new();
    for item in live {
        if wanted.iter().any(|other| same(other, item)) {
            merged.extend(ours.next());
        } else if !previous.iter().any(|other| same(other, item)) {
            merged.push(item.clone());
        }
    }
    merged.into_iter().chain(ours).collect()
}

/// The JSON merge patch that turns one object into the other.
pub fn merge_patch(from: &Json, to: &Json) -> Json {
    let (Json::Object(old), Json::Object(new)) = (from, to) else { return to.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Json::Null));
    let changed = new
        .iter()
        .filter(|(key, value)| old.get(*key) != Some(value))
        .map(|(key, value)| (key.clone(), merge_patch(&from[key], value)));
    removed.chain(changed).collect()
}

/// What a server-side applier applied last, as far as its managed fields tell. A field that the server dropped is `false`.
pub fn owned(live: &Json, fields: &Json) -> Json {
    let members = || fields.entries().filter(|(key, _)| *key != ".");
    if members().next().is_none() {
        return if live.is_null() { false.into() } else { live.clone() };
    }
    let Json::Array(items) = live else {
        return members()
            .filter_map(|(key, inner)| key.strip_prefix("f:").map(|name| (name, owned(&live[name], inner))))
            .collect();
    };
    let item = |(key, inner): (&String, &Json)| {
        let selector: Json = key.get(2..)?.parse().ok()?;
        let Json::Object(keys) = &selector else { return Some(selector) };
        let found = items.iter().find(|item| keys.iter().all(|(name, value)| item[name] == *value))?;
        let ours = owned(found, inner);
        Some(
            keys.iter()
                .chain(ours.entries())
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect::<Map<_, _>>()
                .into(),
        )
    };
    members().filter_map(item).collect()
}

/// The lists of built-in kinds that the API server merges item by item, and the field that tells the items apart.
fn merge_key(field: &str, items: &[Json]) -> Option<&'static str> {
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

//! Moves credentials out of ConfigMaps, and points their pods at the Secret.
//!
//! A mounted ConfigMap moves whole. If it only lost a key, the kubelet would take that file from the running pods.
//! When the ConfigMap is deleted, they keep all of their files until they are replaced.

use foldhash::{HashMap, HashSet};
use json_patch::PatchOperation;
use serde_json::{Value as Json, json};

use super::hidden::{Finder, Hidden};
use super::new_secret::{Key, Names, NewSecret};
use crate::encoding::decode_base64;
use crate::error::Result;
use crate::manifest::{
    Fields, Object, Pod, Provenance, Release, add, child, is_content, leaves, remove, replace,
};
use crate::rules::Policy;

const MAPS: [&str; 2] = ["data", "binaryData"];

#[derive(Clone, Copy, PartialEq)]
enum Moved {
    WholeConfigMap,
    SomeKeys,
}

/// One ConfigMap, and the Secret that takes some or all of its keys.
struct Move {
    at: usize,
    secret: NewSecret,
    /// The pointers of the keys that move. `None` for all of them.
    keys: Option<Vec<String>>,
    workloads: Vec<usize>,
}

/// The workloads that use a ConfigMap.
#[derive(Default)]
struct Users {
    workloads: Vec<usize>,
    is_mounted: bool,
}

pub fn move_credentials(release: &mut Release, policy: &Policy) -> Result<()> {
    let moves = plan(release, policy);
    if moves.is_empty() {
        return Ok(());
    }
    let (objects, mut gone) = (release.objects_mut(), HashSet::default());
    for Move { at, secret, keys, workloads } in moves {
        let name = objects[at].name().to_owned();
        let moved = if keys.is_some() { Moved::SomeKeys } else { Moved::WholeConfigMap };
        for workload in workloads {
            repoint(&mut objects[workload], &name, &secret, moved)?;
        }
        objects.push(secret.into_object(&objects[at]));
        match keys {
            Some(keys) => {
                objects[at].patch(&Vec::from_iter(keys.iter().map(|pointer| remove(pointer))))?;
                objects[at].unmark(|pointer| keys.iter().any(|key| key == pointer));
            }
            None => {
                gone.insert(at);
            }
        }
    }
    let kept = std::mem::take(objects).into_iter().enumerate().filter(|(at, _)| !gone.contains(at));
    objects.extend(kept.map(|(_, object)| object));
    Ok(())
}

fn plan(release: &Release, policy: &Policy) -> Vec<Move> {
    let finder = Finder::new(release, policy);
    let holders = release.of_kind("ConfigMap").filter(|(_, config_map)| finder.looks_at(config_map));
    let holders = holders.map(|(at, config_map)| (at, config_map, hidden_keys(config_map, &finder)));
    let holders = Vec::from_iter(holders.filter(|(_, _, hidden)| !hidden.is_empty()));
    if holders.is_empty() {
        return Vec::new();
    }
    let (mut users, readers) = (users(release), Readers::of(release));
    let (mut names, mut moves) = (Names::of(release), Vec::new());
    for (at, config_map, mut hidden) in holders {
        let Some(users) = users.remove(&(release.namespace_of(config_map), config_map.name())) else {
            continue;
        };
        // An id that only variables show is no setting that a program would look for through the API.
        let is_only_id =
            !users.is_mounted && hidden.values().all(|key| key.provenance == Provenance::Printable);
        let is_read = readers.named.contains(config_map.name()) || (readers.may_read_any && !is_only_id);
        let stays_marked = |pointer: &String| {
            (is_content(pointer) || pointer.is_empty())
                && !hidden.contains_key(pointer)
                && !policy.is_harmless(config_map, pointer)
        };
        let is_stuck = users.is_mounted && marked_pointers(config_map).any(stays_marked);
        if is_read || is_stuck || users.workloads.iter().any(|at| !release.objects[*at].is_built_in()) {
            continue;
        }
        let (mut secret, mut keys) = (names.secret_for(config_map, release), Vec::new());
        for map in MAPS {
            for (name, value) in config_map.body[map].entries() {
                let pointer = child(&child("", map), name);
                let (text, expr, provenance) = match hidden.remove(&pointer) {
                    Some(Hidden { text, expr, provenance, .. }) => (text, expr, provenance),
                    None if users.is_mounted => (value.scalar(), None, Provenance::Printable),
                    None => continue,
                };
                let decoded = if map == "binaryData" { decode_base64(text.as_bytes()) } else { None };
                secret.add(name, Key { content: decoded.unwrap_or(text.into_bytes()), expr, provenance });
                keys.push(pointer);
            }
        }
        moves.push(Move {
            at,
            secret,
            keys: (!users.is_mounted).then_some(keys),
            workloads: users.workloads,
        });
    }
    moves
}

/// The pointer of each field that is given or generated.
fn marked_pointers(object: &Object) -> impl Iterator<Item = &String> {
    let given = object.given.iter().map(|field| &field.pointer);
    given.chain(object.generated.iter().map(|(pointer, _)| pointer))
}

/// The keys that may not be printed, by their pointers.
fn hidden_keys(config_map: &Object, finder: &Finder<'_>) -> HashMap<String, Hidden> {
    let keys = marked_pointers(config_map)
        .filter(|pointer| is_content(pointer) && pointer.matches('/').count() == 2);
    keys.filter_map(|pointer| Some((pointer.clone(), finder.at(config_map, pointer)?))).collect()
}

/// The users of each ConfigMap, by its namespace and name.
fn users(release: &Release) -> HashMap<(&str, &str), Users> {
    let mut users = HashMap::<_, Users>::default();
    for (at, workload, pod) in release.workloads() {
        for reference in pod.references().into_iter().filter(|reference| reference.kind == "ConfigMap") {
            let entry = users.entry((release.namespace_of(workload), reference.name)).or_default();
            entry.is_mounted |= reference.pointer[pod.pointer.len()..].starts_with("/volumes/");
            if entry.workloads.last() != Some(&at) {
                entry.workloads.push(at);
            }
        }
    }
    users
}

/// What reads ConfigMaps other than through a pod's spec, and so cannot be pointed at a Secret.
struct Readers<'a> {
    /// The names that a role or a custom resource has for ConfigMaps.
    named: HashSet<&'a str>,
    may_read_any: bool,
}

impl<'a> Readers<'a> {
    fn of(release: &'a Release) -> Self {
        let mut readers = Self { named: HashSet::default(), may_read_any: false };
        let roles = release.of_kind("Role").chain(release.of_kind("ClusterRole"));
        for rule in roles.flat_map(|(_, role)| role.body["rules"].items()) {
            let reads = ["get", "list", "watch"].iter().any(|verb| rule["verbs"].covers(verb));
            if reads && rule["apiGroups"].covers("") && rule["resources"].covers("configmaps") {
                readers.may_read_any |= rule["resourceNames"].items().is_empty();
                readers.named.extend(rule["resourceNames"].items().iter().map(Fields::text));
            }
        }
        for resource in release.objects.iter().filter(|object| !object.is_built_in()) {
            let pointers = leaves(&resource.body["spec"], &Json::is_string);
            let of_config_maps =
                pointers.iter().filter(|pointer| pointer.to_lowercase().contains("configmap"));
            readers.named.extend(
                of_config_maps.filter_map(|pointer| resource.body["spec"].pointer(pointer)?.as_str()),
            );
        }
        readers
    }
}

/// Has a workload take from the Secret what has moved there.
fn repoint(workload: &mut Object, config_map: &str, secret: &NewSecret, moved: Moved) -> Result<()> {
    let is_whole = moved == Moved::WholeConfigMap;
    let Some(pod) = workload.pod() else { return Ok(()) };
    let (mut operations, mut inserted) = (volume_edits(pod, config_map, &secret.name), Vec::new());
    for (pointer, container) in pod.containers_with_pointers() {
        for (at, variable) in container["env"].items().iter().enumerate() {
            let reference = &variable["valueFrom"]["configMapKeyRef"];
            if reference["name"] == config_map && (is_whole || secret.has(reference["key"].text())) {
                let source = json!({ "secretKeyRef": renamed(reference, "name", &secret.name) });
                operations.push(replace(&format!("{pointer}/env/{at}/valueFrom"), source));
            }
        }
        let (list, mut sources) = (format!("{pointer}/envFrom"), Vec::new());
        for source in container["envFrom"].items() {
            let is_moved = source["configMapRef"]["name"] == config_map;
            if !is_moved || !is_whole {
                sources.push(source.clone());
            }
            if is_moved {
                if !is_whole {
                    inserted.push((list.clone(), sources.len()));
                }
                sources.push(with_secret(source, ["configMapRef", "secretRef"], "name", &secret.name));
            }
        }
        if sources != container["envFrom"].items() {
            operations.push(add(&list, sources));
        }
    }
    workload.patch(&operations)?;
    for (list, at) in inserted {
        workload.shift_marks(&list, at, 1);
    }
    // The name of the ConfigMap may have been marked, and its field is gone.
    let body = workload.body.clone();
    workload.unmark(|pointer| body.pointer(pointer).is_none());
    Ok(())
}

fn volume_edits(pod: Pod<'_>, config_map: &str, secret: &str) -> Vec<PatchOperation> {
    let mut volumes = pod.spec["volumes"].items().to_vec();
    for volume in &mut volumes {
        if volume["configMap"]["name"] == config_map {
            *volume = with_secret(volume, ["configMap", "secret"], "secretName", secret);
        }
        let sources = volume.pointer_mut("/projected/sources").and_then(Json::as_array_mut);
        for source in sources.into_iter().flatten().filter(|source| source["configMap"]["name"] == config_map)
        {
            *source = with_secret(source, ["configMap", "secret"], "name", secret);
        }
    }
    let is_changed = volumes != pod.spec["volumes"].items();
    Vec::from_iter(is_changed.then(|| replace(&format!("{}/volumes", pod.pointer), volumes)))
}

/// A volume or a source, with a reference to the Secret in place of that to the ConfigMap.
fn with_secret(holder: &Json, [old, new]: [&str; 2], name_field: &str, secret: &str) -> Json {
    let swap = |(field, value): (&String, &Json)| match field == old {
        true => (new.to_owned(), renamed(value, name_field, secret)),
        false => (field.clone(), value.clone()),
    };
    holder.entries().map(swap).collect()
}

/// The Secret may come later than the ConfigMap would have, so the pod has to wait for it.
fn renamed(reference: &Json, name_field: &str, secret: &str) -> Json {
    let is_kept = |field: &str| {
        field != "name"
            && (field != "optional" || reference.get("key").is_some() || reference.get("items").is_some())
    };
    let others = reference
        .entries()
        .filter(|(field, _)| is_kept(field))
        .map(|(field, value)| (field.clone(), value.clone()));
    [(name_field.to_owned(), secret.into())].into_iter().chain(others).collect()
}

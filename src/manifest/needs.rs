//! What has to be there before an object can become ready.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde_json::Value as Json;

use super::{Fields, Object, Reference, Release, leaves};

/// Kinds that a pod depends on without naming them.
const FOUNDATIONS: [&str; 14] = [
    "APIService",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "LimitRange",
    "Namespace",
    "NetworkPolicy",
    "PersistentVolume",
    "PriorityClass",
    "ResourceQuota",
    "Role",
    "RoleBinding",
    "RuntimeClass",
    "StorageClass",
];

/// The backends of all webhooks and conversions, and whatever they may need in order to become ready.
pub fn needed_by_backends(release: &Release) -> BTreeSet<usize> {
    let called =
        release.objects.iter().filter(|object| !object.is("APIService") && !object.clients().is_empty());
    let called: Vec<&Object> = called.collect();
    let mut pending: Vec<usize> = called
        .iter()
        .flat_map(|object| object.clients())
        .flat_map(|client| release.backends_of(&client))
        .collect();
    let mounted: Vec<&str> = pending
        .iter()
        .filter_map(|at| release.objects[*at].pod())
        .flat_map(|pod| pod.secret_volumes())
        .map(|volume| volume.secret)
        .collect();
    // Whoever may write a CA or a backend's Secret is probably how it gets there.
    let writes_mounted = |workload: &Object| {
        let writes =
            |secret: &str| release.may(workload, &["create", "update", "patch"], "", "secrets", secret);
        // Asking for any name first rules out most workloads at once.
        writes("") && mounted.iter().any(|secret| writes(secret))
    };
    let writes_bundle = |editor: &Object| {
        called.iter().any(|object| object.is_webhook_configuration() && release.may_patch(editor, object))
    };
    pending.extend(release.each().filter(|(_, object)| writes_mounted(object)).map(|(index, _)| index));
    pending.extend(
        release.webhook_editors().filter(|(_, editor)| writes_bundle(editor)).map(|(index, _)| index),
    );
    let mut needed: BTreeSet<usize> =
        FOUNDATIONS.iter().flat_map(|kind| release.of_kind(kind)).map(|(index, _)| index).collect();
    let mut routes = HashMap::<usize, Vec<usize>>::default();
    for (index, service) in release.of_kind("Service") {
        for workload in release.selected_by(service) {
            routes.entry(workload).or_default().push(index);
        }
    }
    while let Some(index) = pending.pop() {
        if needed.insert(index) {
            pending.extend(needs_of(release, &release.objects[index]));
            pending.extend(routes.remove(&index).unwrap_or_default());
        }
    }
    needed
}

/// The objects that must be there before this one can become ready.
pub fn needs_of(release: &Release, object: &Object) -> Vec<usize> {
    let mut needs = Vec::new();
    for Reference { kind, name, .. } in object.pod().map(|pod| pod.references()).unwrap_or_default() {
        needs.extend(release.find(kind, release.namespace_of(object), name).map(|(index, _)| index));
        if kind == "Secret" {
            needs.extend(release.makers_of(name));
        }
    }
    if object.is("Service") {
        needs.extend(release.selected_by(object));
    }
    // An address in an argument or a configuration file, or a reference such as a Certificate's issuerRef.
    let (text, wanted): (_, fn(&Object) -> bool) = match object.pod() {
        Some(pod) => (&pod.spec["containers"], |other| other.is("Service")),
        None if object.is("ConfigMap") => (&object.body["data"], |other| other.is("Service")),
        None if object.is_built_in() => return needs,
        None => (&object.body["spec"], |other| {
            other.kind().ends_with("Issuer") || other.kind().ends_with("SecretStore")
        }),
    };
    // What a container calls itself, its ports or its variables is no address.
    let has_pod = object.pod().is_some();
    let is_own_name = |pointer: &str| has_pod && pointer.ends_with("/name");
    for pointer in leaves(text, &Json::is_string)
        .iter()
        .filter(|pointer| !pointer.ends_with("/image") && !is_own_name(pointer))
    {
        let words = text
            .pointer(pointer)
            .map_or("", Json::text)
            .split(|mark: char| !mark.is_ascii_alphanumeric() && mark != '-');
        needs.extend(
            words
                .flat_map(|word| release.named(word))
                .filter(|(_, other)| wanted(other))
                .map(|(index, _)| index),
        );
    }
    needs
}

//! The fields that the API server lets nobody change.

use serde_json::Value as Json;

use super::{Fields, group_of, is_built_in};

const FIELDS: &[(&str, &[&str])] = &[
    ("Deployment", &["/spec/selector"]),
    ("ReplicaSet", &["/spec/selector"]),
    ("DaemonSet", &["/spec/selector"]),
    (
        "StatefulSet",
        &["/spec/selector", "/spec/serviceName", "/spec/volumeClaimTemplates", "/spec/podManagementPolicy"],
    ),
    ("Job", &["/spec/selector", "/spec/template", "/spec/completionMode"]),
    ("Service", &["/spec/clusterIP"]),
    ("Secret", &["/type"]),
    ("RoleBinding", &["/roleRef"]),
    ("ClusterRoleBinding", &["/roleRef"]),
    (
        "PersistentVolumeClaim",
        &["/spec/accessModes", "/spec/storageClassName", "/spec/selector", "/spec/volumeMode"],
    ),
    ("StorageClass", &["/provisioner", "/parameters", "/reclaimPolicy", "/volumeBindingMode"]),
    ("PriorityClass", &["/value"]),
    ("IngressClass", &["/spec/controller"]),
    ("CustomResourceDefinition", &["/spec/scope", "/spec/names/kind"]),
];

/// The server fills these in, so leaving one out, or writing out its default, changes nothing.
const FILLED_IN: [&str; 7] = [
    "/spec/clusterIP",
    "/type",
    "/spec/podManagementPolicy",
    "/spec/storageClassName",
    "/spec/volumeMode",
    "/reclaimPolicy",
    "/volumeBindingMode",
];

pub fn changed_immutable(before: &Json, after: &Json) -> Vec<&'static str> {
    let group = group_of(after["apiVersion"].text());
    let fields = FIELDS
        .iter()
        .filter(|(kind, _)| after["kind"] == *kind && is_built_in(group))
        .flat_map(|(_, fields)| *fields);
    let frozen: &[&str] = if before["immutable"] == true {
        &["/data", "/stringData", "/binaryData", "/immutable"]
    } else {
        &[]
    };
    let is_unset = |side: Option<&Json>| side.is_none_or(|value| value.text().is_empty());
    let differs = |field: &&'static str| {
        let (old, new) = (before.pointer(field), after.pointer(field));
        let is_left_to_server = FILLED_IN.contains(field) && (is_unset(old) || is_unset(new));
        old != new && !is_left_to_server
    };
    fields.chain(frozen).copied().filter(differs).collect()
}

//! What a stage needs for the encrypted objects in it.

use serde_json::{Value as Json, json};

use crate::manifest::{Fields, Identity, Object};
use crate::yaml::write_json;

/// A Kustomization's `decryption`. With no Secret, Flux uses the controller's own keys or cloud identity.
pub fn decryption(secret: &str) -> Json {
    match secret {
        "" => json!({ "provider": "sops" }),
        name => json!({ "provider": "sops", "secretRef": { "name": name } }),
    }
}

/// Gives an encrypted object its namespace from outside, since a change to its file would break the MAC.
pub fn namespace_patch(identity: &Identity, object: &Object) -> Option<Json> {
    if !object.is_encrypted()
        || identity.namespace.is_empty()
        || !object.body["metadata"]["namespace"].text().is_empty()
    {
        return None;
    }
    let operations = json!([{ "op": "add", "path": "/metadata/namespace", "value": identity.namespace }]);
    // Kustomize takes the name for a pattern, and an object without a namespace to be in `default`.
    let target =
        json!({ "kind": identity.kind, "name": regex::escape(&identity.name), "namespace": "default" });
    Some(json!({ "target": target, "patch": write_json(&operations) }))
}

/// By itself Flux takes a SealedSecret that the controller cannot open for ready, and pods would roll to old content.
pub fn unsealed_check() -> Json {
    let is_synced =
        "has(status.conditions) && status.conditions.exists(c, c.type == 'Synced' && c.status == 'True')";
    json!({ "apiVersion": "bitnami.com/v1alpha1", "kind": "SealedSecret", "current": is_synced })
}

//! The object that holds a Secret's ciphertext: a Secret with a `sops` section, or a SealedSecret.

use serde_json::{Value as Json, json};

use super::Method;
use crate::cluster::marks;
use crate::manifest::{Fields, LAST_APPLIED, Object};

/// On an envelope: the revision of its content, a dot, and a digest of its ciphertext and recipients.
/// On a pod template: a digest of the revisions that the pod reads.
pub const ANNOTATION: &str = "trueup/sealed";
/// The controller replaces a Secret that it did not make only if the live one has this annotation.
pub const TAKE_OVER: (&str, &str) = ("sealedsecrets.bitnami.com/managed", "true");
const NO_OWNER: &str = "sealedsecrets.bitnami.com/skip-set-owner-references";
/// These would let the controller look for another scope than the one that the content is sealed for.
const WIDER_SCOPES: [&str; 2] =
    ["sealedsecrets.bitnami.com/cluster-wide", "sealedsecrets.bitnami.com/namespace-wide"];
/// The annotations that are for whoever applies an object.
const OF_APPLIERS: [&str; 6] = [
    "helm.sh/",
    "argocd.argoproj.io/",
    "kustomize.toolkit.fluxcd.io/",
    "postrenderer.helm.sh/",
    "config.kubernetes.io/",
    "config.k8s.io/",
];

/// Whether a Secret stays when its SealedSecret is deleted.
#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    /// Wrong values can take a SealedSecret out of the render, and that must lose no password.
    Outlives,
    GoesWithIt,
}

pub fn is_sealed_secret(object: &Object) -> bool {
    object.kind() == "SealedSecret" && object.group() == "bitnami.com"
}

/// The encrypted part of an envelope.
pub fn ciphertext_of(envelope: &Object) -> Json {
    let body = &envelope.body;
    if is_sealed_secret(envelope) {
        body["spec"]["encryptedData"].clone()
    } else {
        json!({ "data": body["data"], "sops": body["sops"] })
    }
}

/// Nothing of the Secret is copied but its metadata and type, since content may be under any other field.
pub fn wrap(
    method: Method,
    secret: &Json,
    namespace: &str,
    ciphertext: Json,
    note: &str,
    lifetime: Lifetime,
) -> Json {
    let mut metadata = secret["metadata"].clone();
    metadata["namespace"] = namespace.into();
    metadata["annotations"] = annotations(secret, |key| key != LAST_APPLIED && !WIDER_SCOPES.contains(&key));
    let mut shell = json!({ "metadata": metadata });
    for field in ["type", "immutable"].into_iter().filter(|field| !secret[field].is_null()) {
        shell[field] = secret[field].clone();
    }
    let mut envelope = match method {
        Method::Sops => {
            let head = json!({ "apiVersion": "v1", "kind": "Secret" });
            let fields = [&head, &shell, &ciphertext].into_iter().flat_map(Fields::entries);
            fields.map(|(key, value)| (key, value.clone())).collect()
        }
        Method::SealedSecrets => sealed_secret(shell, ciphertext, lifetime),
    };
    envelope["metadata"]["annotations"][ANNOTATION] = note.into();
    envelope
}

fn annotations(object: &Json, stays: impl Fn(&str) -> bool) -> Json {
    let kept = object["metadata"]["annotations"].entries().filter(|(key, _)| stays(key));
    kept.map(|(key, value)| (key, value.scalar())).collect()
}

fn sealed_secret(mut template: Json, ciphertext: Json, lifetime: Lifetime) -> Json {
    let is_for_applier = |key: &str| OF_APPLIERS.iter().any(|start| key.contains(start));
    let inner = &template["metadata"];
    let mut metadata = json!({ "name": inner["name"], "namespace": inner["namespace"] });
    if inner["labels"].is_object() {
        metadata["labels"] = inner["labels"].clone();
    }
    metadata["annotations"] = annotations(&template, is_for_applier);
    template["metadata"]["annotations"] = annotations(&template, |key| !is_for_applier(key));
    template["metadata"]["annotations"][TAKE_OVER.0] = TAKE_OVER.1.into();
    if lifetime == Lifetime::Outlives {
        template["metadata"]["annotations"][NO_OWNER] = "true".into();
        // The controller replaces the live annotations, and the engine that applied the Secret before would prune it.
        marks::protect(&mut template);
    }
    json!({
        "apiVersion": "bitnami.com/v1alpha1",
        "kind": "SealedSecret",
        "metadata": metadata,
        "spec": { "encryptedData": ciphertext, "template": template },
    })
}

//! The marks that keep every engine from pruning a Secret that has left the render.

use serde_json::Value as Json;

use crate::manifest::{Fields, LAST_APPLIED};

/// Each annotation, its value, and whether that is one option in a list.
const MARKS: [(&str, &str, bool); 4] = [
    ("helm.sh/resource-policy", "keep", false),
    ("argocd.argoproj.io/sync-options", "Prune=false", true),
    ("argocd.argoproj.io/compare-options", "IgnoreExtraneous", true),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled", false),
];

pub fn mark(secret: &mut Json) {
    let annotations = &mut secret["metadata"]["annotations"];
    for (key, mark, is_list) in MARKS {
        let option = |text: &str| text.split('=').next().map(str::trim).map(str::to_owned);
        let others = annotations[key]
            .text()
            .split(',')
            .filter(|other| is_list && !other.is_empty() && option(other) != option(mark));
        annotations[key] = others.chain([mark]).collect::<Vec<_>>().join(",").into();
    }
    // `kubectl apply --prune` takes this for its own mark, and it is a copy of the content besides.
    annotations.as_object_mut().map(|annotations| annotations.shift_remove(LAST_APPLIED));
}

pub fn has_other_owner(secret: &Json) -> bool {
    let metadata = &secret["metadata"];
    let is_claim = |key: &String| {
        key == "cert-manager.io/certificate-name" || key.starts_with("reconcile.external-secrets.io/")
    };
    !metadata["ownerReferences"].items().is_empty()
        || metadata["annotations"].entries().any(|(key, _)| is_claim(key))
}

/// Whether some engine counts it among what it applied.
pub fn is_tracked(secret: &Json) -> bool {
    let keys = secret["metadata"]["annotations"].entries().chain(secret["metadata"]["labels"].entries());
    let marks = [
        LAST_APPLIED,
        "meta.helm.sh/release-name",
        "argocd.argoproj.io/tracking-id",
        "kustomize.toolkit.fluxcd.io/name",
    ];
    { keys }.any(|(key, _)| marks.contains(&key.as_str()))
}

/// Why a live Secret's data is not bootstrap's to write.
pub fn lock(secret: &Json) -> Option<&'static str> {
    has_other_owner(secret)
        .then_some("another controller owns the Secret")
        .or((secret["immutable"] == true).then_some("the Secret is immutable"))
}

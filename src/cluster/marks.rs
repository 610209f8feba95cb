//! The labels and annotations that say whose an object is, and that keep every engine from pruning a Secret.

use serde_json::Value as Json;

use crate::manifest::{Fields, LAST_APPLIED};
use crate::secrets::recipe::Recipe;

pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// Its value is the release's `namespace/name`.
pub const RELEASE: &str = "trueup/release";
const HELM_NAME: &str = "meta.helm.sh/release-name";
const HELM_NAMESPACE: &str = "meta.helm.sh/release-namespace";
const HELM_POLICY: &str = "helm.sh/resource-policy";
const ARGO_SYNC: &str = "argocd.argoproj.io/sync-options";
const ARGO_COMPARE: &str = "argocd.argoproj.io/compare-options";
const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";

/// Marks a Secret so that no engine prunes it.
pub fn protect(secret: &mut Json) {
    let annotations = &mut secret["metadata"]["annotations"];
    annotations[HELM_POLICY] = "keep".into();
    set_option(&mut annotations[ARGO_SYNC], "Prune=false");
    set_option(&mut annotations[ARGO_COMPARE], "IgnoreExtraneous");
    annotations[FLUX_PRUNE] = "disabled".into();
    // `kubectl apply --prune` takes this for its own mark, and it is a copy of the content besides.
    if let Some(annotations) = annotations.as_object_mut() {
        annotations.shift_remove(LAST_APPLIED);
    }
}

pub fn is_protected(secret: &Json) -> bool {
    let annotations = &secret["metadata"]["annotations"];
    annotations[HELM_POLICY] == "keep"
        && annotations[FLUX_PRUNE] == "disabled"
        && annotations[ARGO_SYNC].text().contains("Prune=false")
}

/// Puts an option at the end of a list of Argo CD's, in place of any with the same name.
fn set_option(list: &mut Json, option: &str) {
    fn name(option: &str) -> &str {
        option.split_once('=').map_or(option, |(name, _)| name).trim()
    }
    let others = list.text().split(',').filter(|other| !other.is_empty() && name(other) != name(option));
    *list = others.chain([option]).collect::<Vec<_>>().join(",").into();
}

/// Whether the chart itself asks that a Secret outlive the release.
pub fn is_kept_by_chart(shell: &Json) -> bool {
    let annotations = &shell["metadata"]["annotations"];
    let argo = annotations[ARGO_SYNC].text();
    annotations[HELM_POLICY] == "keep"
        || annotations[FLUX_PRUNE] == "disabled"
        || argo.contains("Prune=false")
        || argo.contains("Delete=false")
}

pub fn claim(object: &mut Json, recipe: &Recipe) {
    object["metadata"]["annotations"][RELEASE] = format!("{}/{}", recipe.namespace, recipe.release).into();
}

pub fn is_claimed(object: &Json, namespace: &str, release: &str) -> bool {
    object["metadata"]["annotations"][RELEASE] == format!("{namespace}/{release}")
}

/// Helm takes a Secret back only if it says that it belongs to the release.
pub fn offer_to_helm(secret: &mut Json, recipe: &Recipe) {
    let metadata = &mut secret["metadata"];
    if metadata["annotations"][HELM_NAME].is_null() {
        metadata["annotations"][HELM_NAME] = recipe.release.as_str().into();
        metadata["annotations"][HELM_NAMESPACE] = recipe.namespace.as_str().into();
    }
    metadata["labels"][MANAGED_BY] = "Helm".into();
}

/// Whether a key is as the Helm release of the recipe's name wrote it.
pub fn is_written_by_helm(secret: &Json, key: &str, recipe: &Recipe) -> bool {
    let metadata = &secret["metadata"];
    let (helms, others): (Vec<&Json>, Vec<&Json>) = metadata["managedFields"]
        .items()
        .iter()
        .partition(|entry| entry["manager"].text().starts_with("helm"));
    let owns = |entry: &Json, field: &str| entry["fieldsV1"][field].get(format!("f:{key}")).is_some();
    metadata["annotations"][HELM_NAME] == *recipe.release
        && metadata["annotations"][HELM_NAMESPACE] == *recipe.namespace
        && helms.iter().any(|entry| owns(entry, "f:data") || owns(entry, "f:stringData"))
        && !others.iter().any(|entry| owns(entry, "f:data"))
}

/// Whether Helm applied a Secret that nothing has marked against pruning yet.
pub fn leaves_helm(secret: &Json) -> bool {
    let annotations = &secret["metadata"]["annotations"];
    annotations[HELM_NAME].is_string() && annotations[ARGO_COMPARE].is_null()
}

/// Gives a Secret the labels and annotations of its shell, and takes away those that only the shell before had.
pub fn follow(secret: &mut Json, shell: &Json, shell_before: &Json) {
    for field in ["labels", "annotations"] {
        let (wanted, before) = (&shell["metadata"][field], &shell_before["metadata"][field]);
        if let Some(Json::Object(live)) = secret["metadata"].get_mut(field) {
            live.retain(|key, value| wanted.get(key).is_some() || before.get(key) != Some(value));
        }
        for (key, value) in wanted.entries() {
            secret["metadata"][field][key] = value.clone();
        }
    }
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
    let mut keys = secret["metadata"]["annotations"].entries().chain(secret["metadata"]["labels"].entries());
    let marks =
        [LAST_APPLIED, HELM_NAME, "argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/name"];
    keys.any(|(key, _)| marks.contains(&key.as_str()))
}

/// Why a live Secret's data is not bootstrap's to write.
pub fn lock(secret: &Json) -> Option<&'static str> {
    if has_other_owner(secret) {
        return Some("another controller owns the Secret");
    }
    (secret["immutable"] == true).then_some("the Secret is immutable")
}

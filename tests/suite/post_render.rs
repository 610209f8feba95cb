//! `trueup post-render`, on what each caller sends. The other tiers run it under the real ones.

use crate::parts::*;
use crate::support::{Folder, assert_has, assert_lacks, label, objects};

fn stream(mark: &str) -> String {
    let hook = annotated(
        &webhook(WIDGETS, "").replace("{{ .Release.Namespace }}", "apps"),
        &format!("cert-manager.io/inject-ca-from: a/b, {mark}"),
    );
    [&backend("operator"), &hook, WIDGET].concat()
}

#[test]
fn helm_4_gets_hooks_and_helm_3_an_order() {
    let (folder, marked) = (Folder::new(), stream("postrenderer.helm.sh/postrender-filename: a.yaml"));
    let hooked = folder.pipe(&marked, "post-render demo").ok();
    assert_has(&hooked, "helm.sh/hook: post-install,post-upgrade");
    assert_has(&hooked, "meta.helm.sh/release-namespace: apps");
    assert_has(&folder.pipe(&marked, "post-render").fails(2), "cannot tell the release's name");
    let ordered = folder.pipe(&(stream("") + &hook("bye", "pre-delete")), "post-render").ok();
    assert_lacks(&ordered, "post-install");
    assert_eq!(
        Vec::from_iter(objects(&ordered).iter().map(label))[2..],
        ["Widget/first", "Job/bye", "ValidatingWebhookConfiguration/operator"]
    );
}

#[test]
fn under_helm_3_no_job_can_settle_delivery() {
    assert_has(
        &Folder::new().pipe(&empty_tls(), "post-render demo --job-image trueup").fails(1),
        "Helm 3 takes no hook",
    );
    assert_eq!(
        Folder::new().pipe(&empty_tls(), "post-render demo --job-image trueup --bootstrap manual").ok(),
        ""
    );
}

#[test]
fn a_resource_list_comes_back_as_one() {
    let list =
        |items: &str| format!("apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems: [{items}]\n");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: hunter2}}";
    assert_eq!(Folder::new().pipe(&list(secret), "post-render").ok(), list(""));
    assert_eq!(Folder::new().pipe(&list(""), "post-render").ok(), list(""));
    assert_has(
        &Folder::new()
            .pipe(&(list(secret) + "functionConfig: {spec: {target: argocd}}"), "post-render")
            .fails(1),
        "Argo CD would delete",
    );
}

#[test]
fn a_namespace_is_never_guessed() {
    let marked =
        |name: &str| annotated(&secret(name, "data: {a: ''}"), "postrenderer.helm.sh/postrender-filename: a");
    let elsewhere = config_map("other", "a: b").replace("  name:", "  namespace: monitoring\n  name:");
    let rendered =
        Folder::new().pipe(&(marked("db") + &elsewhere), "post-render demo --job-image trueup").ok();
    for object in objects(&rendered).iter().filter(|object| label(object).contains("trueup")) {
        assert!(object["metadata"]["namespace"].is_null() && object["subjects"][0]["namespace"].is_null());
    }
    assert_has(&rendered, "pre-install,pre-upgrade,pre-rollback");

    // Without Helm 4's mark, as its reason would go to the test's own standard error too.
    let placed = secret("placed", "data: {a: ''}").replace("  name:", "  namespace: other\n  name:");
    let items = serde_json::json!(objects(&(empty_tls() + &placed)));
    let list = format!("apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems: {items}\n");
    assert_has(
        &Folder::new().pipe(&list, "post-render demo --job-image trueup").fails(1),
        "add namespace: NAMESPACE",
    );
    Folder::new().pipe(&list, "post-render demo --job-image trueup -n apps").ok();
}

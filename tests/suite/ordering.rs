//! The order of a release with webhooks.

use crate::parts::*;
use crate::support::{Folder, label, objects};

/// The objects that have a wave, after checking that a second pass changes nothing.
fn waves(parts: &[&str]) -> Vec<String> {
    let folder = Folder::chart(&parts.concat());
    let flags = "-n apps --target argocd --bootstrap manual";
    let rendered = folder.trueup(&format!("render app {flags}")).ok();
    assert_eq!(folder.pipe(&rendered, &format!("render - {flags}")).ok(), rendered);
    let wave = |object: &serde_json::Value| {
        Some(format!(
            "{} {}",
            object["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"].as_str()?,
            label(object)
        ))
    };
    let mut waves: Vec<String> = objects(&rendered).iter().filter_map(wave).collect();
    waves.sort();
    waves
}

const CONFIGURATION: &str = "1 ValidatingWebhookConfiguration/operator";

#[test]
fn kubectl_gets_webhook_configurations_last() {
    let folder = Folder::chart(
        &[&backend("operator"), &webhook(WIDGETS, ""), WIDGET, &hook("after", "post-install")].concat(),
    );
    let order: Vec<String> = objects(&folder.trueup("render app").ok()).iter().map(label).collect();
    assert_eq!(
        order,
        [
            "Service/operator",
            "Deployment/operator",
            "Widget/first",
            "Job/after",
            "ValidatingWebhookConfiguration/operator"
        ]
    );
}

#[test]
fn a_backend_that_may_patch_its_configuration_keeps_it() {
    assert_eq!(
        waves(&[&backend("operator"), &may_patch_webhook("operator"), &webhook(WIDGETS, ""), WIDGET]),
        ["1 Widget/first"]
    );
}

#[test]
fn objects_go_before_a_configuration_whose_ca_comes_from_a_later_job() {
    let parts = [
        &backend("operator"),
        &may_patch_webhook("job"),
        &hook("patch", "post-install"),
        &webhook(WIDGETS, ""),
        WIDGET,
    ];
    assert_eq!(waves(&parts), [CONFIGURATION]);
}

#[test]
fn other_workloads_wait_for_a_pod_webhook_unless_the_backend_calls_them() {
    let operator =
        backend("operator").replace("name: main", "name: main\n          args: [--store=store.apps:443]");
    assert_eq!(
        waves(&[&operator, &backend("store"), &deployment("app", "none"), &webhook(PODS, "")]),
        [CONFIGURATION, "2 Deployment/app"]
    );
}

#[test]
fn a_backend_keeps_the_store_that_its_resource_lists_first() {
    let store = WIDGET.replace("first", "vault").replace("kind: Widget", "kind: SecretStore");
    let maker = format!("{WIDGET}spec: {{secretName: operator-tls, stores: [{{name: vault}}]}}\n");
    let everything = webhook(WIDGETS, "").replace("[widgets]", "['*']");
    assert_eq!(waves(&[&backend("operator"), &maker, &store, &everything]), [CONFIGURATION]);
    let alone = maker.replace("name: vault", "name: other");
    assert_eq!(
        waves(&[&backend("operator"), &alone, &store, &everything]),
        [CONFIGURATION, "2 SecretStore/vault"]
    );
}

#[test]
fn selectors_decide_what_is_intercepted() {
    let selective = webhook(PODS, "")
        + "    objectSelector: {matchExpressions: [{key: app, operator: In, values: [caught]}]}\n";
    assert_eq!(
        waves(&[&backend("operator"), &deployment("caught", "a"), &deployment("free", "a"), &selective]),
        [CONFIGURATION, "2 Deployment/caught"]
    );
    let elsewhere =
        webhook(WIDGETS, "") + "    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}\n";
    assert_eq!(waves(&[&backend("operator"), &elsewhere, WIDGET]), [CONFIGURATION]);
}

#[test]
fn a_workload_follows_the_resource_that_makes_its_secret_but_a_backend_keeps_its_own() {
    let maker = |name: &str| format!("{}spec: {{secretName: {name}-tls}}\n", WIDGET.replace("first", name));
    let parts = [
        &backend("operator"),
        &maker("operator"),
        &maker("app"),
        &deployment("app", "app-tls"),
        &webhook(WIDGETS, ""),
    ];
    assert_eq!(waves(&parts.map(String::as_str)), [CONFIGURATION, "2 Deployment/app", "2 Widget/app"]);
}

#[test]
fn the_charts_own_waves_keep_their_order() {
    let wave =
        |object: &str, wave: i32| annotated(object, &format!("argocd.argoproj.io/sync-wave: '{wave}'"));
    let parts = [
        &backend("operator"),
        &webhook(WIDGETS, ""),
        WIDGET,
        &wave(&config_map("next", "a: b"), 1),
        &wave(&config_map("last", "a: b"), 9),
    ];
    assert_eq!(waves(&parts), [CONFIGURATION, "2 Widget/first", "3 ConfigMap/next", "9 ConfigMap/last"]);
}

#[test]
fn a_resource_does_not_wait_for_a_backend_that_is_not_in_the_release() {
    assert_eq!(waves(&[&webhook(WIDGETS, ""), WIDGET]), [CONFIGURATION]);
}

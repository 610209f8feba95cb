//! Conversions are written once they can work, and reset only where that loses nothing.

use serde_json::json;

use super::backend::Backend;
use super::node::run_job;
use super::server::{Cluster, eventually};
use crate::parts::*;
use crate::support::{assert_has, assert_lacks};

const DEFERRED: &str = "--job-image trueup --defer-conversion";

fn strategy(cluster: &Cluster) -> String {
    cluster.get("crd/widgets.example.com")["spec"]["conversion"]["strategy"].as_str().unwrap().to_owned()
}

fn assert_converts(cluster: &Cluster) {
    eventually("a Widget is converted", || {
        cluster.apply(WIDGET).status == 0
            && cluster.get("widgets.v2.example.com/first")["apiVersion"] == "example.com/v2"
    });
}

/// A release whose conversion the gate has written.
fn install(cluster: &Cluster, conversion: &str) -> Backend {
    cluster.use_chart(&[&generated_tls(), &backend("operator"), DEFINITION, conversion]);
    cluster.bootstrap("--defer-conversion");
    cluster.apply(&cluster.render(DEFERRED)).ok();
    let gate = cluster.get("jobs")["items"][1].clone();
    eventually("the gate may probe", || {
        run_job(cluster, &gate, &["--timeout=1s"]).stderr.contains("no endpoints")
    });
    assert_eq!(strategy(cluster), "None");
    let backend = Backend::serving(cluster);
    run_job(cluster, &gate, &[]).ok();
    assert_eq!(strategy(cluster), "Webhook");
    backend
}

cluster_test! { fn a_deferred_conversion_is_written_kept_and_reset(cluster) {
    cluster.use_chart(&[&generated_tls(), &backend("operator"), DEFINITION, &conversion(GENERATED_BUNDLE)]);
    cluster.apply(&cluster.render("--raw")).ok();
    eventually("a Widget exists", || cluster.apply(WIDGET).status == 0);
    assert_has(&cluster.kubectl("get widgets.v2.example.com first").stderr, "conversion webhook");
    // It is also kept through the move from Helm's output.
    cluster.bootstrap("--defer-conversion");
    cluster.apply(&cluster.render(DEFERRED)).ok();
    assert_eq!(strategy(cluster), "Webhook");
    cluster.patch("crd/widgets.example.com --type merge", &json!({"spec": {"conversion": null}})).ok();

    cluster.clear();
    let _backend = install(cluster, &conversion(GENERATED_BUNDLE));
    assert_converts(cluster);
    for apply in ["apply -f -", "apply --server-side -f -"] {
        assert_lacks(&cluster.bootstrap("--defer-conversion"), "reset");
        cluster.kubectl_with(apply, &cluster.render(DEFERRED)).ok();
        assert_eq!(strategy(cluster), "Webhook");
        assert_converts(cluster);
    }

    cluster.use_chart(&[DEFINITION]);
    assert_has(&cluster.trueup("bootstrap", "").fails(1), "would be reset to None");
    assert_eq!(strategy(cluster), "Webhook");
    assert_has(&cluster.bootstrap("--overwrite widgets.example.com/conversion"), "reset the conversion to None");
    assert_eq!(strategy(cluster), "None");
}}

cluster_test! { fn a_conversion_is_not_reset_if_an_operator_set_it_or_a_field_would_be_lost(cluster) {
    let with_field = conversion(GENERATED_BUNDLE).replace("x-kubernetes-preserve-unknown-fields: true", "properties: {size: {type: integer}}");
    let _backend = install(cluster, &with_field);
    cluster.use_chart(&[DEFINITION]);
    assert_has(&cluster.bootstrap(""), "would erase fields");
    assert_eq!(strategy(cluster), "Webhook");

    cluster.clear();
    cluster.apply(&cluster.render("")).ok();
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"name": "operator", "namespace": "apps"}}});
    cluster.patch("crd/widgets.example.com --type merge", &json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})).ok();
    assert_has(&cluster.bootstrap(""), "this release did not set it");
    assert_eq!(strategy(cluster), "Webhook");
}}

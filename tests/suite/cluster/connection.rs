//! The connection itself, to a real API server. `beside/` has the kubeconfig's rules.

use crate::parts::config_map;
use crate::support::assert_has;

cluster_test! { fn a_large_answer_arrives_and_an_address_without_a_scheme_is_explained(cluster) {
    // The server compresses what is larger than 128 KiB.
    cluster.kubectl_with("create -f -", &config_map("large", &format!("a: {}", "x".repeat(500_000)))).ok();
    cluster.use_chart(&[&config_map("c", r#"length: "{{ (lookup "v1" "ConfigMap" "apps" "large").data.a | len }}""#)]);
    assert_has(&cluster.render("--lookup cluster"), "500000");
    assert_has(&cluster.folder.trueup("capabilities --kube-apiserver 127.0.0.1:6443").fails(2), "with https://");
}}

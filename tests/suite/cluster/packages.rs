//! The example Jinja package installs, and a chart can ask the cluster.

use serde_json::json;

use super::certificates::{issue, put_certificate};
use super::engines::argocd;
use super::node::Node;
use super::server::Cluster;
use crate::jinja::EXAMPLE;
use crate::parts::*;
use crate::support::{assert_has, assert_lacks};

/// What the operator, or cert-manager, does with a certificate of its own.
fn inject_all(cluster: &Cluster, authority: &trueup::pki::Pair) -> bool {
    let config = json!({"caBundle": data_encoding::BASE64.encode(authority.certificate.as_bytes())});
    let webhooks = json!({"webhooks": [{"name": "widgets.example.com", "clientConfig": config}]});
    let conversion = json!({"spec": {"conversion": {"webhook": {"clientConfig": config}}}});
    let patches = [
        ("crd/widgets.example.com --type merge", &conversion),
        ("mutatingwebhookconfiguration/operator", &webhooks),
        ("validatingwebhookconfiguration/operator", &webhooks),
    ];
    patches.iter().all(|(object, patch)| cluster.patch(object, patch).status == 0)
}

cluster_test! { fn the_example_package_installs_with_each_kind_of_certificate(cluster) {
    for kind in ["Issuer", "Certificate"] {
        let plural = kind.to_lowercase() + "s";
        cluster.folder.write(&format!("cert-manager/{plural}.yaml"), DEFINITION.replace("example.com", "cert-manager.io").replace("Widget", kind).replace("widgets", &plural));
    }
    let (authority, leaf) = issue(30);
    for values in ["default", "self-managed", "cert-manager"] {
        cluster.kubectl("delete mutatingwebhookconfigurations --all").ok();
        cluster.clear();
        cluster.kubectl("apply -f cert-manager").ok();
        cluster.kubectl("wait --for condition=Established crd --all").ok();
        let start = || match values {
            "self-managed" => inject_all(cluster, &authority) && { put_certificate(cluster, &leaf); true },
            "cert-manager" => cluster.get("certificate/operator").is_object() && cluster.apply(&empty_tls()).status == 0 && { put_certificate(cluster, &leaf); true },
            _ => true,
        };
        let rendered = cluster.folder.trueup(&format!("render operator {EXAMPLE} -n apps -f {EXAMPLE}/values/{values}.yaml --target argocd --job-image trueup")).ok();
        let backend = Node { start_operator: Some(&start), ..Node::default() }.during(cluster, None, || {
            std::thread::scope(|scope| {
                scope.spawn(|| super::server::eventually("the CA is injected", || values != "cert-manager" || inject_all(cluster, &authority)));
                argocd(cluster, &rendered);
            });
        });
        assert!(backend.as_ref().unwrap().admissions() >= 2, "{values}");
        assert_eq!(cluster.get("widgets.v2.example.com/first")["spec"]["colour"], "green");
        assert_eq!(cluster.secret("operator-api", "token").len(), 32);
    }
}}

cluster_test! { fn lookups_and_capabilities_are_those_that_helm_gets(cluster) {
    cluster.apply(&(config_map("settings", "colour: green") + &secret("db", "stringData: {any: MARKER}"))).ok();
    let template = "one: {{ (lookup `v1` `ConfigMap` `apps` `settings`).data.colour }} {{ lookup `v1` `ConfigMap` `apps` `absent` }}
  list: {{ range (lookup `v1` `Namespace` `` ``).items }}{{ .kind }}/{{ .metadata.name }},{{ end }}
  kube: {{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has `apps/v1/Deployment` }} {{ .Capabilities.APIVersions.Has `apps/v1beta1` }}";
    cluster.use_chart(&[&config_map("c", template)]);
    let helms = crate::support::run(cluster.folder.command("helm").args("template demo app -n apps --dry-run=server".split(' ')), "").ok();
    assert_eq!(cluster.render("--raw --dry-run=server"), helms);
    cluster.folder.write("capabilities.yaml", cluster.folder.trueup("capabilities").ok());
    assert_eq!(cluster.render("--raw --lookup cluster --capabilities capabilities.yaml"), helms);

    cluster.use_chart(&[&config_map("c", "k: {{ (lookup `v1` `Secret` `apps` `db`).data.any }}")]);
    let said = cluster.trueup("render", "--lookup cluster").fails(1);
    assert_has(&said, "ConfigMap/c:/data/k");
    assert_lacks(&said, "TUFSS0VS");
}}

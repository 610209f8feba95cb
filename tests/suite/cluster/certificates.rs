//! Empty and generated Secrets, sync after sync.

use serde_json::json;
use trueup::pki;

use super::backend::Backend;
use super::server::Cluster;
use crate::parts::*;
use crate::support::{assert_has, assert_lacks};

pub fn put_certificate(cluster: &Cluster, pair: &pki::Pair) {
    cluster
        .patch(
            "secret/operator-tls",
            &json!({"stringData": {"tls.crt": pair.certificate, "tls.key": pair.key}}),
        )
        .ok();
}

/// A CA, and a certificate for the operator that it signed. No days means that it has just run out.
pub fn issue(days: i64) -> (pki::Pair, pki::Pair) {
    let authority = crate::rules::authority();
    let request =
        pki::CertificateRequest { names: vec!["operator.apps.svc".into()], days, ..Default::default() };
    let leaf = pki::issue(&request, Some(&pki::new_key("ecdsa").unwrap()), Some(&authority)).unwrap();
    (authority, leaf)
}

pub fn use_generated_chart(cluster: &Cluster) {
    let operator = backend("operator").replace(
        "      labels:",
        "      annotations: {checksum: {{ sha256sum $leaf.Cert }} }\n      labels:",
    );
    cluster.use_chart(&[&generated_tls(), DEFINITION, &operator, &webhook(WIDGETS, GENERATED_BUNDLE)]);
}

fn fingerprint(cluster: &Cluster) -> [String; 3] {
    [
        cluster.get("secret/operator-tls")["data"].to_string(),
        cluster.bundle(),
        cluster.get("deployment/operator")["metadata"]["generation"].to_string(),
    ]
}

cluster_test! { fn syncs_leave_the_certificate_that_an_operator_wrote(cluster) {
    cluster.use_chart(&[&empty_tls(), &backend("operator")]);
    let (_, leaf) = issue(30);
    cluster.apply(&cluster.render("--raw")).ok();
    put_certificate(cluster, &leaf);
    cluster.apply(&cluster.render("--raw")).ok();
    assert_eq!(cluster.secret("operator-tls", "tls.crt"), "");

    cluster.clear();
    cluster.bootstrap("");
    assert_eq!(cluster.get("secret/operator-tls")["type"], "kubernetes.io/tls");
    put_certificate(cluster, &leaf);
    for _ in 0..3 {
        assert_has(&cluster.bootstrap(""), "nothing to write");
        cluster.apply(&cluster.render("")).ok();
        assert_eq!(cluster.secret("operator-tls", "tls.crt"), leaf.certificate);
    }
}}

cluster_test! { fn generated_certificates_are_made_once_and_renewed(cluster) {
    use_generated_chart(cluster);
    cluster.apply(&cluster.render("--raw")).ok();
    let first = fingerprint(cluster);
    cluster.apply(&cluster.render("--raw")).ok();
    assert!(first.iter().zip(fingerprint(cluster)).all(|(before, after)| *before != after));

    for apply in ["apply -f -", "apply --server-side -f -"] {
        cluster.clear();
        assert_has(&cluster.bootstrap("--dry-run"), "would create secrets/operator-tls in apps: tls.crt, tls.key");
        assert!(cluster.get("secret/operator-tls").is_null());
        cluster.bootstrap("");
        assert!(cluster.get("validatingwebhookconfiguration/operator")["webhooks"][0]["rules"].is_null());
        cluster.kubectl_with(apply, &cluster.render("")).ok();
        Backend::serving(cluster).assert_called(cluster);
        let first = fingerprint(cluster);
        for _ in 0..3 {
            assert_has(&cluster.bootstrap(""), "nothing to write");
            cluster.kubectl_with(apply, &cluster.render("")).ok();
            assert_eq!(fingerprint(cluster), first);
        }
    }

    // A certificate of no days is worn from the start.
    let bundle = cluster.bundle();
    cluster.folder.write("app/templates/all.yaml", cluster.folder.read("app/templates/all.yaml").replace(" 365 ", " (.Values.days | default 365 | int) "));
    cluster.bootstrap("--set-string days=0,names[0]=short.example.com");
    let worn = cluster.secret("operator-tls", "tls.crt");
    cluster.bootstrap("");
    assert_ne!(cluster.secret("operator-tls", "tls.crt"), worn);
    assert_eq!(cluster.bundle(), bundle);
    Backend::serving(cluster).assert_called(cluster);

    cluster.bootstrap("--set names={another.example.com}");
    assert!(pki::certificates(cluster.secret("operator-tls", "tls.crt").as_bytes())[0].names.contains(&"another.example.com".to_owned()));
    assert_eq!(cluster.bundle(), bundle);
}}

cluster_test! { fn a_ca_whose_key_is_lost_is_replaced_without_a_gap(cluster) {
    use_generated_chart(cluster);
    cluster.apply(&cluster.render("--raw")).ok();
    let (old_bundle, old_backend) = (cluster.bundle(), Backend::serving(cluster));
    cluster.bootstrap("--set names={another.example.com}");
    assert_has(&cluster.bundle(), &old_bundle);
    assert_eq!(pki::certificates(cluster.bundle().as_bytes()).len(), 2);
    old_backend.assert_called(cluster);
    drop(old_backend);
    Backend::serving(cluster).assert_called(cluster);
    assert_has(&cluster.bootstrap("--set names={another.example.com}"), "nothing to write");
}}

cluster_test! { fn live_keeps_a_bundle_that_an_apply_would_clear(cluster) {
    let injected = || {
        cluster.apply(&cluster.render("--raw")).ok();
        super::webhooks::inject(cluster, &issue(30).0);
        cluster.bundle()
    };
    cluster.use_chart(&[&webhook(WIDGETS, "Cg==")]);
    injected();
    cluster.apply(&cluster.render("")).ok();
    assert_eq!(cluster.bundle(), "");

    let bundle = injected();
    cluster.apply(&cluster.render("--live")).ok();
    assert_eq!(cluster.bundle(), bundle);
    cluster.bootstrap("--protect-only");
    assert_lacks(&cluster.render("--live"), "caBundle");
    cluster.apply(&cluster.render("")).ok();
    assert_eq!(cluster.bundle(), bundle);

    cluster.clear();
    use_generated_chart(cluster);
    cluster.bootstrap("--target helm");
    assert!(cluster.get("validatingwebhookconfiguration/operator").is_null());
    super::engines::helm(cluster, &cluster.render("--target helm --bootstrap manual --live"), "").ok();
    Backend::serving(cluster).assert_called(cluster);
}}

//! `trueup post-render` under the real Helm 3 and Helm 4, with the files in `deploy/helm`.

use data_encoding::BASE64;

use super::backend::Backend;
use super::certificates::{issue, put_certificate};
use super::node::Node;
use super::server::{Cluster, eventually};
use super::webhooks::inject;
use crate::parts::*;
use crate::support::{Run, assert_has, project, run};

fn call(cluster: &Cluster, helm: &str, arguments: &str) -> Run {
    run(
        cluster
            .folder
            .command(helm)
            .env("PATH", cluster.folder.path_with("trueup"))
            .args(arguments.split_whitespace()),
        "",
    )
}

/// Without an injector, the chart prints a CA of its own.
fn lives_through(cluster: &Cluster, helm: &str, renderer: &str, has_injector: bool) {
    cluster.clear();
    let (authority, leaf) = issue(30);
    let configuration = match has_injector {
        true => annotated(&webhook(WIDGETS, "Cg=="), "cert-manager.io/inject-ca-from: apps/operator"),
        false => webhook(WIDGETS, &BASE64.encode(authority.certificate.as_bytes())),
    };
    cluster.folder.write("app/crds/widgets.yaml", DEFINITION);
    let resources = "{{ range until 8 }}\n---\n{apiVersion: example.com/v1, kind: Widget, metadata: {name: w{{ . }}}}\n{{ end }}";
    cluster.use_chart(&[&empty_tls(), &backend("operator"), &configuration, resources]);
    assert_has(&call(cluster, helm, "install demo app").stderr, "failed calling webhook");
    call(cluster, helm, "uninstall demo").ok();

    let apply = format!(
        "upgrade --install demo app --post-renderer {renderer} --post-renderer-args demo --post-renderer-args --bootstrap=manual"
    );
    cluster.bootstrap("--target helm");
    call(cluster, helm, &apply).ok();
    put_certificate(cluster, &leaf);
    let backend = Backend::serving(cluster);
    assert!(!has_injector || inject(cluster, &authority));
    backend.assert_called(cluster);

    call(cluster, helm, &apply).ok();
    assert_eq!(cluster.secret("operator-tls", "tls.crt"), leaf.certificate);
    // Under Helm 4 the configuration is made anew, and its injector sees to it again.
    assert!(!has_injector || helm == "helm3" || inject(cluster, &authority));
    assert_eq!(cluster.bundle(), authority.certificate);
    backend.assert_called(cluster);

    call(cluster, helm, "uninstall demo").ok();
    eventually("nothing is left", || {
        cluster.kubectl("get validatingwebhookconfigurations,deployments -o name").ok().is_empty()
    });
}

cluster_test! { fn a_chart_lives_through_helm_3(cluster) {
    for has_injector in [false, true] {
        lives_through(cluster, "helm3", project("deploy/helm/trueup-post-render").to_str().unwrap(), has_injector);
    }
}}

cluster_test! { fn a_chart_lives_through_helm_4(cluster) {
    call(cluster, "helm", &format!("plugin install {}", project("deploy/helm").display())).ok();
    for has_injector in [false, true] {
        lives_through(cluster, "helm", "trueup", has_injector);
    }
}}

cluster_test! { fn a_secret_follows_helm_4_through_adoption_rollback_and_back(cluster) {
    call(cluster, "helm", &format!("plugin install {}", project("deploy/helm").display())).ok();
    let keys = "data:\n  password: '{{ b64enc .Values.password }}'\n  smtp: '{{ .Values.smtp | default `` | b64enc }}'";
    cluster.use_chart(&[&secret("db", keys), &config_map("app", "a: b")]);
    let through = "--post-renderer trueup --post-renderer-args demo --post-renderer-args --job-image=trueup";
    Node::default().during(cluster, None, || {
        let password_after = |arguments: &str| {
            call(cluster, "helm", arguments).ok();
            cluster.secret("db", "password")
        };
        assert_eq!(password_after("install demo app --set password=first"), "first");
        assert_eq!(password_after(&format!("upgrade demo app --set password=second {through}")), "second");
        assert_eq!(password_after(&format!("upgrade demo app --set password=third {through}")), "third");
        assert_eq!(password_after("rollback demo 2"), "second");
        // With no empty key it is printed, and Helm takes it back.
        assert_eq!(password_after(&format!("upgrade demo app --set password=fourth,smtp=mail {through}")), "fourth");
        assert_eq!(password_after("rollback demo 3"), "third");
        assert_eq!(password_after("rollback demo 1"), "first");
    });
    assert!(cluster.get("secret/db -n default").is_null());

    cluster.folder.write("app/templates/other.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: other}, data: {a: ''}}");
    let refused = call(cluster, "helm", &format!("upgrade demo app --set password=fifth {through}"));
    assert_has(&refused.stderr, "--post-renderer-args --namespace=NAMESPACE");
}}

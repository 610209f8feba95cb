//! Releases with their own fail-closed webhooks come up on an empty cluster.

use data_encoding::BASE64;
use serde_json::json;
use trueup::pki;

use super::backend::Backend;
use super::certificates::{issue, put_certificate, use_generated_chart};
use super::engines::{TARGETS, sync};
use super::node::{Node, run_job, token_of};
use super::server::{Cluster, eventually};
use crate::parts::*;
use crate::support::{assert_has, objects, run};

pub fn inject(cluster: &Cluster, authority: &pki::Pair) -> bool {
    let webhook = json!({"name": "check.example.com", "clientConfig": {"caBundle": BASE64.encode(authority.certificate.as_bytes())}});
    cluster
        .patch(
            "validatingwebhookconfiguration/operator --field-manager injector",
            &json!({"webhooks": [webhook]}),
        )
        .status
        == 0
}

fn install_definition(cluster: &Cluster) {
    cluster.apply(DEFINITION).ok();
    cluster.kubectl("wait --for condition=Established crd/widgets.example.com").ok();
}

/// Applies Helm's output, and shows that what the webhook intercepts is rejected.
fn assert_raw_fails(cluster: &Cluster, intercepted: &str) {
    install_definition(cluster);
    cluster.apply(&cluster.render("--raw"));
    eventually("the webhook rejects it", || {
        cluster
            .kubectl_with("create --dry-run=server -f -", intercepted)
            .stderr
            .contains("failed calling webhook")
    });
}

fn assert_installs(cluster: &Cluster, node: &Node<'_>, targets: &[&str], check: impl Fn(&Backend, &str)) {
    for target in targets {
        cluster.clear();
        // Helm installs `crds/` first, and a chart can have its CRD nowhere else if it also has a resource of it.
        if *target == "helm" {
            install_definition(cluster);
        }
        let backend = node.during(cluster, None, || {
            sync(cluster, target, if *target == "kubectl" { "--include-crds" } else { "" })
        });
        assert!(cluster.get("widget/first").is_object(), "{target}");
        check(&backend.unwrap(), target);
    }
}

fn use_chart(cluster: &Cluster, parts: &[&str]) {
    cluster.folder.write("app/crds/widgets.yaml", DEFINITION);
    cluster.use_chart(&[&backend("operator"), WIDGET, &parts.concat()]);
}

cluster_test! { fn a_resource_installs_beside_its_webhook(cluster) {
    use_chart(cluster, &[&generated_tls(), &webhook(WIDGETS, GENERATED_BUNDLE)]);
    assert_raw_fails(cluster, &WIDGET.replace("first", "probe"));
    assert_installs(cluster, &Node::default(), &TARGETS, |backend, target| {
        assert_eq!(backend.admissions() > 0, matches!(target, "argocd" | "flux"), "{target}");
        backend.assert_called(cluster);
    });

    // Under Helm the configuration is a hook now, which an upgrade recreates and an uninstall must remove.
    let bundle = cluster.bundle();
    let backend = Node::default().during(cluster, Some(Backend::serving(cluster)), || sync(cluster, "helm", "")).unwrap();
    assert_eq!(cluster.bundle(), bundle);
    backend.assert_called(cluster);
    run(cluster.folder.command("helm").args(["uninstall", "demo"]), "").ok();
    assert!(cluster.get("validatingwebhookconfiguration/operator").is_null());
}}

cluster_test! { fn a_backend_that_needs_its_configuration_starts(cluster) {
    use_chart(cluster, &[&empty_tls(), &may_patch_webhook("operator"), &webhook(WIDGETS, "''")]);
    assert_raw_fails(cluster, &WIDGET.replace("first", "probe"));
    let (authority, leaf) = issue(30);
    let rotate = || cluster.get("secret/operator-tls").is_object() && inject(cluster, &authority) && {
        put_certificate(cluster, &leaf);
        true
    };
    assert_installs(cluster, &Node { start_operator: Some(&rotate), ..Node::default() }, &TARGETS, |backend, _| backend.assert_called(cluster));
}}

cluster_test! { fn a_pod_webhook_does_not_block_its_own_backend(cluster) {
    use_chart(cluster, &[&generated_tls(), &deployment("app", "none"), &webhook(PODS, GENERATED_BUNDLE)]);
    assert_raw_fails(cluster, "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: c, image: x}]}");
    assert_installs(cluster, &Node::default(), &["argocd", "flux"], |backend, _| assert!(backend.admissions() > 0));

    // kubectl and Helm do not wait, so there only a webhook that exempts its own pods can come up.
    let exempting = webhook(PODS, GENERATED_BUNDLE) + "    objectSelector: {matchLabels: {app: app}}\n";
    assert_has(&cluster.trueup("render", "--target helm --job-image trueup").fails(2), "would block the gate Job");
    use_chart(cluster, &[&generated_tls(), &deployment("app", "none"), &exempting]);
    assert_installs(cluster, &Node::default(), &["kubectl", "helm"], |_, _| assert!(!cluster.bundle().is_empty()));
}}

cluster_test! { fn a_ca_from_a_post_install_job_arrives(cluster) {
    use_chart(cluster, &[&empty_tls(), &may_patch_webhook("job"), &hook("patch", "post-install,post-upgrade"), &webhook(WIDGETS, "")]);
    assert_raw_fails(cluster, &WIDGET.replace("first", "probe"));
    let (authority, leaf) = issue(30);
    let start = || cluster.get("secret/operator-tls").is_object() && {
        put_certificate(cluster, &leaf);
        true
    };
    let patch = || eventually("the CA is set", || inject(cluster, &authority));
    assert_installs(cluster, &Node { start_operator: Some(&start), other_job: Some(&patch) }, &TARGETS, |backend, _| backend.assert_called(cluster));
}}

cluster_test! { fn the_gate_waits_until_the_backend_answers(cluster) {
    use_generated_chart(cluster);
    cluster.bootstrap("");
    cluster.apply(&cluster.render("")).ok();
    assert_has(cluster.trueup("gate", "--timeout 1s").fails(1).rsplit("did not answer").next().unwrap(), "no endpoints available");

    let backend = Backend::start(cluster);
    std::thread::scope(|scope| {
        let mut gate = cluster.folder.command(crate::support::TRUEUP);
        let mut gate = gate.args("gate demo app -n apps".split(' ')).stderr(std::process::Stdio::piped()).spawn().unwrap();
        let mut lines = std::io::BufRead::lines(std::io::BufReader::new(gate.stderr.take().unwrap())).map(Result::unwrap);
        assert_has(&lines.next().unwrap(), "waiting for");
        assert!(gate.try_wait().unwrap().is_none());
        scope.spawn(|| backend.route(cluster));
        assert_has(&lines.last().unwrap(), "every webhook answers");
        assert!(gate.wait().unwrap().success());
    });

    drop(backend);
    assert_has(&cluster.trueup("gate", "--timeout 1s").fails(1), "connection refused");
}}

cluster_test! { fn the_jobs_have_the_rights_that_they_need_and_no_more(cluster) {
    use_generated_chart(cluster);
    cluster.folder.write("app/templates/login.yaml", secret("login", "stringData: {user: admin, password: {{ randAlpha 12 }} }"));
    cluster.kubectl("create secret generic other --from-literal a=b").ok();
    cluster.apply(&cluster.render("--job-image trueup --render-sensitive")).ok();
    let jobs = cluster.get("jobs")["items"].as_array().unwrap().clone();
    assert_eq!(jobs.len(), 2);
    eventually("the roles take effect", || run_job(cluster, &jobs[0], &[]).status == 0);
    assert_eq!((cluster.secret("login", "user").as_str(), cluster.secret("login", "password").len()), ("admin", 12));
    let backend = Backend::serving(cluster);
    run_job(cluster, &jobs[1], &[]).ok();
    backend.assert_called(cluster);

    cluster.kubectl("label namespace apps pod-security.kubernetes.io/enforce=restricted").ok();
    let admits = |workload: &serde_json::Value| {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": workload["spec"]["template"]["spec"]});
        cluster.kubectl_with("create --dry-run=server -f -", &pod.to_string()).status == 0
    };
    eventually("the level is enforced", || !admits(&objects(&deployment("app", "none"))[0]));
    for job in &jobs {
        assert!(admits(job));
        for forbidden in ["get secret other", "get secrets", "delete secret operator-tls"] {
            assert_has(&cluster.kubectl(&format!("{forbidden} --token {}", token_of(cluster, job))).stderr, "forbidden");
        }
    }
}}

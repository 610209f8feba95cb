//! `trueup flux patches`.

use insta::assert_snapshot;

use crate::fleets::{GIT, helm_release};
use crate::parts::*;
use crate::support::{Folder, assert_has, assert_lacks, objects};

const NOTHING: &str = "spec:\n  postRenderers: []\n  driftDetection:\n    ignore: []\n";

fn patches(parts: &[&str], flags: &str) -> String {
    Folder::chart(&parts.concat())
        .trueup(&format!("flux patches demo app -n apps --bootstrap manual {flags}"))
        .ok()
}

#[test]
fn patches_end_what_a_real_install_suffers_from() {
    let injected = annotated(&webhook(WIDGETS, "Cg=="), "cert-manager.io/inject-ca-from: apps/operator");
    let parts = [&empty_tls(), &backend("operator"), &injected, WIDGET];
    assert_snapshot!(patches(&parts, ""));
    assert_lacks(&patches(&parts, "--controller-version 1.4"), "helm.sh/hook");
}

#[test]
fn what_helm_keeps_by_itself_is_left_alone() {
    let (asks, hook) = (
        "{{ $live := lookup \"v1\" \"Secret\" .Release.Namespace \"operator-tls\" }}\n",
        webhook(WIDGETS, GENERATED_BUNDLE),
    );
    assert_has(&patches(&[&generated_tls(), &hook], ""), "$patch: delete");
    assert_eq!(patches(&[asks, &generated_tls(), &hook], ""), NOTHING);
    assert_eq!(patches(&[&secret("a", "stringData: {password: hunter2hunter2, spare: ''}")], ""), NOTHING);
    let shared = [
        "{{ $word := randAlphaNum 9 }}\n",
        &secret("a", "stringData: {a: {{ $word }}}"),
        &config_map("b", "a: {{ $word }}"),
    ];
    assert_eq!(patches(&shared, ""), NOTHING);
    let hooked = annotated(&empty_tls(), "helm.sh/hook: pre-upgrade");
    assert_has(&patches(&[&hooked], "--controller-version 1.5.3"), "$patch: delete");
    assert_eq!(patches(&[&hooked], "--controller-version 1.5.4"), NOTHING);
}

#[test]
fn check_fails_once_the_patches_or_the_jobs_are_stale() {
    let folder =
        Folder::chart(&(empty_tls() + &backend("operator"))).with("release.yaml", helm_release("") + GIT);
    assert_has(
        &folder.trueup("flux patches --helm-release release.yaml").fails(1),
        "Helm would delete Secret/operator-tls",
    );
    let command = "flux patches --helm-release release.yaml --job-image trueup --output-dir jobs";
    assert_has(
        &folder.trueup(&format!("{command} --check")).fails(1),
        "a patch for Secret/operator-tls is missing",
    );
    let printed = folder.trueup(command).ok();
    assert_has(&folder.read("jobs/stages.yaml"), "name: apps-demo-bootstrap");
    folder.write("release.yaml", helm_release(printed.strip_prefix("spec:\n").unwrap()) + GIT);
    folder.trueup(&format!("{command} --check")).ok();
    folder.write(
        "app/templates/all.yaml",
        (empty_tls() + &backend("operator")).replace("operator-tls", "renamed"),
    );
    let stale = folder.trueup(&format!("{command} --check")).fails(1);
    assert_has(&stale, "a patch for Secret/operator-tls is out of date");
    assert_has(&stale, "the Jobs in jobs differ");
}

#[test]
fn the_jobs_beside_a_helm_release_hold_no_content() {
    let folder = Folder::chart(&secret("a", "stringData: {user: hunter2, password: {{ randAlphaNum 9 }}}"));
    let command = "flux patches demo app --job-image trueup --output-dir jobs --render-sensitive";
    folder.trueup(command).fails(1);
    folder.trueup(&format!("{command} --bootstrap manual")).ok();
    folder
        .files("jobs")
        .iter()
        .for_each(|file| assert_lacks(&folder.read(&format!("jobs/{file}")), "kind: Secret\nmetadata"));
}

#[test]
fn a_generated_bundle_is_stripped_only_where_the_upgrade_is_server_side() {
    let parts = [&*generated_tls(), &webhook(WIDGETS, GENERATED_BUNDLE)];
    assert_has(&patches(&parts, ""), "serverSideApply: enabled");
    assert_eq!(patches(&parts, "--controller-version 1.4"), NOTHING);
}

#[test]
fn the_helm_release_waits_for_bootstrap_and_the_jobs_get_their_namespace() {
    let release = helm_release("  install: {createNamespace: true}\n") + GIT;
    let folder = Folder::chart(&empty_tls()).with("release.yaml", release);
    let printed =
        folder.trueup("flux patches --helm-release release.yaml --job-image trueup --output-dir jobs").ok();
    let awaited = &objects(&printed)[0]["spec"]["valuesFrom"][0];
    let ready =
        objects(&folder.read(&format!("jobs/install/configmap_{}.yaml", awaited["name"].as_str().unwrap())));
    assert_eq!(ready[0]["data"][awaited["valuesKey"].as_str().unwrap()], "{}");
    assert_has(&folder.read("jobs/stages.yaml"), "dependsOn:\n  - name: apps-demo-bootstrap");
    assert_has(&folder.read("jobs/definitions/namespace_apps.yaml"), "IfNotPresent");
}

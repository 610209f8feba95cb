//! The safe render of a kustomization, and its lint.

use super::{WEB, files};
use crate::support::{Folder, TRUEUP, assert_has, assert_lacks, find, label, objects, run};

fn with_password(password: &str) -> Folder {
    let fields = format!(
        "resources: [../base]\nnamespace: prod\nsecretGenerator: [{{name: login, literals: [password={password}]}}]"
    );
    files(WEB).with("app/kustomization.yaml", fields)
}

fn secret_name(stream: &str) -> String {
    let container = &find(stream, "Deployment/web")["spec"]["template"]["spec"]["containers"][0];
    container["envFrom"][1]["secretRef"]["name"].as_str().unwrap().to_owned()
}

#[test]
fn two_builds_that_differ_in_a_password_print_the_same() {
    for flags in ["", "--target argocd --bootstrap manual --job-image trueup:1"] {
        let [first, second] = ["correct-horse", "battery-staple"]
            .map(|password| with_password(password).trueup(&format!("render app {flags}")).transcript());
        assert_eq!(first, second);
        assert_lacks(&first, &secret_name(&with_password("correct-horse").trueup("render --raw app").ok()));
    }
}

#[test]
fn the_withheld_secret_is_the_one_that_the_pods_name() {
    let render = with_password("correct-horse").trueup("render app");
    assert_has(&render.stderr, &format!("Secret/{}", secret_name(&render.stdout)));
}

#[test]
fn output_for_the_cluster_alone_has_kustomizes_own_names() {
    let folder = with_password("correct-horse");
    assert_eq!(
        secret_name(&folder.trueup("render app --render-sensitive").ok()),
        secret_name(&folder.trueup("render --raw app").ok())
    );
}

#[test]
fn the_jobs_run_in_the_kustomizations_namespace() {
    let empty = "{apiVersion: v1, kind: Secret, metadata: {name: tls}, data: {tls.crt: ''}}";
    let folder = Folder::new()
        .with("app/tls.yaml", empty)
        .with("app/kustomization.yaml", "resources: [tls.yaml]\nnamespace: prod");
    let printed = objects(&folder.trueup("render app --job-image trueup:1").ok());
    let job = printed.iter().find(|object| label(object).starts_with("Job/")).unwrap();
    assert_eq!(job["metadata"]["namespace"], "prod");
}

#[test]
fn a_finding_names_the_file_and_line_that_the_object_came_from() {
    let empty =
        "# TLS\napiVersion: v1\nkind: Secret\nmetadata: {name: tls}\ntype: Opaque\ndata:\n  tls.crt: ''\n";
    let folder = Folder::new()
        .with("base/tls.yaml", empty)
        .with("base/kustomization.yaml", "resources: [tls.yaml]")
        .with("app/kustomization.yaml", "resources: [../base]\nnamePrefix: eu-");
    let report = folder.trueup("lint app").stdout;
    assert_has(&report, "Secret/eu-tls");
    assert_has(&report, "base/tls.yaml:7");
}

#[test]
fn a_patch_that_matches_nothing_is_a_finding() {
    let rule = trueup::rules::find("unmatched-patch").unwrap();
    let folder = Folder::new().with(
        "app/deployment.yaml",
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {}}",
    );
    let lint = |fields: &str| {
        folder.write("app/kustomization.yaml", fields);
        folder.trueup("lint app").stdout
    };
    assert_has(&lint(rule.before), "`patches[0].target` matches no object");
    assert_has(&lint(rule.before), "app/kustomization.yaml:3");
    assert_lacks(&lint(rule.after), rule.id);
    folder.write(
        "trueup.yaml",
        "defaults: {ignore: [{rule: unmatched-patch, object: Kustomization/app/*, reason: shared}]}",
    );
    assert_lacks(&lint(rule.before), rule.id);
}

#[test]
fn a_component_that_matches_in_one_place_is_no_finding() {
    let folder = files(
        &[
            WEB,
            "
== app/kustomization.yaml
resources: [with, without]
== app/with/kustomization.yaml
{resources: [../../base], components: [../../part]}
== app/without/kustomization.yaml
{configMapGenerator: [{name: a}], components: [../../part]}
== part/kustomization.yaml
kind: Component
patches: [{target: {kind: Service}, patch: '{kind: a, metadata: {name: a}}'}]",
        ]
        .concat(),
    );
    assert_lacks(&folder.trueup("lint app").stdout, "unmatched-patch");
}

#[test]
fn under_argo_cd_no_setting_leads_out_of_the_repository() {
    let folder = files(&WEB.replace("== base", "== repository/base"))
        .with("outside/kustomization.yaml", "configMapGenerator: [{name: private}]")
        .with("repository/app/trueup.yaml", "defaults: {loadRestrictor: LoadRestrictionsNone}");
    let generate = |fields: &str| {
        folder.write("repository/app/kustomization.yaml", fields);
        let mut command = folder.command(TRUEUP);
        command.args(["argocd", "generate"]).current_dir(folder.path().join("repository/app"));
        run(command.env("ARGOCD_APP_SOURCE_PATH", "app").env("ARGOCD_APP_NAME", "web"), "")
    };
    assert_has(&generate("resources: [../base/web.yaml]").ok(), "kind: Service");
    assert_has(&generate("resources: [../../outside]").fails(2), "there is no file or folder");
    assert_has(
        &generate("configMapGenerator: [{name: a, files: [../../outside/kustomization.yaml]}]").fails(2),
        "there is no file",
    );
    let local = format!("resources: ['file://{}/outside']", folder.path().display());
    assert_has(&generate(&local).fails(2), "TRUEUP_ALLOWED_URLS");
}

#[test]
fn a_config_map_that_repeats_a_password_has_none_of_it_in_its_hash() {
    let [first, second] = ["correct-horse-1", "battery-staple-2"].map(|password| {
        let folder = with_password(password);
        let generator = format!("configMapGenerator: [{{name: settings, literals: [LOGIN={password}]}}]");
        folder.write("app/kustomization.yaml", folder.read("app/kustomization.yaml") + "\n" + &generator);
        folder.trueup("render app").ok()
    });
    assert_eq!(first, second);
}

#[test]
fn a_workload_is_restarted_for_a_secret_whose_name_no_longer_changes() {
    use trueup::source::{Request, World, load};

    let folder = with_password("correct-horse");
    let request = Request { source: folder.path().join("app"), ..Request::default() };
    let release = load(&request, &mut World::default()).unwrap();
    let tied = release.ties().into_iter().map(|tie| release.objects[tie.workload].to_string());
    assert_eq!(Vec::from_iter(tied), ["Deployment/web"]);
}

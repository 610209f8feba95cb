//! Under Flux's source, kustomize and helm controllers.

use super::api::{self, core};
use super::app::{App, Renderer, Way};
use super::scenarios::{account, adoption_by_a_switch, database, for_way, install_without_trueup, scenario};
use super::stack::{Engine, on};
use crate::parts::*;

#[test]
#[ignore = "needs Flux"]
fn every_way_in() {
    on(Engine::Flux, |stack| {
        let mut scenarios: Vec<_> = [Way::Stages, Way::Patches].into_iter().flat_map(for_way).collect();
        scenarios.push(scenario("stages-hooks".to_owned(), Way::Stages, hooks_run_when_helm_runs_them));
        scenarios.push(scenario(
            "stages-moves".to_owned(),
            Way::Stages,
            nothing_that_moves_or_is_kept_is_pruned,
        ));
        scenarios.push(scenario("stages-leave".to_owned(), Way::Patches, leaving_a_helm_release));
        scenarios.push(scenario("patches-client-side".to_owned(), Way::Patches, adoption_by_a_switch));
        scenarios.push(scenario(
            "patches-order".to_owned(),
            Way::Patches,
            a_resource_goes_before_its_webhook,
        ));
        stack.run_all(scenarios, 6);
    });
}

fn hooks_run_when_helm_runs_them(app: App<'_>) {
    const SCRIPT: &str = "echo ${HOME} $$ $(date)";
    let scripted = hook("seed", "post-install").replace("image:", &format!("args: ['{SCRIPT}'], image:"));
    let nameless = hook("each", "post-install,post-upgrade").replace("  name: each", "  generateName: each-");
    let hooks =
        [scripted, hook("backup", "pre-upgrade"), hook("migrate", "post-install,pre-upgrade"), nameless]
            .concat();
    let runs = || ["seed", "backup", "migrate", "each"].map(|job| app.stack.kubelet.runs(&app.name, job));
    app.deploy(&[&account("job"), &hooks, &config_map("buckets", "names: one")], "the install");
    app.assert_stays();
    assert_eq!(runs(), [1, 0, 1, 1]);
    let seed = api::get(&format!("/apis/batch/v1/namespaces/{}/jobs/seed", app.name));
    assert_eq!(seed["spec"]["template"]["spec"]["containers"][0]["args"][0], SCRIPT);
    app.deploy(&[&account("job"), &hooks, &config_map("buckets", "names: two")], "a changed ConfigMap");
    assert_eq!(runs(), [1, 1, 2, 2]);
    app.deploy(
        &[&account("job"), &hooks.replace("job:1", "job:2"), &config_map("buckets", "names: two")],
        "a new image",
    );
    app.assert_stays();
    assert_eq!(runs(), [1, 2, 3, 3]);
}

fn nothing_that_moves_or_is_kept_is_pruned(app: App<'_>) {
    let twice = config_map("script", "a: first\n  a: second\n  day: 2024-01-02");
    let repeated = database().replace(
        "          image:",
        "          env: [{name: A, value: a}, {name: A, value: b}]\n          image:",
    );
    let idle = CLAIM.replace("name: data", "name: idle");
    app.deploy(&[DEFINITION, WIDGET, &twice, &repeated, &idle, &account("job")], "the install");
    let script = || api::get(&core(&app.name, "configmaps/script"));
    let (held, first) = (app.holdings(), script());
    assert_eq!(first["data"], serde_json::json!({"a": "second", "day": "2024-01-02"}));

    app.write(
        "chart/crds/widgets.yaml",
        &DEFINITION.replace("example.com", &format!("{}.example.com", app.name)),
    );
    let early = |object: &str| annotated(object, "helm.sh/hook: 'pre-install,pre-upgrade'");
    let hooks = [early(&twice), early(&account("job")), early(&job("migrate"))].concat();
    app.deploy(&[WIDGET, &hooks, &repeated, &idle], "a CRD and a ConfigMap that move earlier");
    app.assert_holds(&held);
    app.revert();
    app.settle("the rollback");
    app.assert_holds(&held);
    assert_eq!(script()["metadata"]["uid"], first["metadata"]["uid"]);

    app.deploy(&[DEFINITION, WIDGET, &idle], "a chart without the kept claim");
    app.assert_holds(&held);
}

fn a_resource_goes_before_its_webhook(app: App<'_>) {
    app.write(
        "chart/crds/widgets.yaml",
        &DEFINITION.replace("example.com", &format!("{}.example.com", app.name)),
    );
    let injected = webhook(WIDGETS, "Cg==") + &may_patch_webhook("operator");
    let parts = [&empty_tls(), &account("operator"), &backend("operator"), &injected, WIDGET];
    app.deploy(&parts, "the install");
    assert_eq!(
        (app.holdings().len(), &app.helm_release()["status"]["history"][0]["version"]),
        (2, &1.into())
    );
}

/// As `docs/adopting.md` has it.
fn leaving_a_helm_release(mut app: App<'_>) {
    let held = install_without_trueup(&app, Renderer::Helm);
    let release = std::fs::read_to_string(app.folder().join("out/release.yaml")).unwrap();
    app.write("out/release.yaml", &release.replace("\nspec:\n", "\nspec:\n  suspend: true\n"));
    app.commit();
    app.refresh("normal");
    super::stack::until("it is suspended", || {
        super::stack::require(app.helm_release()["spec"]["suspend"] == true, "it is not")
    });
    std::fs::remove_dir_all(app.folder().join("out")).unwrap();
    app.way = Way::Stages;
    app.write("chart/templates/seed.yaml", &(account("job") + &hook("seed", "post-install")));
    let source = format!("--job-image {} --flux-source GitRepository/{}", super::stack::JOB_IMAGE, app.name);
    app.trueup("render", &format!("{source} --output-dir out")).ok();
    app.run("kubectl", "apply -k out/installed").ok();
    app.publish(Renderer::Trueup);
    app.settle("the switch to stages");
    app.assert_holds(&held);
    app.assert_trusted();
    assert_eq!((app.helm_release().is_null(), app.stack.kubelet.runs(&app.name, "seed")), (true, 0));
}

//! Installs and upgrades real charts. `TRUEUP_TEST_CHARTS` names a folder that holds one folder a chart.

use std::path::PathBuf;

use super::api::{self, core, name, text};
use super::app::{App, Renderer, Way};
use super::stack::{Engine, Scenario, Stack, on};
use crate::support::objects;

#[test]
#[ignore = "needs Argo CD, and charts"]
fn under_argocd() {
    on(Engine::Argocd, |stack| stack.run_all(scenarios(Way::AsHelm), 5));
}

#[test]
#[ignore = "needs Flux, and charts"]
fn under_flux() {
    on(Engine::Flux, |stack| stack.run_all(scenarios(Way::Stages), 5));
}

fn scenarios(way: Way) -> Vec<Scenario<'static>> {
    let folder = std::env::var("TRUEUP_TEST_CHARTS").expect("TRUEUP_TEST_CHARTS names a folder of charts");
    let mut charts: Vec<PathBuf> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    charts.sort();
    let scenario = |chart: PathBuf| -> Scenario<'static> {
        let name = chart.file_name().unwrap().to_str().unwrap().to_owned();
        (
            name.clone(),
            Box::new(move |stack: &Stack<'_>| install_and_upgrade(App::new(stack, way, &name), &chart)),
        )
    };
    charts.into_iter().map(scenario).collect()
}

fn install_and_upgrade(mut app: App<'_>, chart: &std::path::Path) {
    app.run("cp", &format!("-rL {}/. chart", chart.display())).ok();
    // The repository is the test's own, so the charts' static Secrets may go into it.
    app.flags = "--render-sensitive --kube-version 1.34.3".to_owned();
    let by_helm =
        objects(&app.run("helm", &format!("template {0} chart -n {0} --skip-tests", app.name)).ok());
    let secrets =
        by_helm.iter().filter(|object| object["kind"] == "Secret").map(|secret| name(secret).to_owned());
    app.stack.kubelet.rendered_secrets.lock().unwrap().insert(app.name.clone(), secrets.collect());
    app.publish(Renderer::Trueup);
    app.settle("the install");
    let held = app.holdings();

    let metadata = std::fs::read_to_string(app.folder().join("chart/Chart.yaml")).unwrap();
    let mut metadata = objects(&metadata).remove(0);
    metadata["version"] = format!("{}-next", text(&metadata["version"])).into();
    app.write("chart/Chart.yaml", &trueup::yaml::write_json(&metadata));
    app.write("chart/templates/next.yaml", &crate::parts::config_map("next", "a: b"));
    app.publish(Renderer::Trueup);
    app.settle("the upgrade");
    assert!(api::get(&core(&app.name, "configmaps/next")).is_object());
    app.assert_holds(&held);
    app.assert_stays();
    if !app.is_argocd() {
        app.suspend();
    }
}

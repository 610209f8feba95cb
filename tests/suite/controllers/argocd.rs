//! Under Argo CD's application controller, repo-server and plugin server.

use super::api::{self, core};
use super::app::{App, Renderer, Way};
use super::scenarios::{account, database, for_way, install_without_trueup, scenario};
use super::stack::{Engine, Stack, on, require, until};
use crate::parts::*;

#[test]
#[ignore = "needs Argo CD"]
fn every_way_in() {
    on(Engine::Argocd, |stack| {
        let mut scenarios: Vec<_> =
            [Way::AsHelm, Way::Plugin, Way::Rendered].into_iter().flat_map(for_way).collect();
        scenarios.push(scenario("ashelm-waits".to_owned(), Way::AsHelm, what_waits_holds_back_no_wave));
        scenarios.push(scenario("ashelm-odd".to_owned(), Way::AsHelm, what_helm_installs_and_keeps));
        scenarios.retain(|(name, _)| !is_adoption(name));
        stack.run_all(scenarios, 4);
    });
}

fn is_adoption(name: &str) -> bool {
    name.ends_with("-adopt") || name.ends_with("-switch")
}

#[test]
#[ignore = "needs Argo CD"]
fn every_way_takes_over_a_running_app() {
    on(Engine::Argocd, |stack| {
        let mut scenarios: Vec<_> =
            [Way::AsHelm, Way::Plugin, Way::Rendered].into_iter().flat_map(for_way).collect();
        scenarios.retain(|(name, _)| is_adoption(name));
        scenarios.iter().for_each(|(name, _)| define_widgets(stack, name));
        stack.run_all(scenarios, 3);
    });
}

#[test]
#[ignore = "needs Argo CD"]
fn the_servers_switch_goes_on_under_a_running_app() {
    on(Engine::Argocd, |stack| {
        let app = App::new(stack, Way::AsHelm, "server");
        define_widgets(stack, "server");
        let held = install_without_trueup(&app, Renderer::ServerDefault);
        stack.restart_repo_server("true");
        app.refresh("hard");
        until("a Job has run", || require(stack.kubelet.runs("server", "") > 0, "none has"));
        app.settle("the self-heal");
        app.assert_holds(&held);
        app.assert_trusted();
        app.assert_stays();
    });
}

/// Each new kind in the cluster has Argo CD render again, and plain Helm then makes new certificates.
fn define_widgets(stack: &Stack<'_>, release: &str) {
    let converted = conversion("").replace("name: v2", "name: v1alpha1");
    let definition = DEFINITION.to_owned() + converted.split("  conversion:").next().unwrap();
    stack.cluster.apply(&definition.replace("example.com", &format!("{release}.example.com"))).ok();
}

/// No load balancer ever comes, and a claim is bound only once its pod starts.
fn what_waits_holds_back_no_wave(app: App<'_>) {
    let only_here = webhook(PODS, GENERATED_BUNDLE)
        + "    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace }} }}\n"
        + "    objectSelector: {matchLabels: {app: db}}\n";
    let balancer = "---\napiVersion: v1\nkind: Service\nmetadata:\n  name: front\nspec: {type: LoadBalancer, selector: {app: db}, ports: [{port: 80}]}\n";
    app.use_chart(&[
        &generated_tls(),
        &account("operator"),
        &backend("operator"),
        &only_here,
        &database(),
        balancer,
    ]);
    app.publish(Renderer::Trueup);
    until("the database runs", || {
        let status = &api::get(&format!("/apis/apps/v1/namespaces/{}/deployments/db", app.name))["status"];
        require(status["readyReplicas"] == 1, format!("{:?}", app.state("")))
    });
    let address = serde_json::json!({"status": {"loadBalancer": {"ingress": [{"ip": "10.78.255.1"}]}}});
    api::patch(&core(&app.name, "services/front/status"), &address);
    app.settle("the install");
}

fn what_helm_installs_and_keeps(app: App<'_>) {
    let long = format!("          description: {}\n", "long ".repeat(60_000));
    let definition =
        (DEFINITION.to_owned() + &long).replace("example.com", &format!("{}.example.com", app.name));
    app.write("chart/crds/widgets.yaml", &definition);
    let other = format!("---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: {}-other\n", app.name);
    let elsewhere = secret("token", "data: {a: {{ randAlphaNum 9 | b64enc | quote }} }")
        .replace("  name: token", &format!("  name: token\n  namespace: {}-other", app.name));
    let seed = job("seed").replace("Finished: 60", "Finished: 1");
    let settings =
        |level: &str| annotated(&config_map("settings", level), "helm.sh/hook: 'pre-install,pre-upgrade'");
    let always = [other, elsewhere, account("job"), seed].concat();
    app.deploy(&[&always, &database(), &settings("level: info"), WIDGET], "the install");
    assert!(api::get(&core(&format!("{}-other", app.name), "secrets/token")).is_object());
    app.assert_stays();

    app.deploy(&[&always, &database(), &settings("level: debug"), WIDGET], "a change to a hook alone");
    assert_eq!(api::get(&core(&app.name, "configmaps/settings"))["data"]["level"], "debug");

    let held = app.holdings();
    std::fs::remove_dir_all(app.folder().join("chart/crds")).unwrap();
    let widget =
        format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{}.example.com", app.name);
    app.deploy(&[&always], "a chart without the claim and the CRD");
    assert!(api::get(&widget).is_object());
    app.assert_holds(&Vec::from_iter(held.into_iter().filter(|(name, _)| name != "first")));
}

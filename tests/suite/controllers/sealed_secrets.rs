//! Under the real Sealed Secrets controller, with each engine.

use serde_json::json;

use super::api::{self, core};
use super::app::{App, Renderer, Way};
use super::scenarios::{account, scenario};
use super::stack::{Engine, Stack, on, require, until};
use crate::parts::{deployment, secret};
use crate::sealing::{CONTROLLER, FOR_CONTROLLER};
use crate::sops::fixture;

#[test]
#[ignore = "needs Argo CD and the Sealed Secrets controller"]
fn under_argocd() {
    on(Engine::Argocd, |stack| run(stack, Way::Rendered));
}

#[test]
#[ignore = "needs Flux and the Sealed Secrets controller"]
fn under_flux() {
    on(Engine::Flux, |stack| run(stack, Way::Stages));
}

fn run(stack: &Stack<'_>, way: Way) {
    let key = json!({
        "metadata": {"name": "key", "labels": {"sealedsecrets.bitnami.com/sealed-secrets-key": "active"}},
        "type": "kubernetes.io/tls",
        "stringData": {"tls.crt": CONTROLLER.certificate, "tls.key": CONTROLLER.key},
    });
    api::send("POST", &core("kube-system", "secrets"), &key);
    stack.start_sealed_secrets();
    // With this identity a render can tell which Secrets are unchanged.
    stack.cluster.folder.write(".config/sops/age/keys.txt", fixture("first.agekey"));
    let scenarios = vec![
        scenario("sealed-install".to_owned(), way, |app| lives(app, None)),
        scenario("sealed-switch".to_owned(), way, |app| lives(app, Some(Renderer::Helm))),
    ];
    stack.run_all(scenarios, 2);
}

/// One Secret is all given, and one has a generated key too.
fn lives(mut app: App<'_>, installed_by: Option<Renderer>) {
    let own = secret("own", "stringData: {password: {{ .Values.password }} }");
    let mixed =
        secret("mixed", "stringData: {password: {{ .Values.password }}, token: {{ randAlphaNum 20 }} }");
    let pods = account("web") + &deployment("web", "own");
    let passwords = |app: &App<'_>| ["own", "mixed"].map(|name| app.secret(name, "password"));
    app.write("cert.pem", &CONTROLLER.certificate);
    app.write("values.yaml", "password: first-password");
    app.use_chart(&[&own, &mixed, &pods]);
    let mut held = Vec::new();
    if let Some(renderer) = installed_by {
        app.flags = "-f values.yaml".to_owned();
        app.publish(renderer);
        app.settle("the install without trueup");
        held = app.holdings();
    }
    app.flags = format!("{FOR_CONTROLLER} -f values.yaml");
    app.deploy(&[&own, &mixed, &pods], "the sealed render");
    assert_eq!(passwords(&app), ["first-password"; 2]);
    app.assert_holds(&held);

    let (token, first) = (app.secret("mixed", "token"), app.pod_template("web"));
    app.deploy(&[&own, &mixed, &pods], "the same again");
    assert_eq!(app.pod_template("web"), first);

    app.write("values.yaml", "password: other-password");
    app.deploy(&[&own, &mixed, &pods], "a new password");
    assert_eq!(passwords(&app), ["other-password"; 2]);
    assert_eq!(app.secret("mixed", "token"), token);
    assert_ne!(app.pod_template("web"), first);
    app.assert_stays();

    let (held, path) = (app.holdings(), core(&app.name, "secrets/own"));
    api::delete(&path);
    until("the Secret is back", || require(api::get(&path).is_object(), "it is not"));
    app.deploy(&[&mixed, &account("web")], "a chart without the Secret");
    app.assert_stays();
    app.assert_holds(&held);
}

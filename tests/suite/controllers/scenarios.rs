//! What every way in has to survive.

use serde_json::json;

use super::api::{self, core};
use super::app::{App, Renderer, Way};
use super::stack::{JOB_IMAGE, Scenario, Stack, require, until};
use crate::parts::*;
use crate::support::{TRUEUP, assert_has};

pub fn account(name: &str) -> String {
    format!("---\napiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: {name}\n")
}

/// A Deployment that mounts a generated password and a claim.
pub fn database() -> String {
    let mounts_claim = "        - {name: data, persistentVolumeClaim: {claimName: data}}\n";
    [
        &secret("db", "data: {password: {{ randAlphaNum 20 | b64enc | quote }} }"),
        &account("db"),
        &deployment("db", "db"),
        mounts_claim,
        &annotated(CLAIM, "helm.sh/resource-policy: keep"),
    ]
    .concat()
}

/// Generated certificates, a webhook and a conversion that they serve, and a resource that meets both.
fn operator() -> String {
    // The second version must not be the preferred one, or every controller's cache would wait for the backend.
    let converted = conversion(GENERATED_BUNDLE).replace("name: v2", "name: v1alpha1");
    let parts = [&generated_tls(), &account("operator"), &backend("operator"), DEFINITION, &converted];
    parts.concat() + &webhook(WIDGETS, GENERATED_BUNDLE) + WIDGET
}

/// A pod that writes its certificate into a Secret that the chart leaves empty.
fn self_signing() -> String {
    empty_tls().replace("operator", "metrics") + &account("metrics") + &deployment("metrics", "metrics-tls")
}

impl App<'_> {
    /// What is not namespaced gets the release's name, as other releases share the cluster.
    pub fn use_chart(&self, parts: &[&str]) {
        let own = parts.concat().replace("example.com", &format!("{}.example.com", self.name));
        let own = own.replace(
            "Configuration\nmetadata:\n  name: operator",
            &format!("Configuration\nmetadata:\n  name: {}", self.name),
        );
        self.write("chart/templates/all.yaml", &own);
        let version = trueup::engine::short_digest(&own);
        self.write("chart/Chart.yaml", &format!("apiVersion: v2\nname: chart\nversion: 1.0.0-v{version}\n"));
    }

    pub fn deploy(&self, parts: &[&str], what: &str) {
        self.use_chart(parts);
        self.publish(Renderer::Trueup);
        self.settle(what);
    }

    fn add_widget(&self) {
        let widget = WIDGET.replace("example.com", &format!("{}.example.com", self.name));
        until("the resource is taken", || {
            let done = self.stack.cluster.kubectl_with(&format!("apply -n {} -f -", self.name), &widget);
            require(done.status == 0, done.stderr)
        });
    }

    fn webhook_path(&self) -> String {
        format!("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{}", self.name)
    }

    /// The API server trusts the backend, as a webhook and as a conversion.
    pub fn answers(&self) -> Result<(), String> {
        let widgets =
            |version: &str| format!("/apis/{0}.example.com/{version}/namespaces/{0}/widgets", self.name);
        let probe = json!({"apiVersion": format!("{}.example.com/v1", self.name), "kind": "Widget", "metadata": {"name": "probe"}});
        require(api::get(&self.webhook_path())["webhooks"][0]["rules"].is_array(), "there is no webhook")?;
        require(
            api::send("POST", &(widgets("v1") + "?dryRun=All"), &probe).is_object(),
            "the webhook fails",
        )?;
        require(api::get(&(widgets("v1alpha1") + "/first")).is_object(), "the conversion fails")
    }

    /// The caBundle is there at once. The backend may take a moment, as its pods have rolled.
    pub fn assert_trusted(&self) {
        assert!(api::get(&self.webhook_path())["webhooks"][0]["clientConfig"]["caBundle"].is_string());
        until("the backend answers", || self.answers());
    }

    /// What `diff` says would change, less the objects that go with trueup's Jobs.
    fn foreseen(&self) -> Vec<String> {
        let report = self.trueup("diff", &format!("--job-image {JOB_IMAGE} --format json"));
        let report: serde_json::Value =
            serde_json::from_str(&report.stdout).unwrap_or_else(|_| panic!("{report:?}"));
        assert_eq!(report["dangers"], json!([]), "{report}");
        let line = |change: &serde_json::Value| {
            let object = &change["object"];
            format!(
                "{} {}/{}",
                api::text(&change["action"]),
                api::text(&object["kind"]),
                api::text(&object["name"])
            )
        };
        let mut lines: Vec<String> = api::items(&report["changes"]).iter().map(line).collect();
        lines.retain(|line| !line.contains("-trueup-"));
        lines.sort();
        lines
    }
}

pub fn scenario(name: String, way: Way, test: fn(App<'_>)) -> Scenario<'static> {
    (name.clone(), Box::new(move |stack: &Stack<'_>| test(App::new(stack, way, &name))))
}

pub fn for_way(way: Way) -> Vec<Scenario<'static>> {
    let named = |name: &str| format!("{}-{name}", format!("{way:?}").to_lowercase());
    vec![
        scenario(named("life"), way, life),
        scenario(named("adopt"), way, adoption_by_the_docs),
        scenario(named("switch"), way, adoption_by_a_switch),
        scenario(named("mend"), way, failed_jobs),
        scenario(named("rotate"), way, rotation),
    ]
}

/// The five failures, through an install, an upgrade, a rollback, two deletions and an uninstall.
fn life(mut app: App<'_>) {
    let (chart, old) = ([operator(), database(), self_signing()].concat(), config_map("old", "a: b"));
    // Helm cannot install a CRD from its templates along with a resource of that kind.
    let chart = if app.way == Way::Patches { chart.replace(WIDGET, "") } else { chart };
    app.deploy(&[&chart, &old], "the install");
    if app.way == Way::Patches {
        app.add_widget();
    }
    until("the backend answers", || app.answers());
    let held = app.holdings();
    assert_eq!(held.len(), 5, "{held:?}");
    app.assert_stays();

    let next = [chart.replace("operator:1", "operator:2"), config_map("new", "a: b")].concat();
    if app.way != Way::Patches {
        assert_eq!(app.foreseen(), [""; 0]);
        app.use_chart(&[&next]);
        assert_eq!(
            app.foreseen(),
            ["configured Deployment/operator", "created ConfigMap/new", "deleted ConfigMap/old"]
        );
    }
    app.deploy(&[&next], "the upgrade");
    let exists = |name: &str| api::get(&core(&app.name, &format!("configmaps/{name}"))).is_object();
    assert_eq!((exists("old"), exists("new")), (false, true));
    app.assert_holds(&held);
    until("the backend answers", || app.answers());

    app.revert();
    app.settle("the rollback");
    assert_eq!((exists("old"), exists("new")), (true, false));
    app.assert_holds(&held);

    let secret = core(&app.name, "secrets/db");
    api::delete(&secret);
    // Argo CD would look by itself within its three minutes.
    std::thread::sleep(std::time::Duration::from_secs(5));
    app.refresh("normal");
    until("the Secret is back", || require(api::get(&secret).is_object(), "it is not"));
    app.settle("a deleted Secret");
    api::delete(&app.webhook_path());
    until("the webhook is back", || app.answers());
    app.settle("a deleted webhook");
    app.assert_holds(&held);

    app.uninstall();
    let mut lasting = held;
    lasting.retain(|(name, _)| name != "first");
    app.assert_holds(&lasting);
    if app.way != Way::Patches {
        until("the webhook is gone", || require(api::get(&app.webhook_path()).is_null(), "it is not"));
    }
}

/// Installs with plain Helm's output, and returns what must not be lost.
pub fn install_without_trueup(app: &App<'_>, renderer: Renderer) -> Vec<(String, serde_json::Value)> {
    // Plain Helm cannot install the resource along with its webhook, so it is made by hand.
    app.use_chart(&[&operator().replace(WIDGET, ""), &database()]);
    app.publish(renderer);
    app.settle("the install without trueup");
    app.add_widget();
    until("the backend answers", || app.answers());
    app.holdings()
}

fn adoption_by_the_docs(app: App<'_>) {
    let held = install_without_trueup(&app, Renderer::Helm);
    if app.is_argocd() {
        let pause = json!({"spec": {"syncPolicy": {"automated": null}}});
        api::patch(
            &format!("/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/{}", app.name),
            &pause,
        );
    }
    assert_has(&app.trueup("bootstrap", "").transcript(), "against pruning");
    if app.way != Way::Patches {
        assert!(app.foreseen().iter().all(|change| !change.starts_with("deleted")));
    }
    take_over(&app, &held);
}

pub fn adoption_by_a_switch(app: App<'_>) {
    let held = install_without_trueup(&app, Renderer::Helm);
    take_over(&app, &held);
}

fn take_over(app: &App<'_>, held: &[(String, serde_json::Value)]) {
    app.publish(Renderer::Trueup);
    app.settle("the switch to trueup");
    app.assert_holds(held);
    app.assert_trusted();
    app.assert_stays();
}

/// First trueup's own Job fails for a while, and then the chart's until a commit mends it.
fn failed_jobs(app: App<'_>) {
    let kubelet = &app.stack.kubelet;
    let early = |object: &str, weight: i32| {
        annotated(
            object,
            &format!("helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '{weight}'"),
        )
    };
    let migration = early(&job("migrate").replace("spec:\n  ttl", "spec:\n  backoffLimit: 0\n  ttl"), 0);
    let chart = [database(), early(&account("job"), -1), migration].concat();
    kubelet.outages.lock().unwrap().insert(app.name.clone());
    app.use_chart(&[&chart.replace("job:1", "broken:1")]);
    app.publish(Renderer::Trueup);
    until("trueup's Job has started", || {
        require(!api::list(&core(&app.name, "pods")).is_empty(), "it has not")
    });
    std::thread::sleep(std::time::Duration::from_secs(45));
    kubelet.outages.lock().unwrap().remove(&app.name);
    until("the chart's Job has failed", || require(kubelet.runs(&app.name, "migrate") > 0, "it has not"));
    assert!(app.state(&app.revision()).is_err());
    app.deploy(&[&chart], "the mended Job");
    assert_eq!(app.holdings().len(), 2);
}

/// The engine must neither put the old value back, nor undo the roll of the pods.
fn rotation(app: App<'_>) {
    let digest = "  template:\n    metadata:\n      annotations: {checksum/secret: {{ randAlphaNum 9 | sha256sum }} }\n";
    let chart = database().replace("  template:\n    metadata:\n", digest);
    app.deploy(&[&chart], "the install");
    let before = (app.secret("db", "password"), app.pod_template("db"));
    app.run(TRUEUP, &format!("rotate {0} db/password -n {0} --yes", app.name)).ok();
    let after = (app.secret("db", "password"), app.pod_template("db"));
    assert!(after.0 != before.0 && after.1 != before.1, "{after:?}");
    app.assert_stays();
    app.deploy(&[&chart, &config_map("new", "a: b")], "the next sync");
    assert_eq!(app.secret("db", "password"), after.0);
    assert_ne!(app.pod_template("db"), before.1);
}

//! Sealed, encrypted and borrowed Secrets on a real API server.

use serde_json::json;

use super::node::run_job;
use super::server::{Cluster, isolated};
use crate::parts::secret;
use crate::sealing::{CONTROLLER, FOR_CONTROLLER, unsealed};
use crate::sops::{PASSWORD, fixture};
use crate::support::{assert_has, label, objects};

/// Applies a render and runs its bootstrap Job, with a stand-in for the Sealed Secrets controller's work on the recipe.
fn sync(cluster: &Cluster, flags: &str, more: &[&str]) -> crate::support::Run {
    let mut job = None;
    for mut object in objects(&cluster.render(&format!("--job-image trueup {flags}"))) {
        if object["kind"] == "SealedSecret" && label(&object).contains("-trueup-") {
            object = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": object["metadata"], "stringData": unsealed(&object) });
        }
        if object["kind"] == "Job" {
            job = Some(object);
        } else if object["kind"] != "SealedSecret" {
            cluster.apply(&object.to_string()).ok();
        }
    }
    run_job(cluster, &job.unwrap(), more)
}

#[test]
#[ignore = "needs a cluster"]
fn each_route_ends_in_the_right_secret() {
    isolated(|cluster| {
        cluster.folder.write("cert.pem", &CONTROLLER.certificate);
        for scenario in [
            a_running_secret_is_handed_over,
            a_sealed_recipe_is_followed,
            a_borrowed_value_is_awaited,
            ciphertext_is_never_written,
        ] {
            cluster.clear();
            scenario(cluster);
        }
    });
}

fn a_running_secret_is_handed_over(cluster: &Cluster) {
    cluster.use_chart(&[&secret("db", "stringData: {password: {{ .Values.password }} }")]);
    let flags = format!("{FOR_CONTROLLER} --set password=new-password");
    let by_job = || drop(sync(cluster, &flags, &[]).ok());
    let by_command = || drop(cluster.bootstrap(&format!("{flags} --protect-only")));
    for hand_over in [&by_job as &dyn Fn(), &by_command] {
        cluster.kubectl("delete secret db --ignore-not-found").ok();
        cluster.kubectl("create secret generic db --from-literal password=live-password").ok();
        hand_over();
        let marks = &cluster.get("secret/db")["metadata"]["annotations"];
        assert_eq!(marks["sealedsecrets.bitnami.com/managed"], "true");
        assert_eq!(marks["helm.sh/resource-policy"], "keep");
        assert_eq!(cluster.secret("db", "password"), "live-password");
    }
}

const MIXED: &str = "stringData:
  {{- $token := randAlphaNum 20 }}
  token: {{ $token }}
  url: {{ printf `db://app:%s@db/%s` (urlquery .Values.password) $token | quote }}";

fn a_sealed_recipe_is_followed(cluster: &Cluster) {
    cluster.use_chart(&[&secret("db", MIXED)]);
    sync(cluster, &format!("{FOR_CONTROLLER} --set password=first-password"), &[]).ok();
    let token = cluster.secret("db", "token");
    assert_eq!(cluster.secret("db", "url"), format!("db://app:first-password@db/{token}"));
    sync(cluster, &format!("{FOR_CONTROLLER} --set password=other-password"), &[]).ok();
    assert_eq!(cluster.secret("db", "url"), format!("db://app:other-password@db/{token}"));
}

fn a_borrowed_value_is_awaited(cluster: &Cluster) {
    cluster.use_chart(&[&secret("db", MIXED)]);
    let flags = "--public-chart --set-secret password=vault/password";
    let early = sync(cluster, flags, &["--timeout=1s"]);
    assert_ne!(early.status, 0);
    assert_has(&early.stderr, "vault");
    for (password, escaped) in [("p@ss word", "p%40ss+word"), ("changed", "changed")] {
        cluster.apply(&secret("vault", &format!("stringData: {{password: '{password}'}}"))).ok();
        sync(cluster, flags, &[]).ok();
        assert_eq!(
            cluster.secret("db", "url"),
            format!("db://app:{escaped}@db/{}", cluster.secret("db", "token"))
        );
    }
}

fn ciphertext_is_never_written(cluster: &Cluster) {
    let folder = &cluster.folder;
    cluster.use_chart(&[&secret("app", "stringData: {password: {{ .Values.password }} }")]);
    folder.write("enc.yaml", fixture("password-only.yaml"));
    folder.write("secret.yaml", fixture("secret.yaml"));
    for (name, source) in [("app", "app -f enc.yaml"), ("db", "secret.yaml")] {
        let command = format!("bootstrap {name} {source} -n apps");
        assert_has(&folder.trueup(&command).fails(2), "there is no key for it");
        assert!(cluster.get(&format!("secret/{name}")).is_null());
        folder.trueup_with_key(&command).ok();
        assert_eq!(cluster.secret(name, "password"), PASSWORD);
    }
    let diff = folder.trueup("diff app app -f enc.yaml -n apps");
    assert_eq!(diff.status, 0, "{}", diff.stdout);
    assert_has(&(diff.stdout + &diff.stderr), "placeholders stand in");
}

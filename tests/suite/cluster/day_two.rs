//! The commands that work from the state, and the CronJob.

use serde_json::{Value as Json, json};
use trueup::pki;

use super::backend::Backend;
use super::certificates::use_generated_chart;
use super::node::{run_job, token_of};
use super::server::{Cluster, eventually};
use crate::parts::*;
use crate::support::{Run, assert_has, assert_lacks, find, objects};

pub fn day_two(cluster: &Cluster, verb: &str, arguments: &str) -> Run {
    cluster.folder.trueup(&format!("{verb} demo {arguments} -n apps"))
}

/// Applies only what trueup adds to a render, and runs the bootstrap Job once its rights have taken effect.
pub fn run_bootstrap_job(cluster: &Cluster, flags: &str) -> Run {
    let rendered = objects(&cluster.render(&format!("--job-image trueup --render-sensitive {flags}")));
    let ours = rendered.iter().filter(|object| object["metadata"]["labels"]["trueup/job"] == "bootstrap");
    let (jobs, support): (Vec<&Json>, Vec<&Json>) = ours.partition(|object| object["kind"] == "Job");
    cluster.apply(&json!({ "apiVersion": "v1", "kind": "List", "items": support }).to_string()).ok();
    let mut run = None;
    eventually("the Job has its rights", || {
        !run.insert(run_job(cluster, jobs[0], &[])).stderr.contains("forbidden")
    });
    run.unwrap()
}

fn generation(cluster: &Cluster, workload: &str) -> u64 {
    cluster.get(&format!("deployment/{workload}"))["metadata"]["generation"].as_u64().unwrap()
}

fn use_database_chart(cluster: &Cluster) {
    let keys = "stringData:\n  password: {{ $password }}\n  url: 'db://app:{{ $password }}@db'\n  token: {{ .Values.token }}";
    cluster.use_chart(&[
        "{{ $password := randAlphaNum 16 }}\n",
        &secret("db", keys),
        &deployment("app", "db"),
    ]);
    cluster.folder.write("app/values.yaml", "token: first-given-token");
}

cluster_test! { fn a_password_is_rotated_restored_and_forgotten(cluster) {
    use_database_chart(cluster);
    cluster.bootstrap("");
    cluster.apply(&cluster.render("")).ok();
    let first = cluster.secret("db", "password");
    assert_has(&cluster.trueup("bootstrap", "--overwrite db/password").fails(1), "trueup rotate");
    assert_has(&day_two(cluster, "rotate", "db/token").fails(1), "change it in the values");
    assert_has(&day_two(cluster, "rotate", "db/pasword").fails(2), "did you mean db/password?");
    assert_has(&day_two(cluster, "rotate", "db/password --dry-run").ok(), "would roll deployments/app");
    assert_eq!((cluster.secret("db", "password"), generation(cluster, "app")), (first.clone(), 1));

    let mut said = day_two(cluster, "rotate", "db/password").transcript();
    assert_has(&said, "a database or encrypted data may still need");
    let second = cluster.secret("db", "password");
    assert_ne!(second, first);
    assert_eq!((cluster.secret("db", "url"), generation(cluster, "app")), (format!("db://app:{second}@db"), 2));
    for apply in ["apply -f -", "apply --server-side -f -"] {
        cluster.kubectl_with(apply, &cluster.render("")).ok();
        assert!(cluster.get("deployment/app")["spec"]["template"]["metadata"]["annotations"]["trueup/rolled-at"].is_string());
    }
    assert_has(&cluster.bootstrap(""), "nothing to write");

    let status: Json = day_two(cluster, "status", "--format json").ok().parse().unwrap();
    let password = &status["releases"][0]["secrets"][0]["keys"][0];
    assert_eq!([&password["class"], &password["writer"], &password["earlier"][0]["writer"]], ["generated", "rotate", "bootstrap"]);
    said += &(status.to_string() + &cluster.folder.trueup("status -A").transcript());
    assert_has(&day_two(cluster, "restore", "db/password --to 2").fails(1), "up to number 1");
    said += &day_two(cluster, "restore", "db/password").transcript();
    assert_eq!(cluster.secret("db", "url"), format!("db://app:{first}@db"));

    let state = || cluster.get("secret/demo-trueup-state")["data"].as_object().unwrap().values().map(super::server::decoded).collect::<String>();
    day_two(cluster, "forget", "db/password --dry-run").ok();
    assert_has(&state(), &second);
    said += &day_two(cluster, "forget", "db/password").transcript();
    assert_has(&said, "drop 1 old value of db/url");
    crate::leaks::assert_hidden(&second, &state(), "the state");
    for value in [first.as_str(), &second, "first-given-token"] {
        crate::leaks::assert_hidden(value, &said, "a day-two command");
    }
    assert_has(&cluster.bootstrap(""), "nothing to write");
}}

cluster_test! { fn what_a_job_keeps_or_cannot_do_outlives_it(cluster) {
    use_database_chart(cluster);
    run_bootstrap_job(cluster, "").ok();
    day_two(cluster, "status", "").ok();
    cluster.patch("secret/db", &json!({"stringData": {"token": "by-hand"}})).ok();
    run_bootstrap_job(cluster, "").ok();
    let status = day_two(cluster, "status", "");
    assert_eq!(status.status, 1);
    assert_has(&status.stdout, "to do: kept db/token");
    assert_has(&cluster.kubectl("get events").ok(), "kept db/token");

    cluster.folder.write("app/templates/bad.yaml", secret("bad", "type: kubernetes.io/tls\nstringData: {a: ''}"));
    run_bootstrap_job(cluster, "").fails(2);
    assert_has(&day_two(cluster, "status", "").stdout, "the last Job failed: cannot write secrets/bad");
    assert_has(&cluster.kubectl("get events").ok(), "BootstrapFailed");
    cluster.folder.write("app/templates/bad.yaml", "");
    run_bootstrap_job(cluster, "--set token=by-hand").ok();
    day_two(cluster, "status", "").ok();
}}

cluster_test! { fn the_cron_job_renews_a_certificate_and_retires_a_ca(cluster) {
    use_generated_chart(cluster);
    let chart = cluster.folder.read("app/templates/all.yaml");
    cluster.folder.write("app/templates/all.yaml", chart.replace(" 365 ", " 0 "));
    cluster.bootstrap("");
    let rendered = cluster.render("--job-image trueup");
    cluster.apply(&rendered).ok();
    assert_lacks(&find(&rendered, "Role/demo-trueup-renew").to_string(), "create");
    let job = cluster.get("cronjob/demo-trueup-renew")["spec"]["jobTemplate"].clone();
    let words = job["spec"]["template"]["spec"]["containers"][0]["command"].as_array().unwrap()[1..].iter();
    let line = words.map(|word| format!("{} ", word.as_str().unwrap())).collect::<String>() + "--kube-token " + &token_of(cluster, &job);
    let (worn, bundle) = (cluster.secret("operator-tls", "tls.crt"), cluster.bundle());
    eventually("the CronJob has its rights", || cluster.folder.trueup(&line).status == 0);
    assert_ne!(cluster.secret("operator-tls", "tls.crt"), worn);
    assert_eq!((cluster.bundle(), generation(cluster, "operator")), (bundle, 2));

    cluster.folder.write("app/templates/all.yaml", chart);
    cluster.bootstrap("");
    let old_backend = Backend::serving(cluster);
    assert_lacks(&day_two(cluster, "rotate", "operator-tls/tls.crt --ca").transcript(), "database");
    let authorities = || pki::certificates(cluster.bundle().as_bytes()).len();
    assert_has(&cluster.folder.trueup(&line).transcript(), "nothing to renew");
    assert_eq!(authorities(), 2);
    old_backend.assert_called(cluster);
    drop(old_backend);
    let status = json!({"status": {"observedGeneration": generation(cluster, "operator"), "replicas": 1, "updatedReplicas": 1}});
    cluster.patch("deployment/operator --subresource status", &status).ok();
    cluster.folder.trueup(&line).ok();
    assert_eq!(authorities(), 1);
    Backend::serving(cluster).assert_called(cluster);
}}

cluster_test! { fn prune_deletes_only_what_nothing_needs_and_keeps_copies(cluster) {
    let generated = |name: &str| secret(name, "stringData: {password: {{ randAlphaNum 16 }} }");
    let claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n";
    let lasting = [generated("db"), deployment("app", "db"), claim.to_owned()].concat();
    let kept = annotated(&generated("kept"), "helm.sh/resource-policy: keep");
    cluster.use_chart(&[&lasting, &kept, &["dropped", "ingress", "resource", "theirs"].map(generated).concat()]);
    cluster.bootstrap("");
    cluster.use_chart(&[&lasting]);
    cluster.bootstrap("");
    cluster.apply(&(cluster.render("") + DEFINITION)).ok();
    cluster.kubectl("create ingress web --rule example.com/=web:80,tls=ingress").ok();
    eventually("a Widget exists", || cluster.apply(&format!("{WIDGET}spec: {{login: resource}}")).status == 0);
    cluster.kubectl("annotate --overwrite secret theirs trueup/release=apps/other").ok();
    let names = || cluster.kubectl("get secrets -o jsonpath={..metadata.name}").ok();
    let [dropped, password] = ["dropped", "db"].map(|name| cluster.secret(name, "password"));

    assert_has(&day_two(cluster, "status", "").stdout, "the release no longer has Secret/dropped");
    assert_eq!(day_two(cluster, "prune", "--dry-run").ok(), "would delete secrets/dropped in apps\n");
    assert_eq!(day_two(cluster, "prune", "").status, 1);
    assert_has(&day_two(cluster, "prune", "--yes").transcript(), "as Ingress/web names it");
    assert_eq!(names(), "db demo-trueup-state ingress kept resource theirs");
    day_two(cluster, "restore", "dropped/password").ok();
    assert_eq!(cluster.secret("dropped", "password"), dropped);

    cluster.kubectl("delete deployment/app ingress/web widget/first").ok();
    assert_has(&day_two(cluster, "prune", "--yes --delete-state").fails(1), "persistentvolumeclaims/data");
    day_two(cluster, "prune", "--yes").ok();
    assert_eq!(names(), "demo-trueup-state kept theirs");
    cluster.bootstrap("");
    assert_eq!(cluster.secret("db", "password"), password);
    cluster.patch("pvc/data --type merge", &json!({"metadata": {"finalizers": null}})).ok();
    cluster.kubectl("delete pvc data").ok();
    day_two(cluster, "prune", "--yes --delete-state").ok();
    assert_eq!(names(), "kept theirs");
}}

cluster_test! { fn bootstrap_answers_lookup_and_keeps_the_generator(cluster) {
    let old = "{{ $old := (lookup `v1` `Secret` .Release.Namespace `db`).data | default dict }}\n";
    let keys = "data:\n  password: {{ $old.password | default $old.before | default (randAlphaNum 16 | b64enc) }}\n  user: {{ b64enc .Values.user }}";
    cluster.use_chart(&[old, &secret("db", keys)]);
    cluster.kubectl("create secret generic db --from-literal before=carried-over").ok();
    cluster.folder.pipe("user: app", "bootstrap demo app -n apps -f - --render-sensitive").ok();
    assert_eq!([cluster.secret("db", "password"), cluster.secret("db", "user")], ["carried-over", "app"]);
    assert_has(&cluster.bootstrap("--set user=app"), "nothing to write");
    day_two(cluster, "rotate", "db/password").ok();
    assert_has(&cluster.bootstrap("--set user=app"), "nothing to write");
    assert_eq!(cluster.secret("db", "password").len(), 16);
}}

cluster_test! { fn each_release_of_the_settings_goes_to_its_own_context(cluster) {
    use_database_chart(cluster);
    let releases = "releases:\n- {name: demo, source: app, namespace: one, context: test}\n- {name: next, source: app, namespace: two}";
    cluster.folder.write("trueup.yaml", releases);
    cluster.kubectl("config set-context other --cluster test --user admin").ok();
    let run = cluster.folder.trueup("bootstrap --kube-context other");
    assert_eq!(run.status, 1);
    assert_has(&run.stderr, "the settings put this release in the context test, and this command is for other");
    assert!(cluster.get("secret/db -n one").is_null() && !cluster.get("secret/db -n two").is_null());
    assert_has(&cluster.folder.trueup("rotate demo db/password --kube-context other").fails(1), "in the context test");

    cluster.kubectl("config set-context nowhere --cluster none").ok();
    cluster.kubectl("config use-context nowhere").ok();
    assert_has(&cluster.folder.trueup("bootstrap --release demo").ok(), "demo: create secrets/db in one");
    assert_has(&cluster.folder.trueup("status demo").ok(), "demo in one");
}}

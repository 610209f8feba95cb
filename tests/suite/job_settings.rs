//! What the settings change in the Jobs.

use serde_json::json;

use crate::parts::*;
use crate::support::{Folder, assert_has, find, objects, run};

const RENDER: &str = "render demo app -n apps --target argocd --job-image trueup";

fn job_of(stream: &str) -> serde_json::Value {
    objects(stream).into_iter().find(|object| object["kind"] == "Job").unwrap()
}

#[test]
fn a_job_asks_for_no_user_id() {
    let job = job_of(&Folder::chart(&empty_tls()).trueup(RENDER).ok());
    let context = &job["spec"]["template"]["spec"]["securityContext"];
    assert_eq!((&context["runAsNonRoot"], context.get("runAsUser")), (&json!(true), None));
}

#[test]
fn the_settings_and_the_servers_variable_add_up() {
    let settings = "version: 1
defaults:
  job:
    tolerations: [{key: dedicated, operator: Exists}]
    nodeSelector: {pool: system}
    resources: {limits: {cpu: 2}}
    labels: {team: data, app.kubernetes.io/managed-by: me}
    annotations: {owner: data}
";
    let folder = Folder::chart(&(empty_tls() + &config_map("own", "a: b"))).with("trueup.yaml", settings);
    let mut command = folder.command(crate::support::TRUEUP);
    command.args(RENDER.split(' ')).env("TRUEUP_JOB_SETTINGS", "{imagePullSecrets: [pull], runAsUser: 7}");
    let stream = run(&mut command, "").ok();
    let job = job_of(&stream);
    let pod = &job["spec"]["template"]["spec"];
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "pull"}]));
    assert_eq!(pod["tolerations"], json!([{"key": "dedicated", "operator": "Exists"}]));
    assert_eq!(pod["nodeSelector"], json!({"kubernetes.io/os": "linux", "pool": "system"}));
    assert_eq!(pod["containers"][0]["resources"], json!({"limits": {"cpu": "2"}}));
    assert_eq!(pod["securityContext"]["runAsUser"], 7);
    for metadata in [&job["metadata"], &job["spec"]["template"]["metadata"]] {
        assert_eq!(metadata["labels"]["team"], "data");
        assert_eq!(metadata["labels"]["app.kubernetes.io/managed-by"], "trueup");
        assert_eq!(metadata["annotations"]["owner"], "data");
    }
    assert_eq!(find(&stream, "ConfigMap/own")["metadata"], json!({"name": "own"}));
}

#[test]
fn kubectl_gets_a_new_job_when_its_pod_changes() {
    let folder = Folder::chart(&empty_tls());
    let name = |flags: &str| {
        job_of(&folder.trueup(&format!("render app --job-image trueup {flags}")).ok())["metadata"]["name"]
            .clone()
    };
    assert_ne!(name(""), name("--job-settings {\"runAsUser\":7}"));
}

#[test]
fn a_misspelt_field_is_an_error() {
    let folder = Folder::chart(&empty_tls());
    for given in
        ["{\"tolerations\":[{\"operater\":\"Exists\"}]}", "{\"resources\":{\"limit\":{}}}", "{\"label\":{}}"]
    {
        assert_has(&folder.trueup(&format!("{RENDER} --job-settings {given}")).fails(2), "unknown field");
    }
}

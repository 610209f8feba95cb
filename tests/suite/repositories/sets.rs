//! ApplicationSets.

use serde_json::json;

use super::*;
use crate::support::{assert_has, assert_lacks, project};

const CLUSTERS: &str = "apiVersion: v1
kind: Secret
metadata:
  name: live
  labels: {argocd.argoproj.io/secret-type: cluster, stage: live}
  annotations: {zone: north}
stringData: {name: Live_1, server: 'https://live.example.com', project: shop, config: MARKER}
---
apiVersion: v1
kind: Secret
metadata:
  name: test
  labels: {argocd.argoproj.io/secret-type: cluster, stage: test}
data: {name: dGVzdA==, server: aHR0cHM6Ly90ZXN0LmV4YW1wbGUuY29t}
";

fn set(name: &str, mut spec: Json) -> String {
    let source = json!({ "repoURL": URL, "path": "app" });
    spec["template"] = json!({ "metadata": { "name": name }, "spec": { "destination": { "namespace": "shop" }, "source": source } });
    let set = json!({ "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": { "name": "all" }, "spec": spec });
    set.to_string().replace(r#""git":{"#, &format!(r#""git":{{"repoURL":"{URL}","#))
}

#[test]
fn each_generator_gives_what_argo_cds_does() {
    let folder = Folder::chart(SHOWS_VALUES)
        .with("clusters.yaml", CLUSTERS)
        .with("teams/a/web/config.yaml", "{size: 3, tags: [x, z], deep: {key: 1.5}}")
        .with("teams/a/old/config.yaml", "")
        .with("teams/a/.hidden/notes.txt", "")
        .with("teams/b/My_App/List_1.yaml", "[{size: small}, {size: large}]");
    let cases = std::fs::read_to_string(project("tests/conformance/applicationsets.yaml")).unwrap();
    for case in trueup::yaml::read_first(&cases).unwrap().into_json().as_array().unwrap() {
        folder.write("set.yaml", set(case["name"].as_str().unwrap(), case.clone()));
        let done = folder.trueup("list --format json");
        let mut names = rows(&json(&done)["releases"], &["name"]);
        names.sort();
        assert_eq!(
            if done.status == 0 { json!(names) } else { json!("error") },
            case["gives"],
            "{}\n{}",
            case["name"],
            done.stderr
        );
        assert_lacks(&done.stdout, "MARKER");
    }
}

#[test]
fn a_generator_that_needs_a_service_is_skipped_and_hides_no_other() {
    let generators =
        json!([{ "pullRequest": { "github": {} } }, { "list": { "elements": [{ "a": "web" }] } }]);
    let folder =
        Folder::chart(SHOWS_VALUES).with("set.yaml", set("{{a}}", json!({ "generators": generators })));
    assert_eq!(ids(&folder, ""), ["web"]);
    assert_has(&folder.trueup("lint").transcript(), "its pullRequest generator needs a service");
}

#[test]
fn clusters_that_are_not_in_git_are_asked_for() {
    let generators = json!([{ "clusters": { "selector": { "matchLabels": { "stage": "test" } } } }]);
    let folder = Folder::chart(SHOWS_VALUES)
        .with("set.yaml", set("web-{{name}}", json!({ "generators": generators })));
    assert_has(&folder.trueup("lint").fails(2), "--clusters FILE");
    folder.write(".clusters.yaml", CLUSTERS);
    assert_eq!(ids(&folder, "--clusters .clusters.yaml"), ["web-test"]);
}

#[test]
fn a_folder_that_goes_takes_its_application_with_it() {
    let generators = json!([{ "git": { "directories": [{ "path": "teams/*" }] } }]);
    let folder = Folder::chart(SHOWS_VALUES)
        .with("set.yaml", set("{{path.basename}}", json!({ "generators": generators })))
        .with("teams/a/notes.txt", "")
        .with("teams/b/notes.txt", "");
    folder.commit();
    git(&folder, "mv teams/b teams/c");
    assert_eq!(changes(&folder, ""), ["in-cluster created ConfigMap c", "in-cluster deleted ConfigMap b"]);
}

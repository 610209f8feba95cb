//! The plugin and the stand-in for Helm, called as Argo CD's source says that it calls them.
#![cfg(unix)]

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value as Json, json};

use crate::parts::*;
use crate::settings::{SHOWS_VALUES, values_of};
use crate::support::{Folder, Run, TRUEUP, assert_has, assert_lacks, find, project, run};

const REPOSITORY: &str = "0b0e6f3c-7a51-4c1e-9d3a-5f2b8c9d0e1f";
const CHART: &str = "apiVersion: v2\nname: app\nversion: 1.0.0\n";

/// A repository with the app `apps/web`, beside files that it must not read.
pub fn server() -> Folder {
    let folder = Folder::new()
        .with("outside/values.yaml", "a: hunter2")
        .with("outside/Chart.yaml", CHART.replace("app", "lib"));
    put(&folder, "Chart.yaml", CHART);
    put(&folder, "templates/a.yaml", SHOWS_VALUES);
    folder
}

pub fn put(folder: &Folder, path: &str, content: &str) {
    folder.write(&format!("{REPOSITORY}/apps/web/{path}"), content);
}

fn app(folder: &Folder) -> std::path::PathBuf {
    folder.path().canonicalize().unwrap().join(REPOSITORY).join("apps/web")
}

pub fn generate(folder: &Folder, parameters: &Json, variables: &[(&str, &str)]) -> Run {
    let plugin = trueup::yaml::read_first(
        &std::fs::read_to_string(project("deploy/argocd/plugin/plugin.yaml")).unwrap(),
    )
    .unwrap()
    .into_json();
    let words =
        plugin["spec"]["generate"]["command"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    let given = [
        ("ARGOCD_APP_NAME", "team_web"),
        ("ARGOCD_APP_NAMESPACE", "apps"),
        ("ARGOCD_APP_SOURCE_PATH", "apps/web/"),
        ("KUBE_VERSION", "1.33.2"),
        ("KUBE_API_VERSIONS", "v1,example.com/v1/Widget"),
        ("SERVER_TOKEN", "hunter2"),
    ];
    let mut command = folder.command(TRUEUP);
    command.args(words.skip(1)).current_dir(app(folder)).envs(given).envs(variables.iter().copied());
    run(command.env("ARGOCD_APP_PARAMETERS", parameters.to_string()), "")
}

fn helm(folder: &Folder, arguments: &str) -> Run {
    folder.write("real/helm", "#!/bin/sh\necho real \"$@\"\nexit 7\n");
    std::fs::set_permissions(folder.path().join("real/helm"), std::fs::Permissions::from_mode(0o755))
        .unwrap();
    folder.path_with("helm");
    let path = std::env::join_paths([".bin", "real"].map(|name| folder.path().join(name))).unwrap();
    let mut command = folder.command(folder.path().join(".bin/helm"));
    run(
        command
            .env("PATH", path)
            .env("TMPDIR", folder.path().join("tmp"))
            .current_dir(app(folder))
            .args(arguments.split(' ')),
        "",
    )
}

fn template(folder: &Folder, more: &str) -> Run {
    helm(
        folder,
        format!("template . --name-template web --namespace apps --kube-version 1.33 --include-crds {more}")
            .trim_end(),
    )
}

#[test]
fn the_plugin_takes_the_apps_facts_and_a_helm_sources_options() {
    let folder = server();
    put(&folder, "crds/a.yaml", DEFINITION);
    put(
        &folder,
        "templates/b.yaml",
        &config_map(
            "facts",
            "a: '{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has \"example.com/v1/Widget\" }}'",
        ),
    );
    put(&folder, "../../shared.yaml", "{a: 1, b: 1}");
    put(&folder, "text", "t");
    let plain = generate(&folder, &Json::Null, &[]).ok();
    assert_eq!(find(&plain, "ConfigMap/web")["data"]["namespace"], "apps");
    assert_eq!(find(&plain, "ConfigMap/facts")["data"]["a"], "v1.33.2 true");
    find(&plain, "CustomResourceDefinition/widgets.example.com");
    let parameters = json!([
        {"name": "releaseName", "string": "named"}, {"name": "skipCrds", "string": "true"}, {"name": "valueFiles", "array": ["/shared.yaml"]},
        {"name": "values", "string": "b: 2"}, {"name": "fileParameters", "map": {"f": "text"}},
        {"name": "parameters", "map": {"c": "$ARGOCD_APP_NAMESPACE,$SERVER_TOKEN"}},
    ]);
    let chosen = generate(&folder, &parameters, &[]).ok();
    assert_eq!(values_of(&chosen, "named"), "{a:1,b:2,c:apps,,f:t}");
    assert_lacks(&chosen, "CustomResourceDefinition");
    assert_has(
        &generate(&folder, &json!([{"name": "valuesFiles", "array": []}]), &[]).fails(2),
        "did you mean valueFiles?",
    );
    let announced: Json = serde_json::from_str(&folder.trueup("argocd parameters").ok()).unwrap();
    assert!(
        announced
            .as_array()
            .unwrap()
            .iter()
            .any(|parameter| parameter["name"] == "valueFiles" && parameter["collectionType"] == "array")
    );
}

#[test]
fn both_ways_refuse_to_have_a_secret_pruned() {
    let folder = server();
    put(&folder, "templates/b.yaml", &empty_tls());
    assert_has(&generate(&folder, &Json::Null, &[]).fails(1), "Argo CD would delete Secret/operator-tls");
    assert_has(&generate(&folder, &Json::Null, &[("TRUEUP_JOB_IMAGE", "trueup")]).ok(), "hook: PreSync");
    assert_has(&template(&folder, "").fails(1), "trueup.bootstrap");
    assert_eq!(values_of(&template(&folder, "--set trueup.bootstrap=manual").ok(), "web"), "{}");
}

#[test]
fn the_stand_in_renders_argos_calls_and_hands_over_the_rest() {
    let folder = server();
    let inline = "1c1f7a4d-8b62-4d2f-8e4b-6a3c9d0e1f2a";
    folder.write(inline, "b: 2");
    folder.write("other/.git/HEAD", "");
    folder.write("other/a,b.yaml", "{a: 1, b: 1}");
    let root = folder.path().canonicalize().unwrap().display().to_string();
    let rendered = template(
        &folder,
        &format!(
            "--set c=x\\,y --set trueup.enabled=true --values {root}/other/a,b.yaml --values {root}/{inline}"
        ),
    )
    .ok();
    assert_eq!(values_of(&rendered, "web"), "{a:1,b:2,c:x,y}");
    for call in ["version --short", "show values .", "dependency build", "template name chart -f values.yaml"]
    {
        let handed = helm(&folder, call);
        assert_eq!((handed.status, handed.stdout), (7, format!("real {call}\n")));
    }
    assert_eq!(
        template(&folder, "--set trueup.enabled=false").stdout,
        "real template . --name-template web --namespace apps --kube-version 1.33 --include-crds\n"
    );
    put(
        &folder,
        "Chart.yaml",
        &format!(
            "{CHART}dependencies: [{{name: lib, version: 1.0.0, repository: 'https://charts.invalid'}}]"
        ),
    );
    assert_has(&template(&folder, "").fails(2), "found in Chart.yaml, but missing in charts/ directory");
}

#[test]
fn a_repository_reads_nothing_outside_itself() {
    let refused = |run: Run| {
        let said = run.fails(2);
        assert!(
            said.contains("within the repository")
                || said.contains("may not reach")
                || said.contains("not allowed"),
            "{said}"
        );
        assert_lacks(&said, "hunter2");
    };
    let outside = "../../../outside";
    for link in ["values.yaml", "templates/b.yaml", "files", ".helmignore", "trueup.yaml"] {
        let folder = server();
        symlink(
            folder.path().join(if link == "files" { "outside" } else { "outside/values.yaml" }),
            app(&folder).join(link),
        )
        .unwrap();
        [generate(&folder, &Json::Null, &[]), template(&folder, "")].into_iter().for_each(refused);
    }
    for (file, content) in [
        (
            "Chart.yaml",
            format!("{CHART}dependencies: [{{name: lib, version: 1.0.0, repository: 'file://{outside}'}}]"),
        ),
        ("trueup.yaml", format!("defaults: {{values: [{outside}/values.yaml]}}")),
        ("trueup.yaml", format!("defaults: {{lookup: {outside}}}")),
        ("trueup.yaml", "defaults: {lookup: cluster}".to_owned()),
        ("trueup.yaml", "defaults: {values: ['http://127.0.0.1:9/a']}".to_owned()),
    ] {
        let folder = server();
        put(&folder, file, &content);
        [generate(&folder, &Json::Null, &[]), template(&folder, "")].into_iter().for_each(refused);
    }
    let (folder, file) = (server(), format!("{outside}/values.yaml"));
    put(&folder, "own", "");
    let absolute = folder.path().join("outside/values.yaml").display().to_string();
    refused(generate(&folder, &json!([{"name": "valueFiles", "array": [file]}]), &[]));
    refused(generate(
        &folder,
        &json!([{"name": "fileParameters", "map": {format!("a={absolute},b"): "own"}}]),
        &[],
    ));
    for flags in [
        format!("--values {file}"),
        format!("--values {absolute}"),
        format!("--set-file a={absolute}"),
        format!("--set-file a={absolute},b=own"),
    ] {
        refused(template(&folder, &flags));
    }
}

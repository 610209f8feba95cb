//! `helmCharts`, and what a chart generates on its way through an overlay.

use super::{files, kustomize};
use crate::support::{Folder, assert_has, assert_lacks, find};

const CHART: &str = "
== app/charts/db/Chart.yaml
{apiVersion: v2, name: db, version: 1.0.0}
== app/charts/db/values.yaml
size: 1
options: {a: 1, b: 2}
unset:
== app/charts/db/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-settings
data:
  namespace: {{ .Release.Namespace }}
  values: {{ toJson .Values | quote }}
== app/more.yaml
options: {c: 3}";

const GENERATED: &str = "apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}-login}
stringData: {password: {{ randAlphaNum 24 }} }
";

fn with(fields: &str) -> Folder {
    files(CHART).with("app/kustomization.yaml", fields)
}

const VALUES: [&str; 6] = [
    "",
    "valuesInline: {size: 2, options: {a: null}}",
    "valuesInline: {size: 2, extra: 'yes'}, valuesMerge: merge",
    "valuesInline: {size: 2}, valuesMerge: replace, namespace: own",
    "valuesFile: more.yaml, valuesInline: {size: 2}",
    "additionalValuesFiles: [more.yaml]",
];

fn with_values(values: &str) -> Folder {
    with(&format!("namespace: prod\nnamePrefix: eu-\nhelmCharts: [{{name: db, releaseName: a, {values}}}]"))
}

#[test]
fn values_are_merged_as_kustomize_merges_them() {
    let data = |values: &&str| {
        find(&with_values(values).trueup("render app").ok(), "ConfigMap/eu-a-settings")["data"].to_string()
    };
    insta::assert_snapshot!(VALUES.each_ref().map(data).join("\n"));
}

#[test]
#[ignore = "needs Kustomize and Helm"]
fn kustomize_with_helm_prints_the_same() {
    for values in VALUES {
        let folder = with_values(values);
        assert_eq!(
            folder.trueup("render --raw app").ok(),
            kustomize(&folder, "build --enable-helm app").ok(),
            "{values}"
        );
    }
}

/// Two releases of the chart, and a Secret of the overlay's into which a password is copied.
fn copying(options: &str, target: &str) -> Folder {
    let fields = format!(
        "namePrefix: eu-
resources: [url.yaml]
helmCharts: [{{name: db, releaseName: a}}, {{name: db, releaseName: b}}]
replacements:
- source: {{name: b-login, fieldPath: stringData.password, options: {{{options}}}}}
  targets: [{{select: {{name: url}}, fieldPaths: [{target}], options: {{delimiter: ':', index: 1}}}}]"
    );
    let url = "{apiVersion: v1, kind: Secret, metadata: {name: url, labels: {a: 'a:b'}}, stringData: {url: 'user:x:5432'}}";
    with(&fields).with("app/charts/db/templates/login.yaml", GENERATED).with("app/url.yaml", url)
}

#[test]
fn a_generated_password_is_followed_through_the_overlay() {
    let folder = copying("", "stringData.url");
    let flags = "render app --render-sensitive --job-image trueup:1";
    let printed = folder.trueup(flags).ok();
    assert_eq!(printed, folder.trueup(flags).ok());
    let recipes = crate::support::objects(&printed)
        .into_iter()
        .filter(|object| object.to_string().contains("trueup-bootstrap"));
    let recipe = recipes
        .flat_map(|object| {
            trueup::manifest::secret_contents(&object).map(|(_, text)| text).collect::<Vec<_>>()
        })
        .next();
    let recipe: serde_json::Value = serde_json::from_slice(&recipe.unwrap()).unwrap();
    let value = |index: usize, key: &str| recipe["secrets"][index]["keys"][key]["value"].to_string();
    assert_eq!(value(0, "password"), r#"{"output":[0,"whole"]}"#);
    assert_eq!(value(1, "password"), r#"{"output":[1,"whole"]}"#);
    assert_eq!(value(2, "url"), r#"{"join":[{"text":"user:"},{"output":[1,"whole"]},{"text":":5432"}]}"#);
}

#[test]
fn a_generated_value_that_cannot_be_delivered_is_refused() {
    assert_has(
        &copying("", "metadata.labels.a").trueup("render app --render-sensitive").fails(1),
        "Secret/eu-url",
    );
    let in_part = copying("delimiter: A, index: 0", "stringData.url").trueup("render app --render-sensitive");
    assert_lacks(&in_part.stdout, "user:");
}

#[test]
fn a_generated_password_is_followed_when_no_object_of_its_chart_is_left() {
    let folder = files(
        "
== base/charts/db/Chart.yaml
{apiVersion: v2, name: db, version: 1.0.0}
== base/kustomization.yaml
helmCharts: [{name: db, releaseName: a}]
== app/kustomization.yaml
resources: [../base]
secretGenerator: [{name: login, behavior: merge, literals: [user=a]}]",
    );
    let login = crate::parts::secret("login", "data: {password: {{ randAlphaNum 24 | b64enc }} }");
    let folder =
        folder.with("base/charts/db/templates/login.yaml", login).with("base/charts/db/values.yaml", "");
    let printed = folder.trueup("render app --render-sensitive --bootstrap manual").ok();
    assert_lacks(&printed, "password:");
}

#[test]
fn the_advised_command_names_the_namespace_of_the_kustomization() {
    let folder = with("namespace: web\nhelmCharts: [{name: db, releaseName: a}]");
    let done = folder.with("app/charts/db/templates/login.yaml", GENERATED).trueup("render app");
    assert_has(&done.stderr, "trueup bootstrap app -n web");
}

const GIVEN: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  template:
    metadata:
      annotations: {checksum/login: {{ sha256sum .Values.password }} }
    spec:
      containers:
      - name: db
        image: db
        env: [{name: PASSWORD, value: {{ .Values.password | quote }} }]
";

#[test]
fn a_given_password_is_followed_through_the_overlay() {
    let render = |password: &str, flags: &str| {
        let fields = format!(
            "namePrefix: eu-
helmCharts: [{{name: db, valuesInline: {{password: {password}}}}}]
patches:
- target: {{kind: ConfigMap}}
  patch: '{{kind: a, metadata: {{name: a}}, $patch: delete}}'
- target: {{kind: Deployment}}
  patch: '{{kind: a, metadata: {{name: a}}, spec: {{template: {{spec: {{containers: [{{name: first, image: a}}]}}}}}}}}'"
        );
        with(&fields)
            .with("app/charts/db/templates/db.yaml", GIVEN)
            .trueup(&format!("render app {flags}"))
            .ok()
    };
    assert_eq!(render("correct-horse-1", ""), render("battery-staple-2", ""));
    let container =
        |stream: &str| find(stream, "Deployment/eu-db")["spec"]["template"]["spec"]["containers"][1].clone();
    assert!(container(&render("correct-horse-1", ""))["env"][0]["valueFrom"]["secretKeyRef"].is_object());
    assert_eq!(
        container(&render("correct-horse-1", "--render-sensitive"))["env"][0]["value"],
        "correct-horse-1"
    );
}

#[test]
fn a_post_renderer_is_kustomize_too() {
    let release = "apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: home, namespace: apps}
spec: {url: 'https://git.example.com/home'}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: demo, namespace: apps}
spec:
  chart: {spec: {chart: ./app, sourceRef: {kind: GitRepository, name: home}}}
  postRenderers:
  - kustomize:
      patches:
      - patch: '{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: more, port: 90}]}}'
      - target: {kind: ConfigMap}
        patch: '[{\"op\": \"replace\", \"path\": \"/metadata/name\", \"value\": \"renamed\"}]'
      - target: {kind: Ingress}
        patch: '{kind: a, metadata: {name: a}}'";
    let (_, objects) = super::WEB.split_once("== base/web.yaml\n").unwrap();
    let template =
        format!("{objects}\n---\n# Kept\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n");
    let folder = Folder::chart(&template).with("release.yaml", release);
    let printed = folder.trueup("render --helm-release release.yaml").ok();
    let ports = &find(&printed, "Service/web")["spec"]["ports"];
    assert_eq!([&ports[0]["port"], &ports[1]["port"]], [90, 80]);
    assert_has(&find(&printed, "Deployment/web").to_string(), r#""configMapRef":{"name":"renamed"}"#);
    assert_has(&printed, "# Kept");
    assert_has(
        &folder.trueup("lint --helm-release release.yaml").stdout,
        "`patches[2].target` matches no object",
    );
}

#[cfg(unix)]
#[test]
fn a_chart_is_fetched_from_its_repository_and_nothing_is_written() {
    use crate::beside::mock::{self, Mock};
    use crate::support::{TRUEUP, run};

    let local = with_values(VALUES[1]);
    run(local.command("tar").args(["czf", "db.tgz", "-C", "app/charts", "db"]), "").ok();
    let archive = std::fs::read(local.path().join("db.tgz")).unwrap();
    let index = "{apiVersion: v1, entries: {db: [{name: db, version: 1.0.0, urls: [db.tgz]}]}}";
    let server =
        Mock::plain(
            move |heard| {
                if heard.path.ends_with(".tgz") { mock::ok(archive.clone()) } else { mock::ok(index) }
            },
        );
    let fields = local
        .read("app/kustomization.yaml")
        .replace("name: db,", &format!("name: db, repo: '{}', version: 1.0.0,", server.url));
    let folder = Folder::new().with("app/kustomization.yaml", fields);
    assert_eq!(folder.trueup("render --raw app").ok(), local.trueup("render --raw app").ok());
    assert_eq!(folder.files("app"), ["kustomization.yaml"]);
    let listed = run(
        folder.command(TRUEUP).args(["render", "app"]).env("TRUEUP_ALLOWED_URLS", "https://example.com"),
        "",
    );
    assert_has(&listed.fails(2), "not allowed");
}

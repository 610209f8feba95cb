//! Releases that are read from Applications and HelmReleases.

use crate::parts::*;
use crate::settings::{SHOWS_VALUES, values_of};
use crate::support::{Folder, assert_has, find};

fn application(name: &str, sources: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}}}\nspec:\n  destination: {{namespace: apps}}\n  {sources}\n"
    )
}

pub const GIT: &str = "---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: home, namespace: apps}\nspec: {url: 'https://git.example.com/home'}\n";

pub fn helm_release(spec: &str) -> String {
    let chart = "chart: {spec: {chart: ./app, sourceRef: {kind: GitRepository, name: home}}}";
    format!(
        "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: demo, namespace: apps}}\nspec:\n  {chart}\n{spec}\n"
    )
}

#[test]
fn an_application_gives_its_values_in_argos_order() {
    let sources = "sources:
  - repoURL: https://git.example.com/home.git
    path: app
    helm:
      releaseName: named
      ignoreMissingValueFiles: true
      valueFiles: [own.yaml, $values/env/$ARGOCD_APP_NAME.yaml, /gone.yaml]
      valuesObject: {c: 3, d: 3}
      parameters: [{name: d, value: 'x,y'}, {name: e, value: '1', forceString: true}, {name: trueup.bootstrap, value: manual}]
  - {repoURL: 'git@git.example.com:home', ref: values}";
    let folder = Folder::chart(&(SHOWS_VALUES.to_owned() + &empty_tls()))
        .with("app/own.yaml", "{a: 1, b: 1}")
        .with("env/web.yaml", "{b: 2, c: 2}");
    folder.write(
        "apps/all.yaml",
        application("web", sources)
            + &application(
                "other",
                "source: {repoURL: 'https://git.example.com/home', path: app, plugin: {name: other}}",
            ),
    );
    folder.write("trueup.yaml", "releases: [{application: apps}]");
    let rendered = folder.trueup("render").transcript();
    assert_has(&rendered, "skipped Application/other");
    assert_eq!(values_of(rendered.split("===").next().unwrap(), "named"), "{a:1,b:2,c:3,d:x,y,e:1}");
}

#[test]
fn what_an_application_leaves_open_is_an_error() {
    for (source, message) in [
        ("path: app, helm: {valueFiles: [$values/a.yaml]}", "no source has `ref: values`"),
        ("path: app, helm: {valueFiles: [gone.yaml]}", "gone.yaml"),
        (
            "path: app, helm: {parameters: [{name: a, value: $ARGOCD_APP_REVISION}]}",
            "the variable ARGOCD_APP_REVISION",
        ),
        ("path: gone", "does not exist"),
    ] {
        let folder = Folder::chart(SHOWS_VALUES).with(
            "a.yaml",
            application("web", &format!("source: {{repoURL: 'https://git.example.com/a', {source}}}")),
        );
        assert_has(&folder.trueup("render --application a.yaml").fails(2), message);
    }
    let two = "sources: [{repoURL: 'https://git.example.com/a', path: app, helm: {valueFiles: [$v/v.yaml]}}, {repoURL: 'https://git.example.com/b', ref: v}]";
    let folder = Folder::chart(SHOWS_VALUES).with("a.yaml", application("web", two)).with("b/v.yaml", "a: 1");
    assert_has(
        &folder.trueup("render --application a.yaml").fails(2),
        "https://git.example.com/b is another repository",
    );
    folder.write("trueup.yaml", "repositories: {'https://git.example.com/b': b}");
    assert_eq!(values_of(&folder.trueup("render --application a.yaml").ok(), "web"), "{a:1}");
}

#[test]
fn a_helm_release_gives_its_values_in_fluxs_order() {
    let spec = "  targetNamespace: prod
  valuesFrom:
    - {kind: Secret, name: one, valuesKey: c, targetPath: c}
    - {kind: ConfigMap, name: plain}
    - {kind: ConfigMap, name: made}
    - {kind: ConfigMap, name: absent, optional: true}
  values: {c: 3, d: '${STAGE}'}";
    let applier = "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}\nspec: {path: ./flux, postBuild: {substitute: {STAGE: test}}}\n";
    let folder = Folder::chart(SHOWS_VALUES)
        .with(
            "flux/release.yaml",
            helm_release(spec)
                + &config_map("plain", "values.yaml: '{a: 1, b: 1}'")
                + &secret("one", "data: {c: NA==}"),
        )
        .with(
            "flux/kustomization.yaml",
            "namespace: apps\nresources: [release.yaml]\nconfigMapGenerator: [{name: made, files: [values.yaml=more.yaml]}]",
        )
        .with("flux/more.yaml", "b: 2")
        .with("system.yaml", [GIT, applier].concat());
    assert_eq!(
        values_of(&folder.trueup("render --helm-release flux").ok(), "prod-demo"),
        "{a:1,b:2,c:4,d:test}"
    );
    folder.write("flux/release.yaml", helm_release("  values: {d: '${OTHER}'}"));
    assert_has(&folder.trueup("render --helm-release flux").fails(2), "the variable OTHER");
}

#[test]
fn what_a_helm_release_leaves_open_is_an_error() {
    let others = [GIT, &config_map("keyless", "a: b")].concat();
    for (reference, message) in [
        ("Secret, name: gone", "Secret/gone is not in the repository"),
        ("ConfigMap, name: keyless", "has no key values.yaml"),
    ] {
        let folder = Folder::chart(SHOWS_VALUES)
            .with("a.yaml", helm_release(&format!("  valuesFrom: [{{kind: {reference}}}]")) + &others);
        assert_has(&folder.trueup("lint --helm-release a.yaml").fails(2), message);
    }
}

pub const POST_RENDERER: &str = "patches:
  - target: {kind: Deployment, labelSelector: '!none'}
    patch: '- {op: add, path: /spec/replicas, value: 2}'
  - patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: operator}, spec: {template: {spec: {serviceAccountName: null, containers: [{name: side, image: side}, {name: main, args: [a]}]}}}}'
  - target: {name: 'oper.*', kind: Service}
    patch: '{$patch: delete, apiVersion: v1, kind: Service, metadata: {name: any}}'
images: [{name: example.com/operator, newName: mirror/operator}, {name: side, newTag: '2'}]
";

pub fn with_post_renderer() -> Folder {
    let spec = format!("  postRenderers:\n  - kustomize:\n      {}", POST_RENDERER.replace('\n', "\n      "));
    Folder::chart(&backend("operator")).with("release.yaml", helm_release(&spec) + GIT)
}

#[test]
fn a_helm_releases_post_renderers_are_applied() {
    let rendered = with_post_renderer().trueup("render --helm-release release.yaml").ok();
    assert_eq!(crate::support::objects(&rendered).len(), 1);
    let spec = &find(&rendered, "Deployment/operator")["spec"];
    let images = Vec::from_iter((0..2).map(|at| spec["template"]["spec"]["containers"][at]["image"].clone()));
    assert_eq!(
        (spec["replicas"].as_u64(), images),
        (Some(2), vec!["side:2".into(), "mirror/operator:1".into()])
    );
}

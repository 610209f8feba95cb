//! Following Argo CD.

use super::*;
use crate::parts::{config_map, deployment};
use crate::settings::values_of;
use crate::support::{assert_has, find, label, objects};

#[test]
fn an_app_of_apps_is_followed_from_the_one_that_nothing_leads_to() {
    let child = application("{{ .Values.name }}", "path: app");
    let folder = Folder::chart(SHOWS_VALUES)
        .with("apps/root.yaml", application("root", "path: apps"))
        .with(
            "apps/team.yaml",
            application("team", "path: team, helm: {parameters: [{name: name, value: web}]}"),
        )
        .with("apps/more.yaml", application("more", "path: more"))
        .with("team/Chart.yaml", "apiVersion: v2\nname: team\nversion: 1.0.0")
        .with("team/values.yaml", "name: default")
        .with("team/templates/app.yaml", child)
        .with("more/kustomization.yaml", "resources: [db.yaml]")
        .with("more/db.yaml", application("db", "path: app"))
        .with("more/old.yaml", application("old", "path: app"));
    assert_eq!(ids(&folder, ""), ["db", "more", "root", "team", "web"]);
    assert_eq!(ids(&folder, "--application apps/team.yaml"), ["team", "web"]);
    assert_has(
        &folder.trueup("list").ok(),
        "skipped Application/old (more/old.yaml): no Application or kustomization leads",
    );
    folder.commit();
    folder.write("more/kustomization.yaml", "resources: [old.yaml]");
    let wanted = [
        "created Application old",
        "created ConfigMap old",
        "deleted Application db",
        "deleted ConfigMap db",
    ];
    assert_eq!(changes(&folder, ""), wanted.map(|row| format!("in-cluster {row}")));
}

#[test]
fn a_base_that_an_overlay_drops_is_removed_and_does_not_become_an_entry_point() {
    let folder = Folder::chart(SHOWS_VALUES)
        .with("production/kustomization.yaml", "resources: [../base/web, ../base/db]");
    for name in ["web", "db"] {
        folder.write(&format!("base/{name}/kustomization.yaml"), "resources: [app.yaml]");
        folder.write(&format!("base/{name}/app.yaml"), application(name, "path: app"));
    }
    folder.commit();
    folder.write("production/kustomization.yaml", "resources: [../base/web]");
    assert_eq!(changes(&folder, ""), ["in-cluster deleted ConfigMap db"]);
}

#[test]
fn a_directory_source_takes_the_files_that_argo_cd_does() {
    let folder = Folder::new()
        .with("plain/notes.yaml", "just: values")
        .with("plain/skip.yaml", "# +argocd:skip-file-rendering\n{{ }}");
    for name in ["a.yaml", "b.yml", "in/c.yaml", "in/deep/d.yaml"] {
        folder.write(&format!("plain/{name}"), config_map(&name.replace('/', "-"), "a: b"));
    }
    for (options, wanted) in [
        ("", "a.yaml b.yml"),
        ("recurse: true", "a.yaml b.yml in-c.yaml in-deep-d.yaml"),
        ("recurse: true, exclude: '{b.yml,in/deep/*}'", "a.yaml in-c.yaml"),
        ("recurse: true, include: 'in/*.yaml'", "in-c.yaml in-deep-d.yaml"),
    ] {
        folder.write("a.yaml", application("plain", &format!("path: plain, directory: {{{options}}}")));
        let names = objects(&folder.trueup("render --raw --application a.yaml").ok());
        assert_eq!(Vec::from_iter(names.iter().map(label)).join(" ").replace("ConfigMap/", ""), wanted);
    }
}

#[test]
fn a_kustomize_source_gets_its_options() {
    let options = "namePrefix: x-, namespace: other, images: ['example.com/web=mirror/operator:2'], replicas: [{name: web, count: '3'}], \
        commonLabels: {app-name: $ARGOCD_APP_NAME}, labelWithoutSelector: true, commonAnnotations: {a: b}, components: [../extra], \
        patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/paused, value: true}'}]";
    let folder = Folder::new()
        .with("web/kustomization.yaml", "resources: [web.yaml]")
        .with("web/web.yaml", deployment("web", "login"))
        .with(
            "extra/kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [map.yaml]",
        )
        .with("extra/map.yaml", config_map("map", "a: b"))
        .with("a.yaml", application("shop", &format!("path: web, kustomize: {{{options}}}")));
    let web = find(&folder.trueup("render --raw").ok(), "Deployment/x-web");
    let pointers = [
        "/metadata/namespace",
        "/metadata/labels/app-name",
        "/metadata/annotations/a",
        "/spec/replicas",
        "/spec/paused",
        "/spec/template/spec/containers/0/image",
    ];
    assert_eq!(
        pointers.map(|pointer| web.pointer(pointer).unwrap().to_string()).join(" ").replace('"', ""),
        "other shop b 3 true mirror/operator:2"
    );
    assert!(web["spec"]["selector"]["matchLabels"]["app-name"].is_null());
    folder.commit();
    edit(&folder, "extra/map.yaml", "a: b", "a: c");
    assert_eq!(changes(&folder, ""), ["in-cluster configured ConfigMap x-map"]);
}

#[test]
fn source_files_and_globs_give_values_in_argos_order() {
    let folder = Folder::chart(SHOWS_VALUES)
        .with("a.yaml", application("web", "path: app, helm: {valueFiles: ['/env/**/*.yaml', /env/1.yaml]}"))
        .with("env/1.yaml", "{a: 1}")
        .with("env/2.yaml", "{a: 2, b: 2, c: 2}")
        .with("env/0/3.yaml", "{c: 3}")
        .with("app/.argocd-source.yaml", "helm: {parameters: [{name: d, value: all}], releaseName: named}")
        .with("app/.argocd-source-web.yaml", "helm: {parameters: [{name: e, value: own}]}");
    assert_eq!(values_of(&folder.trueup("render").ok(), "named"), "{a:1,b:2,c:3,e:own}");
    folder.commit();
    folder.write("env/4.yaml", "{f: 4}");
    assert_eq!(changes(&folder, ""), ["in-cluster configured ConfigMap named"]);
}

#[test]
fn a_source_that_is_pinned_to_a_tag_changes_only_with_the_tag() {
    let folder = Folder::chart(SHOWS_VALUES)
        .with("app/values.yaml", "size: small")
        .with("apps/production.yaml", application("production", "path: app, targetRevision: v1"))
        .with("apps/staging.yaml", application("staging", "path: app, targetRevision: main"));
    folder.commit();
    git(&folder, "tag v1");
    folder.write("app/values.yaml", "size: large");
    assert_eq!(changes(&folder, ""), ["in-cluster configured ConfigMap staging"]);
    folder.commit();
    git(&folder, "tag v2");
    edit(&folder, "apps/production.yaml", "v1}", "v2}");
    assert_eq!(changes(&folder, ""), ["in-cluster configured ConfigMap production"]);
}

#[test]
fn what_cannot_be_rendered_is_named_and_a_change_to_it_does_not_pass_in_silence() {
    let folder = Folder::chart(SHOWS_VALUES)
        .with(
            "apps/a.yaml",
            application("web", "path: app")
                + &application("code", "path: code")
                + &application("tool", "path: app, plugin: {name: other}"),
        )
        .with("code/main.jsonnet", "{}");
    let listed = json(&folder.trueup("list --format json"));
    assert_eq!(
        rows(&listed["skipped"], &["name", "reason"]),
        [
            "code its folder holds Jsonnet, which trueup does not run",
            "tool Argo CD renders it with the plugin other"
        ]
    );
    folder.commit();
    assert_has(&folder.trueup("diff --against git:HEAD").transcript(), "skipped Application/code");
    folder.write("code/lib.libsonnet", "{}");
    let done = folder.trueup("diff --against git:HEAD --format markdown");
    assert_eq!(done.status, 1);
    assert_has(&done.stdout, "**Changed, but not checked:** code on in-cluster");
}

#[test]
fn applications_among_a_remote_charts_values_need_no_download() {
    let values = format!(
        "apps:\n  applicationsets:\n    all:\n      generators: [{{git: {{repoURL: '{URL}', directories: [{{path: 'charts/*'}}]}}}}]\n      template:\n        metadata: {{name: '{{{{path.basename}}}}'}}\n        spec: {{destination: {{namespace: shop}}, source: {{repoURL: '{URL}', path: '{{{{path}}}}'}}}}\n"
    );
    let folder = Folder::new()
        .with("charts/argocd/Chart.yaml", "apiVersion: v2\nname: argocd\nversion: 1.0.0\ndependencies: [{name: apps, version: 1.0.0, repository: 'http://127.0.0.1:1'}]")
        .with("charts/argocd/values.yaml", values)
        .with("charts/web/map.yaml", config_map("web", "a: b"));
    assert_eq!(ids(&folder, ""), ["argocd", "web"]);
}

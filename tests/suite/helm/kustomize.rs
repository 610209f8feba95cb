//! Against the real Kustomize and the real Flux CLI.

use serde_json::Value as Json;

use crate::fleets::{POST_RENDERER, with_post_renderer};
use crate::parts::*;
use crate::support::{Folder, assert_has, assert_lacks, find, label, objects, project, run};

fn build(folder: &Folder, kustomization: &str) -> String {
    folder.write("kustomization.yaml", format!("resources: [all.yaml]\n{kustomization}"));
    let arguments =
        ["build", "--enable-alpha-plugins", "--enable-exec", "--load-restrictor=LoadRestrictionsNone"];
    run(folder.command("kustomize").args(arguments).env("PATH", folder.path_with("trueup")), "").ok()
}

fn sorted(stream: &str) -> Vec<Json> {
    let mut objects = objects(stream);
    objects.sort_by_key(label);
    objects
}

#[test]
#[ignore = "needs kustomize"]
fn it_is_a_kustomize_function() {
    let folder = Folder::new().with("all.yaml", empty_tls() + &backend("operator"));
    std::fs::copy(project("deploy/kustomize/function.yaml"), folder.path().join("function.yaml")).unwrap();
    let built = build(&folder, "namespace: apps\ntransformers: [function.yaml]");
    assert_eq!(Vec::from_iter(sorted(&built).iter().map(label)), ["Deployment/operator", "Service/operator"]);
    assert_has(&built, "optional: true");
    assert_lacks(&built, "config.kubernetes.io");
}

#[test]
#[ignore = "needs kustomize"]
fn post_renderers_give_what_kustomize_gives() {
    let folder = with_post_renderer().with("all.yaml", backend("operator"));
    assert_eq!(
        sorted(&folder.trueup("render --helm-release release.yaml").ok()),
        sorted(&build(&folder, POST_RENDERER))
    );
}

#[test]
#[ignore = "needs kustomize"]
fn kustomize_with_the_patches_gives_the_safe_render() {
    let injected = annotated(&webhook(WIDGETS, "Cg=="), "cert-manager.io/inject-ca-from: apps/operator");
    let role = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: 'a.b:c'}\naggregationRule: {}\nrules: []\n";
    let folder = Folder::chart(&[&empty_tls(), &backend("operator"), &injected, WIDGET, role].concat());
    let trueup = |command: &str| {
        folder.trueup(&format!("{command} demo app -n apps --target helm --bootstrap manual")).ok()
    };
    folder.write("all.yaml", trueup("render --raw"));
    let patches =
        objects(&trueup("flux patches"))[0]["spec"]["postRenderers"][0]["kustomize"]["patches"].to_string();
    let mut safe = sorted(&trueup("render"));
    safe.retain(|object| object["webhooks"] != serde_json::json!([]));
    assert_eq!(sorted(&build(&folder, &format!("patches: {patches}"))), safe);
}

#[test]
#[ignore = "needs flux"]
fn flux_builds_each_stage() {
    let folder = Folder::chart(
        &[&generated_tls(), DEFINITION, &backend("operator"), &webhook(WIDGETS, GENERATED_BUNDLE), WIDGET]
            .concat(),
    );
    folder.trueup("render demo app -n apps --target flux --job-image trueup --output-dir out").ok();
    let mut built = String::new();
    for stage in objects(&folder.read("out/stages.yaml")) {
        folder.write("stage.yaml", stage.to_string());
        let [name, path] =
            [&stage["metadata"]["name"], &stage["spec"]["path"]].map(|text| text.as_str().unwrap());
        let arguments = [
            "build",
            "kustomization",
            name,
            "--path",
            path,
            "--kustomization-file",
            "stage.yaml",
            "--dry-run",
        ];
        built += &format!("---\n{}", run(folder.command("flux").args(arguments), "").ok());
    }
    assert_eq!(
        find(&built, "Widget/first")["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"],
        "apps-demo-intercepted"
    );
}

#[test]
#[ignore = "needs kustomize"]
fn the_components_for_argo_cd_give_a_valid_repo_server() {
    for (component, part) in [("plugin", "argocd-cmp-server"), ("as-helm", "/trueup/helm")] {
        let folder = Folder::new().with(
            "all.yaml",
            deployment("argocd-repo-server", "tls").replace("name: main", "name: argocd-repo-server"),
        );
        std::os::unix::fs::symlink(
            project(&format!("deploy/argocd/{component}")),
            folder.path().join("component"),
        )
        .unwrap();
        let built = build(&folder, "components: [component]");
        assert_has(&built, part);
        folder.pipe(&built, "lint - --strict").ok();
    }
}

#[test]
#[ignore = "needs Helm"]
fn the_stand_in_gives_the_results_of_the_helm_beside_it() {
    let folder = Folder::chart(&config_map("a", "a: {{ .Capabilities.HelmVersion.Version }}"));
    for (real, version) in [("helm3", "v3.19"), ("helm", "v4.2")] {
        let real = std::env::split_paths(&std::env::var_os("PATH").unwrap())
            .map(|folder| folder.join(real))
            .find(|path| path.exists());
        let mut helm = folder.command("helm");
        helm.env("PATH", folder.path_with("helm")).env("TRUEUP_REAL_HELM", real.unwrap());
        assert_has(&run(helm.args(["template", "app", "--name-template", "a"]), "").ok(), version);
    }
}

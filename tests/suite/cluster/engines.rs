//! Applies a render as each target's engine would. kubectl and Helm are the real ones; Argo CD and Flux are
//! followed by their contracts: a wave or a stage must be healthy before the next is applied.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::node::is_healthy;
use super::server::{Cluster, eventually};
use crate::support::{Run, exact_label, objects, run};

pub const TARGETS: [&str; 4] = ["kubectl", "argocd", "flux", "helm"];

/// An install or an upgrade, with the Jobs. Returns once everything is healthy.
pub fn sync(cluster: &Cluster, target: &str, flags: &str) {
    let flags = format!("--target {target} --job-image example.com/trueup {flags}");
    match target {
        "argocd" => argocd(cluster, &cluster.render(&flags)),
        "flux" => {
            cluster.render(&format!("{flags} --output-dir out"));
            cluster.kubectl("create namespace flux-system");
            for stage in objects(&cluster.folder.read("out/stages.yaml")) {
                let built = run(
                    cluster
                        .folder
                        .command("kustomize")
                        .args(["build", stage["spec"]["path"].as_str().unwrap()]),
                    "",
                )
                .ok();
                apply_step(
                    cluster,
                    &objects(&built),
                    "--server-side --force-conflicts --field-manager kustomize-controller",
                );
            }
        }
        "helm" => drop(helm(cluster, &cluster.render(&flags), "").ok()),
        _ => {
            let rendered = cluster.render(&flags);
            // kubectl knows a kind only if its CRD was there when it started.
            apply_step(cluster, &Vec::from_iter(objects(&rendered).into_iter().filter(is_definition)), "");
            cluster.apply(&rendered).ok();
        }
    }
    wait_for_health(cluster, &cluster.get("jobs,deployments")["items"].as_array().unwrap()[..]);
}

fn is_definition(object: &Json) -> bool {
    object["kind"] == "CustomResourceDefinition"
}

/// Installs or upgrades a chart that holds these manifests as they are.
pub fn helm(cluster: &Cluster, manifests: &str, flags: &str) -> Run {
    cluster.folder.write("wrapper/Chart.yaml", "apiVersion: v2\nname: wrapper\nversion: 1.0.0");
    cluster.folder.write("wrapper/templates/all.yaml", "{{ .Files.Get `manifests.yaml` }}");
    cluster.folder.write("wrapper/manifests.yaml", manifests);
    run(
        cluster
            .folder
            .command("helm")
            .args("upgrade --install demo wrapper -n apps --timeout 90s".split(' '))
            .args(flags.split_whitespace()),
        "",
    )
}

pub fn argocd(cluster: &Cluster, rendered: &str) {
    let mut waves = BTreeMap::<_, Vec<Json>>::new();
    for object in objects(rendered) {
        let annotation = |key: &str| object["metadata"]["annotations"][key].as_str();
        let hook = annotation("argocd.argoproj.io/hook").or(annotation("helm.sh/hook"));
        let phase = hook.map_or(1, |hook| {
            ["pre", "sync", "post"].iter().position(|start| hook.to_lowercase().starts_with(start)).unwrap()
        });
        let wave: i32 = annotation("argocd.argoproj.io/sync-wave")
            .or(annotation("helm.sh/hook-weight"))
            .map_or(0, |wave| wave.parse().unwrap());
        if hook.is_some() {
            cluster.kubectl(&format!("delete {} --ignore-not-found", exact_label(&object))).ok();
        }
        waves.entry((phase, wave)).or_default().push(object);
    }
    waves.values().for_each(|wave| apply_step(cluster, wave, ""));
}

fn apply_step(cluster: &Cluster, step: &[Json], flags: &str) {
    // Both engines order a step by kind, and wait for its CRDs.
    let mut step = step.to_vec();
    step.sort_by_key(|object| trueup::manifest::install_rank(object["kind"].as_str().unwrap()).unwrap_or(99));
    for objects in step.split_inclusive(is_definition) {
        cluster
            .kubectl_with(
                &format!("apply {flags} -f -"),
                &objects.iter().map(Json::to_string).collect::<String>(),
            )
            .ok();
        objects
            .last()
            .filter(|last| is_definition(last))
            .map(|last| cluster.kubectl(&format!("wait --for condition=Established {}", exact_label(last))));
    }
    wait_for_health(cluster, &step);
}

fn wait_for_health(cluster: &Cluster, objects: &[Json]) {
    for name in objects
        .iter()
        .filter(|object| object["kind"] == "Job" || object["kind"] == "Deployment")
        .map(exact_label)
    {
        eventually(&format!("{name} is healthy"), || is_healthy(&cluster.get(&name)));
    }
}

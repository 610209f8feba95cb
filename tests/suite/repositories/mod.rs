//! Whole GitOps repositories: what is found in them, and what a change to one shows.

mod argocd;
mod changes;
mod flux;
mod reports;
mod sets;

use serde_json::Value as Json;

use crate::settings::SHOWS_VALUES;
use crate::support::{Folder, Run, run};

const URL: &str = "https://git.example.com/home";

fn kustomization(name: &str, path: &str, more: &str) -> String {
    format!(
        "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: {name}, namespace: flux-system}}\nspec:\n  interval: 1h\n  path: {path}\n  prune: true\n  sourceRef: {{kind: GitRepository, name: flux-system}}\n  {more}\n"
    )
}

fn helm_release(name: &str, more: &str) -> String {
    format!(
        "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata:\n  name: {name}\n  namespace: shop\nspec:\n  chart: {{spec: {{chart: ./app, sourceRef: {{kind: GitRepository, name: flux-system, namespace: flux-system}}}}}}\n  {more}\n"
    )
}

/// What `flux bootstrap` leaves in a cluster's folder.
fn bootstrap(folder: &Folder, cluster: &str) {
    let source = format!(
        "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {{name: flux-system, namespace: flux-system}}\nspec: {{url: '{URL}', ref: {{branch: main}}}}\n"
    );
    let own = kustomization("flux-system", &format!("./clusters/{cluster}"), "");
    folder.write(&format!("clusters/{cluster}/flux-system/gotk-sync.yaml"), source + &own);
    folder
        .write(&format!("clusters/{cluster}/flux-system/kustomization.yaml"), "resources: [gotk-sync.yaml]");
}

/// Two clusters, each with an overlay over the HelmReleases `web` and `db`.
fn two_clusters() -> Folder {
    let folder = Folder::chart(SHOWS_VALUES);
    for name in ["web", "db"] {
        folder.write(&format!("apps/base/{name}/release.yaml"), helm_release(name, "values: {size: small}"));
        folder.write(&format!("apps/base/{name}/kustomization.yaml"), "resources: [release.yaml]");
    }
    for cluster in ["production", "staging"] {
        bootstrap(&folder, cluster);
        folder.write(
            &format!("clusters/{cluster}/apps.yaml"),
            kustomization("apps", &format!("./apps/{cluster}"), ""),
        );
        folder.write(&format!("apps/{cluster}/kustomization.yaml"), overlay(&["web", "db"], cluster));
    }
    folder
}

fn overlay(apps: &[&str], host: &str) -> String {
    let resources = Vec::from_iter(apps.iter().map(|app| format!("../base/{app}"))).join(", ");
    format!(
        "resources: [{resources}]\npatches:\n  - target: {{kind: HelmRelease, name: web}}\n    patch: '- {{op: add, path: /spec/values/host, value: {host}}}'\n"
    )
}

fn application(name: &str, source: &str) -> String {
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: {name}\n  namespace: argocd\nspec:\n  destination: {{namespace: shop, server: 'https://kubernetes.default.svc'}}\n  source: {{repoURL: '{URL}', {source}}}\n"
    )
}

#[track_caller]
fn json(done: &Run) -> Json {
    done.stdout.parse().unwrap_or_else(|_| panic!("{}\n{}", done.stdout, done.stderr))
}

/// These fields of each entry, joined by spaces.
fn rows(entries: &Json, fields: &[&str]) -> Vec<String> {
    let cell = |entry: &Json, field: &str| {
        entry.pointer(&format!("/{field}")).and_then(Json::as_str).unwrap_or("-").to_owned()
    };
    let row = |entry: &Json| Vec::from_iter(fields.iter().map(|field| cell(entry, field))).join(" ");
    entries.as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
fn ids(folder: &Folder, flags: &str) -> Vec<String> {
    let mut ids = rows(&json(&folder.trueup(&format!("list --format json {flags}")))["releases"], &["id"]);
    ids.sort();
    ids
}

/// Each object that differs from `HEAD`.
#[track_caller]
fn changes(folder: &Folder, flags: &str) -> Vec<String> {
    let done = folder.trueup(&format!("diff --against git:HEAD --format json {flags}"));
    assert!(done.status < 2, "{}", done.stderr);
    let mut changes = rows(&json(&done)["changes"], &["cluster", "action", "object/kind", "object/name"]);
    changes.sort();
    changes
}

fn try_git(folder: &Folder, arguments: &str) -> Run {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    run(folder.command("git").args(identity).args(arguments.split(' ')), "")
}

fn git(folder: &Folder, arguments: &str) {
    try_git(folder, arguments).ok();
}

#[track_caller]
fn edit(folder: &Folder, file: &str, old: &str, new: &str) {
    let text = folder.read(file);
    assert!(text.contains(old), "{old:?} is not in {file}");
    folder.write(file, text.replace(old, new));
}

use super::{Finding, Fix, Level, Mark, Role, Rule, Subject};
use crate::engine::Target;
use crate::manifest::{Fields, Object, Section};

pub const RULE: Rule = Rule {
    id: "kept-object",
    level: Level::Off,
    role: Role::Render("marked against pruning"),
    summary: "Argo CD or Flux would prune what Helm never deletes",
    risk: "Helm leaves a CRD from `crds/`, a hook, and an object with `helm.sh/resource-policy: keep` in the \
        cluster when they leave the chart. Argo CD and Flux delete them, with all their data. A render marks \
        them against that. That is no fault of the chart, so lint reports it only if the settings give it a level.",
    remedy: "Add each engine's own annotation.",
    before: r#"kind: PersistentVolumeClaim
metadata:
  annotations:
    helm.sh/resource-policy: keep"#,
    after: r#"kind: PersistentVolumeClaim
metadata:
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled"#,
    check,
};

const HOLD_DATA: [&str; 6] = [
    "CustomResourceDefinition",
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Secret",
    "StatefulSet",
];

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let applier = subject.policy.applier;
    let is_prunable = |object: &Object| {
        let annotation = |key: &str| object.annotations().field(key).text();
        match applier {
            Target::Argocd => {
                !object.is_hook() && !annotation("argocd.argoproj.io/sync-options").contains("Prune=")
            }
            Target::Flux => annotation("kustomize.toolkit.fluxcd.io/prune").is_empty(),
            Target::Kubectl | Target::Helm => false,
        }
    };
    let kept = subject
        .printed()
        .filter(|(_, object)| is_prunable(object) && helm_keeps(object) && !object.is_encrypted());
    let finding = |(index, _)| {
        Finding::new(index, "/metadata", "would be pruned once it leaves the chart")
            .fixed_by(Fix::Mark(Mark::Keep))
    };
    kept.map(finding).collect()
}

fn helm_keeps(object: &Object) -> bool {
    object.origin.section == Section::Definitions
        || object.annotations().field("helm.sh/resource-policy").text().trim().eq_ignore_ascii_case("keep")
        || ((HOLD_DATA.contains(&object.kind()) || !object.is_built_in()) && object.is_hook())
}

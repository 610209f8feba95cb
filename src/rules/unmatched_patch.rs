use super::{Finding, Level, Role, Rule, Subject};

pub const RULE: Rule = Rule {
    id: "unmatched-patch",
    level: Level::Warning,
    role: Role::Lint,
    summary: "A patch's target matches no object",
    risk: "Kustomize and Flux pass over such a patch in silence. After an object is renamed, the limits or the \
        replicas that the patch set are simply gone.",
    remedy: "Correct the target, or remove the patch.",
    before: "resources: [deployment.yaml]  # named web
patches:
  - target: {kind: Deployment, name: frontend}
    patch: '[{\"op\": \"add\", \"path\": \"/spec/replicas\", \"value\": 3}]'",
    after: "resources: [deployment.yaml]  # named web
patches:
  - target: {kind: Deployment, name: web}
    patch: '[{\"op\": \"add\", \"path\": \"/spec/replicas\", \"value\": 3}]'",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    if subject.release.objects.is_empty() {
        return Vec::new();
    }
    let unmatched = subject.release.unmatched.iter();
    unmatched
        .map(|patch| Finding { place: patch.place.clone(), ..Finding::new(0, "", &patch.message) })
        .collect()
}

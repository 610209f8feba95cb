use super::{Finding, Level, Role, Rule, Subject};

pub const RULE: Rule = Rule {
    id: "autoscaled-replicas",
    level: Level::Warning,
    role: Role::Lint,
    summary: "A workload sets replicas beside its autoscaler",
    risk: "Each sync resets the scale. A render leaves the field, as removing it scales a running workload \
        to one.",
    remedy: "Leave `replicas` out. On a running install, first take the field out of the applier's ownership.",
    before: "kind: Deployment
metadata: {name: app}
spec: {replicas: 2}
---
kind: HorizontalPodAutoscaler
spec:
  scaleTargetRef: {kind: Deployment, name: app}",
    after: "kind: Deployment
metadata: {name: app}
---
kind: HorizontalPodAutoscaler
spec:
  scaleTargetRef: {kind: Deployment, name: app}",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let scaled =
        subject.release.autoscaled().filter(|(_, workload, _)| workload.body["spec"]["replicas"].is_number());
    scaled
        .map(|(index, _, scaler)| {
            Finding::new(index, "/spec/replicas", format!("sets replicas, which {scaler} manages"))
        })
        .collect()
}

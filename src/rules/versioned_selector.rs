use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::{Fields, child};

pub const RULE: Rule = Rule {
    id: "versioned-selector",
    level: Level::Error,
    role: Role::Lint,
    summary: "An immutable field has a label that holds a version",
    risk: "The API server rejects the next upgrade, and the workload has to be deleted.",
    remedy: "Keep version labels out of selectors and volume claim templates. On a running install, that \
        change is itself rejected.",
    before: "kind: Deployment
spec:
  selector:
    matchLabels:
      app: web
      helm.sh/chart: web-{{ .Chart.Version }}",
    after: "kind: Deployment
spec:
  selector:
    matchLabels:
      app: web",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let workloads =
        ["Deployment", "DaemonSet", "StatefulSet"].into_iter().flat_map(|kind| subject.release.of_kind(kind));
    for (index, workload) in workloads.filter(|(_, workload)| !workload.is_hook()) {
        let claims = (0..workload.body["spec"]["volumeClaimTemplates"].items().len())
            .map(|at| format!("/spec/volumeClaimTemplates/{at}/metadata/labels"));
        for pointer in claims.chain(["/spec/selector/matchLabels".to_owned()]) {
            let labels = workload.body.pointer(&pointer).into_iter().flat_map(Fields::entries);
            for (label, _) in labels.filter(|(label, value)| holds_version(label, &value.scalar())) {
                findings.push(Finding::new(
                    index,
                    child(&pointer, label),
                    format!("has the label {label} in a field that cannot change"),
                ));
            }
        }
    }
    findings
}

/// A plain `version: v1` tells variants apart, and is meant to stay.
fn holds_version(label: &str, value: &str) -> bool {
    let is_dotted =
        value.as_bytes().array_windows::<3>().any(|three| matches!(three, [b'0'..=b'9', b'.', b'0'..=b'9']));
    is_dotted && crate::manifest::VERSION_LABELS.contains(&label)
}

use super::{Finding, Level, Role, Rule, Subject};
use crate::engine::Target;

pub const RULE: Rule = Rule {
    id: "definition-order",
    level: Level::Note,
    role: Role::Render("one kubectl apply cannot create both the CRD and"),
    summary: "A custom resource is in one stream with its CRD",
    risk: "kubectl looks up every kind before it applies any object, so the first apply fails with \"no matches \
        for kind\". Argo CD and Flux apply the CRD first.",
    remedy: "Apply the stream twice, or put the CRD into the chart's `crds/` folder and apply that first.",
    before: r#"apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec: {group: example.com, names: {kind: Widget}}
---
apiVersion: example.com/v1
kind: Widget"#,
    after: r#"apiVersion: example.com/v1
kind: Widget"#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    if subject.policy.applier != Target::Kubectl {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for (index, resource) in subject.printed().filter(|(_, object)| !object.is_built_in()) {
        if let Some((_, definition)) = subject.release.definition_of(resource) {
            let message = format!("fails in the first kubectl apply, which also creates {definition}");
            findings.push(Finding::new(index, "", message).briefly("apply twice the first time"));
        }
    }
    findings
}

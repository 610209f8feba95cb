use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::Schemas;

pub const RULE: Rule = Rule {
    id: "schema",
    level: Level::Error,
    role: Role::Lint,
    summary: "A field is unknown, or has the wrong type",
    risk: "The API server rejects the object, or drops the field. Built-in kinds are checked against \
        Kubernetes 1.33 to 1.37, and custom resources against the CRDs in the release or in `--crds`. \
        Other kinds pass.",
    remedy: "Correct the name, the indentation or the quoting.",
    before: "apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec: {replica: 2}",
    after: "apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec: {replicas: 2}",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let mut schemas = Schemas::new(subject.release, subject.definitions, subject.policy.kube_minor);
    let mut findings = Vec::new();
    for (index, object) in subject.release.each() {
        findings.extend(
            schemas
                .faults(object)
                .into_iter()
                .map(|(pointer, message)| Finding::new(index, pointer, message)),
        );
    }
    findings
}

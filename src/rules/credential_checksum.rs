use super::{Finding, Level, Role, Rule, Subject};
use crate::secrets::delivery::Destination;

pub const RULE: Rule = Rule {
    id: "credential-checksum",
    level: Level::Warning,
    role: Role::Render("took the credentials out of a checksum in"),
    summary: "A checksum is taken over a given credential",
    risk: "Guesses at the password can be tested against it. A render prints the checksum of the other inputs, \
        and bootstrap rolls the pods when the credential changes.",
    remedy: "Roll the pods by a value that is no secret.",
    before: "kind: Secret
metadata: {name: db}
stringData: {password: {{ .Values.password }} }
---
kind: Pod
metadata:
  annotations:
    checksum/db: {{ sha256sum .Values.password }}",
    after: r#"kind: Secret
metadata: {name: db}
stringData: {password: {{ .Values.password }} }
---
kind: Pod
metadata:
  annotations:
    db-revision: "2""#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    if subject.policy.routes.destination != Destination::Git {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for (index, object) in subject.printed() {
        for field in object.given.iter().filter(|field| field.is_hashed) {
            let source = field.source.as_deref().unwrap_or("a credential");
            findings.push(Finding::new(index, &field.pointer, format!("has a checksum over {source}")));
        }
    }
    findings
}

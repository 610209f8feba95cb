use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::changed_immutable;

pub const RULE: Rule = Rule {
    id: "changed-immutable",
    level: Level::Error,
    role: Role::Regression,
    summary: "An immutable field changes",
    risk: "The API server rejects the upgrade.",
    remedy: "Keep the old value, or give the object a new name.",
    before: "kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: web}}",
    after: "kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: frontend}}",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    // A hook is deleted and made anew.
    for (index, old, new) in subject.kept().filter(|(_, _, new)| !new.is_hook()) {
        let fields = changed_immutable(&old.body, &new.body).into_iter();
        findings.extend(
            fields.map(|field| Finding::new(index, field, format!("changes {field}, which is immutable"))),
        );
    }
    findings
}

use super::{Finding, Level, Role, Rule, Subject};
use foldhash::HashMap;

pub const RULE: Rule = Rule {
    id: "duplicate-object",
    level: Level::Error,
    role: Role::Lint,
    summary: "Two objects have one name",
    risk: "Helm and Kustomize refuse the release, and elsewhere one silently replaces the other. Hooks of \
        different events are no duplicates.",
    remedy: "Rename or remove one.",
    before: "kind: ConfigMap
metadata: {name: app}
---
kind: ConfigMap
metadata: {name: app}",
    after: "kind: ConfigMap
metadata: {name: app}
---
kind: ConfigMap
metadata: {name: app-extra}",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let (release, mut seen, mut findings) = (subject.release, HashMap::default(), Vec::new());
    for (index, object) in release.each().filter(|(_, object)| !object.name().is_empty()) {
        let key = (
            object.group(),
            object.kind(),
            release.namespace_of(object),
            object.name(),
            object.hooks(),
            object.wave(),
        );
        if let Some(earlier) = seen.insert(key, object) {
            findings.push(Finding::new(
                index,
                "/metadata/name",
                format!("is also in {}:{}", earlier.origin.path, earlier.line("")),
            ));
        }
    }
    findings
}

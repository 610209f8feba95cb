use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::Provenance;

pub const RULE: Rule = Rule {
    id: "default-password",
    level: Level::Warning,
    role: Role::Render("found the chart's published default password in"),
    summary: "A Secret holds a password that the chart publishes",
    risk: "Anyone who has the chart knows it.",
    remedy: "Give a password of your own, or have one generated. In a chart, require the value or generate it.",
    before: r#"kind: Secret
metadata: {name: db}
stringData:
  password: {{ .Values.adminPassword | default "changeme" }}"#,
    after: "kind: Secret
metadata: {name: db}
stringData:
  password: {{ .Values.password }}",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, secret) in subject.release.secrets().filter(|(_, secret)| !subject.policy.drops(secret)) {
        if !secret.provenance.values().any(|provenance| *provenance == Provenance::DefaultPassword) {
            continue;
        }
        for key in subject.release.keys_of(secret) {
            if key.provenance == Provenance::DefaultPassword && !subject.policy.routes.keeps(secret, &key) {
                let message = format!("has the chart's published default password in {}", key.name);
                findings.push(Finding::new(index, &key.pointer, message).briefly(key.name));
            }
        }
    }
    findings
}

use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::Phase;

pub const RULE: Rule = Rule {
    id: "removed-secret",
    level: Level::Error,
    role: Role::Regression,
    summary: "A Secret leaves the render",
    risk: "Argo CD, Flux and Helm delete the live one, and its content may be beyond recovery.",
    remedy: "Run `trueup bootstrap --protect-only` on the old version first, and then ignore the finding.",
    before: "kind: Secret
metadata: {name: master-key}
stringData: {key: a}",
    after: "kind: Secret
metadata: {name: app-master-key}
stringData: {key: a}",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let Some(previous) = subject.previous else { return Vec::new() };
    let gone = previous.secrets().filter(|(_, secret)| {
        secret.phase() != Phase::Never && subject.release.counterpart(secret, previous).is_none()
    });
    gone.map(|(index, _)| {
        Finding::new(index, "", "leaves the render, so the live one may be pruned").in_previous()
    })
    .collect()
}

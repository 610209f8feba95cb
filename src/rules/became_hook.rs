use super::{Finding, Level, Role, Rule, Subject};

pub const RULE: Rule = Rule {
    id: "became-hook",
    level: Level::Error,
    role: Role::Regression,
    summary: "An ordinary object becomes a hook",
    risk: "Helm deletes it at the next upgrade, and Argo CD no longer diffs or prunes it.",
    remedy: "Order it with a sync wave, or give the hook a new name.",
    before: "kind: PersistentVolumeClaim
metadata:
  name: data",
    after: "kind: PersistentVolumeClaim
metadata:
  name: data
  annotations: {helm.sh/hook: pre-install}",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let hooks = subject.kept().filter(|(_, old, new)| !old.is_hook() && new.is_hook() && !new.runs_once());
    hooks
        .map(|(index, ..)| {
            Finding::new(index, "/metadata/annotations", "becomes a hook, so the next upgrade deletes it")
        })
        .collect()
}

use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::Phase;

pub const RULE: Rule = Rule {
    id: "hook-dependency",
    level: Level::Error,
    role: Role::Lint,
    summary: "A hook needs an object that is applied after it",
    risk: "Its pod never starts, and the install waits for it. A pre-upgrade hook works under \
        Helm, which is a warning, as Argo CD and Flux stages run it at the first install too.",
    remedy: "Make that object a hook of the same event, with a lower weight.",
    before: "kind: ServiceAccount
metadata:
  name: migrate
---
kind: Job
metadata:
  annotations: {helm.sh/hook: pre-install}
spec:
  template: {spec: {serviceAccountName: migrate, containers: []}}",
    after: r#"kind: ServiceAccount
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"}
---
kind: Job
metadata:
  annotations: {helm.sh/hook: pre-install}
spec:
  template: {spec: {serviceAccountName: migrate, containers: []}}"#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let (release, mut findings) = (subject.release, Vec::new());
    for (index, hook, pod) in release
        .workloads()
        .filter(|(_, hook, _)| hook.runs_once() && hook.is_hook() && hook.phase() != Phase::Never)
    {
        let mut seen = Vec::new();
        for reference in pod
            .references()
            .into_iter()
            .filter(|reference| reference.is_required && reference.name != "default")
        {
            let copies = release.named(reference.name).filter(|(_, other)| {
                other.is(reference.kind) && release.namespace_of(other) == release.namespace_of(hook)
            });
            let Some((at, first)) = copies.min_by_key(|(_, other)| other.turn()) else { continue };
            if first.turn() > hook.turn() && !seen.contains(&at) {
                seen.push(at);
                let is_for_upgrades = hook.phase() == Phase::Before
                    && hook.hooks().iter().all(|event| event != "pre-install" && event != "presync");
                let finding = Finding::new(
                    index,
                    reference.pointer,
                    format!("needs {first}, which is applied after it"),
                );
                findings.push(if is_for_upgrades { finding.at_level(Level::Warning) } else { finding });
            }
        }
    }
    findings
}

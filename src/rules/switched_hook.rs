use super::{Finding, Level, Role, Rule, Subject};
use crate::engine::Target;

pub const RULE: Rule = Rule {
    id: "switched-hook",
    level: Level::Off,
    role: Role::Render("runs on only one occasion, as under Helm:"),
    summary: "A hook is for only the install, or only upgrades",
    risk: "Flux knows no hooks. It would reset a database at each upgrade, or wait at the first install for \
        the backup of one that does not exist. A render for Flux has the cluster record the install, and \
        runs the hook by that record. That is no fault of the chart, so lint reports it only if the settings \
        give it a level.",
    remedy: "Make the Job safe to run on both occasions, as Argo CD runs it at every sync.",
    before: r#"kind: Job
metadata:
  annotations: {helm.sh/hook: pre-upgrade}"#,
    after: r#"kind: Job
metadata:
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}"#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if subject.policy.applier == Target::Flux {
        for (index, hook) in subject.printed().filter(|(_, object)| object.is_switched_hook()) {
            let finding =
                Finding::new(index, "/metadata/annotations", "does not run alike at install and upgrade");
            findings.push(finding.briefly(hook.hooks().join(", ")));
        }
    }
    findings
}

use super::{Finding, Fix, Level, Role, Rule, Subject};
use crate::manifest::Object;

pub const RULE: Rule = Rule {
    id: "stray-hook",
    level: Level::Off,
    role: Role::Render("dropped the hook"),
    summary: "A hook for tests, deletion or rollback would run at install",
    risk: "kubectl and Flux know no hooks, and would run an uninstall Job along with the install. A render \
        for them drops it. That is no fault of the chart, so lint reports it only if the settings give \
        it a level.",
    remedy: "Give the hook a switch.",
    before: "kind: Job
metadata:
  annotations: {helm.sh/hook: pre-delete}",
    after: "{{- if .Values.cleanup }}
kind: Job
metadata:
  annotations: {helm.sh/hook: pre-delete}
{{- end }}",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let stray = subject.release.each().filter(|(_, object)| subject.policy.drops(object));
    let finding = |(index, object): (usize, &Object)| {
        let finding = Finding::new(index, "/metadata/annotations", "would run at install");
        finding.briefly(object.hooks().join(", ")).fixed_by(Fix::Drop)
    };
    stray.map(finding).collect()
}

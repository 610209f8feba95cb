use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::Fields;

pub const RULE: Rule = Rule {
    id: "injected-config-map",
    level: Level::Warning,
    role: Role::Lint,
    summary: "A ConfigMap that OpenShift fills has data of its own",
    risk: "The sync and the service CA operator overwrite each other.",
    remedy: "Leave `data` out.",
    before: r#"kind: ConfigMap
metadata:
  annotations: {service.beta.openshift.io/inject-cabundle: "true"}
data: {service-ca.crt: ""}"#,
    after: r#"kind: ConfigMap
metadata:
  annotations: {service.beta.openshift.io/inject-cabundle: "true"}"#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let found = subject
        .release
        .of_kind("ConfigMap")
        .filter(|(_, map)| map.has_injector() && map.body["data"].entries().next().is_some());
    found.map(|(index, _)| Finding::new(index, "/data", "has data that the injector overwrites")).collect()
}

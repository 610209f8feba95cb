use super::{Finding, Fix, Level, Role, Rule, Subject};
use crate::manifest::{Object, remove};

pub const RULE: Rule = Rule {
    id: "deferred-conversion",
    level: Level::Warning,
    role: Role::Render("left to the gate the conversion of"),
    summary: "A CRD's conversion is written before its backend serves",
    risk: "Until the backend answers, the resources cannot be read in another version, which can stall \
        every Argo CD application on the cluster. With `--defer-conversion` a render leaves the field to \
        the gate Job.",
    remedy: "Have the operator set the conversion once it serves, or apply the CRD in a later wave.",
    before: "kind: Service
metadata: {name: operator}
spec: {selector: {app: operator}}
---
kind: Deployment
spec:
  template: {metadata: {labels: {app: operator}}, spec: {containers: []}}
---
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  conversion:
    strategy: Webhook
    webhook: {clientConfig: {service: {name: operator}}}",
    after: r#"kind: Service
metadata: {name: operator}
spec: {selector: {app: operator}}
---
kind: Deployment
spec:
  template: {metadata: {labels: {app: operator}}, spec: {containers: []}}
---
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
  annotations: {argocd.argoproj.io/sync-wave: "1"}
spec:
  conversion:
    strategy: Webhook
    webhook: {clientConfig: {service: {name: operator}}}"#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let release = subject.release;
    // Rendered manifests keep their conversion by default, as a failed one is safer than a skipped one.
    let is_early = |definition: &Object| {
        let mut backends = definition.clients().into_iter().flat_map(|client| release.backends_of(&client));
        release.is_templated && backends.any(|backend| release.objects[backend].turn() >= definition.turn())
    };
    let finding = |(index, object): (usize, &Object)| {
        let finding = Finding::new(index, "/spec/conversion", "has its conversion before the backend serves");
        if subject.policy.defers(object) {
            let fix = Fix::Patch(vec![remove("/spec/conversion")]);
            return Some(finding.briefly("its backend must serve first").fixed_by(fix).at_level(Level::Off));
        }
        is_early(object).then(|| finding.untold())
    };
    subject
        .printed()
        .filter(|(_, object)| object.is("CustomResourceDefinition"))
        .filter_map(finding)
        .collect()
}

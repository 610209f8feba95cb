use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::Fields;

pub const RULE: Rule = Rule {
    id: "self-blocking-webhook",
    level: Level::Error,
    role: Role::Lint,
    summary: "A fail-closed webhook intercepts its own backend's pods",
    risk: "Once no pod serves, none can be created, and neither can any other pod that the webhook matches.",
    remedy: "Exempt the backend with a `namespaceSelector` or an `objectSelector`.",
    before: r#"kind: Service
metadata: {name: operator}
spec: {selector: {app: operator}}
---
kind: Deployment
spec:
  template: {metadata: {labels: {app: operator}}, spec: {containers: []}}
---
kind: ValidatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - clientConfig: {service: {name: operator}}
    rules: [{apiGroups: [""], resources: [pods], operations: [CREATE]}]"#,
    after: r#"kind: Service
metadata: {name: operator}
spec: {selector: {app: operator}}
---
kind: Deployment
spec:
  template: {metadata: {labels: {app: operator}}, spec: {containers: []}}
---
kind: ValidatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - clientConfig: {service: {name: operator}}
    rules: [{apiGroups: [""], resources: [pods], operations: [CREATE]}]
    objectSelector:
      matchExpressions: [{key: app, operator: NotIn, values: [operator]}]"#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let (release, mut findings) = (subject.release, Vec::new());
    for (index, _, client) in subject.clients() {
        // Conditions are CEL, which may well exempt the pods.
        if !client.fails_closed() || !client.webhook["matchConditions"].items().is_empty() {
            continue;
        }
        let mut backends = release.backends_of(&client).into_iter().map(|backend| &release.objects[backend]);
        if let Some(backend) = backends.find(|backend| release.intercepts_pods_of(client.webhook, backend)) {
            findings.push(Finding::new(
                index,
                client.pointer,
                format!("blocks the pods of {backend}, which serve it"),
            ));
        }
    }
    findings
}

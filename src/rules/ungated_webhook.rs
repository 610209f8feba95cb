use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::{Fields, needs_of};

pub const RULE: Rule = Rule {
    id: "ungated-webhook",
    level: Level::Warning,
    role: Role::Lint,
    summary: "Nothing waits until a fail-closed webhook answers",
    risk: "Pods are Ready a moment before their Service routes, so a release that depends on this one can \
        fail. `--job-image` adds a gate Job. Rendered manifests are not checked, as `trueup gate` may \
        follow them.",
    remedy: "Add a post-install Job that waits for the Service.",
    before: "kind: Service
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
    rules: [{resources: [widgets]}]",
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
    rules: [{resources: [widgets]}]
---
kind: Job
metadata:
  annotations: {helm.sh/hook: "post-install,post-upgrade"}
spec:
  template:
    spec:
      containers: [{args: [curl, -k, --retry, "30", --retry-all-errors, "https://operator"]}]"#,
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let release = subject.release;
    if !release.is_templated || subject.policy.routes.has_jobs() {
        return Vec::new();
    }
    let jobs: Vec<_> = subject
        .printed()
        .filter(|(_, job)| job.is("Job"))
        .map(|(_, job)| (job.turn(), needs_of(release, job)))
        .collect();
    let mut findings: Vec<Finding> = Vec::new();
    for (index, _, client) in subject
        .clients()
        .filter(|(.., client)| client.fails_closed() && !client.webhook["rules"].items().is_empty())
    {
        let backend =
            release.backends_of(&client).into_iter().map(|backend| release.objects[backend].turn()).max();
        let (Some((service, _)), Some(backend)) = (release.service_of(&client), backend) else { continue };
        let is_gated = jobs.iter().any(|(turn, needs)| *turn >= backend && needs.contains(&service));
        if !is_gated && findings.last().is_none_or(|last| last.object != index) {
            findings.push(Finding::new(
                index,
                client.pointer,
                "fails closed, and no Job waits until it answers",
            ));
        }
    }
    findings
}

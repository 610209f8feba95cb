use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::{Fields, child};

pub const RULE: Rule = Rule {
    id: "missing-backend",
    level: Level::Error,
    role: Role::Lint,
    summary: "A webhook, conversion or APIService names a Service, port or namespace that does not exist",
    risk: "Every call fails. A Service that is nowhere in the release may come from another one, so that is \
        only a warning, and only in a release that runs pods.",
    remedy: "Template the namespace, and name a port of the Service, not of the pod.",
    before: "kind: Service
metadata: {name: operator}
spec: {ports: [{port: 443}]}
---
kind: ValidatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - clientConfig:
      service: {name: operator, namespace: kube-system}",
    after: "kind: Service
metadata: {name: operator}
spec: {ports: [{port: 443}]}
---
kind: ValidatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - clientConfig:
      service: {name: operator, namespace: {{ .Release.Namespace }} }",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let (release, mut findings) = (subject.release, Vec::new());
    let runs_pods = release.workloads().any(|(_, workload, _)| !workload.runs_once());
    for (index, _, client) in subject.clients().filter(|(.., client)| client.config["service"].is_object()) {
        let wanted = &client.config["service"];
        let (name, port) = (wanted["name"].text(), wanted["port"].as_u64().unwrap_or(443));
        let finding = |field: &str, message: String| {
            Finding::new(index, child(&child(&client.pointer, "service"), field), message)
        };
        let namesake = release.named(name).find(|(_, object)| object.is("Service"));
        findings.extend(match (release.service_of(&client), namesake) {
            (Some((_, service)), _) => {
                let has_port = service.body["spec"]["ports"].items().iter().any(|open| open["port"] == port);
                (!has_port && service.body["spec"]["type"] != "ExternalName")
                    .then(|| finding("port", format!("calls port {port}, which {service} does not have")))
            }
            (None, Some((_, service))) => Some(finding(
                "namespace",
                format!(
                    "calls {service} in {}, but it is in {}",
                    wanted["namespace"].text(),
                    release.namespace_of(service)
                ),
            )),
            (None, None) => runs_pods.then(|| {
                finding("name", format!("calls Service/{name}, which is not in the release"))
                    .at_level(Level::Warning)
            }),
        });
    }
    findings
}

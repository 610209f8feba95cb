use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::{Fields, Object};

pub const RULE: Rule = Rule {
    id: "insecure-api-service",
    level: Level::Error,
    role: Role::Lint,
    summary: "An APIService skips TLS verification, yet gets a caBundle",
    risk: "The API server refuses the two fields together, so either the injector or the next sync fails.",
    remedy: "Leave `insecureSkipTLSVerify` out.",
    before: "kind: APIService
metadata:
  annotations: {cert-manager.io/inject-ca-from: apps/metrics}
spec:
  service: {name: metrics}
  insecureSkipTLSVerify: true",
    after: "kind: APIService
metadata:
  annotations: {cert-manager.io/inject-ca-from: apps/metrics}
spec:
  service: {name: metrics}",
    check,
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let clashes = |(_, service): &(usize, &Object)| {
        let spec = &service.body["spec"];
        spec["insecureSkipTLSVerify"] == true
            && (service.has_injector() || !spec["caBundle"].text().is_empty())
    };
    let found = subject.release.of_kind("APIService").filter(clashes);
    found
        .map(|(index, _)| {
            Finding::new(index, "/spec/insecureSkipTLSVerify", "skips verification, yet gets a caBundle")
        })
        .collect()
}

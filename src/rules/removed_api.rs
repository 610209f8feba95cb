use super::{Finding, Level, Role, Rule, Subject};
use crate::manifest::{Lifetime, Object};

pub const RULE: Rule = Rule {
    id: "removed-api",
    level: Level::Error,
    role: Role::Lint,
    summary: "An API version is gone from Kubernetes",
    risk: "The API server rejects the object. The cluster's version is `--kube-version`, or else the one \
        that Helm assumes.",
    remedy: "Move to the current version.",
    before: "apiVersion: batch/v1beta1
kind: CronJob",
    after: "apiVersion: batch/v1
kind: CronJob",
    check,
};

/// An API version, a kind or any, and the first minor version of Kubernetes without it. What went after
/// 1.33 is in the table of built-in kinds.
const REMOVED: &[(&str, &str, u32)] = &[
    ("extensions/v1beta1", "Ingress", 22),
    ("extensions/v1beta1", "", 16),
    ("apps/v1beta1", "", 16),
    ("apps/v1beta2", "", 16),
    ("apiextensions.k8s.io/v1beta1", "", 22),
    ("apiregistration.k8s.io/v1beta1", "", 22),
    ("certificates.k8s.io/v1beta1", "", 22),
    ("rbac.authorization.k8s.io/v1beta1", "", 22),
    ("scheduling.k8s.io/v1beta1", "", 22),
    ("admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration", 22),
    ("admissionregistration.k8s.io/v1beta1", "ValidatingWebhookConfiguration", 22),
    ("coordination.k8s.io/v1beta1", "Lease", 22),
    ("networking.k8s.io/v1beta1", "Ingress", 22),
    ("networking.k8s.io/v1beta1", "IngressClass", 22),
    ("storage.k8s.io/v1beta1", "CSIDriver", 22),
    ("storage.k8s.io/v1beta1", "CSINode", 22),
    ("storage.k8s.io/v1beta1", "StorageClass", 22),
    ("storage.k8s.io/v1beta1", "VolumeAttachment", 22),
    ("batch/v1beta1", "", 25),
    ("discovery.k8s.io/v1beta1", "", 25),
    ("events.k8s.io/v1beta1", "", 25),
    ("autoscaling/v2beta1", "", 25),
    ("policy/v1beta1", "", 25),
    ("node.k8s.io/v1beta1", "", 25),
    ("autoscaling/v2beta2", "", 26),
    ("flowcontrol.apiserver.k8s.io/v1beta1", "", 26),
    ("storage.k8s.io/v1beta1", "CSIStorageCapacity", 27),
    ("flowcontrol.apiserver.k8s.io/v1beta2", "", 29),
    ("flowcontrol.apiserver.k8s.io/v1beta3", "", 32),
];

fn removal(object: &Object) -> Option<u32> {
    let listed = REMOVED
        .iter()
        .find(|(version, kind, _)| object.api_version() == *version && ["", object.kind()].contains(kind));
    listed.map(|(_, _, minor)| *minor).or_else(|| Lifetime::of_kind(object.api_version(), object.kind()).gone)
}

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let finding = |(index, object): (usize, &Object)| {
        let minor = removal(object).filter(|minor| *minor <= subject.policy.kube_minor)?;
        let message = format!("uses {}, which Kubernetes 1.{minor} removed", object.api_version());
        Some(Finding::new(index, "/apiVersion", message))
    };
    subject.release.each().filter_map(finding).collect()
}

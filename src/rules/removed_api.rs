use super::{Finding, Level, Role, Rule, Subject};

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

/// An API version, a kind or any, and the first minor version of Kubernetes without it.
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

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let finding = |(index, object): (usize, &crate::manifest::Object)| {
        let (version, _, minor) = REMOVED.iter().find(|(version, kind, _)| {
            object.api_version() == *version && ["", object.kind()].contains(kind)
        })?;
        (*minor <= subject.policy.kube_minor).then(|| {
            Finding::new(index, "/apiVersion", format!("uses {version}, which Kubernetes 1.{minor} removed"))
        })
    };
    subject.release.each().filter_map(finding).collect()
}

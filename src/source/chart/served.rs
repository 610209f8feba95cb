//! The APIs that a cluster serves with no feature gate and no CRD, by its version.

use std::ops::Range;

const NOW: u32 = u32::MAX;

/// An API version, some of its kinds, and the minor versions of Kubernetes that serve them.
#[rustfmt::skip]
const SERVED: &[(&str, &str, Range<u32>)] = &[
    ("v1", "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume \
        PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount", 0..NOW),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration", 16..NOW),
    ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", 30..NOW),
    ("admissionregistration.k8s.io/v1", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding", 36..NOW),
    ("admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration", 9..22),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition", 16..NOW),
    ("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", 7..22),
    ("apiregistration.k8s.io/v1", "APIService", 10..NOW),
    ("apiregistration.k8s.io/v1beta1", "APIService", 7..22),
    ("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", 9..NOW),
    ("authentication.k8s.io/v1", "TokenReview", 6..NOW),
    ("authentication.k8s.io/v1", "SelfSubjectReview", 28..NOW),
    ("authorization.k8s.io/v1", "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview", 6..NOW),
    ("autoscaling/v1", "HorizontalPodAutoscaler", 2..NOW),
    ("autoscaling/v2", "HorizontalPodAutoscaler", 23..NOW),
    ("autoscaling/v2beta1", "HorizontalPodAutoscaler", 8..25),
    ("autoscaling/v2beta2", "HorizontalPodAutoscaler", 12..26),
    ("batch/v1", "Job", 2..NOW),
    ("batch/v1", "CronJob", 21..NOW),
    ("batch/v1beta1", "CronJob", 8..25),
    ("certificates.k8s.io/v1", "CertificateSigningRequest", 19..NOW),
    ("certificates.k8s.io/v1beta1", "CertificateSigningRequest", 6..22),
    ("coordination.k8s.io/v1", "Lease", 14..NOW),
    ("discovery.k8s.io/v1", "EndpointSlice", 21..NOW),
    ("discovery.k8s.io/v1beta1", "EndpointSlice", 17..25),
    ("events.k8s.io/v1", "Event", 19..NOW),
    ("extensions/v1beta1", "Ingress", 1..22),
    ("flowcontrol.apiserver.k8s.io/v1", "FlowSchema PriorityLevelConfiguration", 29..NOW),
    ("flowcontrol.apiserver.k8s.io/v1beta1", "FlowSchema PriorityLevelConfiguration", 20..26),
    ("flowcontrol.apiserver.k8s.io/v1beta2", "FlowSchema PriorityLevelConfiguration", 23..29),
    ("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema PriorityLevelConfiguration", 26..32),
    ("networking.k8s.io/v1", "NetworkPolicy", 7..NOW),
    ("networking.k8s.io/v1", "Ingress IngressClass", 19..NOW),
    ("networking.k8s.io/v1", "IPAddress ServiceCIDR", 33..NOW),
    ("networking.k8s.io/v1beta1", "Ingress", 14..22),
    ("networking.k8s.io/v1beta1", "IngressClass", 18..22),
    ("node.k8s.io/v1", "RuntimeClass", 20..NOW),
    ("node.k8s.io/v1beta1", "RuntimeClass", 14..25),
    ("policy/v1", "PodDisruptionBudget", 21..NOW),
    ("policy/v1beta1", "PodDisruptionBudget PodSecurityPolicy", 10..25),
    ("rbac.authorization.k8s.io/v1", "ClusterRole ClusterRoleBinding Role RoleBinding", 8..NOW),
    ("rbac.authorization.k8s.io/v1beta1", "ClusterRole ClusterRoleBinding Role RoleBinding", 6..22),
    ("resource.k8s.io/v1", "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice", 34..NOW),
    ("scheduling.k8s.io/v1", "PriorityClass", 14..NOW),
    ("storage.k8s.io/v1", "StorageClass", 6..NOW),
    ("storage.k8s.io/v1", "VolumeAttachment", 13..NOW),
    ("storage.k8s.io/v1", "CSINode", 17..NOW),
    ("storage.k8s.io/v1", "CSIDriver", 18..NOW),
    ("storage.k8s.io/v1", "CSIStorageCapacity", 24..NOW),
    ("storage.k8s.io/v1", "VolumeAttributesClass", 34..NOW),
    ("storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", 14..22),
    ("storage.k8s.io/v1beta1", "CSIStorageCapacity", 21..27),
];

impl super::Cluster {
    /// Unless a real cluster has told its APIs, takes those that every cluster of a version has in place of Helm's list,
    /// which lacks some and keeps others that are long gone.
    pub fn assume_served(&mut self, minor: u32) {
        if std::mem::replace(&mut self.is_complete, true) {
            return;
        }
        for (version, kinds, _) in SERVED.iter().filter(|(.., minors)| minors.contains(&minor)) {
            self.api_versions.push((*version).to_owned());
            self.api_versions.extend(kinds.split(' ').map(|kind| format!("{version}/{kind}")));
        }
        self.api_versions.sort();
        self.api_versions.dedup();
    }
}

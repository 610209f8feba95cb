//! The order that a source gave its objects, as Helm hooks or Argo CD waves.

use super::{Fields, Object, Section};

pub const HELM_HOOK: &str = "helm.sh/hook";
pub const HELM_WEIGHT: &str = "helm.sh/hook-weight";
pub const HELM_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
pub const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
pub const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Phase {
    Before,
    Main,
    After,
    /// Only for tests, deletion, rollback or failure: no part of an install.
    Never,
}

/// When Helm runs a hook.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Install,
    Upgrade,
}

impl Object {
    /// The events that it is a hook of, in lower case. Argo CD's annotation overrides Helm's.
    pub fn hooks(&self) -> Vec<String> {
        let given = [ARGO_HOOK, HELM_HOOK].into_iter().find_map(|key| self.annotations().field(key).as_str());
        let events = given.unwrap_or_default().split(',').map(|event| event.trim().to_lowercase());
        events.filter(|event| !event.is_empty() && event != "crd-install").collect()
    }

    pub fn is_hook(&self) -> bool {
        !self.hooks().is_empty()
    }

    /// The first phase of an install or upgrade in which it is applied.
    pub fn phase(&self) -> Phase {
        self.hooks().iter().map(|event| phase_of(event)).min().unwrap_or(Phase::Main)
    }

    /// The first phase in which a hook is applied on this occasion. Argo CD's hooks are for both.
    pub fn phase_at(&self, occasion: Occasion) -> Option<Phase> {
        let other = if occasion == Occasion::Install { "-upgrade" } else { "-install" };
        let events = self.hooks().into_iter().filter(|event| !event.ends_with(other));
        events.map(|event| phase_of(&event)).min().filter(|phase| *phase != Phase::Never)
    }

    /// Whether it is a Job or a Pod that an install and an upgrade do not run alike.
    pub fn is_switched_hook(&self) -> bool {
        self.runs_once() && self.phase_at(Occasion::Install) != self.phase_at(Occasion::Upgrade)
    }

    /// Of two objects, the one with the lower turn is ready before the other is applied.
    pub fn turn(&self) -> (usize, Phase, i64) {
        if self.origin.section == Section::Definitions {
            (0, Phase::Before, i64::MIN)
        } else {
            (self.origin.stage, self.phase(), self.wave())
        }
    }

    /// Its place within its phase.
    pub fn wave(&self) -> i64 {
        let mut given = [ARGO_WAVE, HELM_WEIGHT].into_iter().map(|key| self.annotations()[key].scalar());
        given.find_map(|wave| wave.trim().parse::<i32>().ok()).unwrap_or(0).into()
    }
}

fn phase_of(event: &str) -> Phase {
    match event {
        "pre-install" | "pre-upgrade" | "presync" => Phase::Before,
        "sync" => Phase::Main,
        "post-install" | "post-upgrade" | "postsync" => Phase::After,
        _ => Phase::Never,
    }
}

const INSTALL_ORDER: &[&str] = &[
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "SecretList",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleList",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "Role",
    "RoleList",
    "RoleBinding",
    "RoleBindingList",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];

/// A kind's place in the order in which Helm installs, where it has one.
pub fn install_rank(kind: &str) -> Option<usize> {
    INSTALL_ORDER.iter().position(|known| *known == kind)
}

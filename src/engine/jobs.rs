//! The bootstrap Job and the gate Job, each with its account, roles and recipe.

use std::collections::BTreeMap;

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{
    Capabilities, ConfigMap, ConfigMapVolumeSource, Container, PodSecurityContext, PodSpec, PodTemplateSpec,
    ResourceRequirements, SeccompProfile, Secret, SecretVolumeSource, SecurityContext, ServiceAccount,
    Volume, VolumeMount,
};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::access::{Access, RoleScope};
use super::recipe::{Follower, carrier, recipe};
use super::{JobSettings, Target, footprint, renewal};
use crate::encoding::hex;
use crate::manifest::Object;
use crate::rules;
use crate::secrets::delivery::Carrier;
use crate::secrets::recipe::{Caller, Recipe};
use crate::secrets::seal;

pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const RECIPE_FOLDER: &str = "/var/run/trueup";
const RECIPE_FILE: &str = "recipe.json";
const RETRIES: i32 = 2;
/// For each try: scheduling, pulling the image, and the pause before the next.
const START_SECONDS: i64 = 120;

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Bootstrap,
    /// Bootstrap again, where the engine would not run it.
    Repair,
    Gate,
    Renew,
}

impl Task {
    fn name(self) -> &'static str {
        match self {
            Task::Bootstrap => "bootstrap",
            Task::Repair => "repair",
            Task::Gate => "gate",
            Task::Renew => "renew",
        }
    }

    fn command(self) -> &'static str {
        if self == Task::Repair { Task::Bootstrap.name() } else { self.name() }
    }

    fn timeout_seconds(self) -> i64 {
        if self == Task::Gate { 300 } else { 120 }
    }
}

pub struct Jobs {
    pub image: String,
    pub recipe: Recipe,
    pub carrier: Carrier,
    /// Where the recipe goes to Git sealed: what stands for its text in any digest.
    pub sealed_revision: Option<String>,
    pub settings: JobSettings,
    /// What the CronJob renews, if anything.
    pub(super) certificates: Option<Recipe>,
    /// Whether other sources may be rendered under the release's name.
    shares_name: bool,
}

pub fn short_digest(text: &str) -> String {
    hex(&Sha256::digest(text)[..4])
}

/// A name of at most `length` bytes that stays unique where it has to be cut.
pub fn fitted(name: &str, length: usize) -> String {
    if name.len() <= length {
        return name.to_owned();
    }
    format!(
        "{}-{}",
        name[..name.floor_char_boundary(length - 9)].trim_end_matches(['-', '.']),
        short_digest(name)
    )
}

impl Jobs {
    /// `None` where there is no image for them.
    pub fn of(subject: &rules::Subject<'_>, target: Target) -> Option<Self> {
        let image = subject.policy.routes.image()?.to_owned();
        let carrier = carrier(subject);
        let is_sealed = carrier == Carrier::Secret && subject.policy.routes.seal.is_some();
        Some(Self {
            image,
            recipe: recipe(subject, target, Follower::Job),
            carrier,
            sealed_revision: is_sealed.then(|| seal::PLACEHOLDER.to_owned()),
            settings: subject.policy.job.clone(),
            certificates: renewal::certificates(subject, target),
            shares_name: footprint::may_share_name(&subject.release.name, target),
        })
    }

    pub fn has(&self, task: Task) -> bool {
        match task {
            Task::Bootstrap | Task::Repair => {
                !self.recipe.secrets.is_empty() || self.recipe.callers.iter().any(Caller::needs_bootstrap)
            }
            Task::Renew => self.certificates.is_some(),
            Task::Gate => self
                .recipe
                .calls()
                .any(|(_, call)| call.service.is_some() || call.made().is_some() || call.body.is_some()),
        }
    }

    pub(super) fn name(&self, task: Task) -> String {
        let Recipe { release, source, .. } = &self.recipe;
        let stem =
            if self.shares_name { format!("{release}-{}", short_digest(source)) } else { release.clone() };
        format!("{}-trueup-{}", fitted(&stem, 36), task.name())
    }

    pub(super) fn metadata(&self, task: Task, name: &str, namespace: &str) -> ObjectMeta {
        let mut metadata = ObjectMeta {
            name: Some(name.to_owned()).filter(|name| !name.is_empty()),
            namespace: Some(namespace.to_owned()).filter(|namespace| !namespace.is_empty()),
            labels: Some(
                [(MANAGED_BY, "trueup"), ("trueup/job", task.name())]
                    .map(|(key, value)| (key.to_owned(), value.to_owned()))
                    .into(),
            ),
            ..ObjectMeta::default()
        };
        self.settings.describe(&mut metadata);
        metadata
    }

    pub fn carrier(&self, task: Task) -> Object {
        let metadata = self.metadata(task, &self.name(task), &self.recipe.namespace);
        let text = self.recipe.to_text();
        Object::ours(match self.carrier {
            Carrier::Secret => json!(Secret {
                metadata,
                data: Some([(RECIPE_FILE.to_owned(), k8s_openapi::ByteString(text.into()))].into()),
                ..Secret::default()
            }),
            Carrier::ConfigMap => json!(ConfigMap {
                metadata,
                data: Some([(RECIPE_FILE.to_owned(), text)].into()),
                ..ConfigMap::default()
            }),
        })
    }

    pub(super) fn access(&self, task: Task) -> Access {
        match task {
            Task::Bootstrap | Task::Repair => Access::of_bootstrap(&self.recipe),
            Task::Gate => Access::of_gate(&self.recipe),
            Task::Renew => self.certificates.as_ref().map(Access::of_renewal).unwrap_or_default(),
        }
    }

    /// The recipe, the account and its roles.
    pub fn support(&self, task: Task) -> Vec<Object> {
        self.support_with(task, &self.access(task))
    }

    pub(super) fn support_with(&self, task: Task, access: &Access) -> Vec<Object> {
        [self.carrier(task)].into_iter().chain(self.account(task, access)).collect()
    }

    /// A task's account and its roles.
    pub(super) fn account(&self, task: Task, access: &Access) -> Vec<Object> {
        let (name, home) = (self.name(task), &self.recipe.namespace);
        let account = Subject {
            kind: "ServiceAccount".to_owned(),
            name: name.clone(),
            // In a RoleBinding, no namespace means the binding's own.
            namespace: Some(home.clone()).filter(|home| !home.is_empty()),
            api_group: None,
        };
        let mut bodies: Vec<Json> = vec![json!(ServiceAccount {
            metadata: self.metadata(task, &name, home),
            ..ServiceAccount::default()
        })];
        for (scope, rules) in access.rules() {
            let namespace = if let RoleScope::Namespace(namespace) = scope { namespace.as_str() } else { "" };
            // Outside its own namespace, a release's name is not enough.
            let name = if *scope == RoleScope::Namespace(home.clone()) {
                name.clone()
            } else {
                format!("{home}:{name}")
            };
            let (metadata, rules, subjects) =
                (self.metadata(task, &name, namespace), Some(rules), Some(vec![account.clone()]));
            let role_ref = |kind: &str| RoleRef {
                api_group: "rbac.authorization.k8s.io".to_owned(),
                kind: kind.to_owned(),
                name: name.clone(),
            };
            bodies.extend(match scope {
                RoleScope::Cluster => [
                    json!(ClusterRole { metadata: metadata.clone(), rules, aggregation_rule: None }),
                    json!(ClusterRoleBinding { metadata, role_ref: role_ref("ClusterRole"), subjects }),
                ],
                RoleScope::Namespace(_) => [
                    json!(Role { metadata: metadata.clone(), rules }),
                    json!(RoleBinding { metadata, role_ref: role_ref("Role"), subjects }),
                ],
            });
        }
        bodies.into_iter().map(Object::ours).collect()
    }

    pub fn job(&self, task: Task, target: Target) -> Object {
        let name = self.name(task);
        let recipe = self.sealed_revision.clone().unwrap_or_else(|| self.recipe.to_text());
        let digest = short_digest(&format!("{recipe}{}{}", self.image, json!(self.settings)));
        let mut pod_metadata = self.metadata(task, "", "");
        // A mesh's sidecar would keep the Job from ever finishing.
        let mut annotations =
            BTreeMap::from([("sidecar.istio.io/inject", "false"), ("linkerd.io/inject", "disabled")]);
        // Hooks run at each sync. Elsewhere a Job runs again only if it changes, and kubectl cannot replace one.
        if target == Target::Flux {
            annotations.insert("trueup/recipe", digest.as_str());
        }
        pod_metadata.annotations =
            Some(annotations.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect());
        let job_name = if target == Target::Kubectl { format!("{name}-{digest}") } else { name.clone() };
        let mut template = PodTemplateSpec { metadata: Some(pod_metadata), spec: Some(self.pod(task, name)) };
        self.settings.shape(&mut template);
        Object::ours(json!(Job {
            metadata: self.metadata(task, &job_name, &self.recipe.namespace),
            spec: Some(JobSpec {
                backoff_limit: Some(RETRIES),
                active_deadline_seconds: Some(
                    i64::from(RETRIES + 1) * (task.timeout_seconds() + START_SECONDS)
                ),
                ttl_seconds_after_finished: (target == Target::Kubectl).then_some(3600),
                template,
                ..JobSpec::default()
            }),
            status: None,
        }))
    }

    fn pod(&self, task: Task, name: String) -> PodSpec {
        let amounts = |cpu: &str, memory: &str| {
            Some(
                [("cpu", cpu), ("memory", memory)]
                    .map(|(key, amount)| (key.to_owned(), Quantity(amount.to_owned())))
                    .into(),
            )
        };
        let (recipe, timeout) = (
            format!("--recipe={RECIPE_FOLDER}/{RECIPE_FILE}"),
            format!("--timeout={}s", task.timeout_seconds()),
        );
        let container = Container {
            name: task.name().to_owned(),
            image: Some(self.image.clone()),
            command: Some(vec!["trueup".to_owned(), task.command().to_owned(), recipe, timeout]),
            resources: Some(ResourceRequirements {
                requests: amounts("50m", "64Mi"),
                limits: amounts("1", "256Mi"),
                claims: None,
            }),
            security_context: Some(SecurityContext {
                allow_privilege_escalation: Some(false),
                capabilities: Some(Capabilities { drop: Some(vec!["ALL".to_owned()]), add: None }),
                read_only_root_filesystem: Some(true),
                ..SecurityContext::default()
            }),
            termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
            volume_mounts: Some(vec![VolumeMount {
                name: "recipe".to_owned(),
                mount_path: RECIPE_FOLDER.to_owned(),
                read_only: Some(true),
                ..VolumeMount::default()
            }]),
            ..Container::default()
        };
        let volume = Volume {
            name: "recipe".to_owned(),
            secret: (self.carrier == Carrier::Secret).then(|| SecretVolumeSource {
                secret_name: Some(name.clone()),
                ..SecretVolumeSource::default()
            }),
            config_map: (self.carrier == Carrier::ConfigMap)
                .then(|| ConfigMapVolumeSource { name: name.clone(), ..ConfigMapVolumeSource::default() }),
            ..Volume::default()
        };
        PodSpec {
            containers: vec![container],
            node_selector: Some([("kubernetes.io/os".to_owned(), "linux".to_owned())].into()),
            restart_policy: Some("Never".to_owned()),
            security_context: Some(PodSecurityContext {
                run_as_non_root: Some(true),
                seccomp_profile: Some(SeccompProfile {
                    type_: "RuntimeDefault".to_owned(),
                    localhost_profile: None,
                }),
                ..PodSecurityContext::default()
            }),
            service_account_name: Some(name),
            volumes: Some(vec![volume]),
            ..PodSpec::default()
        }
    }
}

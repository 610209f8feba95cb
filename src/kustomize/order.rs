//! The order in which objects are printed.

use super::given::Fields;
use super::resource::Resource;
use crate::error::Result;

const FIRST: [&str; 22] = [
    "Namespace",
    "ResourceQuota",
    "StorageClass",
    "CustomResourceDefinition",
    "ServiceAccount",
    "PodSecurityPolicy",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "ConfigMap",
    "Secret",
    "Endpoints",
    "Service",
    "LimitRange",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
const LAST: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

#[derive(Default)]
pub enum Order {
    /// What Kustomize calls legacy.
    #[default]
    ByKind,
    ByListedKind {
        first: Vec<String>,
        last: Vec<String>,
    },
    AsListed,
}

impl Order {
    /// `None` where the options are not valid, which matters only in the folder that is built.
    pub fn read(fields: &Fields<'_, '_>) -> Result<Option<Self>> {
        let listed = fields.nested("legacySortOptions", |it| {
            Ok(Order::ByListedKind { first: it.texts("orderFirst")?, last: it.texts("orderLast")? })
        })?;
        Ok(match (fields.text("order")?.as_str(), listed) {
            ("legacy", listed) => Some(listed.unwrap_or_default()),
            ("fifo", None) => Some(Order::AsListed),
            _ => None,
        })
    }

    pub fn sort(&self, resources: &mut [Resource]) {
        if matches!(self, Order::AsListed) {
            return;
        }
        resources.sort_by_cached_key(|Resource { id, .. }| {
            let rank = match self {
                Order::ByListedKind { first, last } => rank(&id.kind, first, last),
                _ => default_rank(&id.kind),
            };
            // Kubernetes' own Namespaces go before any custom kind of that name.
            let is_namespace = id.kind == "Namespace" && id.group.is_empty() && rank != 0;
            let place = format!("{}|{}", non_empty_or(&id.namespace, "~X"), non_empty_or(&id.name, "~N"));
            (rank, !is_namespace, type_key(&id.group, &id.version, &id.kind), place)
        });
    }
}

fn non_empty_or<'a>(text: &'a str, otherwise: &'a str) -> &'a str {
    if text.is_empty() { otherwise } else { text }
}

fn rank(kind: &str, first: &[impl AsRef<str>], last: &[impl AsRef<str>]) -> isize {
    let late = last.iter().rposition(|listed| listed.as_ref() == kind).map(|index| index as isize + 1);
    let early = first.iter().rposition(|listed| listed.as_ref() == kind);
    late.or(early.map(|index| index as isize - first.len() as isize)).unwrap_or(0)
}

pub fn default_rank(kind: &str) -> isize {
    rank(kind, &FIRST, &LAST)
}

/// Orders the types of one rank. A part that is empty goes last.
pub fn type_key(group: &str, version: &str, kind: &str) -> String {
    [non_empty_or(group, "~G"), non_empty_or(version, "~V"), non_empty_or(kind, "~K")].join("_")
}

//! What a build needs from Kubernetes' schemas: which lists merge item by item, and which kinds have no namespace.
//!
//! Kustomize carries the schemas of Kubernetes 1.21, so a later kind or field is to it as a custom resource is.

use foldhash::HashMap;
use serde_json::Value as Json;

use crate::manifest::Fields;

/// A type, as far as it leads to a list that merges.
pub struct Type {
    fields: &'static [(&'static str, &'static Type)],
    /// For a list that merges, the fields that tell its items apart. A list of strings has none.
    keys: Option<&'static [&'static str]>,
}

const fn with(fields: &'static [(&'static str, &'static Type)]) -> Type {
    Type { fields, keys: None }
}

/// A list whose items have these fields.
const fn merged(keys: &'static [&'static str], fields: &'static [(&'static str, &'static Type)]) -> Type {
    Type { fields, keys: Some(keys) }
}

static BY_NAME: Type = merged(&["name"], &[]);
static BY_TYPE: Type = merged(&["type"], &[]);
static BY_IP: Type = merged(&["ip"], &[]);
static STRINGS: Type = merged(&[], &[]);
static METADATA: Type = with(&[("finalizers", &STRINGS), ("ownerReferences", &merged(&["uid"], &[]))]);
static STATUS: Type = with(&[("conditions", &BY_TYPE)]);
static MOUNTS: Type = merged(&["mountPath"], &[]);
static DEVICES: Type = merged(&["devicePath"], &[]);
static CONTAINERS: Type = merged(
    &["name"],
    &[
        ("env", &BY_NAME),
        ("ports", &merged(&["containerPort", "protocol"], &[])),
        ("volumeDevices", &DEVICES),
        ("volumeMounts", &MOUNTS),
    ],
);
static POD_SPEC: Type = with(&[
    ("containers", &CONTAINERS),
    ("initContainers", &CONTAINERS),
    (
        "ephemeralContainers",
        &merged(&["name"], &[("env", &BY_NAME), ("volumeDevices", &DEVICES), ("volumeMounts", &MOUNTS)]),
    ),
    ("hostAliases", &BY_IP),
    ("imagePullSecrets", &BY_NAME),
    ("topologySpreadConstraints", &merged(&["topologyKey", "whenUnsatisfiable"], &[])),
    ("volumes", &merged(&["name"], &[("ephemeral", &with(&[("volumeClaimTemplate", &PLAIN)]))])),
]);
static POD_TEMPLATE: Type = with(&[("metadata", &METADATA), ("spec", &POD_SPEC)]);
static WORKLOAD: Type =
    with(&[("metadata", &METADATA), ("spec", &with(&[("template", &POD_TEMPLATE)])), ("status", &STATUS)]);
static CRON_JOB: Type = with(&[("metadata", &METADATA), ("spec", &with(&[("jobTemplate", &WORKLOAD)]))]);
static POD: Type = with(&[
    ("metadata", &METADATA),
    ("spec", &POD_SPEC),
    ("status", &with(&[("conditions", &BY_TYPE), ("podIPs", &BY_IP)])),
]);
static SERVICE: Type = with(&[
    ("metadata", &METADATA),
    ("spec", &with(&[("ports", &merged(&["port", "protocol"], &[]))])),
    ("status", &STATUS),
]);
static NODE: Type = with(&[
    ("metadata", &METADATA),
    ("spec", &with(&[("podCIDRs", &STRINGS)])),
    ("status", &with(&[("conditions", &BY_TYPE), ("addresses", &BY_TYPE)])),
]);
static PLAIN: Type = with(&[("metadata", &METADATA)]);
static WITH_CONDITIONS: Type = with(&[("metadata", &METADATA), ("status", &STATUS)]);
static WEBHOOKS: Type = with(&[("metadata", &METADATA), ("webhooks", &BY_NAME)]);
static ACCOUNT: Type = with(&[("metadata", &METADATA), ("secrets", &BY_NAME)]);
static TEMPLATE: Type = with(&[("metadata", &METADATA), ("template", &POD_TEMPLATE)]);
static COMPONENT: Type = with(&[("metadata", &METADATA), ("conditions", &BY_TYPE)]);
static CSI_NODE: Type = with(&[("metadata", &METADATA), ("spec", &with(&[("drivers", &BY_NAME)]))]);
static KUSTOMIZATION: Type = with(&[("configMapGenerator", &BY_NAME), ("secretGenerator", &BY_NAME)]);

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Namespace,
    Cluster,
}

fn built_in(api_version: &str, kind: &str) -> Option<(&'static Type, Scope)> {
    use Scope::{Cluster, Namespace};
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    Some(match (group.strip_suffix(".k8s.io").map_or((group, ""), |short| (short, "k8s")), version, kind) {
        (("", ""), "v1", _) => match kind {
            "Pod" => (&POD, Namespace),
            "PodTemplate" => (&TEMPLATE, Namespace),
            "ReplicationController" => (&WORKLOAD, Namespace),
            "Service" => (&SERVICE, Namespace),
            "ServiceAccount" => (&ACCOUNT, Namespace),
            "PersistentVolumeClaim" => (&WITH_CONDITIONS, Namespace),
            "Binding" | "ConfigMap" | "Endpoints" | "Event" | "LimitRange" | "ResourceQuota" | "Secret" => {
                (&PLAIN, Namespace)
            }
            "ComponentStatus" => (&COMPONENT, Cluster),
            "Namespace" => (&WITH_CONDITIONS, Cluster),
            "Node" => (&NODE, Cluster),
            "PersistentVolume" => (&PLAIN, Cluster),
            _ => return None,
        },
        (("apps", ""), "v1", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
        | (("batch", ""), "v1", "Job") => (&WORKLOAD, Namespace),
        (("apps", ""), "v1", "ControllerRevision")
        | (("autoscaling", ""), "v1" | "v2beta1" | "v2beta2", "HorizontalPodAutoscaler")
        | (("extensions", ""), "v1beta1", "Ingress")
        | (("networking", "k8s"), "v1", "NetworkPolicy")
        | (("storage", "k8s"), "v1beta1", "CSIStorageCapacity") => (&PLAIN, Namespace),
        (("policy", ""), "v1beta1", "PodSecurityPolicy")
        | (("flowcontrol.apiserver", "k8s"), "v1beta1", "FlowSchema" | "PriorityLevelConfiguration") => {
            (&PLAIN, Cluster)
        }
        (("kustomize.config", "k8s"), "v1beta1", "Kustomization") => (&KUSTOMIZATION, Namespace),
        (group, "v1" | "v1beta1", _) => match (group, kind) {
            (("batch", ""), "CronJob") => (&CRON_JOB, Namespace),
            (("policy", ""), "PodDisruptionBudget") => (&WITH_CONDITIONS, Namespace),
            (
                ("admissionregistration", "k8s"),
                "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration",
            ) => (&WEBHOOKS, Cluster),
            (("apiregistration", "k8s"), "APIService") => (&WITH_CONDITIONS, Cluster),
            (("storage", "k8s"), "CSINode") => (&CSI_NODE, Cluster),
            (("coordination", "k8s"), "Lease")
            | (("discovery", "k8s"), "EndpointSlice")
            | (("events", "k8s"), "Event")
            | (("networking", "k8s"), "Ingress")
            | (("rbac.authorization", "k8s"), "Role" | "RoleBinding") => (&PLAIN, Namespace),
            (("apiextensions", "k8s"), "CustomResourceDefinition")
            | (("certificates", "k8s"), "CertificateSigningRequest")
            | (("networking", "k8s"), "IngressClass")
            | (("node", "k8s"), "RuntimeClass")
            | (("rbac.authorization", "k8s"), "ClusterRole" | "ClusterRoleBinding")
            | (("scheduling", "k8s"), "PriorityClass")
            | (("storage", "k8s"), "CSIDriver" | "StorageClass" | "VolumeAttachment") => (&PLAIN, Cluster),
            _ => return None,
        },
        _ => return None,
    })
}

/// The schemas of one build.
#[derive(Default)]
pub struct Schemas {
    /// From `openapi: {path: …}`.
    custom: Option<Custom>,
    /// Kustomize keeps its own schemas beside a file's only if it has met a custom resource before that file.
    keeps_built_in: bool,
    has_met_unknown: std::cell::Cell<bool>,
    is_chosen: bool,
}

struct Custom {
    document: Json,
    /// The name of each kind's definition, by API version and kind.
    definitions: HashMap<(String, String), String>,
    scopes: HashMap<(String, String), Scope>,
}

fn type_of(mark: &Json) -> (String, String) {
    let api_version = format!("{}/{}", mark["group"].text(), mark["version"].text());
    (api_version.trim_start_matches('/').to_owned(), mark["kind"].scalar())
}

const TYPE_MARK: &str = "x-kubernetes-group-version-kind";

impl Schemas {
    /// The first folder that names schemas decides for the whole build.
    pub fn is_chosen(&self) -> bool {
        self.is_chosen
    }

    pub fn choose_built_in(&mut self) {
        self.is_chosen = true;
    }

    pub fn choose(&mut self, document: Json) {
        let (mut definitions, mut scopes) = (HashMap::default(), HashMap::default());
        for (name, definition) in document["definitions"].entries() {
            definitions
                .extend(definition[TYPE_MARK].items().iter().map(|mark| (type_of(mark), name.clone())));
        }
        for (path, verbs) in
            document["paths"].entries().filter(|(_, verbs)| verbs["get"][TYPE_MARK].is_object())
        {
            let scope = scopes.entry(type_of(&verbs["get"][TYPE_MARK])).or_insert(Scope::Cluster);
            if path.contains("namespaces/{namespace}") {
                *scope = Scope::Namespace;
            }
        }
        (self.is_chosen, self.keeps_built_in) = (true, self.has_met_unknown.get());
        self.custom = Some(Custom { document, definitions, scopes });
    }

    pub fn is_cluster_wide(&self, api_version: &str, kind: &str) -> bool {
        let scope = built_in(api_version, kind).map(|(_, scope)| scope).or_else(|| {
            self.has_met_unknown.set(true);
            self.custom.as_ref()?.scopes.get(&(api_version.to_owned(), kind.to_owned())).copied()
        });
        scope == Some(Scope::Cluster)
    }

    pub fn of_kind(&self, api_version: &str, kind: &str) -> Option<Schema<'_>> {
        let own = built_in(api_version, kind).map(|(own, _)| Schema::BuiltIn(own));
        let Some(custom) = &self.custom else { return own };
        let name = custom.definitions.get(&(api_version.to_owned(), kind.to_owned()));
        let given = name.map(|name| Schema::Given(&custom.document["definitions"][name], self));
        own.filter(|_| self.keeps_built_in).or(given)
    }

    /// Follows `$ref`.
    fn resolve<'a>(&'a self, mut schema: &'a Json) -> Option<Schema<'a>> {
        for _ in 0..100 {
            let Some(reference) = schema.as_object()?.get("$ref") else {
                return Some(Schema::Given(schema, self));
            };
            let own = match reference.text().rsplit_once("/io.k8s.").map(|(_, name)| name) {
                Some("api.core.v1.PodTemplateSpec") => Some(&POD_TEMPLATE),
                Some("api.core.v1.PodSpec") => Some(&POD_SPEC),
                Some("api.core.v1.Container") => Some(&CONTAINERS),
                Some("apimachinery.pkg.apis.meta.v1.ObjectMeta") => Some(&METADATA),
                _ => None,
            };
            if self.keeps_built_in && own.is_some() {
                return own.map(Schema::BuiltIn);
            }
            schema = self.custom.as_ref()?.document.pointer(reference.text().strip_prefix('#')?)?;
        }
        None
    }
}

/// The schema of one field.
#[derive(Clone, Copy)]
pub enum Schema<'a> {
    BuiltIn(&'static Type),
    Given(&'a Json, &'a Schemas),
}

impl<'a> Schema<'a> {
    pub fn field(self, name: &str) -> Option<Self> {
        match self {
            Schema::BuiltIn(own) => {
                own.fields.iter().find(|(known, _)| *known == name).map(|(_, field)| Schema::BuiltIn(field))
            }
            Schema::Given(schema, all) => {
                all.resolve(schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]))
            }
        }
    }

    pub fn item(self) -> Option<Self> {
        match self {
            Schema::BuiltIn(_) => Some(self),
            Schema::Given(schema, all) => all.resolve(&schema["items"]).filter(|_| schema["type"] == "array"),
        }
    }

    /// `None` for a list that a patch replaces whole.
    pub fn merge_keys(self) -> Option<Vec<&'a str>> {
        match self {
            Schema::BuiltIn(own) => own.keys.map(<[_]>::to_vec),
            Schema::Given(schema, _) => {
                if !schema["x-kubernetes-patch-strategy"].text().split(',').any(|word| word == "merge") {
                    return None;
                }
                Some(match schema["x-kubernetes-list-map-keys"].as_array() {
                    Some(keys) => keys.iter().map(Fields::text).collect(),
                    None => Vec::from_iter(schema["x-kubernetes-patch-merge-key"].as_str()),
                })
            }
        }
    }
}

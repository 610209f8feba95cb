use std::sync::OnceLock;

use foldhash::HashMap;
use serde_json::Value as Json;

use super::{Fields, Identity, Object};
use crate::error::Error;
use crate::secrets::credential::Credential;
use crate::secrets::recipe::Step;

/// The objects that have each key. It is built when it is first asked.
type Index = OnceLock<HashMap<String, Vec<usize>>>;

/// Everything that one source renders to, before any rule has changed it.
#[derive(Default)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub objects: Vec<Object>,
    /// The calls of generators that the objects' generated fields refer to.
    pub steps: Vec<Step>,
    /// Whether generators could be seen. In a stream they cannot.
    pub is_templated: bool,
    /// Each hash that the templates took, with its input.
    pub digests: Vec<(String, crate::gotemplate::Str)>,
    /// Each key that `lookup` returned from a Secret, and its content.
    pub looked_up: Vec<(String, String)>,
    /// Each patch of a kustomization or a post-renderer whose selector matched nothing.
    pub unmatched: Vec<Error>,
    /// The given credentials, with their real texts.
    pub credentials: Vec<Credential>,
    /// Why it cannot be printed, where no object is to blame.
    pub refusals: Vec<Error>,
    /// The path and text of each password that the charts publish as a default.
    pub default_passwords: Vec<(String, String)>,
    /// The generated Secrets whose names would change with their content under Kustomize, and do not here.
    pub steady_secrets: Vec<String>,
    indexes: Indexes,
}

#[derive(Default)]
struct Indexes {
    by_kind: Index,
    by_name: Index,
    by_place: Index,
    by_secret_made: Index,
    by_kind_defined: Index,
    by_pod_label: Index,
    by_claim_mounted: Index,
    by_group_created: Index,
    by_account: Index,
    by_account_and_namespace: Index,
    webhook_editors: OnceLock<Vec<usize>>,
}

const CLUSTER_WIDE: &[&str] = &[
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "ClusterTrustBundle",
    "CustomResourceDefinition",
    "DeviceClass",
    "DeviceTaintRule",
    "FlowSchema",
    "GatewayClass",
    "IPAddress",
    "IngressClass",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PodSecurityPolicy",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ResourcePoolStatusRequest",
    "ResourceSlice",
    "RuntimeClass",
    "ServiceCIDR",
    "StorageClass",
    "StorageVersion",
    "StorageVersionMigration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
    "VolumeAttributesClass",
    "VolumeSnapshotClass",
    "VolumeSnapshotContent",
];

impl Release {
    pub fn new(name: &str, namespace: &str, objects: Vec<Object>) -> Self {
        Self { name: name.to_owned(), namespace: namespace.to_owned(), objects, ..Self::default() }
    }

    /// The objects, to be changed, added to or removed.
    pub fn objects_mut(&mut self) -> &mut Vec<Object> {
        self.indexes = Indexes::default();
        &mut self.objects
    }

    pub fn each(&self) -> impl Iterator<Item = (usize, &Object)> {
        self.objects.iter().enumerate()
    }

    /// The positions of the objects that have `key`. The first call fills `index` by `keys_of`, so each index goes with
    /// one such function.
    fn positions<'a, K: IntoIterator<Item: Into<String>>>(
        &'a self,
        index: &'a Index,
        keys_of: impl Fn(&'a Object) -> K,
        key: &str,
    ) -> &'a [usize] {
        let index = index.get_or_init(|| {
            let mut index = HashMap::<String, Vec<usize>>::default();
            for (at, object) in self.each() {
                for key in keys_of(object) {
                    index.entry(key.into()).or_default().push(at);
                }
            }
            index
        });
        index.get(key).map_or(&[], Vec::as_slice)
    }

    fn at<'a>(&'a self, positions: &'a [usize]) -> impl Iterator<Item = (usize, &'a Object)> {
        positions.iter().map(|at| (*at, &self.objects[*at]))
    }

    fn indexed<'a>(
        &'a self,
        index: &'a Index,
        key_of: fn(&Object) -> &str,
        key: &str,
    ) -> impl Iterator<Item = (usize, &'a Object)> + use<'a> {
        self.at(self.positions(index, |object| [key_of(object)], key))
    }

    /// The workloads of a namespace whose pods have this label.
    pub(super) fn labelled(&self, namespace: &str, key: &str, value: &Json) -> &[usize] {
        let pair =
            |namespace: &str, key: &str, value: &Json| [namespace, " ", key, "=", &value.scalar()].concat();
        let labels = |object: &Object| {
            Vec::from_iter(
                object
                    .pod()
                    .iter()
                    .flat_map(|pod| pod.labels.entries())
                    .map(|(key, value)| pair(self.namespace_of(object), key, value)),
            )
        };
        self.positions(&self.indexes.by_pod_label, labels, &pair(namespace, key, value))
    }

    /// The workloads that mount a claim.
    pub fn mounting(&self, claim: &Object) -> impl Iterator<Item = (usize, &Object)> {
        let claims = |workload: &Object| {
            Vec::from_iter(workload.claims().map(|name| [self.namespace_of(workload), name].join("/")))
        };
        let key = [self.namespace_of(claim), claim.name()].join("/");
        self.at(self.positions(&self.indexes.by_claim_mounted, claims, &key))
    }

    /// The objects that are in an API group that a webhook names, or whose pods are. One may come twice.
    pub fn in_reach_of<'a>(&'a self, webhook: &'a Json) -> impl Iterator<Item = (usize, &'a Object)> {
        fn groups(object: &Object) -> impl Iterator<Item = &str> {
            ["*", object.group()].into_iter().chain(object.pod().map(|_| ""))
        }
        let named = webhook["rules"].items().iter().flat_map(|rule| rule["apiGroups"].items());
        named.flat_map(|group| self.at(self.positions(&self.indexes.by_group_created, groups, group.text())))
    }

    /// The workloads that may change some webhook configuration, which most releases have few of.
    pub fn webhook_editors(&self) -> impl Iterator<Item = (usize, &Object)> {
        let may_edit = |workload: &Object| {
            ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"].iter().any(|resource| {
                self.may(workload, &["update", "patch"], "admissionregistration.k8s.io", resource, "")
            })
        };
        let find = || self.each().filter(|(_, object)| may_edit(object)).map(|(at, _)| at).collect();
        self.at(self.indexes.webhook_editors.get_or_init(find))
    }

    /// The role bindings that have this account as a subject, or failing that one of its name in any namespace.
    pub(super) fn bindings_of(&self, namespace: &str, account: &str) -> impl Iterator<Item = &Object> {
        fn subjects(binding: &Object) -> impl Iterator<Item = &Json> {
            binding.body.field("subjects").items().iter().filter(|subject| subject["kind"] != "Group")
        }
        let placed = |binding| {
            subjects(binding).map(move |subject| {
                let given = subject["namespace"].as_str().filter(|given| !given.is_empty());
                [given.unwrap_or(self.namespace_of(binding)), &subject["name"].scalar()].join("/")
            })
        };
        let named = |binding| subjects(binding).map(|subject| subject["name"].scalar());
        let positions = match self.positions(
            &self.indexes.by_account_and_namespace,
            placed,
            &[namespace, account].join("/"),
        ) {
            [] => self.positions(&self.indexes.by_account, named, account),
            found => found,
        };
        positions.iter().map(|at| &self.objects[*at])
    }

    /// The objects of a built-in kind.
    pub fn of_kind<'a>(&'a self, kind: &str) -> impl Iterator<Item = (usize, &'a Object)> + use<'a> {
        self.indexed(&self.indexes.by_kind, Object::kind, kind).filter(|(_, object)| object.is_built_in())
    }

    pub fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = (usize, &'a Object)> + use<'a> {
        self.indexed(&self.indexes.by_name, Object::name, name)
    }

    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<(usize, &Object)> {
        self.placed(kind, namespace, name).next()
    }

    fn placed<'a>(
        &'a self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> impl Iterator<Item = (usize, &'a Object)> {
        // Few objects share a name, unless each tenant has a namespace with the same ones in it.
        const FEW: usize = 16;
        let mut positions = self.positions(&self.indexes.by_name, |object| [object.name()], name);
        if positions.len() > FEW {
            let place =
                |object: &Object| [[object.kind(), self.namespace_of(object), object.name()].join("/")];
            positions = self.positions(&self.indexes.by_place, place, &[kind, namespace, name].join("/"));
        }
        self.at(positions)
            .filter(move |(_, object)| object.kind() == kind && self.namespace_of(object) == namespace)
    }

    /// This release's version of another release's object.
    pub fn counterpart(&self, object: &Object, of: &Release) -> Option<&Object> {
        let placed = self.placed(object.kind(), of.namespace_of(object), object.name()).map(|(_, own)| own);
        let same = placed.filter(|own| own.group() == object.group() && !own.name().is_empty());
        same.max_by_key(|own| own.is_hook() == object.is_hook())
    }

    /// The custom resources that have a controller write this Secret: a Certificate, an ExternalSecret, a SealedSecret.
    pub fn makers_of(&self, secret: &str) -> impl Iterator<Item = usize> {
        fn made(maker: &Object) -> &str {
            if maker.is_built_in() {
                return "";
            }
            let spec = &maker.body["spec"];
            match spec["secretName"].as_str().or(spec["target"]["name"].as_str()) {
                Some(name) => name,
                None if maker.kind().ends_with("Secret") => maker.name(),
                None => "",
            }
        }
        self.indexed(&self.indexes.by_secret_made, made, secret).map(|(index, _)| index)
    }

    /// The CRD of a custom resource, where the release has it.
    pub fn definition_of(&self, object: &Object) -> Option<(usize, &Object)> {
        let defined = |definition: &Object| {
            let spec = definition.body.field("spec");
            let kind = spec.field("names").field("kind").as_str()?;
            Some([kind, spec["group"].text()].join("."))
        };
        let positions = self.positions(
            &self.indexes.by_kind_defined,
            defined,
            &[object.kind(), object.group()].join("."),
        );
        self.at(positions).find(|(_, definition)| definition.defines(object))
    }

    /// A custom resource whose CRD is elsewhere counts as namespaced, unless it has no namespace and is named `Cluster…`.
    pub fn is_namespaced(&self, object: &Object) -> bool {
        if !object.group().contains('.')
            || object.group().ends_with(".k8s.io") && CLUSTER_WIDE.contains(&object.kind())
        {
            return !CLUSTER_WIDE.contains(&object.kind());
        }
        match self.definition_of(object) {
            Some((_, definition)) => definition.body["spec"]["scope"] != "Cluster",
            None => {
                let sounds_global =
                    object.kind().strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty());
                !sounds_global || !object.body["metadata"]["namespace"].text().is_empty()
            }
        }
    }

    /// Where the object will be, which is nowhere for one that is not namespaced.
    pub fn namespace_of<'a>(&'a self, object: &'a Object) -> &'a str {
        match object.body["metadata"]["namespace"].text() {
            _ if !self.is_namespaced(object) => "",
            "" => &self.namespace,
            given => given,
        }
    }

    pub fn identity(&self, object: &Object) -> Identity {
        object.identity(self.namespace_of(object))
    }

    /// The name of its resource in the API, such as `deployments`.
    pub fn plural_of(&self, object: &Object) -> String {
        if let Some((_, definition)) = self.definition_of(object) {
            return definition.body["spec"]["names"]["plural"].scalar();
        }
        let kind = object.kind().to_lowercase();
        match kind.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if kind == "endpoints" => kind,
            _ if kind.ends_with(['s', 'x']) || kind.ends_with("ch") || kind.ends_with("sh") => kind + "es",
            _ => kind + "s",
        }
    }
}

//! `.Capabilities`: what a chart is told of the cluster and of Helm.

use std::path::Path;

use serde_json::json;

use super::Helm;
use crate::error::{Error, Result};
use crate::gotemplate::functions::{Args, Function, Outcome, moves};
use crate::gotemplate::{Field, GoType, Record, Value};
use crate::manifest::Fields;
use crate::source::text;
use crate::yaml;

/// The API versions that either Helm assumes without a cluster.
const API_VERSIONS: &str = "v1 admissionregistration.k8s.io/v1 admissionregistration.k8s.io/v1alpha1 \
    admissionregistration.k8s.io/v1beta1 internal.apiserver.k8s.io/v1alpha1 apps/v1 apps/v1beta1 \
    apps/v1beta2 authentication.k8s.io/v1 authentication.k8s.io/v1alpha1 \
    authentication.k8s.io/v1beta1 authorization.k8s.io/v1 authorization.k8s.io/v1beta1 \
    autoscaling/v1 autoscaling/v2 autoscaling/v2beta1 autoscaling/v2beta2 batch/v1 batch/v1beta1 \
    certificates.k8s.io/v1 certificates.k8s.io/v1beta1 certificates.k8s.io/v1alpha1 \
    coordination.k8s.io/v1alpha2 coordination.k8s.io/v1beta1 coordination.k8s.io/v1 \
    discovery.k8s.io/v1 discovery.k8s.io/v1beta1 events.k8s.io/v1 events.k8s.io/v1beta1 \
    extensions/v1beta1 flowcontrol.apiserver.k8s.io/v1 flowcontrol.apiserver.k8s.io/v1beta1 \
    flowcontrol.apiserver.k8s.io/v1beta2 flowcontrol.apiserver.k8s.io/v1beta3 networking.k8s.io/v1 \
    networking.k8s.io/v1beta1 node.k8s.io/v1 node.k8s.io/v1alpha1 node.k8s.io/v1beta1 policy/v1 \
    policy/v1beta1 rbac.authorization.k8s.io/v1 rbac.authorization.k8s.io/v1beta1 \
    rbac.authorization.k8s.io/v1alpha1 resource.k8s.io/v1 resource.k8s.io/v1beta2 \
    resource.k8s.io/v1beta1 resource.k8s.io/v1alpha3 scheduling.k8s.io/v1alpha1 \
    scheduling.k8s.io/v1alpha2 scheduling.k8s.io/v1beta1 scheduling.k8s.io/v1 storage.k8s.io/v1beta1 \
    storage.k8s.io/v1 storage.k8s.io/v1alpha1 storagemigration.k8s.io/v1alpha1 \
    storagemigration.k8s.io/v1beta1 apiextensions.k8s.io/v1beta1 apiextensions.k8s.io/v1";

/// The cluster that a release is rendered for.
#[derive(Clone, Default)]
pub struct Cluster {
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    /// Whether those are all that it has, or come on top of the ones that Helm assumes.
    pub is_complete: bool,
}

pub struct KubeVersion {
    pub full: String,
    /// Without a vendor's suffix, which would count as a prerelease.
    pub normalized: String,
}

impl Cluster {
    pub fn actual(kube_version: String, api_versions: Vec<String>) -> Self {
        Self { kube_version: Some(kube_version), api_versions, is_complete: true }
    }

    pub fn to_file(&self) -> String {
        yaml::write_json(
            &json!({ "version": 1, "kubeVersion": self.kube_version, "apiVersions": self.api_versions }),
        )
    }

    pub fn from_file(path: &Path) -> Result<Self> {
        let (name, bytes) = (text::display(path), text::read_bytes(path)?);
        let file = yaml::read_first(text::as_text(&bytes, &name)?)
            .map_err(|error| Error::new(error.message).at(&name, error.line))?
            .into_json();
        if file["version"] != 1 || !file["kubeVersion"].is_string() || !file["apiVersions"].is_array() {
            let error = Error::new("expected `version: 1`, a string `kubeVersion` and a list `apiVersions`")
                .at(&name, 1);
            return Err(error.note("trueup capabilities writes such a file"));
        }
        Ok(Self::actual(
            file["kubeVersion"].scalar(),
            file["apiVersions"].items().iter().map(Fields::scalar).collect(),
        ))
    }

    /// These settings on top of a known cluster's.
    pub fn over(self, known: Self) -> Self {
        Self {
            kube_version: self.kube_version.or(known.kube_version),
            api_versions: [known.api_versions, self.api_versions].concat(),
            ..known
        }
    }

    pub fn all_api_versions(&self, helm: Helm) -> Vec<&str> {
        let assumed = API_VERSIONS
            .split(' ')
            .filter(|version| !self.is_complete && !helm.lacks_api_versions.contains(version));
        assumed.chain(self.api_versions.iter().map(String::as_str)).collect()
    }

    pub fn kube_version(&self, helm: Helm) -> Result<KubeVersion> {
        let given =
            self.kube_version.as_deref().filter(|given| !given.is_empty()).unwrap_or(helm.kube_version);
        let bare = given.strip_prefix('v').unwrap_or(given);
        let numbers = bare[..bare
            .find(|character: char| !character.is_ascii_digit() && character != '.')
            .unwrap_or(bare.len())]
            .trim_end_matches('.');
        if !numbers.contains('.') || numbers.split('.').any(|number| number.parse::<u32>().is_err()) {
            return Err(Error::new(format!(
                "invalid Kubernetes version {given:?}: write it as 1.34 or 1.34.0"
            )));
        }
        let keeps_suffix = helm.kube_client_version.is_some() || self.is_complete;
        Ok(KubeVersion {
            full: format!("v{}", if keeps_suffix { bare } else { numbers }),
            normalized: format!("v{numbers}"),
        })
    }

    pub fn capabilities(&self, helm: Helm) -> Result<Value> {
        let version = self.kube_version(helm)?;
        let number = |place: usize| version.normalized[1..].split('.').nth(place).unwrap_or_default();
        let kube = vec![
            Field::new("Version", version.full.as_str()),
            Field::new("normalizedVersion", version.normalized.as_str()),
            Field::new("Major", number(0)),
            Field::new("Minor", number(1)),
        ];
        let apis = self.all_api_versions(helm).into_iter();
        let build = vec![
            Field::optional("Version", "version", helm.version),
            Field::optional("GitCommit", "git_commit", ""),
            Field::optional("GitTreeState", "git_tree_state", "clean"),
            Field::optional("GoVersion", "go_version", helm.go_version),
            Field::optional(
                "KubeClientVersion",
                "kube_client_version",
                helm.kube_client_version.unwrap_or_default(),
            ),
        ];
        let fields = vec![
            Field::new("KubeVersion", Value::record(&KUBE, kube)),
            Field::new("APIVersions", Value::list_of(&VERSION_SET, apis.map(Value::from))),
            Field::new("HelmVersion", Value::record(&BUILD_INFO, build)),
        ];
        Ok(Value::record(&CAPABILITIES, fields))
    }
}

static CAPABILITIES: GoType = GoType::new("*common.Capabilities", &[]);
static BUILD_INFO: GoType = GoType::new("version.BuildInfo", &[]);
static KUBE: GoType =
    GoType { in_action: Some(normalized), ..GoType::new("common.KubeVersion", KUBE_METHODS) };
static VERSION_SET: GoType = GoType::new("common.VersionSet", VERSION_SET_METHODS);

const KUBE_METHODS: &[Function] = &[
    moves("GitVersion", "a", |_, a| field(a, "Version")),
    moves("String", "a", |_, a| field(a, "normalizedVersion")),
];

const VERSION_SET_METHODS: &[Function] = &[moves("Has", "as", |context, a| {
    let has = a[0].as_list().unwrap_or_default().iter().any(|known| known.as_str() == a[1].as_str());
    if !has {
        context.host.missing_capability(&a.text(1));
    }
    Ok(has.into())
})];

fn field(a: Args<'_>, name: &str) -> Outcome {
    Ok(a[0].as_record().and_then(|record| record.get(name)).cloned().unwrap_or_default())
}

fn normalized(record: &Record) -> String {
    record.text("normalizedVersion")
}

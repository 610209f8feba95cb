//! `.Capabilities`: what a chart is told of the cluster and of Helm.

use crate::error::{Error, Result};
use crate::gotemplate::functions::{Args, Function, Outcome, moves};
use crate::gotemplate::{Field, GoType, Record, Value};

const KUBE_VERSION: &str = "v1.36.0";

/// The API versions that Helm assumes without a cluster.
const API_VERSIONS: &str = "v1 admissionregistration.k8s.io/v1 admissionregistration.k8s.io/v1alpha1 \
    admissionregistration.k8s.io/v1beta1 internal.apiserver.k8s.io/v1alpha1 apps/v1 apps/v1beta1 \
    apps/v1beta2 authentication.k8s.io/v1 authentication.k8s.io/v1alpha1 authentication.k8s.io/v1beta1 \
    authorization.k8s.io/v1 authorization.k8s.io/v1beta1 autoscaling/v1 autoscaling/v2 batch/v1 \
    batch/v1beta1 certificates.k8s.io/v1 certificates.k8s.io/v1beta1 certificates.k8s.io/v1alpha1 \
    coordination.k8s.io/v1alpha2 coordination.k8s.io/v1beta1 coordination.k8s.io/v1 discovery.k8s.io/v1 \
    discovery.k8s.io/v1beta1 events.k8s.io/v1 events.k8s.io/v1beta1 extensions/v1beta1 \
    flowcontrol.apiserver.k8s.io/v1 flowcontrol.apiserver.k8s.io/v1beta1 \
    flowcontrol.apiserver.k8s.io/v1beta2 flowcontrol.apiserver.k8s.io/v1beta3 networking.k8s.io/v1 \
    networking.k8s.io/v1beta1 node.k8s.io/v1 node.k8s.io/v1alpha1 node.k8s.io/v1beta1 policy/v1 \
    policy/v1beta1 rbac.authorization.k8s.io/v1 rbac.authorization.k8s.io/v1beta1 \
    rbac.authorization.k8s.io/v1alpha1 resource.k8s.io/v1 resource.k8s.io/v1beta2 \
    resource.k8s.io/v1beta1 resource.k8s.io/v1alpha3 scheduling.k8s.io/v1alpha2 \
    scheduling.k8s.io/v1beta1 scheduling.k8s.io/v1 storage.k8s.io/v1beta1 storage.k8s.io/v1 \
    storage.k8s.io/v1alpha1 storagemigration.k8s.io/v1beta1 apiextensions.k8s.io/v1beta1 \
    apiextensions.k8s.io/v1";

/// The cluster that a release is rendered for.
#[derive(Clone, Default)]
pub struct Cluster {
    pub kube_version: Option<String>,
    /// Beyond the built-in ones.
    pub api_versions: Vec<String>,
}

pub struct KubeVersion {
    pub full: String,
    /// Without a vendor's suffix, which would count as a prerelease.
    pub normalized: String,
}

impl Cluster {
    pub fn kube_version(&self) -> Result<KubeVersion> {
        let given = self.kube_version.as_deref().unwrap_or(KUBE_VERSION);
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
        Ok(KubeVersion { full: format!("v{bare}"), normalized: format!("v{numbers}") })
    }

    pub fn capabilities(&self) -> Result<Value> {
        let version = self.kube_version()?;
        let number = |place: usize| version.normalized[1..].split('.').nth(place).unwrap_or_default();
        let kube = vec![
            Field::new("Version", version.full.as_str()),
            Field::new("normalizedVersion", version.normalized.as_str()),
            Field::new("Major", number(0)),
            Field::new("Minor", number(1)),
        ];
        let apis = API_VERSIONS.split(' ').chain(self.api_versions.iter().map(String::as_str));
        let helm = vec![
            Field::optional("Version", "version", "v4.2.0"),
            Field::optional("GitCommit", "git_commit", ""),
            Field::optional("GitTreeState", "git_tree_state", "clean"),
            Field::optional("GoVersion", "go_version", "go1.26.3"),
            Field::optional("KubeClientVersion", "kube_client_version", "v1.36"),
        ];
        let fields = vec![
            Field::new("KubeVersion", Value::record(&KUBE, kube)),
            Field::new("APIVersions", Value::list_of(&VERSION_SET, apis.map(Value::from))),
            Field::new("HelmVersion", Value::record(&BUILD_INFO, helm)),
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

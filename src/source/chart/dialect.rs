//! All that differs between Helm 3.19 and Helm 4.2.

use crate::gotemplate::GoType;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum, serde::Deserialize, schemars::JsonSchema)]
#[serde(try_from = "u8")]
pub enum Helm {
    /// Helm 3.19
    #[value(name = "3")]
    V3,
    /// Helm 4.2
    #[default]
    #[value(name = "4")]
    V4,
}

impl TryFrom<u8> for Helm {
    type Error = &'static str;

    fn try_from(major: u8) -> Result<Self, Self::Error> {
        clap::ValueEnum::from_str(&major.to_string(), false).map_err(|_| "Helm's version must be 3 or 4")
    }
}

pub struct Dialect {
    pub version: &'static str,
    pub go_version: &'static str,
    pub kube_version: &'static str,
    /// Helm 3 has no such field, and drops a vendor's suffix from the Kubernetes version.
    pub kube_client_version: Option<&'static str>,
    /// Built-in API versions that only the other one has.
    pub lacks_api_versions: &'static [&'static str],
    pub lacks_functions: &'static [&'static str],
    pub values_type: &'static GoType,
    /// `.Chart` is a struct, so an unknown field is an error, and its JSON has lower-case names.
    pub chart_is_struct: bool,
    /// A null in a chart's own defaults is a value, not a deletion.
    pub keeps_default_nulls: bool,
    /// Only the first document of a values file counts, and its last line is not ended for it.
    pub reads_one_values_document: bool,
    /// White space at the end of a template's output is dropped, which a block scalar there can feel.
    pub trims_output: bool,
    /// Webhook configurations are sorted by name among the unknown kinds, not before them.
    pub sorts_webhooks_as_unknown: bool,
    /// `--set-json` takes a whole object as well as `KEY=JSON`.
    pub sets_whole_json: bool,
}

static HELM_3: Dialect = Dialect {
    version: "v3.19.0",
    go_version: "go1.25.1",
    kube_version: "v1.34.0",
    kube_client_version: None,
    lacks_api_versions: &["scheduling.k8s.io/v1alpha2", "storagemigration.k8s.io/v1beta1"],
    lacks_functions: &["mustToYaml", "mustToToml"],
    values_type: &super::scope::VALUES_OF_HELM_3,
    chart_is_struct: true,
    keeps_default_nulls: true,
    reads_one_values_document: true,
    trims_output: true,
    sorts_webhooks_as_unknown: true,
    sets_whole_json: false,
};

static HELM_4: Dialect = Dialect {
    version: "v4.2.0",
    go_version: "go1.26.3",
    kube_version: "v1.36.0",
    kube_client_version: Some("v1.36"),
    lacks_api_versions: &[
        "autoscaling/v2beta1",
        "autoscaling/v2beta2",
        "scheduling.k8s.io/v1alpha1",
        "storagemigration.k8s.io/v1alpha1",
    ],
    lacks_functions: &[],
    values_type: &super::scope::VALUES,
    chart_is_struct: false,
    keeps_default_nulls: false,
    reads_one_values_document: false,
    trims_output: false,
    sorts_webhooks_as_unknown: false,
    sets_whole_json: true,
};

impl std::ops::Deref for Helm {
    type Target = Dialect;

    fn deref(&self) -> &Dialect {
        if *self == Helm::V3 { &HELM_3 } else { &HELM_4 }
    }
}

//! What a cluster may ask of the pods of trueup's Jobs.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{LocalObjectReference, PodTemplateSpec, ResourceRequirements, Toleration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value as Json, json};

use crate::manifest::Fields;
use crate::settings::mergeable;

mergeable! {
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct JobSettings {
    /// The names of Secrets in the release's namespace to pull the image with
    pub image_pull_secrets: Vec<String>,
    /// As in a pod
    #[serde(deserialize_with = "tolerations")]
    #[schemars(with = "Vec<Json>")]
    pub tolerations: Vec<Toleration>,
    /// Added to kubernetes.io/os: linux
    pub node_selector: BTreeMap<String, String>,
    /// As in a container. It replaces the default requests and limits
    #[serde(deserialize_with = "resources")]
    #[schemars(with = "Option<Json>")]
    pub resources: Option<ResourceRequirements>,
    /// As in a pod
    pub priority_class_name: Option<String>,
    /// For an image that would run as root [default: the image's user]
    pub run_as_user: Option<i64>,
    /// Under Argo CD and Flux, add a Job for each generated Secret and caBundle that restores it [default: true]
    pub repair: Option<bool>,
    /// For the Jobs, their pods, and the objects that go with them
    pub labels: BTreeMap<String, String>,
    /// For the Jobs, their pods, and the objects that go with them
    pub annotations: BTreeMap<String, String>,
}
}

impl JobSettings {
    /// From a flag or a variable, which holds the settings as YAML.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let node = crate::yaml::read_first(text).map_err(|error| error.message.to_string())?;
        serde_json::from_value(node.into_json()).map_err(|error| error.to_string())
    }

    /// trueup's own labels win, as it finds its objects by them.
    pub(super) fn describe(&self, metadata: &mut ObjectMeta) {
        for (key, value) in &self.labels {
            metadata.labels.get_or_insert_default().entry(key.clone()).or_insert_with(|| value.clone());
        }
        for (key, value) in &self.annotations {
            metadata.annotations.get_or_insert_default().insert(key.clone(), value.clone());
        }
    }

    pub(super) fn shape(&self, template: &mut PodTemplateSpec) {
        self.describe(template.metadata.get_or_insert_default());
        let pod = template.spec.get_or_insert_default();
        for name in &self.image_pull_secrets {
            pod.image_pull_secrets.get_or_insert_default().push(LocalObjectReference { name: name.clone() });
        }
        if !self.tolerations.is_empty() {
            pod.tolerations = Some(self.tolerations.clone());
        }
        pod.node_selector.get_or_insert_default().extend(self.node_selector.clone());
        pod.priority_class_name.clone_from(&self.priority_class_name);
        pod.security_context.get_or_insert_default().run_as_user = self.run_as_user;
        if self.resources.is_some() {
            for container in &mut pod.containers {
                container.resources.clone_from(&self.resources);
            }
        }
    }
}

/// Kubernetes' own types pass over a misspelt field in silence.
fn strictly<T: DeserializeOwned + Serialize>(given: &Json) -> serde_json::Result<T> {
    let read = T::deserialize(given)?;
    let known = json!(read);
    match given.entries().find(|(key, value)| !value.is_null() && known.get(key).is_none()) {
        Some((key, _)) => Err(serde_json::Error::custom(format!("unknown field `{key}`"))),
        None => Ok(read),
    }
}

fn tolerations<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Toleration>, D::Error> {
    Vec::<Json>::deserialize(input)?.iter().map(|given| strictly(given).map_err(D::Error::custom)).collect()
}

fn resources<'de, D: Deserializer<'de>>(input: D) -> Result<Option<ResourceRequirements>, D::Error> {
    let mut given = Json::deserialize(input)?;
    // A quantity may be written as a number, as in `cpu: 1`.
    for field in ["requests", "limits"] {
        if let Some(Json::Object(amounts)) = given.get_mut(field) {
            amounts.values_mut().for_each(|amount| *amount = amount.scalar().into());
        }
    }
    strictly(&given).map_err(D::Error::custom)
}

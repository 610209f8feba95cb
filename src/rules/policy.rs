//! The user's choices that rules take into account.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::{JobSettings, Target};
use crate::manifest::{Client, Fields, Object, Phase};
use crate::secrets::delivery::Routes;

#[derive(Clone, Default)]
pub struct Policy {
    pub routes: Routes,
    pub job: JobSettings,
    pub optional_volumes: OptionalVolumes,
    /// Fields that may hold a stand-in, or what looks like a credential.
    pub harmless: Vec<FieldName>,
    /// The tool that applies the output in the end.
    pub applier: Target,
    /// Leave conversions for the gate to write.
    pub defer_conversion: bool,
    /// Bootstrap rolls no workload.
    pub leaves_workloads: bool,
    /// The caBundles to print as the cluster has them, by object and webhook.
    pub live_bundles: BTreeMap<(String, String), String>,
    /// The 34 of Kubernetes 1.34.
    pub kube_minor: u32,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OptionalVolumes {
    /// Those of Secrets that are empty or hold certificates
    #[default]
    Auto,
    /// Those of every withheld Secret
    All,
    /// Leave every volume as it is
    None,
}

/// `Kind/name:/json/pointer`.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct FieldName {
    object: String,
    pointer: String,
}

impl FromStr for FieldName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (object, pointer) = text
            .split_once(":/")
            .filter(|(object, _)| object.contains('/'))
            .ok_or("expected Kind/name:/json/pointer")?;
        Ok(Self { object: object.to_owned(), pointer: format!("/{pointer}") })
    }
}

impl TryFrom<String> for FieldName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl Policy {
    pub fn is_harmless(&self, object: &Object, pointer: &str) -> bool {
        self.harmless.iter().any(|field| field.pointer == pointer && field.object == object.to_string())
    }

    pub fn has_harmless(&self, object: &Object) -> bool {
        self.harmless.iter().any(|field| field.object == object.to_string())
    }

    pub fn live_bundle(&self, object: &Object, client: &Client<'_>) -> Option<&String> {
        self.live_bundles.get(&(object.to_string(), client.webhook["name"].scalar()))
    }

    pub fn defers(&self, object: &Object) -> bool {
        self.defer_conversion && object.is("CustomResourceDefinition") && !object.clients().is_empty()
    }

    pub fn drops(&self, object: &Object) -> bool {
        self.applier.ignores_hooks() && object.phase() == Phase::Never
    }
}

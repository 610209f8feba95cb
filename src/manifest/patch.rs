//! Patches that are laid over a release, whatever its source. `kustomize::apply` carries them out.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Fields, Section};
use crate::kustomize::Inline;

#[derive(Clone)]
pub struct Patch {
    pub overlay: Inline,
    pub unmatched: Unmatched,
    /// The parts of a chart that it does not see.
    pub skips: Vec<Section>,
}

/// What becomes of a patch whose target matches nothing.
#[derive(Clone, Copy)]
pub enum Unmatched {
    Refused,
    /// Lint reports it.
    Reported,
    Ignored,
}

/// The objects that a patch is for. The first five are regular expressions.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Selector {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label_selector: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub annotation_selector: String,
}

impl Selector {
    /// For this object and no other.
    pub fn of(body: &Json) -> Self {
        let (version, metadata) = (body["apiVersion"].text(), &body["metadata"]);
        let exactly = |text: &str| regex_lite::escape(text).replace("\\-", "-");
        let [group, kind, name, namespace] = [
            super::group_of(version),
            body["kind"].text(),
            metadata["name"].text(),
            metadata["namespace"].text(),
        ]
        .map(exactly);
        Self { group, kind, name, namespace, ..Self::default() }
    }
}

//! The user's choices that rules take into account.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::glob::matches_glob;
use crate::manifest::{Client, Fields, Object, Phase, SecretKey};
use crate::secrets::recipe::Class;

#[derive(Clone, Default)]
pub struct Policy {
    /// Let content through that is the same on every run.
    pub render_sensitive: bool,
    pub optional_volumes: OptionalVolumes,
    /// Fields that may hold a stand-in, or what looks like a credential.
    pub harmless: Vec<FieldName>,
    /// The applier would take a test or uninstall hook for an ordinary object.
    pub ignores_hooks: bool,
    /// Leave conversions for the gate to write.
    pub defer_conversion: bool,
    /// The render holds a recipe, and in it the withheld Secrets' metadata.
    pub prints_recipe: bool,
    /// The caBundles to print as the cluster has them, by object and webhook.
    pub live_bundles: BTreeMap<(String, String), String>,
    pub secrets: Vec<SecretPolicy>,
    /// The 34 of Kubernetes 1.34.
    pub kube_minor: u32,
    /// Helm itself will run the generators, so no stand-in is printed.
    pub leaves_generators: bool,
    /// The Secrets that stay Helm's, by index, and the steps that they are made from.
    pub secrets_left_alone: BTreeSet<usize>,
    pub steps_left_alone: BTreeSet<usize>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SecretPolicy {
    /// A glob over the Secrets' names.
    name: String,
    /// Globs over the keys whose static content is no secret.
    #[serde(default)]
    keep: Vec<String>,
    made_by: Option<Maker>,
}

/// Who creates a withheld Secret in place of bootstrap.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Maker {
    /// You do, with External Secrets, SOPS or by hand.
    User,
    /// A pod of the release does, so its volumes become optional.
    Operator,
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
    fn of_secret(&self, secret: &Object) -> impl DoubleEndedIterator<Item = &SecretPolicy> {
        self.secrets.iter().filter(|policy| matches_glob(&policy.name, secret.name()))
    }

    pub fn keeps(&self, secret: &Object, key: &SecretKey<'_>) -> bool {
        key.class == Class::Static
            && !secret.looked_up.contains(&key.pointer)
            && self.of_secret(secret).flat_map(|policy| &policy.keep).any(|glob| matches_glob(glob, key.name))
    }

    pub fn maker_of(&self, secret: &Object) -> Option<Maker> {
        self.of_secret(secret).rev().find_map(|policy| policy.made_by)
    }

    pub fn is_harmless(&self, object: &Object, pointer: &str) -> bool {
        self.harmless.iter().any(|field| field.pointer == pointer && field.object == object.to_string())
    }

    pub fn live_bundle(&self, object: &Object, client: &Client<'_>) -> Option<&String> {
        self.live_bundles.get(&(object.to_string(), client.webhook["name"].scalar()))
    }

    pub fn defers(&self, object: &Object) -> bool {
        self.defer_conversion && object.is("CustomResourceDefinition") && !object.clients().is_empty()
    }

    pub fn drops(&self, object: &Object) -> bool {
        self.ignores_hooks && object.phase() == Phase::Never
    }
}

//! How each Secret reaches the cluster.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::credential;
use super::names::{KeyName, SecretValue};
use super::recipe::{Class, Expr, Step};
use super::seal::Method;
use crate::glob::matches_glob;
use crate::manifest::{LAST_APPLIED, Object, Provenance, SecretKey};

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    /// It stays in the output.
    Printed,
    /// The bootstrap Job writes it, from a recipe in an object of this kind.
    Job(Carrier),
    /// It is in the output, encrypted.
    Sealed,
    /// The user runs `trueup bootstrap`.
    Command,
    /// Someone else writes it. Bootstrap only marks it against pruning.
    Elsewhere(Writer),
    /// Nothing delivers it, and the engine would delete the live one.
    Unsettled,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Carrier {
    /// The recipe holds nothing that must stay out of Git.
    ConfigMap,
    Secret,
}

/// The ways that are open to a release's Secrets.
#[derive(Clone, Default)]
pub struct Routes {
    pub destination: Destination,
    pub job_image: JobImage,
    /// The user has promised to run `trueup bootstrap`.
    pub is_manual: bool,
    /// The engine, if it deletes a live object that leaves the render.
    pub pruned_by: Option<&'static str>,
    pub secrets: Vec<SecretPolicy>,
    pub seal: Option<Method>,
    /// The values that the Job takes from other Secrets.
    pub borrowed: Vec<SecretValue>,
    /// Whether the chart's own files are no secret. Where the user has not said, its download tells.
    pub is_chart_public: Option<bool>,
    /// The names of the Secrets that are stored encrypted, and were opened only to be looked at.
    pub encrypted: BTreeSet<String>,
}

/// Where the output goes.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Destination {
    #[default]
    Git,
    /// Nowhere but the cluster, so it may hold content that is the same on every run.
    Cluster,
    /// Helm renders the chart in the cluster, with its own generators. Only patches and the Jobs go to Git.
    HelmRelease,
}

#[derive(Clone, Default)]
pub enum JobImage {
    #[default]
    Missing,
    Given(String),
    /// Why no Job could run in time.
    Useless(&'static str),
}

impl JobImage {
    /// Puts the image of this version in place of the word `published`.
    pub fn resolve(&mut self) -> crate::error::Result<()> {
        if let Self::Given(image) = self
            && image == "published"
        {
            *image = crate::publisher::image()
                .ok_or("no image of this trueup is published; build one, and give its name to --job-image")?;
        }
        Ok(())
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SecretPolicy {
    /// A glob over the Secrets' names.
    name: String,
    /// Globs over the keys whose static content is no secret.
    #[serde(default)]
    keep: Vec<String>,
    made_by: Option<Writer>,
}

/// Who creates a withheld Secret in place of bootstrap.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Writer {
    /// You do, with External Secrets, SOPS or by hand.
    User,
    /// A pod of the release does, so its volumes become optional.
    Operator,
}

impl SecretPolicy {
    pub fn keeping(name: KeyName) -> Self {
        Self { name: name.secret, keep: vec![name.key], made_by: None }
    }
}

impl Delivery {
    pub fn of(secret: &Object, keys: &[SecretKey<'_>], steps: &[Step], routes: &Routes) -> Self {
        if secret.is_encrypted() || routes.may_print(secret, keys) {
            return Self::Printed;
        }
        if routes.encrypted.contains(secret.name()) {
            return Self::Sealed;
        }
        if let Some(writer) = routes.of_secret(secret).rev().find_map(|policy| policy.made_by) {
            return Self::Elsewhere(writer);
        }
        match routes.carrier_for(secret, keys, steps) {
            Some(Carrier::ConfigMap) if routes.has_jobs() => Self::Job(Carrier::ConfigMap),
            Some(_) if routes.seal.is_some() && is_fixed(secret, keys) => Self::Sealed,
            Some(carrier) if routes.has_jobs() => Self::Job(carrier),
            _ if routes.is_manual || routes.pruned_by.is_none() => Self::Command,
            _ => Self::Unsettled,
        }
    }
}

impl Routes {
    pub fn image(&self) -> Option<&str> {
        match &self.job_image {
            JobImage::Given(image) => Some(image),
            JobImage::Missing | JobImage::Useless(_) => None,
        }
    }

    pub fn has_jobs(&self) -> bool {
        self.image().is_some()
    }

    /// Whether a Secret whose delivery is [`Delivery::Sealed`] is for trueup to encrypt, and was not stored so.
    pub fn seals(&self, secret: &Object) -> bool {
        !self.encrypted.contains(secret.name())
    }

    fn of_secret(&self, secret: &Object) -> impl DoubleEndedIterator<Item = &SecretPolicy> {
        self.secrets.iter().filter(|policy| matches_glob(&policy.name, secret.name()))
    }

    /// Whether the user has said that a key's content is no secret.
    pub fn keeps(&self, secret: &Object, key: &SecretKey<'_>) -> bool {
        (key.class == Class::Static || (key.class == Class::Derived && key.expr.is_some_and(Expr::is_known)))
            && !secret.looked_up.contains(&key.pointer)
            && self.of_secret(secret).flat_map(|policy| &policy.keep).any(|glob| matches_glob(glob, key.name))
    }

    /// Whether a key may stand in a recipe that goes to Git as it is.
    pub fn is_public(&self, secret: &Object, key: &SecretKey<'_>, steps: &[Step]) -> bool {
        // A generator's arguments stand in the recipe, and a certificate's names may come from an encrypted file.
        key.class == Class::Empty
            || (key.class == Class::Generated && key.provenance != Provenance::Credential)
            || key.provenance == Provenance::Printable
            || self.keeps(secret, key)
            || (self.is_chart_public == Some(true) && is_plain_chart_content(key, steps))
    }

    /// What a Job's recipe for a Secret would have to be in. `None` where the output may not hold that.
    pub fn carrier_for(&self, secret: &Object, keys: &[SecretKey<'_>], steps: &[Step]) -> Option<Carrier> {
        let hidden = Vec::from_iter(keys.iter().filter(|key| !self.is_public(secret, key, steps)));
        if hidden.is_empty() {
            return Some(Carrier::ConfigMap);
        }
        // A render that lacks a file of values would otherwise put the default in place of the live password.
        let has_default = hidden.iter().any(|key| key.provenance == Provenance::DefaultPassword);
        (self.destination == Destination::Cluster || (self.seal.is_some() && !has_default))
            .then_some(Carrier::Secret)
    }

    /// A Secret is printed whole or not at all: a key that left the render would be deleted from the live Secret.
    fn may_print(&self, secret: &Object, keys: &[SecretKey<'_>]) -> bool {
        let is_empty = keys.iter().all(|key| key.class == Class::Empty) && !has_generated_content(secret);
        if secret.body["type"] == "kubernetes.io/service-account-token" && is_empty {
            return has_only_keys(secret);
        }
        let is_kept = has_only_keys(secret) && keys.iter().all(|key| self.keeps(secret, key));
        (self.destination != Destination::Git || is_kept) && is_fixed(secret, keys)
    }
}

/// Whether a key comes from the chart alone and holds nothing that could let anyone in, such as a user name.
pub fn is_plain_chart_content(key: &SecretKey<'_>, steps: &[Step]) -> bool {
    let is_harmless = |text: &str| !credential::holds_private_key(text) && !has_url_with_login(text);
    key.provenance == Provenance::Chart
        && match key.expr {
            // Content that is no text may be a key store.
            None => str::from_utf8(&key.content).is_ok_and(is_harmless),
            Some(expr) => expr.is_known() && expr.literals(steps).into_iter().all(is_harmless),
        }
}

/// A token may stand in the user's place. Around a generated password, no one fixed text has the whole login.
fn has_url_with_login(text: &str) -> bool {
    let is_variable =
        |login: &str| login.rsplit(':').next().is_some_and(|last| last.starts_with(['$', '{', '%', '<']));
    text.split("://").skip(1).filter_map(credential::url_login).any(|login| !is_variable(login))
}

fn has_generated_content(secret: &Object) -> bool {
    secret.generated.iter().any(|(pointer, _)| !pointer.starts_with("/metadata"))
}

/// Whether an engine may apply it at each sync. An empty key would wipe what someone else wrote there.
pub fn is_fixed(secret: &Object, keys: &[SecretKey<'_>]) -> bool {
    !has_generated_content(secret) && !keys.is_empty() && keys.iter().all(|key| key.class == Class::Static)
}

/// Content under a misspelt field, or in the copy that kubectl keeps, is content all the same.
fn has_only_keys(secret: &Object) -> bool {
    secret.body.as_object().into_iter().flatten().all(|(field, value)| match field.as_str() {
        "apiVersion" | "kind" | "type" | "immutable" => true,
        "metadata" => value["annotations"].get(LAST_APPLIED).is_none(),
        "data" | "stringData" => value.is_null() || value.is_object(),
        _ => value.is_null(),
    })
}

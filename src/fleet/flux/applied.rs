//! An object as Flux puts it into a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::encoding::decode_base64;
use crate::error::{Error, Result};
use crate::fleet::declared::{About, Declaration, Inputs, Key};
use crate::fleet::search::{Context, Reading};
use crate::manifest::{Fields, Object};
use crate::secrets::credential::SHORTEST_SEARCHED;
use crate::secrets::sops;
use crate::settings::Draft;
use crate::source::Layer;

pub struct Applied {
    pub object: Arc<Object>,
    /// Its own, or else the one that it is taken to be in. Empty where nothing tells.
    pub namespace: String,
    pub cluster: Option<String>,
    pub taints: Vec<Taint>,
    /// The Kustomizations that lead to it.
    pub parents: Vec<Key>,
}

/// Text that a variable put into an object, and that cannot be taken at its word.
#[derive(Clone)]
pub enum Taint {
    /// It stands for a value that nobody gave.
    Unknown { text: String, error: Error },
    /// It stands for a Secret's content, which a review does not show.
    Hidden { text: String, source: String },
    /// It is a Secret's content.
    Credential { text: String, name: String },
}

/// The keys of a ConfigMap or a Secret.
pub struct Content {
    pub keys: BTreeMap<String, String>,
    pub secrecy: Secrecy,
}

pub enum Secrecy {
    Public,
    Readable,
    /// Only the names of the keys are known.
    Locked(Error),
}

impl Taint {
    pub fn text(&self) -> &str {
        let (Taint::Unknown { text, .. } | Taint::Hidden { text, .. } | Taint::Credential { text, .. }) =
            self;
        text
    }

    /// Those that were handed on into a text.
    pub fn within(text: &str, taints: &[Taint]) -> Vec<Taint> {
        taints.iter().filter(|taint| text.contains(taint.text())).cloned().collect()
    }

    /// The rules find a credential in an object by its text, which a short one does not allow.
    pub fn unprintable(object: &Object, taints: &[Taint], context: &Context<'_>) -> Option<Taint> {
        let is_sensitive =
            context.given.overrides.render_sensitive.or(context.defaults.overrides.render_sensitive);
        let name = taints.iter().find_map(|taint| match taint {
            Taint::Credential { text, name } if text.len() < SHORTEST_SEARCHED => Some(name),
            _ => None,
        })?;
        if object.is_secret() || context.reading == Reading::Exact || is_sensitive == Some(true) {
            return None;
        }
        let error = Error::new(format!("{object} would show the variable {name}, which is from a Secret"))
            .at(&object.origin.path, object.line(""))
            .note("if this output never goes to Git, add: --render-sensitive");
        Some(Taint::Unknown { text: String::new(), error })
    }

    /// One error for all variables without a value.
    pub fn check(taints: &[Taint]) -> Result<()> {
        let mut errors = taints.iter().filter_map(|taint| match taint {
            Taint::Unknown { error, .. } => Some(error),
            _ => None,
        });
        let Some(mut first) = errors.next().cloned() else { return Ok(()) };
        let mut others: Vec<&str> =
            errors.map(|error| error.message.as_str()).filter(|other| *other != first.message).collect();
        others.sort_unstable();
        others.dedup();
        first.notes.extend(others.into_iter().take(20).map(|other| format!("also: {other}")));
        Err(first)
    }

    /// Fails for an unknown value, marks the credentials, and notes what is hidden.
    pub fn settle(taints: &[Taint], draft: &mut Draft, about: &mut About) -> Result<()> {
        for taint in taints {
            match taint {
                Taint::Unknown { .. } => return Self::check(taints),
                Taint::Hidden { source, .. } => {
                    let note = format!(
                        "the values of {source} are not shown: hidden-NAME stands for each, and 1 for a number"
                    );
                    if !about.notes.contains(&note) {
                        about.notes.push(note);
                    }
                }
                Taint::Credential { text, name } => {
                    let source = sops::Source { name: format!("the variable {name}"), locked: None };
                    draft.layers.push(Layer::Substituted { source, texts: vec![text.clone()] });
                }
            }
        }
        Ok(())
    }
}

pub fn label(reference: &Json) -> String {
    [reference.field("kind").text(), reference.field("name").text()].join("/")
}

pub fn is_kustomization(object: &Object) -> bool {
    object.kind() == "Kustomization" && object.group() == "kustomize.toolkit.fluxcd.io"
}

pub fn is_helm_release(object: &Object) -> bool {
    object.kind() == "HelmRelease" && object.group() == "helm.toolkit.fluxcd.io"
}

impl Applied {
    pub fn spec(&self) -> &Json {
        self.object.body.field("spec")
    }

    pub fn key(&self) -> Key {
        Key::new(self.cluster.as_deref(), [self.object.kind(), &self.namespace, self.object.name()], 0)
    }

    /// Fails if a variable without a value is in any of these fields.
    pub fn check_known(&self, fields: &[&Json]) -> Result<()> {
        if self.taints.is_empty() {
            return Ok(());
        }
        Taint::check(&Taint::within(&serde_json::json!(fields).to_string(), &self.taints))
    }

    pub fn about(&self) -> About {
        let (declaration, inputs) = (Declaration::of(&self.object), Inputs::of(&self.object.text));
        let mut about = About { declaration, inputs, parents: self.parents.clone(), ..About::default() };
        about.declaration.namespace.clone_from(&self.namespace);
        about.declaration.cluster = self.target_cluster();
        about
    }

    /// A Kustomization or a HelmRelease may have a kubeconfig for another cluster than its own.
    pub fn target_cluster(&self) -> Option<String> {
        let config = &self.spec()["kubeConfig"];
        let Some(name) = config["secretRef"]["name"].as_str().or(config["configMapRef"]["name"].as_str())
        else {
            return self.cluster.clone();
        };
        // A hub often has one namespace for each cluster, and the same name for the kubeconfig in each.
        Some(match name.trim_end_matches("kubeconfig").trim_end_matches(['-', '.']) {
            "" | "cluster" => self.namespace.clone(),
            name => name.to_owned(),
        })
    }

    /// A review decrypts nothing, so it is the same with and without the key.
    pub fn content(&self, reading: Reading) -> Result<Content> {
        let is_secret = self.object.is_secret();
        let (mut keys, mut secrecy) =
            (keys_of(&self.object.body), if is_secret { Secrecy::Readable } else { Secrecy::Public });
        if !reading.is_real() && self.object.is_encrypted() {
            secrecy = Secrecy::Locked(Error::new("it is encrypted"));
        } else if let Some(opened) = sops::open_object(&self.object)? {
            keys = opened.documents.first().map(keys_of).unwrap_or_default();
            secrecy = opened.source.locked.map_or(Secrecy::Readable, Secrecy::Locked);
        }
        Ok(Content { keys, secrecy })
    }
}

pub fn keys_of(body: &Json) -> BTreeMap<String, String> {
    let stored = |value: &Json| match body["kind"] == "Secret" {
        true => {
            String::from_utf8_lossy(&decode_base64(value.text().as_bytes()).unwrap_or_default()).into_owned()
        }
        false => value.scalar(),
    };
    let stored = body["data"].entries().map(|(key, value)| (key.clone(), stored(value)));
    stored.chain(body["stringData"].entries().map(|(key, value)| (key.clone(), value.scalar()))).collect()
}

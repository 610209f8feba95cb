//! A Secret that takes what is moved out of another object.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use foldhash::HashSet;
use serde_json::json;

use crate::manifest::{Fields, Object, Provenance, Release, child};
use crate::secrets::recipe::Expr;
use crate::yaml;

const LONGEST_NAME: usize = 253;

/// The Secrets of a release, by namespace and name.
pub struct Names(HashSet<(String, String)>);

pub struct NewSecret {
    pub name: String,
    keys: BTreeMap<String, Key>,
}

pub struct Key {
    pub content: Vec<u8>,
    pub expr: Option<Expr>,
    pub provenance: Provenance,
}

impl Names {
    pub fn of(release: &Release) -> Self {
        let names = release
            .secrets()
            .map(|(_, secret)| (release.namespace_of(secret).to_owned(), secret.name().to_owned()));
        Self(names.collect())
    }

    /// An empty Secret that is named after an object, less any part of that name that changes between releases.
    pub fn secret_for(&mut self, source: &Object, release: &Release) -> NewSecret {
        let mut stem = [source.name(), source.body["metadata"]["generateName"].text()].concat();
        let generated =
            source.expr_at("/metadata/name").and_then(|expr| expr.spans(&stem)).unwrap_or_default();
        for (span, _) in generated.into_iter().rev() {
            stem.replace_range(span, "");
        }
        stem.truncate(stem.floor_char_boundary(LONGEST_NAME - 48));
        let kind = source.kind().to_lowercase();
        let words = [stem.trim_end_matches(&kind).trim_matches(['-', '.']), &kind, "credentials"].join("-");
        let namespace = release.namespace_of(source);
        let name = first_free(words.trim_start_matches('-'), '-', |name| {
            self.0.insert((namespace.to_owned(), name.to_owned()))
        });
        NewSecret { name, keys: BTreeMap::new() }
    }
}

/// `wanted`, or that with the least number that `is_free` accepts.
pub fn first_free(wanted: &str, separator: char, mut is_free: impl FnMut(&str) -> bool) -> String {
    let (mut name, mut number) = (wanted.to_owned(), 1);
    while !is_free(&name) {
        number += 1;
        name = format!("{wanted}{separator}{number}");
    }
    name
}

impl NewSecret {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.contains_key(key)
    }

    /// Returns the name that the key has got.
    pub fn add(&mut self, wanted: &str, key: Key) -> String {
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-._".contains(character);
        let name =
            first_free(&wanted.replace(|character| !is_allowed(character), "_"), '_', |name| !self.has(name));
        self.keys.insert(name.clone(), key);
        name
    }

    pub fn into_object(self, source: &Object) -> Object {
        let data: serde_json::Map<_, _> =
            self.keys.iter().map(|(name, key)| (name.clone(), BASE64.encode(&key.content).into())).collect();
        let mut metadata = json!({ "name": self.name });
        if let Some(namespace) = source.body["metadata"].get("namespace") {
            metadata["namespace"] = namespace.clone();
        }
        let body = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "Opaque", "data": data });
        let mut secret = Object::new(yaml::write_json(&body), body, source.origin.pinned(0));
        secret.origin.section = crate::manifest::Section::Manifests;
        secret.moved_from = Some(source.to_string());
        for (name, key) in self.keys {
            secret.generated.extend(key.expr.map(|expr| (child("/data", &name), expr)));
            secret.provenance.insert(name, key.provenance);
        }
        secret
    }
}

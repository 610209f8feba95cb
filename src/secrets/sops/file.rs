//! Reading an encrypted file, and checking that nobody has changed it.

use data_encoding::HEXUPPER;
use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256, Sha512};

use super::identities::Identities;
use super::value::{Ciphertext, DataKey, is_ciphertext, mac_text, mentions_ciphertext};
use super::{Opened, Source, ValuePath, program};
use crate::error::{Error, Result};
use crate::manifest::Fields;
use crate::source::text;
use crate::yaml::Reader;

/// SOPS keeps a YAML merge as a key, which is part of each value's place.
const MERGE: &str = "<<";

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Yaml,
    Json,
    Dotenv,
    /// Any other file, which SOPS keeps whole under the key `data`.
    Binary,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mac {
    Check,
    /// For a part of a file. Each value still has a tag of its own, which ties it to its place.
    Skip,
}

pub struct Encrypted {
    pub name: String,
    pub format: Format,
    /// Without their `sops` sections.
    pub documents: Vec<Json>,
    pub metadata: Json,
}

impl Encrypted {
    /// `None` for a file that is not encrypted.
    pub fn parse(bytes: &[u8], name: &str) -> Option<Self> {
        let text = &*text::decode(bytes, name).ok().filter(|text| mentions_ciphertext(text.as_bytes()))?;
        if text.lines().any(|line| line.starts_with("sops_mac=")) {
            let pairs =
                text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once('='));
            return Some(Self::from_dotenv(pairs, name));
        }
        if let Ok(document) = serde_json::from_str::<Json>(text) {
            let is_binary =
                document["data"].is_string() && document.entries().count() == 2 && !name.ends_with(".json");
            return Self::from_documents(
                vec![document],
                name,
                if is_binary { Format::Binary } else { Format::Json },
            );
        }
        let text = text.replace("!!merge <<:", "\"<<\":");
        let (mut reader, mut documents) = (Reader::new(&text), Vec::new());
        while let Some(document) = reader.next_document().ok()? {
            documents.push(document.root.into_json());
        }
        documents.retain(|document| !document.is_null());
        Self::from_documents(documents, name, Format::Yaml)
    }

    pub fn from_documents(mut documents: Vec<Json>, name: &str, format: Format) -> Option<Self> {
        let sections =
            documents.iter_mut().filter_map(|document| document.as_object_mut()?.shift_remove("sops"));
        let metadata = sections.collect::<Vec<_>>().into_iter().find(is_metadata)?;
        Some(Self { name: name.to_owned(), format, documents, metadata })
    }

    pub fn from_dotenv<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>, name: &str) -> Self {
        let (mut document, mut metadata) = (json!({}), json!({}));
        for (key, value) in pairs {
            let value = value.replace("\\n", "\n");
            match key.strip_prefix("sops_") {
                Some(path) => unflatten(&mut metadata, &format!("map_{path}"), value),
                None => document[key] = value.into(),
            }
        }
        Self {
            name: name.to_owned(),
            format: Format::Dotenv,
            documents: vec![document],
            metadata: with_lists(metadata),
        }
    }

    pub fn open(&self, mac: Mac) -> Result<Opened> {
        let identities = Identities::get();
        if let Some(key) = identities.data_key(&self.metadata) {
            let mut walk = Walk::new(self, Some(&key));
            let documents = walk.documents()?;
            if mac == Mac::Check {
                self.check_mac(&key, &HEXUPPER.encode(&walk.mac.finalize()))?;
            }
            let whole = (self.format == Format::Binary).then_some(walk.last_plain);
            return Ok(Opened { whole, ..self.opened(documents, walk.paths, None) });
        }
        let mut walk = Walk::new(self, None);
        let placeholders = walk.documents()?;
        let mut reasons = identities.reasons(&self.metadata);
        match program::decrypt(self, mac)? {
            program::Outcome::Opened(documents) => return Ok(self.opened(documents, walk.paths, None)),
            program::Outcome::Locked(more) => reasons.extend(more),
        }
        let error = Error::new(format!("{} is encrypted with SOPS, and there is no key for it", self.name));
        Ok(self.opened(placeholders, walk.paths, Some(reasons.into_iter().fold(error, Error::note))))
    }

    fn opened(&self, documents: Vec<Json>, paths: Vec<ValuePath>, locked: Option<Error>) -> Opened {
        Opened {
            documents,
            paths,
            format: self.format,
            whole: None,
            source: Source { name: self.name.clone(), locked },
        }
    }

    fn check_mac(&self, key: &DataKey, computed: &str) -> Result<()> {
        let stored = Ciphertext::parse(self.metadata["mac"].text())
            .and_then(|mac| key.decrypt(&mac, self.metadata["lastmodified"].text()));
        if stored.as_deref() == Some(computed.as_bytes()) { Ok(()) } else { Err(self.wrong_mac()) }
    }

    pub fn wrong_mac(&self) -> Error {
        Error::new(format!("{} was changed after SOPS encrypted it: its MAC does not match", self.name))
            .note("restore it from Git, and edit it only with: sops edit FILE")
    }
}

/// A chart may have a value named `sops` of its own.
pub fn is_metadata(section: &Json) -> bool {
    ["mac", "lastmodified"].iter().any(|key| section.get(key).is_some())
        || (section.entries().count() == 1 && section["version"].is_string())
}

/// A dotenv file spells the place of each setting as `age__list_0__map_enc`.
fn unflatten(node: &mut Json, path: &str, value: String) {
    let slot = path.split("__").take(8).fold(node, |node, step| {
        if !node.is_object() {
            *node = json!({});
        }
        &mut node[step]
    });
    *slot = value.into();
}

/// Turns the steps that [`unflatten`] kept as keys into maps and lists.
fn with_lists(node: Json) -> Json {
    let Json::Object(fields) = node else { return node };
    if fields.keys().all(|step| step.starts_with("list_")) {
        return fields.into_values().map(with_lists).collect();
    }
    let entry =
        |(step, value): (String, Json)| (step.trim_start_matches("map_").to_owned(), with_lists(value));
    fields.into_iter().map(entry).collect()
}

/// The start of a MAC that covers only the encrypted values.
pub fn mac_of_encrypted_only() -> Sha512 {
    Sha512::new_with_prefix(Sha256::digest("sops"))
}

/// One pass over a file's values, in their order. Without a key it gives placeholders.
struct Walk<'a> {
    file: &'a Encrypted,
    key: Option<&'a DataKey>,
    mac: Sha512,
    covers_plain_values: bool,
    paths: Vec<ValuePath>,
    path: ValuePath,
    last_plain: Vec<u8>,
}

impl<'a> Walk<'a> {
    fn new(file: &'a Encrypted, key: Option<&'a DataKey>) -> Self {
        let covers_plain_values = file.metadata["mac_only_encrypted"].scalar() != "true";
        let mac = if covers_plain_values { Sha512::new() } else { mac_of_encrypted_only() };
        Self {
            file,
            key,
            mac,
            covers_plain_values,
            paths: Vec::new(),
            path: Vec::new(),
            last_plain: Vec::new(),
        }
    }

    fn documents(&mut self) -> Result<Vec<Json>> {
        self.file.documents.iter().map(|document| self.value(document, "")).collect()
    }

    /// `place` has each key above the value, with a colon after it. The index in a list is no part of it.
    fn value(&mut self, value: &Json, place: &str) -> Result<Json> {
        match value {
            Json::Object(fields) => self.map(fields, place),
            Json::Array(items) => {
                let mut opened = Vec::new();
                // A comment within a list is stored as an item.
                for item in items.iter().filter(|item| !item.text().ends_with(",type:comment]")) {
                    opened.push(self.below(opened.len().to_string(), item, place)?);
                }
                Ok(opened.into())
            }
            Json::String(text) if is_ciphertext(text.as_bytes()) => self.leaf(text, place),
            plain => {
                if self.covers_plain_values {
                    self.mac.update(mac_text(plain));
                }
                Ok(plain.clone())
            }
        }
    }

    fn below(&mut self, step: String, value: &Json, place: &str) -> Result<Json> {
        self.path.push(step);
        let opened = self.value(value, place);
        self.path.pop();
        opened
    }

    fn map(&mut self, fields: &Map<String, Json>, place: &str) -> Result<Json> {
        let mut opened = Map::new();
        for (key, value) in fields {
            let place = format!("{place}{key}:");
            if key != MERGE || !(value.is_object() || value.is_array()) {
                opened.insert(key.clone(), self.below(key.clone(), value, &place)?);
                continue;
            }
            let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let merged = listed.iter().map(|map| self.value(map, &place)).collect::<Result<Vec<_>>>()?;
            for (key, value) in merged.iter().rev().flat_map(Fields::entries) {
                opened.insert(key.clone(), value.clone());
            }
        }
        Ok(opened.into())
    }

    fn leaf(&mut self, text: &str, place: &str) -> Result<Json> {
        let damaged = || {
            Error::new(format!("the value {} of {} cannot be decrypted", self.path.join("."), self.file.name))
                .note("it was changed, renamed or copied from another file; edit the file only with: sops edit FILE")
        };
        let value = Ciphertext::parse(text).ok_or_else(damaged)?;
        let (plain, typed) = match self.key {
            Some(key) => {
                let plain = key.decrypt(&value, place).ok_or_else(damaged)?;
                let typed = value.typed(&plain).ok_or_else(damaged)?;
                (plain, typed)
            }
            None => (Vec::new(), value.typed(&value.placeholder()).unwrap_or_default()),
        };
        self.mac.update(&plain);
        self.last_plain = plain;
        if !typed.is_boolean() {
            self.paths.push(self.path.clone());
        }
        Ok(typed)
    }
}

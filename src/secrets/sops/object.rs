//! Kubernetes objects that are encrypted in one of the ways that Flux decrypts.

use std::path::Path;

use data_encoding::BASE64;
use serde_json::Value as Json;

use super::file::{Encrypted, Format, Mac, is_metadata};
use super::{Opened, Source};
use crate::encoding::decode_base64;
use crate::error::Result;
use crate::manifest::{Fields, Object};
use crate::source::text;

/// The key that a generator makes of the MAC in an encrypted dotenv file.
const DOTENV_MAC: &str = "sops_mac";

impl Object {
    /// Whether it has a `sops` section, or is a Secret that was generated from encrypted files.
    pub fn is_encrypted(&self) -> bool {
        self.has_sops_section() || self.is_from_encrypted_dotenv() || self.encrypted_files().next().is_some()
    }

    /// An operator's own kind, such as SopsSecret, is meant to reach the cluster encrypted.
    pub fn has_sops_section(&self) -> bool {
        is_metadata(self.body.field("sops")) && !self.kind().starts_with("Sops")
    }

    pub fn is_from_encrypted_dotenv(&self) -> bool {
        self.body.field("data").get(DOTENV_MAC).is_some()
    }

    fn encrypted_files(&self) -> impl Iterator<Item = (&String, Encrypted)> {
        let keys = self.body.field("data").entries().filter(|_| self.kind() == "Secret");
        keys.filter_map(|(key, encoded)| {
            let content = decode_base64(encoded.text().as_bytes())?;
            Some((key, Encrypted::parse(&content, key)?))
        })
    }

    fn described(&self) -> String {
        if self.kind().starts_with("ENC[") {
            self.origin.path.to_string()
        } else {
            format!("{self} in {}", self.origin.path)
        }
    }
}

/// `None` for an object that is not encrypted.
pub fn open_object(object: &Object) -> Result<Option<Opened>> {
    open_among(object, std::slice::from_ref(object))
}

/// Opens an object of a stream, whose MAC may cover its neighbours too. `None` for one that is not encrypted.
pub fn open_among(object: &Object, stream: &[Object]) -> Result<Option<Opened>> {
    if object.is_from_encrypted_dotenv() {
        return open_dotenv_keys(object).map(Some);
    }
    let name = object.described();
    if !object.has_sops_section() {
        return open_files(object);
    }
    let Some(own) = Encrypted::from_documents(vec![object.body.clone()], &name, Format::Yaml) else {
        return open_files(object);
    };
    // Kustomize sorts keys and adds labels, so the MAC holds only for the file as it is stored.
    let is_same = |metadata: &Json| metadata["mac"] == own.metadata["mac"];
    let path = Path::new(&*object.origin.path);
    let stored = if path.is_file() { text::read_bytes(path).ok() } else { None };
    let stored =
        stored.and_then(|bytes| Encrypted::parse(&bytes, &name)).filter(|file| is_same(&file.metadata));
    let neighbours = || {
        let bodies =
            stream.iter().filter(|other| is_same(&other.body["sops"])).map(|other| other.body.clone());
        Encrypted::from_documents(bodies.collect(), &name, Format::Yaml)
    };
    let in_order = |file: &Encrypted| Json::from(&file.documents[..]).to_string();
    match stored.or_else(neighbours) {
        Some(whole) if in_order(&whole) != in_order(&own) => {
            whole.open(Mac::Check)?;
            own.open(Mac::Skip).map(Some)
        }
        _ => own.open(Mac::Check).map(Some),
    }
}

/// A generator sorts the keys, and the MAC depends on their order.
fn open_dotenv_keys(object: &Object) -> Result<Opened> {
    let decoded = |value: &Json| {
        if object.is_secret() {
            String::from_utf8_lossy_owned(decode_base64(value.text().as_bytes()).unwrap_or_default())
        } else {
            value.scalar()
        }
    };
    let pairs: Vec<(&str, String)> =
        object.body["data"].entries().map(|(key, value)| (key.as_str(), decoded(value))).collect();
    let file =
        Encrypted::from_dotenv(pairs.iter().map(|(key, value)| (*key, value.as_str())), &object.described());
    let opened = file.open(Mac::Skip)?;
    let encoded = |value: &Json| {
        if object.is_secret() { BASE64.encode(value.scalar().as_bytes()) } else { value.scalar() }
    };
    let mut body = object.body.clone();
    body["data"] =
        opened.documents.iter().flat_map(Fields::entries).map(|(key, value)| (key, encoded(value))).collect();
    let paths = opened.paths.iter().map(|path| [&["data".to_owned()], &path[..]].concat()).collect();
    Ok(Opened { documents: vec![body], paths, format: Format::Yaml, ..opened })
}

fn open_files(secret: &Object) -> Result<Option<Opened>> {
    let (mut body, mut paths, mut locked) = (None, Vec::new(), None);
    for (key, file) in secret.encrypted_files() {
        let opened = file.open(Mac::Check)?;
        body.get_or_insert_with(|| secret.body.clone())["data"][key] =
            BASE64.encode(&opened.to_bytes()).into();
        paths.push(vec!["data".to_owned(), key.clone()]);
        locked = locked.or(opened.source.locked);
    }
    Ok(body.map(|body| Opened {
        documents: vec![body],
        paths,
        format: Format::Yaml,
        whole: None,
        source: Source { name: secret.described(), locked },
    }))
}

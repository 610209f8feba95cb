//! What a template may learn of the world outside its chart. By default, nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::net::ToSocketAddrs;

use data_encoding::BASE64;
use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::encoding::decode_base64;
use crate::error::Result;
use crate::fetch::Listener;
use crate::gotemplate::functions::time_value;
use crate::gotemplate::{Call, Host, Map, Value};
use crate::limits;
use crate::manifest::{Fields, Object, Release, fold_string_data, is_secret};
use crate::secrets::credential::{holds_private_key, stand_in};
use crate::secrets::sops::Decrypted;

/// The API version, kind, namespace and name of a `lookup`. Without a name it asks for a list.
pub type Query = [String; 4];
pub type Answers = Box<dyn Fn(&Query) -> Result<Option<Json>>>;

/// How `lookup` hands out the content of Secrets.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Secrets {
    #[default]
    AsTheyAre,
    /// With other letters and digits, to show where it lands.
    Altered,
    /// As stand-ins that say nothing about it. Certificates are public, and stay.
    Concealed,
}

const UPGRADE_NOTE: &str = "the chart asked whether this is an install or an upgrade, which rendered manifests cannot tell; compare with --is-upgrade";

#[derive(Default)]
pub struct World {
    /// What `now` returns, where it is fixed.
    pub now: Option<Timestamp>,
    pub answers: Option<Answers>,
    pub resolves_hosts: bool,
    pub downloads: Listener,
    pub decrypted: Decrypted,
    pub(super) secrets: Secrets,
    lookups: BTreeMap<Query, Option<Json>>,
    missing_capabilities: BTreeSet<String>,
    was_asked_if_upgrade: bool,
}

impl World {
    pub fn notes(&self) -> Vec<String> {
        let (mut absent, mut found) = (Vec::new(), Vec::new());
        for ([_, kind, namespace, name], answer) in &self.lookups {
            let name = if name.is_empty() { "*" } else { name };
            let within = if namespace.is_empty() { "" } else { " in " };
            let list = if answer.is_some() { &mut found } else { &mut absent };
            list.push(format!("{kind}/{name}{within}{namespace}"));
        }
        let absent_lead = match self.answers {
            Some(_) => "lookup found no",
            None => "without --lookup, lookup returned nothing for",
        };
        let lacking = Vec::from_iter(self.missing_capabilities.iter().cloned());
        let mut notes = Vec::from_iter(self.downloads.notes.iter().cloned());
        for (lead, names) in [
            (absent_lead, absent),
            ("lookup found", found),
            ("the chart was told that the cluster lacks", lacking),
        ] {
            if !names.is_empty() {
                notes.push(format!("{lead} {}", names.join(", ")));
            }
        }
        if self.was_asked_if_upgrade {
            notes.push(UPGRADE_NOTE.to_owned());
        }
        notes
    }

    /// Whether a template has asked for this Secret, as those do that keep a live password.
    pub fn was_asked_for(&self, namespace: &str, name: &str) -> bool {
        self.lookups.contains_key(&["v1", "Secret", namespace, name].map(str::to_owned))
    }

    /// Each key that `lookup` has returned from a Secret, and its content.
    pub(super) fn looked_up(&self) -> Vec<(String, String)> {
        let objects =
            self.lookups.values().flatten().flat_map(|answer| answer["items"].items().iter().chain([answer]));
        let keys = objects
            .filter(|object| is_secret(object))
            .flat_map(|secret| secret["data"].entries().map(move |key| (secret, key)));
        let content = |encoded: &Json| {
            String::from_utf8_lossy(&decode_base64(encoded.text().as_bytes()).unwrap_or_default())
                .into_owned()
        };
        keys.map(|(secret, (key, encoded))| {
            (format!("the key {key} of Secret/{}", secret["metadata"]["name"].text()), content(encoded))
        })
        .collect()
    }

    pub(super) fn answer(&mut self, query: Query) -> Result<Json, String> {
        limits::spend(16)?;
        if !self.lookups.contains_key(&query) {
            // The query is kept, and named in a note.
            limits::hold(1024 + 4 * query.iter().map(String::len).sum::<usize>())?;
            let answer = self
                .answers
                .as_ref()
                .map(|answers| answers(&query))
                .transpose()
                .map_err(|error| format!("lookup: {error}"))?;
            self.lookups.insert(query.clone(), answer.flatten());
        }
        let mut answer = self.lookups[&query].clone().unwrap_or_else(|| json!({}));
        if self.secrets != Secrets::AsTheyAre {
            let items = answer.get_mut("items").and_then(Json::as_array_mut).into_iter().flatten();
            items.for_each(|item| alter(item, self.secrets));
            alter(&mut answer, self.secrets);
        }
        Ok(answer)
    }
}

fn alter(object: &mut Json, secrets: Secrets) {
    if !is_secret(object) {
        return;
    }
    let name = object["metadata"]["name"].scalar();
    for (key, encoded) in object.get_mut("data").and_then(Json::as_object_mut).into_iter().flatten() {
        let content = decode_base64(encoded.text().as_bytes()).unwrap_or_default();
        let text = String::from_utf8_lossy(&content);
        if secrets == Secrets::Altered {
            *encoded = BASE64.encode(&with_next_letters(&content)).into();
        } else if !content.is_empty() && (!text.contains("BEGIN CERTIFICATE") || holds_private_key(&text)) {
            *encoded = BASE64.encode(stand_in(&format!("{name}/{key}")).as_bytes()).into();
        }
    }
    if let Some(copy) = object["metadata"]
        .get_mut("annotations")
        .and_then(|annotations| annotations.get_mut(crate::manifest::LAST_APPLIED))
    {
        *copy = "{}".into();
    }
}

/// Changes every letter and digit, except in the lines that frame PEM.
fn with_next_letters(content: &[u8]) -> Vec<u8> {
    let next = |byte: &u8| match byte {
        b'9' => b'0',
        b'z' => b'a',
        b'Z' => b'A',
        _ => byte + u8::from(byte.is_ascii_alphanumeric()),
    };
    let lines = content.split_inclusive(|byte| *byte == b'\n');
    lines
        .flat_map(
            |line| if line.starts_with(b"-----") { line.to_vec() } else { line.iter().map(next).collect() },
        )
        .collect()
}

/// Answers `lookup` from manifests. One that names no namespace is in `home`.
pub fn answers_from(objects: Vec<Object>, home: &str) -> Answers {
    let release = Release::new("", home, objects);
    Box::new(move |[api_version, kind, namespace, name]| {
        let is_there =
            |object: &Object| namespace.is_empty() || [namespace, ""].contains(&release.namespace_of(object));
        let found = release.objects.iter().filter(|object| {
            object.api_version() == api_version && object.kind() == kind && is_there(object)
        });
        let found = found.filter(|object| name.is_empty() || object.name() == name).map(|object| {
            let mut body = object.whole()?.into_owned();
            fold_string_data(&mut body);
            Ok(body)
        });
        let mut items = found.collect::<Result<Vec<Json>>>()?;
        Ok(if name.is_empty() {
            Some(json!({ "apiVersion": api_version, "kind": format!("{kind}List"), "items": items }))
        } else {
            items.pop()
        })
    })
}

/// Whole numbers from a cluster stay whole, unlike those in values.
fn to_value(json: &Json) -> Value {
    match json {
        Json::Array(items) => Value::list(items.iter().map(to_value)),
        Json::Object(fields) => {
            fields.iter().map(|(key, value)| (key.as_str(), to_value(value))).collect::<Map>().into()
        }
        other => other.as_i64().map_or_else(|| other.into(), Value::int64),
    }
}

impl Host for World {
    fn generate(&mut self, call: &Call<'_>) -> Result<Option<Value>, String> {
        Ok(self.now.filter(|_| call.function.name == "now").map(time_value))
    }

    fn lookup(
        &mut self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<Value, String> {
        Ok(to_value(&self.answer([api_version, kind, namespace, name].map(str::to_owned))?))
    }

    fn resolve_host(&mut self, name: &str) -> Result<String, String> {
        if !self.resolves_hosts {
            return Ok(String::new());
        }
        // Helm picks one at random. The lowest is the same on each run.
        let address = (name, 0)
            .to_socket_addrs()
            .ok()
            .and_then(|addresses| addresses.map(|address| address.ip()).min());
        address
            .map(|address| address.to_string())
            .ok_or_else(|| "getHostByName: there is no such host".to_owned())
    }

    fn missing_capability(&mut self, name: &str) {
        if self.missing_capabilities.insert(name.to_owned()) {
            limits::tally(256 + 4 * name.len());
        }
    }

    fn asked_if_upgrade(&mut self) {
        self.was_asked_if_upgrade = true;
    }
}

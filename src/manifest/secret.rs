//! A Secret's keys, and what kind of content each has.

use serde_json::Value as Json;

use super::{Fields, Object, Provenance, Release, child, group_of, is_built_in};
use crate::encoding::decode_base64;
use crate::secrets::recipe::{Class, Expr};

pub struct SecretKey<'a> {
    pub name: &'a str,
    pub pointer: String,
    /// Decoded. Where the key varies, this holds stand-ins.
    pub content: Vec<u8>,
    pub class: Class,
    pub provenance: Provenance,
    /// How the decoded content is made, where it varies.
    pub expr: Option<&'a Expr>,
    /// False under `data` for what is not base64, which the API server rejects.
    pub is_valid: bool,
}

/// On a Secret: who writes its content. Its volumes are optional if that is the `operator`.
pub const FILLED_BY: &str = "trueup/filled-by";

/// Each key of a Secret with its decoded content, or with the text itself where that is not base64.
pub fn secret_contents(secret: &Json) -> impl Iterator<Item = (&str, Vec<u8>)> {
    let encoded = secret["data"].entries().filter(|(key, _)| secret["stringData"].get(key).is_none());
    let decoded = encoded.map(|(key, value)| {
        let text = value.scalar();
        (key.as_str(), decode_base64(text.as_bytes()).unwrap_or(text.into_bytes()))
    });
    decoded
        .chain(secret["stringData"].entries().map(|(key, value)| (key.as_str(), value.scalar().into_bytes())))
}

impl SecretKey<'_> {
    pub fn is_certificate_part(&self) -> bool {
        let holds = |mark: &[u8]| memchr::memmem::find(&self.content, mark).is_some();
        holds(b"-----BEGIN CERTIFICATE-----")
            || [".crt", ".cert"].iter().any(|ending| self.name.ends_with(ending))
    }
}

/// A slip in the kind or API version must not put a Secret into Git, so this is generous.
pub fn is_secret(body: &Json) -> bool {
    let misspelt =
        || body.entries().find(|(key, _)| key.trim().eq_ignore_ascii_case("kind")).map(|(_, kind)| kind);
    body.get("kind").or_else(misspelt).is_some_and(|kind| kind.text().trim().eq_ignore_ascii_case("Secret"))
        && (is_built_in(group_of(body["apiVersion"].text())) || body.get("spec").is_none())
}

/// Moves a Secret's `stringData` into its `data`, as the API server does.
pub fn fold_string_data(secret: &mut Json) {
    let Some(Json::Object(strings)) =
        secret.as_object_mut().and_then(|fields| fields.shift_remove("stringData"))
    else {
        return;
    };
    if !strings.is_empty() && !secret["data"].is_object() {
        secret["data"] = serde_json::json!({});
    }
    for (key, text) in strings {
        secret["data"][key] = data_encoding::BASE64.encode(text.scalar().as_bytes()).into();
    }
}

impl Object {
    pub fn is_secret(&self) -> bool {
        is_secret(&self.body)
    }
}

impl Release {
    pub fn secrets(&self) -> impl Iterator<Item = (usize, &Object)> {
        self.each().filter(|(_, object)| object.is_secret())
    }

    /// Sorted by name. `stringData` overrides `data`, as in the API server.
    pub fn keys_of<'a>(&self, secret: &'a Object) -> Vec<SecretKey<'a>> {
        let mut keys = std::collections::BTreeMap::new();
        let exprs = secret.exprs();
        for field in ["data", "stringData"] {
            for (name, value) in secret.body[field].entries() {
                let (pointer, text) = (child(&child("", field), name), value.scalar());
                let decoded = if field == "data" {
                    decode_base64(text.as_bytes())
                } else {
                    Some(text.clone().into_bytes())
                };
                let is_valid = decoded.is_some();
                let content = decoded.unwrap_or_else(|| text.into_bytes());
                let expr = exprs.get(pointer.as_str()).copied();
                let class = match expr {
                    Some(expr) if expr.is_plain_output(&self.steps) => Class::Generated,
                    Some(_) => Class::Derived,
                    None if content.is_empty() => Class::Empty,
                    None => Class::Static,
                };
                let provenance = secret.provenance.get(name).copied().unwrap_or_default();
                keys.insert(name, SecretKey { name, pointer, content, class, provenance, expr, is_valid });
            }
        }
        keys.into_values().collect()
    }
}

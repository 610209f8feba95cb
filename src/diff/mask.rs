//! Takes every trace of a Secret's content out of what is shown.

use aho_corasick::{AhoCorasick, MatchKind};
use data_encoding::BASE64;
use serde_json::Value as Json;

use super::Pair;
use crate::encoding::decode_base64;
use crate::manifest::{Fields, leaves};
use crate::secrets::credential::{holds_private_key, names_credential};

const HIDDEN: &str = "***";
/// Shorter texts stand in other objects by chance.
const SHORTEST: usize = 8;

/// The credentials of all Secrets on either side, plain and as base64.
pub struct Mask(AhoCorasick);

impl Mask {
    pub fn new(pairs: &[Pair]) -> Self {
        let secrets = pairs
            .iter()
            .filter(|pair| pair.is_secret())
            .flat_map(|pair| pair.before.iter().chain(&pair.after));
        let credentials = secrets
            .flat_map(|secret| secret["data"].entries())
            .filter(|(key, _)| names_credential(key) || key.to_lowercase().ends_with("key"));
        let texts = credentials
            .filter_map(|(_, content)| String::from_utf8(decode_base64(content.text().as_bytes())?).ok());
        let texts = texts.filter(|text| {
            text.trim().len() >= SHORTEST && !matches!(text.as_str(), "password" | "generated")
        });
        let spellings = texts.flat_map(|text| [BASE64.encode(text.as_bytes()), text.trim().to_owned()]);
        Self(
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(spellings)
                .expect("Secrets hold less than 2 GiB"),
        )
    }

    pub fn text(&self, text: &str) -> String {
        let decoded = decode_base64(text.as_bytes())
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .unwrap_or_default();
        if holds_private_key(text) || holds_private_key(&decoded) || self.0.is_match(&decoded) {
            return HIDDEN.to_owned();
        }
        let mut masked = String::new();
        self.0.replace_all_with(text, &mut masked, |_, _, masked| {
            masked.push_str(HIDDEN);
            true
        });
        masked
    }

    pub fn apply(&self, pair: &mut Pair) {
        let (is_secret, originals) = (pair.is_secret(), [pair.before.clone(), pair.after.clone()]);
        for (index, side) in [&mut pair.before, &mut pair.after].into_iter().enumerate() {
            let Some(body) = side else { continue };
            let shown = if is_secret { hide_secret(body) } else { Vec::new() };
            let hidden = leaves(body, &|value| value.as_str().is_some_and(|text| self.text(text) != text));
            for pointer in shown.iter().chain(&hidden) {
                let [old, new] = originals
                    .each_ref()
                    .map(|original| original.as_ref().and_then(|original| original.pointer(pointer)));
                let change = match (old, new) {
                    (Some(old), Some(new)) if old == new => "",
                    (Some(_), Some(_)) => [" (before)", " (changed)"][index],
                    (None, _) => " (added)",
                    (_, None) => " (removed)",
                };
                if let Some(field) = body.pointer_mut(pointer) {
                    *field =
                        (if shown.contains(pointer) { HIDDEN.to_owned() } else { self.text(field.text()) }
                            + change)
                            .into();
                }
            }
        }
    }
}

/// The pointers of all in a Secret that is not known to be public: its keys, any field that has no business there,
/// and annotations that quote it, as some appliers' do.
fn hide_secret(secret: &Json) -> Vec<String> {
    let mut pointers = Vec::new();
    for (field, value) in secret.entries().filter(|(field, _)| {
        !matches!(field.as_str(), "apiVersion" | "kind" | "metadata" | "type" | "immutable")
    }) {
        let pointer = crate::manifest::child("", field);
        match value {
            Json::Object(keys) => {
                pointers.extend(keys.keys().map(|key| crate::manifest::child(&pointer, key)))
            }
            _ => pointers.push(pointer),
        }
    }
    let is_telling = |key: &str, text: &str| {
        let key = key.to_lowercase();
        text.contains(['{', '\n']) || ["hash", "checksum", "sha"].iter().any(|word| key.contains(word))
    };
    let annotations =
        secret["metadata"]["annotations"].entries().filter(|(key, text)| is_telling(key, text.text()));
    pointers.extend(annotations.map(|(key, _)| crate::manifest::child("/metadata/annotations", key)));
    pointers
}

/// Content that is indented wrongly reads as fields of the Secret, so their names are content too.
pub fn gather_strays(body: &mut Json) {
    let is_secret = crate::manifest::is_secret(body);
    let Some(fields) = body.as_object_mut().filter(|_| is_secret) else { return };
    let is_known =
        |field: &str| matches!(field, "apiVersion" | "kind" | "metadata" | "type" | "immutable" | "data");
    let (known, strays): (serde_json::Map<_, _>, _) =
        std::mem::take(fields).into_iter().partition(|(field, _)| is_known(field));
    *fields = known;
    if !strays.is_empty() {
        fields.insert("(unknown fields)".to_owned(), Json::from(strays).to_string().into());
    }
}

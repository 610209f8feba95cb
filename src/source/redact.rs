//! Keeps values out of messages that a chart wrote.
//!
//! When a render fails, nobody knows yet which values were bound for a Secret. So each one that the user gave,
//! and each default under a credential's name, is replaced by its path, unless the templates spell it out anyway.

use super::given::Origins;
use super::{Request, World};
use crate::encoding::decode_base64;
use crate::error::Error;
use crate::secrets::credential::{Credential, base64_spellings, plain_spellings};

const SHORTEST: usize = 4;

/// `is_public` tells whether the templates have a text.
pub fn redact(
    mut error: Error,
    origins: &Origins,
    request: &Request,
    world: &World,
    is_public: impl Fn(&str) -> bool,
) -> Error {
    let defaults = origins.default_leaves().into_iter().filter(|leaf| leaf.is_named_credential());
    let leaves = origins.given_leaves().into_iter().chain(defaults);
    let mut values =
        Vec::from_iter(leaves.map(|leaf| Credential { name: leaf.path.join("."), text: leaf.text }));
    let looked_up =
        Vec::from_iter(world.looked_up().into_iter().map(|(name, text)| Credential { name, text }));
    values.extend(looked_up.iter().chain(&request.credentials.texts).cloned());
    replace_spellings(&mut error, &values, &is_public);

    let given = origins.credentials(&request.credentials, &world.decrypted.paths, &[]);
    let mut credentials = Vec::from_iter(given.iter().flat_map(|value| value.credentials()));
    credentials.extend(looked_up.into_iter().chain(request.credentials.texts.iter().cloned()));
    if !credentials.is_empty() {
        error.message = hide_traces(&error.message, &credentials, &is_public);
    }
    error
}

/// A text, and what it decodes to if it is base64.
fn readings(text: &str) -> impl Iterator<Item = String> {
    let decoded = decode_base64(text.as_bytes()).and_then(|bytes| String::from_utf8(bytes).ok());
    [text.to_owned()].into_iter().chain(decoded)
}

fn replace_spellings(error: &mut Error, values: &[Credential], is_public: &impl Fn(&str) -> bool) {
    let mut spellings = Vec::new();
    for value in values {
        for text in readings(&value.text).filter(|text| text.len() >= SHORTEST) {
            let lines = text.lines().map(|line| line.trim().to_owned());
            let all = plain_spellings(&text).into_iter().chain(base64_spellings(&text)).chain(lines);
            spellings.extend(all.filter(|text| text.len() >= SHORTEST).map(|text| (text, &value.name)));
        }
    }
    spellings.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
    for message in std::iter::once(&mut error.message).chain(&mut error.notes) {
        for (text, name) in &spellings {
            if message.contains(text) && !is_public(text) {
                *message = message.replace(text, &format!("<value of {name}>"));
            }
        }
    }
}

/// Hides each word that is a part of a credential, or looks encoded. A template may have cut one, or hashed it.
fn hide_traces(message: &str, credentials: &[Credential], is_public: &impl Fn(&str) -> bool) -> String {
    let texts = credentials.iter().flat_map(|credential| readings(&credential.text));
    let texts = Vec::from_iter(texts.map(|text| text.to_lowercase()));
    let is_trace = |word: &str| {
        let lower = word.to_lowercase();
        let is_part = word.len() >= SHORTEST && texts.iter().any(|text| text.contains(&lower));
        let capitals = word.bytes().skip(1).filter(u8::is_ascii_uppercase).count();
        let is_mixed = capitals * 4 > word.len() && capitals + 1 < word.len();
        let looks_encoded =
            word.len() >= 8 && (is_mixed || word.contains(|digit: char| digit.is_ascii_digit()));
        (is_part || looks_encoded) && !is_public(word)
    };
    let (mut shown, mut is_in_name) = (String::new(), false);
    for piece in message.split_inclusive(|character: char| !character.is_alphanumeric()) {
        let word = piece.trim_end_matches(|character: char| !character.is_alphanumeric());
        is_in_name |= shown.ends_with("<value of ");
        shown += if !is_in_name && is_trace(word) { "***" } else { word };
        shown += &piece[word.len()..];
        is_in_name &= !piece.ends_with('>');
    }
    shown
}

//! Reading untyped manifests, where any field may be absent or of the wrong type.

use std::fmt::Display;

use json_patch::jsonptr::{PointerBuf, Token};
use json_patch::{AddOperation, PatchOperation, RemoveOperation, ReplaceOperation};
use serde_json::Value as Json;

pub trait Fields {
    /// The value of a key, or null, as indexing gives. Searching a short map is faster than hashing the key.
    fn field(&self, key: &str) -> &Json;
    fn text(&self) -> &str;
    fn items(&self) -> &[Json];
    fn entries(&self) -> impl Iterator<Item = (&String, &Json)>;
    /// A string, number or boolean as text.
    fn scalar(&self) -> String;

    /// Whether a list of strings has this one, or `*`.
    fn covers(&self, wanted: &str) -> bool {
        self.items().iter().any(|item| item == wanted || item == "*")
    }
}

impl Fields for Json {
    fn field(&self, key: &str) -> &Json {
        match self {
            Json::Object(map) if map.len() <= 12 => {
                map.iter().find(|(known, _)| *known == key).map_or(&Json::Null, |(_, value)| value)
            }
            _ => &self[key],
        }
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Json] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Json)> {
        self.as_object().into_iter().flatten()
    }

    fn scalar(&self) -> String {
        match self {
            Json::Null => String::new(),
            Json::String(text) => text.clone(),
            other => other.to_string(),
        }
    }
}

/// The JSON pointer one key or index below another.
pub fn child(pointer: &str, step: impl ToString) -> String {
    format!("{pointer}/{}", Token::new(step.to_string()).encoded())
}

fn parsed(pointer: &str) -> PointerBuf {
    PointerBuf::parse(pointer).expect("pointers are built from escaped steps")
}

pub fn add(pointer: &str, value: impl Into<Json>) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: parsed(pointer), value: value.into() })
}

pub fn replace(pointer: &str, value: impl Into<Json>) -> PatchOperation {
    PatchOperation::Replace(ReplaceOperation { path: parsed(pointer), value: value.into() })
}

pub fn remove(pointer: &str) -> PatchOperation {
    PatchOperation::Remove(RemoveOperation { path: parsed(pointer) })
}

/// The pointer of each scalar that passes a test.
pub fn leaves(value: &Json, test: &impl Fn(&Json) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    add_leaves(value, test, &mut found);
    found
}

/// Few leaves pass, so a pointer is built only on the way back from one.
fn add_leaves(value: &Json, test: &impl Fn(&Json) -> bool, found: &mut Vec<String>) {
    let mut below = |step: &dyn Display, item: &Json| {
        let start = found.len();
        add_leaves(item, test, found);
        found[start..].iter_mut().for_each(|rest| rest.insert_str(0, &child("", step)));
    };
    match value {
        Json::Array(items) => items.iter().enumerate().for_each(|(index, item)| below(&index, item)),
        Json::Object(map) => map.iter().for_each(|(key, item)| below(key, item)),
        leaf if test(leaf) => found.push(String::new()),
        _ => {}
    }
}

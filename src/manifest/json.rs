//! Reading untyped manifests, where any field may be absent or of the wrong type.

use json_patch::jsonptr::{PointerBuf, Token};
use json_patch::{AddOperation, PatchOperation, RemoveOperation};
use serde_json::Value as Json;

pub trait Fields {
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

pub fn remove(pointer: &str) -> PatchOperation {
    PatchOperation::Remove(RemoveOperation { path: parsed(pointer) })
}

/// The pointer of each scalar that passes a test.
pub fn leaves(value: &Json, test: &impl Fn(&Json) -> bool) -> Vec<String> {
    fn below(step: impl ToString + Copy, found: Vec<String>) -> impl Iterator<Item = String> {
        found.into_iter().map(move |rest| child("", step) + &rest)
    }
    match value {
        Json::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| below(index, leaves(item, test))).collect()
        }
        Json::Object(map) => map.iter().flat_map(|(key, item)| below(key, leaves(item, test))).collect(),
        leaf if test(leaf) => vec![String::new()],
        _ => Vec::new(),
    }
}

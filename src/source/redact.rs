//! Keeps values out of messages that a chart wrote.
//!
//! When a render fails, nobody knows yet which values were bound for a Secret. So each one that the user gave,
//! and each default under a credential's name, is replaced by its key, unless the templates spell it out anyway.

use data_encoding::BASE64;

use crate::error::Error;
use crate::gotemplate::{Map, Value, text_of};
use crate::manifest::names_credential;

const SHORTEST: usize = 4;

pub fn redact(
    mut error: Error,
    given: &Map,
    defaults: &Map,
    world: &super::World,
    is_public: impl Fn(&str) -> bool,
) -> Error {
    let mut secrets = Vec::new();
    collect(&given.clone().into(), "", &mut secrets);
    secrets.extend(world.looked_up());
    let given_count = secrets.len();
    collect(&defaults.clone().into(), "", &mut secrets);
    let mut spellings = Vec::new();
    for (index, (key, value)) in secrets.iter().enumerate() {
        if index < given_count || names_credential(key) {
            let json = serde_json::Value::from(value.as_str()).to_string();
            let whole = [value.clone(), BASE64.encode(value.as_bytes()), json[1..json.len() - 1].to_owned()];
            let lines = value.lines().map(|line| line.trim().to_owned());
            spellings.extend(
                whole.into_iter().chain(lines).filter(|text| text.len() >= SHORTEST).map(|text| (text, key)),
            );
        }
    }
    spellings.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
    for message in std::iter::once(&mut error.message).chain(&mut error.notes) {
        for (text, key) in &spellings {
            if message.contains(text) && !is_public(text) {
                *message = message.replace(text, &format!("<value of {key}>"));
            }
        }
    }
    error
}

fn collect(value: &Value, key: &str, found: &mut Vec<(String, String)>) {
    match value {
        Value::Map(map, _) => {
            for (name, inner) in map.entries().iter() {
                collect(inner, format!("{key}.{}", name.text()).trim_start_matches('.'), found);
            }
        }
        Value::List(items, _) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| collect(item, &format!("{key}[{index}]"), found)),
        Value::Bool(_) | Value::Nil => {}
        scalar => found.extend(text_of(scalar).map(|text| (key.to_owned(), text.text().into_owned()))),
    }
}

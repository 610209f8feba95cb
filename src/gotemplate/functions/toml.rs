//! TOML in the layout of Go's encoder, which charts hash.

use std::fmt::Write;

use super::encoding::error_map;
use super::{Function, Outcome, Pace, moves};
use crate::gotemplate::{Map, Value, Walk, text_of};
use crate::yaml::format_float;

pub const TABLE: &[Function] = &[
    moves("toToml", "a", |_, a| {
        // Go writes its refusals into the result, but a limit of ours stays an error.
        a[0].deep_copy(&mut Walk::default())?;
        match document(&a[0]) {
            Err(refusal) if refusal.starts_with("toml: ") => Ok(refusal.into()),
            other => other,
        }
    }),
    moves("mustToToml", "a", |_, a| document(&a[0].deep_copy(&mut Walk::default())?)),
    moves("fromToml", "s", |_, a| {
        Ok(match ::toml::from_slice::<::toml::Table>(a.str(0)) {
            Ok(table) => read(::toml::Value::Table(table)),
            Err(error) => error_map(format!("toml: {}", error.message())),
        })
    })
    .at(Pace::Parsing),
];

fn read(value: ::toml::Value) -> Value {
    match value {
        ::toml::Value::String(text) => text.into(),
        ::toml::Value::Integer(number) => Value::int64(number),
        ::toml::Value::Float(number) => number.into(),
        ::toml::Value::Boolean(truth) => truth.into(),
        ::toml::Value::Datetime(time) => time.to_string().into(),
        ::toml::Value::Array(items) => Value::list(items.into_iter().map(read)),
        ::toml::Value::Table(table) => {
            table.into_iter().map(|(key, item)| (key, read(item))).collect::<Map>().into()
        }
    }
}

fn document(value: &Value) -> Outcome {
    let mut out = String::new();
    match value {
        Value::Map(map, _) => table(&mut out, &[], map)?,
        Value::NilOf(_) if value.kind() == "map" => {}
        _ if is_table_list(value) => {
            return Err("toml: top-level values must be Go maps or structs".to_owned());
        }
        _ => inline(&mut out, value)?,
    }
    Ok(out.into())
}

fn is_table_list(value: &Value) -> bool {
    value.as_list().is_some_and(|items| !items.is_empty() && items.iter().all(|item| item.as_map().is_some()))
}

/// The entries that are not nil: plain values first, then tables.
fn ordered(map: &Map) -> Vec<(String, Value)> {
    let given =
        map.snapshot().into_iter().filter(|(_, value)| !value.is_nil() && !matches!(value, Value::NilOf(_)));
    let mut entries: Vec<_> = given.map(|(name, value)| (key(&name.text()), value)).collect();
    entries.sort_by_key(|(_, value)| value.as_map().is_some() || is_table_list(value));
    entries
}

fn table(out: &mut String, path: &[String], map: &Map) -> Result<(), String> {
    let indent = "  ".repeat(path.len());
    for (name, value) in ordered(map) {
        let inner = [path, std::slice::from_ref(&name)].concat();
        let (tables, header) = match &value {
            Value::Map(..) => (std::slice::from_ref(&value), format!("[{}]", inner.join("."))),
            Value::List(items, _) if is_table_list(&value) => {
                (&items[..], format!("[[{}]]", inner.join(".")))
            }
            _ => {
                let _ = write!(out, "{indent}{name} = ");
                inline(out, &value)?;
                out.push('\n');
                continue;
            }
        };
        for map in tables.iter().filter_map(Value::as_map) {
            let spaced = !out.is_empty() && (path.is_empty() || value.as_map().is_none());
            let _ = writeln!(out, "{}{indent}{header}", if spaced { "\n" } else { "" });
            super::super::context::check_size(out.len())?;
            table(out, &inner, map)?;
        }
    }
    Ok(())
}

fn inline(out: &mut String, value: &Value) -> Result<(), String> {
    match value {
        Value::Missing | Value::Nil => return Err("toml: cannot encode array with nil element".to_owned()),
        Value::Str(text) => out.push_str(&quoted(&text.text())),
        Value::Float(number) if !number.is_finite() => out.push_str(&number.to_string().to_lowercase()),
        Value::Float(number) => {
            let text = format_float(*number, 6);
            let _ = write!(out, "{text}{}", if text.contains(['.', 'e']) { "" } else { ".0" });
        }
        Value::Map(map, _) => {
            out.push('{');
            for (index, (name, item)) in ordered(map).iter().enumerate() {
                let _ = write!(out, "{}{name} = ", if index > 0 { ", " } else { "" });
                inline(out, item)?;
            }
            out.push('}');
        }
        _ if let Some(items) = value.as_list() => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index > 0 { ", " } else { "" });
                inline(out, item)?;
            }
            out.push(']');
        }
        other => out.push_str(&text_of(other)?.text()),
    }
    crate::limits::spend(4)?;
    super::super::context::check_size(out.len())
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
    if is_bare { name.to_owned() } else { quoted(name) }
}

/// TOML escapes what JSON does, and the delete character.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

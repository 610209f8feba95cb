//! From a tree to what Kustomize prints for it, which has been through JSON.

use std::borrow::Cow;

use serde_json::Value as Json;

use super::node::Node;
use super::scalar::{Link, Scalar, Setting, Taint, number};
use crate::manifest::child;
use crate::yaml::{self, Layout, Spelling};

/// Why a field cannot be printed.
pub struct Unprintable {
    pub pointer: String,
    why: &'static str,
}

impl Unprintable {
    fn below(self, step: impl ToString) -> Self {
        Self { pointer: child("", step) + &self.pointer, ..self }
    }
}

impl From<&'static str> for Unprintable {
    fn from(why: &'static str) -> Self {
        Self { pointer: String::new(), why }
    }
}

impl From<Unprintable> for String {
    fn from(fault: Unprintable) -> Self {
        format!("the field {} {}", fault.pointer, fault.why)
    }
}

const TYPED_KEY: &str = "has a name that is not a string; put the name in quotes";

/// The values that are printed, with the keys of each map in their printed order.
pub fn resolved(node: &Node) -> Result<yaml::Node<'_>, Unprintable> {
    resolve(node, Setting::Block)
}

fn resolve(node: &Node, setting: Setting) -> Result<yaml::Node<'_>, Unprintable> {
    let setting = if node.is_flow() { Setting::Flow } else { setting };
    match node {
        Node::Scalar(scalar) => Ok(scalar.value(setting)?),
        Node::List(items) => {
            let mut values = Vec::with_capacity(items.len());
            for (index, item) in items.iter().enumerate() {
                values.push(resolve(item, setting).map_err(|fault| fault.below(index))?);
            }
            Ok(yaml::Node::List(values))
        }
        Node::Map(entries) => {
            let mut values = Vec::with_capacity(entries.len());
            for entry in entries.iter() {
                let value =
                    if entry.is_typed { Err(TYPED_KEY.into()) } else { resolve(&entry.value, setting) };
                let value = value.map_err(|fault| fault.below(&entry.key))?;
                values.push(yaml::Entry::new(Cow::Borrowed(&*entry.key), value));
            }
            yaml::sort_keys(&mut values, Layout::Folded);
            if let Some([twice, _]) = values.array_windows().find(|[first, second]| first.key == second.key) {
                return Err(Unprintable::from("is given twice").below(&twice.key));
            }
            Ok(yaml::Node::Map(values))
        }
    }
}

pub fn json(node: &Node) -> Result<Json, Unprintable> {
    Ok(resolved(node)?.into_json())
}

#[derive(Clone, Copy, PartialEq)]
pub enum JsonLayout {
    Compact,
    Indented,
}

/// JSON as Go writes it: with its keys sorted, and with what HTML could misread escaped.
pub fn go_json(value: yaml::Node<'_>, layout: JsonLayout) -> String {
    let mut json = value.into_json();
    json.sort_all_objects();
    let text = if layout == JsonLayout::Indented { format!("{json:#}") } else { json.to_string() };
    let escaped = |text: String, mark: char| text.replace(mark, &format!("\\u{:04x}", u32::from(mark)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(text, escaped)
}

/// Leaves of a tree what JSON can say of it. `spell` chooses the quotes that each string comes back with.
pub fn through_json(node: &mut Node, spell: fn(&str) -> Spelling) -> Result<(), String> {
    Ok(normalise(node, spell, Setting::Block)?)
}

fn normalise(node: &mut Node, spell: fn(&str) -> Spelling, setting: Setting) -> Result<(), Unprintable> {
    let setting = if node.is_flow() { Setting::Flow } else { setting };
    node.set_flow(node.is_empty());
    match node {
        Node::Scalar(scalar) => {
            let plain = |text: String| Scalar::spelled(text.into(), Spelling::Plain);
            let new = match scalar.value(setting)? {
                yaml::Node::Text(text) => {
                    Scalar { spelling: spell(&text), ..Scalar::string(scalar.text.part(&text)) }
                }
                // Go reads every JSON number as a float.
                yaml::Node::Int(value) => plain(number(value as f64)?.into_json().to_string()),
                other => plain(other.into_json().to_string()),
            };
            *scalar = Scalar { taint: scalar.taint, link: Link::default(), ..new };
        }
        Node::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                normalise(item, spell, setting).map_err(|fault| fault.below(index))?;
            }
        }
        Node::Map(entries) => {
            for entry in entries.iter_mut() {
                let done = if entry.is_typed {
                    Err(TYPED_KEY.into())
                } else {
                    normalise(&mut entry.value, spell, setting)
                };
                done.map_err(|fault| fault.below(&entry.key))?;
            }
        }
    }
    Ok(())
}

/// The pointer of each scalar that has a taint.
pub fn tainted(node: &Node) -> Vec<(String, Taint)> {
    let below = |step: &dyn std::fmt::Display, node: &Node| {
        Vec::from_iter(tainted(node).into_iter().map(|(rest, taint)| (child("", step) + &rest, taint)))
    };
    match node {
        Node::Scalar(scalar) if scalar.taint == Taint::default() => Vec::new(),
        Node::Scalar(scalar) => vec![(String::new(), scalar.taint)],
        Node::List(items) => items.iter().enumerate().flat_map(|(index, item)| below(&index, item)).collect(),
        Node::Map(entries) => entries.iter().flat_map(|entry| below(&entry.key, &entry.value)).collect(),
    }
}

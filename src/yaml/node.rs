use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value as Json;

/// A YAML value with its scalars resolved and its aliases and merges expanded.
#[derive(Clone, Debug, PartialEq)]
pub enum Node<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// An integer above `i64::MAX`.
    Big(u64),
    Float(f64),
    Text(Cow<'a, str>),
    /// A scalar as it was written. Only [`super::Reader::keeping_spelling`] gives these.
    Spelled(Cow<'a, str>, Spelling),
    List(Vec<Node<'a>>),
    /// In source order. Of entries with the same key, the last counts.
    Map(Vec<Entry<'a>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry<'a> {
    pub key: Cow<'a, str>,
    pub value: Node<'a>,
    /// From the key's first byte to the value's last, in the text that was read.
    pub span: Range<usize>,
}

impl<'a> Entry<'a> {
    pub fn new(key: impl Into<Cow<'a, str>>, value: Node<'a>) -> Self {
        Self { key: key.into(), value, span: 0..0 }
    }
}

impl<'a> Node<'a> {
    pub fn entry(&self, key: &str) -> Option<&Entry<'a>> {
        match self {
            Node::Map(entries) => entries.iter().rfind(|entry| entry.key == key),
            _ => None,
        }
    }

    /// The value under a key of a map or an index of a list.
    pub fn child(&self, step: &str) -> Option<&Node<'a>> {
        match self {
            Node::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => self.entry(step).map(|entry| &entry.value),
        }
    }

    /// Where the deepest key on a path starts in the text.
    pub fn offset_of(&self, path: impl IntoIterator<Item = impl AsRef<str>>) -> Option<usize> {
        let (mut node, mut offset) = (self, None);
        for step in path {
            let Some(child) = node.child(step.as_ref()) else { break };
            let entry = match (node, child) {
                (Node::List(_), Node::Map(entries)) => entries.first(),
                _ => node.entry(step.as_ref()),
            };
            offset = entry.map(|entry| entry.span.start).or(offset);
            node = child;
        }
        offset
    }

    /// The path of the key that starts at an offset.
    pub fn path_to(&self, offset: usize) -> Option<Vec<String>> {
        let below = |step: String, node: &Node<'_>| Some([vec![step], node.path_to(offset)?].concat());
        match self {
            Node::List(items) => {
                items.iter().enumerate().find_map(|(index, item)| below(index.to_string(), item))
            }
            Node::Map(entries) => {
                let entry = entries.iter().find(|entry| entry.span.contains(&offset))?;
                below(entry.key.to_string(), &entry.value).or_else(|| Some(vec![entry.key.to_string()]))
            }
            _ => None,
        }
    }

    pub fn into_json(self) -> Json {
        match self {
            Node::Null => Json::Null,
            Node::Bool(value) => value.into(),
            Node::Int(value) => value.into(),
            Node::Big(value) => value.into(),
            // Kubernetes goes through JSON text, where `2.0` is written `2`.
            Node::Float(value) if value.fract() == 0.0 && value.abs() < 9e18 => (value as i64).into(),
            Node::Float(value) => value.into(),
            Node::Text(text) | Node::Spelled(text, _) => text.into(),
            Node::List(items) => items.into_iter().map(Node::into_json).collect(),
            Node::Map(entries) => {
                entries.into_iter().map(|entry| (entry.key.into_owned(), entry.value.into_json())).collect()
            }
        }
    }
}

impl<'a> From<&'a Json> for Node<'a> {
    fn from(json: &'a Json) -> Self {
        match json {
            Json::Null => Node::Null,
            Json::Bool(value) => Node::Bool(*value),
            Json::Number(number) => (number.as_i64().map(Node::Int))
                .or(number.as_u64().map(Node::Big))
                .unwrap_or(Node::Float(number.as_f64().unwrap_or_default())),
            Json::String(text) => Node::Text(text.into()),
            Json::Array(items) => Node::List(items.iter().map(Node::from).collect()),
            Json::Object(map) => {
                Node::Map(map.iter().map(|(key, value)| Entry::new(key, value.into())).collect())
            }
        }
    }
}

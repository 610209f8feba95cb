//! Between template values and JSON or YAML.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::Value as Json;

use super::{IntType, Map, Value, Walk};
use crate::yaml::{self, Entry, Layout, Node};

/// Every number becomes a float, as it does on Helm's way through JSON.
impl From<&Node<'_>> for Value {
    fn from(node: &Node<'_>) -> Self {
        match node {
            Node::Null => Value::Nil,
            Node::Bool(value) => Value::Bool(*value),
            Node::Int(value) => Value::Float(*value as f64),
            Node::Big(value) => Value::Float(*value as f64),
            Node::Float(value) => Value::Float(*value),
            Node::Text(text) | Node::Spelled(text, _) => text.as_bytes().into(),
            Node::List(items) => Value::list(items.iter().map(Value::from)),
            Node::Map(entries) => {
                entries.iter().map(|entry| (&*entry.key, (&entry.value).into())).collect::<Map>().into()
            }
        }
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        Value::from(&Node::from(json))
    }
}

/// Which of Go's encoders a value is meant for.
#[derive(Clone, Copy, PartialEq)]
enum Encoder {
    Json,
    Yaml(Layout),
}

/// A value as Go's encoders see it. The outer error is a limit of ours, the inner one Go's own refusal.
fn encode(value: &Value, encoder: Encoder) -> Result<Result<Node<'static>, String>, String> {
    let mut encoding = Encoding { encoder, met_infinity: false };
    let node = encoding.node(value, &mut Walk::default())?;
    Ok(if encoding.met_infinity {
        Err("infinity and NaN cannot be written as JSON".to_owned())
    } else {
        Ok(node)
    })
}

struct Encoding {
    encoder: Encoder,
    met_infinity: bool,
}

impl Encoding {
    fn node(&mut self, value: &Value, walk: &mut Walk) -> Result<Node<'static>, String> {
        // `toYamlPretty` alone does not go through JSON on its way to YAML.
        let skips_json = self.encoder == Encoder::Yaml(Layout::Pretty);
        walk.visit(|walk| {
            Ok(match value {
                Value::NilOf(_) if skips_json && value.kind() == "map" => Node::Map(Vec::new()),
                Value::NilOf(_) if skips_json => Node::List(Vec::new()),
                Value::Missing | Value::Nil | Value::NilOf(_) => Node::Null,
                Value::Bool(value) => Node::Bool(*value),
                Value::Int(value, IntType::Uint64) => Node::Big(*value as u64),
                Value::Int(value, _) => Node::Int(*value),
                Value::Float(value) if skips_json => Node::Float(*value),
                Value::Float(value) => self.float(*value),
                Value::Str(text) => {
                    walk.count_bytes(text.len())?;
                    Node::Text(replace_invalid(text).into())
                }
                Value::Bytes(bytes) => {
                    let content = bytes.read()?;
                    walk.count_bytes(content.len())?;
                    Node::Text(data_encoding::BASE64.encode(content).into())
                }
                Value::List(items, _) => {
                    Node::List(items.iter().map(|item| self.node(item, walk)).collect::<Result<_, _>>()?)
                }
                Value::Map(map, _) => {
                    self.map(map.entries().iter().map(|(key, item)| (replace_invalid(key), item)), walk)?
                }
                Value::Record(record) if let Some(marshal) = record.of.marshal => {
                    Node::Text(marshal(record).into())
                }
                Value::Record(record) => {
                    let shown = record.fields.iter().filter(|field| field.is_exported());
                    let shown = shown.filter(|field| field.optional_as.is_none() || field.value.is_true());
                    self.map(
                        shown.map(|field| (field.optional_as.unwrap_or(field.name).to_owned(), &field.value)),
                        walk,
                    )?
                }
            })
        })
    }

    fn map<'v>(
        &mut self,
        items: impl Iterator<Item = (String, &'v Value)>,
        walk: &mut Walk,
    ) -> Result<Node<'static>, String> {
        let mut entries = Vec::with_capacity(items.size_hint().0);
        for (key, item) in items {
            walk.count_bytes(key.len())?;
            entries.push(Entry::new(key, self.node(item, walk)?));
        }
        if let Encoder::Yaml(layout) = self.encoder {
            crate::limits::spend(3 * entries.len())?;
            yaml::sort_keys(&mut entries, layout);
        }
        Ok(Node::Map(entries))
    }

    /// JSON writes a whole float as digits, which YAML then reads as an integer.
    fn float(&mut self, value: f64) -> Node<'static> {
        self.met_infinity |= !value.is_finite();
        if value.fract() != 0.0
            || value.abs() >= 1e21
            || (value == 0.0 && value.is_sign_negative() && self.encoder == Encoder::Json)
        {
            return Node::Float(value);
        }
        if value.abs() < 1e15 {
            return Node::Int(value as i64);
        }
        let digits = value.to_string();
        digits.parse().map(Node::Int).or(digits.parse().map(Node::Big)).unwrap_or(Node::Float(value))
    }
}

/// Go replaces each stray byte, where Rust replaces each broken sequence.
fn replace_invalid(bytes: &[u8]) -> String {
    if let Ok(valid) = str::from_utf8(bytes) {
        return valid.to_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

/// The first half of `to_json_value`, whose result may move to another thread.
pub fn to_json_tree(value: &Value) -> Result<Node<'static>, String> {
    encode(value, Encoder::Json)?
}

pub fn to_json_value(value: &Value) -> Result<Json, String> {
    to_json_tree(value).map(Node::into_json)
}

/// YAML without its final newline, or Go's reason for refusing.
pub fn to_yaml_text(value: &Value, layout: Layout) -> Result<Result<String, String>, String> {
    within_limit(encode(value, Encoder::Yaml(layout))?.map(|node| {
        let mut text = yaml::write(&node, layout);
        text.truncate(text.strip_suffix('\n').map_or(text.len(), str::len));
        text
    }))
}

#[derive(Clone, Copy, PartialEq)]
pub enum JsonStyle {
    /// `toJson`: one line, with `<`, `>` and `&` escaped.
    Compact,
    /// `toPrettyJson`: indented, with `<`, `>` and `&` escaped.
    Pretty,
    /// `toRawJson`: one line, with `<`, `>` and `&` as they are.
    Raw,
}

/// JSON as Go writes it, or Go's reason for refusing.
pub fn to_json_text(value: &Value, style: JsonStyle) -> Result<Result<String, String>, String> {
    within_limit(encode(value, Encoder::Json)?.map(|node| {
        let mut writer = JsonWriter { out: String::new(), style };
        writer.value(&node, 0);
        writer.out
    }))
}

fn within_limit(text: Result<String, String>) -> Result<Result<String, String>, String> {
    super::context::check_size(text.as_ref().map_or(0, String::len)).map(|()| text)
}

struct JsonWriter {
    out: String,
    style: JsonStyle,
}

impl JsonWriter {
    fn value(&mut self, node: &Node<'_>, depth: usize) {
        let text: Cow<'_, str> = match node {
            Node::Null => "null".into(),
            Node::Bool(value) => value.to_string().into(),
            Node::Int(value) => value.to_string().into(),
            Node::Big(value) => value.to_string().into(),
            Node::Float(value) if value.abs() >= 1e21 => format!("{value:e}").replace('e', "e+").into(),
            Node::Float(value) if *value != 0.0 && value.abs() < 1e-6 => format!("{value:e}").into(),
            Node::Float(value) => value.to_string().into(),
            Node::Text(text) | Node::Spelled(text, _) => return self.string(text),
            Node::List(items) => {
                return self.collection(['[', ']'], items.iter().map(|item| (None, item)), depth);
            }
            Node::Map(entries) => {
                return self.collection(
                    ['{', '}'],
                    entries.iter().map(|entry| (Some(&*entry.key), &entry.value)),
                    depth,
                );
            }
        };
        self.out.push_str(&text);
    }

    fn collection<'n>(
        &mut self,
        [open, close]: [char; 2],
        items: impl ExactSizeIterator<Item = (Option<&'n str>, &'n Node<'n>)>,
        depth: usize,
    ) {
        self.out.push(open);
        let count = items.len();
        for (index, (key, item)) in items.enumerate() {
            self.line(depth + 1);
            if let Some(key) = key {
                self.string(key);
                self.out.push_str(if self.style == JsonStyle::Pretty { ": " } else { ":" });
            }
            self.value(item, depth + 1);
            if index + 1 < count { self.out.push(',') } else { self.line(depth) }
        }
        self.out.push(close);
    }

    fn line(&mut self, depth: usize) {
        if self.style == JsonStyle::Pretty {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n("  ", depth));
        }
    }

    fn string(&mut self, text: &str) {
        let is_ordinary =
            |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'<' | b'>' | b'&');
        let mut rest = text.chars();
        self.out.push('"');
        loop {
            let (ordinary, after) =
                rest.as_str().split_at(rest.as_str().bytes().take_while(is_ordinary).count());
            self.out.push_str(ordinary);
            rest = after.chars();
            let Some(character) = rest.next() else { break };
            match character {
                '"' | '\\' => self.out.extend(['\\', character]),
                '\x08' => self.out.push_str("\\b"),
                '\t' => self.out.push_str("\\t"),
                '\n' => self.out.push_str("\\n"),
                '\x0c' => self.out.push_str("\\f"),
                '\r' => self.out.push_str("\\r"),
                '<' | '>' | '&' if self.style == JsonStyle::Raw => self.out.push(character),
                ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                    let _ = write!(self.out, "\\u{:04x}", character as u32);
                }
                _ => self.out.push(character),
            }
        }
        self.out.push('"');
    }
}

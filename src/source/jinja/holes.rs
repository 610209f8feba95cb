//! Keeps a value a value.
//!
//! `{{ … }}` prints only a numbered hole. The YAML is read with the holes in it, and then they are filled: one that
//! is a whole unquoted scalar becomes the value itself, and any other becomes its text within a string.

use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::{Environment, ErrorKind};
use serde_json::Value as Json;

use super::functions::to_json;
use crate::error::{Error, Result, line_at};
use crate::limits;
use crate::manifest::{Fields, Object, Origin, Section};
use crate::yaml::{self, Node, Reader};

/// Characters for private use, which a template has no reason to hold.
const OPEN: char = '\u{e000}';
const CLOSE: char = '\u{e001}';
const WHOLE: char = '\u{e002}';

/// The value that is being printed right now.
#[derive(Clone, Default)]
pub struct Holes(Arc<Mutex<Option<Json>>>);

impl Holes {
    fn replace(&self, value: Option<Json>) -> Option<Json> {
        std::mem::replace(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), value)
    }

    /// What a macro or a `set` block captures never reaches the sink, and so is ordinary text.
    pub fn install(&self, environment: &mut Environment<'_>) {
        let holes = self.clone();
        environment.set_formatter(move |out, _, value| {
            holes.replace(Some(to_json(value)?));
            let mut written = out.write_str("");
            if let Some(captured) = holes.replace(None) {
                written = out.write_str(&captured.scalar());
            }
            written.map_err(|_| {
                minijinja::Error::new(ErrorKind::InvalidOperation, "the output cannot be written")
            })
        });
    }
}

/// Takes one template's output.
pub struct Sink<'a> {
    holes: &'a Holes,
    pub output: Output,
}

/// Text with holes, and the values for them.
pub struct Output {
    source: Arc<str>,
    text: Vec<u8>,
    values: Vec<Json>,
    /// Offsets in the output, each with the offset in the source that it was copied from.
    marks: Vec<(usize, usize)>,
}

impl Write for Sink<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let value = self.holes.replace(None);
        // A value is copied into its object, and written there as text.
        let size = value.as_ref().map_or(16 + bytes.len(), |value| 2 * size_of_value(value));
        limits::hold(size).map_err(std::io::Error::other)?;
        let output = &mut self.output;
        match value {
            Some(value) => {
                write!(output.text, "{OPEN}{}{CLOSE}", output.values.len())?;
                output.values.push(value);
            }
            None => {
                // The template's own text arrives as slices of its source, which tells where it stood.
                let offset = bytes
                    .as_ptr()
                    .addr()
                    .checked_sub(output.source.as_ptr().addr())
                    .filter(|offset| *offset < output.source.len());
                output.marks.extend(offset.map(|offset| (output.text.len(), offset)));
                output.text.extend_from_slice(bytes);
            }
        }
        Ok(bytes.len())
    }

    /// The default would skip the empty text that announces a value.
    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        self.write(bytes).map(drop)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Roughly the bytes of memory that a value takes.
fn size_of_value(value: &Json) -> usize {
    let entries = value.entries().map(|(key, item)| key.len() + size_of_value(item));
    size_of::<Json>()
        + value.text().len()
        + entries.chain(value.items().iter().map(size_of_value)).sum::<usize>()
}

fn whole_hole(text: &str) -> Option<Node<'static>> {
    let number: usize = text.strip_prefix(OPEN)?.strip_suffix(CLOSE)?.parse().ok()?;
    Some(Node::Text(format!("{WHOLE}{number}").into()))
}

impl<'a> Sink<'a> {
    pub fn new(holes: &'a Holes, source: Arc<str>) -> Self {
        Self { holes, output: Output { source, text: Vec::new(), values: Vec::new(), marks: Vec::new() } }
    }
}

impl Output {
    /// The objects of each document.
    pub fn objects(self, path: &str, name: &str) -> Result<Vec<Object>> {
        let Self { source, text, values, marks } = self;
        let line_of = Arc::new(move |offset: usize| {
            let mark = marks[..marks.partition_point(|(output, _)| *output <= offset)].last();
            line_at(source.as_bytes(), mark.map_or(0, |(output, source)| source + offset - output))
        });
        let origin =
            Origin { path: path.into(), name: name.into(), section: Section::Manifests, stage: 0, line_of };
        let (text, values, mut objects) = (String::from_utf8_lossy(&text), Filling(values), Vec::new());
        for chunk in yaml::split_documents(&text) {
            objects.extend(values.objects(chunk.text, &origin.shifted(chunk.offset, 0))?);
        }
        Ok(objects)
    }
}

/// The value for each hole.
struct Filling(Vec<Json>);

impl Filling {
    fn objects(&self, text: &str, origin: &Origin) -> Result<Vec<Object>> {
        let fault =
            |offset: usize, message: String| Error::new(message).at(&origin.path, (origin.line_of)(offset));
        let (mut reader, mut objects) = (Reader::new(text).resolving(whole_hole), Vec::new());
        while let Some(document) = reader
            .next_document()
            .map_err(|error| fault(error.offset, format!("invalid YAML: {}", error.message)))?
        {
            let body = self.fill(document.root.into_json());
            if body["kind"].is_string() {
                let written = format!("# Source: {}\n{}", origin.name, yaml::write_json(&body));
                limits::hold(size_of::<Object>() + size_of_value(&body) + written.len())?;
                let origin = origin.through(&written, text);
                objects.extend(Object::new(written, body, origin).flatten());
            } else if !body.is_null() {
                let error = fault(
                    document.span.start,
                    "this document is not a Kubernetes object: it has no `kind`".to_owned(),
                );
                return Err(error.note("a macro returns a string; share YAML with `include`, or as data"));
            }
        }
        Ok(objects)
    }

    fn value(&self, number: &str) -> Option<&Json> {
        self.0.get(number.parse::<usize>().ok()?)
    }

    fn fill(&self, body: Json) -> Json {
        match body {
            Json::String(text) if !text.is_ascii() => text
                .strip_prefix(WHOLE)
                .and_then(|number| self.value(number))
                .cloned()
                .unwrap_or_else(|| self.fill_text(&text).into()),
            Json::Array(items) => items.into_iter().map(|item| self.fill(item)).collect(),
            Json::Object(fields) => fields
                .into_iter()
                .map(|(key, value)| {
                    (if key.is_ascii() { key } else { self.fill(key.into()).scalar() }, self.fill(value))
                })
                .collect(),
            other => other,
        }
    }

    fn fill_text(&self, text: &str) -> String {
        let mut pieces = text.split(OPEN);
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            if let Some((number, rest)) = piece.split_once(CLOSE)
                && let Some(value) = self.value(number)
            {
                filled += &value.scalar();
                filled += rest;
            } else {
                filled.push(OPEN);
                filled += piece;
            }
        }
        filled
    }
}

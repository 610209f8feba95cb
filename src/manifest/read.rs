//! From YAML text to objects.

use std::sync::Arc;

use serde_json::Value as Json;

use super::object::List;
use super::{Fields, Object, Origin};
use crate::error::{Error, Result};
use crate::limits;
use crate::yaml::{self, Reader};

pub const SCHEMA: &str = "openAPIV3Schema";
const DEFINITION: &str = "CustomResourceDefinition";

/// Each document of a stream that holds anything, with `header` put before its text. A `List` stays one document.
pub fn documents(stream: &str, header: &str, origin: &Origin) -> Result<Vec<Object>> {
    read(stream, header, origin, |_| None)
}

/// [`documents`] for files that Helm passes on unread: a CRD's schemas are skipped, not checked.
pub fn outline_documents(stream: &str, header: &str, origin: &Origin) -> Result<Vec<Object>> {
    read(stream, header, origin, outline)
}

fn read(
    stream: &str,
    header: &str,
    origin: &Origin,
    shortcut: fn(&str) -> Option<Json>,
) -> Result<Vec<Object>> {
    // Most streams are one document of a chart, and a list that grows would make room for four.
    let mut objects = Vec::with_capacity(1);
    for chunk in yaml::split_documents(stream) {
        let (skipped, content) = match chunk.text.strip_prefix("--- ") {
            Some(rest) => (4, rest),
            None => (0, chunk.text),
        };
        let content = content.trim_start_matches('\u{feff}');
        let text = [header, content, if content.ends_with('\n') { "" } else { "\n" }].concat();
        let origin = origin.shifted(chunk.offset + skipped, header.len());
        limits::hold(2 * size_of::<Object>() + text.len())?;
        if let Some(body) = shortcut(&text) {
            objects.push(Object::new(text, body, origin));
            continue;
        }
        let mut bodies = parse(&text).map_err(|error| {
            Error::new(format!("invalid YAML: {}", error.message))
                .at(&origin.path, (origin.line_of)(error.offset))
        })?;
        match &mut bodies[..] {
            [(_, body)] if !has(&text, "\n...") => objects.push(Object::new(text, body.take(), origin)),
            // Markers other than a plain `---` part these documents, so each is written anew.
            _ => objects.extend(bodies.into_iter().map(|(start, body)| {
                Object::new(header.to_owned() + &yaml::write_json(&body), body, origin.pinned(start))
            })),
        }
    }
    limits::check()?;
    Ok(objects)
}

/// Faster than `contains` on a long text.
fn has(text: &str, part: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), part.as_bytes()).is_some()
}

/// Each document that is not empty, and where it starts.
fn parse(text: &str) -> Result<Vec<(usize, Json)>, yaml::Error> {
    let all = |mut reader: Reader<'_>| {
        let documents = std::iter::from_fn(|| reader.next_document().transpose());
        let bodies = documents
            .map(|document| document.map(|document| (document.span.start, document.root.into_json())));
        let bodies =
            bodies.filter(|body| !matches!(body, Ok((_, Json::Null)))).collect::<Result<Vec<_>, _>>();
        limits::tally(2 * reader.weight());
        bodies
    };
    if has(text, "kind: CustomResourceDefinition") && !has(text, "\n...") {
        let bodies = all(Reader::new(text).hollowing(SCHEMA))?;
        if matches!(&bodies[..], [(_, body)] if body["kind"] == DEFINITION) {
            return Ok(bodies);
        }
    }
    all(Reader::new(text))
}

/// A CRD's body, read without the lines of its schemas, which are nearly all of it.
fn outline(text: &str) -> Option<Json> {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(at) = memchr::memmem::find(rest.as_bytes(), SCHEMA.as_bytes()) {
        let start = rest[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let (head, below) = rest.split_at(at + rest[at..].find('\n')? + 1);
        let is_key = head[start..].trim_start_matches(' ').trim_ascii_end().strip_suffix(':') == Some(SCHEMA);
        kept.push_str(head);
        rest = if is_key { &below[yaml::block_length(below, at - start)..] } else { below };
    }
    kept.push_str(rest);
    // A lone carriage return is a line break too, and could hide a document among the skipped lines.
    let has_no_lone_return =
        memchr::memchr_iter(b'\r', text.as_bytes()).all(|at| text.as_bytes().get(at + 1) == Some(&b'\n'));
    match &mut parse(&kept).ok()?[..] {
        [(_, body)] if has_no_lone_return && body["kind"] == DEFINITION && !kept.contains("\n...") => {
            Some(body.take())
        }
        _ => None,
    }
}

fn is_list(body: &Json) -> bool {
    // kubectl takes anything with `items` for a list.
    let holds_secret = || body["items"].items().iter().any(|item| super::is_secret(item) || is_list(item));
    body["items"].is_array() && (body["kind"].text().ends_with("List") || holds_secret())
}

impl Object {
    /// The items of a `List`, however deeply nested, or else the object itself.
    pub fn flatten(self) -> Vec<Object> {
        if !is_list(&self.body) || self.body["items"].items().is_empty() {
            return vec![self];
        }
        let mut items = Vec::new();
        collect_items(&self.body, &mut Vec::new(), &mut items);
        let root = yaml::read_first(&self.text).ok();
        let header: String =
            self.text.split_inclusive('\n').take_while(|line| line.starts_with("# Source:")).collect();
        let list =
            Arc::new(List { kind: self.kind().to_owned(), text: self.text.clone(), length: items.len() });
        let object = |(path, body): (Vec<String>, Json)| {
            let start = root.as_ref().and_then(|root| root.offset_of(&path)).unwrap_or_default();
            let text = header.clone() + &yaml::write_json(&body);
            Object { list: Some(list.clone()), ..Object::new(text, body, self.origin.pinned(start)) }
        };
        items.into_iter().map(object).collect()
    }
}

fn collect_items(list: &Json, path: &mut Vec<String>, found: &mut Vec<(Vec<String>, Json)>) {
    for (index, item) in list["items"].items().iter().enumerate() {
        path.extend(["items".to_owned(), index.to_string()]);
        if is_list(item) {
            collect_items(item, path, found);
        } else if let Json::Object(fields) = item {
            // The items of a typed list, such as a SecretList, need not repeat their kind.
            let kind =
                if super::is_secret(item) { "Secret" } else { list["kind"].text().trim_end_matches("List") };
            let implied = [("apiVersion", list["apiVersion"].clone()), ("kind", kind.into())]
                .map(|(key, value)| (key.to_owned(), value));
            let given =
                fields.clone().into_iter().filter(|(key, value)| key != "kind" || !value.text().is_empty());
            found.push((path.clone(), implied.into_iter().chain(given).collect()));
        }
        path.truncate(path.len() - 2);
    }
}

//! From a file's text to objects.

use std::collections::VecDeque;

use foldhash::HashSet;
use serde_json::Value as Json;

use super::node::{Collection, Entry, Node};
use super::print::through_json;
use super::scalar::{Scalar, Tag};
use super::text::Text;
use crate::error::{Error, Result};
use crate::manifest::Origin;
use crate::yaml::{self, Reader, Spelling};

/// An object, and where it was written.
pub struct Document {
    pub node: Node,
    pub origin: Origin,
    /// The text that `origin` counts in, unless the object has none of its own.
    pub text: Option<Text>,
}

/// The objects of a file, with the items of a `List` in its place. `origin` counts in `text`.
pub fn documents(text: &Text, origin: &Origin) -> Result<Vec<Document>> {
    let is_alone = memchr::memmem::find(text.as_bytes(), b"\n---").is_none();
    let (mut queue, mut objects) = (VecDeque::new(), Vec::new());
    for chunk in yaml::split_documents(text) {
        let (text, origin) = (text.part(chunk.text), origin.shifted(chunk.offset, 0));
        if chunk.offset > 0 && text.starts_with("---") {
            return Err(at(&origin, 0, "nothing but a comment may follow `---` on its line"));
        }
        let document = Document { node: tree(&text, &origin)?, origin, text: Some(text) };
        let is_wrapper = matches!(document.node.text_at("kind"), "List" | "ResourceList");
        if is_alone && is_wrapper && document.node.get("items").is_some() {
            queue.extend(items(document));
        } else {
            queue.push_back(document);
        }
    }
    while let Some(mut document) = queue.pop_front() {
        let fault = |message: &str| at(&document.origin, 0, message);
        let (kind, name) =
            (document.node.text_at("kind"), document.node.get("metadata").and_then(|it| it.get("name")));
        match document.node.get("items").filter(|_| kind.ends_with("List")) {
            _ if document.node.is_empty() => {}
            Some(Node::List(_)) => {
                through_json(&mut document.node, |_| Spelling::DoubleQuoted).map_err(|why| fault(&why))?;
                queue.extend(items(document));
            }
            Some(items) if items.is_null() => {}
            Some(_) => return Err(fault("the `items` of this list are not a list")),
            None if document.node.get("kind").is_none_or(|kind| kind.content().is_empty()) => {
                return Err(fault("this document is not a Kubernetes object: it has no `kind`"));
            }
            None if !kind.ends_with("List") && name.is_none_or(|name| name.content().is_empty()) => {
                return Err(fault("this object has no `metadata.name`, which Kustomize requires"));
            }
            None => objects.push(document),
        }
    }
    Ok(objects)
}

fn items(mut list: Document) -> Vec<Document> {
    let Some(Node::List(items)) = list.node.remove("items") else { return Vec::new() };
    let root = list.text.as_deref().and_then(|text| yaml::read_first(text).ok());
    let item = |(index, node): (usize, Node)| {
        let start = root.as_ref().and_then(|root| root.offset_of(["items", &index.to_string()]));
        Document { node, origin: list.origin.pinned(start.unwrap_or_default()), text: None }
    };
    items.members.into_iter().enumerate().map(item).collect()
}

fn at(origin: &Origin, offset: usize, message: &str) -> Error {
    Error::new(message).at(&origin.path, (origin.line_of)(offset))
}

/// The first document of a text.
pub fn tree(text: &Text, origin: &Origin) -> Result<Node> {
    let document = Reader::new(text).keeping_spelling().next_document();
    let document =
        document.map_err(|error| at(origin, error.offset, &format!("invalid YAML: {}", error.message)))?;
    convert(document.map_or(yaml::Node::Null, |document| document.root), text)
        .map_err(|offset| at(origin, offset, "invalid YAML: `<<` takes a map or a list of maps"))
}

/// The error is the offset of a `<<` that has nothing to merge.
fn convert(node: yaml::Node<'_>, source: &Text) -> Result<Node, usize> {
    let plain = |text: String| Scalar::spelled(text.into(), Spelling::Plain).into();
    Ok(match node {
        yaml::Node::Spelled(text, spelling) => Scalar::spelled(source.part(&text), spelling).into(),
        yaml::Node::Text(text) => Scalar::string(text).into(),
        yaml::Node::Null => plain(String::new()),
        yaml::Node::Bool(value) => plain(value.to_string()),
        yaml::Node::Int(value) => plain(value.to_string()),
        yaml::Node::Big(value) => plain(value.to_string()),
        yaml::Node::Float(value) => Scalar::new(value.to_string(), Tag::Float).into(),
        yaml::Node::List(items) => {
            Node::List(items.into_iter().map(|item| convert(item, source)).collect::<Result<_, _>>()?)
        }
        yaml::Node::Map(given) => {
            let before = given.first().and_then(|first| source.as_bytes().get(..first.span.start));
            let is_flow = before.is_none_or(|before| {
                before.iter().rfind(|byte| **byte != b' ') == Some(&b'{') || before.trim_ascii() == b"{"
            });
            let (mut entries, mut merged) = (Vec::with_capacity(given.len()), None);
            for yaml::Entry { key, value, span } in given {
                let is_bare = || !matches!(source.as_bytes().get(span.start), Some(b'"' | b'\'' | b'!'));
                let mut value = convert(value, source)?;
                if !matches!(value, Node::Scalar(_)) {
                    value.set_flow(opens_flow(
                        source.as_bytes().get(span.start + key.len()..).unwrap_or_default(),
                    ));
                }
                if key == "<<" && is_bare() {
                    merged = Some((value, span.start));
                } else {
                    let is_typed = Tag::of(&key) != Tag::String && is_bare();
                    entries.push(Entry { key: source.part(&key), is_typed, value });
                }
            }
            if let Some((maps, offset)) = merged {
                inherit(&mut entries, maps).ok_or(offset)?;
            }
            Node::Map(Collection { members: entries, is_flow })
        }
    })
}

/// Whether the value after a key's colon starts with a bracket.
fn opens_flow(after_key: &[u8]) -> bool {
    let value =
        after_key.iter().skip_while(|byte| **byte != b':').skip(1).find(|byte| !byte.is_ascii_whitespace());
    matches!(value, Some(b'[' | b'{'))
}

/// A map's own keys win over those that `<<` brings, and earlier maps over later ones.
fn inherit(entries: &mut Vec<Entry>, maps: Node) -> Option<()> {
    let mut known: HashSet<Text> = entries.iter().map(|entry| entry.key.clone()).collect();
    for map in if let Node::List(maps) = maps { maps.members } else { vec![maps] } {
        let Node::Map(inherited) = map else { return None };
        entries.extend(inherited.members.into_iter().filter(|entry| known.insert(entry.key.clone())));
    }
    Some(())
}

impl From<&Json> for Node {
    fn from(json: &Json) -> Self {
        match json {
            Json::String(text) => Scalar::string(text).into(),
            Json::Array(items) => Node::List(items.iter().map(Node::from).collect()),
            Json::Object(map) => {
                let entry = |(key, value): (&String, &Json)| Entry {
                    key: key.into(),
                    is_typed: false,
                    value: value.into(),
                };
                Node::Map(map.iter().map(entry).collect())
            }
            other => Scalar::spelled(other.to_string().into(), Spelling::Plain).into(),
        }
    }
}

/// Kustomize rewrites a resource's annotations as it reads them, so unlike any other field they may be repeated. Of two
/// maps the earlier wins, and within a map the later key.
pub fn merge_annotations(object: &mut Node) {
    let Some(Node::Map(metadata)) = object.get_mut("metadata") else { return };
    let is_annotations = |entry: &Entry| &*entry.key == "annotations";
    let maps = Vec::from_iter(
        metadata.iter().filter(|entry| is_annotations(entry)).map(|entry| entry.value.entries()),
    );
    let (all, mut seen) = (maps.iter().flat_map(|map| map.iter().rev()), HashSet::default());
    let kept = Vec::from_iter(all.filter(|entry| seen.insert(&*entry.key)));
    if maps.len() > 1 || maps.iter().any(|map| map.len() > kept.len()) {
        let merged = Node::Map(kept.into_iter().cloned().collect());
        metadata.retain(|entry| !is_annotations(entry));
        metadata.push(Entry::new("annotations", merged));
    }
}

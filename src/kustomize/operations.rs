//! JSON patches as Kustomize applies them. It is more lenient than RFC 6902: `replace` adds a key that is missing,
//! and a negative index counts from the end.

use serde_json::Value as Json;

use super::node::{Entry, Node};
use super::print::{self, through_json};
use super::scalar::{Scalar, Tag};
use crate::limits;
use crate::manifest::Fields;
use crate::yaml::{self, Spelling};

pub struct Operations(Vec<Json>);

impl Operations {
    /// `None` for a text that is no list of maps.
    pub fn parse(text: &str) -> Option<Self> {
        let list = match text.starts_with('[') {
            true => serde_json::from_str(text).ok()?,
            false => yaml::read_first(text).ok()?.into_json(),
        };
        match list {
            Json::Array(items) if items.iter().all(|item| item.is_object() || item.is_null()) => {
                Some(Self(items))
            }
            Json::Null if !text.is_empty() => Some(Self(Vec::new())),
            _ => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn apply(&self, root: &mut Node) -> Result<(), String> {
        through_json(root, spelling)?;
        for (operation, number) in self.0.iter().zip(1..) {
            perform(operation, root).map_err(|why| {
                format!("operation {number} ({} {}) {why}", operation["op"].text(), operation["path"].text())
            })?;
        }
        if matches!(root, Node::Map(_)) { Ok(()) } else { Err("the result is not an object".to_owned()) }
    }
}

/// The quotes that a string has once the object has been written from JSON and read again.
fn spelling(text: &str) -> Spelling {
    let is_ordinary = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.len() > 5
        && text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b':');
    if is_ordinary {
        return Spelling::Plain;
    }
    if text.contains('\n') {
        return Spelling::Literal;
    }
    match yaml::write(&yaml::Node::Text(text.into()), yaml::Layout::Pretty).as_bytes().first() {
        Some(b'"') => Spelling::DoubleQuoted,
        Some(b'\'') => Spelling::SingleQuoted,
        _ => Spelling::Plain,
    }
}

const NO_SUCH_PATH: &str = "names a path that the object does not have";

fn null() -> Node {
    Scalar::new("null", Tag::Null).into()
}

fn perform(operation: &Json, root: &mut Node) -> Result<(), String> {
    let pointer = |field: &str| operation[field].as_str().ok_or_else(|| format!("has no `{field}`"));
    let path = pointer("path")?;
    let given = || {
        let mut value = Node::from(&operation["value"]);
        through_json(&mut value, spelling).map(|()| value)
    };
    let value = match operation["op"].text() {
        "add" => given()?,
        "copy" => get(root, pointer("from")?)?.map_or_else(null, |value| value.clone()),
        "move" => remove(root, pointer("from")?)?,
        "remove" => return remove(root, path).map(drop),
        "replace" => match if path.is_empty() { Some(&mut *root) } else { get(root, path)? } {
            Some(old) => {
                *old = given()?;
                return check_size(old, path);
            }
            None => given()?,
        },
        "test" => {
            let found = if path.is_empty() { Some(root) } else { get(root, path)? };
            let found = found.map_or(Ok(Json::Null), |found| print::json(found))?;
            return if found == print::json(&given()?)? { Ok(()) } else { Err("fails".to_owned()) };
        }
        _ => return Err("is none of add, remove, replace, move, copy and test".to_owned()),
    };
    check_size(&value, path)?;
    add(root, path, value)
}

/// Each copy can double an object's size and its depth.
fn check_size(value: &Node, path: &str) -> Result<(), String> {
    limits::hold(value.weight()).map_err(|why| format!("fails: {why}"))?;
    limits::NESTING.check(value.depth() + path.matches('/').count(), "makes a value that")
}

/// The collection that holds what a pointer names, and the last step. Whatever precedes the first slash is ignored.
fn parent<'a>(root: &'a mut Node, pointer: &str) -> Result<(&'a mut Node, String), &'static str> {
    let mut steps =
        Vec::from_iter(pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")));
    let (last, mut node) = (steps.pop().ok_or(NO_SUCH_PATH)?, root);
    for step in steps {
        let index = position(node, &step).ok_or(NO_SUCH_PATH)?;
        node = node.child_mut(index);
    }
    if matches!(node, Node::Scalar(_)) { Err(NO_SUCH_PATH) } else { Ok((node, last)) }
}

fn position(node: &Node, step: &str) -> Option<usize> {
    match node {
        Node::List(items) => index(step, items.len()),
        _ => node.position(step),
    }
}

fn index(step: &str, length: usize) -> Option<usize> {
    let index: isize = step.parse().ok()?;
    if index < 0 {
        length.checked_add_signed(index)
    } else {
        Some(index as usize).filter(|index| *index < length)
    }
}

/// A key may be missing from its map, but an item may not from its list.
fn get<'a>(root: &'a mut Node, pointer: &str) -> Result<Option<&'a mut Node>, &'static str> {
    let (parent, last) = parent(root, pointer)?;
    match position(parent, &last) {
        None if matches!(parent, Node::List(_)) => Err(NO_SUCH_PATH),
        index => Ok(index.map(|index| parent.child_mut(index))),
    }
}

fn remove(root: &mut Node, pointer: &str) -> Result<Node, String> {
    let removed = match parent(root, pointer)? {
        (Node::List(items), last) => index(&last, items.len()).map(|index| items.remove(index)),
        (map, last) => map.remove(&last),
    };
    Ok(removed.ok_or(NO_SUCH_PATH)?)
}

fn add(root: &mut Node, pointer: &str, value: Node) -> Result<(), String> {
    match parent(root, pointer)? {
        (Node::List(items), last) if last == "-" => items.push(value),
        (Node::List(items), last) => {
            let at = index(&last, items.len() + 1).ok_or(NO_SUCH_PATH)?;
            items.insert(at, value);
        }
        (Node::Map(entries), last) => {
            entries.retain(|entry| entry.key != last);
            entries.push(Entry { key: last.into(), is_typed: false, value });
        }
        (Node::Scalar(_), _) => return Err(NO_SUCH_PATH.to_owned()),
    }
    Ok(())
}

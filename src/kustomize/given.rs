//! Reads a kustomization's fields by Go's rules, and knows the line of each.

use std::cell::{LazyCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use json_patch::jsonptr::Pointer;
use serde_json::Value as Json;

use crate::error::{Error, Result, line_at, suggest};
use crate::manifest::{Fields as _, Origin, Section, child};
use crate::yaml;

/// From the pointer of a field to its file and line.
type Locate = dyn Fn(&str) -> (Arc<str>, usize);

/// The place of a field. Its line is worked out only when it is asked for.
#[derive(Clone)]
pub struct Spot {
    locate: Rc<Locate>,
    pointer: String,
}

impl Spot {
    pub fn new(locate: impl Fn(&str) -> (Arc<str>, usize) + 'static) -> Self {
        Self { locate: Rc::new(locate), pointer: String::new() }
    }

    pub fn in_text(file: &str, text: &str) -> Self {
        let (file, text): (Arc<str>, String) = (file.into(), text.to_owned());
        let lines = LazyCell::new(move || {
            let mut offsets = BTreeMap::new();
            if let Ok(root) = yaml::read_first(&text) {
                note_offsets(&root, "", &text, &mut offsets);
            }
            (offsets, Origin::verbatim("", "", Section::Manifests, text.into()).line_of)
        });
        Self::new(move |pointer| {
            let (offsets, line_of) = &*lines;
            let mut above = std::iter::successors(Some(pointer), |pointer| Some(pointer.rsplit_once('/')?.0));
            (file.clone(), line_of(above.find_map(|pointer| offsets.get(pointer).copied()).unwrap_or(0)))
        })
    }

    pub fn place_of(&self, pointer: &str) -> (Arc<str>, usize) {
        (self.locate)(pointer)
    }

    /// Identifies the field, however often its file is read.
    pub fn key(&self) -> ((Arc<str>, usize), String) {
        (self.place_of(&self.pointer), self.pointer.clone())
    }

    pub fn below(&self, step: impl ToString) -> Self {
        Self { locate: self.locate.clone(), pointer: child(&self.pointer, step) }
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.claim(Error::new(message))
    }

    /// Puts an error here, unless it has a place of its own.
    pub fn claim(&self, error: Error) -> Error {
        if error.place.is_some() {
            return error;
        }
        let (file, line) = self.place_of(&self.pointer);
        error.at(file, line)
    }

    /// The origin of an object that is made from this field.
    pub fn origin(&self) -> Origin {
        let (file, line) = self.place_of(&self.pointer);
        Origin {
            line_of: Arc::new(move |_| line),
            ..Origin::verbatim(&file, &file, Section::Manifests, "".into())
        }
    }

    /// The field as a message names it: `patches[0].target`.
    pub fn name(&self) -> String {
        let mut name = String::new();
        for step in Pointer::parse(&self.pointer).unwrap_or(Pointer::root()).tokens() {
            name += &match step.to_index() {
                Ok(index) => format!("[{index}]"),
                Err(_) => format!(".{}", step.decoded()),
            };
        }
        if name.is_empty() {
            "the document".to_owned()
        } else {
            format!("`{}`", name.trim_start_matches('.'))
        }
    }
}

/// The reader tells where keys are. A string in a list is found by the part of the text that it borrows.
fn note_offsets(node: &yaml::Node<'_>, pointer: &str, text: &str, offsets: &mut BTreeMap<String, usize>) {
    match node {
        yaml::Node::Map(entries) => {
            for entry in entries {
                let below = child(pointer, &entry.key);
                offsets.insert(below.clone(), entry.span.start);
                note_offsets(&entry.value, &below, text, offsets);
            }
        }
        yaml::Node::List(items) => {
            for (index, item) in items.iter().enumerate() {
                let offset = match item {
                    yaml::Node::Map(entries) => entries.first().map(|entry| entry.span.start),
                    yaml::Node::Text(item) => text.substr_range(item).map(|range| range.start),
                    _ => None,
                };
                let below = child(pointer, index);
                if let Some(offset) = offset.filter(|offset| *offset < text.len()) {
                    offsets.insert(below.clone(), offset);
                }
                note_offsets(item, &below, text, offsets);
            }
        }
        _ => {}
    }
}

/// Reads a file by YAML 1.1, as Kustomize does every file that holds no objects.
pub fn read(text: &str, file: &str) -> Result<(Json, Spot)> {
    let root = yaml::read_first(text).map_err(|error| {
        Error::new(format!("invalid YAML: {}", error.message))
            .at(file, line_at(text.as_bytes(), error.offset))
    })?;
    Ok((root.into_json(), Spot::in_text(file, text)))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    /// An unknown field is an error, and so is a number where a string belongs.
    Strict,
    /// As for the configuration of a transformer, in which neither is.
    Lenient,
}

/// A value that the user gave. A null stands for one that is missing.
#[derive(Clone)]
pub struct Given<'a> {
    pub value: &'a Json,
    pub spot: Spot,
    strictness: Strictness,
}

/// A string and its place.
#[derive(Clone)]
pub struct Spotted {
    pub text: String,
    pub spot: Spot,
}

pub type Pairs = BTreeMap<String, String>;

impl<'a> Given<'a> {
    pub fn new(value: &'a Json, spot: Spot, strictness: Strictness) -> Self {
        Self { value, spot, strictness }
    }

    fn below(&self, step: impl ToString, value: &'a Json) -> Self {
        Self { value, spot: self.spot.below(step), strictness: self.strictness }
    }

    pub fn must_be(&self, what: &str) -> Error {
        self.spot.error(format!("{} must be {what}", self.spot.name()))
    }

    pub fn text(&self) -> Result<String> {
        match self.value {
            Json::Null | Json::String(_) => Ok(self.value.scalar()),
            Json::Array(_) | Json::Object(_) => Err(self.must_be("a string")),
            _ if self.strictness == Strictness::Lenient => Ok(self.value.scalar()),
            _ => Err(self.must_be("a string").note("put the value in quotes")),
        }
    }

    pub fn spotted(&self) -> Result<Spotted> {
        Ok(Spotted { text: self.text()?, spot: self.spot.clone() })
    }

    pub fn flag(&self) -> Result<bool> {
        self.optional(|it| it.value.as_bool().ok_or_else(|| it.must_be("true or false")))
            .map(Option::unwrap_or_default)
    }

    pub fn integer(&self) -> Result<i64> {
        self.optional(|it| it.value.as_i64().ok_or_else(|| it.must_be("a whole number")))
            .map(Option::unwrap_or_default)
    }

    pub fn optional<T>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        (!self.value.is_null()).then(|| read(self)).transpose()
    }

    pub fn list<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.value.is_null() && !self.value.is_array() {
            return Err(self.must_be("a list"));
        }
        self.value.items().iter().enumerate().map(|(index, item)| read(&self.below(index, item))).collect()
    }

    pub fn map(&self) -> Result<&'a Json> {
        if self.value.is_null() || self.value.is_object() {
            Ok(self.value)
        } else {
            Err(self.must_be("a map"))
        }
    }

    pub fn pairs(&self) -> Result<Pairs> {
        self.map()?.entries().map(|(key, value)| Ok((key.clone(), self.below(key, value).text()?))).collect()
    }

    /// Reads a map. Its known fields are those that `read` asks for.
    pub fn fields<T>(&self, read: impl FnOnce(&Fields<'a, '_>) -> Result<T>) -> Result<T> {
        let (map, fields) = (self.map()?, Fields { of: self, asked: RefCell::default() });
        let result = read(&fields)?;
        let known = fields.asked.into_inner();
        let unknown = map.entries().find(|(key, _)| !known.iter().any(|name| name.eq_ignore_ascii_case(key)));
        match unknown {
            Some((key, _)) if self.strictness == Strictness::Strict => {
                let spot = self.spot.below(key);
                Err(spot.error(format!("there is no field {}{}", spot.name(), suggest(key, known))))
            }
            _ => Ok(result),
        }
    }
}

pub struct Fields<'a, 'b> {
    of: &'b Given<'a>,
    asked: RefCell<Vec<&'static str>>,
}

impl<'a> Fields<'a, '_> {
    /// Go matches a field's name in any case.
    pub fn get(&self, name: &'static str) -> Given<'a> {
        self.asked.borrow_mut().push(name);
        let found = self.of.value.entries().filter(|(key, _)| key.eq_ignore_ascii_case(name));
        match found.max_by_key(|(key, _)| *key) {
            Some((key, value)) => self.of.below(key, value),
            None => Given { value: &Json::Null, ..self.of.clone() },
        }
    }

    pub fn text(&self, name: &'static str) -> Result<String> {
        self.get(name).text()
    }

    pub fn flag(&self, name: &'static str) -> Result<bool> {
        self.get(name).flag()
    }

    pub fn texts(&self, name: &'static str) -> Result<Vec<String>> {
        self.get(name).list(Given::text)
    }

    pub fn spotted_texts(&self, name: &'static str) -> Result<Vec<Spotted>> {
        self.get(name).list(Given::spotted)
    }

    /// A list of maps.
    pub fn each<T>(&self, name: &'static str, read: impl Fn(&Fields<'a, '_>) -> Result<T>) -> Result<Vec<T>> {
        self.get(name).list(|item| item.fields(&read))
    }

    /// A map that may be missing.
    pub fn nested<T>(
        &self,
        name: &'static str,
        read: impl FnOnce(&Fields<'a, '_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.get(name).optional(|given| given.fields(read))
    }

    pub fn spot(&self) -> Spot {
        self.of.spot.clone()
    }
}

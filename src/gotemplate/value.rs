//! Go's values, as far as a template can tell them apart.

use std::borrow::{Borrow, Cow};
use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use bstr::ByteSlice;

use super::entries::Entries;
use super::functions::Function;
use crate::limits;

/// A Go string: shared bytes that need not be UTF-8.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Str(Arc<[u8]>);

impl Str {
    pub fn filled<E>(length: usize, fill: impl FnOnce(&mut [u8]) -> Result<(), E>) -> Result<Self, E> {
        let mut bytes: Arc<[u8]> = std::iter::repeat_n(0, length).collect();
        fill(Arc::make_mut(&mut bytes)).map(|()| Self(bytes))
    }

    pub fn text(&self) -> Cow<'_, str> {
        self.to_str_lossy()
    }
}

impl std::ops::Deref for Str {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Str {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl std::fmt::Debug for Str {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.as_bstr().fmt(formatter)
    }
}

macro_rules! strings_from {
    ($($source:ty => $bytes:ident),*) => {$(
        impl From<$source> for Str {
            fn from(source: $source) -> Self {
                Self(Arc::from(source.$bytes()))
            }
        }

        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Value::Str(source.into())
            }
        }
    )*};
}

strings_from!(&[u8] => as_bytes, Vec<u8> => as_slice, &str => as_bytes, String => as_bytes, Cow<'_, str> => as_bytes);

/// A named Go type, with what it adds to its underlying map, slice or struct.
pub struct GoType {
    pub name: &'static str,
    /// Each takes the receiver as its first argument.
    pub methods: &'static [Function],
    /// Its `String` method, where `fmt` would use one.
    pub display: Option<fn(&Record) -> String>,
    /// A `String` method on its pointer, which only an action that prints the value calls.
    pub in_action: Option<fn(&Record) -> String>,
    /// Its JSON form, where that is a string.
    pub marshal: Option<fn(&Record) -> String>,
}

impl GoType {
    pub const fn new(name: &'static str, methods: &'static [Function]) -> Self {
        Self { name, methods, display: None, in_action: None, marshal: None }
    }

    pub fn is(&self, other: &GoType) -> bool {
        std::ptr::eq(self, other)
    }
}

pub mod types {
    use super::GoType;

    pub static MAP: GoType = GoType::new("map[string]interface {}", &[]);
    pub static STRING_MAP: GoType = GoType::new("map[string]string", &[]);
    pub static LIST: GoType = GoType::new("[]interface {}", &[]);
    pub static STRINGS: GoType = GoType::new("[]string", &[]);
    pub static INTS: GoType = GoType::new("[]int", &[]);
    pub static LISTS: GoType = GoType::new("[][]interface {}", &[]);
    pub static CERTIFICATE: GoType = GoType::new("sprig.certificate", &[]);
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum IntType {
    Int,
    Int64,
    Uint8,
    Uint64,
}

/// A Go map: every clone is the same map.
#[derive(Clone, Default)]
pub struct Map(pub(super) Rc<RefCell<Entries>>);

impl Map {
    pub fn entries(&self) -> Ref<'_, Entries> {
        RefCell::borrow(&self.0)
    }

    /// The entries as they are now, for walking while the map may change.
    pub fn snapshot(&self) -> Vec<(Str, Value)> {
        self.entries().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.entries().get(key.as_ref()).cloned()
    }

    pub fn table(&self, key: impl AsRef<[u8]>) -> Option<Map> {
        self.get(key)?.as_map().cloned()
    }

    pub fn insert(&self, key: impl Into<Str>, value: impl Into<Value>) -> Option<Value> {
        self.0.borrow_mut().insert(key.into(), value.into().stored())
    }

    pub fn remove(&self, key: &[u8]) -> Option<Value> {
        self.0.borrow_mut().remove(key)
    }

    pub fn shallow_copy(&self) -> Map {
        Map(Rc::new(RefCell::new(self.entries().clone())))
    }

    /// A copy that keeps the values that pass a test, and changes each of them.
    pub fn copy_with(&self, stays: impl Fn(&Value) -> bool, change: impl FnMut(&mut Value)) -> Map {
        let mut entries = self.entries().clone();
        entries.retain(stays);
        entries.values_mut().for_each(change);
        Map(Rc::new(RefCell::new(entries)))
    }

    pub fn is(&self, other: &Map) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<K: Into<Str>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        Map(Rc::new(RefCell::new(
            entries.into_iter().map(|(key, value)| (key.into(), value.stored())).collect(),
        )))
    }
}

/// A Go struct.
pub struct Record {
    pub of: &'static GoType,
    pub fields: Vec<Field>,
}

#[derive(Clone)]
pub struct Field {
    pub name: &'static str,
    /// The name in JSON of a field that is left out when empty.
    pub optional_as: Option<&'static str>,
    pub value: Value,
}

impl Field {
    pub fn new(name: &'static str, value: impl Into<Value>) -> Self {
        Self { name, optional_as: None, value: value.into() }
    }

    pub fn optional(name: &'static str, json_name: &'static str, value: impl Into<Value>) -> Self {
        Self { name, optional_as: Some(json_name), value: value.into() }
    }

    pub fn is_exported(&self) -> bool {
        self.name.starts_with(char::is_uppercase)
    }
}

impl Record {
    pub fn text(&self, name: &str) -> String {
        self.get(name).and_then(Value::as_str).map(|text| text.text().into_owned()).unwrap_or_default()
    }

    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&Value> {
        self.fields.iter().find(|field| field.name.as_bytes() == name.as_ref()).map(|field| &field.value)
    }
}

#[derive(Clone, Default)]
pub enum Value {
    /// No value at all, as a pipeline yields for nil. A field of it is again missing.
    #[default]
    Missing,
    /// A nil held in a map or list. Taking a field of it is an error.
    Nil,
    Bool(bool),
    Int(i64, IntType),
    Float(f64),
    Str(Str),
    Bytes(Str),
    List(Rc<Vec<Value>>, &'static GoType),
    Map(Map, &'static GoType),
    /// A nil slice or map: empty, but `null` in JSON.
    NilOf(&'static GoType),
    Record(Rc<Record>),
}

impl Value {
    pub fn int(value: i64) -> Self {
        Value::Int(value, IntType::Int)
    }

    pub fn int64(value: i64) -> Self {
        Value::Int(value, IntType::Int64)
    }

    pub fn list(items: impl IntoIterator<Item = Value>) -> Self {
        Value::list_of(&types::LIST, items)
    }

    pub fn list_of(of: &'static GoType, items: impl IntoIterator<Item = Value>) -> Self {
        Value::List(Rc::new(items.into_iter().map(Value::stored).collect()), of)
    }

    pub fn strings(items: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Value::list_of(&types::STRINGS, items.into_iter().map(Into::into))
    }

    pub fn record(of: &'static GoType, fields: Vec<Field>) -> Self {
        Value::Record(Rc::new(Record { of, fields }))
    }

    fn stored(self) -> Self {
        if matches!(self, Value::Missing) { Value::Nil } else { self }
    }

    /// Whether nothing else holds this value's memory.
    pub(super) fn is_new(&self) -> bool {
        match self {
            Value::Str(text) => Arc::strong_count(&text.0) == 1,
            Value::List(items, _) => Rc::strong_count(items) == 1,
            Value::Map(map, _) => Rc::strong_count(&map.0) == 1,
            _ => false,
        }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Value::Missing | Value::Nil)
    }

    pub fn as_str(&self) -> Option<&Str> {
        if let Value::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map, _) = self { Some(map) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Value::List(items, _) => Some(items),
            Value::NilOf(of) if of.name.starts_with("[]") => Some(&[]),
            _ => None,
        }
    }

    pub fn as_record(&self) -> Option<&Record> {
        if let Value::Record(record) = self { Some(record) } else { None }
    }

    pub fn go_type(&self) -> Option<&'static GoType> {
        match self {
            Value::List(_, of) | Value::Map(_, of) | Value::NilOf(of) => Some(of),
            Value::Record(record) => Some(record.of),
            _ => None,
        }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Value::Missing | Value::Nil | Value::NilOf(_) => false,
            Value::Bool(value) => *value,
            Value::Int(value, _) => *value != 0,
            Value::Float(value) => *value != 0.0,
            Value::Str(text) | Value::Bytes(text) => !text.is_empty(),
            Value::List(items, _) => !items.is_empty(),
            Value::Map(map, _) => !map.entries().is_empty(),
            Value::Record(_) => true,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Missing | Value::Nil => "<nil>",
            Value::Bytes(_) => "[]uint8",
            _ => self.go_type().map_or_else(|| self.kind(), |of| of.name),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Value::Missing | Value::Nil => "invalid",
            Value::Bool(_) => "bool",
            Value::Int(_, IntType::Int) => "int",
            Value::Int(_, IntType::Int64) => "int64",
            Value::Int(_, IntType::Uint8) => "uint8",
            Value::Int(_, IntType::Uint64) => "uint64",
            Value::Float(_) => "float64",
            Value::Str(_) => "string",
            Value::NilOf(of) if of.name.starts_with("[]") => "slice",
            Value::Bytes(_) | Value::List(..) => "slice",
            Value::Map(..) | Value::NilOf(_) => "map",
            Value::Record(record) if record.of.name.starts_with('*') => "ptr",
            Value::Record(_) => "struct",
        }
    }

    pub fn deep_copy(&self, walk: &mut Walk) -> Result<Value, String> {
        walk.visit(|walk| {
            Ok(match self {
                Value::List(items, of) => {
                    let copies = items.iter().map(|item| item.deep_copy(walk));
                    Value::List(Rc::new(copies.collect::<Result<_, _>>()?), of)
                }
                Value::Map(map, of) => {
                    let copy = map.shallow_copy();
                    for value in copy.0.borrow_mut().values_mut() {
                        if matches!(value, Value::List(..) | Value::Map(..)) {
                            *value = value.deep_copy(walk)?;
                        }
                    }
                    Value::Map(copy, of)
                }
                other => other.clone(),
            })
        })
    }

    /// `reflect.DeepEqual`: the types must be the same too.
    pub fn deep_equal(&self, other: &Value, walk: &mut Walk) -> Result<bool, String> {
        fn all<'a>(
            pairs: impl Iterator<Item = (&'a Value, &'a Value)>,
            walk: &mut Walk,
        ) -> Result<bool, String> {
            walk.visit(|walk| {
                pairs.map(|(a, b)| a.deep_equal(b, walk)).find(|same| *same != Ok(true)).unwrap_or(Ok(true))
            })
        }
        Ok(match (self, other) {
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Int(a, left), Value::Int(b, right)) => a == b && left == right,
            (Value::Float(a), Value::Float(b)) => a == b,
            (Value::Str(a), Value::Str(b)) | (Value::Bytes(a), Value::Bytes(b)) => a == b,
            (Value::NilOf(left), Value::NilOf(right)) => left.is(right),
            (Value::List(a, left), Value::List(b, right)) => {
                left.is(right) && a.len() == b.len() && all(a.iter().zip(b.iter()), walk)?
            }
            (Value::Map(a, left), Value::Map(b, right)) if left.is(right) => {
                let (same, a, b) = (a.is(b), a.entries(), b.entries());
                same || (a.keys().eq(b.keys()) && all(a.values().zip(b.values()), walk)?)
            }
            (Value::Record(a), Value::Record(b)) => {
                a.of.is(b.of) && all(a.fields.iter().zip(&b.fields).map(|(a, b)| (&a.value, &b.value)), walk)?
            }
            _ => self.is_nil() && other.is_nil(),
        })
    }
}

/// Bounds a walk over a value, which may hold itself or share its parts many times over.
#[derive(Default)]
pub struct Walk {
    depth: usize,
    nodes: usize,
    bytes: usize,
}

impl Walk {
    pub fn visit<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T, String>) -> Result<T, String> {
        self.depth += 1;
        self.nodes += 1;
        if self.nodes == 50_000 {
            crate::watchdog::wake();
        }
        if self.depth > limits::NESTING {
            return Err(format!(
                "a value holds itself, or nests past the limit of {} levels",
                limits::NESTING
            ));
        }
        if self.nodes > limits::ITEMS || self.bytes > limits::TEXT_BYTES {
            return Err(format!("a value is past the limit of {} parts or 64 MiB", limits::ITEMS));
        }
        let result = inside(self);
        self.depth -= 1;
        result
    }

    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// Counts text, and the indentation that it will be written with.
    pub fn count_bytes(&mut self, bytes: usize) {
        self.bytes += bytes + self.depth;
    }
}

impl From<Str> for Value {
    fn from(text: Str) -> Self {
        Value::Str(text)
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Value::Bool(value)
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Value::Float(value)
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Value::Map(map, &types::MAP)
    }
}

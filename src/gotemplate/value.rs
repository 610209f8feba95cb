//! Go's values, as far as a template can tell them apart.

use std::cell::Cell;
use std::rc::Rc;

use super::functions::Function;
use super::list::Items;
use super::{Bytes, Map, Str};
use crate::limits;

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
        self.get(name).and_then(Value::as_str).map_or_default(|text| text.text().into_owned())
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
    Bytes(Bytes),
    List(Rc<Items>, &'static GoType),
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

    pub(super) fn stored(self) -> Self {
        if matches!(self, Value::Missing) { Value::Nil } else { self }
    }

    /// Whether nothing else holds this value's memory.
    pub(super) fn is_new(&self) -> bool {
        match self {
            Value::Str(text) => text.is_new(),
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

    /// The content of a string or of bytes.
    pub fn content(&self) -> Result<Option<&Str>, String> {
        if let Value::Bytes(bytes) = self { bytes.read().map(Some) } else { Ok(self.as_str()) }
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
            Value::Str(text) => !text.is_empty(),
            Value::Bytes(bytes) => !bytes.read().is_ok_and(|content| content.is_empty()),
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
                    for value in copy.entries_mut().values_mut() {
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
            (Value::Str(a), Value::Str(b)) => limits::spend(a.len().min(b.len()) / 256).map(|()| a == b)?,
            (Value::Bytes(a), Value::Bytes(b)) => a.read()? == b.read()?,
            (Value::NilOf(left), Value::NilOf(right)) => left.is(right),
            (Value::List(a, left), Value::List(b, right)) => {
                left.is(right) && a.len() == b.len() && all(a.iter().zip(b.iter()), walk)?
            }
            (Value::Map(a, left), Value::Map(b, right)) if left.is(right) => {
                let (same, a, b) = (a.is(b), a.entries(), b.entries());
                limits::spend(a.len() / 4)?;
                same || (a.keys().eq(b.keys()) && all(a.values().zip(b.values()), walk)?)
            }
            (Value::Record(a), Value::Record(b)) => {
                a.of.is(b.of) && all(a.fields.iter().zip(&b.fields).map(|(a, b)| (&a.value, &b.value)), walk)?
            }
            _ => self.is_nil() && other.is_nil(),
        })
    }
}

/// A loop can nest a value millions of levels deep, and dropping it goes down all of them.
pub(super) fn drop_nested<T>(parts: T) {
    thread_local! {
        static DEPTH: Cell<usize> = const { Cell::new(0) };
    }
    let depth = DEPTH.replace(DEPTH.get() + 1);
    super::with_stack(depth, || drop(parts));
    DEPTH.set(depth);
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
        limits::NESTING.check(self.depth, "a value holds itself, or its nesting")?;
        limits::ITEMS.check(self.nodes, "a value")?;
        limits::spend(2)?;
        let result = inside(self);
        self.depth -= 1;
        result
    }

    /// Counts text, and the indentation that it will be written with.
    pub fn count_bytes(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes + self.depth;
        limits::TEXT_BYTES.check(self.bytes, "the text of a value")?;
        limits::spend(bytes / 16)
    }
}

impl<T: Into<Str>> From<T> for Value {
    fn from(text: T) -> Self {
        Value::Str(text.into())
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

const _: () = assert!(size_of::<Value>() <= 24);

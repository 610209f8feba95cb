//! Go's own functions, and those of Helm's that reach beyond their arguments.

use std::cmp::Ordering;
use std::fmt::Write;

use bstr::ByteSlice;

use super::super::exec::zero_element;
use super::super::format::{is_printable, sprint, sprintf, sprintln};
use super::urls::escape_query;
use super::{Action, Args, Function, Outcome, Pace, moves, reads, special};
use crate::gotemplate::{IntType, Value, Walk};

pub const TABLE: &[Function] = &[
    special("and", "aa*", Action::StopAt(false)),
    special("or", "aa*", Action::StopAt(true)),
    special("include", "sa", Action::Include),
    special("tpl", "sa", Action::Tpl),
    moves("not", "a", |_, a| Ok((!a[0].is_true()).into())),
    moves("len", "a", |_, a| length(&a[0])),
    reads("index", "aa*", |_, a| a.from(1).iter().try_fold(a[0].clone(), |item, key| index(&item, key))),
    moves("call", "aa*", |_, a| Err(format!("a {} cannot be called", a[0].type_name()))),
    reads("eq", "aaa*", |_, a| {
        let mut answers = a.from(1).iter().map(|other| equal(&a[0], other));
        answers.find(|answer| *answer != Ok(false)).unwrap_or(Ok(false)).map(Value::Bool)
    }),
    reads("ne", "aa", |_, a| Ok((!equal(&a[0], &a[1])?).into())),
    reads("lt", "aa", |_, a| Ok(order(a)?.is_lt().into())),
    reads("le", "aa", |_, a| Ok(order(a)?.is_le().into())),
    reads("gt", "aa", |_, a| Ok(order(a)?.is_gt().into())),
    reads("ge", "aa", |_, a| Ok(order(a)?.is_ge().into())),
    reads("print", "a*", |_, a| Ok(sprint(a.0)?.into())),
    reads("println", "a*", |_, a| Ok(sprintln(a.0)?.into())),
    reads("printf", "sa*", |_, a| Ok(sprintf(a.str(0), a.from(1))?.into())).at(Pace::ByByte),
    reads("html", "a*", |_, a| Ok(escape(&printed(a)?, html).into())).at(Pace::Parsing),
    reads("js", "a*", |_, a| Ok(escape(&printed(a)?, javascript).into())).at(Pace::Parsing),
    reads("urlquery", "a*", |_, a| Ok(escape_query(&printed(a)?).into())).at(Pace::Parsing),
    moves("fail", "s", |_, a| Err(a.text(0).into_owned())),
    moves("required", "sa", |_, a| match &a[1] {
        value if value.is_nil() || value.as_str().is_some_and(|text| text.is_empty()) => {
            Err(a.text(0).into_owned())
        }
        value => Ok(value.clone()),
    }),
    moves("lookup", "ssss", |context, a| context.host.lookup(&a.text(0), &a.text(1), &a.text(2), &a.text(3))),
    moves("getHostByName", "s", |context, a| Ok(context.host.resolve_host(&a.text(0))?.into())),
];

fn length(value: &Value) -> Outcome {
    let length = match value {
        _ if let Some(text) = value.content()? => text.len(),
        Value::List(items, _) => items.len(),
        Value::Map(map, _) => map.entries().len(),
        Value::NilOf(_) => 0,
        other => return Err(format!("len of {}", other.type_name())),
    };
    Ok(Value::int(length as i64))
}

fn index(item: &Value, key: &Value) -> Outcome {
    let position = |number: i64| usize::try_from(number).unwrap_or(usize::MAX);
    let found = match (item, key) {
        (Value::Map(map, of), Value::Str(key)) => Some(map.get(&**key).unwrap_or_else(|| zero_element(of))),
        (Value::NilOf(of), Value::Str(_)) if item.kind() == "map" => Some(zero_element(of)),
        (_, Value::Int(at, _)) if let Some(text) = item.content()? => {
            text.get(position(*at)).map(|byte| Value::Int((*byte).into(), IntType::Uint8))
        }
        (_, Value::Int(at, _)) if let Some(items) = item.as_list() => items.get(position(*at)).cloned(),
        _ => return Err(format!("cannot index {} with {}", item.type_name(), key.type_name())),
    };
    found.ok_or_else(|| "index out of range".to_owned())
}

fn incompatible(left: &Value, right: &Value) -> String {
    format!("incompatible types for comparison: {} and {}", left.type_name(), right.type_name())
}

fn equal(left: &Value, right: &Value) -> Result<bool, String> {
    let is_nil = |value: &Value| value.is_nil() || matches!(value, Value::NilOf(_));
    match (left, right) {
        (Value::Str(a), Value::Str(b)) => Ok(a == b),
        (Value::Bool(a), Value::Bool(b)) => Ok(a == b),
        (Value::Int(a, _), Value::Int(b, _)) => Ok(a == b),
        (Value::Float(a), Value::Float(b)) => Ok(a == b),
        _ if left.is_nil() || right.is_nil() => Ok(is_nil(left) && is_nil(right)),
        _ if left.kind() == right.kind() && (is_nil(left) || is_nil(right)) => {
            Ok(is_nil(left) && is_nil(right))
        }
        (Value::Record(a), Value::Record(b)) if left.kind() == "ptr" => Ok(std::rc::Rc::ptr_eq(a, b)),
        (Value::Record(_), Value::Record(_)) => left.deep_equal(right, &mut Walk::default()),
        _ => Err(incompatible(left, right)),
    }
}

fn order(a: Args<'_>) -> Result<Ordering, String> {
    match (&a[0], &a[1]) {
        (Value::Str(a), Value::Str(b)) => Ok(a.cmp(b)),
        (Value::Int(a, _), Value::Int(b, _)) => Ok(a.cmp(b)),
        // Go defines `gt` as not `le`, so NaN is greater than everything.
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(b).unwrap_or(Ordering::Greater)),
        (left, right) => Err(incompatible(left, right)),
    }
}

/// The arguments as an action would print them.
fn printed(a: Args<'_>) -> Result<Vec<u8>, String> {
    let values: Vec<Value> =
        a.0.iter().map(|value| if value.is_nil() { "<no value>".into() } else { value.clone() }).collect();
    sprint(&values)
}

fn escape(text: &[u8], write: fn(char, &mut String)) -> String {
    let mut out = String::new();
    text.chars().for_each(|character| write(character, &mut out));
    out
}

fn html(character: char, out: &mut String) {
    match character {
        '\0' => out.push(char::REPLACEMENT_CHARACTER),
        '"' => out.push_str("&#34;"),
        '\'' => out.push_str("&#39;"),
        '&' => out.push_str("&amp;"),
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        _ => out.push(character),
    }
}

fn javascript(character: char, out: &mut String) {
    match character {
        '\\' | '\'' | '"' => out.extend(['\\', character]),
        _ if "<>&=".contains(character) || (character != '\x7f' && !is_printable(character)) => {
            let _ = write!(out, "\\u{:04X}", character as u32);
        }
        _ => out.push(character),
    }
}

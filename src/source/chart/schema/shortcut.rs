//! Tells that values fit a schema of the common keywords, in counted steps and in a fraction of the time that the
//! library takes to compile it. Every other schema, and saying why values do not fit, is left to the library.

use std::cell::OnceCell;
use std::rc::Rc;

use either::Either;
use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::Value as Json;

use super::keywords::{Keyword, Kind, Named, Schema, Text};
use crate::gotemplate::functions::Patterns;
use crate::gotemplate::{Map, Value, Walk};
use crate::limits;

/// References may go round in a circle.
const DEEPEST: usize = 200;
/// Each may be nearly the whole schema, and lead to the next.
const MOST_DEEP_TARGETS: usize = 16;

/// `None` where it cannot tell.
pub fn fits(schema: &[u8], values: &Map) -> Option<bool> {
    let text = str::from_utf8(schema).ok()?;
    let (root, tree): (Schema<'_>, _) = (serde_json::from_str(text).ok()?, OnceCell::new());
    let (deep_targets, patterns) = Default::default();
    let mut checker = Checker { root: &root, text, tree: &tree, deep_targets, patterns, depth: 0 };
    checker.check_sound(&root)?;
    checker.fits(&root, &values.clone().into())
}

struct Checker<'a> {
    root: &'a Schema<'a>,
    text: &'a str,
    /// The text is read once more for references that lead elsewhere than to a definition.
    tree: &'a OnceCell<Json>,
    deep_targets: HashMap<String, Rc<Schema<'a>>>,
    patterns: Patterns,
    depth: usize,
}

impl<'a> Checker<'a> {
    /// Helm refuses a broken reference or pattern even where no value meets it.
    fn check_sound(&mut self, schema: &Schema<'a>) -> Option<()> {
        for keyword in &schema.0 {
            match keyword {
                Keyword::Heading if !std::ptr::eq(schema, self.root) => return None,
                Keyword::Reference(reference) => drop(self.resolve(reference)?),
                Keyword::Pattern(pattern) => drop(self.matches(pattern, b"")?),
                Keyword::Definitions(_, named) | Keyword::Properties(named) => {
                    named.0.iter().try_for_each(|(_, inner)| self.check_sound(inner))?;
                }
                Keyword::PatternProperties(named) => {
                    for (pattern, inner) in &named.0 {
                        self.matches(pattern, b"")?;
                        self.check_sound(inner)?;
                    }
                }
                Keyword::AllOf(all) | Keyword::AnyOf(all) | Keyword::OneOf(all) => {
                    all.iter().try_for_each(|inner| self.check_sound(inner))?;
                }
                Keyword::AdditionalProperties(inner)
                | Keyword::Items(inner)
                | Keyword::Not(inner)
                | Keyword::If(inner)
                | Keyword::Then(inner)
                | Keyword::Else(inner) => self.check_sound(inner)?,
                _ => {}
            }
        }
        Some(())
    }

    fn resolve(&mut self, Text(reference): &Text<'_>) -> Option<Either<&'a Schema<'a>, Rc<Schema<'a>>>> {
        let pointer = reference.strip_prefix('#').filter(|pointer| {
            pointer.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/$".contains(&byte))
        })?;
        let definition = self.root.0.iter().find_map(|keyword| {
            let Keyword::Definitions(start, named) = keyword else { return None };
            named.get(reference.strip_prefix(start).filter(|name| !name.contains('/'))?.as_bytes())
        });
        definition.map(Either::Left).or_else(|| self.deep_target(pointer).map(Either::Right))
    }

    fn deep_target(&mut self, pointer: &str) -> Option<Rc<Schema<'a>>> {
        if let Some(known) = self.deep_targets.get(pointer) {
            return Some(known.clone());
        }
        (self.deep_targets.len() < MOST_DEEP_TARGETS).then_some(())?;
        let tree = self.tree.get_or_init(|| serde_json::from_str(self.text).unwrap_or_default());
        let target = Rc::new(Schema::deserialize(tree.pointer(pointer)?).ok()?);
        self.deep_targets.insert(pointer.to_owned(), target.clone());
        self.check_sound(&target).map(|()| target)
    }

    fn matches(&mut self, Text(pattern): &Text<'_>, text: &[u8]) -> Option<bool> {
        self.patterns.get(pattern.as_bytes()).ok()??.is_match(&String::from_utf8_lossy(text)).ok()
    }

    fn fits(&mut self, schema: &Schema<'a>, value: &Value) -> Option<bool> {
        limits::spend(1 + schema.0.len()).ok().filter(|()| self.depth < DEEPEST)?;
        self.depth += 1;
        let mut failed = None;
        for keyword in &schema.0 {
            if !self.allows(keyword, schema, value)? {
                failed = Some(keyword);
                break;
            }
        }
        self.depth -= 1;
        let is_reference = |keyword: &Keyword<'_>| matches!(keyword, Keyword::Reference(_));
        match failed {
            None => Some(true),
            // The drafts differ in whether what stands beside a reference counts.
            Some(keyword) if !is_reference(keyword) && schema.0.iter().any(is_reference) => None,
            Some(_) => Some(false),
        }
    }

    fn allows(&mut self, keyword: &Keyword<'a>, schema: &Schema<'a>, value: &Value) -> Option<bool> {
        Some(match (keyword, value) {
            (Keyword::Never, _) => false,
            (Keyword::Reference(reference), _) => {
                let target = self.resolve(reference)?;
                self.fits(&target, value)?
            }
            (Keyword::Type(kind), _) => is_of_kind(value, *kind),
            (Keyword::Types(kinds), _) => kinds.iter().any(|kind| is_of_kind(value, *kind)),
            (Keyword::Enum(allowed), _) => count(allowed, |one| equals(value, one))? > 0,
            (Keyword::Const(allowed), _) => equals(value, allowed)?,
            (Keyword::Properties(named), Value::Map(map, _)) => all(map.entries().iter(), |(key, item)| {
                named.get(key).map_or(Some(true), |inner| self.fits(inner, item))
            })?,
            (Keyword::PatternProperties(named), Value::Map(map, _)) => {
                all(map.entries().iter(), |(key, item)| {
                    all(&named.0, |(pattern, inner)| {
                        Some(!self.matches(pattern, key)? || self.fits(inner, item)?)
                    })
                })?
            }
            (Keyword::AdditionalProperties(inner), Value::Map(map, _)) => {
                all(map.entries().iter(), |(key, item)| {
                    Some(self.names(schema, key)? || self.fits(inner, item)?)
                })?
            }
            (Keyword::Required(names), Value::Map(map, _)) => {
                all(names, |Text(name)| Some(map.entries().get(name.as_bytes()).is_some()))?
            }
            (Keyword::Items(inner), Value::List(items, _)) => {
                all(items.iter(), |item| self.fits(inner, item))?
            }
            (Keyword::MinItems(least), Value::List(items, _)) => items.len() >= *least,
            (Keyword::MaxItems(most), Value::List(items, _)) => items.len() <= *most,
            (Keyword::UniqueItems, Value::List(items, _)) if items.len() > 1 => {
                limits::spend(items.len()).ok()?;
                items.iter().map(Value::as_str).collect::<Option<HashSet<_>>>()?.len() == items.len()
            }
            (Keyword::Minimum(least), Value::Int(..) | Value::Float(_)) => number(value)? >= *least,
            (Keyword::Maximum(most), Value::Int(..) | Value::Float(_)) => number(value)? <= *most,
            (Keyword::MinLength(least), Value::Str(text)) => length(text)? >= *least,
            (Keyword::MaxLength(most), Value::Str(text)) => length(text)? <= *most,
            (Keyword::Pattern(pattern), Value::Str(text)) => self.matches(pattern, text)?,
            (Keyword::AllOf(schemas), _) => all(schemas, |inner| self.fits(inner, value))?,
            (Keyword::AnyOf(schemas), _) => !all(schemas, |inner| Some(!self.fits(inner, value)?))?,
            (Keyword::OneOf(schemas), _) => count(schemas, |inner| self.fits(inner, value))? == 1,
            (Keyword::Not(inner), _) => !self.fits(inner, value)?,
            (Keyword::If(condition), _) => {
                let holds = self.fits(condition, value)?;
                all(&schema.0, |other| match (other, holds) {
                    (Keyword::Then(inner), true) | (Keyword::Else(inner), false) => self.fits(inner, value),
                    _ => Some(true),
                })?
            }
            _ => true,
        })
    }

    /// Whether a key is one of a schema's own, and so is not additional.
    fn names(&mut self, schema: &Schema<'_>, key: &[u8]) -> Option<bool> {
        let is_other = all(&schema.0, |keyword| match keyword {
            Keyword::Properties(named) => Some(named.get(key).is_none()),
            Keyword::PatternProperties(Named(patterns)) => {
                all(patterns, |(pattern, _)| Some(!self.matches(pattern, key)?))
            }
            _ => Some(true),
        });
        is_other.map(|is_other| !is_other)
    }
}

fn all<T>(items: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Option<bool>) -> Option<bool> {
    for item in items {
        limits::spend(1).ok()?;
        if !test(item)? {
            return Some(false);
        }
    }
    Some(true)
}

fn count<'a, T>(items: &'a [T], mut test: impl FnMut(&'a T) -> Option<bool>) -> Option<usize> {
    limits::spend(items.len()).ok()?;
    items.iter().map(|item| test(item).map(usize::from)).sum()
}

fn is_of_kind(value: &Value, kind: Kind) -> bool {
    match (value, kind) {
        (Value::Float(number), Kind::Integer) => number.fract() == 0.0,
        (Value::Nil, Kind::Null)
        | (Value::Bool(_), Kind::Boolean)
        | (Value::Int(..), Kind::Integer | Kind::Number)
        | (Value::Float(_), Kind::Number)
        | (Value::Str(_), Kind::String)
        | (Value::List(..), Kind::Array)
        | (Value::Map(..), Kind::Object) => true,
        _ => false,
    }
}

/// Only one that a float holds exactly.
fn number(value: &Value) -> Option<f64> {
    let number = match value {
        Value::Int(number, _) => *number as f64,
        Value::Float(number) => *number,
        _ => return None,
    };
    (number.abs() < 1e15).then_some(number)
}

fn length(text: &[u8]) -> Option<usize> {
    limits::spend(text.len() / 128).ok()?;
    Some(str::from_utf8(text).ok()?.chars().count())
}

fn equals(value: &Value, allowed: &Json) -> Option<bool> {
    match (value, allowed) {
        (Value::Str(text), Json::String(allowed)) => Some(**text == *allowed.as_bytes()),
        (Value::Int(..) | Value::Float(_), _) => Some(Some(number(value)?) == allowed.as_f64()),
        (Value::List(..), Json::Array(_)) | (Value::Map(..), Json::Object(_)) => None,
        (Value::Nil | Value::Bool(_), Json::Null | Json::Bool(_)) => {
            value.deep_equal(&allowed.into(), &mut Walk::default()).ok()
        }
        _ => Some(false),
    }
}

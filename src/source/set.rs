//! The syntax of `--set` and its relatives. No message here quotes the input.

use serde_json::Value as Json;

use super::overlay::overlay;
use crate::gotemplate::{Map, Value};

const LARGEST_INDEX: usize = 65_536;
const LONGEST_PATH: usize = 31;

/// What stands after the `=`.
#[derive(Clone, Copy)]
pub enum Syntax<'a> {
    Typed,
    Text,
    File(&'a dyn Fn(&str) -> Result<Vec<u8>, String>),
    Json,
    /// All the rest, as it is.
    Literal,
}

enum Step {
    Key(String),
    Index(usize),
}

pub fn apply(values: &Map, assignments: &str, syntax: Syntax<'_>) -> Result<(), String> {
    if matches!(syntax, Syntax::Json) && assignments.trim_start().starts_with('{') {
        let json: Json =
            serde_json::from_str(assignments).map_err(|error| format!("invalid JSON: {error}"))?;
        overlay(values, &Value::from(&json).as_map().cloned().unwrap_or_default());
        return Ok(());
    }
    let mut scanner = Scanner { rest: assignments, syntax };
    while !scanner.rest.is_empty() {
        let path = scanner.path()?;
        assign(Some(values.clone().into()), &path, scanner.value()?)?;
    }
    Ok(())
}

struct Scanner<'a> {
    rest: &'a str,
    syntax: Syntax<'a>,
}

impl Scanner<'_> {
    /// The text up to one of these characters, and which it was.
    fn until(&mut self, stops: &[char]) -> (String, Option<char>) {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        let stop = loop {
            match characters.next() {
                Some('\\') if !matches!(self.syntax, Syntax::Literal) => text.extend(characters.next()),
                Some(character) if !stops.contains(&character) => text.push(character),
                stop => break stop,
            }
        };
        self.rest = characters.as_str();
        (text, stop)
    }

    fn path(&mut self) -> Result<Vec<Step>, String> {
        let stops: &[char] =
            if matches!(self.syntax, Syntax::Literal) { &['=', '[', '.'] } else { &['=', '[', '.', ','] };
        let mut path = Vec::new();
        loop {
            let (key, mut stop) = self.until(stops);
            path.push(Step::Key(key));
            while stop == Some('[') && path.len() <= 4 * LONGEST_PATH {
                let index = self.until(&[']']).0.parse().ok().filter(|index| *index <= LARGEST_INDEX);
                path.push(Step::Index(
                    index.ok_or(format!("an index must be a number from 0 to {LARGEST_INDEX}"))?,
                ));
                let (stray, next) = self.until(stops);
                if !stray.is_empty() {
                    return Err("only `.`, `[` or `=` can follow an index".to_owned());
                }
                stop = next;
            }
            match stop {
                Some('=') => return Ok(path),
                Some('.')
                    if path.iter().filter(|step| matches!(step, Step::Key(_))).count() < LONGEST_PATH => {}
                Some('.' | '[') => return Err(format!("a key is past the limit of {LONGEST_PATH} levels")),
                _ => return Err("a key has no value; write a comma within a value as `\\,`".to_owned()),
            }
        }
    }

    fn value(&mut self) -> Result<Value, String> {
        match self.syntax {
            Syntax::Literal => Ok(std::mem::take(&mut self.rest).into()),
            Syntax::Json => self.json(),
            _ if self.rest.is_empty() => Ok("".into()),
            _ if self.rest.starts_with('{') => {
                self.rest = &self.rest[1..];
                let mut items = Vec::new();
                loop {
                    let (text, stop) = self.until(&[',', '}']);
                    let stop = stop.ok_or("a list must end with `}`")?;
                    items.push(self.scalar(text)?);
                    if stop == '}' {
                        self.rest = self.rest.strip_prefix(',').unwrap_or(self.rest);
                        return Ok(Value::list(items));
                    }
                }
            }
            _ => {
                let (text, _) = self.until(&[',']);
                self.scalar(text)
            }
        }
    }

    fn json(&mut self) -> Result<Value, String> {
        let mut value = Value::Nil;
        self.rest = self.rest.trim_start();
        if !self.rest.is_empty() && !self.rest.starts_with(',') {
            let mut values = serde_json::Deserializer::from_str(self.rest).into_iter::<Json>();
            let json = values.next().transpose().map_err(|error| format!("invalid JSON: {error}"))?;
            value = Value::from(&json.unwrap_or_default());
            self.rest = self.rest[values.byte_offset()..].trim_start();
        }
        self.rest = self.rest.strip_prefix(',').unwrap_or(self.rest);
        Ok(value)
    }

    fn scalar(&self, text: String) -> Result<Value, String> {
        Ok(match (self.syntax, text.to_ascii_lowercase().as_str()) {
            (Syntax::File(read), _) => read(&text)?.into(),
            (Syntax::Typed, "true") => true.into(),
            (Syntax::Typed, "false") => false.into(),
            (Syntax::Typed, "null") => Value::Nil,
            (Syntax::Typed, digits) if digits == "0" || !digits.starts_with('0') => {
                digits.parse().map_or_else(|_| text.into(), Value::int64)
            }
            _ => text.into(),
        })
    }
}

/// What `current` becomes with `value` at `path` below it.
fn assign(current: Option<Value>, path: &[Step], value: Value) -> Result<Value, String> {
    crate::limits::spend(1)?;
    match path {
        [] => Ok(value),
        [Step::Key(key), rest @ ..] => {
            let map = current.map_or(Some(Map::default()), |current| current.as_map().cloned());
            let map = map.ok_or("a key is set below a value that is not a map")?;
            if !key.is_empty() {
                map.insert(key.as_str(), assign(map.get(key), rest, value)?);
            }
            Ok(map.into())
        }
        [Step::Index(index), rest @ ..] => {
            let items = current.map_or(Some(Vec::new()), |current| current.as_list().map(<[Value]>::to_vec));
            let mut items = items.ok_or("an index is set on a value that is not a list")?;
            items.resize(items.len().max(index + 1), Value::Nil);
            // An item gives way to a map, where a key's value would not.
            let keeps = |item: &Value| {
                if matches!(rest, [Step::Key(_), ..]) { item.as_map().is_some() } else { !item.is_nil() }
            };
            items[*index] = assign(Some(items[*index].clone()).filter(keeps), rest, value)?;
            Ok(Value::list(items))
        }
    }
}

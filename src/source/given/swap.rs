//! Puts other texts into the values between two evaluations, and takes them out again.

use crate::error::{Error, Result};
use crate::gotemplate::{Journal, Map, Str, Value};
use crate::secrets::recipe::Step;
use crate::source::set::{self, Syntax};

/// A value that is made in the cluster.
#[derive(Clone)]
pub struct MadeValue {
    /// As `--set` spells it.
    pub path: String,
    pub step: Step,
}

/// Followed by the value's number, it stands in the values while they are merged and checked.
const PLACEHOLDER: &str = "MadeInTheClusterByTrueup";

pub fn plant_made(given: &Map, made: &[MadeValue]) -> Result<()> {
    for (number, value) in made.iter().enumerate() {
        let path = &value.path;
        if path.contains(['=', ',']) {
            return Err(Error::new(format!("{path} is not the path of one value")));
        }
        set::apply(given, &format!("{path}={PLACEHOLDER}{number:08}"), Syntax::Text)
            .map_err(|reason| Error::new(format!("cannot set the value {path}: {reason}")))?;
    }
    Ok(())
}

pub fn made_number(text: &[u8]) -> Option<usize> {
    str::from_utf8(text.strip_prefix(PLACEHOLDER.as_bytes())?).ok()?.parse().ok()
}

/// Gives the new value of a scalar, from its path and its value.
type Replace<'a> = dyn FnMut(&[Str], &Value) -> Option<Value> + 'a;

#[derive(Default)]
pub struct Swaps(Journal);

impl Swaps {
    pub fn undo(&mut self) {
        self.0.undo();
    }

    /// Takes the place of the swaps before.
    pub fn replace(&mut self, values: &Map, replace: &mut Replace<'_>) {
        self.undo();
        self.below(&values.clone().into(), &mut Vec::new(), replace);
    }

    /// `draws` has a stand-in for each value that is made in the cluster.
    pub fn fill_made(&mut self, values: &Map, draws: &[Value]) {
        self.replace(values, &mut |_, value| draws.get(made_number(value.as_str()?)?).cloned());
    }

    /// A map is changed in place, as templates share it. Anything else is returned anew if it changes.
    fn below(&mut self, value: &Value, path: &mut Vec<Str>, replace: &mut Replace<'_>) -> Option<Value> {
        match value {
            Value::Map(map, _) => {
                for (key, inner) in map.snapshot() {
                    path.push(key.clone());
                    if let Some(new) = self.below(&inner, path, replace) {
                        self.0.write(map, &key, Some(new));
                    }
                    path.pop();
                }
                None
            }
            Value::List(items, of) => {
                let mut changed: Option<Vec<Value>> = None;
                for (at, item) in items.iter().enumerate() {
                    path.push(at.to_string().into());
                    if let Some(new) = self.below(item, path, replace) {
                        changed.get_or_insert_with(|| items.to_vec())[at] = new;
                    }
                    path.pop();
                }
                changed.map(|items| Value::list_of(of, items))
            }
            scalar => replace(path, scalar),
        }
    }
}

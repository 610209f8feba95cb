//! Spares running a named template again on the same data, as charts do for each name and each set of labels.
//!
//! A text is remembered only if making it changed no map that is still there, called no generator and did not read
//! `.Template`. All is forgotten once such a map changes.

use std::rc::{Rc, Weak};

use foldhash::HashMap;

use super::map::Shared;
use super::{Context, Map, Str, Value};

const LONGEST_KEY: usize = 512;
const MOST_TEXTS: usize = 4096;

/// A template and its data, as far as one can be told from another.
#[derive(Default)]
pub struct Key {
    bytes: Vec<u8>,
    /// Keeps the addresses in the bytes from going to other maps.
    maps: Vec<Weak<Shared>>,
}

/// A template that is running, and how things stood before.
pub struct Pending {
    key: Key,
    effects: usize,
    reads: usize,
}

#[derive(Default)]
pub struct Memo {
    texts: HashMap<Vec<u8>, (Str, Vec<Weak<Shared>>)>,
    /// How much of the journal has been taken into account.
    seen: usize,
    /// How often a change was found in it.
    changes: usize,
    /// The data of the file being rendered, and its `.Template`.
    root: Map,
    about: Map,
    spare: Key,
}

impl Memo {
    pub fn start_file(&mut self, context: &Context<'_>, data: &Value) {
        let root = data.as_map().cloned().unwrap_or_default();
        if !root.is(&self.root) {
            self.forget();
        }
        (self.about, self.seen) = (root.table("Template").unwrap_or_default(), context.journal.mark());
        self.root = root;
    }

    pub fn forget(&mut self) {
        self.texts.clear();
    }

    /// A count that stays the same for as long as nothing lasting happens.
    fn effects(&mut self, context: &Context<'_>) -> usize {
        if context.journal.lasts(std::mem::replace(&mut self.seen, context.journal.mark())) {
            self.changes += 1;
            self.forget();
        }
        self.changes + context.generated
    }

    /// The text, or else what `keep` needs, where the call can be remembered.
    pub fn find(
        &mut self,
        context: &Context<'_>,
        template: usize,
        data: &Value,
    ) -> Result<Str, Option<Pending>> {
        let effects = self.effects(context);
        let key = &mut self.spare;
        key.bytes.clear();
        key.maps.clear();
        key.number(b'T', template as u64);
        if context.host.is_observing() || key.add(data).is_none() {
            return Err(None);
        }
        match self.texts.get(&key.bytes) {
            Some((text, _)) => Ok(text.clone()),
            None => {
                let key = Key { bytes: key.bytes.clone(), maps: key.maps.clone() };
                Err(Some(Pending { key, effects, reads: self.about.reads() }))
            }
        }
    }

    pub fn keep(&mut self, context: &Context<'_>, Pending { key, effects, reads }: Pending, text: &Str) {
        if self.effects(context) == effects && self.about.reads() == reads && self.texts.len() < MOST_TEXTS {
            self.texts.insert(key.bytes, (text.clone(), key.maps));
        }
    }
}

impl Key {
    fn number(&mut self, tag: u8, number: u64) {
        self.bytes.push(tag);
        self.bytes.extend_from_slice(&number.to_le_bytes());
    }

    fn text(&mut self, text: &[u8]) -> Option<()> {
        self.number(b's', text.len() as u64);
        (self.bytes.len() + text.len() < LONGEST_KEY).then(|| self.bytes.extend_from_slice(text))
    }

    /// What was made for this call counts by its content, and a map that others hold by which one it is.
    fn add(&mut self, value: &Value) -> Option<()> {
        self.add_within(value, true)
    }

    fn add_within(&mut self, value: &Value, is_private: bool) -> Option<()> {
        (self.bytes.len() < LONGEST_KEY).then_some(())?;
        if let Some(of) = value.go_type() {
            self.number(b't', std::ptr::from_ref(of).addr() as u64);
        }
        let is_private = is_private && value.is_new();
        match value {
            Value::Missing => self.bytes.push(b'-'),
            Value::Nil | Value::NilOf(_) => self.bytes.push(b'n'),
            Value::Bool(truth) => self.number(b'b', u64::from(*truth)),
            Value::Int(number, of) => self.number(b'0' + *of as u8, *number as u64),
            Value::Float(number) => self.number(b'f', number.to_bits()),
            Value::Str(text) => self.text(text)?,
            Value::List(items, _) => {
                self.number(b'l', items.len() as u64);
                items.iter().try_for_each(|item| self.add_within(item, is_private))?;
            }
            Value::Map(map, _) if is_private => {
                let entries = map.entries();
                self.number(b'm', entries.len() as u64);
                entries.iter().try_for_each(|(key, item)| self.text(key).and_then(|()| self.add(item)))?;
            }
            Value::Map(map, _) => {
                self.number(b'@', Rc::as_ptr(&map.0).addr() as u64);
                self.maps.push(Rc::downgrade(&map.0));
            }
            Value::Bytes(_) | Value::Record(_) => return None,
        }
        Some(())
    }
}

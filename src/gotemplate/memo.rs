//! Spares running a named template again on the same data, as charts do for each name and each set of labels.
//!
//! A text is remembered only if making it met no generated value, did not read `.Template`, and changed no map that was
//! there before and still is. When a map changes, all texts are forgotten that were made since the map was.

use std::rc::{Rc, Weak};

use foldhash::HashMap;

use super::map::{Birth, Shared};
use super::{Context, Map, Str, Value};

const LONGEST_KEY: usize = 512;
const MOST_TEXTS: usize = 4096;

/// A template and its data, as far as one can be told from another.
#[derive(Default)]
struct Key {
    bytes: Vec<u8>,
    /// Keeps the addresses in the bytes from going to other maps.
    maps: Vec<Weak<Shared>>,
}

/// A template that is running, and how things stood before.
pub struct Pending {
    key: Rc<[u8]>,
    maps: Vec<Weak<Shared>>,
    start: Birth,
    outer_changed: Option<Birth>,
    effects: usize,
}

struct Kept {
    key: Rc<[u8]>,
    _maps: Vec<Weak<Shared>>,
    end: Birth,
}

#[derive(Default)]
pub struct Memo {
    texts: HashMap<Rc<[u8]>, Str>,
    /// The keys of the texts, in the order of their making.
    kept: Vec<Kept>,
    /// How much of the journal has been taken into account.
    seen: usize,
    /// The oldest map that the innermost running template has changed.
    changed: Option<Birth>,
    /// The data of the file being rendered, and its `.Template`.
    root: Map,
    about: Map,
    spare: Key,
}

fn older(first: Option<Birth>, second: Option<Birth>) -> Option<Birth> {
    first.into_iter().chain(second).min()
}

impl Memo {
    pub fn start_file(&mut self, context: &Context<'_>, data: &Value) {
        let root = data.as_map().cloned().unwrap_or_default();
        if !root.is(&self.root) {
            self.texts.clear();
            self.kept.clear();
        }
        (self.about, self.seen) = (root.table("Template").unwrap_or_default(), context.journal.mark());
        self.root = root;
    }

    /// The end of a file has shortened the journal.
    pub fn start_replay(&mut self, context: &Context<'_>) {
        self.seen = context.journal.mark();
    }

    /// Takes in the changes that were made to maps.
    pub fn catch_up(&mut self, context: &Context<'_>) {
        let changed =
            context.journal.oldest_changed(std::mem::replace(&mut self.seen, context.journal.mark()));
        self.changed = older(self.changed, changed);
        while let Some(stale) = self.kept.pop_if(|kept| changed.is_some_and(|birth| birth < kept.end)) {
            self.texts.remove(&stale.key);
        }
    }

    fn effects(&self, context: &Context<'_>) -> usize {
        context.generated + self.about.reads()
    }

    /// The text, or else what `keep` needs, where the call can be remembered.
    pub fn find(
        &mut self,
        context: &Context<'_>,
        template: usize,
        data: &Value,
    ) -> Result<Str, Option<Pending>> {
        self.catch_up(context);
        let key = &mut self.spare;
        key.bytes.clear();
        key.maps.clear();
        key.number(b'T', template as u64);
        if context.host.is_observing() || key.add(data).is_none() {
            return Err(None);
        }
        if let Some(text) = self.texts.get(&key.bytes[..]) {
            return Ok(text.clone());
        }
        let (key, maps) = (key.bytes[..].into(), key.maps.clone());
        Err(Some(Pending {
            key,
            maps,
            start: Birth::next(),
            outer_changed: self.changed.take(),
            effects: self.effects(context),
        }))
    }

    pub fn keep(&mut self, context: &Context<'_>, pending: Pending, text: &Str) {
        self.catch_up(context);
        let is_pure = !context.host.is_observing()
            && self.effects(context) == pending.effects
            && self.changed.is_none_or(|birth| birth >= pending.start);
        self.changed = older(self.changed, pending.outer_changed);
        if is_pure && self.kept.len() < MOST_TEXTS {
            self.texts.insert(pending.key.clone(), text.clone());
            self.kept.push(Kept { key: pending.key, _maps: pending.maps, end: Birth::next() });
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

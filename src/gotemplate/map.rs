//! A Go map: every clone is the same map.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::rc::Rc;

use super::entries::Entries;
use super::{Str, Value};
use crate::limits;

/// What a map and each of its entries count for in the evaluation's memory, for as long as they live.
const MAP_BYTES: usize = 256;
const ENTRY_BYTES: usize = 64;

#[derive(Clone)]
pub struct Map(pub(super) Rc<Shared>);

pub(super) struct Shared {
    entries: RefCell<Entries>,
    reads: Cell<usize>,
    pub birth: Birth,
    /// An earlier file may have stored a generated value in it.
    pub is_tainted: Cell<bool>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        limits::release(MAP_BYTES + ENTRY_BYTES * self.entries.get_mut().len());
        super::value::drop_nested(self.entries.take());
    }
}

/// The order in which a thread's maps were made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Birth(u64);

thread_local! {
    static SAW_TAINTED: Cell<bool> = const { Cell::new(false) };
    static MADE: Cell<u64> = const { Cell::new(0) };
}

/// Whether a tainted map was looked into since this was last asked.
pub(super) fn saw_tainted() -> bool {
    SAW_TAINTED.take()
}

impl Birth {
    /// The place in that order that the next map will get.
    pub fn next() -> Self {
        Self(MADE.get())
    }
}

impl Default for Map {
    fn default() -> Self {
        Entries::default().into()
    }
}

impl From<Entries> for Map {
    fn from(entries: Entries) -> Self {
        limits::tally(MAP_BYTES + ENTRY_BYTES * entries.len());
        let birth = Birth(MADE.replace(MADE.get() + 1));
        Map(Rc::new(Shared {
            entries: RefCell::new(entries),
            reads: Cell::new(0),
            birth,
            is_tainted: Cell::new(false),
        }))
    }
}

impl Map {
    pub fn entries(&self) -> Ref<'_, Entries> {
        self.0.reads.set(self.reads() + 1);
        if self.0.is_tainted.get() {
            SAW_TAINTED.set(true);
        }
        self.0.entries.borrow()
    }

    pub(super) fn entries_mut(&self) -> RefMut<'_, Entries> {
        self.0.entries.borrow_mut()
    }

    /// How often anyone has looked inside.
    pub(super) fn reads(&self) -> usize {
        self.0.reads.get()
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
        let before = self.entries_mut().insert(key.into(), value.into().stored());
        if before.is_none() {
            limits::tally(ENTRY_BYTES);
        }
        before
    }

    pub fn remove(&self, key: &[u8]) -> Option<Value> {
        self.entries_mut().remove(key).inspect(|_| limits::release(ENTRY_BYTES))
    }

    pub fn shallow_copy(&self) -> Map {
        self.entries().clone().into()
    }

    /// A copy that keeps the values that pass a test, and changes each of them.
    pub fn copy_with(&self, stays: impl Fn(&Value) -> bool, change: impl FnMut(&mut Value)) -> Map {
        let mut entries = self.entries().clone();
        entries.retain(stays);
        entries.values_mut().for_each(change);
        entries.into()
    }

    pub fn is(&self, other: &Map) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<K: Into<Str>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        entries.into_iter().map(|(key, value)| (key.into(), value.stored())).collect::<Entries>().into()
    }
}

//! The changes that templates made to maps, so that a release can be evaluated again without copying its values.

use std::rc::{Rc, Weak};

use super::map::{Birth, Shared};
use super::{Map, Str, Value};

#[derive(Default)]
pub struct Journal {
    changes: Vec<Change>,
}

struct Change {
    map: Weak<Shared>,
    key: Str,
    before: Option<Value>,
}

/// What one file has changed, to be done again without evaluating it.
pub(super) struct Effects(Vec<(Map, Str, Option<Value>)>);

impl Journal {
    pub(super) fn effects_since(&self, mark: usize) -> Effects {
        let effect = |change: &Change| {
            let map = Map(change.map.upgrade()?);
            let value = map.entries_mut().get(&change.key).cloned();
            Some((map, change.key.clone(), value))
        };
        Effects(self.changes[mark..].iter().filter_map(effect).collect())
    }

    pub(super) fn replay(&mut self, effects: &Effects) {
        for (map, key, value) in &effects.0 {
            self.write(map, key, value.clone());
        }
    }

    /// Sets a key, or removes it.
    pub fn write(&mut self, map: &Map, key: &Str, value: Option<Value>) {
        let before = match value {
            Some(value) => map.insert(key.clone(), value),
            None => map.remove(key),
        };
        crate::limits::tally(size_of::<Change>());
        self.changes.push(Change { map: Rc::downgrade(&map.0), key: key.clone(), before });
    }

    pub(super) fn mark(&self) -> usize {
        self.changes.len()
    }

    /// Of the maps that were changed since the mark and still exist.
    pub(super) fn oldest_changed(&self, mark: usize) -> Option<Birth> {
        self.changes[mark..].iter().filter_map(|change| Some(change.map.upgrade()?.birth)).min()
    }

    /// Whether a map that was changed since the mark still exists, for later templates to see. Forgets the others.
    pub(super) fn outlived(&mut self, mark: usize) -> bool {
        let recent = self.changes.split_off(mark);
        self.changes.extend(recent.into_iter().filter(|change| change.map.strong_count() > 0));
        self.changes.len() > mark
    }

    /// Marks the maps that were changed since the mark.
    pub(super) fn taint(&self, mark: usize) {
        self.changes[mark..]
            .iter()
            .filter_map(|change| change.map.upgrade())
            .for_each(|map| map.is_tainted.set(true));
    }

    pub fn undo(&mut self) {
        while let Some(Change { map, key, before }) = self.changes.pop() {
            let map = map.upgrade().inspect(|map| map.is_tainted.set(false));
            match (map.map(Map), before) {
                (Some(map), Some(value)) => drop(map.insert(key, value)),
                (Some(map), None) => drop(map.remove(&key)),
                (None, _) => {}
            }
        }
    }
}

//! The entries of a map, in the order of their keys.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use either::Either;

use super::{Str, Value};

/// Beyond this, inserting into a list would make building a map quadratic.
const LONGEST_LIST: usize = 256;

/// Charts make and copy small maps all the time, and a tree's smallest node has room for eleven entries.
#[derive(Clone)]
pub enum Entries {
    List(Vec<(Str, Value)>),
    Tree(BTreeMap<Str, Value>),
}

impl Default for Entries {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

/// Keys are short and differ early, so this is over before `memcmp` would have been called.
#[inline]
fn order(first: &[u8], second: &[u8]) -> Ordering {
    match first.iter().zip(second).take(12).find(|(a, b)| a != b) {
        Some((a, b)) => a.cmp(b),
        None if first.len().min(second.len()) <= 12 => first.len().cmp(&second.len()),
        None => first.cmp(second),
    }
}

fn position(list: &[(Str, Value)], key: &[u8]) -> Result<usize, usize> {
    list.binary_search_by(|(known, _)| order(known, key))
}

impl Entries {
    pub fn get(&self, key: &[u8]) -> Option<&Value> {
        match self {
            Self::List(list) if list.len() <= 24 => list
                .iter()
                .find(|(known, _)| {
                    known.len() == key.len() && known.first() == key.first() && **known == *key
                })
                .map(|(_, value)| value),
            Self::List(list) => position(list, key).ok().map(|at| &list[at].1),
            Self::Tree(tree) => tree.get(key),
        }
    }

    pub fn insert(&mut self, key: Str, value: Value) -> Option<Value> {
        match self {
            // Maps are mostly filled from other maps, and so in order.
            Self::List(list)
                if list.len() < LONGEST_LIST
                    && list.last().is_none_or(|(last, _)| order(last, &key).is_lt()) =>
            {
                list.push((key, value));
            }
            Self::List(list) => match position(list, &key) {
                Ok(at) => return Some(std::mem::replace(&mut list[at].1, value)),
                Err(at) if list.len() < LONGEST_LIST => list.insert(at, (key, value)),
                Err(_) => *self = Self::Tree(list.drain(..).chain([(key, value)]).collect()),
            },
            Self::Tree(tree) => return tree.insert(key, value),
        }
        None
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<Value> {
        match self {
            Self::List(list) => position(list, key).ok().map(|at| list.remove(at).1),
            Self::Tree(tree) => tree.remove(key),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Str, &Value)> {
        match self {
            Self::List(list) => Either::Left(list.iter().map(|(key, value)| (key, value))),
            Self::Tree(tree) => Either::Right(tree.iter()),
        }
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        match self {
            Self::List(list) => Either::Left(list.iter_mut().map(|(_, value)| value)),
            Self::Tree(tree) => Either::Right(tree.values_mut()),
        }
    }

    pub fn retain(&mut self, stays: impl Fn(&Value) -> bool) {
        match self {
            Self::List(list) => list.retain(|(_, value)| stays(value)),
            Self::Tree(tree) => tree.retain(|_, value| stays(value)),
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &Str> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.iter().map(|(_, value)| value)
    }

    pub fn len(&self) -> usize {
        self.iter().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Of entries with one key, the last counts.
impl FromIterator<(Str, Value)> for Entries {
    fn from_iter<I: IntoIterator<Item = (Str, Value)>>(entries: I) -> Self {
        let mut list = Vec::from_iter(entries);
        if list.len() > LONGEST_LIST {
            return Self::Tree(list.into_iter().collect());
        }
        list.sort_by(|(first, _), (second, _)| order(first, second));
        list.dedup_by(|later, earlier| {
            let is_same = order(&later.0, &earlier.0).is_eq();
            if is_same {
                std::mem::swap(later, earlier);
            }
            is_same
        });
        Self::List(list)
    }
}

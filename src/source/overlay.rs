//! Laying values over values.

use crate::gotemplate::{Map, Value};

/// Maps merge key by key. Anything else, null too, replaces what was there.
pub fn overlay(base: &Map, top: &Map) {
    for (key, value) in top.entries().iter() {
        match (base.table(&**key), value) {
            (Some(below), Value::Map(above, _)) => overlay(&below, above),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

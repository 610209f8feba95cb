//! Fills in the values that the user left out from the charts' defaults.

use super::load::Chart;
use crate::error::{Error, Result};
use crate::gotemplate::{Map, Value};

/// What a null does to the default below it.
#[derive(Clone, Copy, PartialEq)]
pub enum Nulls {
    /// Both go.
    Delete,
    /// The null stays, to do its work in a later pass.
    Keep,
}

pub fn final_values(chart: &Chart, given: &Map) -> Result<Map> {
    final_values_under(chart, given, &|_| true)
}

/// The same, without the defaults under other keys than these at the top of each chart's values.
pub fn final_values_under(chart: &Chart, given: &Map, is_wanted: &impl Fn(&[u8]) -> bool) -> Result<Map> {
    let values = copy(given, Nulls::Keep);
    fill(chart, &values, Nulls::Delete, is_wanted)?;
    Ok(values)
}

/// A copy that shares no map with the original, without its nulls if they are to be deleted.
pub fn copy(map: &Map, nulls: Nulls) -> Map {
    map.copy_with(
        |value| nulls == Nulls::Keep || !value.is_nil(),
        |value| {
            if matches!(value, Value::Map(..) | Value::List(..)) {
                *value = copy_value(value, nulls);
            }
        },
    )
}

fn copy_value(value: &Value, nulls: Nulls) -> Value {
    match value {
        Value::Map(map, _) => copy(map, nulls).into(),
        Value::List(items, _)
            if items.iter().any(|item| matches!(item, Value::Map(..) | Value::List(..))) =>
        {
            Value::list(items.iter().map(|item| copy_value(item, Nulls::Keep)))
        }
        other => other.clone(),
    }
}

/// Adds the defaults of a chart and of all its subcharts to `values`.
pub fn fill(chart: &Chart, values: &Map, nulls: Nulls, is_wanted: &impl Fn(&[u8]) -> bool) -> Result<()> {
    crate::limits::check()?;
    let in_defaults = |nulls: Nulls| if chart.helm.keeps_default_nulls { Nulls::Keep } else { nulls };
    for (key, default) in chart.values.entries().iter().filter(|(key, _)| is_wanted(key)) {
        match (values.get(&**key), default) {
            (None, Value::Nil) if in_defaults(nulls) == Nulls::Delete => {}
            (None, _) => drop(values.insert(key.clone(), copy_value(default, in_defaults(nulls)))),
            (Some(Value::Nil), _) if nulls == Nulls::Delete => drop(values.remove(key)),
            (Some(Value::Map(given, _)), Value::Map(defaults, _)) => {
                // A subchart's nulls wait for the subchart's own defaults.
                let is_subchart =
                    chart.subcharts.iter().any(|subchart| subchart.metadata.name.as_bytes() == &**key);
                let nulls = if is_subchart { Nulls::Keep } else { nulls };
                lay(&given, defaults, nulls, Some(in_defaults(nulls)));
            }
            _ => {}
        }
    }
    for subchart in &chart.subcharts {
        let name = subchart.metadata.name.as_str();
        let own = values.get(name).map_or(Some(Map::default()), |own| own.as_map().cloned());
        let own =
            own.ok_or_else(|| Error::new(format!("the values of the subchart {name} must be a map")))?;
        values.insert(name, own.clone());
        pass_globals(values, &own);
        fill(subchart, &own, nulls, is_wanted)?;
    }
    Ok(())
}

/// Puts `defaults` under `values`, which takes over their maps.
pub fn underlay(values: &Map, defaults: &Map, nulls: Nulls) {
    lay(values, defaults, nulls, None);
}

/// With `copy`, as if `defaults` had first been copied in that way.
fn lay(values: &Map, defaults: &Map, nulls: Nulls, copy: Option<Nulls>) {
    if values.is(defaults) {
        return;
    }
    for (key, default) in defaults.snapshot() {
        match (values.get(&*key), &default) {
            (_, Value::Nil) if copy == Some(Nulls::Delete) => {}
            (None, _) => {
                drop(values.insert(key, copy.map(|nulls| copy_value(&default, nulls)).unwrap_or(default)))
            }
            (Some(Value::Nil), _) if nulls == Nulls::Delete => drop(values.remove(&key)),
            (Some(Value::Map(inner, _)), Value::Map(defaults, _)) => lay(&inner, defaults, nulls, copy),
            _ => {}
        }
    }
}

/// The parent's globals win, except that a map and a plain value never replace each other.
fn pass_globals(parent: &Map, child: &Map) {
    let globals =
        |values: &Map| values.get("global").map_or(Some(Map::default()), |globals| globals.as_map().cloned());
    let (Some(inherited), Some(own)) = (globals(parent), globals(child)) else { return };
    for (key, value) in inherited.snapshot() {
        match (value, own.get(&*key)) {
            (Value::Map(map, _), below @ (None | Some(Value::Map(..)))) => {
                let merged = map.shallow_copy();
                underlay(
                    &merged,
                    &below.and_then(|below| below.as_map().cloned()).unwrap_or_default(),
                    Nulls::Keep,
                );
                own.insert(key, merged);
            }
            (Value::Map(..), _) | (_, Some(Value::Map(..))) => {}
            (value, _) => drop(own.insert(key, value)),
        }
    }
    child.insert("global", own);
}

/// The value at a dotted path.
pub fn at(values: &Map, path: &str) -> Option<Value> {
    path.split('.').try_fold(values.clone().into(), |reached: Value, key| reached.as_map()?.get(key))
}

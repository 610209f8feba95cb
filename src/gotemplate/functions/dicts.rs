//! Dictionaries. `set`, `unset` and the merges change their first argument in place.

use super::{Args, Function, Outcome, moves, reads};
use crate::gotemplate::{Context, Journal, Map, Value, Walk, text_of, types};

pub const TABLE: &[Function] = &[
    moves("dict", "a*", |_, a| {
        let entry =
            |pair: &[Value]| Ok((text_of(&pair[0])?, pair.get(1).cloned().unwrap_or_else(|| "".into())));
        a.0.chunks(2).map(entry).collect::<Result<Map, String>>().map(Value::from)
    }),
    reads("get", "ms", |_, a| Ok(a.map(0).get(a.str(1)).unwrap_or_else(|| "".into()))),
    reads("hasKey", "ms", |_, a| Ok(a.map(0).entries().get(a.str(1)).is_some().into())),
    moves("set", "msa", |context, a| {
        let map = a[0].as_map().ok_or("set: the map is nil")?;
        context.journal.write(map, &a.key(1), Some(a[2].clone()));
        Ok(map.clone().into())
    }),
    moves("unset", "ms", |context, a| {
        context.journal.write(&a.map(0), &a.key(1), None);
        Ok(map_or_nil(a[0].as_map().cloned()))
    }),
    reads("pluck", "sm*", |_, a| Ok(Value::list(maps(a.from(1)).filter_map(|map| map.get(a.str(0)))))),
    // Go's order is random. Sorted is one of those orders, and the same on every run.
    moves("keys", "m*", |_, a| {
        super::lists::check_length(maps(a.0).map(|map| map.entries().len()).sum())?;
        Ok(Value::strings(maps(a.0).flat_map(Map::snapshot).map(|(key, _)| key)))
    }),
    moves("values", "m", |_, a| Ok(Value::list(a.map(0).entries().values().cloned()))),
    reads("pick", "ms*", |_, a| {
        let map = a.map(0);
        Ok((1..a.0.len())
            .filter_map(|index| Some((a.key(index), map.get(a.str(index))?)))
            .collect::<Map>()
            .into())
    }),
    reads("omit", "ms*", |_, a| {
        let map = a.map(0).shallow_copy();
        for index in 1..a.0.len() {
            map.remove(a.str(index));
        }
        Ok(map.into())
    }),
    reads("dig", "aaaa*", |_, a| dig(a)),
    moves("merge", "mm*", |context, a| merge_all(context, a, Winner::Target)),
    moves("mergeOverwrite", "mm*", |context, a| merge_all(context, a, Winner::Source)),
];

fn maps(values: &[Value]) -> impl Iterator<Item = &Map> {
    values.iter().filter_map(Value::as_map)
}

fn map_or_nil(map: Option<Map>) -> Value {
    map.map_or(Value::NilOf(&types::MAP), Value::from)
}

fn dig(a: Args<'_>) -> Outcome {
    let [keys @ .., default, root] = a.0 else { return Err("dig needs a default and a map".to_owned()) };
    let keys: Option<Vec<_>> = keys.iter().map(Value::as_str).collect();
    let mut reached = root.clone();
    for key in keys.ok_or("dig: each key must be a string")? {
        if !reached.go_type().is_some_and(|of| of.is(&types::MAP)) {
            return Err(format!("dig: expected map[string]interface {{}}, got {}", reached.type_name()));
        }
        match reached.as_map().and_then(|map| map.get(&**key)) {
            Some(inner) => reached = inner,
            None => return Ok(default.clone()),
        }
    }
    Ok(reached)
}

/// Whose value a merge keeps where both maps have a key.
#[derive(Clone, Copy, PartialEq)]
enum Winner {
    /// Unless its value is empty, as `false` and `0` are too.
    Target,
    Source,
}

fn merge_all(context: &mut Context<'_>, a: Args<'_>, winner: Winner) -> Outcome {
    let (mut target, mut walk) = (a[0].as_map().cloned(), Walk::default());
    for source in maps(a.from(1)) {
        merge(context.journal, target.get_or_insert_default(), source, winner, &mut walk)?;
    }
    Ok(map_or_nil(target))
}

/// Nested maps are shared, not copied.
fn merge(
    journal: &mut Journal,
    target: &Map,
    source: &Map,
    winner: Winner,
    walk: &mut Walk,
) -> Result<(), String> {
    for (key, new) in source.snapshot() {
        walk.visit(|walk| {
            let old = target.get(&*key).unwrap_or_default();
            if let (Some(inner), Some(new)) = (old.as_map(), new.as_map())
                && !inner.is(new)
            {
                merge(journal, inner, new, winner, walk)?;
            }
            let is_merged = old.is_true() && old.kind() == "map" && new.kind() == "map";
            if !is_merged && (winner == Winner::Source || (!old.is_true() && !new.is_nil())) {
                journal.write(target, &key, Some(new));
            }
            Ok(())
        })?;
    }
    Ok(())
}

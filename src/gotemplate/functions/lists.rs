//! Lists. None of these changes its argument.

use super::numbers::to_int;
use super::{Args, Function, Outcome, moves, reads};
use crate::gotemplate::{Value, Walk, types};
use crate::limits;

pub const TABLE: &[Function] = &[
    moves("list", "a*", |_, a| Ok(copy(a.0))),
    moves("append", "aa", |_, a| Ok(Value::list(a.list(0)?.iter().chain([&a[1]]).cloned()))),
    moves("prepend", "aa", |_, a| Ok(Value::list([&a[1]].into_iter().chain(a.list(0)?).cloned()))),
    reads("first", "a", |_, a| Ok(a.list(0)?.first().cloned().unwrap_or_default())),
    reads("last", "a", |_, a| Ok(a.list(0)?.last().cloned().unwrap_or_default())),
    moves("rest", "a", |_, a| {
        Ok(a.list(0)?.split_first().map_or(Value::NilOf(&types::LIST), |(_, rest)| copy(rest)))
    }),
    moves("initial", "a", |_, a| {
        Ok(a.list(0)?.split_last().map_or(Value::NilOf(&types::LIST), |(_, rest)| copy(rest)))
    }),
    moves("reverse", "a", |_, a| Ok(Value::list(a.list(0)?.iter().rev().cloned()))),
    reads("compact", "a", |_, a| {
        limits::spend(a.list(0)?.len() / 8)?;
        Ok(Value::list(a.list(0)?.iter().filter(|item| item.is_true()).cloned()))
    }),
    reads("uniq", "a", |_, a| {
        let (mut kept, mut seen_texts) = (Vec::new(), foldhash::HashSet::default());
        for item in a.list(0)? {
            limits::spend(1 + item.as_str().map_or(0, |text| text.len() / 256))?;
            let is_new = match item.as_str() {
                Some(text) => seen_texts.insert(text),
                None => !holds(&kept, item)?,
            };
            if is_new {
                kept.push(item.clone());
            }
        }
        Ok(Value::list(kept))
    }),
    reads("without", "aa*", |_, a| {
        let mut kept = Vec::new();
        for item in a.list(0)? {
            if !holds(a.from(1), item)? {
                kept.push(item.clone());
            }
        }
        Ok(Value::list(kept))
    }),
    reads("has", "aa", |_, a| Ok((!a[1].is_nil() && holds(a.list(1)?, &a[0])?).into())),
    moves("concat", "a*", |_, a| {
        let lists = (0..a.0.len()).map(|index| a.list(index)).collect::<Result<Vec<_>, _>>()?;
        check_length(lists.iter().map(|list| list.len()).sum())?;
        let joined = lists.concat();
        Ok(if joined.is_empty() { Value::NilOf(&types::LIST) } else { Value::list(joined) })
    }),
    moves("slice", "aa*", |_, a| slice(a)),
    moves("chunk", "ia", |_, a| match usize::try_from(a.int(0)) {
        Ok(size @ 1..) => Ok(Value::list_of(&types::LISTS, a.list(1)?.chunks(size).map(copy))),
        // Sprig's count of chunks comes out as none here.
        Err(_) if (2..=a.int(0).unsigned_abs() as usize + 1).contains(&a.list(1)?.len()) => {
            Ok(Value::list_of(&types::LISTS, []))
        }
        _ => Err("chunk needs a size of 1 or more".to_owned()),
    }),
];

pub fn check_length(length: usize) -> Result<(), String> {
    limits::ITEMS.check(length, "a list")
}

fn copy(items: &[Value]) -> Value {
    Value::list(items.iter().cloned())
}

fn holds(items: &[Value], wanted: &Value) -> Result<bool, String> {
    limits::spend(items.len() / 8)?;
    for item in items {
        if item.deep_equal(wanted, &mut Walk::default())? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn slice(a: Args<'_>) -> Outcome {
    let items = a.list(0)?;
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |index: usize, default: usize| a.0.get(index).map_or(default, |value| to_int(value) as usize);
    let part = items.get(bound(1, 0)..bound(2, items.len())).ok_or("slice: bounds out of range")?;
    Ok(Value::list_of(a[0].go_type().unwrap_or(&types::LIST), part.iter().cloned()))
}

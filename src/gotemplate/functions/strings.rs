//! Cutting, joining and quoting strings. Lengths are in bytes, as in Go.

use bstr::ByteSlice;

use super::super::context::check_size;
use super::super::format::{quote, sprint};
use super::{Args, Function, Outcome, Pace, moves, reads};
use crate::gotemplate::{Map, Str, Value, text_of, types};
use crate::limits;

pub const TABLE: &[Function] = &[
    moves("hello", "", |_, _| Ok("Hello!".into())),
    reads("trim", "s", |_, a| Ok(a.str(0).trim_with(char::is_whitespace).into())).at(Pace::ByByte),
    reads("trimAll", "ss", |_, a| {
        let cut = a.text(0);
        limits::spend(cut.len().saturating_mul(a.str(1).len()) / 1024)?;
        Ok(a.str(1).trim_with(|character| cut.contains(character)).into())
    })
    .at(Pace::ByByte),
    reads("trimPrefix", "ss", |_, a| {
        Ok(a.str(1).strip_prefix(a.str(0)).map_or_else(|| a[1].clone(), Value::from))
    }),
    reads("trimSuffix", "ss", |_, a| {
        Ok(a.str(1).strip_suffix(a.str(0)).map_or_else(|| a[1].clone(), Value::from))
    }),
    reads("contains", "ss", |_, a| Ok(a.str(1).contains_str(a.str(0)).into())),
    reads("hasPrefix", "ss", |_, a| Ok(a.str(1).starts_with(a.str(0)).into())),
    reads("hasSuffix", "ss", |_, a| Ok(a.str(1).ends_with(a.str(0)).into())),
    reads("trunc", "is", |_, a| {
        let (count, text) = (a.int(0).unsigned_abs() as usize, a.str(1));
        Ok(match a.int(0) {
            _ if count >= text.len() => a[1].clone(),
            ..0 => text[text.len() - count..].into(),
            _ => text[..count].into(),
        })
    }),
    reads("substr", "iis", |_, a| {
        let (start, end, text) = (a.int(0), a.int(1) as usize, a.str(2));
        let range = if start < 0 { 0..end } else { start as usize..end.min(text.len()) };
        text.get(range).map(Value::from).ok_or_else(|| "substr: bounds out of range".to_owned())
    }),
    reads("repeat", "is", |_, a| {
        check_size(count(a.int(0))?.saturating_mul(a.str(1).len()))?;
        Ok(a.str(1).repeat(count(a.int(0))?).into())
    }),
    reads("nospace", "s", |_, a| {
        // Sprig reads each byte as a character here, unless there is nothing to remove.
        let kept: String = a
            .str(0)
            .iter()
            .map(|byte| char::from(*byte))
            .filter(|character| !character.is_whitespace())
            .collect();
        Ok(if kept.chars().count() == a.str(0).len() { a[0].clone() } else { kept.into() })
    })
    .at(Pace::ByCharacter),
    reads("abbrev", "is", |_, a| {
        Ok(if a.int(0) < 4 { a[1].clone() } else { abbreviate(a.str(1), 0, a.int(0)).into() })
    }),
    reads("abbrevboth", "iis", |_, a| {
        let too_narrow = a.int(1) < 4 || (a.int(0) > 0 && a.int(1) < 7);
        Ok(if too_narrow { a[2].clone() } else { abbreviate(a.str(2), a.int(0), a.int(1)).into() })
    }),
    reads("wrap", "is", |_, a| wrap(a.str(1), a.int(0), b"\n", LongWords::Kept)).at(Pace::ByCharacter),
    reads("wrapWith", "iss", |_, a| {
        wrap(a.str(2), a.int(0), if a.str(1).is_empty() { b"\n" } else { a.str(1) }, LongWords::Cut)
    })
    .at(Pace::ByCharacter),
    reads("quote", "a*", |_, a| each_given(a, |value| Ok(quote(&text_of(value)?)))).at(Pace::ByByte),
    reads("squote", "a*", |_, a| {
        each_given(a, |value| Ok([b"'", &sprint(std::slice::from_ref(value))?[..], b"'"].concat()))
    }),
    reads("cat", "a*", |_, a| each_given(a, |value| sprint(std::slice::from_ref(value)))),
    reads("indent", "is", |_, a| indent(b"", a)),
    reads("nindent", "is", |_, a| indent(b"\n", a)),
    reads("replace", "sss", |_, a| replace(a)),
    reads("plural", "ssi", |_, a| Ok(a[usize::from(a.int(2) != 1)].clone())),
    reads("toString", "a", |_, a| Ok(text_of(&a[0])?.into())),
    reads("toStrings", "a", |_, a| {
        Ok(if is_nil_strings(&a[0]) { a[0].clone() } else { Value::strings(texts(&a[0])?) })
    }),
    reads("join", "sa", |_, a| {
        let parts = texts(&a[1])?;
        check_size(parts.iter().map(|part| part.len() + a.str(0).len()).sum())?;
        Ok(bstr::join(a.str(0), parts.iter().map(|part| &**part)).into())
    }),
    reads("sortAlpha", "a", |_, a| {
        let mut sorted = if a[0].as_list().is_some() { texts(&a[0])? } else { vec![text_of(&a[0])?] };
        limits::spend(sorted.iter().map(|text| 4 + text.len() / 64).sum())?;
        sorted.sort();
        Ok(Value::strings(sorted))
    }),
    reads("splitList", "ss", |_, a| Ok(Value::strings(split(a.str(1), a.str(0), -1)?))),
    reads("split", "ss", |_, a| numbered(split(a.str(1), a.str(0), -1)?)),
    reads("splitn", "sis", |_, a| numbered(split(a.str(2), a.str(0), a.int(1))?)),
];

fn is_nil_strings(value: &Value) -> bool {
    matches!(value, Value::NilOf(of) if of.is(&types::STRINGS))
}

fn count(number: i64) -> Result<usize, String> {
    number.try_into().map_err(|_| "a count cannot be negative".to_owned())
}

/// Converts the arguments that are not nil, and joins them with spaces.
fn each_given(a: Args<'_>, convert: impl Fn(&Value) -> Result<Vec<u8>, String>) -> Outcome {
    let mut total = 0;
    let convert = |value| {
        let part = convert(value)?;
        total += part.len();
        check_size(total).map(|()| part)
    };
    let parts = a.0.iter().filter(|value| !value.is_nil()).map(convert).collect::<Result<Vec<_>, _>>()?;
    Ok(parts.join(&b' ').into())
}

fn texts(value: &Value) -> Result<Vec<Str>, String> {
    let items = value.as_list().unwrap_or(std::slice::from_ref(value));
    limits::spend(items.len())?;
    let mut total = 0;
    let convert = |item| {
        let text = text_of(item)?;
        total += text.len();
        check_size(total).map(|()| text)
    };
    items.iter().filter(|item| !item.is_nil()).map(convert).collect()
}

fn indent(lead: &[u8], a: Args<'_>) -> Outcome {
    let (width, text) = (count(a.int(0))?, a.str(1));
    let lines = memchr::memchr_iter(b'\n', text).count() + 1;
    let size = width.saturating_mul(lines).saturating_add(text.len());
    limits::spend(lines / 4)?;
    check_size(size)?;
    let mut out = Vec::with_capacity(size + 1);
    out.extend_from_slice(lead);
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text).map(|newline| newline + 1).chain([text.len()]) {
        out.resize(out.len() + width, b' ');
        out.extend_from_slice(&text[start..end]);
        start = end;
    }
    Ok(out.into())
}

fn characters(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.char_indices().map(|(start, end, _)| &text[start..end])
}

fn replace(a: Args<'_>) -> Outcome {
    let (old, new, text) = (a.str(0), a.str(1), a.str(2));
    let found = text.find_iter(old).count();
    check_size(found.saturating_mul(new.len()))?;
    limits::spend(found)?;
    Ok(match found {
        0 => a[2].clone(),
        _ if old.is_empty() => {
            bstr::concat(characters(text).flat_map(|character| [new, character]).chain([new])).into()
        }
        _ => text.replace(old, new).into(),
    })
}

/// At most `most` parts, where that is not negative.
fn split<'a>(text: &'a [u8], separator: &'a [u8], most: i64) -> Result<Vec<&'a [u8]>, String> {
    let most = usize::try_from(most).unwrap_or(usize::MAX).min(limits::ITEMS.get() + 1);
    let mut parts: Vec<&[u8]> = match separator {
        [] => characters(text).take(most).collect(),
        _ => text.splitn_str(most, separator).collect(),
    };
    if separator.is_empty() && parts.pop().is_some() {
        parts.push(&text[parts.iter().map(|part| part.len()).sum()..]);
    }
    super::lists::check_length(parts.len()).map(|()| parts)
}

fn numbered(parts: Vec<&[u8]>) -> Outcome {
    limits::spend(8 * parts.len())?;
    let map: Map =
        parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part.into())).collect();
    Ok(Value::Map(map, &types::STRING_MAP))
}

/// A window of `width` bytes that shows `offset`, with `...` for each side that is cut.
fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    let width = width as usize;
    if text.len() <= width {
        return text.to_vec();
    }
    match (offset.max(0) as usize).min(text.len() - (width - 3)) {
        ..=4 => [&text[..width - 3], b"..."].concat(),
        start => [b"...", &abbreviate(&text[start..], 0, width as i64 - 3)[..]].concat(),
    }
}

/// What becomes of a word that is longer than a line.
#[derive(Clone, Copy, PartialEq)]
enum LongWords {
    Kept,
    Cut,
}

fn wrap(mut text: &[u8], width: i64, newline: &[u8], long_words: LongWords) -> Outcome {
    let width = width.max(1) as usize;
    let mut out = Vec::new();
    while text.len() > width {
        if text[0] == b' ' {
            text = &text[1..];
            continue;
        }
        let (end, next) = match text[..=width].rfind_byte(b' ') {
            Some(space) => (space, space + 1),
            None if long_words == LongWords::Cut => (width, width),
            None => match text.find_byte(b' ') {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        out.extend_from_slice(&text[..end]);
        out.extend_from_slice(newline);
        check_size(out.len())?;
        text = &text[next..];
    }
    out.extend_from_slice(text);
    Ok(out.into())
}

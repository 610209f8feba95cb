//! Regular expressions in Go's dialect.

use std::rc::Rc;

use foldhash::HashMap;

use super::super::context::check_size;
use super::lists::check_length;
use super::regex::Regex;
use super::{Args, Function, Outcome, Pace, reads};
use crate::gotemplate::{Context, Value, types};
use crate::limits;

pub const TABLE: &[Function] = &[
    reads("regexMatch", "ss", |context, a| {
        let regex = context.patterns.get(a.str(0))?;
        regex.map_or(Ok(false), |regex| regex.is_match(&a.text(1))).map(Value::Bool)
    }),
    reads("mustRegexMatch", "ss", |context, a| Ok(compile(context, a)?.is_match(&a.text(1))?.into())),
    reads("regexFind", "ss", |context, a| {
        let text = a.text(1);
        Ok(compile(context, a)?.matches(&text, 1)?.pop().map_or("", |found| &text[found]).into())
    }),
    reads("regexFindAll", "ssi", |context, a| {
        let (regex, text) = (compile(context, a)?, a.text(1));
        strings_or_nil(
            regex.matches(&text, a.int(2) as usize)?.into_iter().map(|found| &text[found]).collect(),
        )
    }),
    reads("regexReplaceAll", "sss", |context, a| replace(context, a, Replacement::Expanded)),
    reads("regexReplaceAllLiteral", "sss", |context, a| replace(context, a, Replacement::Literal)),
    reads("regexSplit", "ssi", split),
    reads("regexQuoteMeta", "s", |_, a| Ok(quote_meta(&a.text(0)).into())).at(Pace::ByCharacter),
];

/// Compiled expressions, by their text.
#[derive(Default)]
pub struct Patterns(HashMap<Vec<u8>, Option<Rc<Regex>>>);

impl Patterns {
    /// `None` for a pattern that is not valid.
    pub fn get(&mut self, pattern: &[u8]) -> Result<Option<Rc<Regex>>, String> {
        if let Some(known) = self.0.get(pattern) {
            return Ok(known.clone());
        }
        limits::hold(1024 + 64 * pattern.len())?;
        // The translation looks ahead from each bracket.
        limits::spend(pattern.len().saturating_pow(2) / 4096)?;
        let compiled = Regex::new(translate(&String::from_utf8_lossy(pattern)))?.map(Rc::new);
        self.0.insert(pattern.to_vec(), compiled.clone());
        Ok(compiled)
    }
}

fn compile(context: &mut Context<'_>, a: Args<'_>) -> Result<Rc<Regex>, String> {
    context.patterns.get(a.str(0))?.ok_or_else(|| "the regular expression is not valid".to_owned())
}

fn quote_meta(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if "\\.+*?()|[]{}^$".contains(character) {
            out.push('\\');
        }
        out.push(character);
    }
    out
}

/// Spells a pattern of Go's for Rust: `\w` and its kin are ASCII, and more characters stand for themselves.
fn translate(pattern: &str) -> String {
    let (mut out, mut rest, mut in_class) = (String::new(), pattern, false);
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        match character {
            '\\' => rest = translate_escape(rest, in_class, &mut out),
            '[' if in_class
                && rest.starts_with(':')
                && let Some(end) = rest.find(":]") =>
            {
                out.extend(["[", &rest[..end + 2]]);
                rest = &rest[end + 2..];
            }
            '[' | '&' | '~' if in_class => out.extend(['\\', character]),
            '-' if in_class
                && (out.ends_with(['-', '[']) && !out.ends_with("\\-") && !out.ends_with("\\[")
                    || rest.starts_with('-')) =>
            {
                // A dash beside a dash is a range's end or start, not Rust's set difference.
                let is_range = rest.starts_with('-') && !out.ends_with(['-', '[']);
                out.push_str(if is_range { "-" } else { "\\-" });
            }
            '[' => {
                in_class = true;
                let opening = ["^]", "]", "^"]
                    .into_iter()
                    .find(|opening| rest.starts_with(opening))
                    .unwrap_or_default();
                out.extend(["[", &opening.replace(']', "\\]")]);
                rest = &rest[opening.len()..];
            }
            ']' if in_class => {
                in_class = false;
                out.push(']');
            }
            '{' if !in_class && !is_repetition(rest) => out.push_str("\\{"),
            _ => out.push(character),
        }
    }
    out
}

fn is_repetition(after_brace: &str) -> bool {
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    after_brace.split_once('}').is_some_and(|(bounds, _)| {
        let (least, most) = bounds.split_once(',').unwrap_or((bounds, ""));
        !least.is_empty() && digits(least) && digits(most)
    })
}

fn translate_escape<'a>(after: &'a str, in_class: bool, out: &mut String) -> &'a str {
    let mut characters = after.chars();
    let (escape, rest) = (characters.next(), characters.as_str());
    let members = match escape {
        Some('d') => "0-9",
        Some('w') => "0-9A-Za-z_",
        Some('s') => "\\t\\n\\f\\r\\x20",
        Some('D') => "\\x00-/:-\\x{10FFFF}",
        Some('W') => "\\x00-/:-@\\[-\\^`\\{-\\x{10FFFF}",
        Some('S') => "\\x00-\\x08\\x0B\\x0E-\\x1F!-\\x{10FFFF}",
        Some('Q') => {
            let (literal, rest) = rest.split_once("\\E").unwrap_or((rest, ""));
            out.push_str(&regex_lite::escape(literal));
            return rest;
        }
        Some('p' | 'P' | 'x')
            if rest.starts_with('{')
                && let Some(end) = after.find('}') =>
        {
            out.extend(["\\", &after[..=end]]);
            return &after[end + 1..];
        }
        Some(plain @ ('<' | '>')) => {
            out.push(plain);
            return rest;
        }
        other => {
            out.extend(['\\'].into_iter().chain(other));
            return rest;
        }
    };
    out.extend(if in_class { ["", members, ""] } else { ["[", members, "]"] });
    match rest.strip_prefix('-') {
        Some(rest) if in_class => {
            out.push_str("\\-");
            rest
        }
        _ => rest,
    }
}

fn strings_or_nil(parts: Vec<&str>) -> Outcome {
    check_length(parts.len())?;
    Ok(if parts.is_empty() { Value::NilOf(&types::STRINGS) } else { Value::strings(parts) })
}

#[derive(Clone, Copy, PartialEq)]
enum Replacement {
    /// `$1` and `${name}` stand for the groups of the match.
    Expanded,
    Literal,
}

fn replace(context: &mut Context<'_>, a: Args<'_>, kind: Replacement) -> Outcome {
    let (regex, text, replacement) = (compile(context, a)?, a.text(1), a.text(2));
    let (mut out, mut copied) = (String::new(), 0);
    for found in regex.matches(&text, usize::MAX)? {
        out.push_str(&text[copied..found.start]);
        if kind == Replacement::Expanded && replacement.contains('$') {
            regex.expand(&text, &found, &replacement, &mut out)?;
        } else {
            out.push_str(&replacement);
        }
        check_size(out.len())?;
        copied = found.end;
    }
    Ok((out + &text[copied..]).into())
}

fn split(context: &mut Context<'_>, a: Args<'_>) -> Outcome {
    let (regex, text, most) = (compile(context, a)?, a.text(1), a.int(2) as usize);
    if most == 0 {
        return strings_or_nil(Vec::new());
    }
    // An empty match at either end separates nothing.
    let cuts = regex
        .matches(&text, most.saturating_add(1))?
        .into_iter()
        .filter(|found| found.end > 0 && found.start < text.len());
    let (mut parts, mut start) = (Vec::new(), 0);
    for cut in cuts.take(most - 1) {
        parts.push(&text[start..cut.start]);
        start = cut.end;
    }
    if !text.is_empty() || !a.str(0).is_empty() {
        parts.push(&text[start..]);
    }
    check_length(parts.len()).map(|()| Value::strings(parts))
}

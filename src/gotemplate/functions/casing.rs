//! Changes of letter case and of word separators.

use bstr::ByteSlice;

use super::{Function, Pace, reads};

pub const TABLE: &[Function] = &[
    reads("upper", "s", |_, a| Ok(a.str(0).chars().map(upper).collect::<String>().into()))
        .at(Pace::ByCharacter),
    reads("lower", "s", |_, a| Ok(a.str(0).chars().map(lower).collect::<String>().into()))
        .at(Pace::ByCharacter),
    reads("title", "s", |_, a| Ok(word_starts(a.str(0), ends_title_word, upper).into()))
        .at(Pace::ByCharacter),
    reads("untitle", "s", |_, a| Ok(word_starts(a.str(0), char::is_whitespace, lower).into()))
        .at(Pace::ByCharacter),
    reads("swapcase", "s", |_, a| {
        let swap =
            |character: char| if character.is_uppercase() { lower(character) } else { upper(character) };
        Ok(a.str(0).chars().map(swap).collect::<String>().into())
    })
    .at(Pace::ByCharacter),
    reads("initials", "s", |_, a| {
        let words = a.str(0).split(|byte| char::from(*byte).is_whitespace());
        Ok(words.filter_map(|word| word.first().copied().map(char::from)).collect::<String>().into())
    })
    .at(Pace::ByCharacter),
    reads("camelcase", "s", |_, a| Ok(pascal_case(&a.text(0)).into())).at(Pace::ByCharacter),
    reads("snakecase", "s", |_, a| Ok(separated(&a.text(0), '_').into())).at(Pace::Parsing),
    reads("kebabcase", "s", |_, a| Ok(separated(&a.text(0), '-').into())).at(Pace::Parsing),
];

/// Go maps one character to one, so `ß` stays.
fn upper(character: char) -> char {
    let mut mapped = character.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(character) } else { character }
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn ends_title_word(character: char) -> bool {
    character.is_whitespace()
        || (character.is_ascii() && !character.is_ascii_alphanumeric() && character != '_')
}

fn word_starts(text: &[u8], ends_word: fn(char) -> bool, change: fn(char) -> char) -> String {
    let previous = std::iter::once(' ').chain(text.chars());
    text.chars()
        .zip(previous)
        .map(|(character, before)| if ends_word(before) { change(character) } else { character })
        .collect()
}

fn is_connector(character: char) -> bool {
    character == '-' || character == '_' || character.is_whitespace()
}

/// One connector before each word but the first is dropped. A run of capitals is lowered after its first.
fn pascal_case(text: &str) -> String {
    let body = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - body.len()].to_owned();
    if body.is_empty() {
        out.extend(text.chars().last());
    }
    let (mut starts_word, mut in_capitals) = (true, false);
    for (at, character) in body.char_indices() {
        if is_connector(character) {
            out.push(character);
            starts_word = true;
        } else if std::mem::take(&mut starts_word) {
            if at > 0 {
                out.pop();
            }
            in_capitals = character.is_uppercase();
            out.push(upper(character));
        } else {
            in_capitals &= character.is_uppercase();
            out.push(if in_capitals { lower(character) } else { character });
        }
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Capital,
    Small,
    Digit,
    Connector,
    Punctuation,
    Other,
}

fn class(character: char) -> Class {
    match character {
        _ if is_connector(character) => Class::Connector,
        _ if character.is_ascii_punctuation() && !"$+<=>^`|~".contains(character) => Class::Punctuation,
        _ if character.is_uppercase() => Class::Capital,
        '\u{3400}'..='\u{9fcc}' => Class::Other,
        _ if character.is_alphabetic() => Class::Small,
        _ if character.is_numeric() => Class::Digit,
        _ => Class::Other,
    }
}

/// Runs of one class. `HTTPServer` is `HTTP` and `Server`.
fn words(text: &str) -> Vec<(Class, String)> {
    let mut words: Vec<(Class, String)> = Vec::new();
    let (mut characters, mut previous) = (text.chars().peekable(), None);
    while let Some(character) = characters.next() {
        let now = class(character);
        let starts_name =
            now == Class::Capital && characters.peek().is_some_and(|next| class(*next) == Class::Small);
        let continues = match (previous, now) {
            (Some(Class::Capital), Class::Small) => true,
            (Some(Class::Punctuation), _) if character == '-' || character == '_' => true,
            _ => previous == Some(now) && !starts_name,
        };
        match words.last_mut() {
            Some((_, word)) if continues => word.push(lower(character)),
            _ => words.push((now, lower(character).to_string())),
        }
        previous = if continues && previous == Some(Class::Punctuation) { previous } else { Some(now) };
    }
    words
}

/// A number sticks to the small letters after it (`bld_4floor`), and otherwise to the word before it (`bld4_floor`).
fn separated(text: &str, connector: char) -> String {
    let words = words(text);
    let (mut out, mut in_number) = (String::new(), false);
    for (index, (class, word)) in words.iter().enumerate() {
        let separates = |class: Class| matches!(class, Class::Connector | Class::Punctuation);
        let sticks = match class {
            Class::Small | Class::Digit if in_number => true,
            Class::Digit => words.get(index + 1).is_none_or(|(next, _)| *next != Class::Small),
            _ => false,
        };
        if index > 0 && !sticks && !separates(*class) && !separates(words[index - 1].0) {
            out.push(connector);
        }
        in_number = *class == Class::Digit || (in_number && *class == Class::Small);
        out.extend(
            word.chars().map(|character| if *class == Class::Connector { connector } else { character }),
        );
    }
    out
}

//! Finds a credential within a text by its shape.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;

use super::search::base64_cores;
use super::{base64_word, is_credential, is_placeholder, names_credential};
use crate::encoding::decode_base64;

/// What stands before the `@` in a URL, given the text that follows its `://`.
pub fn url_login(after_scheme: &str) -> Option<&str> {
    let authority = after_scheme.split(|end: char| end.is_whitespace() || "/?#\"'".contains(end)).next()?;
    Some(authority.rsplit_once('@')?.0)
}

/// The password of each URL in a text that has a login.
pub fn url_passwords(text: &str) -> Vec<Range<usize>> {
    let password = |(at, _): (usize, &str)| {
        let start = at + 3;
        let (user, password) = url_login(&text[start..])?.split_once(':')?;
        let is_real = !is_placeholder(password) && !password.starts_with(['$', '{', '%', '<', '*']);
        let start = start + user.len() + 1;
        is_real.then_some(start..start + password.len())
    };
    text.match_indices("://").filter_map(password).collect()
}

/// The values in a file, a command line or a connection string that are set under the name of a credential.
pub fn assigned_credentials(text: &str) -> Vec<Range<usize>> {
    let is_name_part = |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
    let mut places: Vec<Range<usize>> = Vec::new();
    for (at, _) in text.match_indices([':', '=']) {
        let before = text[..at].trim_end_matches([' ', '"', '\'']);
        let name = &before[before.trim_end_matches(is_name_part).len()..];
        if places.last().is_some_and(|last| at < last.end) || !names_credential(name) {
            continue;
        }
        let rest = text[at + 1..].trim_start_matches(' ');
        let quote = rest.chars().next().filter(|first| ['"', '\''].contains(first));
        let rest = &rest[quote.map_or(0, char::len_utf8)..];
        // A setting that has a line to itself may have spaces in its value.
        let lead = before[..before.len() - name.len()]
            .trim_end_matches(|space: char| space != '\n' && space.is_whitespace());
        let has_own_line = lead.is_empty() || lead.ends_with('\n');
        let is_end = |next: char| match quote {
            Some(quote) => next == quote || next == '\n',
            None => next == '\n' || (next.is_whitespace() && !has_own_line),
        };
        let (start, value) = (text.len() - rest.len(), rest.split(is_end).next().unwrap_or_default());
        if is_credential(name, value) {
            places.push(start..start + value.len());
        }
    }
    places
}

pub fn holds_private_key(text: &str) -> bool {
    !private_keys(text).is_empty()
}

/// Where the private keys are in a text, as PEM or within base64.
pub fn private_keys(text: &str) -> Vec<Range<usize>> {
    static ENCODED: LazyLock<[memmem::Finder<'static>; 3]> =
        LazyLock::new(|| base64_cores(b"PRIVATE KEY--").map(|core| memmem::Finder::new(&core).into_owned()));
    if text.len() < 60 {
        return Vec::new();
    }
    let mut places = pem_keys(text);
    for at in ENCODED.iter().flat_map(|finder| finder.find_iter(text.as_bytes())) {
        let word = base64_word(text, at..at);
        let decoded = decode_base64(text[word.clone()].as_bytes());
        if decoded.is_none_or(|bytes| !pem_keys(&String::from_utf8_lossy(&bytes)).is_empty()) {
            places.push(word);
        }
    }
    merged(places)
}

/// The header alone also stands in scripts and examples, so a body must follow it.
fn pem_keys(text: &str) -> Vec<Range<usize>> {
    static KEY: LazyLock<regex_lite::Regex> = LazyLock::new(|| {
        let headers = r"(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*(?:\s|\\[nr])+)*";
        let start = r"(?:-----BEGIN [A-Z ]*)?PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr])*";
        regex_lite::Regex::new(&format!(
            r"{start}{headers}[A-Za-z0-9+/]{{40}}[^-]*(?:-----END [A-Z ]*-----)?"
        ))
        .expect("a fixed pattern")
    });
    match memmem::find(text.as_bytes(), b"PRIVATE KEY") {
        Some(_) => KEY.find_iter(text).map(|found| found.range()).collect(),
        None => Vec::new(),
    }
}

/// Sorts places in a text, and joins those that overlap.
pub fn merged(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.sort_by_key(|place| place.start);
    places.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    places
}

/// A text with another in each of some places, which are in order.
pub fn replaced(text: &str, places: &[Range<usize>], other: &str) -> String {
    let (mut result, mut start) = (String::new(), 0);
    for place in places {
        result.extend([&text[start..place.start], other]);
        start = place.end;
    }
    result + &text[start..]
}

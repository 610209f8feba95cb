//! Finds a known credential by its text.

use std::cmp::Reverse;
use std::ops::Range;

use data_encoding::{BASE64, BASE64_NOPAD, HEXLOWER};
use memchr::memmem::Finder;

use super::{Credential, SHORTEST_SEARCHED};

pub fn is_base64_digit(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/'
}

/// Widens a part of a text to the run of base64 that it stands in, with the padding.
pub fn base64_word(text: &str, part: Range<usize>) -> Range<usize> {
    let bytes = text.as_bytes();
    let start =
        part.start - bytes[..part.start].iter().rev().take_while(|byte| is_base64_digit(**byte)).count();
    let end = part.end + bytes[part.end..].iter().take_while(|byte| is_base64_digit(**byte)).count();
    start..end + bytes[end..].iter().take_while(|byte| **byte == b'=').count()
}

/// What base64 makes of a text at each of its three alignments, less the digits that its neighbours change.
pub(super) fn base64_cores(text: &[u8]) -> [String; 3] {
    [0, 1, 2].map(|shift: usize| {
        let encoded = BASE64_NOPAD.encode(&[&[0; 2][..shift], text].concat());
        encoded.get((shift * 4).div_ceil(3)..(shift + text.len()) * 4 / 3).unwrap_or_default().to_owned()
    })
}

/// A text as it stands in a URL, in JSON, in quoted YAML and in hex, and as it is.
pub fn plain_spellings(text: &str) -> Vec<String> {
    let json = serde_json::Value::from(text).to_string();
    let json = &json[1..json.len() - 1];
    let in_query: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
    let mut spellings = vec![
        text.to_owned(),
        json.to_owned(),
        json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e"),
        text.replace('\'', "''"),
        in_query.replace('*', "%2A").replace("%7E", "~"),
        in_query.replace('+', "%20"),
        HEXLOWER.encode(text.as_bytes()),
    ];
    spellings.sort();
    spellings.dedup();
    spellings
}

/// A text as it stands in base64, alone or among other text.
pub fn base64_spellings(text: &str) -> Vec<String> {
    let cores = base64_cores(text.as_bytes()).into_iter().filter(|core| core.len() >= SHORTEST_SEARCHED);
    cores.chain([BASE64.encode(text.as_bytes())]).collect()
}

/// An automaton for a private key takes longer to build than a chart to render, so a few such spellings are each
/// searched for alone.
const LONG_SPELLING: usize = 256;
const MOST_SEARCHED_ALONE: usize = 128;

/// Finds credentials in texts, in each of their spellings.
pub struct Search {
    credentials: Vec<Credential>,
    automaton: aho_corasick::AhoCorasick,
    /// For each spelling of the automaton.
    sources: Vec<Source>,
    alone: Vec<(Finder<'static>, Source)>,
}

/// What a spelling is of.
#[derive(Clone, Copy)]
struct Source {
    credential: usize,
    is_base64: bool,
}

impl Search {
    /// `None` where no credential is long enough to be searched for.
    pub fn new(credentials: &[Credential]) -> Option<Self> {
        let mut spellings = Vec::new();
        for (credential, known) in credentials.iter().enumerate() {
            let text = known.text.trim();
            if text.len() < SHORTEST_SEARCHED || text == "password" {
                continue;
            }
            for (all, is_base64) in [(plain_spellings(text), false), (base64_spellings(text), true)] {
                spellings
                    .extend(all.into_iter().map(|spelling| (spelling, Source { credential, is_base64 })));
            }
        }
        if spellings.is_empty() {
            return None;
        }
        let long = spellings.extract_if(.., |(spelling, _)| spelling.len() >= LONG_SPELLING);
        let alone = long
            .take(MOST_SEARCHED_ALONE)
            .map(|(text, source)| (Finder::new(&text).into_owned(), source))
            .collect();
        let (spellings, sources): (Vec<_>, _) = spellings.into_iter().unzip();
        // The other kinds of automaton take longer to build than a release takes to search.
        let automaton = aho_corasick::AhoCorasick::builder()
            .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
            .match_kind(aho_corasick::MatchKind::LeftmostLongest)
            .build(spellings)
            .expect("credentials hold less than 2 GiB");
        Some(Self { credentials: credentials.to_vec(), automaton, sources, alone })
    }

    /// Each place where a credential stands, in order and without overlap.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &Credential)> {
        let matches = self.automaton.find_iter(text);
        let mut found =
            Vec::from_iter(matches.map(|found| (found.range(), self.sources[found.pattern().as_usize()])));
        for (finder, source) in self.alone.iter().filter(|_| text.len() >= LONG_SPELLING) {
            let starts = finder.find_iter(text.as_bytes());
            found.extend(starts.map(|start| (start..start + finder.needle().len(), *source)));
        }
        found.sort_by_key(|(place, _)| (place.start, Reverse(place.end)));
        let mut places: Vec<(Range<usize>, &Credential)> = Vec::new();
        for (place, Source { credential, is_base64 }) in found {
            let place = if is_base64 { base64_word(text, place) } else { place };
            if is_part_of_word(text, &place) {
                continue;
            }
            match places.last_mut() {
                Some((last, _)) if place.start < last.end => last.end = last.end.max(place.end),
                _ => places.push((place, &self.credentials[credential])),
            }
        }
        places
    }
}

/// Within a longer word, only a plain word can be a coincidence.
fn is_part_of_word(text: &str, part: &Range<usize>) -> bool {
    let bytes = text.as_bytes();
    let neighbours = [bytes[..part.start].last(), bytes.get(part.end)];
    bytes[part.clone()].iter().all(u8::is_ascii_lowercase)
        && neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_of_any_length_and_number_are_found_in_each_spelling() {
        let of_length = |number: usize, length: usize| {
            let text = format!("K{number}\"{}", "x y".repeat(length / 3));
            Credential { name: number.to_string(), text }
        };
        let lengths = [9, LONG_SPELLING - 9, 4 * LONG_SPELLING].into_iter().cycle();
        let credentials = Vec::from_iter(
            (0..MOST_SEARCHED_ALONE).zip(lengths).map(|(number, length)| of_length(number, length)),
        );
        let search = Search::new(&credentials).unwrap();
        for credential in &credentials {
            for spelling in plain_spellings(&credential.text)
                .into_iter()
                .chain([BASE64.encode(credential.text.as_bytes())])
            {
                let text = format!("a: {spelling}, {spelling}.");
                let found = search.find(&text);
                let found = Vec::from_iter(found.iter().map(|(place, of)| (&text[place.clone()], &of.name)));
                assert_eq!(found, [(spelling.as_str(), &credential.name); 2]);
            }
        }
    }
}

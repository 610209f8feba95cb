//! Finds a known credential by its text.

use std::ops::Range;

use data_encoding::{BASE64, BASE64_NOPAD, HEXLOWER};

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

/// Finds credentials in texts, in each of their spellings.
pub struct Search {
    spellings: aho_corasick::AhoCorasick,
    credentials: Vec<Credential>,
    /// For each spelling, the index of its credential and whether it is base64.
    sources: Vec<(usize, bool)>,
}

impl Search {
    /// `None` where no credential is long enough to be searched for.
    pub fn new(credentials: &[Credential]) -> Option<Self> {
        let (mut spellings, mut sources) = (Vec::new(), Vec::new());
        for (at, credential) in credentials.iter().enumerate() {
            let text = credential.text.trim();
            if text.len() < SHORTEST_SEARCHED || text == "password" {
                continue;
            }
            spellings.extend(plain_spellings(text));
            sources.resize(spellings.len(), (at, false));
            spellings.extend(base64_spellings(text));
            sources.resize(spellings.len(), (at, true));
        }
        if spellings.is_empty() {
            return None;
        }
        // The other kinds of automaton take longer to build than a release takes to search.
        let spellings = aho_corasick::AhoCorasick::builder()
            .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
            .match_kind(aho_corasick::MatchKind::LeftmostLongest)
            .build(spellings);
        Some(Self {
            spellings: spellings.expect("credentials hold less than 2 GiB"),
            credentials: credentials.to_vec(),
            sources,
        })
    }

    /// Each place where a credential stands, in order and without overlap.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &Credential)> {
        let mut places: Vec<(Range<usize>, &Credential)> = Vec::new();
        for found in self.spellings.find_iter(text) {
            let (at, is_base64) = self.sources[found.pattern().as_usize()];
            let place = if is_base64 { base64_word(text, found.range()) } else { found.range() };
            if is_part_of_word(text, &place) {
                continue;
            }
            match places.last_mut() {
                Some((last, _)) if place.start < last.end => last.end = last.end.max(place.end),
                _ => places.push((place, &self.credentials[at])),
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

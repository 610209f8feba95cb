//! Tells the keys of a Secret that come from the chart alone from those that the user had a part in.

use std::cell::LazyCell;

use foldhash::HashSet;

use super::origins::{Leaf, Origins};
use crate::encoding::decode_base64;
use crate::manifest::{Object, Provenance, child, secret_contents};
use crate::secrets::credential::{self, is_base64_digit};
use crate::secrets::recipe::{Expr, Step};
use crate::source::generated::Analysis;

/// A shorter default stands in a file by chance.
const SHORTEST_EMBEDDED: usize = 6;

/// Keys that a chart often gives the same default as its password.
const NO_PASSWORDS: [&str; 8] = ["database", "db", "host", "id", "login", "name", "user", "username"];

/// `public` has the paths of the values that the user has declared no secret.
pub fn mark(analysis: &mut Analysis, origins: &Origins, public: &[String]) {
    let default_leaves = LazyCell::new(|| origins.default_leaves());
    let given = LazyCell::new(|| Given::new(origins.given_leaves(), public, || &default_leaves));
    let passwords = LazyCell::new(|| origins.default_credentials());
    let defaults = LazyCell::new(|| Vec::from_iter(passwords.iter().map(|leaf| leaf.text.as_str())));
    for secret in analysis.files.iter_mut().flatten().filter(|object| object.is_secret()) {
        let (mut found, exprs) = (Vec::new(), secret.exprs());
        for (key, content) in
            secret_contents(&secret.body).filter(|(key, _)| !secret.provenance.contains_key(*key))
        {
            let pointers = ["/stringData", "/data"].map(|field| child(field, key));
            let expr = pointers.iter().find_map(|pointer| exprs.get(pointer.as_str()).copied());
            let content = String::from_utf8_lossy(&content);
            let texts = fixed_texts(&content, expr, &analysis.steps);
            let is_unclear = expr.is_some_and(|expr| !expr.is_known()) || is_looked_up(secret, &pointers);
            let provenance = if expr.is_none() && given.public.contains(&*content) {
                Provenance::Printable
            } else if is_unclear || texts.iter().any(|text| given.shows_in(text)) {
                Provenance::Given
            } else if texts.is_empty() || expr.is_some_and(|expr| expr.is_plain_output(&analysis.steps)) {
                Provenance::Chart
            } else if (expr.is_none() && is_password(key, &content)) || holds_default(key, &texts, &defaults)
            {
                Provenance::DefaultPassword
            } else {
                Provenance::Chart
            };
            found.push((key.to_owned(), provenance));
        }
        secret.provenance.extend(found);
    }
}

/// The path and text of each password among the charts' defaults, if a Secret holds one.
pub fn default_passwords(analysis: &Analysis, origins: &Origins) -> Vec<(String, String)> {
    let mut marks = analysis.files.iter().flatten().flat_map(|object| object.provenance.values());
    if !marks.any(|mark| *mark == Provenance::DefaultPassword) {
        return Vec::new();
    }
    origins.default_credentials().into_iter().map(|leaf| (leaf.path.join("."), leaf.text)).collect()
}

fn is_looked_up(secret: &Object, pointers: &[String]) -> bool {
    secret.looked_up.iter().any(|above| pointers.iter().any(|pointer| pointer.starts_with(above)))
}

/// The parts of a key's content that are the same on every run.
fn fixed_texts<'a>(content: &'a str, expr: Option<&'a Expr>, steps: &'a [Step]) -> Vec<&'a str> {
    let mut texts = expr.map_or_else(|| vec![content], |expr| expr.literals(steps));
    texts.retain(|text| !text.is_empty());
    texts
}

fn is_password(key: &str, content: &str) -> bool {
    credential::holds_private_key(content)
        || (credential::names_credential(key) && !credential::is_placeholder(content))
}

fn holds_default(key: &str, texts: &[&str], defaults: &[&str]) -> bool {
    let holds = |text: &str, default: &str| {
        text == default
            || (default.len() >= SHORTEST_EMBEDDED
                && default != "password"
                && words(text).any(|word| word == default))
            || (default.len() >= SHORTEST_EMBEDDED
                && words(default).nth(1).is_some()
                && text.contains(default))
    };
    let is_other = credential::words(key).last().is_some_and(|word| NO_PASSWORDS.contains(&word.as_str()));
    !is_other
        && texts.iter().any(|text| {
            !credential::url_passwords(text).is_empty() || defaults.iter().any(|default| holds(text, default))
        })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// What the user gave.
struct Given {
    /// Its words that the charts' defaults do not have. A text with none of them is not made from it, but for a hash.
    words: HashSet<String>,
    /// The texts that are declared no secret.
    public: HashSet<String>,
}

impl Given {
    fn new<'a>(leaves: Vec<Leaf>, public: &[String], defaults: impl FnOnce() -> &'a Vec<Leaf>) -> Self {
        let (public, leaves): (Vec<_>, Vec<_>) = leaves.into_iter().partition(|leaf| leaf.is_under(public));
        let mut given =
            Self { words: HashSet::default(), public: public.into_iter().map(|leaf| leaf.text).collect() };
        for leaf in &leaves {
            for text in leaf.path.iter().chain([&leaf.text]).chain(&decoded(&leaf.text)) {
                given.words.extend(words(text).map(str::to_lowercase));
            }
        }
        if given.words.is_empty() {
            return given;
        }
        // A credential counts even if it is a common word.
        let of_credentials =
            leaves.iter().filter(|leaf| leaf.is_named_credential()).flat_map(|leaf| words(&leaf.text));
        for text in defaults().iter().flat_map(|leaf| leaf.path.iter().chain([&leaf.text])) {
            for word in words(text) {
                given.words.remove(&word.to_lowercase());
            }
        }
        given.words.extend(of_credentials.map(str::to_lowercase));
        given
    }

    fn shows_in(&self, text: &str) -> bool {
        if self.words.is_empty() {
            return false;
        }
        let is_hash = |word: &str| word.len() >= 32 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_given = |word: &str| {
            let word = word.to_lowercase();
            self.words.contains(&word) || is_hash(&word) || self.is_glued(&word)
        };
        let mut encoded = text.split(|character: char| {
            !character.is_ascii() || !is_base64_digit(character as u8) && character != '='
        });
        words(text).any(is_given)
            || encoded.any(|run| decoded(run).is_some_and(|inner| self.shows_in(&inner)))
    }

    /// Whether a word starts or ends with a given one, as where a template prints a prefix before it.
    fn is_glued(&self, word: &str) -> bool {
        let cuts = (1..word.len().min(256)).filter_map(|at| word.split_at_checked(at));
        cuts.flat_map(|(start, end)| [start, end])
            .any(|part| part.len() >= SHORTEST_EMBEDDED && self.words.contains(part))
    }
}

fn decoded(text: &str) -> Option<String> {
    String::from_utf8(decode_base64(text.as_bytes()).filter(|_| text.len() >= 8)?).ok()
}

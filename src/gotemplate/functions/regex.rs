//! A compiled regular expression whose searches are counted.
//!
//! A search can take the product of the expression's size and the text's length. That much is charged for a short
//! text. For a long one it would be far too much, so a lazy DFA searches that, and tells how much it did.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use regex_automata::{Input, hybrid};

use crate::limits;

const LONGEST_SHORT_TEXT: usize = 1024;
/// Pairs of a state and a byte that make one step.
const VISITS_PER_STEP: usize = 8;
const DFA_BYTES_PER_STEP: usize = 16;
const DFA_CACHE_BYTES: usize = 256 << 10;

pub struct Regex {
    engine: Engine,
    pattern: String,
    /// About the number of its states.
    size: usize,
    /// What it counts for in the evaluation's memory.
    weight: usize,
    dfa: OnceCell<Option<Dfa>>,
}

impl Drop for Regex {
    fn drop(&mut self) {
        limits::release(self.weight);
    }
}

/// The light engine compiles hundreds of times faster; the full one knows `\p` and folds case beyond ASCII.
enum Engine {
    Light(regex_lite::Regex),
    Full(regex::Regex),
}

macro_rules! either {
    ($regex:expr, $engine:ident => $action:expr) => {
        match &$regex.engine {
            Engine::Light($engine) => $action,
            Engine::Full($engine) => $action,
        }
    };
}

impl Regex {
    /// `None` for a pattern that is not valid.
    pub fn new(pattern: String) -> Result<Option<Self>, String> {
        let needs_unicode = pattern.contains("\\p")
            || pattern.contains("\\P")
            || (!pattern.is_ascii() && pattern.contains("(?"));
        let (states, groups) = (count_states(&pattern), pattern.matches('(').count());
        // Each state has room for the place of each group, and a search copies that.
        let size = states.saturating_mul(1 + groups / 8);
        let weight = size.saturating_mul(if needs_unicode { 32 << 10 } else { 256 });
        limits::hold(weight)?;
        let engine = match needs_unicode {
            true => regex::Regex::new(&pattern).map(Engine::Full).ok(),
            false => regex_lite::Regex::new(&pattern).map(Engine::Light).ok(),
        };
        Ok(engine.map(|engine| Self { engine, pattern, size, weight, dfa: OnceCell::new() }))
    }

    pub fn is_match(&self, text: &str) -> Result<bool, String> {
        if text.len() > LONGEST_SHORT_TEXT {
            return Ok(self.find_at(text, 0)?.is_some());
        }
        self.charge(text.len())?;
        Ok(either!(self, regex => regex.is_match(text)))
    }

    /// As in Go, an empty match right after another is none.
    pub fn matches(&self, text: &str, most: usize) -> Result<Vec<Range<usize>>, String> {
        let (mut all, mut at) = (Vec::<Range<usize>>::new(), 0);
        while all.len() < most
            && at <= text.len()
            && let Some(found) = self.find_at(text, at)?
        {
            at = found.end;
            if found.is_empty() {
                at += text[at..].chars().next().map_or(1, char::len_utf8);
            }
            if !found.is_empty() || all.last().is_none_or(|last| last.end < found.end) {
                all.push(found);
                limits::ITEMS.check(all.len(), "the list of matches")?;
            }
        }
        Ok(all)
    }

    /// Writes the replacement for a match, with its groups filled in.
    pub fn expand(
        &self,
        text: &str,
        found: &Range<usize>,
        replacement: &str,
        out: &mut String,
    ) -> Result<(), String> {
        limits::TEXT_BYTES.check(replacement.matches('$').count().saturating_mul(found.len()), "a text")?;
        limits::spend(replacement.len() / 4)?;
        // The engine looks as far past the match as the search that found it did.
        let looked_at = match self.dfa.get() {
            Some(Some(dfa)) if text.len() > LONGEST_SHORT_TEXT => {
                dfa.find(text, found.start)?.map(|(_, length)| length)
            }
            _ => None,
        };
        self.charge(looked_at.unwrap_or(text.len() - found.start))?;
        either!(self, regex => {
            if let Some(groups) = regex.captures_at(text, found.start) {
                groups.expand(replacement, out);
            }
        });
        Ok(())
    }

    fn find_at(&self, text: &str, at: usize) -> Result<Option<Range<usize>>, String> {
        if text.len() > LONGEST_SHORT_TEXT
            && let Some(dfa) = self.dfa.get_or_init(|| Dfa::new(self))
            && let Some((found, _)) = dfa.find(text, at)?
        {
            return Ok(found);
        }
        self.charge(text.len() - at)?;
        Ok(either!(self, regex => regex.find_at(text, at).map(|found| found.range())))
    }

    fn charge(&self, bytes: usize) -> Result<(), String> {
        limits::spend(4 + bytes.saturating_mul(self.size + VISITS_PER_STEP) / VISITS_PER_STEP)
    }
}

struct Dfa {
    regex: hybrid::regex::Regex,
    cache: RefCell<hybrid::regex::Cache>,
    size: usize,
}

/// The match, if there is one, and the bytes that were read to tell.
type Search = (Option<Range<usize>>, usize);

impl Dfa {
    fn new(of: &Regex) -> Option<Self> {
        limits::hold(2 * DFA_CACHE_BYTES).ok()?;
        // Giving up when the cache is full bounds the work that goes into making states.
        let config =
            hybrid::dfa::Config::new().cache_capacity(DFA_CACHE_BYTES).minimum_cache_clear_count(Some(0));
        let regex =
            hybrid::regex::Builder::new().dfa(config).build(&with_ascii_boundaries(&of.pattern)).ok()?;
        Some(Self { cache: RefCell::new(regex.create_cache()), regex, size: of.size })
    }

    /// `None` where it gives up.
    fn find(&self, text: &str, at: usize) -> Result<Option<Search>, String> {
        let cache = &mut *self.cache.borrow_mut();
        let progress = |cache: &hybrid::regex::Cache| {
            let (forward, reverse) = cache.as_parts();
            (forward.search_total_len() + reverse.search_total_len(), cache.memory_usage())
        };
        let (read_before, memory_before) = progress(cache);
        let found = self.regex.try_search(cache, &Input::new(text).range(at..));
        let (read, memory) = progress(cache);
        let (read, new_states) = (read.saturating_sub(read_before), memory.saturating_sub(memory_before));
        limits::spend(2 + read / DFA_BYTES_PER_STEP + new_states / 64 * self.size / VISITS_PER_STEP)?;
        Ok(found.ok().map(|found| (found.map(|found| found.range()), read)))
    }
}

/// In Go, and in the light engine, only ASCII letters make a word.
fn with_ascii_boundaries(pattern: &str) -> String {
    let (mut out, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match (character, if character == '\\' { characters.next() } else { None }) {
            (_, Some('b')) => out.push_str("(?-u:\\b)"),
            (_, Some('B')) => out.push_str("(?-u:\\B)"),
            (character, escaped) => out.extend([character].into_iter().chain(escaped)),
        }
    }
    out
}

/// A character or a class is a state, and a counted repetition makes copies of what it follows.
fn count_states(pattern: &str) -> usize {
    let (mut total, mut last, mut open_groups) = (0usize, 0usize, Vec::new());
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        let mut added = 1;
        last = match character {
            '(' => {
                open_groups.push(total);
                1
            }
            ')' => total - open_groups.pop().unwrap_or(total),
            '\\' => characters.next().map_or(1, |_| 1),
            '[' => {
                while let Some(member) = characters.next().filter(|member| *member != ']') {
                    added += usize::from(member == '-');
                    if member == '\\' {
                        characters.next();
                    }
                }
                added
            }
            '{' => {
                let bounds =
                    characters.as_str().split(|next: char| !next.is_ascii_digit() && next != ',').next();
                let counts =
                    bounds.unwrap_or_default().split(',').filter_map(|count| count.parse::<usize>().ok());
                added = last.saturating_mul(counts.max().unwrap_or(1));
                characters.find(|next| *next == '}');
                added
            }
            _ => 1,
        };
        total = total.saturating_add(added);
    }
    total
}

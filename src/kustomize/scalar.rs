//! A scalar while a build is under way. Its text, its type and its quotes are kept apart, because Kustomize changes
//! each without the others, and only the three together decide what is printed.

use std::borrow::Cow;

use super::text::Text;
use crate::yaml::{self, Spelling};

#[derive(Clone)]
pub struct Scalar {
    pub text: Text,
    pub tag: Tag,
    pub spelling: Spelling,
    pub taint: Taint,
    pub link: Link,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tag {
    /// Set by a transformer, and typed only when it is printed.
    Open,
    String,
    Integer,
    Float,
    Boolean,
    Null,
    Timestamp,
}

/// What a chart's value depends on. It stays with the text, wherever that is copied.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Taint {
    /// Zero for text that is not generated. Else the [`source_number`] of the object that it is from, or [`SEVERAL`].
    pub generated_in: u8,
    pub is_looked_up: bool,
}

/// The copies of a label that one transformer adds to an object are a single value in Kustomize. Whatever later
/// changes one of them changes them all, selectors included.
#[derive(Clone, Copy, Default)]
pub struct Link {
    /// The same for all copies, and zero for a scalar that has none.
    pub group: u16,
    /// This copy has changed, and the others have yet to follow.
    pub is_ahead: bool,
}

/// Whether a node stands within brackets.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    Block,
    Flow,
}

pub const SEVERAL: u8 = u8::MAX;

/// Two releases of one chart have the same stand-ins, so the objects that have generated fields are numbered in the
/// order in which they are handed in. The numbers wrap, as they need only narrow the search for a stand-in.
pub fn source_number(earlier: usize) -> u8 {
    1 + (earlier % usize::from(SEVERAL - 1)) as u8
}

impl Taint {
    pub fn or(self, other: Self) -> Self {
        Self {
            generated_in: match (self.generated_in, other.generated_in) {
                (0, only) | (only, 0) => only,
                (own, other) if own == other => own,
                _ => SEVERAL,
            },
            is_looked_up: self.is_looked_up || other.is_looked_up,
        }
    }
}

impl Tag {
    /// The type of an unquoted scalar.
    pub fn of(text: &str) -> Self {
        match resolve(text) {
            Some(yaml::Node::Null) => Tag::Null,
            Some(yaml::Node::Bool(_)) => Tag::Boolean,
            Some(yaml::Node::Float(_)) => Tag::Float,
            Some(_) => Tag::Integer,
            None if yaml::is_timestamp(text) => Tag::Timestamp,
            None => Tag::String,
        }
    }
}

/// Kustomize reads objects by YAML 1.2, in which `yes` and `off` are strings.
fn resolve(text: &str) -> Option<yaml::Node<'static>> {
    // Of YAML 1.1's booleans, only `true` and `false` have more than three letters.
    yaml::resolve(text).filter(|node| !matches!(node, yaml::Node::Bool(_)) || text.len() > 3)
}

impl Scalar {
    pub fn new(text: impl Into<Text>, tag: Tag) -> Self {
        Self {
            text: text.into(),
            tag,
            spelling: Spelling::Plain,
            taint: Taint::default(),
            link: Link::default(),
        }
    }

    pub fn string(text: impl Into<Text>) -> Self {
        Self::new(text, Tag::String)
    }

    /// A string as Kustomize writes it into a map: a `|` block if it has several lines, and quoted if it must be.
    pub fn stored(text: impl Into<Text>) -> Self {
        let mut scalar = Self::string(text);
        if scalar.text.contains('\n') {
            scalar.spelling = Spelling::Literal;
        }
        scalar.quote_if_ambiguous();
        scalar
    }

    pub fn open(text: impl Into<Text>) -> Self {
        Self::new(text, Tag::Open)
    }

    pub fn spelled(text: Text, spelling: Spelling) -> Self {
        let is_bare = spelling == Spelling::Plain;
        let tag = if is_bare { Tag::of(&text) } else { Tag::String };
        Self { spelling, ..Self::new(text, tag) }
    }

    pub fn tainted(self, taint: Taint) -> Self {
        Self { taint, ..self }
    }

    pub fn is_string(&self) -> bool {
        matches!(self.tag, Tag::String | Tag::Open)
    }

    /// Takes another's text and type, and keeps its own quotes. So a number that replaces `"1"` becomes a string.
    pub fn assign(&mut self, other: Scalar) {
        self.tag = other.tag;
        self.set_text(other.text, other.taint);
    }

    pub fn set_text(&mut self, text: Text, taint: Taint) {
        self.link.is_ahead = self.link.group != 0;
        (self.text, self.taint) = (text, taint);
    }

    /// What Kustomize does to a string that it stores in a map, so that YAML 1.1 reads it as one.
    pub fn quote_if_ambiguous(&mut self) {
        if self.is_string()
            && self.spelling == Spelling::Plain
            && !self.text.is_empty()
            && yaml::resolve(&self.text).is_some()
        {
            self.spelling = Spelling::DoubleQuoted;
        }
    }

    /// What is printed for it. An error never quotes the text, which may be a Secret's.
    pub fn value(&self, setting: Setting) -> Result<yaml::Node<'_>, &'static str> {
        let as_string = || match self.spelling {
            Spelling::Folded if setting == Setting::Block => {
                Ok(yaml::Node::Text(refolded(&self.text).into()))
            }
            _ => Ok(yaml::Node::Text(Cow::Borrowed(&self.text))),
        };
        if self.tag == Tag::String {
            return as_string();
        }
        let actual = Tag::of(&self.text);
        if self.tag == Tag::Open || self.tag == actual {
            let gets_quotes = setting == Setting::Flow && (self.text.is_empty() || self.text.contains(':'));
            if self.spelling != Spelling::Plain || gets_quotes || actual == Tag::String {
                return as_string();
            }
        } else if (self.tag, actual) != (Tag::Float, Tag::Integer) {
            return Err("was given a value of another type than the one that it replaces");
        }
        match resolve(&self.text) {
            Some(yaml::Node::Float(value)) => number(value),
            Some(node) => Ok(node),
            None => Ok(yaml::Node::Text(rfc_3339(&self.text).into())),
        }
    }
}

/// A float after its way through JSON, where `2.0` is written `2`.
pub fn number(value: f64) -> Result<yaml::Node<'static>, &'static str> {
    if !value.is_finite() {
        return Err("is infinite or not a number, which JSON cannot hold");
    }
    if value.fract() != 0.0 || value.abs() >= 1e21 {
        return Ok(yaml::Node::Float(value));
    }
    Ok(yaml::resolve(&value.to_string()).unwrap_or(yaml::Node::Float(value)))
}

/// An unquoted date or time, as Go prints it.
fn rfc_3339(text: &str) -> String {
    let padded = |part: &str, separator: &str| {
        Vec::from_iter(part.split(separator).map(|number| format!("{number:0>2}"))).join(separator)
    };
    let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, "0:0:0"));
    let (clock, zone) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    let (clock, fraction) = clock.trim().split_once(['.', ',']).unwrap_or((clock.trim(), ""));
    let fraction = fraction[..fraction.len().min(9)].trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let zone = if zone.contains(|digit| matches!(digit, '1'..='9')) { zone } else { "Z" };
    format!("{}T{}{point}{fraction}{zone}", padded(date, "-"), padded(clock, ":"))
}

/// Kustomize writes a `>` scalar out and reads it again before it prints it, and line breaks do not survive that
/// unchanged. Whether the text starts with a space decides in which direction they are off.
fn refolded(text: &str) -> String {
    let is_special = |mark: char| (mark.is_control() && !matches!(mark, '\n' | '\t')) || mark > '\u{fffd}';
    if text.ends_with(' ') || text.contains(" \n") || text.contains(is_special) {
        return text.to_owned();
    }
    let is_indented = |line: &str| line.starts_with([' ', '\t']);
    let mut rest = text.trim_start_matches('\n');
    let starts_indented = is_indented(rest);
    let mut out = text[..text.len() - rest.len()].to_owned();
    while let Some(end) = rest.find('\n') {
        let (line, next) = (&rest[..end], rest[end..].trim_start_matches('\n'));
        let breaks = rest.len() - end - next.len();
        let is_before_flush = !next.is_empty() && !is_indented(next);
        let kept = match (is_indented(line), starts_indented) {
            (false, true) if is_before_flush => breaks - 1,
            (false, false) if is_indented(next) || (next.is_empty() && breaks > 1) => breaks + 1,
            _ => breaks,
        };
        out.push_str(line);
        out.push_str(&if kept == 0 { " ".to_owned() } else { "\n".repeat(kept) });
        rest = next;
    }
    out + rest
}

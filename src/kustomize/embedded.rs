//! A JSON or YAML document within a string, into which a replacement's path can lead.

use std::collections::VecDeque;
use std::ops::Range;

use granit_parser::{Event, Parser};

use super::node::Node;
use super::parse;
use super::print::{self, JsonLayout};
use super::scalar::{Scalar, Tag};
use super::text::Text;
use crate::manifest::{Origin, Section};
use crate::yaml::{self, Layout, Spelling};

/// `None` for a text that is empty or not YAML.
pub fn parse(text: &Text) -> Option<Node> {
    let origin = Origin::verbatim("", "", Section::Manifests, "".into());
    parse::tree(text, &origin).ok().filter(|_| !text.trim().is_empty())
}

/// The changed document, in the language of the text that it was read from. JSON gets its keys sorted. YAML keeps its
/// order, its quotes and its comments, and is indented anew.
pub fn write(document: &Node, original: &Text) -> Result<String, String> {
    if original.trim_start().starts_with(['{', '[']) {
        let is_indented = original.contains('\n') && original.contains("  ");
        let layout = if is_indented { JsonLayout::Indented } else { JsonLayout::Compact };
        return Ok(print::go_json(print::resolved(document)?, layout));
    }
    let mut writer = Writer { out: String::new(), source: original, comments: comments(original), indent: 0 };
    writer.block(document, 0, Start::NewLine);
    writer.comments_before(original.len(), 0);
    Ok(writer.out.trim().to_owned())
}

/// A comment starts at a `#` that follows white space and is part of no scalar.
fn comments(text: &str) -> VecDeque<Range<usize>> {
    let mut parser = Parser::new_from_str(text);
    let events = std::iter::from_fn(|| parser.next_event()?.ok());
    let scalars = events.filter(|(event, _)| matches!(event, Event::Scalar { .. }));
    let mut scalars = scalars.filter_map(|(_, span)| span.byte_range()).peekable();
    let mut found = VecDeque::<Range<usize>>::new();
    for (start, _) in text.match_indices('#') {
        while scalars.next_if(|scalar| scalar.end <= start).is_some() {}
        let is_taken = scalars.peek().into_iter().chain(found.back()).any(|span| span.contains(&start));
        if !is_taken && (start == 0 || text[..start].ends_with(char::is_whitespace)) {
            found.push_back(start..text[start..].find('\n').map_or(text.len(), |length| start + length));
        }
    }
    found
}

#[derive(Clone, Copy, PartialEq)]
enum Start {
    NewLine,
    AfterDash,
}

struct Writer<'a> {
    out: String,
    source: &'a str,
    /// The places in `source` of the comments that are still to be written.
    comments: VecDeque<Range<usize>>,
    /// The indentation of the last line that was written.
    indent: usize,
}

impl Writer<'_> {
    /// Where a text stood in the source, if it is unchanged.
    fn offset(&self, text: &str) -> Option<usize> {
        self.source.substr_range(text).map(|range| range.start).filter(|at| *at < self.source.len())
    }

    fn new_line(&mut self, indent: usize) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n(' ', indent));
        self.indent = indent;
    }

    /// A comment stays at the end of its line, under the line before it if a blank line follows, or above the next.
    fn comments_before(&mut self, offset: usize, indent: usize) {
        while let Some(comment) = self.comments.pop_front_if(|comment| comment.start < offset) {
            let (before, after) = (&self.source[..comment.start], &self.source[comment.end..]);
            let lead = before.rsplit('\n').next().unwrap_or_default();
            if !lead.trim_matches([' ', '-']).is_empty() {
                self.out.extend([" ", &self.source[comment]]);
                continue;
            }
            let mut following = after.lines().skip(1).map(str::trim);
            let ends_paragraph = following.clone().next() == Some("");
            let is_foot = lead.len() > indent
                && following.find(|line| !line.starts_with('#')).is_none_or(str::is_empty);
            self.new_line(if is_foot { self.indent.min(lead.len()) } else { indent });
            self.out.push_str(&self.source[comment]);
            if ends_paragraph && (!is_foot || self.indent == indent) {
                self.out.push('\n');
            }
        }
    }

    fn start(&mut self, first_text: &str, indent: usize, start: Start) {
        if start == Start::AfterDash {
            self.out.push(' ');
            self.indent = indent;
            return;
        }
        if let Some(offset) = self.offset(first_text) {
            self.comments_before(offset, indent);
        }
        self.new_line(indent);
    }

    fn block(&mut self, node: &Node, indent: usize, mut start: Start) {
        for entry in node.entries() {
            self.start(&entry.key, indent, std::mem::replace(&mut start, Start::NewLine));
            self.out += &(self.key(&entry.key) + ":");
            let inner = if entry.value.items().is_empty() { indent + 2 } else { indent };
            self.value(&entry.value, indent, inner, Start::NewLine);
        }
        for item in node.items() {
            let first_text = item.entries().first().map_or(item.text(), |entry| &entry.key);
            self.start(first_text, indent, std::mem::replace(&mut start, Start::NewLine));
            self.out.push('-');
            self.value(item, indent, indent + 2, Start::AfterDash);
        }
    }

    fn value(&mut self, node: &Node, indent: usize, inner: usize, start: Start) {
        let text = match node {
            Node::Scalar(scalar) => block_scalar(scalar, indent + 2).unwrap_or_else(|| inline(scalar, "")),
            _ if node.is_flow() || node.is_empty() => self.flow(node),
            _ => return self.block(node, inner, start),
        };
        if !text.is_empty() {
            self.out.extend([" ", &text]);
        }
    }

    fn flow(&self, node: &Node) -> String {
        match node {
            Node::Scalar(scalar) => {
                let text = inline(scalar, ",[]{}?:");
                if text.is_empty() { "''".to_owned() } else { text }
            }
            Node::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|item| self.flow(item))).join(", "))
            }
            Node::Map(entries) => {
                let pairs = entries
                    .iter()
                    .map(|entry| format!("{}: {}", self.key(&entry.key), self.flow(&entry.value)));
                format!("{{{}}}", Vec::from_iter(pairs).join(", "))
            }
        }
    }

    fn key(&self, key: &Text) -> String {
        let spelling = match self.offset(key).and_then(|at| self.source.as_bytes().get(at.checked_sub(1)?)) {
            Some(b'"') => Spelling::DoubleQuoted,
            Some(b'\'') => Spelling::SingleQuoted,
            _ => Spelling::Plain,
        };
        inline(&Scalar { spelling, ..Scalar::open(key.clone()) }, "")
    }
}

/// A scalar on one line. A plain one gets quotes if it has one of the `special` characters.
fn inline(scalar: &Scalar, special: &str) -> String {
    let (text, actual) = (&*scalar.text, Tag::of(&scalar.text));
    let is_simple = !text.contains(char::is_control);
    let is_plain = yaml::resolve(text).is_some()
        || !yaml::write(&yaml::Node::Text(format!("{text}_").into()), Layout::Pretty)
            .starts_with(['\'', '"'])
            && !text.ends_with([' ', ':']);
    let written = match scalar.spelling {
        Spelling::Plain if scalar.tag == Tag::String && actual != Tag::String => {
            serde_json::Value::from(text).to_string()
        }
        Spelling::Plain if is_simple && is_plain && !text.contains(|mark| special.contains(mark)) => {
            text.to_owned()
        }
        Spelling::Plain | Spelling::SingleQuoted if is_simple => format!("'{}'", text.replace('\'', "''")),
        _ => serde_json::Value::from(text).to_string(),
    };
    let tag = match scalar.tag {
        tag if tag == actual => "",
        Tag::Open | Tag::String => "",
        Tag::Integer => "!!int ",
        Tag::Float => "!!float ",
        Tag::Boolean => "!!bool ",
        Tag::Null => "!!null ",
        Tag::Timestamp => "!!timestamp ",
    };
    tag.to_owned() + &written
}

/// A scalar that is written with `|` or `>`.
fn block_scalar(scalar: &Scalar, indent: usize) -> Option<String> {
    let text = &*scalar.text;
    let mark = match scalar.spelling {
        _ if text.is_empty() || text.ends_with(' ') || text.contains(" \n") || !scalar.is_string() => {
            return None;
        }
        Spelling::Folded => '>',
        Spelling::Literal => '|',
        Spelling::Plain if text.contains('\n') => '|',
        _ => return None,
    };
    let content = text.strip_suffix('\n');
    let chomping =
        content.map_or("-", |content| if content.ends_with('\n') || content.is_empty() { "+" } else { "" });
    let mut out = format!("{mark}{}{chomping}", if text.starts_with([' ', '\n']) { "2" } else { "" });
    for line in text.split_inclusive('\n') {
        out.push('\n');
        if line != "\n" {
            out.extend([&" ".repeat(indent), line.trim_end_matches('\n')]);
            if mark == '>' && line.ends_with('\n') && !line.starts_with([' ', '\t']) {
                out.push('\n');
            }
        }
    }
    Some(out)
}

//! A shortcut for the YAML that nearly all manifests and values are written in: one document of collections, with no
//! anchors or tags. It is several times as fast as the parser, and gives up at anything else, faults included.

use std::borrow::Cow;

use memchr::{memchr, memchr3};

use super::read::{Document, Reading, key_text};
use super::{Entry, Node, after_spaces};

const DEEPEST: usize = 100;
/// YAML allows 1,024 characters.
const LONGEST_KEY: usize = 1000;
/// The column once the text has ended.
const END: isize = -1;

/// The document, if the text has anything in it, and the number of its nodes.
pub fn read<'a>(text: &'a str, reading: Reading, most_nodes: usize) -> Option<(Option<Document<'a>>, usize)> {
    if !is_ordinary(text) {
        return None;
    }
    let mut reader = Shortcut {
        text,
        reading,
        at: 0,
        column: 0,
        end: 0,
        depth: 0,
        nodes: 0,
        most_nodes: most_nodes / 2,
        entries: Vec::new(),
    };
    let marker = reader.next_line().is_none().then_some(reader.at);
    if marker.is_some() {
        reader.pass_start_marker()?;
    }
    if reader.column == END {
        return marker.is_none().then_some((None, 0));
    }
    let start = marker.unwrap_or(reader.at);
    let root = reader.block(END, true)?;
    (reader.column == END).then_some((Some(Document { root, span: start..text.len() }), reader.nodes))
}

/// No control character, no byte-order mark, and no line break but the line feed.
fn is_ordinary(text: &str) -> bool {
    let is_control = |byte: u8| (byte < b' ') & (byte != b'\n') & (byte != b'\t') | (byte == 0x7f);
    let is_special = |at: usize| {
        text[at..].starts_with(|mark| {
            matches!(
                mark,
                '\u{80}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
            )
        })
    };
    // With no early exit, this is compiled to vector instructions.
    !text.bytes().fold(false, |found, byte| found | is_control(byte))
        && !memchr::memchr3_iter(0xc2, 0xe2, 0xef, text.as_bytes()).any(is_special)
}

/// Whether a scalar stands within brackets.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Block,
    Flow,
}

struct Shortcut<'a> {
    text: &'a str,
    reading: Reading,
    at: usize,
    /// Where the node at `at` starts in its line.
    column: isize,
    /// The end of the last scalar or flow collection.
    end: usize,
    depth: usize,
    nodes: usize,
    most_nodes: usize,
    /// The entries of all maps that are open, so that each map is allocated once.
    entries: Vec<Entry<'a>>,
}

impl<'a> Shortcut<'a> {
    /// The end of the text reads as a line feed.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    fn is_blank(&self, at: usize) -> bool {
        matches!(self.byte(at), b' ' | b'\n' | b'\t')
    }

    fn after_spaces(&self, at: usize) -> usize {
        after_spaces(self.text.as_bytes(), at)
    }

    fn line_end(&self, at: usize) -> usize {
        memchr(b'\n', &self.text.as_bytes()[at..]).map_or(self.text.len(), |length| at + length)
    }

    /// From the start of a line to the next that holds anything.
    fn next_line(&mut self) -> Option<()> {
        while self.at < self.text.len() {
            let first = self.after_spaces(self.at);
            match self.byte(first) {
                b'\n' => self.at = first + 1,
                b'#' => self.at = self.line_end(first) + 1,
                b'\t' => return None,
                b'-' | b'.'
                    if first == self.at
                        && ["---", "..."].iter().any(|marker| self.text[first..].starts_with(marker)) =>
                {
                    return None;
                }
                _ => {
                    (self.column, self.at) = ((first - self.at) as isize, first);
                    return Some(());
                }
            }
        }
        self.column = END;
        Some(())
    }

    /// Moves past a `---` that has its line to itself.
    fn pass_start_marker(&mut self) -> Option<()> {
        self.text[self.at..].starts_with("---").then(|| self.at += 3)?;
        self.ends_line().then_some(())?;
        self.next_line()
    }

    /// Moves past spaces, and to the start of the next line if no more than a comment follows them.
    fn ends_line(&mut self) -> bool {
        let next = self.after_spaces(self.at);
        let (ends, at) = match self.byte(next) {
            b'\n' => (true, next + 1),
            b'#' if next > self.at => (true, self.line_end(next) + 1),
            _ => (false, next),
        };
        self.at = at;
        ends
    }

    /// Gives up where memory would run out, so that the parser reports the limit.
    fn count_node(&mut self) -> Option<()> {
        self.nodes += 1;
        (self.nodes <= self.most_nodes).then_some(())
    }

    fn is_dash(&self) -> bool {
        self.byte(self.at) == b'-' && self.is_blank(self.at + 1)
    }

    fn deeper<T>(&mut self, inside: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let result = (self.depth < DEEPEST).then(|| inside(self))?;
        self.depth -= 1;
        result
    }

    /// A node that starts a line, or follows a dash. `parent` is the column of the collection that holds it.
    fn block(&mut self, parent: isize, keep: bool) -> Option<Node<'a>> {
        let start = self.at;
        if self.is_dash() {
            return self.deeper(|reader| reader.list(keep));
        }
        match self.key() {
            Some(key) => self.deeper(|reader| reader.map(key, start, keep)),
            None if parent == END && !matches!(self.byte(start), b'[' | b'{') => None,
            None => {
                self.at = start;
                self.inline(parent, keep)
            }
        }
    }

    fn list(&mut self, keep: bool) -> Option<Node<'a>> {
        let (column, mut items) = (self.column, Vec::new());
        while self.column == column && self.is_dash() {
            let dash = self.at;
            self.at += 1;
            if self.ends_line() {
                self.next_line()?;
            } else {
                self.column += (self.at - dash) as isize;
            }
            let item = if self.column > column { self.block(column, keep)? } else { Node::Null };
            if keep {
                self.count_node()?;
                items.push(item);
            }
        }
        (self.column <= column).then_some(Node::List(items))
    }

    fn map(&mut self, mut key: Cow<'a, str>, mut start: usize, keep: bool) -> Option<Node<'a>> {
        let (column, first) = (self.column, self.entries.len());
        loop {
            let is_kept = keep && self.reading.hollow != Some(&key);
            let value = if self.ends_line() {
                self.next_line()?;
                let is_nested = self.column > column || (self.column == column && self.is_dash());
                if is_nested { self.block(column, is_kept)? } else { Node::Null }
            } else {
                self.inline(column, is_kept)?
            };
            if keep {
                self.count_node()?;
                self.entries.push(Entry {
                    key,
                    value: if is_kept { value } else { Node::Null },
                    span: start..self.end,
                });
            }
            if self.column != column {
                return (self.column < column).then(|| Node::Map(self.entries.drain(first..).collect()));
            }
            start = self.at;
            key = self.key()?;
        }
    }

    /// A key and its colon.
    fn key(&mut self) -> Option<Cow<'a, str>> {
        let start = self.at;
        let key = match self.byte(start) {
            b'"' | b'\'' => self.quoted(isize::MAX)?,
            _ => {
                let text = self.plain_line(Context::Block).filter(|text| *text != "<<")?;
                key_text(self.reading.plain(text.into()).ok()?)?
            }
        };
        self.at = self.after_spaces(self.at) + 1;
        (self.byte(self.at - 1) == b':' && self.is_blank(self.at) && self.at - start < LONGEST_KEY)
            .then_some(key)
    }

    /// A scalar or a flow collection, and what is left of its last line.
    fn inline(&mut self, parent: isize, keep: bool) -> Option<Node<'a>> {
        let reading = self.reading;
        let node = match self.byte(self.at) {
            mark @ (b'|' | b'>') => {
                let text = self.block_scalar(parent, keep)?;
                return self.next_line().map(|()| reading.string(text.into(), mark));
            }
            mark @ (b'"' | b'\'') => reading.string(self.quoted(parent)?, mark),
            b'[' | b'{' => self.flow(parent)?,
            _ => {
                let text = self.plain(parent)?;
                self.reading.plain(text).ok()?
            }
        };
        if !self.ends_line() {
            return None;
        }
        self.next_line()?;
        Some(node)
    }

    /// The start of an unquoted scalar.
    fn plain_line(&mut self, context: Context) -> Option<&'a str> {
        let can_start = match self.byte(self.at) {
            b'-' => {
                !(self.is_blank(self.at + 1)
                    || context == Context::Flow && b",[]{}".contains(&self.byte(self.at + 1)))
            }
            b':' => context == Context::Block && self.byte(self.at + 1).is_ascii_alphanumeric(),
            first => !matches!(
                first,
                b'?' | b','
                    | b'['
                    | b']'
                    | b'{'
                    | b'}'
                    | b'#'
                    | b'&'
                    | b'*'
                    | b'!'
                    | b'|'
                    | b'>'
                    | b'\''
                    | b'"'
                    | b'%'
                    | b'@'
                    | b'`'
                    | b'\n'
            ),
        };
        if can_start { self.words(context) } else { None }
    }

    /// Unquoted text, up to a colon, a comment or the end of the line.
    fn words(&mut self, context: Context) -> Option<&'a str> {
        const MAY_STOP: [bool; 256] = {
            let (mut table, marks, mut index) = ([false; 256], b"\n\t:#,[]{}?", 0);
            while index < marks.len() {
                table[marks[index] as usize] = true;
                index += 1;
            }
            table
        };
        let (bytes, start, mut at) = (self.text.as_bytes(), self.at, self.at);
        loop {
            at += bytes[at..].iter().take_while(|byte| !MAY_STOP[**byte as usize]).count();
            match self.byte(at) {
                b'\t' => return None,
                b'\n' => break,
                b':' if self.is_blank(at + 1) => break,
                b'#' if self.byte(at - 1) == b' ' => break,
                // As in Helm, and unlike in YAML 1.2, not even a bracket or a comma makes a colon end the text.
                b':' => at += 1,
                _ if context == Context::Flow => break,
                _ => at += 1,
            }
        }
        let words = self.text[start..at].trim_ascii_end();
        (self.at, self.end) = (start + words.len(), start + words.len());
        Some(words)
    }

    fn plain(&mut self, parent: isize) -> Option<Cow<'a, str>> {
        let mut text = Cow::Borrowed(self.plain_line(Context::Block)?);
        while let end = self.after_spaces(self.at)
            && self.byte(end) == b'\n'
            && let Some((first, breaks)) =
                self.continuation(end, parent).filter(|(first, _)| self.byte(*first) != b'#')
        {
            self.at = first;
            fold(text.to_mut(), breaks);
            text.to_mut().push_str(self.words(Context::Block).filter(|words| !words.is_empty())?);
        }
        Some(text)
    }

    /// Where a scalar goes on after the line feed at `end`, and the number of empty lines before that.
    fn continuation(&self, mut end: usize, parent: isize) -> Option<(usize, usize)> {
        for breaks in 0.. {
            let first = self.after_spaces(end + 1);
            match self.text.as_bytes().get(first)? {
                b'\n' => end = first,
                b'\t' => break,
                _ => return ((first - end - 1) as isize > parent).then_some((first, breaks)),
            }
        }
        None
    }

    fn quoted(&mut self, parent: isize) -> Option<Cow<'a, str>> {
        let (quote, mut from, mut text) = (self.byte(self.at), self.at + 1, String::new());
        let escape = if quote == b'"' { b'\\' } else { quote };
        loop {
            let at = from + memchr3(quote, escape, b'\n', self.text.as_bytes().get(from..)?)?;
            let part = &self.text[from..at];
            from = at + 2;
            match (self.byte(at), self.byte(at + 1)) {
                (b'\n', _) => {
                    let (first, breaks) = self.continuation(at, parent)?;
                    text.push_str(part.trim_ascii_end());
                    fold(&mut text, breaks);
                    from = first;
                }
                (b'\\', b'\n') => {
                    text.push_str(part);
                    from = self.continuation(at + 1, parent).filter(|(_, breaks)| *breaks == 0)?.0;
                }
                (b'\\', named) => {
                    text.extend([part, ["\n", "\t", "\r", "\"", "\\", " "][memchr(named, b"ntr\"\\ ")?]])
                }
                (b'\'', b'\'') => text.extend([part, "'"]),
                _ => {
                    (self.at, self.end) = (at + 1, at + 1);
                    return Some(if text.is_empty() { part.into() } else { (text + part).into() });
                }
            }
        }
    }

    /// A flow collection or a scalar within one. It gives up at a scalar that does not stay on its line.
    fn flow(&mut self, parent: isize) -> Option<Node<'a>> {
        let closing = match self.byte(self.at) {
            mark @ (b'"' | b'\'') => {
                return self.quoted(isize::MAX).map(|text| self.reading.string(text, mark));
            }
            b'[' => b']',
            b'{' => b'}',
            _ => {
                return self
                    .plain_line(Context::Flow)
                    .filter(|text| *text != "<<")
                    .and_then(|text| self.reading.plain(text.into()).ok());
            }
        };
        let (mut items, mut entries) = (Vec::new(), Vec::new());
        self.at += 1;
        self.next_item(parent)?;
        let take = |reader: &mut Self, mark: u8| {
            reader.at = reader.after_spaces(reader.at);
            (reader.byte(reader.at) == mark).then(|| reader.at += 1)
        };
        while self.byte(self.at) != closing {
            let (start, node) = (self.at, self.deeper(|reader| reader.flow(parent))?);
            self.count_node()?;
            if closing == b']' {
                items.push(node);
            } else {
                let key = take(self, b':').filter(|()| self.at - start < LONGEST_KEY).and(key_text(node))?;
                self.at = self.after_spaces(self.at);
                let value = self.deeper(|reader| reader.flow(parent))?;
                entries.push(Entry {
                    value: if self.reading.hollow == Some(&key) { Node::Null } else { value },
                    key,
                    span: start..self.end,
                });
            }
            self.next_item(parent)?;
            if take(self, b',').is_none() && self.byte(self.at) != closing {
                return None;
            }
            self.next_item(parent)?;
        }
        (self.at, self.end) = (self.at + 1, self.at + 1);
        Some(if closing == b']' { Node::List(items) } else { Node::Map(entries) })
    }

    /// Moves past the spaces, comments and line feeds within a flow collection.
    fn next_item(&mut self, parent: isize) -> Option<()> {
        if !self.ends_line() {
            return Some(());
        }
        self.next_line().filter(|()| self.column > parent)
    }

    /// A `|` or `>` scalar. It gives up unless that ends in a line feed and does not state its indentation.
    fn block_scalar(&mut self, parent: isize, keep: bool) -> Option<String> {
        let (folds, chomping) = (self.byte(self.at) == b'>', self.byte(self.at + 1));
        self.at += if matches!(chomping, b'+' | b'-') { 2 } else { 1 };
        self.ends_line().then_some(())?;
        let Some((first, _)) = self.continuation(self.at - 1, parent) else {
            self.end = self.at.min(self.text.len());
            return (chomping != b'+').then(String::new);
        };
        let indent = self.text[..first].bytes().rev().take_while(|byte| *byte == b' ').count();
        let (mut text, mut breaks, mut was_flush) = (String::new(), 0, false);
        while self.at < self.text.len() {
            let content = self.after_spaces(self.at).min(self.at + indent);
            if self.byte(content) != b'\n' && content < self.at + indent {
                break;
            }
            let end = self.line_end(content);
            if end == self.text.len() || (end > content && content < first) {
                return None;
            }
            if end > content {
                let is_flush = !self.is_blank(content);
                if keep {
                    if folds && was_flush && is_flush {
                        fold(&mut text, breaks - 1)
                    } else {
                        text.extend(std::iter::repeat_n('\n', breaks))
                    }
                    text.push_str(&self.text[content..end]);
                }
                (breaks, was_flush, self.end) = (0, is_flush, end);
            }
            (breaks, self.at) = (breaks + 1, end + 1);
        }
        if keep {
            let last_breaks = match chomping {
                b'-' => 0,
                b'+' => breaks,
                _ => 1,
            };
            text.extend(std::iter::repeat_n('\n', last_breaks));
        }
        Some(text)
    }
}

/// A line break between words is a space, unless empty lines follow it.
fn fold(text: &mut String, empty_lines: usize) {
    if empty_lines == 0 { text.push(' ') } else { text.extend(std::iter::repeat_n('\n', empty_lines)) }
}

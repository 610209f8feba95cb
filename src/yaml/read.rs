//! Builds trees from the parser's events.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, Tag};

use super::scalar::{format_float, resolve};
use super::{Entry, Node, Spelling};
use crate::error::line_at;
use crate::limits;

/// What a node takes while it is read, and as much again once it is a field of an object.
const NODE_BYTES: usize = 96;
const SHORTCUT_BYTES_PER_STEP: usize = 64;
const PARSER_BYTES_PER_STEP: usize = 16;

/// Why a text is not YAML. The message never quotes the text, which may be a Secret.
#[derive(Debug, Clone, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    pub message: String,
    pub line: usize,
    pub offset: usize,
}

#[derive(Debug)]
pub struct Document<'a> {
    pub root: Node<'a>,
    pub span: Range<usize>,
}

/// The first document of a text, which is all that Helm looks at.
pub fn read_first(text: &str) -> Result<Node<'_>, Error> {
    Ok(Reader::new(text).next_document()?.map_or(Node::Null, |document| document.root))
}

#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

struct Anchored<'a> {
    node: Node<'a>,
    size: Size,
    depth: usize,
}

/// How scalars and keys are taken.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    /// The key whose values are checked, but read as null.
    pub hollow: Option<&'static str>,
    resolver: Option<fn(&str) -> Option<Node<'static>>>,
    keeps_spelling: bool,
}

impl Reading {
    pub fn plain(self, text: Cow<'_, str>) -> Result<Node<'_>, &'static str> {
        if self.keeps_spelling {
            return Ok(Node::Spelled(text, Spelling::Plain));
        }
        let resolved = self.resolver.and_then(|resolver| resolver(&text)).or_else(|| resolve(&text));
        finite(resolved, text)
    }

    /// A scalar that is a string whatever it holds. `mark` is the character that opened it.
    pub fn string(self, text: Cow<'_, str>, mark: u8) -> Node<'_> {
        match mark {
            _ if !self.keeps_spelling => Node::Text(text),
            b'\'' => Node::Spelled(text, Spelling::SingleQuoted),
            b'"' => Node::Spelled(text, Spelling::DoubleQuoted),
            b'|' => Node::Spelled(text, Spelling::Literal),
            _ => Node::Spelled(text, Spelling::Folded),
        }
    }
}

pub struct Reader<'a> {
    text: &'a str,
    /// Made once the shortcut has given up.
    parser: Option<Box<Parser<'a, StrInput<'a>>>>,
    tries_shortcut: bool,
    anchors: HashMap<usize, Anchored<'a>>,
    /// What has been built so far, and the part of it that was copied for aliases.
    built: Size,
    copied: Size,
    kept_nodes: usize,
    deepest: usize,
    /// The end of the last event that stands for text.
    end: usize,
    reading: Reading,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            parser: None,
            tries_shortcut: true,
            anchors: HashMap::default(),
            built: Size::default(),
            copied: Size::default(),
            kept_nodes: 0,
            deepest: 0,
            end: 0,
            reading: Reading::default(),
        }
    }

    /// Checks the value of every key of this name, but reads it as null.
    pub fn hollowing(mut self, key: &'static str) -> Self {
        self.reading.hollow = Some(key);
        self
    }

    /// Gives a function the first say in what each unquoted scalar is.
    pub fn resolving(mut self, resolver: fn(&str) -> Option<Node<'static>>) -> Self {
        self.reading.resolver = Some(resolver);
        self
    }

    /// Leaves it to the caller to say what a scalar without a tag means, and to merge the keys named `<<`.
    pub fn keeping_spelling(mut self) -> Self {
        self.reading.keeps_spelling = true;
        self
    }

    /// For the tests that hold the shortcut against the parser.
    pub fn without_shortcut(self) -> Self {
        Self { tries_shortcut: false, ..self }
    }

    /// About the memory that all that it has read takes.
    pub fn weight(&self) -> usize {
        self.kept_nodes * NODE_BYTES + self.copied.bytes
    }

    pub fn next_document(&mut self) -> Result<Option<Document<'a>>, Error> {
        if std::mem::take(&mut self.tries_shortcut) {
            limits::spend(self.text.len() / SHORTCUT_BYTES_PER_STEP)
                .map_err(|message| self.error(0, &message))?;
            if let Some((only, nodes)) =
                super::shortcut::read(self.text, self.reading, limits::room() / NODE_BYTES)
            {
                limits::spend(2 * nodes).map_err(|message| self.error(0, &message))?;
                (self.text, self.kept_nodes) = ("", nodes);
                return Ok(only);
            }
            limits::spend(self.text.len() / PARSER_BYTES_PER_STEP)
                .map_err(|message| self.error(0, &message))?;
        }
        loop {
            match self.try_event()? {
                None => return Ok(None),
                Some((Event::DocumentStart { .. }, span)) => {
                    let first = self.event()?;
                    let root = self.node(first, 0, true)?;
                    let (_, end) = self.event()?;
                    return Ok(Some(Document { root, span: bytes(span).start..bytes(end).start }));
                }
                _ => {}
            }
        }
    }

    fn event(&mut self) -> Result<(Event<'a>, Span), Error> {
        self.try_event()?.ok_or_else(|| self.error(self.end, "the text ends too soon"))
    }

    fn try_event(&mut self) -> Result<Option<(Event<'a>, Span)>, Error> {
        if self.text.is_empty() {
            return Ok(None);
        }
        let parser = self.parser.get_or_insert_with(|| {
            let options = granit_parser::options! {
                emit_comments: false,
                block_scalar_eof_without_line_feed: true,
                block_scalar_indent_at_least_one: true,
                flow_nesting_limit: limits::NESTING.get(),
                block_nesting_limit: limits::NESTING.get(),
            };
            Box::new(Parser::new_from_str_with_options(self.text, options))
        });
        match parser.next_event() {
            Some(Ok(event)) => Ok(Some(event)),
            Some(Err(error)) => {
                let info = error.info();
                // Some messages end in the offending text.
                let message = match info.find(": ") {
                    Some(colon) if info[colon..].contains(['`', '\'']) => &info[..colon],
                    _ => &info,
                };
                Err(self.error(error.marker().byte_offset().unwrap_or(self.end), message))
            }
            None => Ok(None),
        }
    }

    fn error(&self, offset: usize, message: &str) -> Error {
        let offset = offset.min(self.text.len());
        let line = line_at(self.text.as_bytes(), offset);
        Error { message: message.to_owned(), line, offset }
    }

    fn node(
        &mut self,
        (event, span): (Event<'a>, Span),
        depth: usize,
        keep: bool,
    ) -> Result<Node<'a>, Error> {
        let (span, before) = (bytes(span), self.built);
        let anchor = event.anchor_id().filter(|id| *id != 0);
        let keep = keep || anchor.is_some();
        let outer_deepest = std::mem::replace(&mut self.deepest, depth);
        self.built.nodes += 1;
        self.count_nodes(usize::from(keep), span.start)?;
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                // The parser makes a `~` of a value that is left out.
                let is_left_out = style.is_plain()
                    && (value.is_empty() || (value == "~" && self.text.get(span.clone()) != Some("~")));
                if !is_left_out {
                    self.end = span.end;
                }
                self.built.bytes += value.len();
                let own =
                    self.reading.resolver.filter(|_| style.is_plain()).and_then(|resolver| resolver(&value));
                match own {
                    Some(node) => node,
                    None if self.reading.keeps_spelling && tag.is_none() => {
                        spelled(if is_left_out { "".into() } else { value }, style)
                    }
                    None => scalar(value, style, tag.as_deref())
                        .map_err(|message| self.error(span.start, message))?,
                }
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, &span, depth)?,
            Event::SequenceStart { .. } => self.list(depth, keep)?,
            Event::MappingStart { .. } => self.map(depth, keep)?,
            _ => return Err(self.error(span.start, "a value is missing")),
        };
        if let Some(id) = anchor {
            let size =
                Size { nodes: self.built.nodes - before.nodes, bytes: self.built.bytes - before.bytes };
            self.anchors.insert(id, Anchored { node: node.clone(), size, depth: self.deepest - depth });
            // Anchors within anchors multiply the copies, as aliases do.
            self.charge(size, span.start)?;
        }
        self.deepest = self.deepest.max(outer_deepest);
        Ok(node)
    }

    /// Counts a copy that an anchor or an alias makes.
    fn charge(&mut self, size: Size, offset: usize) -> Result<(), Error> {
        self.copied.nodes += size.nodes;
        self.copied.bytes += size.bytes;
        let what = "what the aliases expand to";
        let copies = limits::ALIAS_NODES
            .check(self.copied.nodes, what)
            .and(limits::ALIAS_BYTES.check(self.copied.bytes, what));
        copies.map_err(|message| self.error(offset, &message))?;
        self.count_nodes(size.nodes, offset)
    }

    fn count_nodes(&mut self, kept: usize, offset: usize) -> Result<(), Error> {
        self.kept_nodes += kept;
        // Whoever keeps the nodes holds their memory. Here they only have to fit, along with what is made of them.
        if 2 * self.weight() > limits::room() {
            limits::tally(2 * self.weight());
        }
        limits::spend(4 + kept).map_err(|message| self.error(offset, &message))
    }

    fn alias(&mut self, id: usize, span: &Range<usize>, depth: usize) -> Result<Node<'a>, Error> {
        let Some(&Anchored { size, depth: height, .. }) = self.anchors.get(&id) else {
            return Err(self.error(span.start, "an anchor holds an alias of itself"));
        };
        self.charge(size, span.start)?;
        self.deepest = depth + height;
        limits::NESTING
            .check(self.deepest, "the nesting of aliases")
            .map_err(|message| self.error(span.start, &message))?;
        self.built.nodes += size.nodes;
        self.built.bytes += size.bytes;
        self.end = span.end;
        Ok(self.anchors[&id].node.clone())
    }

    /// A flow collection ends with its bracket; a block one with its last value.
    fn close(&mut self, span: Span) {
        let span = bytes(span);
        if !span.is_empty() && matches!(self.text.as_bytes().get(span.start), Some(b']' | b'}')) {
            self.end = span.start + 1;
        }
    }

    fn list(&mut self, depth: usize, keep: bool) -> Result<Node<'a>, Error> {
        let mut items = Vec::new();
        loop {
            match self.event()? {
                (Event::SequenceEnd { .. }, span) => {
                    self.close(span);
                    return Ok(Node::List(items));
                }
                event => {
                    let item = self.node(event, depth + 1, keep)?;
                    if keep {
                        items.push(item);
                    }
                }
            }
        }
    }

    fn map(&mut self, depth: usize, keep: bool) -> Result<Node<'a>, Error> {
        let mut entries = Vec::new();
        loop {
            let event = self.event()?;
            let start = bytes(event.1).start;
            let merges = match &event.0 {
                Event::MappingEnd { .. } => {
                    self.close(event.1);
                    return Ok(Node::Map(entries));
                }
                Event::Scalar { value, style, tag, .. } if value == "<<" && !self.reading.keeps_spelling => {
                    tag.as_ref().map_or(style.is_plain(), |tag| tag.suffix() == "merge")
                }
                _ => false,
            };
            let key = key_text(self.node(event, depth + 1, true)?);
            let key =
                key.ok_or_else(|| self.error(start, "a key must be a string, a number or a boolean"))?;
            let hollow = self.reading.hollow == Some(&key);
            let event = self.event()?;
            let value = self.node(event, depth + 1, keep && !hollow)?;
            if merges {
                merge(value, &mut entries)
                    .ok_or_else(|| self.error(start, "`<<` takes a map or a list of maps"))?;
            } else if keep {
                entries.push(Entry {
                    key,
                    value: if hollow { Node::Null } else { value },
                    span: start..self.end,
                });
            }
        }
    }
}

fn spelled(text: Cow<'_, str>, style: ScalarStyle) -> Node<'_> {
    let spelling = match style {
        ScalarStyle::Plain { .. } => Spelling::Plain,
        ScalarStyle::SingleQuoted { .. } => Spelling::SingleQuoted,
        ScalarStyle::DoubleQuoted { .. } => Spelling::DoubleQuoted,
        ScalarStyle::Literal { .. } => Spelling::Literal,
        _ => Spelling::Folded,
    };
    Node::Spelled(text, spelling)
}

fn bytes(span: Span) -> Range<usize> {
    span.byte_range().unwrap_or_default()
}

/// Earlier maps of a list win, so they go in last.
fn merge<'a>(value: Node<'a>, entries: &mut Vec<Entry<'a>>) -> Option<()> {
    let maps = if let Node::List(items) = value { items } else { vec![value] };
    for map in maps.into_iter().rev() {
        let Node::Map(merged) = map else { return None };
        entries.extend(merged);
    }
    Some(())
}

pub(super) fn key_text(key: Node<'_>) -> Option<Cow<'_, str>> {
    Some(match key {
        Node::Text(text) | Node::Spelled(text, _) => text,
        Node::Bool(value) => value.to_string().into(),
        Node::Int(value) => value.to_string().into(),
        // Helm keeps only single precision in a key.
        Node::Float(value) => format_float((value as f32).to_string().parse().ok()?, 6).into(),
        _ => return None,
    })
}

fn scalar<'a>(text: Cow<'a, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Node<'a>, &'static str> {
    let resolved = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        None if style.is_plain() => resolve(&text),
        Some(Some(name)) => match (&*name, resolve(&text)) {
            ("binary", _) => {
                let encoded: Vec<u8> = text.bytes().filter(|byte| !b"\r\n".contains(byte)).collect();
                let decoded =
                    data_encoding::BASE64.decode(&encoded).map_err(|_| "a !!binary value is not base64")?;
                Some(Node::Text(String::from_utf8_lossy(&decoded).into_owned().into()))
            }
            ("float", Some(Node::Int(whole))) => Some(Node::Float(whole as f64)),
            ("null", node @ Some(Node::Null))
            | ("bool", node @ Some(Node::Bool(_)))
            | ("int", node @ Some(Node::Int(_) | Node::Big(_)))
            | ("float", node @ Some(Node::Float(_))) => node,
            ("null" | "bool" | "int" | "float", _) => return Err("a value does not fit its tag"),
            _ => None,
        },
        _ => None,
    };
    finite(resolved, text)
}

fn finite<'a>(resolved: Option<Node<'static>>, text: Cow<'a, str>) -> Result<Node<'a>, &'static str> {
    match resolved {
        Some(Node::Float(value)) if !value.is_finite() => Err("infinity and NaN cannot be written as JSON"),
        Some(node) => Ok(node),
        None => Ok(Node::Text(text)),
    }
}

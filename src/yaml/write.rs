//! Writes YAML in go-yaml's layout. Charts hash this text, so every byte counts.

use std::cmp::Ordering;
use std::fmt::Write;

use either::Either;

use super::scalar::{format_float, needs_quotes, resolve};
use super::{Entry, Node};

const FOLD_COLUMN: usize = 80;
const LONGEST_INSERTION_SORT: usize = 64;
const LONGEST_SIMPLE_KEY: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// `toYaml`: long strings fold, and a list stands level with its key.
    Folded,
    /// `toYamlPretty`: nothing folds, and a list is indented.
    Pretty,
    /// trueup's own output: nothing folds, and a list stands level with its key.
    Plain,
}

/// The text of one document, with its final newline. Keys keep their order.
pub fn write(node: &Node<'_>, layout: Layout) -> String {
    let mut writer = Writer { out: String::new(), column: 0, layout };
    writer.value(node, None, Place::Root);
    writer.end_line();
    writer.out
}

pub fn write_json(value: &serde_json::Value) -> String {
    write(&value.into(), Layout::Plain)
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    AfterKey,
    /// After `-`, `?` or a `:` on its own line, where a collection may start on the same line.
    AfterIndicator,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Single,
    Double,
    Literal,
}

/// How many lines a scalar may be folded over.
#[derive(Clone, Copy, PartialEq)]
enum Lines {
    One,
    Any,
}

struct Writer {
    out: String,
    column: usize,
    layout: Layout,
}

impl Writer {
    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
    }

    fn put_char(&mut self, character: char) {
        self.out.push(character);
        self.column = if is_break(character) { 0 } else { self.column + 1 };
    }

    fn end_line(&mut self) {
        if self.column > 0 {
            self.put_char('\n');
        }
    }

    fn start_line(&mut self, indent: usize) {
        self.end_line();
        self.out.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
    }

    fn start_item(&mut self, indent: usize, same_line: bool) {
        if same_line { self.put(" ") } else { self.start_line(indent) }
    }

    fn value(&mut self, node: &Node<'_>, parent: Option<usize>, place: Place) {
        let inner = parent.map_or(0, |indent| indent + 2);
        match node {
            Node::Map(entries) if !entries.is_empty() => {
                for (index, entry) in entries.iter().enumerate() {
                    self.start_item(inner, index == 0 && place == Place::AfterIndicator);
                    self.entry(entry, inner);
                }
            }
            Node::List(items) if !items.is_empty() => {
                let level = place == Place::AfterKey && self.layout != Layout::Pretty;
                let indent = if level { inner - 2 } else { inner };
                for (index, item) in items.iter().enumerate() {
                    self.start_item(indent, index == 0 && place == Place::AfterIndicator);
                    self.put("-");
                    self.value(item, Some(indent), Place::AfterIndicator);
                }
            }
            _ => {
                if place != Place::Root {
                    self.put(" ");
                }
                self.leaf(node, inner.max(2));
            }
        }
    }

    fn entry(&mut self, entry: &Entry<'_>, indent: usize) {
        if entry.key.len() <= LONGEST_SIMPLE_KEY && !entry.key.contains(is_break) {
            self.text(&entry.key, indent + 2, Lines::One);
            self.put(":");
            self.value(&entry.value, Some(indent), Place::AfterKey);
        } else {
            self.put("? ");
            self.text(&entry.key, indent + 2, Lines::Any);
            self.start_line(indent);
            self.put(":");
            self.value(&entry.value, Some(indent), Place::AfterIndicator);
        }
    }

    fn leaf(&mut self, node: &Node<'_>, indent: usize) {
        match node {
            Node::Null => self.put("null"),
            Node::Bool(value) => self.put(if *value { "true" } else { "false" }),
            Node::Int(value) => self.put(itoa::Buffer::new().format(*value)),
            Node::Big(value) => self.put(itoa::Buffer::new().format(*value)),
            Node::Float(value) if value.is_nan() => self.put(".nan"),
            Node::Float(value) if value.is_infinite() => {
                self.put(if *value < 0.0 { "-.inf" } else { ".inf" })
            }
            Node::Float(value) => self.put(&format_float(*value, 6)),
            Node::Text(text) | Node::Spelled(text, _) => self.text(text, indent, Lines::Any),
            Node::List(_) => self.put("[]"),
            Node::Map(_) => self.put("{}"),
        }
    }

    fn text(&mut self, text: &str, indent: usize, lines: Lines) {
        if is_name(text) {
            self.out.push_str(text);
            self.column += text.len();
            return;
        }
        let folds = lines == Lines::Any && self.layout == Layout::Folded;
        match choose_style(text, self.layout) {
            Style::Plain if !folds || self.column + text.len() <= FOLD_COLUMN => self.put(text),
            Style::Literal => self.literal(text, indent),
            style => self.flow(text, style, indent, folds),
        }
    }

    fn flow(&mut self, text: &str, style: Style, indent: usize, folds: bool) {
        let quote = match style {
            Style::Single => "'",
            Style::Double => "\"",
            _ => "",
        };
        self.put(quote);
        let escapes_all = style == Style::Double && text.starts_with('\u{feff}');
        let mut previous = None;
        for (at, character) in text.char_indices() {
            let rest = &text[at + character.len_utf8()..];
            let may_fold = folds && self.column > FOLD_COLUMN && previous.is_some_and(|last| last != ' ');
            match (style, character) {
                (Style::Double, _) if escapes_all || needs_escape(character) => self.escape(character),
                (Style::Double, ' ') if may_fold && !rest.is_empty() => {
                    self.start_line(indent);
                    self.put(if rest.starts_with(' ') { "\\" } else { "" });
                }
                (_, ' ') if may_fold && !rest.is_empty() && !rest.starts_with(' ') => self.start_line(indent),
                _ => {
                    if self.column == 0 && previous.is_some() && !is_break(character) {
                        self.start_line(indent);
                    }
                    if style == Style::Single && character == '\'' {
                        self.put("'");
                    }
                    self.put_char(character);
                }
            }
            previous = Some(character);
        }
        self.put(quote);
    }

    fn escape(&mut self, character: char) {
        const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
        const NAMES: &[u8] = b"0abtnvfre\"\\N_LP";
        let before = self.out.len();
        let _ = match (NAMED.chars().position(|named| named == character), character as u32) {
            (Some(index), _) => write!(self.out, "\\{}", NAMES[index] as char),
            (None, code @ ..=0xff) => write!(self.out, "\\x{code:02X}"),
            (None, code @ ..=0xffff) => write!(self.out, "\\u{code:04X}"),
            (None, code) => write!(self.out, "\\U{code:08X}"),
        };
        self.column += self.out.len() - before;
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.put(if text.starts_with(|first| first == ' ' || is_break(first)) { "|2" } else { "|" });
        let mut backwards = text.chars().rev().map(is_break);
        self.put(match (backwards.next(), backwards.next()) {
            (Some(true), Some(false)) => "",
            (Some(true), _) => "+",
            _ => "-",
        });
        self.end_line();
        // A search for one byte is far faster than a look at each character.
        let lines = match text.is_ascii() {
            true => Either::Left(text.split_inclusive('\n')),
            false => Either::Right(text.split_inclusive(is_break)),
        };
        for line in lines {
            if !line.starts_with(is_break) {
                self.start_line(indent);
            }
            self.out.push_str(line);
            self.column = usize::from(!line.ends_with(is_break));
        }
    }
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && character != '\u{feff}'
}

fn needs_escape(character: char) -> bool {
    !is_printable(character) || is_break(character) || character == '"' || character == '\\'
}

/// Nearly every key and most values are such names, which need no quotes and cannot fold.
fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| matches!(byte, b'-'..=b'9' | b'A'..=b'Z' | b'_' | b'a'..=b'z'))
        && resolve(text).is_none()
}

fn choose_style(text: &str, layout: Layout) -> Style {
    let (mut multiline, mut space_after_break, mut indicator, mut tab) = (false, false, false, false);
    let mut previous = '\0';
    for character in text.chars() {
        match character {
            '$'..='~' => {}
            '\t' if layout == Layout::Pretty => tab = true,
            _ if !is_printable(character) => return Style::Double,
            // Only YAML 1.1 breaks lines at these, so our own output escapes them.
            '\u{2028}' | '\u{2029}' if layout == Layout::Plain => return Style::Double,
            _ if is_break(character) && previous == ' ' => return Style::Double,
            _ if is_break(character) => multiline = true,
            ' ' => {
                space_after_break |= is_break(previous);
                indicator |= previous == ':';
            }
            '#' => indicator |= previous == ' ',
            _ => {}
        }
        previous = character;
    }
    if multiline && text.contains('\n') {
        return if previous == ' ' { Style::Double } else { Style::Literal };
    }
    if tab
        || space_after_break
        || needs_quotes(text)
        || (layout == Layout::Plain && matches!(text, "<<" | "="))
    {
        return Style::Double;
    }
    let starts_badly = match text.as_bytes() {
        [b'-' | b'?'] | [b'-' | b'?', b' ', ..] | [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => true,
        [first, ..] => b" #,[]{}&*!|>'\"%@`".contains(first),
        [] => true,
    };
    if multiline || indicator || starts_badly || matches!(previous, ' ' | ':') {
        Style::Single
    } else {
        Style::Plain
    }
}

/// Puts entries in go-yaml's order: `a_`, `a2`, `a10`, `aB`.
///
/// That order is not total, which `slice::sort` may punish with a panic, so this is a merge sort of our own.
pub fn sort_keys(entries: &mut Vec<Entry<'_>>, layout: Layout) {
    let in_order =
        |first: &Entry<'_>, second: &Entry<'_>| compare_keys(&first.key, &second.key, layout).is_le();
    if entries.len() <= LONGEST_INSERTION_SORT {
        for next in 1..entries.len() {
            if !in_order(&entries[next - 1], &entries[next]) {
                let place = entries[..next].partition_point(|entry| in_order(entry, &entries[next]));
                entries[place..=next].rotate_right(1);
            }
        }
        return;
    }
    let mut back = entries.split_off(entries.len() / 2);
    sort_keys(entries, layout);
    sort_keys(&mut back, layout);
    let mut back = back.into_iter().peekable();
    for entry in std::mem::take(entries) {
        entries.extend(std::iter::from_fn(|| back.next_if(|other| !in_order(&entry, other))));
        entries.push(entry);
    }
    entries.extend(back);
}

fn compare_keys(left: &str, right: &str, layout: Layout) -> Ordering {
    let mut pairs = left.char_indices().zip(right.chars());
    let Some(((at, ours), theirs)) = pairs.find(|((_, ours), theirs)| ours != theirs) else {
        return left.len().cmp(&right.len());
    };
    let shared_digits = &left[left[..at].trim_end_matches(|last: char| last.is_ascii_digit()).len()..at];
    match (ours.is_alphabetic(), theirs.is_alphabetic()) {
        (true, true) => ours.cmp(&theirs),
        (false, false) => {
            let inside_number =
                (ours == '0' || theirs == '0') && shared_digits.contains(|digit| digit != '0');
            let number = |key: &str| {
                key[at..].bytes().take_while(u8::is_ascii_digit).fold(
                    (i64::from(inside_number), 0),
                    |(sum, count), digit| {
                        (sum.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')), count + 1)
                    },
                )
            };
            number(left).cmp(&number(right)).then(ours.cmp(&theirs))
        }
        // One is a letter. It goes last, except that `toYamlPretty` puts it first after a digit.
        (is_letter, other_is_letter) if layout == Layout::Pretty && !shared_digits.is_empty() => {
            other_is_letter.cmp(&is_letter)
        }
        (is_letter, other_is_letter) => is_letter.cmp(&other_is_letter),
    }
}

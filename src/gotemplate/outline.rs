//! Checks a template's syntax without building anything, and notes where its blocks end.
//!
//! Helm refuses a fault of syntax anywhere in a chart, but most of a chart is switched off and never runs. With an
//! outline, the parser can pass over a block until it is reached. This gives up at a fault and at any rare spelling,
//! and the parser then reads the whole file.

use bstr::ByteSlice;

use super::functions::Vocabulary;
use super::lex::{self, Token, is_space};
use crate::limits;

const DEEPEST: usize = 100;
const MOST_VARIABLES: usize = 256;

/// One arm of an `if`, a `with` or a `range`, or the body of a `define`.
#[derive(Clone, Copy)]
pub struct Extent {
    /// Where the action before it starts.
    opening: u32,
    /// Where the `else` or the `end` after it starts.
    pub closing: u32,
    /// At least the number of variables that it declares.
    pub slots: u32,
}

/// The blocks that hold any action, in the order of the text.
#[derive(Default)]
pub struct Outline(Vec<Extent>);

impl Outline {
    pub fn of(source: &[u8], vocabulary: Vocabulary) -> Option<Self> {
        let mut skimmer = Skimmer {
            source,
            vocabulary,
            at: 0,
            action: 0,
            actions_read: 0,
            extents: Vec::new(),
            variables: Vec::new(),
            slots: 0,
            loops: 0,
            depth: 0,
        };
        limits::spend(source.len() / 16).ok()?;
        let is_whole = skimmer.actions()? == Stop::EndOfFile;
        limits::hold(size_of_val(&skimmer.extents[..])).ok()?;
        is_whole.then_some(Self(skimmer.extents))
    }

    pub fn block_after(&self, action: usize) -> Option<Extent> {
        let found = self.0.binary_search_by_key(&action, |extent| extent.opening as usize);
        found.ok().map(|index| self.0[index])
    }
}

#[derive(PartialEq)]
enum Stop {
    EndOfFile,
    End,
    Else,
}

#[derive(PartialEq)]
enum Operand {
    /// It has no fields, and nothing can be piped into it.
    Constant,
    Other,
}

/// Gives up the outline unless a condition holds.
#[inline(always)]
fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

struct Skimmer<'a> {
    source: &'a [u8],
    vocabulary: Vocabulary,
    at: usize,
    /// Where the current action starts.
    action: usize,
    actions_read: usize,
    extents: Vec<Extent>,
    /// The names in scope, without their `$`.
    variables: Vec<&'a [u8]>,
    slots: u32,
    loops: usize,
    depth: usize,
}

impl<'a> Skimmer<'a> {
    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        &self.source[self.at..]
    }

    #[inline(always)]
    fn skip_space(&mut self) {
        while self.source.get(self.at).is_some_and(|byte| is_space(*byte)) {
            self.at += 1;
        }
    }

    #[inline(always)]
    fn take(&mut self, mark: &[u8]) -> bool {
        let is_there = self.rest().starts_with(mark);
        self.at += if is_there { mark.len() } else { 0 };
        is_there
    }

    #[inline(always)]
    fn word(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let word = &rest[..lex::ascii_word(rest)];
        self.at += word.len();
        word
    }

    /// Takes `}}` or ` -}}`, where the spaces before it have been skipped.
    #[inline(always)]
    fn closes(&mut self) -> bool {
        self.take(b"}}") || (is_space(self.source[self.at - 1]) && self.take(b"-}}"))
    }

    fn close(&mut self) -> Option<()> {
        self.skip_space();
        require(self.closes())
    }

    /// Moves to the first token of the next action, if there is one.
    #[inline(always)]
    fn open_action(&mut self) -> Option<bool> {
        loop {
            let Some(offset) = lex::find_opening(self.rest()) else { return Some(false) };
            self.action = self.at + offset;
            self.at = self.action + 2;
            if matches!(self.rest(), [b'-', next, ..] if is_space(*next)) {
                self.at += 2;
            }
            if !self.take(b"/*") {
                self.skip_space();
                self.actions_read += 1;
                return Some(true);
            }
            self.at += self.rest().find(b"*/")? + 2;
            require(self.take(b"}}") || self.take(b" -}}"))?;
        }
    }

    fn actions(&mut self) -> Option<Stop> {
        while self.open_action()? {
            let start = self.at;
            match self.word() {
                b"end" => return self.close().map(|()| Stop::End),
                b"else" => return Some(Stop::Else),
                keyword @ (b"if" | b"with" | b"range") => self.control(keyword)?,
                b"define" if self.depth == 0 => self.define()?,
                b"template" => {
                    self.name()?;
                    if !self.closes() {
                        require(is_space(self.source[self.at - 1]))?;
                        self.pipeline(1)?;
                    }
                }
                b"break" | b"continue" if self.loops > 0 => self.close()?,
                _ => {
                    self.at = start;
                    self.pipeline(1)?;
                }
            }
        }
        Some(Stop::EndOfFile)
    }

    fn block(&mut self) -> Option<Stop> {
        let (index, opening) = (self.extents.len(), self.action as u32);
        let (outer, slots, actions) = (self.variables.len(), self.slots, self.actions_read);
        self.extents.push(Extent { opening, closing: 0, slots: 0 });
        let stop = self.deeper(Self::actions)?;
        self.variables.truncate(outer);
        if self.actions_read == actions + 1 {
            self.extents.truncate(index);
        } else {
            self.extents[index] = Extent { opening, closing: self.action as u32, slots: self.slots - slots };
        }
        Some(stop)
    }

    #[inline(always)]
    fn deeper<T>(&mut self, inside: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let result = if self.depth < DEEPEST { inside(self) } else { None };
        self.depth -= 1;
        result
    }

    fn name(&mut self) -> Option<()> {
        require(self.take(b" "))?;
        self.skip_space();
        self.quoted()?;
        self.skip_space();
        Some(())
    }

    fn define(&mut self) -> Option<()> {
        self.name()?;
        self.close()?;
        let outer = std::mem::take(&mut self.variables);
        let stop = self.block()?;
        self.variables = outer;
        require(stop == Stop::End)
    }

    fn control(&mut self, keyword: &[u8]) -> Option<()> {
        let (outer, is_loop) = (self.variables.len(), keyword == b"range");
        require(matches!(self.rest(), [b' ' | b'\n' | b'(' | b'.', ..]))?;
        self.skip_space();
        self.pipeline(if is_loop { 2 } else { 1 })?;
        self.loops += usize::from(is_loop);
        let mut stop = self.block()?;
        self.loops -= usize::from(is_loop);
        if stop == Stop::Else {
            self.skip_space();
            stop = match self.word() {
                b"" => self.close().and_then(|()| self.block())?,
                next if next == keyword && !is_loop => {
                    self.deeper(|inner| inner.control(keyword)).map(|()| Stop::End)?
                }
                _ => return None,
            };
        }
        self.variables.truncate(outer);
        require(stop == Stop::End)
    }

    /// The rest of an action, which may set this many variables.
    #[inline(always)]
    fn pipeline(&mut self, most_targets: usize) -> Option<()> {
        if self.rest().first() == Some(&b'$') {
            self.targets(most_targets)?;
        }
        self.commands()?;
        require(self.closes())
    }

    fn targets(&mut self, most: usize) -> Option<()> {
        let (start, outer) = (self.at, self.variables.len());
        for _ in 0..most {
            require(self.take(b"$"))?;
            let name = self.word();
            let end = self.at;
            self.skip_space();
            let is_last = self.take(b":=") || (self.at > end && self.take(b"="));
            if !is_last && !self.take(b",") {
                self.at = start;
                return require(self.variables.len() == outer);
            }
            self.variables.push(name);
            self.slots += 1;
            self.skip_space();
            if is_last {
                return require(self.variables.len() < MOST_VARIABLES);
            }
        }
        None
    }

    /// Up to the `)` or the `}}` that ends them.
    fn commands(&mut self) -> Option<()> {
        let outer = self.depth;
        self.operand()?;
        loop {
            let end = self.at;
            self.skip_space();
            match self.rest() {
                [b')' | b'}', ..] | [b'-', b'}', ..] => break,
                [b'|', ..] => {
                    (self.at, self.depth) = (self.at + 1, self.depth + 1);
                    self.skip_space();
                    require(self.depth < DEEPEST && self.operand()? == Operand::Other)?;
                }
                _ if self.at > end => self.operand().map(drop)?,
                _ => return None,
            }
        }
        self.depth = outer;
        Some(())
    }

    #[inline(always)]
    fn operand(&mut self) -> Option<Operand> {
        match self.rest() {
            [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {}
            [b'.', ..] => {
                self.at += 1;
                return Some(Operand::Constant);
            }
            [b'"', ..] => return self.quoted().map(|()| Operand::Constant),
            [b'$', ..] => {
                self.at += 1;
                let name = self.word();
                require(name.is_empty() || self.variables.iter().rev().any(|known| *known == name))?;
            }
            [b'(', ..] => {
                self.at += 1;
                self.skip_space();
                self.deeper(Self::commands)?;
                require(self.take(b")"))?;
            }
            [b'a'..=b'z', ..] => match self.word() {
                name if self.vocabulary.find(name).is_some() => {}
                b"true" | b"false" | b"nil" => return Some(Operand::Constant),
                _ => return None,
            },
            _ => return self.rarer_constant().map(|()| Operand::Constant),
        }
        while let [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_', name @ ..] = self.rest() {
            self.at += 2 + lex::ascii_word(name);
        }
        Some(Operand::Other)
    }

    fn rarer_constant(&mut self) -> Option<()> {
        let lexeme = lex::next(self.source, self.at).ok()?;
        self.at = lexeme.end;
        match lexeme.token {
            Token::Number => lex::parse_number(&self.source[lexeme.start..lexeme.end]).map(drop),
            Token::Raw => Some(()),
            _ => None,
        }
    }

    fn quoted(&mut self) -> Option<()> {
        let rest = self.rest();
        let inside = rest.strip_prefix(b"\"")?;
        let plain = inside.iter().position(|byte| matches!(byte, b'"' | b'\\' | b'\n'))?;
        if inside[plain] == b'"' {
            self.at += plain + 2;
            return Some(());
        }
        let length = lex::quoted(rest)?;
        self.at += length;
        lex::unquote(&rest[..length]).map(drop)
    }
}

//! Turns a template's text into its syntax tree.

use bstr::ByteSlice;
use foldhash::HashMap;

use super::functions::{Function, Vocabulary};
use super::lex::{self, Lexeme, Number, Token, is_space};
use super::outline::Outline;
use super::syntax::{
    Arguments, Block, Body, Branch, Chain, Deferred, Expr, File, Kind, Loop, Node, Scope, Span,
};
use super::{Error, Frame, Str};
use crate::limits;

/// What the syntax tree takes for each operand, with its share of the nodes around it.
const BYTES_PER_OPERAND: usize = 96;

/// The error names no file. `unknown` are functions that the template may not use.
pub fn parse(source: Str, unknown: &'static [&'static str]) -> Result<File, Error> {
    parse_with(source, unknown, &[])
}

/// Parses a template that may call the functions in `more` beside Helm's.
pub fn parse_with(
    source: Str,
    unknown: &'static [&'static str],
    more: &'static [Function],
) -> Result<File, Error> {
    let vocabulary = Vocabulary { unknown, more };
    let outline = Outline::of(&source, vocabulary).unwrap_or_default();
    let mut parser = Parser::new(&source, vocabulary, &outline);
    match parser.body(None) {
        Ok(main) => Ok(File { main, defines: parser.defines, source, vocabulary, outline }),
        Err(fault) => {
            let frame = Frame { file: None, source: source.clone(), span: fault.start..fault.end };
            Err(Error { message: fault.message, frames: vec![frame] })
        }
    }
}

impl Deferred {
    /// Only a limit can make this fail.
    pub fn parse(&self, file: &File) -> Result<&[Node], String> {
        let mut parser = Parser::new(&file.source, file.vocabulary, &file.outline);
        (parser.at, parser.scope) = (self.start, self.scope.clone());
        let (nodes, _) = parser.nodes().map_err(|fault| fault.message)?;
        Ok(self.nodes.get_or_init(|| nodes))
    }
}

struct Fault {
    message: String,
    start: usize,
    end: usize,
}

type Parsed<T> = Result<T, Box<Fault>>;

fn fault<T>(at: Lexeme, message: impl Into<String>) -> Parsed<T> {
    Err(Box::new(Fault { message: message.into(), start: at.start, end: at.end }))
}

fn span(start: usize, end: usize) -> Span {
    start as u32..end as u32
}

const TOP: Scope = Scope { variables: Vec::new(), slots: 1, loops: 0 };

/// What ended a list of nodes.
enum Stop {
    EndOfFile,
    End(Lexeme),
    Else(Lexeme),
}

struct Parser<'a> {
    source: &'a [u8],
    vocabulary: Vocabulary,
    outline: &'a Outline,
    at: usize,
    /// Where the current action starts.
    action: usize,
    peeked: Option<Lexeme>,
    scope: Scope,
    depth: usize,
    defines: Vec<(Str, Body)>,
    defined_at: HashMap<Str, usize>,
    /// The nodes and the arguments of all lists that are being read, so that each list is allocated once.
    open_nodes: Vec<Node>,
    open_arguments: Vec<Expr>,
}

impl<'a> Parser<'a> {
    fn new(source: &'a [u8], vocabulary: Vocabulary, outline: &'a Outline) -> Self {
        Self {
            source,
            vocabulary,
            outline,
            at: 0,
            action: 0,
            peeked: None,
            scope: TOP,
            depth: 0,
            defines: Vec::new(),
            defined_at: HashMap::default(),
            open_nodes: Vec::new(),
            open_arguments: Vec::new(),
        }
    }

    /// The slot of each variable of this name, from the innermost outwards.
    fn declarations(&self, name: &[u8]) -> impl Iterator<Item = Option<usize>> {
        // If this exhausts the budget, the check at the next operand fails.
        let _ = limits::spend(self.scope.variables.len() / 16);
        let is_named = move |known: &Span| self.source[known.start as usize..known.end as usize] == *name;
        let declared = self.scope.variables.iter().rev().filter(move |(known, _)| is_named(known));
        declared.map(|(_, slot)| *slot).chain((name == b"$").then_some(Some(0)))
    }

    fn declare(&mut self, name: Lexeme) -> usize {
        self.scope.variables.push((span(name.start, name.end), Some(self.scope.slots)));
        self.scope.slots += 1;
        self.scope.slots - 1
    }

    fn text(&self, lexeme: Lexeme) -> &'a [u8] {
        &self.source[lexeme.start..lexeme.end]
    }

    #[inline(always)]
    fn peek(&mut self) -> Parsed<Lexeme> {
        match self.peeked {
            Some(lexeme) => Ok(lexeme),
            None => self.lex(),
        }
    }

    fn lex(&mut self) -> Parsed<Lexeme> {
        let lexeme = lex::next(self.source, self.at).map_err(|(at, message)| {
            let start = if at == self.source.len() { self.action } else { at };
            Box::new(Fault { message: message.to_owned(), start, end: start + 1 })
        })?;
        self.peeked = Some(lexeme);
        Ok(lexeme)
    }

    #[inline(always)]
    fn next(&mut self) -> Parsed<Lexeme> {
        let lexeme = self.peek()?;
        self.peeked = None;
        self.at = lexeme.end;
        Ok(lexeme)
    }

    fn close(&mut self) -> Parsed<()> {
        let lexeme = self.next()?;
        let Token::Close { trims } = lexeme.token else { return fault(lexeme, "expected `}}`") };
        if trims {
            self.skip_space();
        }
        Ok(())
    }

    fn skip_space(&mut self) {
        self.at += self.source[self.at..].iter().take_while(|byte| is_space(**byte)).count();
    }

    fn deeper(&mut self, at: Lexeme) -> Parsed<()> {
        self.depth += 1;
        limits::NESTING.check(self.depth, "the nesting").or_else(|message| fault(at, message))
    }

    /// The file's own body, or that of the `define` or `block` at `opening`.
    fn body(&mut self, opening: Option<Lexeme>) -> Parsed<Body> {
        let outer = std::mem::replace(&mut self.scope, TOP);
        let (nodes, stop) = match opening {
            Some(_) => self.block()?,
            None => self.nodes().map(|(nodes, stop)| (Block::Parsed(nodes), stop))?,
        };
        match (stop, opening) {
            (Stop::EndOfFile, None) | (Stop::End(_), Some(_)) => {}
            (Stop::EndOfFile, Some(opening)) => return fault(opening, "this has no `end`"),
            (Stop::End(at), None) => return fault(at, "unexpected `end`"),
            (Stop::Else(at), _) => return fault(at, "unexpected `else`"),
        }
        let is_white = |node: &Node| {
            let Node::Text(text) = node else { return false };
            self.source[text.start as usize..text.end as usize].trim_with(char::is_whitespace).is_empty()
        };
        let is_blank = matches!(&nodes, Block::Parsed(nodes) if nodes.iter().all(is_white));
        Ok(Body { nodes, is_blank, slots: std::mem::replace(&mut self.scope, outer).slots })
    }

    /// What follows the current action, up to its `else` or `end`.
    fn block(&mut self) -> Parsed<(Block, Stop)> {
        let Some(extent) = self.outline.block_after(self.action) else {
            return self.nodes().map(|(nodes, stop)| (Block::Parsed(nodes), stop));
        };
        let deferred = Deferred { start: self.at, scope: self.scope.clone(), nodes: Default::default() };
        limits::tally(size_of::<Deferred>() + size_of_val(&deferred.scope.variables[..]));
        self.scope.slots += extent.slots as usize;
        self.at = extent.closing as usize;
        self.nodes().map(|(_, stop)| (Block::Deferred(Box::new(deferred)), stop))
    }

    fn nodes(&mut self) -> Parsed<(Vec<Node>, Stop)> {
        let outer = self.open_nodes.len();
        while self.open_action()? {
            let first = self.peek()?;
            let keyword = if first.token == Token::Word { self.text(first) } else { b"" };
            if !matches!(
                keyword,
                b"end"
                    | b"else"
                    | b"if"
                    | b"with"
                    | b"range"
                    | b"define"
                    | b"block"
                    | b"template"
                    | b"break"
                    | b"continue"
            ) {
                let pipeline = self.pipeline()?;
                self.close()?;
                self.open_nodes.push(if matches!(pipeline.kind, Kind::Assign(..)) {
                    Node::Silent(pipeline)
                } else {
                    Node::Print(pipeline)
                });
                continue;
            }
            self.next()?;
            self.deeper(first)?;
            let stop = self.keyword(first)?;
            self.depth -= 1;
            if let Some(stop) = stop {
                return Ok((self.open_nodes.drain(outer..).collect(), stop));
            }
        }
        Ok((self.open_nodes.drain(outer..).collect(), Stop::EndOfFile))
    }

    fn keyword(&mut self, at: Lexeme) -> Parsed<Option<Stop>> {
        match self.text(at) {
            b"end" => return self.close().map(|()| Some(Stop::End(at))),
            b"else" => return Ok(Some(Stop::Else(at))),
            b"if" | b"with" => self.branch(at).map(|node| self.open_nodes.push(node))?,
            b"range" => self.range(at).map(|node| self.open_nodes.push(node))?,
            b"define" if self.depth > 1 => return fault(at, "`define` cannot stand inside another block"),
            b"define" => {
                let name = self.template_name()?;
                self.close()?;
                self.define(name, at)?;
            }
            b"template" | b"block" => {
                let (name, is_block) = (self.template_name()?, self.text(at) == b"block");
                let has_data = is_block || !matches!(self.peek()?.token, Token::Close { .. });
                let data = if has_data { Some(Box::new(self.pipeline()?)) } else { None };
                self.open_nodes.push(Node::Template {
                    name: name.clone(),
                    data,
                    span: span(at.start, self.at),
                });
                self.close()?;
                if is_block {
                    self.define(name, at)?;
                }
            }
            _ if self.scope.loops == 0 => return fault(at, "this must stand inside a `range`"),
            jump => {
                self.close()?;
                self.open_nodes.push(if jump == b"break" { Node::Break } else { Node::Continue });
            }
        }
        Ok(None)
    }

    /// Takes text and comments up to the inside of the next action, if there is one.
    fn open_action(&mut self) -> Parsed<bool> {
        loop {
            let opening = lex::find_opening(&self.source[self.at..]).map(|offset| self.at + offset);
            let mut end = opening.unwrap_or(self.source.len());
            let trims = matches!(&self.source[end..], [_, _, b'-', next, ..] if is_space(*next));
            if trims {
                end -= self.source[self.at..end].iter().rev().take_while(|byte| is_space(**byte)).count();
            }
            if end > self.at {
                self.open_nodes.push(Node::Text(span(self.at, end)));
            }
            let Some(opening) = opening else { return Ok(false) };
            self.action = opening;
            self.at = opening + if trims { 4 } else { 2 };
            if !self.source[self.at..].starts_with(b"/*") {
                return Ok(true);
            }
            self.comment()?;
        }
    }

    fn comment(&mut self) -> Parsed<()> {
        let at = Lexeme { token: Token::LeftParen, start: self.action, end: self.at + 2, after_space: false };
        let Some(length) = self.source[at.end..].find(b"*/") else { return fault(at, "unclosed comment") };
        self.at = at.end + length + 2;
        match &self.source[self.at..] {
            [b'}', b'}', ..] => self.at += 2,
            [space, b'-', b'}', b'}', ..] if is_space(*space) => {
                self.at += 4;
                self.skip_space();
            }
            _ => return fault(at, "a comment must end right before `}}`"),
        }
        Ok(())
    }

    fn template_name(&mut self) -> Parsed<Str> {
        let lexeme = self.next()?;
        match lexeme.token {
            Token::Quoted | Token::Raw => self.string(lexeme),
            _ => fault(lexeme, "expected a template's name in quotes"),
        }
    }

    fn define(&mut self, name: Str, at: Lexeme) -> Parsed<()> {
        let body = self.body(Some(at))?;
        let index = *self.defined_at.entry(name.clone()).or_insert(self.defines.len());
        match self.defines.get_mut(index) {
            None => self.defines.push((name, body)),
            Some((_, earlier)) if earlier.is_blank => *earlier = body,
            Some(_) if body.is_blank => {}
            Some(_) => return fault(at, format!("template {name:?} is defined twice in this file")),
        }
        Ok(())
    }

    fn branch(&mut self, keyword: Lexeme) -> Parsed<Node> {
        let outer = self.scope.variables.len();
        let condition = self.pipeline()?;
        self.close()?;
        let (then, otherwise) = self.arms(keyword)?;
        self.scope.variables.truncate(outer);
        Ok(Node::Branch(Box::new(Branch {
            condition,
            sets_dot: self.text(keyword) == b"with",
            then,
            otherwise,
        })))
    }

    fn range(&mut self, keyword: Lexeme) -> Parsed<Node> {
        let outer = self.scope.variables.len();
        let (names, declares) = self.targets(2)?;
        let mut over = self.commands()?;
        let slots = self.bind(&names, declares, &mut over);
        self.close()?;
        let (body, otherwise) = self.arms(keyword)?;
        self.scope.variables.truncate(outer);
        let key = (slots.len() == 2).then(|| slots[0]);
        Ok(Node::Range(Box::new(Loop { over, key, item: slots.last().copied(), body, otherwise })))
    }

    /// The blocks before and after the `else` of an `if`, a `with` or a `range`.
    fn arms(&mut self, keyword: Lexeme) -> Parsed<(Block, Block)> {
        let is_loop = self.text(keyword) == b"range";
        let outer = self.scope.variables.len();
        self.scope.loops += usize::from(is_loop);
        let (first, stop) = self.block()?;
        self.scope.loops -= usize::from(is_loop);
        self.scope.variables[outer..].iter_mut().for_each(|(_, slot)| *slot = None);
        match stop {
            Stop::End(_) => return Ok((first, Block::Parsed(Vec::new()))),
            Stop::EndOfFile => return fault(keyword, "this has no `end`"),
            Stop::Else(_) => {}
        }
        let next = self.peek()?;
        if !is_loop && self.text(next) == self.text(keyword) {
            self.next()?;
            self.deeper(next)?;
            let chained = self.branch(next)?;
            self.depth -= 1;
            return Ok((first, Block::Parsed(vec![chained])));
        }
        self.close()?;
        match self.block()? {
            (second, Stop::End(_)) => Ok((first, second)),
            (_, Stop::Else(at)) => fault(at, "a second `else`"),
            (_, Stop::EndOfFile) => fault(keyword, "this has no `end`"),
        }
    }

    /// The variables before `:=` or `=`, and whether they are declared.
    fn targets(&mut self, most: usize) -> Parsed<(Vec<Lexeme>, bool)> {
        let mut names = Vec::new();
        loop {
            let variable = self.peek()?;
            let sign = if variable.token == Token::Variable
                && let Ok(sign) = lex::next(self.source, variable.end)
                && matches!(sign.token, Token::Declare | Token::Assign | Token::Comma)
            {
                sign
            } else if names.is_empty() {
                return Ok((names, false));
            } else {
                return fault(variable, "expected a variable and `:=`");
            };
            names.push(variable);
            self.scope.variables.push((span(variable.start, variable.end), None));
            (self.at, self.peeked) = (sign.end, None);
            if sign.token != Token::Comma {
                return Ok((names, sign.token == Token::Declare));
            }
            if names.len() == most {
                return fault(sign, "too many variables");
            }
        }
    }

    fn bind(&mut self, names: &[Lexeme], declares: bool, value: &mut Expr) -> Vec<usize> {
        let slot = |name: &Lexeme| {
            if !declares {
                if let Some(slot) = self.declarations(self.text(*name)).flatten().next() {
                    return slot;
                }
                value.kind = Kind::Invalid("assignment to a variable that was never declared with `:=`");
            }
            self.declare(*name)
        };
        names.iter().map(slot).collect()
    }

    fn pipeline(&mut self) -> Parsed<Expr> {
        if self.peek()?.token != Token::Variable {
            return self.commands();
        }
        let (names, declares) = self.targets(1)?;
        let mut value = self.commands()?;
        Ok(match self.bind(&names, declares, &mut value)[..] {
            [slot] => Expr { span: value.span.clone(), kind: Kind::Assign(slot, Box::new(value)) },
            _ => value,
        })
    }

    fn commands(&mut self) -> Parsed<Expr> {
        let outer = self.depth;
        let mut value = self.command(None)?;
        while self.peek()?.token == Token::Pipe {
            let pipe = self.next()?;
            if matches!(self.peek()?.token, Token::Close { .. } | Token::RightParen) {
                break;
            }
            self.deeper(pipe)?;
            value = self.command(Some(value))?;
        }
        self.depth = outer;
        Ok(value)
    }

    fn command(&mut self, piped: Option<Expr>) -> Parsed<Expr> {
        let first = self.peek()?;
        let head = self.operand()?;
        let (outer, is_piped) = (self.open_arguments.len(), piped.is_some());
        loop {
            let next = self.peek()?;
            match next.token {
                Token::Close { .. } | Token::RightParen | Token::Pipe => break,
                _ if !next.after_space => return fault(next, "expected a space before this"),
                _ => self.operand().map(|operand| self.open_arguments.push(operand))?,
            }
        }
        if self.open_arguments.len() == outer && !is_piped && !matches!(head.kind, Kind::Nil) {
            return Ok(head);
        }
        let arguments =
            Arguments { list: self.open_arguments.drain(outer..).chain(piped).collect(), piped: is_piped };
        let whole = span(first.start, self.at);
        let kind = match head.kind {
            Kind::Nil | Kind::Bool(_) | Kind::Int(_) | Kind::Float(_) | Kind::Text(_) | Kind::Dot
                if arguments.piped =>
            {
                return fault(first, "only a function can follow `|`");
            }
            Kind::Nil => Kind::Invalid("nil is not a command"),
            Kind::Call(function, _) => Kind::Call(function, arguments),
            Kind::Chain(chain) => Kind::Chain(Box::new(Chain { arguments, ..*chain })),
            Kind::Fields { variable, path } => {
                let base = Expr { span: head.span, kind: variable.map_or(Kind::Dot, Kind::Variable) };
                Kind::Chain(Box::new(Chain { base, path, arguments }))
            }
            _ => Kind::Invalid("this is not a function, so it takes no arguments"),
        };
        Ok(Expr { span: whole, kind })
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let first = self.next()?;
        limits::hold(BYTES_PER_OPERAND).or_else(|message| fault(first, message))?;
        let term = Expr { kind: self.term(first)?, span: span(first.start, self.at) };
        let next = self.peek()?;
        if next.token != Token::Fields || next.after_space {
            return Ok(term);
        }
        self.next()?;
        let path = span(next.start, next.end);
        let kind = match term.kind {
            Kind::Variable(slot) => Kind::Fields { variable: Some(slot), path },
            Kind::Group(_) | Kind::Call(..) | Kind::Invalid(_) => {
                Kind::Chain(Box::new(Chain { base: term, path, arguments: Arguments::default() }))
            }
            _ => return fault(next, "a constant has no fields"),
        };
        Ok(Expr { span: span(first.start, next.end), kind })
    }

    fn term(&mut self, lexeme: Lexeme) -> Parsed<Kind> {
        let text = self.text(lexeme);
        Ok(match lexeme.token {
            Token::Dot => Kind::Dot,
            Token::Fields => Kind::Fields { variable: None, path: span(lexeme.start, lexeme.end) },
            Token::Quoted | Token::Raw => Kind::Text(self.string(lexeme)?),
            Token::Variable => match self.declarations(text).flatten().next() {
                Some(slot) => Kind::Variable(slot),
                None if self.declarations(text).next().is_some() => Kind::Invalid("undefined variable"),
                None => return fault(lexeme, format!("undefined variable {}", text.as_bstr())),
            },
            Token::Word => match (text, self.vocabulary.find(text)) {
                (_, Some(function)) => Kind::Call(function, Arguments::default()),
                (b"nil", _) => Kind::Nil,
                (b"true" | b"false", _) => Kind::Bool(text == b"true"),
                _ => return fault(lexeme, format!("function {:?} is not defined", text.as_bstr())),
            },
            Token::Number => match lex::parse_number(text) {
                Some(Number::Int(value)) => Kind::Int(value),
                Some(Number::Float(value)) => Kind::Float(value),
                Some(Number::Overflow) => Kind::Invalid("this number overflows an int"),
                None => return fault(lexeme, "bad number"),
            },
            Token::Character => match lex::unquote(text).map(|bytes| (bstr::decode_utf8(&bytes), bytes)) {
                Some((_, bytes)) if bytes.len() == 1 => Kind::Int(bytes[0].into()),
                Some(((Some(character), size), bytes)) if size == bytes.len() => Kind::Int(character as i64),
                _ => return fault(lexeme, "bad character constant"),
            },
            Token::LeftParen => {
                self.deeper(lexeme)?;
                let inner = self.pipeline()?;
                self.depth -= 1;
                if self.next()?.token != Token::RightParen {
                    return fault(lexeme, "this `(` is never closed");
                }
                Kind::Group(Box::new(inner))
            }
            _ => return fault(lexeme, "expected a value"),
        })
    }

    fn string(&self, lexeme: Lexeme) -> Parsed<Str> {
        let literal = self.text(lexeme);
        let inner = &literal[1..literal.len() - 1];
        match lexeme.token {
            Token::Raw if !inner.contains(&b'\r') => Ok(inner.into()),
            Token::Raw => Ok(inner.replace(b"\r", b"").into()),
            _ if inner.iter().all(|byte| *byte != b'\\') => Ok(inner.into()),
            _ => lex::unquote(literal)
                .map_or_else(|| fault(lexeme, "bad escape in a string"), |bytes| Ok(bytes.into())),
        }
    }
}

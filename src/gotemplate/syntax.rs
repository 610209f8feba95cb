//! A parsed template. Functions and variables are already resolved, and threads can share it.

use std::ops::Range;
use std::sync::OnceLock;

use super::Str;
use super::functions::{Function, Vocabulary};
use super::outline::Outline;

/// A byte range of the file's source.
pub type Span = Range<u32>;

/// One file: its own body, and the templates that it defines.
pub struct File {
    pub source: Str,
    pub(super) vocabulary: Vocabulary,
    pub(super) outline: Outline,
    pub(super) main: Body,
    pub(super) defines: Vec<(Str, Body)>,
}

impl File {
    pub fn defined_names(&self) -> impl Iterator<Item = &Str> {
        self.defines.iter().map(|(name, _)| name)
    }
}

pub struct Body {
    pub nodes: Block,
    /// How many variables it declares, `$` included.
    pub slots: usize,
    /// A body of only white space does not replace an earlier one of its name.
    pub is_blank: bool,
}

pub enum Block {
    Parsed(Vec<Node>),
    Deferred(Box<Deferred>),
}

/// A block whose syntax is sound, and which is parsed when it is first reached.
pub struct Deferred {
    pub start: usize,
    pub scope: Scope,
    pub nodes: OnceLock<Vec<Node>>,
}

/// What the parser knows of the blocks around a place.
#[derive(Clone)]
pub struct Scope {
    /// Beside `$`. A name without a slot is one that Go's parser accepts, though it has no value when it is reached.
    pub variables: Vec<(Span, Option<usize>)>,
    pub slots: usize,
    pub loops: usize,
}

pub enum Node {
    Text(Span),
    Print(Expr),
    /// An action that only declares or assigns.
    Silent(Expr),
    Branch(Box<Branch>),
    Range(Box<Loop>),
    Template {
        name: Str,
        data: Option<Box<Expr>>,
        span: Span,
    },
    Break,
    Continue,
}

/// `if` or `with`.
pub struct Branch {
    pub condition: Expr,
    pub sets_dot: bool,
    pub then: Block,
    pub otherwise: Block,
}

pub struct Loop {
    pub over: Expr,
    pub key: Option<usize>,
    pub item: Option<usize>,
    pub body: Block,
    pub otherwise: Block,
}

pub struct Expr {
    pub span: Span,
    pub kind: Kind,
}

pub enum Kind {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Str),
    Dot,
    Variable(usize),
    /// The fields `.a.b` of a variable, or of dot.
    Fields {
        variable: Option<usize>,
        path: Span,
    },
    /// Fields of any other value, or a method with arguments.
    Chain(Box<Chain>),
    Call(&'static Function, Arguments),
    /// A pipeline in parentheses.
    Group(Box<Expr>),
    Assign(usize, Box<Expr>),
    /// A mistake that Go reports only if it is reached.
    Invalid(&'static str),
}

pub struct Chain {
    pub base: Expr,
    pub path: Span,
    pub arguments: Arguments,
}

#[derive(Default)]
pub struct Arguments {
    pub list: Box<[Expr]>,
    /// The last one came through a pipe, so it is evaluated first.
    pub piped: bool,
}

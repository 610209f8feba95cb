//! The functions of Go, Sprig and Helm, one table a topic.

mod builtin;
mod casing;
mod crypto;
mod dates;
mod dicts;
mod encoding;
mod lists;
mod logic;
mod numbers;
mod paths;
mod patterns;
mod regex;
mod strings;
mod time_layout;
mod toml;
mod urls;
mod versions;

use std::sync::LazyLock;

use bstr::ByteSlice;
use foldhash::HashMap;

pub use crypto::{Alphabet, certificate_value, leaf as leaf_request, uuid_text};
pub use dates::time_value;
pub use encoding::yaml_or_empty;
pub use paths::clean as clean_path;
pub use patterns::Patterns;
pub use regex::Regex;

use super::{Call, Context, IntType, Map, Record, Str, Value, types};
use crate::limits;

/// What the host keeps of a call that it observes, and of one that generates a value.
const OBSERVED_BYTES: usize = 192;
const GENERATED_BYTES: usize = 2048;

pub type Outcome = Result<Value, String>;
type Native = fn(&mut Context<'_>, Args<'_>) -> Outcome;

pub struct Function {
    pub name: &'static str,
    /// A letter for each parameter: `a`ny, `s`tring, `i`nt, `u`int32, `f`loat64, `b`ool, `m`ap, `l`ist,
    /// `t`ime, `c`ertificate, `v`ersion. A final `*` repeats the last one any number of times.
    signature: &'static str,
    pub(super) action: Action,
    pace: Pace,
}

/// The steps that a function takes for each KiB of the strings that it is given.
#[derive(Clone, Copy)]
pub enum Pace {
    Passing = 1,
    Searching = 8,
    ByByte = 64,
    ByCharacter = 512,
    /// It makes a value of every few bytes.
    Parsing = 4096,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Computes from the content of its arguments, so the host gets to observe it.
    Reads(Native),
    /// Only moves its arguments, or looks at their type or whether they are empty.
    Moves(Native),
    /// Gives a different result on each run.
    Generates(Native),
    /// `and` and `or`: the first argument of this truth is the result, and the rest is not evaluated.
    StopAt(bool),
    Include,
    Tpl,
}

pub const fn reads(name: &'static str, signature: &'static str, native: Native) -> Function {
    Function { name, signature, action: Action::Reads(native), pace: Pace::Searching }
}

pub const fn moves(name: &'static str, signature: &'static str, native: Native) -> Function {
    Function { name, signature, action: Action::Moves(native), pace: Pace::Passing }
}

const fn generates(name: &'static str, signature: &'static str, native: Native) -> Function {
    Function { name, signature, action: Action::Generates(native), pace: Pace::ByCharacter }
}

const fn special(name: &'static str, signature: &'static str, action: Action) -> Function {
    Function { name, signature, action, pace: Pace::Passing }
}

static TABLES: [&[Function]; 15] = [
    builtin::TABLE,
    casing::TABLE,
    crypto::TABLE,
    dates::TABLE,
    dicts::TABLE,
    encoding::TABLE,
    lists::TABLE,
    logic::TABLE,
    numbers::TABLE,
    paths::TABLE,
    patterns::TABLE,
    strings::TABLE,
    toml::TABLE,
    urls::TABLE,
    versions::TABLE,
];

/// Other names of a function. A `must` variant that is not here differs in how it fails.
const ALIASES: &[(&str, &[&str])] = &[
    ("append", &["push", "mustAppend", "mustPush"]),
    ("base", &["osBase"]),
    ("chunk", &["mustChunk"]),
    ("clean", &["osClean"]),
    ("compact", &["mustCompact"]),
    ("dateInZone", &["date_in_zone"]),
    ("dateModify", &["date_modify"]),
    ("deepCopy", &["mustDeepCopy"]),
    ("dir", &["osDir"]),
    ("ext", &["osExt"]),
    ("first", &["mustFirst"]),
    ("has", &["mustHas"]),
    ("initial", &["mustInitial"]),
    ("isAbs", &["osIsAbs"]),
    ("last", &["mustLast"]),
    ("list", &["tuple"]),
    ("max", &["biggest"]),
    ("merge", &["mustMerge"]),
    ("mergeOverwrite", &["mustMergeOverwrite"]),
    ("mustDateModify", &["must_date_modify"]),
    ("prepend", &["mustPrepend"]),
    ("regexFind", &["mustRegexFind"]),
    ("regexFindAll", &["mustRegexFindAll"]),
    ("regexReplaceAll", &["mustRegexReplaceAll"]),
    ("regexReplaceAllLiteral", &["mustRegexReplaceAllLiteral"]),
    ("regexSplit", &["mustRegexSplit"]),
    ("rest", &["mustRest"]),
    ("reverse", &["mustReverse"]),
    ("slice", &["mustSlice"]),
    ("toRawJson", &["mustToRawJson"]),
    ("trimAll", &["trimall"]),
    ("uniq", &["mustUniq"]),
    ("without", &["mustWithout"]),
];

static BY_NAME: LazyLock<HashMap<&'static [u8], &'static Function>> = LazyLock::new(|| {
    let functions = TABLES.iter().copied().flatten();
    let mut by_name = HashMap::with_capacity_and_hasher(400, Default::default());
    by_name.extend(functions.map(|function| (function.name.as_bytes(), function)));
    for (name, aliases) in ALIASES {
        let function = by_name[name.as_bytes()];
        by_name.extend(aliases.iter().map(|alias| (alias.as_bytes(), function)));
    }
    by_name
});

pub fn find(name: &[u8]) -> Option<&'static Function> {
    BY_NAME.get(name).copied()
}

/// The functions that one program's templates may call.
#[derive(Clone, Copy)]
pub(super) struct Vocabulary {
    pub unknown: &'static [&'static str],
    pub more: &'static [Function],
}

impl Vocabulary {
    #[inline]
    pub fn find(self, name: &[u8]) -> Option<&'static Function> {
        let usual = find(name).filter(|function| !self.unknown.contains(&function.name));
        usual.or_else(|| self.more.iter().find(|function| function.name.as_bytes() == name))
    }
}

/// Every name that a template can call, sorted.
pub fn names() -> Vec<String> {
    let mut names: Vec<String> = BY_NAME.keys().map(|name| name.to_str_lossy().into_owned()).collect();
    names.sort();
    names
}

impl Function {
    const fn at(self, pace: Pace) -> Self {
        Self { pace, ..self }
    }

    fn parameter(&self, index: usize) -> Option<u8> {
        match self.signature.as_bytes() {
            [fixed @ .., repeated, b'*'] => Some(*fixed.get(index).unwrap_or(repeated)),
            fixed => fixed.get(index).copied(),
        }
    }

    /// A number written in the template takes the type of its parameter.
    pub fn fit_constant(&self, index: usize, constant: Value) -> Value {
        match (self.parameter(index), constant) {
            (Some(b'i' | b'u'), Value::Float(number)) if number.fract() == 0.0 => Value::int(number as i64),
            (Some(b'f'), Value::Int(number, _)) => Value::Float(number as f64),
            (_, constant) => constant,
        }
    }

    pub(super) fn check(&self, arguments: &[Value]) -> Result<(), String> {
        let repeats = self.signature.ends_with('*');
        let least = self.signature.len() - if repeats { 2 } else { 0 };
        if arguments.len() < least || (!repeats && arguments.len() > least) {
            let more = if repeats { " or more" } else { "" };
            return Err(format!("{} takes {least}{more} arguments, and got {}", self.name, arguments.len()));
        }
        for (index, value) in arguments.iter().enumerate() {
            let is = |of| value.go_type().is_some_and(|actual| actual.is(of));
            let (fits, expected) = match self.parameter(index) {
                Some(b's') => (matches!(value, Value::Str(_)), "string"),
                Some(b'i') => (matches!(value, Value::Int(_, IntType::Int)), "int"),
                Some(b'u') => (matches!(value, Value::Int(0.., IntType::Int)), "uint32"),
                Some(b'f') => (matches!(value, Value::Float(_)), "float64"),
                Some(b'b') => (matches!(value, Value::Bool(_)), "bool"),
                Some(b'm') => (matches!(value, Value::Missing) || holds_anything(value), "map"),
                Some(b'l') => (matches!(value, Value::Missing) || is(&types::LIST), "[]interface {}"),
                Some(b't') => (is(&dates::TIME), "time"),
                Some(b'c') => (is(&types::CERTIFICATE), "certificate"),
                Some(b'v') => (is(&versions::VERSION), "version"),
                _ => continue,
            };
            if !fits {
                let (number, actual) = (index + 1, value.type_name());
                return Err(format!(
                    "wrong type for argument {number} of {}: expected {expected}, got {actual}",
                    self.name
                ));
            }
        }
        Ok(())
    }

    pub fn call(&'static self, context: &mut Context<'_>, arguments: &[Value]) -> Outcome {
        self.check(arguments)?;
        let bytes: usize = arguments.iter().filter_map(Value::as_str).map(|text| text.len()).sum();
        limits::spend(bytes.saturating_mul(self.pace as usize) / 1024)?;
        let result = match self.action {
            Action::Moves(native) => native(context, Args(arguments))?,
            Action::Reads(native) => {
                let result = native(context, Args(arguments))?;
                context.report_reads();
                if context.host.is_observing() {
                    limits::tally(OBSERVED_BYTES);
                }
                context.host.observe(self, arguments, &result);
                result
            }
            Action::Generates(native) => {
                context.generated += 1;
                limits::hold(GENERATED_BYTES)?;
                match context.host.generate(&Call { function: self, arguments, stack: &context.stack })? {
                    Some(stand_in) => stand_in,
                    None => native(context, Args(arguments))?,
                }
            }
            Action::StopAt(_) => arguments[arguments.len() - 1].clone(),
            Action::Include | Action::Tpl => return Err(format!("{} works only in a template", self.name)),
        };
        if let Value::Str(text) = &result {
            super::context::check_size(text.len())?;
        }
        limits::check().map(|()| result)
    }
}

/// Whether Go would take this for a `map[string]interface {}`.
fn holds_anything(value: &Value) -> bool {
    value.kind() == "map"
        && value.go_type().is_some_and(|of| of.is(&types::MAP) || of.name.ends_with(".Values"))
}

/// Arguments that have been checked against the signature.
#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [Value]);

impl<'a> Args<'a> {
    pub fn str(self, index: usize) -> &'a [u8] {
        self.0[index].as_str().map_or(&[], |text| text)
    }

    pub fn text(self, index: usize) -> std::borrow::Cow<'a, str> {
        self.str(index).to_str_lossy()
    }

    fn key(self, index: usize) -> Str {
        self.0[index].as_str().cloned().unwrap_or_default()
    }

    pub fn int(self, index: usize) -> i64 {
        if let Value::Int(number, _) = self.0[index] { number } else { 0 }
    }

    /// A nil map reads as an empty one.
    pub fn map(self, index: usize) -> Map {
        self.0[index].as_map().cloned().unwrap_or_default()
    }

    fn record(self, index: usize) -> Result<&'a Record, String> {
        self.0[index].as_record().ok_or_else(|| "expected a struct".to_owned())
    }

    /// A parameter of any type that must turn out to be a list.
    fn list(self, index: usize) -> Result<&'a [Value], String> {
        self.0[index].as_list().ok_or_else(|| format!("expected a list, got {}", self.0[index].type_name()))
    }

    fn from(self, index: usize) -> &'a [Value] {
        &self.0[index..]
    }
}

impl std::ops::Index<usize> for Args<'_> {
    type Output = Value;

    fn index(&self, index: usize) -> &Value {
        &self.0[index]
    }
}

//! Go's `text/template`, with the functions that Helm gives it.

mod bytes;
mod context;
mod convert;
mod entries;
mod error;
mod exec;
mod format;
pub mod functions;
mod journal;
mod lex;
mod list;
mod map;
mod memo;
mod outline;
mod output;
mod parse;
mod reach;
mod string;
mod syntax;
mod templates;
mod value;

pub use bytes::Bytes;
pub use context::{Call, Context, Host, MissingKey};
pub use convert::{to_json_tree, to_json_value};
pub use error::{Error, Frame};
pub use exec::{Course, Executor, method};
pub use format::text_of;
pub use journal::Journal;
pub use map::Map;
pub use output::{Output, SourceMap};
pub use parse::{parse, parse_with};
pub use string::Str;
pub use syntax::File;
pub use templates::Templates;
pub use value::{Field, GoType, IntType, Record, Value, Walk, types};

/// Runs one level of a recursion that may go deeper than the stack has room for.
#[inline(always)]
fn with_stack<T>(depth: usize, level: impl FnOnce() -> T) -> T {
    // Finding out where the stack ends takes longer than a small render, so shallow levels never ask.
    const SHALLOW: usize = 64;
    if depth < SHALLOW {
        return level();
    }
    let needed = crate::limits::stack_bytes() / 2;
    stacker::maybe_grow(needed, 4 * needed, level)
}

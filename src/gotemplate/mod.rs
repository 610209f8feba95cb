//! Go's `text/template`, with the functions that Helm gives it.

mod context;
mod convert;
mod entries;
mod error;
mod exec;
mod format;
pub mod functions;
mod lex;
mod parse;
mod syntax;
mod value;

pub use context::{Call, Context, Host, Journal};
pub use convert::{to_json_text, to_json_value};
pub use error::{Error, Frame};
pub use exec::{Executor, Output, SourceMap, Templates, method};
pub use format::text_of;
pub use parse::parse;
pub use syntax::File;
pub use value::{Field, GoType, IntType, Map, Record, Str, Value, Walk, types};

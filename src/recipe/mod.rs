//! How generated values are made, as data: a source writes it down, and bootstrap carries it out.

mod expr;

pub use expr::{Expr, Part, Step};

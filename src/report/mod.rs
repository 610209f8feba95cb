//! What trueup tells the user, as text. Nothing here prints.

mod diagnostic;
mod diff;
mod summary;

pub use diagnostic::{diagnostic, plain, shell_word};
pub use diff::{DiffFormat, diff};
pub use summary::{Summary, refusals};

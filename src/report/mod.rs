//! What trueup tells the user, as text. Nothing here prints.

mod comment;
mod diagnostic;
mod diff;
mod lint;
mod list;
mod review;
mod rule_page;
mod status;
mod summary;

pub use diagnostic::{diagnostic, plain, shell_word};
pub use diff::{DiffFormat, diff, files_diff};
pub use lint::{LintFormat, Linted, lint};
pub use list::{ListFormat, list};
pub use review::{Review, Reviewed, Status};
pub use rule_page::{rule_list, rule_page, rules_manual};
pub use status::{StatusFormat, status};
pub use summary::{Summary, refusals};

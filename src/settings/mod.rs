//! What the user says about a release, in flags and in `trueup.yaml`, and what that resolves to.

mod draft;
mod file;
mod merge;
mod overrides;
mod spec;

pub use draft::Draft;
pub use file::{FILE_NAME, Settings};
pub use merge::Merge;
pub(crate) use merge::mergeable;
pub use overrides::{AnswerSource, ByHand, Overrides, id_of_path};
pub use spec::{Input, LintSettings, ReleaseSpec};

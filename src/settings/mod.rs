//! What the user says about releases: in flags, in `trueup.yaml`, or in Argo CD's and Flux's own objects.

mod file;
mod options;

pub use file::{FILE_NAME, Settings};
pub use options::{Bootstrap, Options};

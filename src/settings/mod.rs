//! What the user says about releases: in flags, in `trueup.yaml`, or in Argo CD's and Flux's own objects.

pub mod argocd;
mod file;
mod flux;
mod options;
mod repository;
mod substitute;

pub use file::{FILE_NAME, Settings};
pub use options::{Bootstrap, Options};

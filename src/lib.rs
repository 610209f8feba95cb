//! Renders Kubernetes manifests that are safe to commit and to apply again and again.
//!
//! [`pipeline::plan`] makes what every command works on. `docs/architecture.md` has the whole picture.

pub mod cli;
pub mod cluster;
pub mod diff;
pub mod encoding;
pub mod engine;
mod environment;
pub mod error;
pub mod fetch;
pub mod fleet;
mod glob;
pub mod gotemplate;
pub mod kustomize;
pub mod limits;
pub mod manifest;
pub mod net;
mod once;
pub mod output;
mod parallel;
mod paths;
pub mod pipeline;
pub mod pki;
pub mod publisher;
pub mod report;
pub mod rewrite;
pub mod rules;
pub mod secrets;
pub mod semver;
pub mod settings;
pub mod source;
pub mod yaml;

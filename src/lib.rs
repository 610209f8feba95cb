//! Renders Kubernetes manifests that are safe to commit and to apply again and again.
//!
//! A [`source`] becomes a [`manifest::Release`], the [`rules`] find its faults, and a [`engine`] spells the
//! result for the tool that applies it. `docs/architecture.md` has the whole picture.

pub mod cli;
pub mod cluster;
pub mod diff;
pub mod encoding;
pub mod engine;
pub mod error;
pub mod fetch;
pub mod fleet;
mod glob;
pub mod gotemplate;
pub mod limits;
pub mod manifest;
pub mod output;
mod parallel;
pub mod pki;
pub mod report;
pub mod rules;
pub mod secrets;
pub mod semver;
pub mod settings;
pub mod source;
mod watchdog;
pub mod yaml;

//! Renders Kubernetes manifests that are safe to commit and to apply again and again.
//!
//! A [`source`] becomes a [`manifest::Release`], the [`rules`] find its faults, and a [`target`] spells the
//! result for the tool that applies it. `docs/architecture.md` has the whole picture.

pub mod cli;
pub mod cluster;
pub mod diff;
pub mod encoding;
pub mod error;
mod glob;
pub mod gotemplate;
pub mod limits;
pub mod manifest;
mod parallel;
pub mod pki;
pub mod recipe;
pub mod report;
pub mod rules;
pub mod semver;
pub mod settings;
pub mod source;
pub mod target;
mod watchdog;
pub mod yaml;

//! Releases as Argo CD describes them.

mod application;
mod helm_source;
mod parameters;
pub mod plugin;

pub(super) use application::releases;
pub use helm_source::HelmSource;
pub use parameters::{announcement, own_options, plugin_options};

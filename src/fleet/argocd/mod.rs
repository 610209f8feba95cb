//! Releases as Argo CD describes them.

mod application;
mod helm_source;
mod parameters;

pub use application::releases;
pub use helm_source::HelmSource;
pub use parameters::{announcement, own_options, plugin_options};

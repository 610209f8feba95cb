//! Releases as Argo CD describes them.

mod application;
mod children;
mod clusters;
pub mod directory;
mod entry_points;
mod helm_source;
mod kustomize_source;
mod parameters;
pub mod plugin;
mod set;
mod variables;
mod walk;

pub(super) use entry_points::{discover, follow};
pub use helm_source::HelmSource;
pub(super) use kustomize_source::components_of;
pub use parameters::{announcement, own_options, plugin_options};

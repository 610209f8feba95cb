//! Everything that talks to a cluster. Async code and TLS start only here.

mod api;
pub mod bootstrap;
mod callers;
mod connect;
pub mod gate;
mod ownership;

pub use api::Api;
pub use callers::live_bundles;
pub use connect::Connection;

/// Hears what a long command is doing or waiting for.
pub type Progress<'a> = &'a dyn Fn(&str);

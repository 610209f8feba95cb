//! Everything that talks to a cluster.

mod api;
pub mod bootstrap;
mod callers;
mod connect;
mod discovery;
pub mod gate;
mod helm_record;
pub mod installed;
mod kubeconfig;
mod login;
mod lookup;
pub mod marks;
mod ownership;
pub mod state;
mod transport;

pub use api::{Address, Api, Reply, Request, escape};
pub use bootstrap::live_bundles;
pub use connect::Connection;
pub use discovery::{Discovery, Resource};
pub use helm_record::helm_record;
pub use lookup::{capabilities, lookup};
pub use ownership::last_applied;

/// Hears what a long command is doing or waiting for.
pub type Progress<'a> = &'a dyn Fn(&str);

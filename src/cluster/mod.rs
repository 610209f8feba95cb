//! Everything that talks to a cluster.

mod api;
pub mod bootstrap;
mod callers;
mod connect;
mod discovery;
pub mod gate;
mod helm_record;
mod kubeconfig;
mod login;
mod lookup;
mod ownership;
mod transport;

pub use api::{Address, Api, Reply, Request, escape};
pub use callers::live_bundles;
pub use connect::Connection;
pub use discovery::{Discovery, Resource};
pub use helm_record::helm_record;
pub use lookup::{capabilities, lookup};
pub use ownership::last_applied;

/// Hears what a long command is doing or waiting for.
pub type Progress<'a> = &'a dyn Fn(&str);

//! What is secret, how it is made, and how it reaches the cluster.

pub mod credential;
pub mod delivery;
pub mod names;
pub mod recipe;
pub mod seal;
pub mod sops;

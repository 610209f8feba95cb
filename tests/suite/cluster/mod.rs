//! The tier that runs against a real etcd and kube-apiserver.
//!
//! Each test starts itself again in namespaces of its own, with its own servers and an address that exists nowhere
//! else. It needs Linux, `unshare` and `ip`, and etcd, kube-apiserver, kubectl, kustomize and Helm 4 on the PATH.

/// Declares a test that gets a cluster.
macro_rules! cluster_test {
    (fn $name:ident($cluster:ident) $body:block) => {
        #[test]
        #[ignore = "needs a cluster's programs"]
        fn $name() {
            crate::cluster::server::isolated(|$cluster| $body);
        }
    };
}

mod adoption;
pub mod backend;
mod certificates;
mod connection;
mod conversion;
mod day_two;
mod diff;
mod engines;
mod faults;
mod model;
pub mod node;
mod packages;
mod post_render;
mod routes;
pub mod server;
mod webhooks;

//! The tier that runs under the real Argo CD and Flux. `.ci/run` leaves it out; `docs/contributing.md` says how to run it.
//!
//! Each test starts one stack in namespaces of its own, and runs many releases on it side by side.

mod api;
mod app;
mod argocd;
mod charts;
mod flux;
mod git;
mod kubelet;
mod scenarios;
mod sealed_secrets;
mod serving;
mod sops;
mod stack;

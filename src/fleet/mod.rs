//! The releases that Argo CD's and Flux's own objects declare.

pub mod argocd;
pub mod flux;
pub mod repository;
mod substitute;

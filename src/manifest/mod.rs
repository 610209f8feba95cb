//! A release, its objects, and the questions that rules ask of them.

mod hooks;
mod json;
mod object;
mod rbac;
mod read;
mod release;
mod secret;
mod selector;
mod webhook;
mod workload;

pub use hooks::{ARGO_HOOK, ARGO_WAVE, HELM_DELETE_POLICY, HELM_HOOK, HELM_WEIGHT, Phase, install_rank};
pub use json::{Fields, add, child, leaves, remove};
pub use object::{Identity, LAST_APPLIED, Object, Origin, Section, group_of, is_built_in, print};
pub use read::{documents, outline_documents};
pub use release::Release;
pub use secret::{Class, FILLED_BY, SecretKey, fold_string_data, is_secret, names_credential};
pub use selector::has_all;
pub use webhook::Client;
pub use workload::{Pod, SecretVolume};

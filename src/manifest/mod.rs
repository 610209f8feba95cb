//! A release, its objects, and the questions that rules ask of them.

mod hooks;
mod immutable;
mod json;
mod marks;
mod needs;
mod object;
mod patch;
mod rbac;
mod read;
mod release;
mod schema;
mod secret;
mod selector;
mod ties;
mod webhook;
mod workload;

pub use hooks::{
    ARGO_HOOK, ARGO_WAVE, HELM_DELETE_POLICY, HELM_HOOK, HELM_WEIGHT, Occasion, Phase, install_rank,
};
pub use immutable::changed_immutable;
pub use json::{Fields, add, child, leaves, remove, replace};
pub use marks::{GeneratedNames, GivenField, Provenance, is_content, is_name, metadata_key};
pub use needs::{needed_by_backends, needs_of};
pub use object::{
    Identity, LAST_APPLIED, Object, Origin, Section, VERSION_LABELS, group_of, is_built_in, print,
};
pub use patch::{Patch, Selector, Unmatched};
pub use read::{SCHEMA, documents, outline_documents};
pub use release::Release;
pub use schema::{Lifetime, Schemas};
pub use secret::{FILLED_BY, SecretKey, fold_string_data, is_secret, secret_contents};
pub use selector::{has_all, matches as selects};
pub use ties::{Hashes, Tie, is_secret_checksum};
pub use webhook::Client;
pub use workload::{Pod, Reference, SecretVolume};

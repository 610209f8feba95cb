//! The rules. Each is a pure function from a release to its findings, in a file named after its id.

mod finding;
mod lint;
mod policy;
mod subject;

pub use ca_bundle::{BundleSource, bundle_source};
pub use exposed_credential::holds_private_key;
pub use finding::{Finding, Fix, Level, Stage};
pub use lint::{Exception, Fault, Judge};
pub use policy::{FieldName, Maker, OptionalVolumes, Policy, SecretPolicy};
pub use subject::{Subject, Withheld};
pub use webhook_order::gets_ca_late;

mod aggregated_rules;
mod autoscaled_replicas;
mod became_hook;
mod ca_bundle;
mod changed_immutable;
mod credential_checksum;
mod deferred_conversion;
mod dropped_conversion;
mod duplicate_object;
mod exposed_credential;
mod generated_value;
mod hook_deadlock;
mod hook_dependency;
mod injected_config_map;
mod insecure_api_service;
mod missing_backend;
mod optional_volume;
mod removed_api;
mod removed_secret;
mod schema;
mod secret;
mod self_blocking_webhook;
mod stray_hook;
mod ungated_webhook;
mod versioned_selector;
mod webhook_order;

/// In the order in which they are run and listed.
pub static RULES: &[Rule] = &[
    secret::RULE,
    generated_value::RULE,
    exposed_credential::RULE,
    credential_checksum::RULE,
    ca_bundle::RULE,
    deferred_conversion::RULE,
    optional_volume::RULE,
    webhook_order::RULE,
    aggregated_rules::RULE,
    stray_hook::RULE,
    ungated_webhook::RULE,
    self_blocking_webhook::RULE,
    missing_backend::RULE,
    insecure_api_service::RULE,
    injected_config_map::RULE,
    hook_deadlock::RULE,
    hook_dependency::RULE,
    autoscaled_replicas::RULE,
    versioned_selector::RULE,
    duplicate_object::RULE,
    removed_api::RULE,
    schema::RULE,
    removed_secret::RULE,
    changed_immutable::RULE,
    became_hook::RULE,
    dropped_conversion::RULE,
];

/// The texts make up `trueup explain` and `docs/rules.md`.
pub struct Rule {
    pub id: &'static str,
    pub level: Level,
    pub role: Role,
    pub summary: &'static str,
    pub risk: &'static str,
    pub remedy: &'static str,
    /// A template with the fault, and one without. For a regression, the fault is the step from one to the other.
    pub before: &'static str,
    pub after: &'static str,
    check: fn(&Subject<'_>) -> Vec<Finding>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A render acts on it, and says so with these words before a list of objects.
    Render(&'static str),
    Lint,
    /// It compares two versions of a release.
    Regression,
}

pub fn find(id: &str) -> Result<&'static Rule, String> {
    let unknown =
        || format!("there is no rule {id:?}{}", crate::error::suggest(id, RULES.iter().map(|rule| rule.id)));
    RULES.iter().find(|rule| rule.id == id).ok_or_else(unknown)
}

//! The rules. Each is a pure function from a release to its findings, in a file named after its id.

mod finding;
mod lint;
mod policy;
mod subject;

pub use ca_bundle::{BundleSource, bundle_source};
pub use finding::{Finding, Fix, Level, Mark, Stage};
pub use large_object::is_too_large;
pub use lint::{Exception, Fault, Judge};
pub use policy::{FieldName, OptionalVolumes, Policy};
pub use subject::{Subject, Withheld};
pub use webhook_order::gets_ca_late;

macro_rules! register {
    ($($rule:ident,)*) => {
        $(mod $rule;)*
        pub static RULES: &[Rule] = &[$($rule::RULE),*];
    };
}

// In the order in which they are run and listed.
register! {
    secret,
    generated_value,
    exposed_credential,
    moved_credential,
    credential_checksum,
    default_password,
    ca_bundle,
    deferred_conversion,
    optional_volume,
    webhook_order,
    aggregated_rules,
    stray_hook,
    switched_hook,
    kept_object,
    large_object,
    repeated_entry,
    job_ttl,
    definition_order,
    image_tag,
    ungated_webhook,
    self_blocking_webhook,
    missing_backend,
    insecure_api_service,
    injected_config_map,
    hook_deadlock,
    hook_dependency,
    autoscaled_replicas,
    versioned_selector,
    duplicate_object,
    unmatched_patch,
    removed_api,
    schema,
    removed_secret,
    changed_immutable,
    became_hook,
    dropped_conversion,
}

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

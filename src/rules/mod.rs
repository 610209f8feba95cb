//! The rules. Each is a pure function from a release to its findings, in a file named after its id.

mod aggregated_rules;
mod ca_bundle;
mod credential_checksum;
mod deferred_conversion;
mod exposed_credential;
mod generated_value;
mod optional_volume;
mod policy;
mod secret;
mod stray_hook;
mod webhook_order;

pub use ca_bundle::{BundleSource, bundle_source};
pub use exposed_credential::holds_private_key;
use json_patch::PatchOperation;
pub use policy::{FieldName, OptionalVolumes, Policy};
pub use webhook_order::{gets_ca_late, needed_by_backends};

use crate::manifest::{Object, Release, SecretKey};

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
];

pub struct Rule {
    pub id: &'static str,
    /// What a render does about it, to go before a list of objects.
    pub action: &'static str,
    check: fn(&Subject<'_>) -> Vec<Finding>,
}

pub struct Finding {
    /// Its index in the release.
    pub object: usize,
    pub pointer: String,
    /// Never quotes a field's value.
    pub message: String,
    pub fix: Fix,
}

pub enum Fix {
    /// Only the chart's author can mend it.
    None,
    Patch(Vec<PatchOperation>),
    /// Leave this Secret out, for bootstrap to deliver.
    Withhold,
    Drop,
    Move(Stage),
    /// Print nothing at all.
    Refuse,
}

/// When an object is applied, relative to the webhooks of its release.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Stage {
    Bootstrap,
    Install,
    /// A webhook configuration that its backend may need in order to start.
    WithBackend,
    Webhooks,
    Gate,
    Intercepted,
    /// A webhook configuration whose CA comes only after the install.
    LateWebhooks,
}

impl Finding {
    fn new(object: usize, pointer: impl Into<String>, message: impl Into<String>, fix: Fix) -> Self {
        Self { object, pointer: pointer.into(), message: message.into(), fix }
    }
}

/// What the rules look at.
pub struct Subject<'a> {
    pub release: &'a Release,
    pub policy: &'a Policy,
    pub withheld: Vec<Withheld<'a>>,
}

pub struct Withheld<'a> {
    pub index: usize,
    pub secret: &'a Object,
    pub keys: Vec<SecretKey<'a>>,
}

impl<'a> Subject<'a> {
    pub fn new(release: &'a Release, policy: &'a Policy) -> Self {
        let secrets = release.secrets().map(|(index, secret)| Withheld {
            index,
            secret,
            keys: release.keys_of(secret),
        });
        Self {
            release,
            policy,
            withheld: secrets.filter(|found| secret::must_withhold(found, policy)).collect(),
        }
    }

    pub fn findings(&self) -> Vec<(&'static Rule, Finding)> {
        RULES
            .iter()
            .flat_map(|rule| (rule.check)(self).into_iter().map(move |finding| (rule, finding)))
            .collect()
    }

    pub fn withholds(&self, index: usize) -> Option<&Withheld<'a>> {
        self.withheld
            .binary_search_by_key(&index, |withheld| withheld.index)
            .ok()
            .map(|at| &self.withheld[at])
    }

    /// The objects that will be printed.
    pub fn printed(&self) -> impl Iterator<Item = (usize, &'a Object)> {
        self.release
            .each()
            .filter(|(index, object)| self.withholds(*index).is_none() && !self.policy.drops(object))
    }
}

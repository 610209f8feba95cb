//! What one round reads from the cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::Aim;
use crate::cluster::api::{Address, Api, Request};
use crate::cluster::callers;
use crate::cluster::state::{History, Ledger, State, Stored};
use crate::error::Result;
use crate::secrets::recipe::{Caller, ObjectName, Recipe, SecretRecipe};

#[derive(Clone, Default)]
pub struct Snapshot {
    /// By namespace.
    pub states: BTreeMap<String, Stored>,
    /// By namespace and name: the release's Secrets, and those that its recipe reads.
    pub secrets: BTreeMap<(String, String), Json>,
    pub callers: BTreeMap<String, Json>,
    /// `None` for one that does not exist. One that may not be read is left out.
    pub workloads: BTreeMap<ObjectName, Option<Json>>,
    pub missing_namespaces: Vec<String>,
}

/// The revisions that a round gives to the values which it records.
pub(super) struct Revisions {
    /// For a value that it finds in the cluster.
    pub seen: u64,
    /// For a value that it writes.
    pub written: u64,
}

impl Snapshot {
    pub fn read(api: &Api, recipe: &Recipe, aim: &Aim) -> Result<Self> {
        let mut snapshot = Self::default();
        // The states come first. If another run finishes after this read, our write to the state fails.
        if !matches!(aim, Aim::Protect) {
            snapshot.read_state(api, recipe, &recipe.namespace)?;
            for namespace in recipe.state_namespaces().into_iter().filter(|name| *name != recipe.namespace) {
                snapshot.read_state(api, recipe, namespace)?;
            }
        }
        for secret in &recipe.secrets {
            snapshot.read_secret(api, &secret.namespace, &secret.name)?;
        }
        for caller in recipe.callers.iter().filter(|caller| caller.needs_bootstrap()) {
            snapshot.read_caller(api, caller)?;
        }
        snapshot.read_workloads(api, recipe, aim)?;
        if !aim.follows_values() {
            return Ok(snapshot);
        }
        for (_, source, _) in recipe.reads() {
            snapshot.read_secret(api, &recipe.namespace, source)?;
        }
        let of_secrets = recipe.secrets.iter().map(|secret| &secret.namespace);
        for name in of_secrets.chain([&recipe.namespace]).collect::<BTreeSet<_>>() {
            // Whoever may not read namespaces works in one that exists.
            if api.send(&Request::get(Address::new("v1", "namespaces", "", name).path()))?.status == 404 {
                snapshot.missing_namespaces.push(name.clone());
            }
        }
        Ok(snapshot)
    }

    /// Reads only the objects from which the generated CAs can be learned.
    pub fn of_authorities(api: &Api, recipe: &Recipe) -> Result<Self> {
        let mut snapshot = Self::default();
        snapshot.read_state(api, recipe, &recipe.namespace)?;
        for secret in recipe.secrets_behind_bundles() {
            snapshot.read_secret(api, &secret.namespace, &secret.name)?;
        }
        for caller in recipe.callers.iter().filter(|caller| caller.has_made_bundle()) {
            snapshot.read_caller(api, caller)?;
        }
        Ok(snapshot)
    }

    fn read_state(&mut self, api: &Api, recipe: &Recipe, namespace: &str) -> Result<()> {
        let address = Address::secret(namespace, &recipe.state_name(namespace));
        // A Job may not read the state once its release has dropped all Secrets. One that a recipe of version 1
        // came with may not read it in every namespace.
        let found = if recipe.has_state() && recipe.version > 1 {
            Some(api.get(&address)?)
        } else {
            get_if_allowed(api, &address)?
        };
        if let Some(secret) = found.filter(|secret| recipe.has_state() || secret.is_some()) {
            self.states.insert(namespace.to_owned(), Stored::new(secret, address)?);
        }
        Ok(())
    }

    fn read_secret(&mut self, api: &Api, namespace: &str, name: &str) -> Result<()> {
        if let Some(live) = api.get(&Address::secret(namespace, name))? {
            self.secrets.insert((namespace.to_owned(), name.to_owned()), live);
        }
        Ok(())
    }

    fn read_caller(&mut self, api: &Api, caller: &Caller) -> Result<()> {
        if let Some(live) = api.get(&callers::address(caller))? {
            self.callers.insert(caller.to_string(), live);
        }
        Ok(())
    }

    fn read_workloads(&mut self, api: &Api, recipe: &Recipe, aim: &Aim) -> Result<()> {
        let mut wanted = BTreeSet::new();
        for secret in &recipe.secrets {
            wanted.extend(secret.tied.iter().cloned());
            if aim.is_for_one_key() {
                wanted.extend(secret.readers.iter().cloned());
            }
        }
        if let Some(ledger) = self.ledger(recipe) {
            let awaited = ledger.successions.iter().flat_map(|succession| succession.awaits.iter().flatten());
            wanted.extend(ledger.rolls.iter().chain(awaited).map(|roll| roll.workload.clone()));
        }
        for workload in wanted {
            if let Some(live) = get_if_allowed(api, &address_of(&workload))? {
                self.workloads.insert(workload, live);
            }
        }
        Ok(())
    }

    pub fn state(&self, namespace: &str) -> Option<&State> {
        Some(&self.states.get(namespace)?.state)
    }

    pub fn ledger(&self, recipe: &Recipe) -> Option<&Ledger> {
        let state = self.state(&recipe.namespace)?;
        Some(&state.ledgers[state.ledger_index(recipe)?])
    }

    pub fn history(&self, secret: &SecretRecipe, key: &str) -> Option<&History> {
        self.state(&secret.namespace)?.history_of(&secret.name, key)
    }

    pub fn secret(&self, secret: &SecretRecipe) -> Option<&Json> {
        self.secret_named(&secret.namespace, &secret.name)
    }

    pub fn secret_named(&self, namespace: &str, name: &str) -> Option<&Json> {
        self.secrets.get(&(namespace.to_owned(), name.to_owned()))
    }

    pub(super) fn revisions(&self, recipe: &Recipe) -> Revisions {
        let last = self.state(&recipe.namespace).map_or(0, |state| state.revision);
        Revisions { seen: last.saturating_add(1), written: last.saturating_add(2) }
    }

    pub fn caller(&self, caller: &Caller) -> Option<&Json> {
        self.callers.get(&caller.to_string())
    }
}

pub fn address_of(object: &ObjectName) -> Address {
    Address::new(object.api_version(), &object.plural(), &object.namespace, &object.name)
}

/// `None` where the object may not be read, and `Some(None)` where it does not exist.
fn get_if_allowed(api: &Api, address: &Address) -> Result<Option<Option<Json>>> {
    let reply = api.send(&Request::get(address.path()))?;
    match reply.status {
        403 => Ok(None),
        404 => Ok(Some(None)),
        _ => Ok(Some(Some(reply.or_error("read", address)?))),
    }
}

//! What one round reads from the cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::state::State;
use crate::cluster::api::{Address, Api, Request};
use crate::cluster::callers;
use crate::error::Result;
use crate::secrets::recipe::{Caller, Recipe, SecretRecipe};

#[derive(Default)]
pub struct Snapshot {
    pub state_secret: Option<Json>,
    pub state: State,
    pub secrets: BTreeMap<(String, String), Json>,
    pub callers: BTreeMap<String, Json>,
    pub missing_namespaces: Vec<String>,
}

impl Snapshot {
    /// Unless it is to be `whole`, only what tells of generated CAs is read.
    pub fn read<'a>(
        api: &Api,
        recipe: &Recipe,
        secrets: impl Iterator<Item = &'a SecretRecipe>,
        whole: bool,
    ) -> Result<Self> {
        // The state comes first. If another copy finishes after this read, our write to the state fails.
        let state_secret = if recipe.has_state() {
            api.get(&Address::secret(&recipe.namespace, &recipe.state_name()))?
        } else {
            None
        };
        let state = state_secret.as_ref().map(State::parse).transpose()?.unwrap_or_default();
        let mut snapshot = Self { state_secret, state, ..Self::default() };
        for secret in secrets {
            let live = api.get(&Address::secret(&secret.namespace, &secret.name))?;
            snapshot.secrets.extend(live.map(|live| ((secret.namespace.clone(), secret.name.clone()), live)));
        }
        for caller in recipe
            .callers
            .iter()
            .filter(|caller| whole || caller.calls.iter().any(|call| call.made().is_some()))
        {
            snapshot
                .callers
                .extend(api.get(&callers::address(caller))?.map(|live| (caller.to_string(), live)));
        }
        let namespaces: BTreeSet<&String> =
            recipe.secrets.iter().map(|secret| &secret.namespace).chain([&recipe.namespace]).collect();
        for name in namespaces.into_iter().filter(|_| whole) {
            // Whoever may not read namespaces works in one that exists.
            if api.send(&Request::get(Address::new("v1", "namespaces", "", name).path()))?.status == 404 {
                snapshot.missing_namespaces.push(name.clone());
            }
        }
        Ok(snapshot)
    }

    pub fn secret(&self, secret: &SecretRecipe) -> Option<&Json> {
        self.secrets.get(&(secret.namespace.clone(), secret.name.clone()))
    }

    pub fn caller(&self, caller: &Caller) -> Option<&Json> {
        self.callers.get(&caller.to_string())
    }
}

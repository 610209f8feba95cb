//! Deletes the Secrets that a release has left behind, once they are copied.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use serde_json::{Value as Json, json};

use super::Installed;
use super::status::{Standing, standing};
use super::usage::Usage;
use crate::cluster::api::{Address, Api, Request};
use crate::cluster::bootstrap::address_of;
use crate::cluster::state::{Author, Lineage, Version, content};
use crate::cluster::{Discovery, Progress, marks};
use crate::error::{Error, Result};
use crate::manifest::Fields;
use crate::secrets::recipe::ObjectName;

/// Which of a release's Secrets go.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Dropped,
    All,
}

#[derive(Default)]
pub struct Pruning {
    /// Each Secret to delete, as it was read.
    pub doomed: Vec<(Address, Json)>,
    /// What stays and why, and what could not be looked at.
    pub remarks: Vec<String>,
}

impl Installed {
    /// Whether none of the objects is left by which the release is known.
    pub fn is_uninstalled(&self, api: &Api) -> Result<bool> {
        let witnesses: Vec<&ObjectName> =
            self.ledgers().iter().flat_map(|ledger| &ledger.recipe.footprint.witnesses).collect();
        for witness in &witnesses {
            if api.get(&address_of(witness))?.is_some() {
                return Ok(false);
            }
        }
        Ok(!witnesses.is_empty())
    }

    pub fn pruning(&self, api: &Api, reach: Reach) -> Result<Pruning> {
        let (mut pruning, mut candidates) = (Pruning::default(), Vec::new());
        for ledger in self.ledgers() {
            for (namespace, name, shell) in ledger.secrets() {
                let address = Address::secret(namespace, name);
                let Some(live) = api.get(&address)? else { continue };
                let is_elsewhere =
                    ledger.recipe.secrets.iter().any(|secret| secret.name == name && secret.shell.is_none());
                if reach == Reach::Dropped
                    && standing(ledger, namespace, name, Some(&live)) != Standing::Dropped
                {
                    continue;
                }
                let reason = if !self.owns(&live) {
                    "it does not carry this release's mark"
                } else if marks::has_other_owner(&live) || is_elsewhere {
                    "something else delivers it now"
                } else if marks::is_kept_by_chart(shell) {
                    "the chart marks it to be kept"
                } else {
                    candidates.push((address, live));
                    continue;
                };
                pruning.remarks.push(format!("spared {address}, as {reason}"));
            }
        }
        if candidates.is_empty() {
            return Ok(pruning);
        }
        let (discovery, mut usages) = (Discovery::all(api)?, BTreeMap::new());
        for (address, live) in candidates {
            let usage = match usages.entry(address.namespace.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(Usage::read(api, &discovery, &address.namespace)?),
            };
            match usage.user_of(&address.name) {
                Some(user) => pruning.remarks.push(format!("spared {address}, as {user} names it")),
                None => pruning.doomed.push((address, live)),
            }
        }
        for (namespace, usage) in usages.iter().filter(|(_, usage)| !usage.unread.is_empty()) {
            pruning.remarks.push(format!(
                "could not see whether these use a Secret of {namespace}: {}",
                usage.unread.join(", ")
            ));
        }
        Ok(pruning)
    }

    /// Every key is copied before the first Secret goes.
    pub fn prune(&self, api: &Api, pruning: &Pruning, report: Progress<'_>) -> Result<()> {
        let mut states: BTreeMap<&String, _> =
            self.states.iter().map(|(name, stored)| (name, stored.state.clone())).collect();
        let revision = self.states[&self.namespace].state.revision.saturating_add(1);
        for (address, live) in &pruning.doomed {
            let Some(state) = states.get_mut(&address.namespace) else { continue };
            for (key, _) in live["data"].entries() {
                let Some(value) = content(live, key).filter(|value| !value.is_empty()) else { continue };
                let history =
                    state.history.entry(address.name.clone()).or_default().entry(key.clone()).or_default();
                if history.newest().is_none_or(|newest| newest.content != value) {
                    history.record(Version::new(value, Lineage::Unknown, Author::Other, revision));
                }
            }
        }
        if let Some(home) = states.get_mut(&self.namespace) {
            home.revision = revision;
            let is_doomed =
                |id: &str| pruning.doomed.iter().any(|(at, _)| id == format!("{}/{}", at.namespace, at.name));
            for ledger in &mut home.ledgers {
                ledger.recipe.secrets.retain(|secret| !is_doomed(&secret.id()));
                ledger.notices.retain(|notice| !notice.secret.as_deref().is_some_and(is_doomed));
            }
        }
        for (namespace, state) in &mut states {
            state.make_fit().ok_or_else(|| {
                Error::new(format!(
                    "the copies do not fit into {}, so nothing was deleted",
                    self.states[*namespace].address
                ))
            })?;
        }
        for (namespace, state) in &states {
            self.store(api, namespace, state)?;
        }
        for (address, live) in &pruning.doomed {
            delete(api, address, live)?;
            report(&format!("delete {address}"));
        }
        Ok(())
    }

    /// The release's claims that still exist. Their data may need the values in the state.
    pub fn remaining_claims(&self, api: &Api) -> Result<Vec<Address>> {
        let known: Vec<&ObjectName> = self.ledgers().iter().flat_map(|ledger| &ledger.claims).collect();
        let namespaces: BTreeSet<&String> =
            known.iter().map(|claim| &claim.namespace).chain([&self.namespace]).collect();
        let mut remaining = Vec::new();
        for namespace in namespaces {
            let all = Address::new("v1", "persistentvolumeclaims", namespace, "");
            let listed = api
                .list_metadata(&all, "")?
                .ok_or_else(|| format!("cannot list the claims in {namespace}"))?;
            for claim in listed {
                let (name, labels) = (claim["metadata"]["name"].text(), &claim["metadata"]["labels"]);
                let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
                let is_known = known
                    .iter()
                    .any(|claim| claim.namespace == *namespace && [name, stem].contains(&&*claim.name));
                if is_known
                    || labels["app.kubernetes.io/instance"] == *self.name
                    || labels["release"] == *self.name
                {
                    remaining.push(Address { name: name.to_owned(), ..all.clone() });
                }
            }
        }
        Ok(remaining)
    }

    /// The release's own state comes last, as it tells where the others are.
    pub fn state_addresses(&self) -> Vec<&Address> {
        let existing = self.states.values().filter(|stored| stored.secret.is_some());
        let mut addresses: Vec<&Address> = existing.map(|stored| &stored.address).collect();
        addresses.sort_by_key(|address| address.namespace == self.namespace);
        addresses
    }

    pub fn delete_states(&self, api: &Api, report: Progress<'_>) -> Result<()> {
        for address in self.state_addresses() {
            if let Some(secret) = &self.states[&address.namespace].secret {
                delete(api, address, secret)?;
                report(&format!("delete {address}"));
            }
        }
        Ok(())
    }
}

/// Deletes a Secret only if it is still as it was read, and so as it was copied.
fn delete(api: &Api, address: &Address, live: &Json) -> Result<()> {
    let metadata = &live["metadata"];
    let options = json!({ "preconditions": { "uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"] } });
    let reply =
        api.send(&Request { method: Method::DELETE, body: Some(&options), ..Request::get(address.path()) })?;
    match reply.status {
        404 => Ok(()),
        409 => Err(super::changed_meanwhile(address)),
        _ => reply.or_error("delete", address).map(drop),
    }
}

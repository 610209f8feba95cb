//! A release as its state Secret tells of it, for the commands that need no chart.
//!
//! Anyone who writes Secrets in the namespace can edit the state. So these commands change only objects that
//! themselves carry the release's mark.

mod forget;
mod prune;
mod status;
mod usage;

use std::collections::{BTreeMap, BTreeSet};

pub use forget::Forgetting;
pub use prune::{Pruning, Reach};
use serde_json::Value as Json;
pub use status::{KeyStatus, SecretStatus, Standing, Status};

use super::api::{Address, Api};
use super::bootstrap::KeyAddress;
use super::marks;
use super::state::{History, Ledger, State, Stored, content};
use crate::error::{Error, Result, suggest};
use crate::secrets::recipe::{Class, Recipe, SecretRecipe};

pub struct Installed {
    pub name: String,
    pub namespace: String,
    /// By namespace. The release's own is always there.
    states: BTreeMap<String, Stored>,
}

/// One key, and all that is needed to change it.
pub struct Chosen<'a> {
    pub name: KeyAddress,
    pub recipe: Recipe,
    pub history: Option<&'a History>,
    /// Empty where the key is missing.
    pub live: Vec<u8>,
}

impl Installed {
    pub fn open(api: &Api, name: &str, namespace: &str) -> Result<Self> {
        let home = Stored::read(api, name, namespace, namespace)?;
        if home.secret.is_none() {
            let error =
                format!("bootstrap has kept no state for a release {name} in the namespace {namespace}");
            return Err(Error::new(error).note("trueup status -A lists the releases that have one"));
        }
        Self::with_home(api, name, namespace, home)
    }

    fn with_home(api: &Api, name: &str, namespace: &str, home: Stored) -> Result<Self> {
        let mut states = BTreeMap::new();
        for (other, ..) in home.state.ledgers.iter().flat_map(Ledger::secrets) {
            if other != namespace && !states.contains_key(other) {
                states.insert(other.to_owned(), Stored::read(api, name, namespace, other)?);
            }
        }
        states.insert(namespace.to_owned(), home);
        Ok(Self { name: name.to_owned(), namespace: namespace.to_owned(), states })
    }

    fn ledgers(&self) -> &[Ledger] {
        &self.states[&self.namespace].state.ledgers
    }

    fn history(&self, namespace: &str, secret: &str) -> Option<&BTreeMap<String, History>> {
        self.states.get(namespace)?.state.history.get(secret)
    }

    fn owns(&self, object: &Json) -> bool {
        marks::is_claimed(object, &self.namespace, &self.name)
    }

    /// Replaces a state, unless someone has written to it since it was read.
    fn store(&self, api: &Api, namespace: &str, state: &State) -> Result<()> {
        let stored = &self.states[namespace];
        if *state != stored.state && api.store(&stored.address, &stored.with(state))?.is_none() {
            return Err(changed_meanwhile(&stored.address));
        }
        Ok(())
    }

    /// A stored recipe, for the release that the user has named whatever the state says.
    fn recipe_of(&self, ledger: &Ledger) -> Recipe {
        Recipe { release: self.name.clone(), namespace: self.namespace.clone(), ..ledger.recipe.clone() }
    }

    /// For each source, the part of its recipe that has certificates.
    pub fn certificate_recipes(&self) -> Vec<Recipe> {
        let recipes = self.ledgers().iter().map(|ledger| self.recipe_of(ledger).certificates_only());
        recipes.filter(|recipe| !recipe.secrets.is_empty()).collect()
    }

    /// The names of a Secret's keys that the state knows of.
    fn keys_of<'a>(&'a self, ledger: &'a Ledger, namespace: &str, name: &str) -> BTreeSet<&'a str> {
        let id = format!("{namespace}/{name}");
        let listed = ledger.recipe.keys().filter(|(secret, ..)| secret.id() == id).map(|(_, key, _)| key);
        let copied = self.history(namespace, name).into_iter().flat_map(BTreeMap::keys);
        let written = self.states[&self.namespace].state.inherited.written.keys();
        let inherited = written.filter_map(|key| key.strip_prefix(&id)?.strip_prefix('/'));
        listed.chain(copied).map(String::as_str).chain(inherited).collect()
    }

    /// The key that `SECRET/KEY` or `NAMESPACE/SECRET/KEY` means.
    pub fn choose(&self, api: &Api, label: &str) -> Result<Chosen<'_>> {
        let (mut found, mut known) = (Vec::new(), Vec::new());
        for ledger in self.ledgers() {
            for (namespace, secret, shell) in ledger.secrets() {
                for key in self.keys_of(ledger, namespace, secret) {
                    let name = KeyAddress {
                        namespace: namespace.to_owned(),
                        secret: secret.to_owned(),
                        key: key.to_owned(),
                    };
                    known.push(name.to_string());
                    if label == name.to_string() || label == format!("{namespace}/{name}") {
                        found.push((name, ledger, shell));
                    }
                }
            }
        }
        let (name, ledger, shell) = match found.pop() {
            Some(only) if found.is_empty() => only,
            Some((name, ..)) => {
                return Err(Error::new(format!(
                    "{label} is in several namespaces; name one, as in {}/{name}",
                    name.namespace
                )));
            }
            None => {
                let hint = suggest(label, known.iter().map(String::as_str));
                return Err(Error::new(format!("the release {} has no key {label}{hint}", self.name)));
            }
        };
        if shell.is_null() {
            return Err(Error::new(format!("an earlier trueup wrote {label}, and kept no copies"))
                .note("run trueup bootstrap or sync the release once, and try again"));
        }
        let mut recipe = self.recipe_of(ledger);
        let id = format!("{}/{}", name.namespace, name.secret);
        if recipe.delivered().all(|secret| secret.id() != id) {
            let (namespace, shell) = (name.namespace.clone(), Some(shell.clone()));
            recipe.secrets.retain(|secret| secret.id() != id);
            recipe.secrets.push(SecretRecipe {
                namespace,
                name: name.secret.clone(),
                shell,
                ..SecretRecipe::default()
            });
        }
        let live = api.get(&Address::secret(&name.namespace, &name.secret))?;
        Ok(Chosen {
            live: live.and_then(|live| content(&live, &name.key)).unwrap_or_default(),
            history: self.history(&name.namespace, &name.secret).and_then(|keys| keys.get(&name.key)),
            name,
            recipe,
        })
    }
}

fn changed_meanwhile(address: &Address) -> Error {
    Error::new(format!("{address} has changed since it was read; run this again"))
}

/// What a key holds, as far as rotating it goes.
#[derive(PartialEq)]
pub enum Holding {
    Given,
    Certificate,
    /// A password or a key, on which data outside the Secrets may depend.
    Drawn,
}

impl Chosen<'_> {
    pub fn holding(&self) -> Holding {
        let steps = &self.recipe.steps;
        let key = self.recipe.key(&format!("{}/{}", self.name.namespace, self.name.secret), &self.name.key);
        let Some(key) = key.filter(|key| key.class != Class::Empty) else {
            return Holding::Given;
        };
        if !key.value.steps(steps).iter().any(|step| steps[*step].generator.is_random()) {
            return Holding::Given;
        }
        let is_certificate =
            key.value.direct_steps().iter().all(|step| steps[*step].generator.makes_certificate());
        if is_certificate { Holding::Certificate } else { Holding::Drawn }
    }
}

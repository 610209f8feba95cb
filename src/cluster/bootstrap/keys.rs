//! Decides the content of each key. Nothing here talks to the cluster.

use std::collections::{BTreeMap, BTreeSet};

use super::protect;
use super::snapshot::Snapshot;
use super::state::{State, content, digest, step_names};
use crate::cluster::callers;
use crate::gotemplate::functions::{Args, leaf_request};
use crate::pki::{self, Certificate};
use crate::secrets::recipe::{Class, Expr, Generator, Key, Lack, Part, Recipe, SecretRecipe, Values};

const PARTS: [(Part, &str); 3] = [(Part::Whole, ""), (Part::Certificate, ".crt"), (Part::Key, ".key")];
/// The ending under which a replaced CA is kept.
const PREVIOUS: &str = ".old.crt";

/// One key of one Secret.
pub struct Slot<'a> {
    pub secret: &'a SecretRecipe,
    pub name: &'a str,
    key: &'a Key,
    steps: BTreeSet<usize>,
    /// `None` where the key is missing or empty.
    live: Option<Vec<u8>>,
    /// Why its Secret cannot be written.
    lock: Option<&'static str>,
    may_overwrite: bool,
    is_ours: bool,
    is_replaced: bool,
    /// The content to write, if any.
    pub wanted: Option<Vec<u8>>,
}

impl Slot<'_> {
    fn id(&self) -> String {
        format!("{}/{}/{}", self.secret.namespace, self.secret.name, self.name)
    }

    fn label(&self) -> String {
        format!("{}/{}", self.secret.name, self.name)
    }

    fn needs_content(&self) -> bool {
        self.lock.is_none() && (self.live.is_none() || self.is_replaced || self.may_overwrite)
    }
}

pub struct Keys<'a> {
    recipe: &'a Recipe,
    names: Vec<String>,
    values: Values<'a>,
    state: State,
    pub slots: Vec<Slot<'a>>,
    /// What was kept although it differs.
    pub remarks: Vec<String>,
    /// What the release needs, but cannot be made.
    pub problems: Vec<String>,
}

impl<'a> Keys<'a> {
    /// Recovers what it can: from the live Secrets first, then from the state, then from the live caBundles.
    pub fn read(recipe: &'a Recipe, snapshot: &Snapshot, overwrite: &[String]) -> Self {
        let (state, mut slots) = (snapshot.state.clone(), Vec::new());
        for secret in &recipe.secrets {
            let found = snapshot.secret(secret);
            for (name, key) in secret.keys.iter().filter(|(_, key)| key.class != Class::Empty) {
                let live = found.and_then(|found| content(found, name)).filter(|live| !live.is_empty());
                let (id, held) =
                    (format!("{}/{}/{name}", secret.namespace, secret.name), live.as_deref().map(digest));
                slots.push(Slot {
                    steps: key.value.steps(&recipe.steps),
                    lock: found.and_then(protect::lock),
                    may_overwrite: overwrite.contains(&format!("{}/{name}", secret.name)),
                    is_ours: held.as_ref().is_some_and(|held| {
                        state.ledger.written.get(&id).is_some_and(|ours| ours.contains(held))
                    }),
                    is_replaced: held.is_some() && state.ledger.replacing.get(&id) == held.as_ref(),
                    wanted: None,
                    secret,
                    name,
                    key,
                    live,
                });
            }
        }
        let (names, values) = (step_names(recipe), Values::new(&recipe.steps));
        let mut keys =
            Self { recipe, names, values, state, slots, remarks: Vec::new(), problems: Vec::new() };
        let mut sources: Vec<&Slot<'_>> = keys.slots.iter().filter(|slot| !slot.is_replaced).collect();
        sources.sort_by_key(|slot| (slot.may_overwrite, slot.key.class, slot.is_ours));
        sources
            .iter()
            .for_each(|slot| slot.live.iter().for_each(|live| keys.values.learn(&slot.key.value, live)));
        (0..recipe.steps.len()).for_each(|step| keys.recall(step));
        for (caller, call) in recipe.calls() {
            let live = snapshot.caller(caller).and_then(|live| callers::bundle(live, caller, call));
            call.made().zip(live).inspect(|(expr, live)| keys.values.learn(expr, live));
        }
        keys
    }

    fn holders(&self, step: usize) -> impl Iterator<Item = &Slot<'a>> {
        self.slots
            .iter()
            .filter(move |slot| slot.live.is_some() && !slot.is_replaced && slot.steps.contains(&step))
    }

    fn certificates(&self, step: usize) -> Vec<Certificate> {
        pki::certificates(self.values.output(step, Part::Certificate).unwrap_or_default())
    }

    /// Takes a step's output from the state, unless the cluster has moved on from it.
    fn recall(&mut self, step: usize) {
        let stored = |ending: &str| self.state.outputs.get(&format!("{}{ending}", self.names[step])).cloned();
        let is_wanted =
            self.state.ledger.pending.contains(&self.names[step]) || self.holders(step).next().is_some();
        let is_current = match stored(".crt").map(|text| pki::certificates(&text)) {
            None => is_wanted,
            Some(stored) => {
                let signed = |leaf: &usize| {
                    self.recipe.steps[*leaf].arguments.contains(&Expr::Output(step, Part::Whole))
                };
                let mut leaves = (0..self.recipe.steps.len())
                    .filter(signed)
                    .filter_map(|leaf| self.certificates(leaf).into_iter().next());
                let live = self.certificates(step);
                (live.is_empty() || live == stored)
                    && leaves.all(|leaf| stored.iter().any(|signer| leaf.is_signed_by(signer)))
            }
        };
        let recalled =
            PARTS.map(|(part, ending)| stored(ending).filter(|_| is_current).map(|content| (part, content)));
        recalled
            .iter()
            .flatten()
            .for_each(|(part, content)| self.values.learn(&Expr::Output(step, *part), content));
    }

    /// The CA, after the one that it replaced.
    pub fn bundle(&self, expr: &Expr) -> Option<Vec<u8>> {
        let previous = expr
            .as_output()
            .and_then(|(step, _)| self.state.outputs.get(&format!("{}{PREVIOUS}", self.names[step])));
        Some([previous.cloned().unwrap_or_default(), self.values.content(expr).ok()?].concat())
    }

    /// What a key would hold by the values, without making anything. `None` where it would be made anew.
    pub fn foresee(&self, slot: &Slot<'_>) -> Option<Vec<u8>> {
        match &slot.live {
            Some(live) if slot.key.class == Class::Generated => Some(live.clone()),
            _ if slot.steps.iter().any(|step| self.values.is_stale(*step)) => None,
            live => self.values.content(&slot.key.value).ok().or(live.clone()),
        }
    }

    /// Makes what is missing or worn out, and settles what each key is to hold.
    pub fn decide(&mut self) {
        for step in 0..self.recipe.steps.len() {
            let is_stale = self.values.is_stale(step);
            let foreign =
                self.holders(step).find(|slot| !slot.is_ours && !slot.may_overwrite).map(Slot::label);
            let outcome = match foreign {
                Some(label) if is_stale => Err(not_ours(&label)),
                _ if is_stale || self.needs_renewal(step) => self.discard(step),
                _ => Ok(()),
            };
            self.remarks.extend(outcome.err());
        }
        let mut given_up = BTreeSet::new();
        while let Some((label, lack)) = self.first_lack(&given_up) {
            if let Err(reason) = self.provide(lack) {
                self.problems.push(format!("cannot make {label}: {reason}"));
                given_up.insert(label);
            }
        }
        (0..self.slots.len()).for_each(|index| self.settle(index));
    }

    fn needs_renewal(&self, step: usize) -> bool {
        let certificates = self.certificates(step);
        if self.recipe.steps[step].generator.makes_authority() {
            return !certificates.is_empty() && certificates.iter().all(Certificate::is_worn);
        }
        let request = self
            .values
            .leading_arguments(step, 4)
            .ok()
            .and_then(|arguments| leaf_request(Args(arguments.get(..4)?)).ok());
        let names = request.into_iter().flat_map(|request| {
            request.names.into_iter().chain(request.addresses.into_iter().map(|address| address.to_string()))
        });
        certificates
            .first()
            .is_some_and(|leaf| leaf.is_worn() || { names }.any(|name| !leaf.names.contains(&name)))
    }

    /// Gives up a step's output, along with every key that was made from it.
    fn discard(&mut self, step: usize) -> Result<(), String> {
        if let Some((slot, lock)) = self.holders(step).find_map(|slot| Some((slot, slot.lock?))) {
            return Err(format!("{} needs to be renewed, but {lock}", slot.label()));
        }
        if let Some(old) = self.certificates(step).pop().filter(|_| self.is_trusted(step)) {
            self.state.outputs.insert(format!("{}{PREVIOUS}", self.names[step]), old.to_pem().into_bytes());
        }
        self.slots
            .iter_mut()
            .filter(|slot| slot.steps.contains(&step))
            .for_each(|slot| slot.is_replaced = slot.live.is_some());
        self.values.forget(step);
        Ok(())
    }

    /// Whether a step's certificate is a CA, or serves as one in a caBundle.
    fn is_trusted(&self, step: usize) -> bool {
        self.recipe.steps[step].generator.makes_authority()
            || self
                .recipe
                .calls()
                .any(|(_, call)| call.made().and_then(Expr::as_output) == Some((step, Part::Certificate)))
    }

    fn first_lack(&self, given_up: &BTreeSet<String>) -> Option<(String, Lack)> {
        let keys =
            self.slots.iter().filter(|slot| slot.needs_content()).map(|slot| (slot.label(), &slot.key.value));
        let bundles = self
            .recipe
            .calls()
            .filter_map(|(caller, call)| Some((format!("the caBundle of {caller}"), call.made()?)));
        keys.chain(bundles)
            .filter(|(label, _)| !given_up.contains(label))
            .find_map(|(label, expr)| Some((label, self.values.content(expr).err()?)))
    }

    fn provide(&mut self, lack: Lack) -> Result<(), String> {
        let step = match lack {
            Lack::Step(step) => step,
            Lack::Failed(reason) => return Err(format!("{reason}; give the chart a value for it")),
        };
        if let Err(inner) = self.values.arguments(step) {
            return self.provide(inner);
        }
        let recipe = &self.recipe.steps[step];
        if recipe.generator.makes_certificate() {
            self.discard(step)?;
        } else if let Some(holder) =
            self.holders(step).find(|slot| !slot.may_overwrite && recipe.generator != Generator::Now)
        {
            let label = holder.label();
            return Err(format!(
                "it must match {label}, from which its value cannot be read; restore it, or pass --overwrite {label}"
            ));
        }
        self.state.ledger.pending.insert(self.names[step].clone());
        self.values.make(step).or_else(|lack| self.provide(lack))
    }

    fn settle(&mut self, index: usize) {
        let slot = &self.slots[index];
        let (label, made) = (slot.label(), self.values.content(&slot.key.value).ok());
        if made.is_some() && made == slot.live {
            // The values are proven to be those that it was made from, and its secret parts would survive a change.
            let is_around_generated = slot.key.class == Class::Derived
                && slot.steps.iter().all(|step| self.recipe.steps[*step].is_public(&self.recipe.steps));
            self.slots[index].is_ours |= is_around_generated;
            return;
        }
        match (slot.lock, made) {
            (Some(lock), _) if slot.live.is_none() => {
                self.remarks.push(format!("{label} is missing, but {lock}"))
            }
            (Some(lock), _) => self.remarks.push(format!("kept {label}, as {lock}")),
            (None, Some(made))
                if slot.needs_content() || (slot.is_ours && slot.key.class != Class::Generated) =>
            {
                self.slots[index].wanted = Some(made)
            }
            (None, Some(_)) => self.remarks.push(not_ours(&label)),
            (None, None) => self.remarks.push(format!(
                "kept {label}, whose generated parts cannot be read back; --overwrite {label} makes it anew"
            )),
        }
    }

    /// The state while the Secrets are being written, and the state once they are.
    pub fn states(&self) -> [State; 2] {
        let (mut during, mut after) = (self.state.clone(), self.state.clone());
        for (step, name) in self.names.iter().enumerate() {
            let is_needed_now =
                self.slots.iter().any(|slot| slot.wanted.is_some() && slot.steps.contains(&step));
            let is_kept = self.is_trusted(step) || self.is_only_embedded(step);
            for (part, ending) in PARTS {
                let output = self.values.output(step, part).filter(|_| {
                    part != Part::Key || self.recipe.steps[step].generator.makes_authority() || is_needed_now
                });
                let outlasts =
                    is_kept && (part != Part::Key || self.recipe.steps[step].generator.makes_authority());
                set(
                    &mut during.outputs,
                    format!("{name}{ending}"),
                    output.filter(|_| outlasts || is_needed_now),
                );
                set(&mut after.outputs, format!("{name}{ending}"), output.filter(|_| outlasts));
            }
            during.ledger.pending.extend(is_needed_now.then(|| name.clone()));
            after.ledger.pending.remove(name);
        }
        for slot in &self.slots {
            let held = slot.live.as_deref().map(digest);
            let ours = slot.wanted.as_deref().map(digest).or(held.clone().filter(|_| slot.is_ours));
            during.ledger.written.entry(slot.id()).or_default().extend(ours.clone());
            during.ledger.replacing.extend(held.filter(|_| slot.is_replaced).map(|held| (slot.id(), held)));
            after.ledger.written.insert(slot.id(), ours.into_iter().collect());
            after.ledger.replacing.remove(&slot.id());
        }
        [during, after].map(|mut state| {
            state.ledger.written.retain(|_, digests| !digests.is_empty());
            state
        })
    }

    /// Whether a step's output stands only within longer texts, from which it could not be read once they change.
    fn is_only_embedded(&self, step: usize) -> bool {
        let is_whole_key = |slot: &Slot<'_>| !slot.key.value.is_composite() && slot.steps.contains(&step);
        !self.slots.iter().any(is_whole_key)
    }
}

fn set(outputs: &mut BTreeMap<String, Vec<u8>>, key: String, content: Option<&[u8]>) {
    match content {
        Some(content) => outputs.insert(key, content.to_vec()),
        None => outputs.remove(&key),
    };
}

fn not_ours(label: &str) -> String {
    format!("kept {label}, which differs from what the values give; --overwrite {label} replaces it")
}

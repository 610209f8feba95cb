//! One key of one Secret: what it holds, and whose that is.

use std::collections::BTreeSet;

use super::snapshot::Revisions;
use super::{Aim, KeyAddress, Snapshot};
use crate::cluster::marks;
use crate::cluster::state::{Author, History, Lineage, Notice, Pending, Version, content, digest};
use crate::secrets::recipe::{Class, Expr, Key, Pairing, Part, Recipe, SecretRecipe};

/// Stands for a key that the release has dropped.
static DROPPED: Key =
    Key { class: Class::Empty, value: Expr::Unknown, is_chart_default: false, carried: None };

/// Where the value that a key starts a round with comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Footing {
    Live,
    /// An earlier run has decided on it, and has not written it yet.
    Pending,
    /// The key is gone, and this is its copy.
    Revived,
}

pub struct Slot<'a> {
    pub secret: &'a SecretRecipe,
    pub name: &'a str,
    pub key: &'a Key,
    pub history: Option<&'a History>,
    /// The steps that its expression uses.
    pub steps: BTreeSet<usize>,
    /// Those of them that went into the value that it holds.
    pub held_steps: BTreeSet<usize>,
    /// How the draws of the value that it holds go with its steps.
    pub pairing: Pairing,
    /// What the cluster has. `None` where the key is missing or empty.
    pub live: Option<Version>,
    /// What it is to hold, which the round's decisions change.
    pub held: Option<Version>,
    pub footing: Footing,
    /// Why its Secret cannot be written.
    pub lock: Option<&'static str>,
    /// `--overwrite` names it.
    pub is_named: bool,
    /// The user has asked for a new value of something that it holds.
    pub is_given_up: bool,
    /// The Helm release of the same name wrote the live value.
    pub is_helms: bool,
    /// It is to be made anew.
    pub is_replaced: bool,
}

/// A slot for each key of the recipe, and for each that its Secrets once had.
pub fn all<'a>(recipe: &'a Recipe, snapshot: &'a Snapshot, aim: &Aim) -> Vec<Slot<'a>> {
    let mut slots = Vec::new();
    for secret in recipe.delivered() {
        let mut names: BTreeSet<&str> = secret.keys.keys().map(String::as_str).collect();
        let copies = snapshot.state(&secret.namespace).and_then(|state| state.history.get(&secret.name));
        names.extend(copies.into_iter().flat_map(|keys| keys.keys()).map(String::as_str));
        if let Some(ledger) = snapshot.ledger(recipe) {
            let before = ledger.recipe.keys().filter(|(other, ..)| other.id() == secret.id());
            names.extend(before.map(|(_, name, _)| name.as_str()));
        }
        if let Some(state) = snapshot.state(&recipe.namespace) {
            let start = format!("{}/", secret.id());
            names.extend(state.inherited.written.keys().filter_map(|id| id.strip_prefix(&start)));
        }
        slots.extend(names.into_iter().map(|name| Slot::read(recipe, snapshot, aim, secret, name)));
    }
    slots
}

fn lock(recipe: &Recipe, snapshot: &Snapshot, aim: &Aim, secret: &SecretRecipe) -> Option<&'static str> {
    match snapshot.secret(secret) {
        Some(live) if !aim.has_chart() && !marks::is_claimed(live, &recipe.namespace, &recipe.release) => {
            Some("the Secret does not carry this release's mark")
        }
        Some(live) => marks::lock(live),
        None if aim.has_chart() || is_restored(aim, secret) => None,
        None => Some("the Secret is missing"),
    }
}

fn is_restored(aim: &Aim, secret: &SecretRecipe) -> bool {
    matches!(aim, Aim::Restore(key, _) if key.namespace == secret.namespace && key.secret == secret.name)
}

impl<'a> Slot<'a> {
    fn read(
        recipe: &'a Recipe,
        snapshot: &'a Snapshot,
        aim: &Aim,
        secret: &'a SecretRecipe,
        name: &'a str,
    ) -> Self {
        let (key, found) = (secret.keys.get(name).unwrap_or(&DROPPED), snapshot.secret(secret));
        let mut slot = Self {
            secret,
            name,
            key,
            history: snapshot.history(secret, name),
            steps: key.value.steps(&recipe.steps),
            held_steps: BTreeSet::new(),
            pairing: Pairing::default(),
            live: None,
            held: None,
            footing: Footing::Live,
            lock: lock(recipe, snapshot, aim, secret),
            is_named: aim.names(&format!("{}/{name}", secret.name)),
            is_given_up: false,
            is_helms: found.is_some_and(|found| marks::is_written_by_helm(found, name, recipe)),
            is_replaced: false,
        };
        let live = found.and_then(|found| content(found, name)).unwrap_or_default();
        let pending = snapshot.ledger(recipe).and_then(|ledger| ledger.pending.get(&slot.id()));
        let is_on_its_way = pending.is_some_and(|Pending { replaces, version }| {
            // The values give a plain value again if it is still wanted. It may have come from wrong ones.
            let is_from_values =
                version.draws.is_empty() && matches!(version.writer, Author::Job | Author::Bootstrap);
            live.is_empty() || (*replaces == digest(&live) && !is_from_values)
        });
        let inherited = snapshot.state(&recipe.namespace).map(|state| &state.inherited);
        let Revisions { seen, written } = snapshot.revisions(recipe);
        if !live.is_empty() {
            let is_earlier = inherited.is_some_and(|inherited| inherited.has_written(&slot.id(), &live));
            let writer = if is_earlier { Author::EarlierTrueup } else { Author::Other };
            let arrived = pending.map(|pending| &pending.version).filter(|version| version.content == live);
            let recorded = slot.history.and_then(|history| history.find(&live)).or(arrived).cloned();
            let mut version = recorded.unwrap_or_else(|| Version::new(live, Lineage::Unknown, writer, seen));
            if !is_on_its_way && !slot.is_newest(&version) {
                version.revision = seen;
            }
            slot.live = Some(version);
        }
        slot.held = slot.live.clone();
        if let Some(pending) = pending.filter(|_| is_on_its_way) {
            slot.footing = Footing::Pending;
            slot.held = Some(pending.version.clone()).filter(|version| !version.content.is_empty());
        }
        if slot.held.is_none() && key.carried.is_none() {
            // In a Secret that exists, an empty key may be how an operator is told to make a new value.
            let is_secret_back = found.is_none() && (slot.is_listed() || is_restored(aim, secret));
            if let Some(mut version) = slot.copy_to_revive(recipe)
                && (key.class != Class::Empty || is_secret_back)
            {
                if !slot.is_newest(&version) {
                    version.revision = written;
                }
                (slot.held, slot.footing) = (Some(version), Footing::Revived);
            }
        }
        // An interrupted renewal of version 1 had given this content up.
        if let Some(replaced) = inherited.and_then(|inherited| inherited.replacing.get(&slot.id())) {
            slot.held.take_if(|held| digest(&held.content) == *replaced);
        }
        slot.pair(recipe);
        slot
    }

    fn is_newest(&self, version: &Version) -> bool {
        self.history.and_then(History::newest).is_some_and(|newest| newest.content == version.content)
    }

    /// A key that was deleted gets its last value. So does one that bootstrap removed, rather than a new random one.
    fn copy_to_revive(&self, recipe: &Recipe) -> Option<Version> {
        let history = self.history?;
        let was_removed = self.footing == Footing::Pending || history.newest()?.content.is_empty();
        if was_removed && !self.is_drawn(recipe) {
            return None;
        }
        history.values().first().copied().cloned()
    }

    /// Finds the steps of its expression among the draws of the value that it holds.
    pub fn pair(&mut self, recipe: &Recipe) {
        let Some(held) = &self.held else { return };
        self.pairing = Pairing::of(&held.draws, &self.key.value, &recipe.steps);
        self.held_steps = self.steps.clone();
        if !held.is_ours() || self.key.class == Class::Generated || self.pairing.is_ambiguous {
            return;
        }
        let had_draws = held.draws.iter().any(|draw| draw.generator.is_random());
        let paired = self.pairing.pairs.iter().map(|(_, step)| Expr::Output(*step, Part::Whole));
        let used = Expr::List(paired.collect()).steps(&recipe.steps);
        // Without a record of its draws, any of its text may stand where a generated value does now.
        self.held_steps
            .retain(|step| used.contains(step) || (!had_draws && recipe.steps[*step].generator.is_random()));
    }

    /// `namespace/secret/key`, as the state names it.
    pub fn id(&self) -> String {
        format!("{}/{}", self.secret.id(), self.name)
    }

    /// `SECRET/KEY`, as the user names it.
    pub fn label(&self) -> String {
        format!("{}/{}", self.secret.name, self.name)
    }

    pub fn is(&self, key: &KeyAddress) -> bool {
        self.secret.namespace == key.namespace && self.secret.name == key.secret && self.name == key.key
    }

    pub fn is_in(&self, secret: &SecretRecipe) -> bool {
        std::ptr::eq(self.secret, secret)
    }

    /// Whether the release still has this key.
    pub fn is_listed(&self) -> bool {
        self.secret.keys.contains_key(self.name)
    }

    /// Whether the chart draws a random value for it, or for a part of it.
    pub fn is_drawn(&self, recipe: &Recipe) -> bool {
        self.steps.iter().any(|step| recipe.steps[*step].generator.is_random())
    }

    /// Whether it holds a step's output itself, and not only something that was made from it.
    pub fn shows(&self, step: usize) -> bool {
        self.key.value.direct_steps().contains(&step)
    }

    pub fn is_ours(&self) -> bool {
        self.held.as_ref().is_some_and(Version::is_ours)
    }

    /// Whether the value that it holds is bootstrap's own, and came from the chart's generators.
    pub fn was_generated(&self) -> bool {
        self.held.as_ref().is_some_and(|held| held.is_ours() && held.origin == Lineage::Generated)
    }

    pub fn held_content(&self) -> &[u8] {
        self.held.as_ref().map_or(&[], |held| &held.content)
    }

    pub fn live_content(&self) -> &[u8] {
        self.live.as_ref().map_or(&[], |live| &live.content)
    }

    pub fn changes(&self) -> bool {
        self.lock.is_none() && self.held_content() != self.live_content()
    }

    pub fn notice(&self, text: String) -> Notice {
        Notice { secret: Some(self.secret.id()), text, needs_person: true }
    }
}

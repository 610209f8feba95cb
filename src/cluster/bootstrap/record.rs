//! What a round writes into the state Secrets, before it touches anything else and after.

use std::collections::{BTreeMap, BTreeSet};

use super::keys::Keys;
use super::slot::{Footing, Slot};
use super::{Aim, tell};
use crate::cluster::state::{DEPTH, Ledger, Lineage, Pending, Roll, State, Version, digest};
use crate::encoding::decode_base64;
use crate::secrets::recipe::Class;

impl Keys<'_> {
    /// The states by namespace, with a copy of each value that is live or about to be, and all that a later run needs
    /// to finish.
    pub(super) fn states_before_writes(&self, rolls: &BTreeSet<Roll>) -> BTreeMap<String, State> {
        let stored = self.snapshot.states.iter();
        let mut states: BTreeMap<String, State> =
            stored.map(|(name, stored)| (name.clone(), stored.state.clone())).collect();
        for slot in &self.slots {
            if let Some(state) = states.get_mut(&slot.secret.namespace) {
                self.copy(slot, state);
            }
        }
        let has_new_copies =
            states.iter().any(|(name, state)| state.history != self.snapshot.states[name].state.history);
        let Some(home) = states.get_mut(&self.recipe.namespace) else { return states };
        if has_new_copies {
            home.revision = self.snapshot.revisions(self.recipe).written;
        }
        let ledger = home.ledger_mut(self.recipe);
        self.note_pending(ledger);
        self.note_authorities(ledger);
        self.note_notices(ledger);
        ledger.rolls.clone_from(rolls);
        if self.aim.follows_values() {
            self.note_recipe(ledger);
            self.take_from_other_ledgers(home);
        }
        states
    }

    /// The release's own state once every write is done. `rolls` are those that this run cannot make.
    pub(super) fn state_after_writes(&self, mut state: State, rolls: BTreeSet<Roll>) -> State {
        let ledger = state.ledger_mut(self.recipe);
        ledger.rolls = rolls;
        ledger.successions.clone_from(&self.successions);
        for slot in self.slots.iter().filter(|slot| slot.lock.is_none()) {
            ledger.pending.remove(&slot.id());
        }
        if !self.aim.follows_values() {
            return state;
        }
        let current: Vec<String> =
            ledger.recipe.delivered().map(|secret| format!("{}/", secret.id())).collect();
        ledger.pending.retain(|id, _| current.iter().any(|secret| id.starts_with(secret)));
        for secret in self.recipe.delivered() {
            ledger.shells.insert(secret.id(), secret.shell.clone().unwrap_or_default());
        }
        let inherited = &mut state.inherited;
        for slot in self.slots.iter().filter(|slot| slot.lock.is_none()) {
            inherited.written.remove(&slot.id());
            inherited.replacing.remove(&slot.id());
        }
        let is_recorded = |encoded: &String| {
            decode_base64(encoded.as_bytes()).is_some_and(|output| self.values.knows(&output))
        };
        inherited.outputs.retain(|_, encoded| !is_recorded(encoded));
        inherited.pending.clear();
        state
    }

    fn copy(&self, slot: &Slot<'_>, state: &mut State) {
        let is_operators =
            slot.key.class == Class::Empty && slot.history.is_none() && !slot.changes() && !slot.is_ours();
        let is_absent =
            self.snapshot.secret(slot.secret).is_none() && !slot.is_listed() && slot.held.is_none();
        let is_untouched = !self.aim.follows_values()
            && !slot.changes()
            && slot.footing == Footing::Live
            && slot.live.is_none();
        if is_operators || is_absent || is_untouched || slot.lock.is_some() {
            return;
        }
        let keys = state.history.entry(slot.secret.name.clone()).or_default();
        let history = keys.entry(slot.name.to_owned()).or_default();
        if let Some(live) = slot.live.as_ref().filter(|_| slot.changes()) {
            let is_copied = slot.footing == Footing::Pending && history.find(&live.content).is_some();
            if !is_copied {
                history.record(live.clone());
            }
        }
        if slot.held.is_some() || history.newest().is_some_and(|newest| !newest.content.is_empty()) {
            history.record(self.version_of(slot));
        }
        keys.retain(|_, history| history.newest().is_some());
        state.history.retain(|_, keys| !keys.is_empty());
    }

    fn version_of(&self, slot: &Slot<'_>) -> Version {
        let revision = self.snapshot.revisions(self.recipe).written;
        slot.held
            .clone()
            .unwrap_or_else(|| Version::new(Vec::new(), Lineage::Given, self.aim.writer(), revision))
    }

    fn note_pending(&self, ledger: &mut Ledger) {
        for slot in self.slots.iter().filter(|slot| slot.lock.is_none()) {
            let is_noted = slot.footing == Footing::Pending
                && ledger
                    .pending
                    .get(&slot.id())
                    .is_some_and(|pending| pending.version.content == slot.held_content());
            if !slot.changes() {
                ledger.pending.remove(&slot.id());
            } else if !is_noted {
                let pending =
                    Pending { replaces: digest(slot.live_content()), version: self.version_of(slot) };
                ledger.pending.insert(slot.id(), pending);
            }
        }
    }

    fn note_authorities(&self, ledger: &mut Ledger) {
        ledger.authorities.extend_from_slice(&self.new_authorities);
        let count = self.recipe.steps.iter().filter(|step| step.generator.makes_authority()).count();
        if !self.new_authorities.is_empty()
            && ledger.authorities.len() > count * (DEPTH + 1)
            && let Some(oldest_unused) =
                ledger.authorities.iter().position(|pair| !self.values.knows(pair.key.as_bytes()))
        {
            ledger.authorities.remove(oldest_unused);
        }
        // A retired CA stays listed until it has left the caBundles.
        ledger.successions.retain(|old| self.successions.iter().all(|kept| kept.old != old.old));
        ledger.successions.extend_from_slice(&self.successions);
    }

    fn note_notices(&self, ledger: &mut Ledger) {
        ledger.notices.retain(|notice| match &notice.secret {
            Some(secret) => !self.has_judged(secret),
            None => !self.aim.follows_values() && !notice.text.starts_with(tell::failure_lead(self.aim)),
        });
        for notice in &self.notices {
            if !ledger.notices.contains(notice) {
                ledger.notices.push(notice.clone());
            }
        }
        ledger.notices.sort_by(|a, b| a.text.cmp(&b.text));
    }

    /// Whether the notices of this round replace the earlier ones about a Secret.
    fn has_judged(&self, id: &str) -> bool {
        let is_changed = self.slots.iter().any(|slot| slot.secret.id() == id && slot.changes());
        let is_left_to_command = matches!(self.aim, Aim::Job)
            && self.recipe.secrets.iter().any(|secret| secret.id() == id && secret.shell.is_none());
        is_changed || (self.aim.follows_values() && !is_left_to_command)
    }

    fn note_recipe(&self, ledger: &mut Ledger) {
        let mut recipe = self.recipe.clone().without_given_values();
        if matches!(self.aim, Aim::Job) {
            recipe = recipe.completed_by(&ledger.recipe);
        }
        ledger.claims.append(&mut recipe.footprint.claims);
        ledger.recipe = recipe;
        for secret in self.recipe.delivered() {
            // The old shell tells which labels to take away, so it stays until that is done.
            ledger.shells.entry(secret.id()).or_insert_with(|| secret.shell.clone().unwrap_or_default());
        }
    }

    /// A Secret that moves to another source of the release leaves the ledger of the first.
    fn take_from_other_ledgers(&self, home: &mut State) {
        let own = home.ledger_index(self.recipe);
        let taken: BTreeSet<String> = self.recipe.delivered().map(|secret| secret.id()).collect();
        for (index, ledger) in home.ledgers.iter_mut().enumerate() {
            if Some(index) != own {
                ledger.shells.retain(|id, _| !taken.contains(id));
                ledger.recipe.secrets.retain(|secret| !taken.contains(&secret.id()));
            }
        }
    }
}

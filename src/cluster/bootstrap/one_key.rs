//! Rotates or restores one key, along with every other key that holds the same value.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::keys::Keys;
use super::slot::Slot;
use super::{KeyAddress, Rotation};
use crate::cluster::state::{Author, SHORTEST_TELLING, Version};
use crate::secrets::recipe::{Expr, Part, Values};

impl Keys<'_> {
    /// Gives up all that is drawn for a key. A certificate keeps its CA unless that is asked for too.
    pub(super) fn rotate_as_asked(&mut self, rotation: &Rotation) {
        let is_meant = |slot: &Slot<'_>| slot.is(&rotation.key) && slot.held_content() == rotation.from;
        let Some(index) = self.slots.iter().position(is_meant) else { return };
        let (steps, used) = (&self.recipe.steps, &self.slots[index].steps);
        let mut drawn: BTreeSet<usize> =
            used.iter().copied().filter(|step| steps[*step].generator.is_random()).collect();
        if !rotation.includes_authority {
            for signer in used.iter().filter_map(|step| self.values.signer(*step)) {
                drawn = &drawn - &Expr::Output(signer, Part::Whole).steps(steps);
            }
        }
        self.rotate(index, &drawn);
    }

    pub(super) fn rotate(&mut self, index: usize, steps: &BTreeSet<usize>) {
        let target = &self.slots[index];
        if let Some(lock) = target.lock {
            self.problems.push(format!("cannot change {}, as {lock}", target.label()));
            return;
        }
        // A certificate, its key and its CA only work together.
        let (secret, certificates) = (target.secret, target.steps.clone());
        let has_certificate = self.has_certificate(target);
        for other in 0..self.slots.len() {
            let slot = &self.slots[other];
            let holds = !slot.steps.is_disjoint(steps) && self.is_current(slot);
            let belongs = has_certificate && slot.is_in(secret) && !slot.steps.is_disjoint(&certificates);
            self.slots[other].is_given_up |= other == index || holds || belongs;
        }
        self.slots[index].held_steps.clone_from(&certificates);
        for step in steps {
            self.discard_or_tell(*step);
        }
    }

    pub(super) fn restore(&mut self, key: &KeyAddress, earlier: &Version) {
        let Some(index) = self.slots.iter().position(|slot| slot.is(key)) else { return };
        let target = &self.slots[index];
        if let Some(lock) = target.lock {
            self.problems.push(format!("cannot change {key}, as {lock}"));
            return;
        }
        if target.held_content() == earlier.content {
            return;
        }
        let end = target.history.and_then(|history| history.end_of(earlier)).unwrap_or(u64::MAX);
        let current = target.held_content().to_vec();
        let companions = self.given_companions(index, earlier, &current, end);
        self.put_back(index, earlier);
        let steps = self.steps_that_differ(index);
        let mut restored = vec![index];
        for other in (0..self.slots.len()).filter(|other| *other != index) {
            let slot = &self.slots[other];
            let holds = !slot.held_steps.is_disjoint(&steps) && (slot.is_ours() || self.is_current(slot));
            if !holds && !companions.contains(&other) {
                continue;
            }
            if let Some(lock) = slot.lock {
                self.problems
                    .push(format!("cannot change {}, which goes with {key}, as {lock}", slot.label()));
                return;
            }
            // A certificate cannot be made again from its parts. Any other key keeps the rest of its text.
            let then =
                slot.history.and_then(|history| history.before(end)).filter(|then| !then.content.is_empty());
            match then {
                Some(then) if !holds || self.has_certificate(slot) => {
                    self.put_back(other, then);
                    restored.push(other);
                }
                _ => (self.slots[other].is_replaced, self.slots[other].is_given_up) = (true, true),
            }
        }
        for step in &steps {
            self.values.forget(*step);
        }
        self.learn_from_slots(&restored);
        self.recall_authorities();
        // What was made from a restored value is made again. A part of that value is not.
        for step in steps {
            if !self.values.known_of(step).is_empty() {
                self.discarded.extend(self.made_from(step));
            }
        }
    }

    fn learn_from_slots(&mut self, indexes: &[usize]) {
        let slots = std::mem::take(&mut self.slots);
        for index in indexes {
            self.learn_from(&slots[*index]);
        }
        self.slots = slots;
    }

    /// The steps that take a step's output as an argument.
    fn made_from(&self, input: usize) -> Vec<usize> {
        let uses = |step: &usize| {
            self.recipe.steps[*step].arguments.iter().any(|argument| argument.direct_steps().contains(&input))
        };
        (0..self.recipe.steps.len()).filter(uses).collect()
    }

    fn put_back(&mut self, index: usize, earlier: &Version) {
        let slot = &mut self.slots[index];
        if slot.held_content() == earlier.content {
            return;
        }
        // What someone else wrote stays theirs, so that no Job replaces it.
        let writer = if earlier.is_ours() { Author::Restore } else { Author::Other };
        let revision = self.snapshot.revisions(self.recipe).written;
        let mut version = Version::new(earlier.content.clone(), earlier.origin, writer, revision);
        version.draws.clone_from(&earlier.draws);
        slot.held = Some(version);
        slot.pair(self.recipe);
    }

    /// The steps whose outputs in a key's value are not those that are known.
    fn steps_that_differ(&mut self, index: usize) -> BTreeSet<usize> {
        let known = std::mem::replace(&mut self.values, Values::new(&self.recipe.steps));
        self.learn_from_slots(&[index]);
        let told = std::mem::replace(&mut self.values, known);
        let differs = |step: &usize| {
            let known = self.values.known_of(*step);
            told.known_of(*step).iter().any(|output| !known.contains(output))
        };
        self.slots[index].steps.iter().copied().filter(differs).collect()
    }

    /// The keys that changed along with a given value, to which no step ties them: a URL that held it, its hash, or
    /// the other half of a key pair.
    fn given_companions(&self, index: usize, earlier: &Version, current: &[u8], end: u64) -> Vec<usize> {
        let target = &self.slots[index];
        let is_pem = |content: &[u8]| content.contains_str("-----BEGIN ");
        let is_hash_of_current = |slot: &Slot<'_>| {
            let mut arguments = slot.steps.iter().flat_map(|step| &self.recipe.steps[*step].arguments);
            !slot.is_drawn(self.recipe) && arguments.any(|argument| *argument == Expr::literal(current))
        };
        let goes_with = |slot: &Slot<'_>| {
            let Some(then) = slot.history.and_then(|history| history.before(end)) else { return false };
            let held_it = earlier.content.len() >= SHORTEST_TELLING
                && then.content.contains_str(&earlier.content)
                && (current.is_empty() || slot.held_content().contains_str(current));
            let is_pair = slot.is_in(target.secret)
                && !slot.is_drawn(self.recipe)
                && is_pem(&earlier.content)
                && is_pem(&then.content);
            !then.content.is_empty()
                && then.content != slot.held_content()
                && (held_it || is_pair || is_hash_of_current(slot))
        };
        (0..self.slots.len()).filter(|other| *other != index && goes_with(&self.slots[*other])).collect()
    }
}

//! Gives up the outputs of steps that are worn out or unwanted, and makes those that are missing.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::Aim;
use super::keys::Keys;
use super::slot::Slot;
use super::verdict::not_ours;
use crate::cluster::state::{Author, Lineage, Notice};
use crate::pki::Pair;
use crate::secrets::recipe::{Class, Expr, Generator, NoValue, Part};

/// Why a step's output cannot be made.
enum Obstacle {
    /// This key holds someone's own certificate, which the output would replace.
    OwnCertificate(String),
    Other(String),
}

/// What lacks a step's output: the slot with this index, or a caBundle.
type Asker = Option<usize>;

impl<'a> Keys<'a> {
    /// Makes what is missing or worn out, and settles what each key is to hold.
    pub fn decide(&mut self) {
        let trusted_before = self.trusted_certificates();
        if self.aim.follows_values() {
            self.adopt();
        }
        self.set_own_certificates_apart();
        match self.aim {
            Aim::Job | Aim::Command(_) => {
                self.give_up_named();
                self.discard_stale();
                self.discard_worn();
            }
            Aim::Renew => self.discard_worn(),
            Aim::Rotate(rotation) => self.rotate_as_asked(rotation),
            Aim::Restore(key, version) => self.restore(key, version),
            Aim::Protect | Aim::Finish => {}
        }
        self.make_missing();
        for index in 0..self.slots.len() {
            self.settle(index);
        }
        self.note_successions(trusted_before);
    }

    /// A live value is bootstrap's once it is what the values give, or what the chart's generators could have made.
    pub(super) fn adopt(&mut self) {
        for index in 0..self.slots.len() {
            let slot = &self.slots[index];
            let is_undecided =
                slot.held.as_ref().is_some_and(|held| !held.is_ours() || held.origin == Lineage::Unknown);
            if !is_undecided || slot.key.class == Class::Empty || !self.is_current(slot) {
                continue;
            }
            if slot.steps.iter().any(|step| self.values.is_stale(*step)) {
                continue;
            }
            let is_telling = |step: &usize| {
                slot.key.class == Class::Generated || self.recipe.steps[*step].generator.makes_certificate()
            };
            let shown = slot.key.value.direct_steps();
            let is_plausible =
                shown.into_iter().filter(is_telling).all(|step| self.values.is_plausible(step));
            let origin = self.origin_of(slot);
            let Some(held) = &mut self.slots[index].held else { continue };
            if held.is_ours() {
                held.origin = if is_plausible { origin } else { Lineage::Given };
            } else if is_plausible {
                (held.writer, held.origin) = (Author::Adopted, origin);
            }
        }
    }

    /// `--overwrite` on a generated key that someone else wrote asks for a new value.
    fn give_up_named(&mut self) {
        for index in 0..self.slots.len() {
            let slot = &self.slots[index];
            let is_generated = slot.key.class == Class::Generated && slot.is_drawn(self.recipe);
            let is_ours = slot.was_generated();
            if slot.is_named && is_generated && !is_ours && !slot.is_replaced && self.is_current(slot) {
                let steps = slot.key.value.direct_steps().into_iter().collect();
                self.rotate(index, &steps);
            }
        }
    }

    /// Gives up each hash of a password that has changed.
    fn discard_stale(&mut self) {
        for step in 0..self.recipe.steps.len() {
            if !self.values.is_stale(step) {
                continue;
            }
            let foreign =
                self.holders(step).find(|slot| !self.may_remake(slot, step) && !self.follows_helm(slot));
            match foreign.map(|slot| slot.notice(not_ours(&slot.label()))) {
                Some(notice) => self.notices.push(notice),
                None => self.discard_or_tell(step),
            }
        }
    }

    /// The keys whose values hold a step's output, and are not about to be replaced.
    pub(super) fn holders(&self, step: usize) -> impl Iterator<Item = &Slot<'a>> {
        self.slots.iter().filter(move |slot| !slot.is_replaced && slot.held_steps.contains(&step))
    }

    /// Whether a key may get a new output of a step. A given value never gives way to a random one unasked.
    pub(super) fn may_remake(&self, slot: &Slot<'_>, step: usize) -> bool {
        let was_given = slot.held.as_ref().is_some_and(|held| held.origin == Lineage::Given);
        let would_be_drawn = was_given && self.recipe.steps[step].generator.is_random();
        slot.is_named || slot.is_given_up || (slot.is_ours() && !would_be_drawn)
    }

    /// Whether a Job may change a key that the release's own Helm wrote, as a Helm upgrade would have.
    pub(super) fn follows_helm(&self, slot: &Slot<'_>) -> bool {
        matches!(self.aim, Aim::Job)
            && slot.is_helms
            && slot.key.class != Class::Empty
            && !slot.is_drawn(self.recipe)
    }

    /// Gives up a step's output, along with every key that was made from it.
    pub(super) fn discard(&mut self, step: usize) -> Result<(), Notice> {
        if let Some((slot, lock)) = self.holders(step).find_map(|slot| Some((slot, slot.lock?))) {
            return Err(slot.notice(format!("{} needs a new value, but {lock}", slot.label())));
        }
        for index in 0..self.slots.len() {
            let slot = &self.slots[index];
            let goes =
                slot.held_steps.contains(&step) && (self.may_remake(slot, step) || self.follows_helm(slot));
            self.slots[index].is_replaced |= goes;
        }
        self.discarded.insert(step);
        self.values.forget(step);
        Ok(())
    }

    pub(super) fn discard_or_tell(&mut self, step: usize) {
        match self.discard(step) {
            Ok(()) => {}
            Err(notice) if self.aim.is_for_one_key() => self.problems.push(notice.text),
            Err(notice) => self.notices.push(notice),
        }
    }

    fn needs_content(&self, slot: &Slot<'_>) -> bool {
        let has_new_draws = slot.is_ours() && slot.held_steps != slot.steps;
        let is_wanted = slot.held.is_none() || slot.is_named || has_new_draws;
        slot.lock.is_none()
            && slot.key.class != Class::Empty
            && (slot.is_replaced || (is_wanted && self.aim.follows_values()))
    }

    fn make_missing(&mut self) {
        let mut given_up = BTreeSet::new();
        while let Some((asker, label, missing)) = self.first_missing(&given_up) {
            let Err(obstacle) = self.provide(missing, asker) else { continue };
            let slot = asker.map(|index| &self.slots[index]);
            // Such a key only lacks a part that the chart has added.
            let can_stay =
                slot.is_some_and(|slot| slot.held.is_some() && !slot.is_replaced && !slot.is_named);
            match obstacle {
                Obstacle::OwnCertificate(own) if !self.aim.is_for_one_key() => self.notices.push(Notice {
                    secret: slot.map(|slot| slot.secret.id()),
                    text: format!("did not make {label}, as that would replace the certificate in {own}; supply it yourself, or pass --overwrite {own}"),
                    needs_person: true,
                }),
                Obstacle::OwnCertificate(own) => {
                    self.problems.push(format!("cannot make {label}, as that would replace the certificate in {own}"))
                }
                Obstacle::Other(_) if can_stay => {}
                Obstacle::Other(reason) => self.problems.push(format!("cannot make {label}: {reason}")),
            }
            given_up.insert(label);
        }
    }

    fn first_missing(&self, given_up: &BTreeSet<String>) -> Option<(Asker, String, NoValue)> {
        let slots = self.slots.iter().enumerate().filter(|(_, slot)| self.needs_content(slot));
        let keys = slots.map(|(index, slot)| (Some(index), slot.label(), &slot.key.value));
        // Without the chart, a CA is only ever made for a key that is being replaced.
        let calls = self.recipe.calls().filter(|_| self.aim.follows_values());
        let bundles = calls
            .filter_map(|(caller, call)| Some((None, format!("the caBundle of {caller}"), call.made()?)));
        keys.chain(bundles)
            .filter(|(_, label, _)| !given_up.contains(label))
            .find_map(|(asker, label, expr)| Some((asker, label, self.values.content(expr).err()?)))
    }

    fn provide(&mut self, missing: NoValue, asker: Asker) -> Result<(), Obstacle> {
        let step = match missing {
            NoValue::Step(step) => step,
            NoValue::Failed(reason) => {
                return Err(Obstacle::Other(format!("{reason}; give the chart a value for it")));
            }
        };
        let generator = self.recipe.steps[step].generator;
        if let Some(obstacle) = self.obstacle(step, asker) {
            return Err(obstacle);
        }
        if let Err(inner) = self.values.arguments(step) {
            return self.provide(inner, asker);
        }
        if generator.makes_certificate() {
            self.discard(step).map_err(|notice| Obstacle::Other(notice.text))?;
        }
        if let Err(missing) = self.values.make(step) {
            return self.provide(missing, asker);
        }
        if generator.makes_authority() {
            let text = |part| self.values.output(step, part).unwrap_or_default().to_str_lossy().into_owned();
            self.new_authorities.push(Pair { certificate: text(Part::Certificate), key: text(Part::Key) });
        }
        Ok(())
    }

    /// What a new output of a step would contradict.
    fn obstacle(&self, step: usize, asker: Asker) -> Option<Obstacle> {
        let generator = self.recipe.steps[step].generator;
        if generator.makes_certificate() {
            // A CA may be made for one Secret while another holds someone's own certificate.
            let is_affected = |slot: &Slot<'_>| {
                !generator.makes_authority() || asker.is_none_or(|asker| slot.is_in(self.slots[asker].secret))
            };
            let own = self.holders(step).find(|slot| !self.may_remake(slot, step) && is_affected(slot))?;
            return Some(Obstacle::OwnCertificate(own.label()));
        }
        let inputs = Expr::Output(step, Part::Whole).steps(&self.recipe.steps);
        if generator == Generator::Now || !inputs.is_disjoint(&self.discarded) {
            return None;
        }
        let depends = |slot: &&Slot<'_>| {
            slot.held_steps.contains(&step) && !slot.is_named && (generator.is_random() || !slot.is_replaced)
        };
        let label = self.slots.iter().find(depends)?.label();
        Some(Obstacle::Other(format!(
            "it must match {label}, from which its value cannot be read; restore it, or pass --overwrite {label} to bootstrap"
        )))
    }
}

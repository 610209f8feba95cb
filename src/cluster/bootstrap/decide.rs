//! Decides what each key is to hold, and who may change a live value.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::Aim;
use super::aim::needs_consent;
use super::keys::Keys;
use super::slot::{Footing, Slot};
use crate::cluster::state::{Author, Lineage, Notice, Version};
use crate::pki::Pair;
use crate::secrets::recipe::{Class, Expr, Generator, Lack, Part};

/// Why a step's output cannot be made.
enum Obstacle {
    /// This key holds someone's own certificate, which the output would replace.
    OwnCertificate(String),
    Other(String),
}

/// What lacks a step's output: the slot with this index, or a caBundle.
type Asker = Option<usize>;

enum Verdict {
    Stay,
    Change(Version),
    Empty,
    /// It stays although the values differ, for this reason.
    Keep(String),
    Refuse(String),
}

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
        self.make_what_lacks();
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
            let is_ours =
                slot.is_ours() && slot.held.as_ref().is_some_and(|held| held.origin == Lineage::Generated);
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

    /// What the release's own Helm wrote, a Job changes as Helm would have.
    fn follows_helm(&self, slot: &Slot<'_>) -> bool {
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
            Err(notice) if self.aim.is_for_one_key() => self.problems.push(notice.text),
            outcome => self.notices.extend(outcome.err()),
        }
    }

    fn needs_content(&self, slot: &Slot<'_>) -> bool {
        let has_new_draws = slot.is_ours() && slot.held_steps != slot.steps;
        let is_wanted = slot.held.is_none() || slot.is_named || has_new_draws;
        slot.lock.is_none()
            && slot.key.class != Class::Empty
            && (slot.is_replaced || (is_wanted && self.aim.follows_values()))
    }

    fn make_what_lacks(&mut self) {
        let mut given_up = BTreeSet::new();
        while let Some((asker, label, lack)) = self.first_lack(&given_up) {
            let Err(obstacle) = self.provide(lack, asker) else { continue };
            let slot = asker.map(|index| &self.slots[index]);
            match obstacle {
                Obstacle::OwnCertificate(own) if !self.aim.is_for_one_key() => self.notices.push(Notice {
                    secret: slot.map(|slot| slot.secret.id()),
                    text: format!("did not make {label}, as that would replace the certificate in {own}; supply it yourself, or pass --overwrite {own}"),
                    needs_person: true,
                }),
                Obstacle::OwnCertificate(own) => {
                    self.problems.push(format!("cannot make {label}, as that would replace the certificate in {own}"))
                }
                // It only lacks a part that the chart has added, so it can stay as it is.
                Obstacle::Other(_) if slot.is_some_and(|slot| slot.held.is_some() && !slot.is_replaced && !slot.is_named) => {}
                Obstacle::Other(reason) => self.problems.push(format!("cannot make {label}: {reason}")),
            }
            given_up.insert(label);
        }
    }

    fn first_lack(&self, given_up: &BTreeSet<String>) -> Option<(Asker, String, Lack)> {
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

    fn provide(&mut self, lack: Lack, asker: Asker) -> Result<(), Obstacle> {
        let step = match lack {
            Lack::Step(step) => step,
            Lack::Failed(reason) => {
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
        if let Err(lack) = self.values.make(step) {
            return self.provide(lack, asker);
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

    fn settle(&mut self, index: usize) {
        let slot = &self.slots[index];
        let verdict = match self.values.content(&slot.key.value) {
            _ if self.aim.follows_values() => self.judge(slot),
            Ok(made) if slot.is_replaced && made != slot.held_content() => {
                Verdict::Change(self.new_version(slot, made))
            }
            _ => Verdict::Stay,
        };
        match verdict {
            Verdict::Stay => {}
            Verdict::Change(version) => self.slots[index].held = Some(version),
            Verdict::Empty => self.slots[index].held = None,
            Verdict::Keep(text) => self.notices.push(slot.notice(text)),
            Verdict::Refuse(text) => self.problems.push(text),
        }
    }

    /// What the values ask of a key, if that can be told.
    fn wanted(&self, slot: &Slot<'_>) -> Option<Version> {
        let made = match slot.key.class {
            Class::Empty => Some(Vec::new()),
            _ => self.values.content(&slot.key.value).ok(),
        };
        // What `lookup` only reads back from the key itself says nothing against a new value.
        let is_news = |carried: &&Vec<u8>| {
            slot.key.class == Class::Empty || (*carried != slot.live_content() && !slot.is_replaced)
        };
        match slot.key.carried.as_ref().filter(is_news) {
            Some(carried) if made.as_ref() != Some(carried) => {
                let mut version = self.new_version(slot, carried.clone());
                (version.origin, version.draws) = (Lineage::Given, Vec::new());
                Some(version)
            }
            _ => Some(self.new_version(slot, made?)),
        }
    }

    fn judge(&self, slot: &Slot<'_>) -> Verdict {
        let (label, wanted) = (slot.label(), self.wanted(slot));
        let is_empty = slot.key.class == Class::Empty;
        if let Some(lock) = slot.lock {
            return match wanted {
                _ if is_empty => Verdict::Stay,
                _ if slot.live.is_none() => Verdict::Keep(format!("{label} is missing, but {lock}")),
                Some(wanted) if wanted.content == slot.live_content() => Verdict::Stay,
                _ => Verdict::Keep(format!("kept {label}, as {lock}")),
            };
        }
        match (&slot.held, wanted) {
            (None, Some(wanted)) if !wanted.content.is_empty() => Verdict::Change(wanted),
            (None, _) => Verdict::Stay,
            (Some(_), None) if self.has_certificate(slot) && slot.key.class == Class::Generated => {
                Verdict::Stay
            }
            (Some(_), None) => Verdict::Keep(format!(
                "kept {label}, as its generated parts cannot be found in the chart's new text; edit it to that text by hand, or pass --overwrite {label} to make it anew"
            )),
            (Some(held), Some(wanted)) if held.content == wanted.content => {
                if !held.is_ours() {
                    return Verdict::Stay;
                }
                if held.origin == Lineage::ChartDefault && wanted.origin == Lineage::Generated {
                    return Verdict::Keep(format!(
                        "{label} still holds the chart's default; trueup rotate gives it a new value"
                    ));
                }
                // A given value stays one, even if the chart would now generate it.
                let origin = if wanted.origin == Lineage::Generated { held.origin } else { wanted.origin };
                let mut same = held.clone();
                (same.origin, same.draws) = (origin, wanted.draws);
                Verdict::Change(same)
            }
            (Some(held), Some(wanted)) => self.judge_change(slot, held, wanted),
        }
    }

    /// For a key whose value differs from what the values ask.
    fn judge_change(&self, slot: &Slot<'_>, held: &Version, wanted: Version) -> Verdict {
        let label = slot.label();
        let is_emptied = wanted.content.is_empty();
        let is_new = slot.is_named || slot.is_replaced;
        if !held.is_ours() && !is_new && !self.follows_helm(slot) {
            return if is_emptied { Verdict::Stay } else { Verdict::Keep(not_ours(&label)) };
        }
        let is_made_once = slot.key.class == Class::Generated && wanted.origin == Lineage::Generated;
        if is_made_once && !is_new && (slot.footing != Footing::Revived || held.origin == Lineage::Given) {
            return Verdict::Keep(format!(
                "kept {label}, though the chart gives it the value of another key; --overwrite {label} makes them equal"
            ));
        }
        if is_emptied && held.origin == Lineage::Unknown && !slot.is_named {
            return Verdict::Keep(format!(
                "kept {label}, which an earlier trueup wrote and the release no longer has; --overwrite {label} takes it out"
            ));
        }
        let risk = if is_emptied {
            Some(format!("{label} would be {}", if slot.is_listed() { "emptied" } else { "removed" }))
        } else if wanted.origin == Lineage::ChartDefault && held.origin != Lineage::ChartDefault {
            if matches!(self.aim, Aim::Job) {
                return Verdict::Keep(format!(
                    "kept {label}, as the values would set it to the chart's default; give it a value, or run bootstrap with --overwrite {label}"
                ));
            }
            Some(format!("{label} would be set to the chart's default"))
        } else if self.loses_generated(slot, held, &wanted) {
            Some(format!("{label} would lose a generated value"))
        } else {
            None
        };
        match risk {
            Some(change) if !self.aim.allows(&label) => Verdict::Refuse(needs_consent(&change, &label)),
            _ if is_emptied => Verdict::Empty,
            _ => Verdict::Change(wanted),
        }
    }

    fn loses_generated(&self, slot: &Slot<'_>, held: &Version, wanted: &Version) -> bool {
        if wanted.origin == Lineage::Given {
            return matches!(held.origin, Lineage::Generated | Lineage::Unknown);
        }
        let is_still_there = |value: &[u8]| self.values.knows(value) || wanted.content.contains_str(value);
        let mut lost = slot.pairing.lost.iter().map(|index| &held.draws[*index]);
        lost.any(|draw| {
            let is_kept =
                is_still_there(&held.content) || draw.outputs().any(|(_, value)| is_still_there(&value));
            draw.generator.is_random() && !is_kept
        })
    }
}

fn not_ours(label: &str) -> String {
    format!(
        "kept {label}, which someone else wrote and which differs from the values; --overwrite {label} replaces it"
    )
}

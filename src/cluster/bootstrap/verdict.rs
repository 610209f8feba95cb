//! Decides what each key is to hold, and who may change a live value.

use bstr::ByteSlice;

use super::Aim;
use super::aim::needs_consent;
use super::keys::Keys;
use super::slot::{Footing, Slot};
use crate::cluster::state::{Lineage, Version};
use crate::secrets::recipe::Class;

enum Verdict {
    Stay,
    Change(Version),
    Empty,
    /// It stays although the values differ, for this reason.
    Keep(String),
    Refuse(String),
}

impl Keys<'_> {
    pub(super) fn settle(&mut self, index: usize) {
        let slot = &self.slots[index];
        let verdict = if self.aim.follows_values() {
            self.judge(slot)
        } else if slot.is_replaced
            && let Ok(made) = self.values.content(&slot.key.value)
            && made != slot.held_content()
        {
            Verdict::Change(self.new_version(slot, made))
        } else {
            Verdict::Stay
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

    /// The verdict on a key whose value differs from what the values ask.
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

pub fn not_ours(label: &str) -> String {
    format!(
        "kept {label}, which someone else wrote and which differs from the values; --overwrite {label} replaces it"
    )
}

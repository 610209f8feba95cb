//! Recovers the outputs of a recipe's steps from what the cluster holds. Nothing here talks to the cluster.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use data_encoding::BASE64;

use super::slot::{self, Footing, Slot};
use super::{Aim, Snapshot};
use crate::cluster::callers;
use crate::cluster::state::{
    Author, Inherited, Lineage, Notice, SHORTEST_TELLING, Succession, Version, content,
};
use crate::encoding::decode_base64;
use crate::pki::Pair;
use crate::secrets::recipe::{Class, Draw, Expr, Generator, Pairing, Part, Recipe, Step, Values};

/// The keys of a release during one round: what they hold, what that tells of the steps, and what has been decided.
pub struct Keys<'a> {
    pub(super) recipe: &'a Recipe,
    pub(super) snapshot: &'a Snapshot,
    pub(super) aim: &'a Aim,
    pub(super) values: Values<'a>,
    pub(super) slots: Vec<Slot<'a>>,
    /// The steps whose outputs this round has given up.
    pub(super) discarded: BTreeSet<usize>,
    /// The CAs that this round has made.
    pub(super) new_authorities: Vec<Pair>,
    pub(super) successions: Vec<Succession>,
    pub(super) notices: Vec<Notice>,
    /// What the release needs, but cannot be made or may not be changed.
    pub(super) problems: Vec<String>,
}

impl<'a> Keys<'a> {
    /// Where they disagree, the Secrets that the recipe reads count first, then the live keys, then the copies, and
    /// last the caBundles.
    pub fn read(recipe: &'a Recipe, snapshot: &'a Snapshot, aim: &'a Aim) -> Self {
        let slots = slot::all(recipe, snapshot, aim);
        let mut keys = Self {
            recipe,
            snapshot,
            aim,
            values: Values::new(&recipe.steps),
            slots: Vec::new(),
            discarded: BTreeSet::new(),
            new_authorities: Vec::new(),
            successions: snapshot.ledger(recipe).map(|ledger| ledger.successions.clone()).unwrap_or_default(),
            notices: Vec::new(),
            problems: Vec::new(),
        };
        for (step, source, key) in recipe.reads() {
            let source = snapshot.secret_named(&recipe.namespace, source);
            if let Some(read) = source.and_then(|source| content(source, key)) {
                keys.values.learn(&Expr::Output(step, Part::Whole), &read);
            }
        }
        let mut sources: Vec<&Slot<'_>> = slots.iter().collect();
        sources.sort_by_key(|slot| {
            // A password that someone has changed by hand spreads. Someone's own certificate does not.
            let is_second = if keys.has_certificate(slot) { !slot.is_ours() } else { slot.is_ours() };
            (
                slot.is_named,
                slot.footing == Footing::Revived || slot.held.is_none(),
                slot.key.class,
                is_second,
            )
        });
        for slot in sources {
            match (&slot.held, &slot.key.carried) {
                (Some(_), _) => keys.learn_from(slot),
                (None, Some(carried)) => keys.values.learn(&slot.key.value, carried),
                (None, None) => {}
            }
        }
        keys.slots = slots;
        for (output, value, is_pending) in
            keys.inherited().iter().flat_map(|old| old.outputs_by_position(recipe))
        {
            if is_pending {
                keys.values.learn(&output, &value);
            }
        }
        keys.recall_authorities();
        for (caller, call) in recipe.calls() {
            let live = snapshot.caller(caller).and_then(|live| callers::bundle(live, caller, call));
            if let Some((expr, live)) = call.made().zip(live) {
                keys.values.learn(expr, &live);
            }
        }
        keys
    }

    fn inherited(&self) -> Option<&'a Inherited> {
        Some(&self.snapshot.state(&self.recipe.namespace)?.inherited)
    }

    /// Takes note of the outputs that went into the value which a key holds.
    pub(super) fn learn_from(&mut self, slot: &Slot<'_>) {
        let Some(held) = &slot.held else { return };
        if held.writer == Author::EarlierTrueup && held.draws.is_empty() {
            self.recall_inherited(slot);
        }
        let is_whole = slot.key.value.as_output().is_some();
        if is_whole {
            self.values.learn(&slot.key.value, &held.content);
        }
        for (draw, step) in &slot.pairing.pairs {
            self.values.recall(*step, &held.draws[*draw]);
        }
        // Where draws have come or gone, the new text is no guide to the old value.
        let is_same_shape = slot.pairing.fresh.is_empty() && slot.pairing.lost.is_empty();
        let has_record = held.draws.iter().any(|draw| draw.generator.is_random());
        if !is_whole && (is_same_shape || !has_record) && self.values.content(&slot.key.value).is_err() {
            self.values.learn(&slot.key.value, &held.content);
        }
    }

    /// Version 1 named a draw by its position, so that name counts only if it gives the live value again.
    fn recall_inherited(&mut self, slot: &Slot<'_>) {
        let Some(inherited) = self.inherited() else { return };
        let mut trial = self.values.clone();
        for (output, value, _) in inherited.outputs_by_position(self.recipe) {
            if output.direct_steps().iter().all(|step| slot.steps.contains(step)) {
                trial.learn(&output, &value);
            }
        }
        if trial.content(&slot.key.value).is_ok_and(|made| made == slot.held_content()) {
            self.values = trial;
            return;
        }
        let (mut steps, mut outputs) = (Vec::new(), Vec::new());
        for (name, encoded) in &inherited.outputs {
            let generator = name.split('-').next().and_then(Generator::named);
            if let Some((generator, output)) = generator.zip(decode_base64(encoded.as_bytes()))
                && !generator.makes_certificate()
            {
                steps.push(Step { generator, arguments: Vec::new() });
                outputs.push(output);
            }
        }
        let (found, draws): (Vec<usize>, Vec<Draw>) =
            Draw::all_in(&around(slot.held_content(), &outputs), &steps).into_iter().unzip();
        for (draw, step) in Pairing::of(&draws, &slot.key.value, &self.recipe.steps).pairs {
            self.values.learn(&Expr::Output(step, Part::Whole), &outputs[found[draw]]);
        }
    }

    /// The draws of a key's value, to be stored with it.
    pub(super) fn draws_of(&self, slot: &Slot<'_>, value: &[u8]) -> Vec<Draw> {
        let expr = &slot.key.value;
        let with_outputs = |(step, mut draw): (usize, Draw)| {
            for (output, bytes) in self.values.known_of(step) {
                let part = if let Expr::Output(_, part) = output { Some(part) } else { None };
                let is_the_value = part.is_some_and(|part| expr.as_output() == Some((step, part)));
                let is_hidden_key = part == Some(Part::Key) && !expr.shows(&Expr::Output(step, Part::Key));
                // Another namespace learns nothing from its copies that its Secrets do not tell.
                let is_kept_home = slot.secret.namespace != self.recipe.namespace
                    && part != Some(Part::Certificate)
                    && !value.contains_str(&bytes);
                if !(is_the_value || is_hidden_key || is_kept_home) && output.can_be_stored() {
                    draw.known.push((output, BASE64.encode(&bytes)));
                }
            }
            draw
        };
        Draw::all_in(expr, &self.recipe.steps).into_iter().map(with_outputs).collect()
    }

    /// Where a value comes from if the recipe makes it.
    pub(super) fn origin_of(&self, slot: &Slot<'_>) -> Lineage {
        if slot.key.is_chart_default {
            Lineage::ChartDefault
        } else if slot.is_drawn(self.recipe) {
            Lineage::Generated
        } else {
            Lineage::Given
        }
    }

    pub(super) fn new_version(&self, slot: &Slot<'_>, value: Vec<u8>) -> Version {
        let draws = self.draws_of(slot, &value);
        let revision = self.snapshot.revisions(self.recipe).written;
        let mut version = Version::new(value, self.origin_of(slot), self.aim.writer(), revision);
        version.draws = draws;
        version
    }

    /// Whether a key holds just what the recipe gives.
    pub(super) fn is_current(&self, slot: &Slot<'_>) -> bool {
        slot.held.is_some()
            && self.values.content(&slot.key.value).is_ok_and(|made| made == slot.held_content())
    }

    /// What a key would hold by the values, without making anything. `None` where it would be made anew.
    pub(super) fn foresee(&self, slot: &Slot<'_>) -> Option<Vec<u8>> {
        let live = slot.live.as_ref().map(|live| live.content.clone());
        if live.is_some() && slot.key.class == Class::Generated {
            return live;
        }
        if slot.steps.iter().any(|step| self.values.is_stale(*step)) {
            return None;
        }
        self.values.content(&slot.key.value).ok().or(live)
    }
}

/// A text as an expression, with a step in the place of each of these outputs.
fn around(mut text: &[u8], outputs: &[Vec<u8>]) -> Expr {
    let mut parts = Vec::new();
    loop {
        let long = outputs.iter().enumerate().filter(|(_, output)| output.len() >= SHORTEST_TELLING);
        let Some((at, step)) = long.filter_map(|(step, output)| Some((text.find(output)?, step))).min()
        else {
            parts.push(Expr::literal(text));
            return Expr::Join(parts.into());
        };
        parts.extend([Expr::literal(&text[..at]), Expr::Output(step, Part::Whole)]);
        text = &text[at + outputs[step].len()..];
    }
}

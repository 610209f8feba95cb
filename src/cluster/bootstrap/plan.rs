//! The writes of one round, in an order that is safe to stop at any point.

use serde_json::{Value as Json, json};

use super::caller_write::caller_write;
use super::keys::Keys;
use super::secret_write::secret_write;
use super::slot::Footing;
use super::snapshot::address_of;
use super::{Aim, Snapshot, rollout, sources};
use crate::cluster::api::Address;
use crate::cluster::state::{Notice, State, Stored};
use crate::secrets::recipe::{Class, Recipe};

#[derive(Default)]
pub struct Round {
    pub writes: Vec<Write>,
    /// What was kept although it differs from the release. The state keeps these.
    pub notices: Vec<Notice>,
    /// What the user should know of this run alone.
    pub remarks: Vec<String>,
    /// What cannot be made or may not be changed. Nothing is written then.
    pub problems: Vec<String>,
    /// The Secrets that the recipe reads and that are not there yet. Nothing is written then either.
    pub awaited: Vec<String>,
}

pub struct Write {
    pub address: Address,
    pub body: Json,
    pub manner: Manner,
    /// Names objects and keys, never content.
    pub description: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Plain,
    /// A state Secret, which a round may write twice.
    State,
    /// An object that an applier may own too, so trueup gives up its claim to the fields afterwards.
    Shared,
    /// A merge patch of a workload.
    Roll,
}

impl Write {
    pub(super) fn new(address: Address, body: Json, manner: Manner, what: &str) -> Self {
        let verb = if body["metadata"]["resourceVersion"].is_null() { "create" } else { "update" };
        let description = format!("{verb} {address}{}{what}", if what.is_empty() { "" } else { ": " });
        Self { address, body, manner, description }
    }

    fn of_state(stored: &Stored, state: &State, what: &str) -> Self {
        Self::new(stored.address.clone(), stored.with(state), Manner::State, what)
    }
}

pub fn plan(recipe: &Recipe, snapshot: &Snapshot, aim: &Aim) -> Round {
    let mut round = Round::default();
    if aim.follows_values() {
        sources::check(recipe, snapshot, &mut round);
        if !round.problems.is_empty() || !round.awaited.is_empty() {
            return round;
        }
    }
    let mut keys = Keys::read(recipe, snapshot, aim);
    if matches!(aim, Aim::Protect) {
        keys.slots.clear();
    } else {
        keys.decide();
    }
    for slot in keys.slots.iter().filter(|slot| slot.changes()) {
        let has_state = |namespace: &String| snapshot.states.contains_key(namespace);
        let is_unsafe = slot.live.is_some() && !has_state(&slot.secret.namespace);
        if is_unsafe || (slot.is_drawn(recipe) && !has_state(&recipe.namespace)) {
            round.problems.push(format!(
                "cannot keep a copy of {}, as its state Secret may not be read; render the release again",
                slot.label()
            ));
        }
    }
    let rollout = keys.rollout();
    round.remarks = rollout.remarks;
    // A new CA is trusted before any certificate that it signed is served.
    let mut objects = Vec::new();
    for caller in &recipe.callers {
        objects.extend(caller_write(&mut keys, caller, &rollout.retired));
    }
    for secret in &recipe.secrets {
        objects.extend(secret_write(&mut keys, secret, &mut round.remarks));
    }
    let (due, left) = keys.due(&rollout.rolls);
    for (workload, token) in due {
        let (address, body) = (address_of(workload), rollout::patch(token));
        objects.push(Write { description: format!("roll {address}"), address, body, manner: Manner::Roll });
    }

    for name in &snapshot.missing_namespaces {
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
        round.writes.push(Write::new(
            Address::new("v1", "namespaces", "", name),
            namespace,
            Manner::Plain,
            "",
        ));
    }
    let mut states = Vec::from_iter(keys.states_before_writes(&rollout.rolls));
    // The release's own state goes first: it is what two runs at once compete for.
    states.sort_by_key(|(namespace, _)| *namespace != recipe.namespace);
    let mut last = None;
    for (namespace, mut state) in states {
        let stored = &snapshot.states[&namespace];
        fit(&mut state, stored, &mut round);
        if namespace == recipe.namespace {
            let after = keys.state_after_writes(state.clone(), left.clone());
            if objects.is_empty() && snapshot.states.len() == 1 {
                state = after;
            } else if after != state {
                let description = format!("update {}: note that the values have arrived", stored.address);
                last = Some(Write { description, ..Write::of_state(stored, &after, "") });
            }
        }
        if state != stored.state {
            round.writes.push(Write::of_state(stored, &state, "keep copies and notes"));
        }
    }
    round.writes.extend(objects.into_iter().chain(last));
    round.problems.append(&mut keys.problems);
    round.notices = keys.notices;
    round
}

/// Shortens a changed state to the size of a Secret, and tells the round what that cost.
fn fit(state: &mut State, stored: &Stored, round: &mut Round) {
    if *state == stored.state {
        return;
    }
    match state.make_fit() {
        Some(shortened) => {
            let remark = |label| format!("dropped the oldest copies of {label}, as {} is full", stored.address);
            round.remarks.extend(shortened.into_iter().map(remark));
        }
        None => round.problems.push(format!(
            "the copies of the old and the new values do not fit into {}, which holds 1 MiB; trueup forget drops old copies, and madeBy: user in the settings leaves a large Secret to you",
            stored.address
        )),
    }
}

/// Why an `--overwrite` would do nothing.
pub fn idle_overwrites(recipe: &Recipe, snapshot: &Snapshot, aim: &Aim) -> Vec<String> {
    let Aim::Command(consent) = aim else { return Vec::new() };
    let (mut keys, mut reasons) = (Keys::read(recipe, snapshot, aim), Vec::new());
    keys.adopt();
    for label in consent.overwrite.iter().filter(|label| !label.ends_with("/conversion")) {
        let Some(slot) = keys.slots.iter().find(|slot| slot.label() == *label) else {
            reasons.push(format!("--overwrite {label}: the release has no such key"));
            continue;
        };
        if slot.was_generated()
            && slot.key.class == Class::Generated
            && slot.footing == Footing::Live
            && keys.is_current(slot)
        {
            reasons.push(format!(
                "--overwrite {label}: it is generated, and is kept; trueup rotate gives it a new value"
            ));
        }
    }
    reasons
}

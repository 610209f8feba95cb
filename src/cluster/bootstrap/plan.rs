//! The writes of one round, in an order that is safe to stop at any point.

use data_encoding::BASE64;
use serde_json::{Value as Json, json};

use super::aim::needs_consent;
use super::keys::Keys;
use super::slot::{Footing, Slot};
use super::snapshot::address_of;
use super::{Aim, Snapshot, definitions, rollout, sources};
use crate::cluster::api::Address;
use crate::cluster::state::{Lineage, Notice, State, Stored};
use crate::cluster::{callers, marks, ownership};
use crate::manifest::Fields;
use crate::secrets::recipe::{Bundle, Caller, CallerKind, Class, Recipe, SecretRecipe};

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
    fn new(address: Address, body: Json, manner: Manner, what: &str) -> Self {
        let verb = if body["metadata"]["resourceVersion"].is_null() { "create" } else { "update" };
        let description = format!("{verb} {address}{}{what}", if what.is_empty() { "" } else { ": " });
        Self { address, body, manner, description }
    }

    fn of_state(stored: &Stored, state: &State, what: &str) -> Self {
        Self::new(stored.address.clone(), stored.with(state), Manner::State, what)
    }
}

pub fn plan(recipe: &Recipe, snapshot: &Snapshot, aim: &Aim) -> Round {
    let mut plan = Round::default();
    if aim.follows_values() {
        sources::check(recipe, snapshot, &mut plan);
        if !plan.problems.is_empty() || !plan.awaited.is_empty() {
            return plan;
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
            plan.problems.push(format!(
                "there is no right to keep a copy of {}; render the release again",
                slot.label()
            ));
        }
    }
    let rollout = keys.rollout();
    plan.remarks = rollout.remarks;
    // A new CA is trusted before any certificate that it signed is served.
    let mut objects = Vec::new();
    for caller in &recipe.callers {
        objects.extend(caller_write(&mut keys, caller, &rollout.retired));
    }
    for secret in &recipe.secrets {
        objects.extend(secret_write(&mut keys, secret, &mut plan.remarks));
    }
    let (due, left) = keys.due(&rollout.rolls);
    for (workload, token) in due {
        let (address, body) = (address_of(workload), rollout::patch(token));
        objects.push(Write { description: format!("roll {address}"), address, body, manner: Manner::Roll });
    }

    for name in &snapshot.missing_namespaces {
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
        plan.writes.push(Write::new(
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
        fit(&mut state, stored, &mut plan);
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
            plan.writes.push(Write::of_state(stored, &state, "keep copies and notes"));
        }
    }
    plan.writes.extend(objects.into_iter().chain(last));
    plan.problems.append(&mut keys.problems);
    plan.notices = keys.notices;
    plan
}

fn fit(state: &mut State, stored: &Stored, plan: &mut Round) {
    if *state == stored.state {
        return;
    }
    match state.make_fit() {
        Some(shortened) => {
            let remark = |label| format!("dropped the oldest copies of {label}, as {} is full", stored.address);
            plan.remarks.extend(shortened.into_iter().map(remark));
        }
        None => plan.problems.push(format!(
            "the copies of the old and the new values do not fit into {}, which holds 1 MiB; trueup forget drops old copies, and madeBy: user in the settings leaves a large Secret to you",
            stored.address
        )),
    }
}

fn secret_write(keys: &mut Keys<'_>, secret: &SecretRecipe, remarks: &mut Vec<String>) -> Option<Write> {
    let (recipe, aim, live) = (keys.recipe, keys.aim, keys.snapshot.secret(secret));
    let has_other_owner = live.is_some_and(marks::has_other_owner);
    if has_other_owner && !live.is_some_and(marks::is_tracked) {
        return None;
    }
    let slots: Vec<&Slot<'_>> = keys.slots.iter().filter(|slot| slot.is_in(secret)).collect();
    let is_changed = slots.iter().any(|slot| slot.changes());
    if !aim.has_chart() && !is_changed {
        return None;
    }
    let shell = secret.shell.as_ref().filter(|_| !matches!(aim, Aim::Protect) && !has_other_owner);
    let mut body = live.cloned().or_else(|| Some(new_secret(&secret.name, shell?)))?;
    // The data of a Secret that is wholly empty is someone else's from the moment that it exists.
    let gets_empty_keys = live.is_none() || secret.keys.values().any(|key| key.class != Class::Empty);
    let mut changes = Vec::new();
    for slot in slots.iter().filter(|slot| slot.lock.is_none()) {
        let (name, is_present) = (slot.name, body["data"].get(slot.name).is_some());
        if !slot.is_listed() && slot.held.is_none() {
            if is_present && (slot.changes() || aim.follows_values()) {
                body["data"].as_object_mut().map(|data| data.shift_remove(name));
                changes.push(format!("remove {name}"));
            }
        } else if slot.changes() || (!is_present && gets_empty_keys && slot.key.class == Class::Empty) {
            body["data"][name] = BASE64.encode(slot.held_content()).into();
            changes.push(name.to_owned());
        }
    }
    let is_revived = |slot: &&&Slot<'_>| {
        slot.footing == Footing::Revived
            && slot.changes()
            && slot.history.is_some_and(|history| history.find(slot.held_content()).is_some())
    };
    let revived: Vec<String> = slots.iter().filter(is_revived).map(|slot| slot.label()).collect();
    if !revived.is_empty() {
        remarks.push(format!("what was gone comes back with its old value: {}", revived.join(", ")));
    }
    if let Some(shell) = shell.filter(|_| aim.has_chart() || live.is_none()) {
        let before = keys.snapshot.ledger(recipe).and_then(|ledger| ledger.shells.get(&secret.id()));
        marks::follow(&mut body, shell, before.unwrap_or(&Json::Null));
        marks::claim(&mut body, recipe);
        if recipe.is_for_helm() {
            marks::offer_to_helm(&mut body, recipe);
        }
        if shell["type"].is_string() && body["type"] != shell["type"] {
            let text = format!(
                "kept the type of Secret/{}, which cannot change; delete the Secret, and bootstrap brings it back with its values",
                secret.name
            );
            keys.notices.push(Notice { secret: Some(secret.id()), text, needs_person: true });
        }
    }
    for (key, value) in secret.marks.iter().filter(|_| aim.has_chart()) {
        body["metadata"]["annotations"][key] = value.as_str().into();
    }
    if live.is_some_and(marks::leaves_helm) && !matches!(aim, Aim::Job) {
        remarks.push(format!(
            "Secret/{} leaves Helm's manifest, so a rollback by Helm 3 to a revision that has it needs it deleted first",
            secret.name
        ));
    }
    marks::protect(&mut body);
    ownership::release(&mut body);
    if changes.is_empty() && live.is_some() {
        changes
            .push(if shell.is_some() { "labels and annotations" } else { "mark against pruning" }.to_owned());
    }
    let address = Address::secret(&secret.namespace, &secret.name);
    (Some(&body) != live).then(|| Write::new(address, body, Manner::Shared, &changes.join(", ")))
}

/// A shell may come from the state, so only the fields that a shell has are taken.
fn new_secret(name: &str, shell: &Json) -> Json {
    let mut body = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name } });
    for (field, value) in shell.entries().filter(|(field, _)| matches!(field.as_str(), "type" | "immutable"))
    {
        body[field] = value.clone();
    }
    body
}

/// An object that is being edited, and what each edit that changed it was for.
struct Edits {
    body: Json,
    changes: Vec<&'static str>,
}

impl Edits {
    fn apply<T>(&mut self, what: &'static str, edit: impl FnOnce(&mut Json) -> T) -> T {
        let before = self.body.clone();
        let outcome = edit(&mut self.body);
        if self.body != before && !self.changes.contains(&what) {
            self.changes.push(what);
        }
        outcome
    }
}

fn caller_write(keys: &mut Keys<'_>, caller: &Caller, retired: &[String]) -> Option<Write> {
    let (recipe, aim, live) = (keys.recipe, keys.aim, keys.snapshot.caller(caller));
    let address = callers::address(caller);
    let blank = json!({ "apiVersion": address.api_version, "kind": caller.kind, "metadata": { "name": caller.name } });
    let mut edits = Edits { body: live.cloned().unwrap_or(blank), changes: Vec::new() };
    for call in caller.calls.iter().filter(|call| call.bundle != Bundle::Render) {
        let path = callers::bundle_path(caller, call);
        if aim.has_chart() {
            edits.apply("take the caBundle from the applier", |body| ownership::disown(body, &path));
        }
        let made = call.made().filter(|_| !matches!(aim, Aim::Protect));
        let Some(bundle) = made.and_then(|expr| keys.bundle(expr)) else { continue };
        let creates = aim.has_chart() && recipe.creates_webhooks && caller.kind.has_webhooks();
        edits.apply("set the caBundle", |body| {
            // A webhook that fails closed must never be live without its CA, so it is created first, with no rules.
            if let Some(stub) =
                call.body.as_ref().filter(|_| creates && ownership::find(body, &path[..2]).is_none())
            {
                body["webhooks"] = body["webhooks"].items().iter().chain([stub]).cloned().collect();
            }
            callers::trust(body, caller, call, &bundle);
        });
        edits.apply("stop trusting the old CA", |body| callers::distrust(body, caller, call, retired));
    }
    if live.is_none() && edits.changes.is_empty() {
        return None;
    }
    if !aim.has_chart() {
        if !edits.changes.is_empty() && !marks::is_claimed(&edits.body, &recipe.namespace, &recipe.release) {
            keys.problems
                .push(format!("{caller} does not carry this release's mark; run trueup bootstrap first"));
        }
        return (!edits.changes.is_empty())
            .then(|| Write::new(address, edits.body, Manner::Shared, &edits.changes.join(", ")));
    }
    if caller.has_made_bundle() && aim.follows_values() {
        edits.apply("mark it as this release's", |body| marks::claim(body, recipe));
    }
    if caller.deferred_conversion().is_some() {
        edits.apply("take the conversion from the applier", |body| {
            ownership::disown(body, &callers::CONVERSION)
        });
    }
    if caller.kind == CallerKind::CustomResourceDefinition {
        edits.apply("mark the conversion as this release's", |body| {
            callers::mark_conversion(recipe, caller, body)
        });
        if caller.calls.is_empty() && aim.follows_values() {
            reset_conversion(keys, caller, &mut edits);
        }
    }
    edits.apply("give up trueup's claim to its fields", ownership::release);
    (!edits.changes.is_empty())
        .then(|| Write::new(address, edits.body, Manner::Shared, &edits.changes.join(", ")))
}

fn reset_conversion(keys: &mut Keys<'_>, caller: &Caller, edits: &mut Edits) {
    let (label, before) = (format!("{}/conversion", caller.name), edits.body["spec"]["conversion"].clone());
    if let Err(reason) =
        edits.apply("reset the conversion to None", |body| definitions::reset_conversion(keys.recipe, body))
    {
        let text = format!("kept the conversion of {caller}, which the release does not have: {reason}");
        keys.notices.push(Notice { needs_person: false, ..Notice::general(text) });
    }
    if edits.body["spec"]["conversion"] != before && !keys.aim.allows(&label) {
        keys.problems
            .push(needs_consent(&format!("the conversion of {caller} would be reset to None"), &label));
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
        let was_generated =
            slot.is_ours() && slot.held.as_ref().is_some_and(|held| held.origin == Lineage::Generated);
        if was_generated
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

//! The writes of one round, in an order that is safe to stop at any point.

use data_encoding::BASE64;
use serde_json::{Value as Json, json};

use super::keys::Keys;
use super::snapshot::Snapshot;
use super::state::State;
use super::{Options, definitions, protect};
use crate::cluster::api::Address;
use crate::cluster::{callers, ownership};
use crate::secrets::recipe::{Bundle, Caller, CallerKind, Class, Recipe, SecretRecipe};

#[derive(Default)]
pub struct Plan {
    pub writes: Vec<Write>,
    /// What was kept although it differs from the release.
    pub remarks: Vec<String>,
    /// What cannot be made. Nothing is written then.
    pub problems: Vec<String>,
}

pub struct Write {
    pub(super) address: Address,
    pub(super) body: Json,
    pub(super) role: Role,
    /// Names objects and keys, never content.
    pub description: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    State,
    Caller,
    Other,
}

impl Write {
    fn new(address: Address, body: Json, role: Role, what: &str) -> Self {
        let verb = if body["metadata"]["resourceVersion"].is_null() { "create" } else { "update" };
        let description = format!("{verb} {address}{}{what}", if what.is_empty() { "" } else { ": " });
        Self { address, body, role, description }
    }

    /// Whether it creates an object that the same round then updates.
    pub(super) fn is_rewritten(&self) -> bool {
        self.role != Role::Other && self.body["metadata"]["resourceVersion"].is_null()
    }
}

pub fn plan(recipe: &Recipe, snapshot: &Snapshot, options: &Options) -> Plan {
    let mut plan = Plan::default();
    let keys = (!options.protect_only).then(|| {
        let mut keys = Keys::read(recipe, snapshot, &options.overwrite);
        keys.decide();
        (plan.remarks, plan.problems) =
            (std::mem::take(&mut keys.remarks), std::mem::take(&mut keys.problems));
        keys
    });
    for name in snapshot.missing_namespaces.iter().filter(|_| keys.is_some()) {
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
        plan.writes.push(Write::new(Address::new("v1", "namespaces", "", name), namespace, Role::Other, ""));
    }
    let [during, after] =
        keys.as_ref().map_or_else(|| [snapshot.state.clone(), snapshot.state.clone()], Keys::states);
    plan.writes.extend(
        (during != snapshot.state)
            .then(|| state_write(recipe, snapshot, &during, "record what is to be written")),
    );
    // A new CA is trusted before any certificate that it signed is served.
    for caller in &recipe.callers {
        plan_caller(recipe, caller, snapshot.caller(caller), keys.as_ref(), &mut plan);
    }
    plan.writes.extend(
        recipe
            .secrets
            .iter()
            .filter_map(|secret| secret_write(secret, snapshot.secret(secret), keys.as_ref())),
    );
    plan.writes.extend((after != during).then(|| {
        let mut write = state_write(recipe, snapshot, &after, "");
        write.description = format!("update {}: drop the values that have arrived", write.address);
        write
    }));
    plan
}

fn state_write(recipe: &Recipe, snapshot: &Snapshot, state: &State, what: &str) -> Write {
    let metadata =
        json!({ "name": recipe.state_name(), "labels": { "app.kubernetes.io/managed-by": "trueup" } });
    let mut body = snapshot
        .state_secret
        .clone()
        .unwrap_or_else(|| json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata }));
    body["data"] = state.data();
    protect::mark(&mut body);
    Write::new(Address::secret(&recipe.namespace, &recipe.state_name()), body, Role::State, what)
}

fn secret_write(secret: &SecretRecipe, live: Option<&Json>, keys: Option<&Keys<'_>>) -> Option<Write> {
    if live.is_some_and(|live| protect::has_other_owner(live) && !protect::is_tracked(live)) {
        return None;
    }
    let mut body = live.or(secret.shell.as_ref().filter(|_| keys.is_some()))?.clone();
    let slots = keys.iter().flat_map(|keys| &keys.slots).filter(|slot| std::ptr::eq(slot.secret, secret));
    let mut contents: Vec<(&str, &[u8])> =
        slots.filter_map(|slot| Some((slot.name, slot.wanted.as_deref()?))).collect();
    // The data of an empty Secret is someone else's from the moment that it exists.
    let may_add = live.is_none_or(|live| {
        keys.is_some()
            && protect::lock(live).is_none()
            && secret.keys.values().any(|key| key.class != Class::Empty)
    });
    let empty = secret
        .keys
        .iter()
        .filter(|(name, key)| may_add && key.class == Class::Empty && body["data"].get(name).is_none());
    contents.extend(empty.map(|(name, _)| (name.as_str(), &[][..])));
    contents.iter().for_each(|(name, content)| body["data"][name] = BASE64.encode(content).into());
    protect::mark(&mut body);
    let names: Vec<&str> = contents.iter().map(|(name, _)| *name).collect();
    let what =
        if names.is_empty() && live.is_some() { "mark against pruning".to_owned() } else { names.join(", ") };
    (Some(&body) != live)
        .then(|| Write::new(Address::secret(&secret.namespace, &secret.name), body, Role::Other, &what))
}

fn plan_caller(
    recipe: &Recipe,
    caller: &Caller,
    live: Option<&Json>,
    keys: Option<&Keys<'_>>,
    plan: &mut Plan,
) {
    let metadata = json!({ "name": caller.name, "annotations": { "trueup/release": format!("{}/{}", recipe.namespace, recipe.release) } });
    let blank = json!({ "apiVersion": callers::address(caller).api_version, "kind": caller.kind, "metadata": metadata });
    let before = live.unwrap_or(&blank);
    let (mut body, mut changes) = (before.clone(), Vec::new());
    let mut change = |what: &'static str, edit: &mut dyn FnMut(&mut Json)| {
        let unchanged = body.clone();
        edit(&mut body);
        changes.extend((body != unchanged && !changes.contains(&what)).then_some(what));
    };
    for call in caller.calls.iter().filter(|call| call.bundle != Bundle::Render) {
        let path = callers::bundle_path(caller, call);
        change("take the caBundle from the applier", &mut |body| ownership::disown(body, &path));
        let Some(bundle) = call.made().and_then(|expr| keys?.bundle(expr)) else { continue };
        change("set the caBundle", &mut |body| {
            // A webhook that fails closed must never be live without its CA, so it is created first, with no rules.
            let stub = call.body.as_ref().filter(|_| recipe.creates_webhooks && caller.kind.has_webhooks());
            if let Some(stub) = stub.filter(|_| ownership::find(body, &path[..2]).is_none()) {
                body["webhooks"] =
                    body["webhooks"].as_array().into_iter().flatten().chain([stub]).cloned().collect();
            }
            callers::trust(body, caller, call, &bundle);
        });
    }
    if caller.deferred_conversion().is_some() {
        change("take the conversion from the applier", &mut |body| {
            ownership::disown(body, &callers::CONVERSION)
        });
    }
    if caller.kind == CallerKind::CustomResourceDefinition && live.is_some() {
        change("mark the conversion as this release's", &mut |body| {
            callers::mark_conversion(recipe, caller, body)
        });
        change("reset the conversion to None", &mut |body| {
            if let Some(Err(reason)) = (caller.calls.is_empty() && keys.is_some())
                .then(|| definitions::reset_conversion(recipe, body))
            {
                plan.remarks.push(format!(
                    "kept the conversion of {caller}, which the release does not have: {reason}"
                ));
            }
        });
    }
    change("give up trueup's claim to its fields", &mut ownership::release);
    plan.writes.extend(
        (body != *before)
            .then(|| Write::new(callers::address(caller), body, Role::Caller, &changes.join(", "))),
    );
}

//! The write that gives one Secret its keys, its labels and its marks.

use data_encoding::BASE64;
use serde_json::{Value as Json, json};

use super::keys::Keys;
use super::slot::{Footing, Slot};
use super::{Aim, Manner, Write};
use crate::cluster::api::Address;
use crate::cluster::state::Notice;
use crate::cluster::{marks, ownership};
use crate::manifest::Fields;
use crate::secrets::recipe::{Class, SecretRecipe};

/// `None` where the Secret is as it should be, or is not bootstrap's to write.
pub fn secret_write(keys: &mut Keys<'_>, secret: &SecretRecipe, remarks: &mut Vec<String>) -> Option<Write> {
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
                if let Some(data) = body["data"].as_object_mut() {
                    data.shift_remove(name);
                }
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
    if aim.has_chart() {
        for (key, value) in &secret.marks {
            body["metadata"]["annotations"][key] = value.as_str().into();
        }
    }
    if live.is_some_and(marks::leaves_helm) && !matches!(aim, Aim::Job) {
        remarks.push(format!(
            "Secret/{} leaves Helm's manifest, so a rollback by Helm 3 to a revision that has it needs it deleted first",
            secret.name
        ));
    }
    marks::protect(&mut body);
    ownership::release(&mut body);
    if let Some(live) = live.filter(|_| changes.is_empty()) {
        let change =
            if marks::is_protected(live) { "labels and annotations" } else { "mark against pruning" };
        changes.push(change.to_owned());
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

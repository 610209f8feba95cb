//! The write that gives one webhook configuration, CRD or APIService its caBundles and its marks.

use serde_json::{Value as Json, json};

use super::aim::needs_consent;
use super::keys::Keys;
use super::{Aim, Manner, Write, definitions};
use crate::cluster::api::Address;
use crate::cluster::state::Notice;
use crate::cluster::{callers, marks, ownership};
use crate::manifest::Fields;
use crate::secrets::recipe::{Bundle, Caller, CallerKind};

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

    /// `None` where no edit changed anything.
    fn into_write(self, address: Address) -> Option<Write> {
        if self.changes.is_empty() {
            return None;
        }
        Some(Write::new(address, self.body, Manner::Shared, &self.changes.join(", ")))
    }
}

/// `retired` are the CAs, as PEM, that are to leave the caBundles.
pub fn caller_write(keys: &mut Keys<'_>, caller: &Caller, retired: &[String]) -> Option<Write> {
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
            if creates
                && let Some(stub) = &call.body
                && ownership::find(body, &path[..2]).is_none()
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
        return edits.into_write(address);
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
    edits.into_write(address)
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

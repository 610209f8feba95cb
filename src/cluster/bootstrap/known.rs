//! What the cluster already has, for the gate, for `--live` and for `diff`. Nothing is made or written.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use serde_json::Value as Json;

use super::keys::Keys;
use super::{Aim, Snapshot};
use crate::cluster::api::Api;
use crate::cluster::{callers, ownership};
use crate::error::Result;
use crate::secrets::recipe::{Bundle, Class, Expr, Recipe};

/// The PEM text of each caBundle whose CA the cluster already has.
pub fn known_bundles<'a>(
    api: &Api,
    recipe: &'a Recipe,
) -> Result<impl Fn(&Expr) -> Option<Vec<u8>> + use<'a>> {
    let mut known = Vec::new();
    if recipe.calls().any(|(_, call)| call.made().is_some()) {
        let snapshot = Snapshot::of_authorities(api, recipe)?;
        let keys = Keys::read(recipe, &snapshot, &Aim::Protect);
        known.extend(recipe.calls().filter_map(|(_, call)| Some((call.made()?, keys.bundle(call.made()?)?))));
    }
    Ok(move |wanted: &Expr| known.iter().find(|(expr, _)| *expr == wanted).map(|(_, bundle)| bundle.clone()))
}

/// Each Secret of a recipe as the values describe it, given those that exist by namespace and name.
/// A key that would have to be made holds a placeholder.
pub fn foresee(recipe: &Recipe, existing: &BTreeMap<(String, String), Json>) -> Vec<Json> {
    let snapshot = Snapshot { secrets: existing.clone(), ..Snapshot::default() };
    let (keys, mut bodies) = (Keys::read(recipe, &snapshot, &Aim::Protect), Vec::new());
    for secret in &recipe.secrets {
        let live = snapshot.secret(secret);
        let mut body = live.or(secret.shell.as_ref()).cloned().unwrap_or_default();
        for slot in keys.slots.iter().filter(|slot| slot.is_in(secret)) {
            if slot.key.class != Class::Empty {
                body["data"][slot.name] = BASE64.encode(&keys.foresee(slot).unwrap_or(b"new".into())).into();
            } else if live.is_none() {
                body["data"][slot.name] = "".into();
            }
        }
        bodies.push(body);
    }
    bodies
}

/// For `--live`: each caBundle that a render should print as it is in the cluster, by object and webhook.
pub fn live_bundles(api: &Api, recipe: &Recipe) -> Result<BTreeMap<(String, String), String>> {
    let made = known_bundles(api, recipe)?;
    let mut bundles = BTreeMap::new();
    for caller in recipe
        .callers
        .iter()
        .filter(|caller| !caller.calls.is_empty() && caller.deferred_conversion().is_none())
    {
        let live = api.get(&callers::address(caller))?.unwrap_or_default();
        for call in &caller.calls {
            let current = callers::bundle(&live, caller, call);
            // Helm 3 takes what it owns from its release record, which the object does not show.
            let is_at_risk = !recipe.creates_webhooks
                || ownership::would_be_cleared(&live, &callers::bundle_path(caller, call));
            let printed = match &call.bundle {
                Bundle::Made(expr) => current.or_else(|| made(expr)),
                Bundle::Other => current.filter(|_| is_at_risk),
                Bundle::Render => None,
            };
            bundles
                .extend(printed.map(|text| ((caller.to_string(), call.name.clone()), BASE64.encode(&text))));
        }
    }
    Ok(bundles)
}

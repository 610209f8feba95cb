//! Live webhook configurations, CRDs and APIServices.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use serde_json::Value as Json;

use super::api::{Address, Api};
use super::bootstrap;
use super::ownership::{self, Step};
use crate::encoding::decode_base64;
use crate::error::Result;
use crate::manifest::Fields;
use crate::pki::{self, Certificate};
use crate::secrets::recipe::{Bundle, Call, Caller, CallerKind, Recipe};

/// On a CRD: which release's conversion this is, and where it pointed.
pub const CONVERSION_MARK: &str = "trueup/conversion";
pub const CONVERSION: [Step<'_>; 2] = [Step::Field("spec"), Step::Field("conversion")];
const OLD_AUTHORITIES_KEPT: usize = 2;

pub fn address(caller: &Caller) -> Address {
    Address::new(&format!("{}/v1", caller.kind.group()), &caller.kind.plural(), "", &caller.name)
}

pub fn bundle_path<'a>(caller: &Caller, call: &'a Call) -> Vec<Step<'a>> {
    let mut path = match caller.kind {
        CallerKind::CustomResourceDefinition => {
            ["spec", "conversion", "webhook", "clientConfig"].map(Step::Field).into()
        }
        CallerKind::APIService => vec![Step::Field("spec")],
        _ => vec![Step::Field("webhooks"), Step::Named(&call.name), Step::Field("clientConfig")],
    };
    path.push(Step::Field("caBundle"));
    path
}

/// The PEM text of a live caBundle, if it holds a certificate.
pub fn bundle(live: &Json, caller: &Caller, call: &Call) -> Option<Vec<u8>> {
    let text = decode_base64(ownership::find(live, &bundle_path(caller, call))?.text().as_bytes())?;
    (!pki::certificates(&text).is_empty()).then_some(text)
}

/// Adds to a live caBundle what it lacks of `wanted`. The CAs before stay, for pods that still serve an old certificate.
pub fn trust(live: &mut Json, caller: &Caller, call: &Call, wanted: &[u8]) {
    let (mut old, new) =
        (pki::certificates(&bundle(live, caller, call).unwrap_or_default()), pki::certificates(wanted));
    let path = bundle_path(caller, call);
    let Some(config) = ownership::find_mut(live, &path[..path.len() - 1])
        .filter(|_| !new.last().is_none_or(|newest| old.contains(newest)))
    else {
        return;
    };
    let now = jiff::Timestamp::now().as_second();
    old.retain(|certificate| certificate.not_after > now && !new.contains(certificate));
    let kept = old[old.len().saturating_sub(OLD_AUTHORITIES_KEPT)..].iter();
    config["caBundle"] =
        BASE64.encode(kept.chain(&new).map(Certificate::to_pem).collect::<String>().as_bytes()).into();
}

/// What marks a CRD's live conversion as this release's.
pub fn conversion_mark(recipe: &Recipe, live: &Json) -> Option<String> {
    let config = live.pointer("/spec/conversion/webhook/clientConfig")?;
    let (service, url) = (&config["service"], config["url"].text());
    Some(format!(
        "{}/{} {}/{}{url}",
        recipe.namespace,
        recipe.release,
        service["namespace"].text(),
        service["name"].text()
    ))
}

pub fn mark_conversion(recipe: &Recipe, caller: &Caller, live: &mut Json) {
    if let Some(mark) = conversion_mark(recipe, live).filter(|_| !caller.calls.is_empty()) {
        live["metadata"]["annotations"][CONVERSION_MARK] = mark.into();
    }
}

/// Stores a change, and then gives up the claim that the write gave us. Returns false if someone else came between.
pub fn store(api: &Api, address: &Address, body: &Json) -> Result<bool> {
    let Some(stored) = api.store(address, body)? else { return Ok(false) };
    let mut released = stored.clone();
    ownership::release(&mut released);
    Ok(released == stored || api.store(address, &released)?.is_some())
}

/// For `--live`: each caBundle that a render should print as it is in the cluster, by object and webhook.
pub fn live_bundles(api: &Api, recipe: &Recipe) -> Result<BTreeMap<(String, String), String>> {
    let made = bootstrap::known_bundles(api, recipe)?;
    let mut bundles = BTreeMap::new();
    for caller in recipe
        .callers
        .iter()
        .filter(|caller| !caller.calls.is_empty() && caller.deferred_conversion().is_none())
    {
        let live = api.get(&address(caller))?.unwrap_or_default();
        for call in &caller.calls {
            let current = bundle(&live, caller, call);
            // Helm 3 takes what it owns from its release record, which the object does not show.
            let is_at_risk =
                !recipe.creates_webhooks || ownership::would_be_cleared(&live, &bundle_path(caller, call));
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

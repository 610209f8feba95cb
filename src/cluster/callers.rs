//! Live webhook configurations, CRDs and APIServices.

use data_encoding::BASE64;
use serde_json::Value as Json;

use super::api::Address;
use super::ownership::{self, PathPart};
use crate::encoding::decode_base64;
use crate::manifest::Fields;
use crate::pki::{self, Certificate};
use crate::secrets::recipe::{Call, Caller, CallerKind, Recipe};

/// On a CRD: which release's conversion this is, and where it pointed.
pub const CONVERSION_MARK: &str = "trueup/conversion";
pub const CONVERSION: [PathPart<'_>; 2] = [PathPart::Field("spec"), PathPart::Field("conversion")];
const OLD_AUTHORITIES_KEPT: usize = 2;

pub fn address(caller: &Caller) -> Address {
    Address::new(&format!("{}/v1", caller.kind.group()), &caller.kind.plural(), "", &caller.name)
}

pub fn bundle_path<'a>(caller: &Caller, call: &'a Call) -> Vec<PathPart<'a>> {
    let mut path = match caller.kind {
        CallerKind::CustomResourceDefinition => {
            ["spec", "conversion", "webhook", "clientConfig"].map(PathPart::Field).into()
        }
        CallerKind::APIService => vec![PathPart::Field("spec")],
        _ => vec![PathPart::Field("webhooks"), PathPart::Named(&call.name), PathPart::Field("clientConfig")],
    };
    path.push(PathPart::Field("caBundle"));
    path
}

/// The PEM text of a live caBundle, if it holds a certificate.
pub fn bundle(live: &Json, caller: &Caller, call: &Call) -> Option<Vec<u8>> {
    let text = decode_base64(ownership::find(live, &bundle_path(caller, call))?.text().as_bytes())?;
    (!pki::certificates(&text).is_empty()).then_some(text)
}

fn trusted(live: &Json, caller: &Caller, call: &Call) -> Vec<Certificate> {
    pki::certificates(&bundle(live, caller, call).unwrap_or_default())
}

/// Adds to a live caBundle what it lacks of `wanted`. The CAs before stay, for pods that still serve an old certificate.
pub fn trust(live: &mut Json, caller: &Caller, call: &Call, wanted: &[u8]) {
    let mut old = trusted(live, caller, call);
    let new = pki::certificates(wanted);
    if new.last().is_none_or(|newest| old.contains(newest)) {
        return;
    }
    let path = bundle_path(caller, call);
    let Some(config) = ownership::find_mut(live, &path[..path.len() - 1]) else { return };
    let now = jiff::Timestamp::now().as_second();
    old.retain(|certificate| certificate.not_after > now && !new.contains(certificate));
    let kept = old[old.len().saturating_sub(OLD_AUTHORITIES_KEPT)..].iter();
    config["caBundle"] =
        BASE64.encode(kept.chain(&new).map(Certificate::to_pem).collect::<String>().as_bytes()).into();
}

/// Takes these CAs, each as PEM, out of a live caBundle, unless no other would be left.
pub fn distrust(live: &mut Json, caller: &Caller, call: &Call, retired: &[String]) {
    let trusted = trusted(live, caller, call);
    let kept: Vec<String> =
        trusted.iter().map(Certificate::to_pem).filter(|pem| !retired.contains(pem)).collect();
    if (1..trusted.len()).contains(&kept.len())
        && let Some(field) = ownership::find_mut(live, &bundle_path(caller, call))
    {
        *field = BASE64.encode(kept.concat().as_bytes()).into();
    }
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
    if !caller.calls.is_empty()
        && let Some(mark) = conversion_mark(recipe, live)
    {
        live["metadata"]["annotations"][CONVERSION_MARK] = mark.into();
    }
}

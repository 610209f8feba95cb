//! The changes that do harm.

use serde_json::Value as Json;

use super::{Danger, Pair, Treatment};
use crate::encoding::decode_base64;
use crate::manifest::{Fields, Object, changed_immutable, has_all};
use crate::pki::{self, Certificate};

type Check = fn(&Pair, &[Pair]) -> Vec<String>;

const CHECKS: [(&str, Check); 6] = [
    ("wiped", wiped),
    ("pruned", pruned),
    ("immutable", immutable_fields),
    ("autoscaler", replicas),
    ("conversion", conversion),
    ("expiry", expiry),
];

pub fn find(pairs: &[Pair]) -> Vec<Danger> {
    let mut dangers = Vec::new();
    for (id, check) in CHECKS {
        for pair in pairs {
            dangers.extend(check(pair, pairs).into_iter().map(|message| Danger {
                id,
                object: pair.identity.clone(),
                message,
            }));
        }
    }
    for pair in
        pairs.iter().filter(|pair| pair.rejection.is_some() && immutable_fields(pair, pairs).is_empty())
    {
        let message =
            format!("the API server would reject it: {}", pair.rejection.as_deref().unwrap_or_default());
        dangers.push(Danger { id: "rejected", object: pair.identity.clone(), message });
    }
    dangers
}

fn certificates(encoded: &Json) -> Vec<Certificate> {
    pki::certificates(&decode_base64(encoded.text().as_bytes()).unwrap_or_default())
}

/// Each webhook's name, and the certificates in its caBundle.
fn bundles(body: &Json) -> Vec<(String, Vec<Certificate>)> {
    let clients = Object::clients_of(body).into_iter();
    clients
        .map(|client| (client.webhook["name"].scalar(), certificates(&client.config["caBundle"])))
        .collect()
}

fn wiped(pair: &Pair, _: &[Pair]) -> Vec<String> {
    let (Some(before), Some(after)) = (&pair.before, &pair.after) else { return Vec::new() };
    if pair.treatment == Treatment::Withheld {
        return Vec::new();
    }
    let mut found = Vec::new();
    for (key, content) in
        before["data"].entries().filter(|(_, content)| pair.is_secret() && !content.text().is_empty())
    {
        let what = if certificates(content).is_empty() { "key" } else { "certificate" };
        if after["data"][key].text().is_empty() {
            found.push(format!("its live {what} {key} would be wiped"));
        } else if after["data"][key] != *content && pair.generated_keys.contains(key) {
            found.push(format!("its live {what} {key} would be replaced by a new random one"));
        }
    }
    let later = bundles(after);
    for (name, live) in bundles(before).into_iter().filter(|(_, live)| !live.is_empty()) {
        let of = if name.is_empty() { String::new() } else { format!(" of {name}") };
        match later.iter().find(|(other, _)| *other == name) {
            Some((_, next)) if next.is_empty() => found.push(format!("the live caBundle{of} would be wiped")),
            Some((_, next)) if !live.iter().any(|old| next.contains(old)) => {
                found.push(format!("the live caBundle{of} would be replaced by another CA"))
            }
            _ => {}
        }
    }
    found
}

fn pruned(pair: &Pair, _: &[Pair]) -> Vec<String> {
    let Some(before) =
        pair.before.as_ref().filter(|_| pair.after.is_none() && pair.treatment == Treatment::Applied)
    else {
        return Vec::new();
    };
    let loss = match pair.identity.kind.as_str() {
        "Secret" => "its content",
        "CustomResourceDefinition" => "every resource of its kind",
        "Namespace" => "everything in it",
        "PersistentVolumeClaim" => "its data",
        _ if bundles(before).iter().any(|(_, live)| !live.is_empty()) => "its caBundle",
        _ => return Vec::new(),
    };
    vec![format!("it would be pruned, and {loss} with it")]
}

fn immutable_fields(pair: &Pair, _: &[Pair]) -> Vec<String> {
    let (Some(before), Some(after), Treatment::Applied) = (&pair.before, &pair.after, pair.treatment) else {
        return Vec::new();
    };
    changed_immutable(before, after)
        .iter()
        .map(|field| format!("{field} cannot be changed, so the apply would fail"))
        .collect()
}

fn replicas(pair: &Pair, pairs: &[Pair]) -> Vec<String> {
    let count = |side: &Option<Json>| side.as_ref()?["spec"]["replicas"].as_u64();
    let Some(before) = count(&pair.before).filter(|_| pair.after.is_some()) else { return Vec::new() };
    // Offline, a count that leaves the render falls back to one.
    let after = count(&pair.after).unwrap_or(1);
    if before == after {
        return Vec::new();
    }
    let scales = |other: &&Pair| {
        let targets = |body: &Json| {
            body["spec"]["scaleTargetRef"]["kind"] == *pair.identity.kind
                && body["spec"]["scaleTargetRef"]["name"] == *pair.identity.name
        };
        other.is("HorizontalPodAutoscaler")
            && other.identity.namespace == pair.identity.namespace
            && other.after.as_ref().is_some_and(targets)
    };
    let Some(scaler) = pairs.iter().find(scales) else { return Vec::new() };
    vec![format!("its replicas would go from {before} to {after}, though {} sets them", scaler.identity)]
}

fn conversion(pair: &Pair, pairs: &[Pair]) -> Vec<String> {
    let Some(service) =
        pair.after.as_ref().and_then(|after| after.pointer("/spec/conversion/webhook/clientConfig/service"))
    else {
        return Vec::new();
    };
    let (namespace, name) = (service["namespace"].text(), service["name"].text());
    let nearby = || pairs.iter().filter(|other| other.identity.namespace == namespace);
    let Some(route) = nearby().find(|other| other.identity.name == name && other.is("Service")) else {
        return Vec::new();
    };
    let serves = |workload: &Option<Json>, service: &Option<Json>| {
        let (Some(workload), Some(service)) = (workload, service) else { return false };
        let selector = &service["spec"]["selector"];
        selector.is_object() && has_all(&workload["spec"]["template"]["metadata"]["labels"], selector)
    };
    // The backend is mostly named as its Service is, which spares a look into every object.
    let namesakes = nearby().filter(|other| other.identity.name == name);
    let going = if route.after.is_none() {
        Some(route)
    } else if namesakes.chain(nearby()).any(|other| serves(&other.after, &route.after)) {
        None
    } else {
        nearby().find(|other| serves(&other.before, &route.before))
    };
    let Some(going) = going else { return Vec::new() };
    vec![format!(
        "its conversion would lose its backend, {}, and its resources could no longer be read",
        going.identity
    )]
}

fn expiry(pair: &Pair, _: &[Pair]) -> Vec<String> {
    let Some(after) = pair.after.as_ref().filter(|_| pair.treatment != Treatment::Context) else {
        return Vec::new();
    };
    let keys = after["data"]
        .entries()
        .filter(|_| pair.is_secret())
        .map(|(key, content)| (format!("its certificate {key}"), certificates(content)));
    let mut found: Vec<String> = Vec::new();
    for (what, chain) in
        keys.chain(bundles(after).into_iter().map(|(_, bundle)| ("its caBundle".to_owned(), bundle)))
    {
        if let Some(end) = pki::deciding_certificate(chain)
            .filter(Certificate::is_worn)
            .and_then(|worn| jiff::Timestamp::from_second(worn.not_after).ok())
        {
            found.push(format!("{what} is valid only until {}", end.strftime("%F")));
        }
    }
    found.dedup();
    found
}

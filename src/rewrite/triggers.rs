//! Makes a random or clock-made text follow the release's inputs, where it exists to have something run again.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sha2::{Digest, Sha256};

use super::hidden::is_scalar;
use crate::error::Result;
use crate::manifest::{Fields, Object, Release, is_name, metadata_key, replace};
use crate::secrets::credential::{has_word, names_trigger};
use crate::secrets::delivery::{Delivery, Routes};
use crate::secrets::recipe::{Expr, Step};

const EXPIRIES: [&str; 9] =
    ["after", "before", "deadline", "expiration", "expire", "expires", "expiry", "ttl", "until"];

/// Whether a generated field is the name of a Job, an annotation that restarts pods, or a name with the time in it.
pub fn is_trigger(object: &Object, pointer: &str, expr: &Expr, steps: &[Step]) -> bool {
    let follows_clock = expr.follows_clock(steps);
    let Some(key) = metadata_key(pointer) else {
        return is_name(pointer)
            && pointer.starts_with("/metadata/")
            && (object.runs_once() || follows_clock);
    };
    if follows_clock && (has_word(key, &EXPIRIES) || is_shifted(expr)) {
        return false;
    }
    // The pods of a Job cannot be changed.
    if object.runs_once() {
        return follows_clock;
    }
    !pointer.starts_with("/metadata/") && (follows_clock || !pointer.contains("/volumeClaimTemplates/"))
        || names_trigger(key)
}

fn is_shifted(expr: &Expr) -> bool {
    let shifts = ["dateModify", "mustDateModify", "Add", "AddDate", "add"];
    matches!(expr, Expr::Call(function, _) if shifts.contains(&&**function))
        || expr.parts().iter().any(is_shifted)
}

pub fn follow_inputs(release: &mut Release, routes: &Routes) -> Result<()> {
    let triggers = triggers(release);
    if triggers.is_empty() {
        return Ok(());
    }
    let digest = digest_of_printed(release, routes);
    let (mut edits, mut renamed) = (HashMap::<usize, Vec<_>>::default(), HashMap::<usize, Vec<_>>::default());
    for (at, pointer, expr) in &triggers {
        let old = release.objects[*at].body.pointer(pointer).map(Fields::scalar).unwrap_or_default();
        let new = scramble(&old, expr, &release.steps, &digest);
        if is_name(pointer) {
            for step in expr.steps(&release.steps) {
                renamed.entry(step).or_default().push((old.clone(), new.clone()));
            }
        }
        edits.entry(*at).or_default().push((pointer.to_string(), new));
    }
    for (at, object) in release.each().filter(|(_, object)| !renamed.is_empty() && !object.is_secret()) {
        for (pointer, expr) in &object.generated {
            let text = object.body.pointer(pointer).map_or("", Fields::text);
            let mut names =
                expr.steps(&release.steps).into_iter().filter_map(|step| renamed.get(&step)).flatten();
            let own = edits.entry(at).or_default();
            if let Some((old, new)) = names.find(|(old, _)| text.contains(old)).filter(|_| !is_name(pointer))
            {
                own.retain(|(edited, _)| edited != pointer);
                own.push((pointer.clone(), text.replace(old, new)));
            }
        }
    }
    let objects = release.objects_mut();
    for (at, edits) in edits {
        objects[at]
            .patch(&Vec::from_iter(edits.into_iter().map(|(pointer, text)| replace(&pointer, text))))?;
    }
    Ok(())
}

/// Each trigger's object, pointer and expression. A checksum over a Secret or a file is no trigger, as it changes
/// with its other inputs already.
fn triggers(release: &Release) -> Vec<(usize, &str, &Expr)> {
    let steps = &release.steps;
    let secrets = release.objects.iter().filter(|object| !object.generated.is_empty() && object.is_secret());
    let contents =
        secrets.flat_map(|secret| &secret.generated).filter(|(pointer, _)| !pointer.starts_with("/metadata"));
    let in_secrets: BTreeSet<usize> = contents.flat_map(|(_, expr)| expr.steps(steps)).collect();
    let mut found = Vec::new();
    for (at, object) in release.each() {
        for (pointer, expr) in &object.generated {
            let holds_scalar = object.body.pointer(pointer).is_some_and(is_scalar);
            let is_own = || {
                (expr.follows_clock(steps) && !expr.is_hash()) || expr.steps(steps).is_disjoint(&in_secrets)
            };
            let is_checksum = expr.is_hash() && expr.is_composite() && !is_name(pointer);
            if holds_scalar && !is_checksum && is_trigger(object, pointer, expr, steps) && is_own() {
                found.push((at, pointer.as_str(), expr));
            }
        }
    }
    found
}

/// Only the name of a withheld Secret goes into the digest. Bootstrap rolls the pods when its content changes.
fn digest_of_printed(release: &Release, routes: &Routes) -> [u8; 32] {
    let mut digest = Sha256::new();
    for object in release.objects.iter().filter(|object| !object.is("CustomResourceDefinition")) {
        let is_withheld = object.is_secret()
            && Delivery::of(object, &release.keys_of(object), &release.steps, routes) != Delivery::Printed;
        digest.update(if is_withheld { object.to_string() } else { object.body.to_string() });
    }
    digest.finalize().into()
}

/// Replaces each varying letter and digit by one of its kind. A time gets a leading zero, so that it reads as none.
fn scramble(text: &str, expr: &Expr, steps: &[Step], digest: &[u8; 32]) -> String {
    let is_time = expr.follows_clock(steps);
    let after_first_word = || text.find('-').map_or(0, |dash| dash + 1)..text.len();
    let spans = match expr.spans(text).filter(|_| expr.is_known()) {
        Some(spans) => spans.into_iter().map(|(span, _)| span).collect(),
        None => Vec::from_iter(Some(after_first_word())),
    };
    let mut bytes = text.as_bytes().to_vec();
    for span in spans {
        let seed = Sha256::new().chain_update(digest).chain_update(&bytes[span.clone()]).finalize();
        let mut needs_zero = is_time && span.len() > 4;
        for (at, byte) in bytes[span].iter_mut().enumerate() {
            let draw = seed[at % seed.len()];
            *byte = match *byte {
                b'0'..=b'9' if std::mem::take(&mut needs_zero) => b'0',
                b'0'..=b'9' => b'0' + draw % 10,
                b'a'..=b'z' => b'a' + draw % 26,
                b'A'..=b'Z' => b'A' + draw % 26,
                other => other,
            };
        }
    }
    String::from_utf8_lossy_owned(bytes)
}

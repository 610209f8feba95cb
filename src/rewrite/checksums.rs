//! Tells the hashes of a credential that only roll pods from those that a program needs.

use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::manifest::{
    Fields, GivenField, Hashes, Object, Release, child, is_name, is_secret_checksum, metadata_key,
};
use crate::secrets::credential::{has_word, mentions_credential};

/// Afterwards a field is marked as hashed only if its public form will do.
pub fn settle(release: &mut Release) -> Result<()> {
    mark_opaque(release)?;
    let is_hashed_name =
        |object: &&Object| object.given_at("/metadata/name").is_some_and(|name| name.is_hashed);
    let names =
        Vec::from_iter(release.objects.iter().filter(is_hashed_name).map(|object| object.name().to_owned()));
    for object in release.objects.iter_mut().filter(|object| !object.given.is_empty()) {
        let verdicts = Vec::from_iter(object.given.iter().map(|field| is_checksum(object, field, &names)));
        for (field, is_checksum) in object.given.iter_mut().zip(verdicts) {
            field.is_hashed = is_checksum;
        }
    }
    Ok(())
}

fn is_checksum(object: &Object, field: &GivenField, hashed_names: &[String]) -> bool {
    let pointer = &field.pointer;
    if !field.is_hashed {
        return false;
    }
    if let Some(key) = metadata_key(pointer) {
        // A controller may take `password-hash` for the password's.
        return !pointer.starts_with("/metadata/")
            || !mentions_credential(key)
            || has_word(key, &["checksum"]);
    }
    let variable = pointer.strip_suffix("/value").and_then(|variable| object.body.pointer(variable));
    is_name(pointer)
        || variable.is_some_and(|variable| has_word(variable["name"].text(), &["checksum"]))
        || hashed_names.iter().any(|name| field.public == **name)
}

/// A stream does not show what a checksum was taken of. One that is named for a Secret gets a fixed value.
fn mark_opaque(release: &mut Release) -> Result<()> {
    if release.is_templated || release.credentials.is_empty() {
        return Ok(());
    }
    let (hashes, mut marks) = (Hashes::new(&release.digests), Vec::new());
    for (at, object, pod) in release.workloads() {
        let annotations = pod.metadata_pointer("annotations");
        for (key, real) in object.body.pointer(&annotations).into_iter().flat_map(Fields::entries) {
            let pointer = child(&annotations, key);
            let is_known = object.given_at(&pointer).is_some() || !hashes.inputs(real.text()).is_empty();
            if is_secret_checksum(key, real.text()) && !is_known {
                let public = crate::encoding::hex(&Sha256::digest(key)).into();
                marks.push((
                    at,
                    GivenField { pointer, real: real.clone(), public, source: None, is_hashed: true },
                ));
            }
        }
    }
    for (at, field) in marks {
        release.objects[at].given.push(field);
        release.objects[at].conceal()?;
    }
    Ok(())
}

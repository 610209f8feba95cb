//! Finds credentials by their text, where their origin cannot be followed: in streams, and where a value was repeated.

use data_encoding::BASE64;
use foldhash::HashSet;
use serde_json::Value as Json;

use crate::error::Result;
use crate::manifest::{Fields, GivenField, Object, Release, leaves, metadata_key};
use crate::rules::Policy;
use crate::secrets::credential::{self, Credential, Search, holds_private_key};
use crate::secrets::recipe::Class;

/// Adds the credential keys of the Secrets, and what `lookup` returned, to the release's credentials.
pub fn complete_credentials(release: &mut Release, policy: &Policy) {
    let mut found = Vec::new();
    for (name, text) in &release.looked_up {
        if !text.contains("BEGIN CERTIFICATE") && release.named(text).next().is_none() {
            found.push(Credential { name: name.clone(), text: text.clone() });
        }
    }
    for (_, secret) in release.secrets().filter(|(_, secret)| !policy.drops(secret) && !secret.is_encrypted())
    {
        let keys = release.keys_of(secret);
        for key in keys.iter().filter(|key| key.class == Class::Static && key.provenance.is_given()) {
            if policy.routes.keeps(secret, key) {
                continue;
            }
            let Ok(text) = str::from_utf8(&key.content) else { continue };
            let is_key = || keys.binary_search_by_key(&text, |key| key.name).is_ok();
            let is_name = || is_key() || release.named(text).next().is_some();
            let parts = credential::parts_of_key(key.name, text, is_name);
            let name = || format!("the key {} of {secret}", key.name);
            found.extend(
                parts.into_iter().map(|part| Credential { name: name(), text: text[part].to_owned() }),
            );
        }
    }
    let mut known: HashSet<String> = release.credentials.iter().map(|known| known.text.clone()).collect();
    release.credentials.extend(found.into_iter().filter(|credential| known.insert(credential.text.clone())));
}

/// Puts a stand-in in each place where a credential or a private key stands, and marks the field.
pub fn mark(release: &mut Release, policy: &Policy) -> Result<()> {
    let mut search = Search::new(&release.credentials);
    let weak = search.as_ref().map_or_default(|search| weak_passwords(release, search));
    if !weak.is_empty() {
        let unused: HashSet<&String> = weak.iter().filter(|text| !is_in_use(release, text)).collect();
        release.credentials.retain(|credential| !unused.contains(&credential.text));
        // A password that is also the app's name cannot be hidden, and is refused as a whole.
        let strong = release.credentials.iter().filter(|known| !weak.contains(&known.text));
        search = Search::new(&Vec::from_iter(strong.cloned()));
    }
    for at in 0..release.objects.len() {
        let object = &release.objects[at];
        if object.is_encrypted() || policy.drops(object) {
            continue;
        }
        let fields = copies_in(object, search.as_ref());
        if !fields.is_empty() {
            replace_copies(&mut release.objects_mut()[at], fields)?;
        }
    }
    Ok(())
}

/// The credentials whose text is also in an object's name, file name, label or image.
fn weak_passwords(release: &Release, search: &Search) -> HashSet<String> {
    let mut weak = HashSet::default();
    for object in &release.objects {
        let images = object
            .pod()
            .into_iter()
            .flat_map(|pod| pod.containers())
            .map(|container| container["image"].text());
        let labels = object.labels().entries().map(|(_, value)| value.text());
        for text in [object.name(), &object.origin.name].into_iter().chain(labels).chain(images) {
            weak.extend(search.find(text).into_iter().map(|(_, credential)| credential.text.clone()));
        }
    }
    weak
}

/// Whether the templates made anything of a credential. The feature that it is for may be switched off.
fn is_in_use(release: &Release, text: &str) -> bool {
    let holds = |content: &str| content.contains(text) || content.contains(&BASE64.encode(text.as_bytes()));
    let mut keys = release.secrets().flat_map(|(_, secret)| release.keys_of(secret));
    let mut fields = release.objects.iter().flat_map(|object| &object.given);
    keys.any(|key| key.provenance.is_given() && holds(&String::from_utf8_lossy(&key.content)))
        || fields.any(|field| holds(&field.real.scalar()))
        || !release.is_templated
}

fn copies_in(object: &Object, search: Option<&Search>) -> Vec<GivenField> {
    let holds_copy = |value: &Json| match value {
        Json::String(text) => {
            holds_private_key(text) || search.is_some_and(|search| !search.find(text).is_empty())
        }
        Json::Number(number) => search.is_some_and(|search| !search.find(&number.to_string()).is_empty()),
        _ => false,
    };
    let is_secret = object.is_secret();
    let mut pointers = leaves(if is_secret { &object.body["metadata"] } else { &object.body }, &holds_copy);
    if is_secret {
        pointers.iter_mut().for_each(|pointer| pointer.insert_str(0, "/metadata"));
        pointers.retain(|pointer| metadata_key(pointer).is_some_and(|key| !key.contains("last-applied")));
    }
    let mut fields = Vec::new();
    for pointer in pointers {
        let real = object.body.pointer(&pointer).cloned().unwrap_or_default();
        let text = real.scalar();
        let found = search.map(|search| search.find(&text)).unwrap_or_default();
        let source = found.first().map(|(_, credential)| credential.name.clone());
        let mut places = Vec::from_iter(found.into_iter().map(|(place, _)| place));
        // The key in a generated field may be a stand-in.
        if object.expr_at(&pointer).is_none() {
            places.extend(credential::private_keys(&text));
        }
        if places.is_empty() {
            continue;
        }
        let text = credential::replaced(&text, &credential::merged(places), &credential::stand_in(&pointer));
        let source = source.or(Some("a private key".to_owned()));
        fields.push(GivenField { pointer, real, public: text.into(), source, is_hashed: false });
    }
    fields
}

fn replace_copies(object: &mut Object, fields: Vec<GivenField>) -> Result<()> {
    let edits = Vec::from_iter(
        fields.iter().map(|field| crate::manifest::replace(&field.pointer, field.public.clone())),
    );
    for field in fields {
        match object.given.iter_mut().find(|known| known.pointer == field.pointer) {
            Some(known) => (known.public, known.is_hashed) = (field.public, false),
            None => object.given.push(field),
        }
    }
    object.patch(&edits)
}

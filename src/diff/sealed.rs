//! Sealed Secrets are compared by their content. Their ciphertext would always differ, and say nothing.

use serde_json::{Value as Json, json};

use super::{Comparison, Old, Pair, Rendered, Treatment};
use crate::cluster::{Address, Api, Request};
use crate::error::Result;
use crate::manifest::{Fields, Identity};
use crate::secrets::seal::ANNOTATION;

/// What one side of a comparison has encrypted.
#[derive(Default)]
pub struct Sealed {
    /// Each Secret that reaches the cluster encrypted, with its plain `data`.
    pub secrets: Vec<(Identity, Json)>,
    /// The Jobs' recipe is sealed, so the Jobs change with a revision that a diff cannot know.
    pub has_recipe: bool,
    /// Some of the Secrets' content is made from placeholders.
    pub has_placeholders: bool,
}

impl Comparison {
    pub(super) fn unseal_against_cluster(&mut self, api: &Api, new: &Rendered) -> Result<()> {
        for (identity, _) in new.objects.iter().filter(|(_, object)| object.is_encrypted()) {
            self.forget(|pair| pair.identity == *identity);
            self.notes.push(format!("{identity} was not compared: it is encrypted"));
        }
        for (identity, data) in &new.sealed.secrets {
            self.forget(|pair| pair.identity == *identity);
            let address = Address::secret(&identity.namespace, &identity.name);
            let reply = api.send(&Request::get(address.path()))?;
            match reply.status {
                403 => self.notes.push(format!("{identity} was not compared: there is no right to read it")),
                404 => self.add_content(identity, None, Some(data)),
                _ => self.add_content(identity, Some(&reply.or_error("read", &address)?["data"]), Some(data)),
            }
        }
        self.drop_noise(&new.sealed, &Sealed::default(), Old::Stored);
        Ok(())
    }

    pub(super) fn unseal_against_render(&mut self, old: &Rendered, new: &Rendered, from: Old) {
        let content = |side: &'_ Rendered, wanted: &Identity| {
            side.sealed.secrets.iter().find(|(identity, _)| identity == wanted).map(|(_, data)| data.clone())
        };
        for (identity, data) in &new.sealed.secrets {
            let plain = self
                .pairs
                .iter()
                .find(|pair| pair.identity == *identity)
                .and_then(|pair| pair.before.as_ref());
            let before = content(old, identity).or_else(|| Some(plain?["data"].clone()));
            self.forget(|pair| pair.identity == *identity);
            let is_unreadable =
                |(other, _): &(Identity, _)| other.kind == "SealedSecret" && other.name == identity.name;
            if before.is_none() && old.objects.iter().any(is_unreadable) {
                self.notes.push(format!(
                    "{identity} is sealed in the old manifests, so its content was not compared"
                ));
            } else {
                self.add_content(identity, before.as_ref(), Some(data));
            }
        }
        for (identity, data) in
            old.sealed.secrets.iter().filter(|(identity, _)| content(new, identity).is_none())
        {
            match self.pairs.iter_mut().find(|pair| pair.identity == *identity) {
                Some(pair) => pair.before = Some(secret(identity, data)),
                None => self.add_content(identity, Some(data), None),
            }
        }
        self.drop_noise(&new.sealed, &old.sealed, from);
    }

    fn add_content(&mut self, identity: &Identity, before: Option<&Json>, after: Option<&Json>) {
        let body = |data| secret(identity, data);
        self.pairs.push(Pair::new(identity.clone(), before.map(body), after.map(body), Treatment::Applied));
    }

    fn forget(&mut self, is_meant: impl Fn(&Pair) -> bool) {
        let gone: Vec<Pair> = self.pairs.extract_if(.., |pair| is_meant(pair)).collect();
        self.dangers.retain(|danger| gone.iter().all(|pair| pair.identity != danger.object));
    }

    /// Takes out the differences that come only from sealing, or from placeholders.
    fn drop_noise(&mut self, new: &Sealed, old: &Sealed, old_side: Old) {
        if new.has_recipe && old_side == Old::Stored {
            let is_ours = |body: &Json| body["metadata"]["labels"].get("trueup/job").is_some();
            self.forget(|pair| {
                ["Job", "CronJob", "Secret", "SealedSecret"].iter().any(|kind| pair.is(kind))
                    && pair.before.iter().chain(&pair.after).any(is_ours)
            });
            self.notes.push("the Jobs' recipe is sealed, so it and the Jobs were not compared".to_owned());
        }
        let is_comparable = match old_side {
            // Its placeholders are made as the new side's are.
            Old::Rendered(_) => new.has_placeholders == old.has_placeholders,
            Old::Stored => !new.has_placeholders && !old.has_placeholders,
        };
        for pair in &mut self.pairs {
            pair.before.iter_mut().chain(&mut pair.after).for_each(strip_revisions);
            if !is_comparable && pair.is_secret() {
                take_content_as_unchanged(pair);
            }
        }
    }
}

fn secret(identity: &Identity, data: &Json) -> Json {
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": identity.name }, "data": data })
}

fn strip_revisions(body: &mut Json) {
    if body["metadata"]["annotations"].get(ANNOTATION).is_some() {
        body.get_mut("spec").and_then(Json::as_object_mut).map(|spec| spec.shift_remove("encryptedData"));
    }
    for pointer in ["/metadata", "/spec/template/metadata"] {
        let Some(Json::Object(metadata)) = body.pointer_mut(pointer) else { continue };
        let Some(Json::Object(annotations)) = metadata.get_mut("annotations") else { continue };
        if annotations.shift_remove(ANNOTATION).is_some() && annotations.is_empty() {
            metadata.shift_remove("annotations");
        }
    }
}

/// A key that comes or goes still shows.
fn take_content_as_unchanged(pair: &mut Pair) {
    let (Some(before), Some(after)) = (&pair.before, &mut pair.after) else { return };
    for (key, content) in before["data"].entries() {
        if let Some(placeholder) = after.get_mut("data").and_then(|data| data.get_mut(key)) {
            *placeholder = content.clone();
        }
    }
}

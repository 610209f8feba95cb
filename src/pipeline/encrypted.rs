//! Manifests that SOPS has encrypted: Flux gets them as they are, and nobody else gets the ciphertext.

use serde_json::Value as Json;

use super::Purpose;
use crate::engine::Target;
use crate::error::{Error, Failure};
use crate::manifest::{Object, Release};
use crate::secrets::delivery::Destination;
use crate::secrets::sops::{self, Decrypted};
use crate::settings::ReleaseSpec;
use crate::yaml;

/// Decrypts what has to be, or refuses.
pub fn settle(
    release: &mut Release,
    spec: &mut ReleaseSpec,
    purpose: Purpose<'_>,
    decrypted: &mut Decrypted,
) -> Result<(), Failure> {
    let mut opened = Vec::new();
    for (index, object) in release.each().filter(|(_, object)| object.is_encrypted()) {
        let is_left_to_flux = spec.target == Target::Flux && flux_decrypts(object);
        if !purpose.is_for_reading() {
            if is_left_to_flux {
                continue;
            }
            check_has_route(object, spec, purpose)?;
        } else if !object.is_secret() && has_plain_name(object) {
            // Its plain text would be shown.
            continue;
        }
        let Some(plain) = sops::open_among(object, &release.objects)? else { continue };
        decrypted.admit(&plain.source)?;
        let body = plain.documents.into_iter().next().unwrap_or(Json::Null);
        let plain = Object::new(yaml::write_json(&body), body, object.origin.pinned(0));
        if !plain.is_secret() && spec.policy.routes.destination != Destination::Cluster {
            if purpose.is_for_reading() {
                continue;
            }
            let error = refusal(object, "it is no Secret, so it would be printed decrypted");
            return Err(Failure::Refused(vec![error.note(ONLY_CLUSTER)]));
        }
        if is_left_to_flux || matches!(purpose, Purpose::Lint { .. }) {
            spec.policy.routes.encrypted.insert(plain.name().to_owned());
        }
        opened.push((index, plain));
    }
    for (index, plain) in opened {
        release.objects_mut()[index] = plain;
    }
    Ok(())
}

const ONLY_CLUSTER: &str = "if this output never goes to Git, trueup can decrypt it; add: --render-sensitive";

fn has_plain_name(object: &Object) -> bool {
    ![object.kind(), object.name()].iter().any(|text| sops::is_ciphertext(text.as_bytes()))
}

/// Flux decrypts a dotenv file only before a generator has made a Secret of it.
fn flux_decrypts(object: &Object) -> bool {
    has_plain_name(object) && !object.is_from_encrypted_dotenv()
}

fn check_has_route(object: &Object, spec: &ReleaseSpec, purpose: Purpose<'_>) -> Result<(), Failure> {
    let routes = &spec.policy.routes;
    if routes.destination == Destination::Cluster
        || routes.seal.is_some()
        || routes.is_manual
        || matches!(purpose, Purpose::Bootstrap)
    {
        return Ok(());
    }
    let error = match spec.target {
        Target::Flux if has_plain_name(object) => {
            refusal(object, "Flux decrypts a dotenv file only in its own kustomization")
        }
        Target::Flux => refusal(object, "Flux cannot read its kind or name")
            .note("encrypt only its content: sops encrypt --encrypted-regex '^(data|stringData)$' FILE"),
        other => refusal(object, &format!("{} would apply the ciphertext", other.name()))
            .note("Flux decrypts it in the cluster: --target flux")
            .note(
                "with its key, trueup can make a SealedSecret of it: --seal sealed-secrets --seal-cert FILE",
            ),
    };
    Err(Failure::Refused(vec![error.note(ONLY_CLUSTER)]))
}

fn refusal(object: &Object, reason: &str) -> Error {
    let name = if has_plain_name(object) { object.to_string() } else { "this object".to_owned() };
    Error::new(format!("{name} is encrypted with SOPS, and {reason}"))
        .at(&object.origin.path, object.line(""))
}

/// Ciphertext that has lost its `sops` section, or came by `--set`, would become the live password.
pub fn check_no_stray(release: &Release) -> Result<(), Error> {
    for (_, secret) in release.secrets().filter(|(_, secret)| !secret.is_encrypted()) {
        if let Some(key) = release.keys_of(secret).iter().find(|key| sops::is_ciphertext(&key.content)) {
            let error = Error::new(format!("the key {} of {secret} holds SOPS ciphertext", key.name));
            let error = error.at(&secret.origin.path, secret.line(&key.pointer));
            return Err(error
                .note("give trueup the whole encrypted file, with its sops section, and it decrypts that"));
        }
    }
    Ok(())
}

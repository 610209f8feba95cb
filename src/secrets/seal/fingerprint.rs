//! Telling that a Secret's content is as it was, in a way that lets no reader of Git test a guess.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Method;
use crate::encoding::hex;
use crate::error::{Error, Result};
use crate::secrets::sops;

pub const VARIABLE: &str = "TRUEUP_SEAL_KEY";
const SHORTEST_KEY: usize = 16;
/// Stands where the id of the key would, in a revision that was drawn at random.
const NO_KEY: &str = "none";

/// The key under which contents are fingerprinted. It decrypts nothing.
pub struct FingerprintKey(Hmac<Sha256>);

/// Names one content of one Secret: the id of a key, a hyphen, and the HMAC under that key.
#[derive(Clone, PartialEq)]
pub struct Revision(pub String);

impl FingerprintKey {
    /// An age identity opens a SOPS file, and needs no fingerprint. It cannot open a SealedSecret, so there it is the key.
    pub fn find(method: Method) -> Result<Option<Self>> {
        let given = std::env::var(VARIABLE).unwrap_or_default();
        let text = match given.trim() {
            "" if method == Method::SealedSecrets => sops::first_identity(),
            "" => None,
            short if short.len() < SHORTEST_KEY => {
                let error = Error::new(format!(
                    "{VARIABLE} has fewer than {SHORTEST_KEY} characters, so it could be guessed"
                ));
                return Err(error.note("make one with: openssl rand -hex 32"));
            }
            long => Some(long),
        };
        Ok(text.and_then(|text| Hmac::new_from_slice(text.as_bytes()).ok()).map(Self))
    }

    fn sign(&self, purpose: &str, text: &str) -> Vec<u8> {
        let signed = self.0.clone().chain_update(purpose).chain_update([0]).chain_update(text);
        signed.finalize().into_bytes().to_vec()
    }

    /// The id is long enough to notice another key, and too short to find the key by.
    pub fn revision(&self, content: &str) -> Revision {
        Revision(format!(
            "{}-{}",
            hex(&self.sign("trueup key", "")[..2]),
            hex(&self.sign("trueup content", content)[..16])
        ))
    }
}

impl Revision {
    pub fn random() -> Self {
        Self(format!("{NO_KEY}-{}", hex(&rand::random::<[u8; 16]>())))
    }

    /// The id of the key that made it, or `None` if it was drawn at random.
    pub fn key_id(&self) -> Option<&str> {
        Some(self.0.split_once('-')?.0).filter(|id| *id != NO_KEY)
    }
}

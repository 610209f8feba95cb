//! Encrypting for the Sealed Secrets controller.

use std::path::Path;

use aes_gcm::aead::Aead;
use aes_gcm::{Aes256Gcm, KeyInit};
use data_encoding::BASE64;
use rsa::pkcs8::DecodePublicKey;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::encoding::{decode_base64, hex};
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;
use crate::source::text;

const HOW_TO_FETCH: &str = "get the current one with: kubeseal --fetch-cert > cert.pem";

/// The controller's public key, from its certificate.
pub struct ControllerKey {
    key: rsa::PublicKey,
    /// A text that changes when the key does.
    pub digest: String,
}

impl ControllerKey {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, bytes) = (text::display(path), text::read_bytes(path)?);
        let fault = |what: &str| Error::new(format!("{name} {what}")).note(HOW_TO_FETCH);
        let blocks = pem::parse_many(text::as_text(&bytes, &name)?).unwrap_or_default();
        let block = blocks.iter().find(|block| block.tag() == "CERTIFICATE");
        let parsed = block.and_then(|block| X509Certificate::from_der(block.contents()).ok());
        let (_, certificate) = parsed.ok_or_else(|| fault("holds no PEM certificate"))?;
        let end = jiff::Timestamp::from_second(certificate.validity().not_after.timestamp())
            .unwrap_or(jiff::Timestamp::MAX);
        if end < jiff::Timestamp::now() {
            return Err(fault(&format!("expired on {}", end.strftime("%Y-%m-%d"))));
        }
        let der = certificate.public_key().raw;
        let key = rsa::PublicKey::from_public_key_der(der)
            .map_err(|_| fault("has no RSA key, which Sealed Secrets needs"))?;
        Ok(Self { key, digest: hex(&Sha256::digest(der)) })
    }

    /// The `encryptedData` for a Secret's `data`. It opens only under this namespace and name.
    pub fn encrypt(&self, data: &Json, namespace: &str, name: &str) -> Result<Json> {
        let scope = format!("{namespace}/{name}");
        let seal = |(key, encoded): (&String, &Json)| {
            let sealed =
                self.encrypt_value(&decode_base64(encoded.text().as_bytes()).unwrap_or_default(), &scope)?;
            Ok((key.clone(), Json::from(BASE64.encode(&sealed))))
        };
        data.entries().map(seal).collect()
    }

    /// The length of the wrapped key, that key, and the content. Each key is used once, so its nonce is zero.
    fn encrypt_value(&self, content: &[u8], scope: &str) -> Result<Vec<u8>> {
        let session: [u8; 32] = rand::random();
        let padding = rsa::Oaep::<Sha256>::new_with_label(scope.as_bytes());
        let wrapped = self
            .key
            .encrypt(&mut rand::rng(), padding, &session)
            .doing("cannot encrypt for the certificate")?;
        let length = u16::try_from(wrapped.len()).doing("the certificate's key is too long")?;
        let sealed = Aes256Gcm::new(&session.into())
            .encrypt(&[0; 12].into(), content)
            .doing("cannot encrypt a Secret")?;
        Ok([&length.to_be_bytes()[..], &wrapped, &sealed].concat())
    }
}

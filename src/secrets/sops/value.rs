//! One encrypted value: `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.

use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{Aead, Payload};
use aes_gcm::aes::Aes256;
use aes_gcm::{AesGcm, KeyInit, Nonce};
use data_encoding::BASE64;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use crate::encoding::hex;
use crate::error::{Doing, Result};

const MARK: &str = "ENC[AES256_GCM,";

pub fn is_ciphertext(content: &[u8]) -> bool {
    content.starts_with(MARK.as_bytes())
}

pub fn mentions_ciphertext(file: &[u8]) -> bool {
    memchr::memmem::find(file, MARK.as_bytes()).is_some()
}

/// The key of one file. SOPS gives GCM a nonce of 32 bytes, where 12 are usual.
pub struct DataKey(AesGcm<Aes256, U32>);

pub struct Ciphertext<'a> {
    data: Vec<u8>,
    nonce: Vec<u8>,
    tag: Vec<u8>,
    pub value_type: &'a str,
}

impl DataKey {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        AesGcm::new_from_slice(bytes).ok().map(Self)
    }

    /// A new key, and its bytes.
    pub fn generate() -> (Self, [u8; 32]) {
        let bytes: [u8; 32] = rand::random();
        (Self(AesGcm::new(&bytes.into())), bytes)
    }

    /// SOPS leaves an empty text as it is.
    pub fn encrypt(&self, text: &str, place: &str) -> Result<String> {
        if text.is_empty() {
            return Ok(String::new());
        }
        let nonce: [u8; 32] = rand::random();
        let payload = Payload { msg: text.as_bytes(), aad: place.as_bytes() };
        let sealed = self.0.encrypt(&nonce.into(), payload).doing("cannot encrypt a Secret")?;
        let (data, tag) = sealed.split_at(text.len());
        let [data, nonce, tag] = [data, &nonce, tag].map(|bytes| BASE64.encode(bytes));
        Ok(format!("{MARK}data:{data},iv:{nonce},tag:{tag},type:str]"))
    }

    /// A value opens only at the `place` that it was encrypted for.
    pub fn decrypt(&self, value: &Ciphertext<'_>, place: &str) -> Option<Vec<u8>> {
        let nonce = Nonce::<U32>::try_from(&value.nonce[..]).ok()?;
        let sealed = [&value.data[..], &value.tag].concat();
        self.0.decrypt(&nonce, Payload { msg: &sealed, aad: place.as_bytes() }).ok()
    }
}

impl<'a> Ciphertext<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut fields = text.strip_prefix(MARK)?.trim_end().strip_suffix(']')?.split(',');
        let mut field = |name: &str| fields.next()?.strip_prefix(name);
        let mut bytes = |name: &str| BASE64.decode(field(name)?.as_bytes()).ok();
        let (data, nonce, tag) = (bytes("data:")?, bytes("iv:")?, bytes("tag:")?);
        Some(Self { data, nonce, tag, value_type: field("type:")? })
    }

    /// The value that a decrypted text stands for.
    pub fn typed(&self, plain: &[u8]) -> Option<Json> {
        let text = String::from_utf8_lossy(plain);
        Some(match self.value_type {
            "str" | "bytes" | "time" => text.into(),
            "int" => text.parse::<i64>().ok()?.into(),
            "float" => text.parse::<f64>().ok()?.into(),
            "bool" => text.eq_ignore_ascii_case("true").into(),
            _ => return None,
        })
    }

    /// A text that a chart's checks are likely to take as they take the real one, as it is as long. It changes with the
    /// ciphertext, so that a diff can tell that.
    pub fn placeholder(&self) -> Vec<u8> {
        let pattern = match self.value_type {
            // `True` has four letters, and `False` five.
            "bool" => return if self.data.len() == 4 { b"True".to_vec() } else { b"False".to_vec() },
            "int" | "float" => "1".to_owned(),
            _ => format!("enc{}", hex(&Sha256::digest(&self.tag))),
        };
        pattern.bytes().cycle().take(self.data.len()).collect()
    }
}

/// What a value that is not encrypted adds to the MAC.
pub fn mac_text(value: &Json) -> String {
    match value {
        Json::Bool(true) => "True".to_owned(),
        Json::Bool(false) => "False".to_owned(),
        Json::String(text) => text.clone(),
        Json::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Json::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

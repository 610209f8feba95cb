//! Random values, passwords and certificates, really made.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use data_encoding::BASE64;
use hmac::{KeyInit, Mac};
use rand::seq::{IndexedRandom, SliceRandom};

use super::super::context::check_size;
use super::{Args, Function, Outcome, generates, reads};
use crate::encoding::{decode_base64, hex};
use crate::gotemplate::{Field, Value, types};
use crate::limits;
use crate::pki::{self, CertificateRequest, Pair};

pub const TABLE: &[Function] = &[
    generates("randAlphaNum", "i", |_, a| random_text(Alphabet::ALPHANUMERIC, a)),
    generates("randAlpha", "i", |_, a| random_text(Alphabet::LETTERS, a)),
    generates("randNumeric", "i", |_, a| random_text(Alphabet::DIGITS, a)),
    generates("randAscii", "i", |_, a| random_text(&(b' '..=b'~').collect::<Vec<_>>(), a)),
    generates("randBytes", "i", |_, a| {
        let count = usize::try_from(a.int(0)).map_err(|_| "a count cannot be negative")?;
        check_size(count).and_then(|()| limits::spend(count / 4))?;
        Ok(BASE64.encode(&rand::random_iter().take(count).collect::<Vec<u8>>()).into())
    }),
    generates("randInt", "ii", |_, a| match a.int(0)..a.int(1) {
        range if range.is_empty() => Err("randInt: the range is empty".to_owned()),
        range => Ok(Value::int(rand::random_range(range))),
    }),
    generates("uuidv4", "", |_, _| Ok(uuid_text(rand::random()).into())),
    generates("shuffle", "s", |_, a| {
        let mut characters: Vec<char> = a.text(0).chars().collect();
        characters.shuffle(&mut rand::rng());
        Ok(String::from_iter(characters).into())
    }),
    generates("bcrypt", "s", |_, a| Ok(hash_password(a.str(0))?.into())),
    generates("htpasswd", "ss", |_, a| match a.text(0) {
        user if user.contains(':') => Ok(format!("invalid username: {user}").into()),
        user => Ok(format!("{user}:{}", hash_password(a.str(1))?).into()),
    }),
    generates("encryptAES", "ss", |_, a| Ok(encrypt(a.str(0), a.str(1)).into())),
    reads("decryptAES", "ss", |_, a| {
        decrypt(a.str(0), a.str(1))
            .map(Value::from)
            .ok_or_else(|| "decryptAES: the password is wrong, or the text is not from encryptAES".to_owned())
    }),
    reads("derivePassword", "ussss", |_, a| limits::spend(SLOW).and_then(|()| derive_password(a))),
    generates("genPrivateKey", "s", |_, a| {
        limits::spend(SLOW).and_then(|()| Ok(pki::new_key(&a.text(0))?.into()))
    }),
    generates("genCA", "si", |_, a| issue(authority(a), None, None)),
    generates("genCAWithKey", "sis", |_, a| issue(authority(a), Some(&a.text(2)), None)),
    generates("genSelfSignedCert", "slli", |_, a| issue(leaf(a)?, None, None)),
    generates("genSelfSignedCertWithKey", "sllis", |_, a| issue(leaf(a)?, Some(&a.text(4)), None)),
    generates("genSignedCert", "sllic", |_, a| issue(leaf(a)?, None, Some(pair(a, 4)?))),
    generates("genSignedCertWithKey", "sllics", |_, a| issue(leaf(a)?, Some(&a.text(5)), Some(pair(a, 4)?))),
    reads("buildCustomCert", "ss", |_, a| {
        let text = |index| {
            decode_base64(a.str(index)).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default()
        };
        let pair = Pair { certificate: text(0), key: text(1) };
        let is_sound =
            pair.certificate.contains("-----BEGIN CERTIFICATE-----") && pair.key.contains("PRIVATE KEY-----");
        if !is_sound {
            return Err("buildCustomCert needs a certificate and a key, as base64 of PEM".to_owned());
        }
        Ok(certificate_value(pair))
    }),
];

/// What a deliberately slow function counts for, in steps.
const SLOW: usize = 200_000;

pub struct Alphabet;

impl Alphabet {
    pub const ALPHANUMERIC: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    pub const LETTERS: &[u8] = Self::ALPHANUMERIC.split_at(52).0;
    pub const DIGITS: &[u8] = Self::ALPHANUMERIC.split_at(52).1;
}

fn random_text(alphabet: &[u8], a: Args<'_>) -> Outcome {
    let (count, mut random) = (a.int(0).max(0) as usize, rand::rng());
    check_size(count).and_then(|()| limits::spend(count / 4))?;
    Ok((0..count).filter_map(|_| alphabet.choose(&mut random).copied()).collect::<Vec<u8>>().into())
}

pub fn uuid_text(mut bytes: [u8; 16]) -> String {
    bytes[6] = bytes[6] & 0x0f | 0x40;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group])).join("-")
}

fn hash_password(password: &[u8]) -> Result<String, String> {
    limits::spend(SLOW)?;
    if password.len() > 72 {
        return Ok(
            "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".to_owned()
        );
    }
    let hash = bcrypt::hash_with_result(password, 10).map_err(|error| error.to_string())?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA))
}

fn aes_key(password: &[u8]) -> [u8; 32] {
    std::array::from_fn(|index| password.get(index).copied().unwrap_or(0))
}

fn encrypt(password: &[u8], text: &[u8]) -> String {
    if text.is_empty() {
        return String::new();
    }
    let iv: [u8; 16] = rand::random();
    let sealed = cbc::Encryptor::<aes::Aes256>::new(&aes_key(password).into(), &iv.into())
        .encrypt_padded_vec::<Pkcs7>(text);
    BASE64.encode(&[&iv[..], &sealed].concat())
}

fn decrypt(password: &[u8], encoded: &[u8]) -> Option<Vec<u8>> {
    if encoded.is_empty() {
        return Some(Vec::new());
    }
    let bytes = decode_base64(encoded)?;
    let (iv, sealed) = bytes.split_first_chunk::<16>()?;
    cbc::Decryptor::<aes::Aes256>::new(&aes_key(password).into(), iv.into())
        .decrypt_padded_vec::<Pkcs7>(sealed)
        .ok()
}

/// The Master Password algorithm.
fn derive_password(a: Args<'_>) -> Outcome {
    let shapes = match &*a.text(1) {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno CvcvnoCvccCvcv \
             CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno CvccnoCvccCvcv CvccCvccnoCvcv \
             CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        other => return Ok(format!("cannot find password template {other}").into()),
    };
    let scoped =
        |text: &[u8]| [b"com.lyndir.masterpassword", &(text.len() as u32).to_be_bytes()[..], text].concat();
    let mut key = [0; 64];
    let cost = scrypt::Params::new(15, 8, 2).map_err(|error| error.to_string())?;
    scrypt::scrypt(a.str(2), &scoped(a.str(3)), &cost, &mut key).map_err(|error| error.to_string())?;
    let mac = <hmac::Hmac<sha2::Sha256> as KeyInit>::new(&key.into());
    let seed = mac
        .chain_update(scoped(a.str(4)))
        .chain_update((a.int(0) as u32).to_be_bytes())
        .finalize()
        .into_bytes();
    let shapes: Vec<&str> = shapes.split(' ').collect();
    let pick = |(class, byte): (u8, &u8)| {
        let choices: &[u8] = match class {
            b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
            b'c' => b"bcdfghjklmnpqrstvwxyz",
            b'v' => b"aeiou",
            b'n' => Alphabet::DIGITS,
            b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
            b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
            _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
        };
        choices[usize::from(*byte) % choices.len()]
    };
    Ok(shapes[usize::from(seed[0]) % shapes.len()]
        .bytes()
        .zip(&seed[1..])
        .map(pick)
        .collect::<Vec<u8>>()
        .into())
}

pub fn certificate_value(pair: Pair) -> Value {
    Value::record(
        &types::CERTIFICATE,
        vec![Field::new("Cert", pair.certificate), Field::new("Key", pair.key)],
    )
}

fn pair(a: Args<'_>, index: usize) -> Result<Pair, String> {
    let record = a.record(index)?;
    Ok(Pair { certificate: record.text("Cert"), key: record.text("Key") })
}

fn authority(a: Args<'_>) -> CertificateRequest {
    CertificateRequest {
        common_name: a.text(0).into_owned(),
        days: a.int(1),
        is_authority: true,
        ..CertificateRequest::default()
    }
}

/// The request in the first four arguments of the functions that make a leaf.
pub fn leaf(a: Args<'_>) -> Result<CertificateRequest, String> {
    let texts = |index: usize| -> Result<Vec<String>, String> {
        let items = a[index].as_list().unwrap_or_default().iter();
        items
            .map(|item| Ok(item.as_str().ok_or("a certificate's names must be strings")?.text().into_owned()))
            .collect()
    };
    let addresses = texts(1)?.iter().map(|text| text.parse()).collect::<Result<_, _>>();
    Ok(CertificateRequest {
        common_name: a.text(0).into_owned(),
        addresses: addresses.map_err(|_| "a certificate's IP address is not valid")?,
        names: texts(2)?,
        days: a.int(3),
        is_authority: false,
    })
}

fn issue(request: CertificateRequest, key: Option<&str>, signer: Option<Pair>) -> Outcome {
    limits::spend(SLOW)?;
    pki::issue(&request, key, signer.as_ref()).map(certificate_value)
}

//! Cheap, fixed values in the shape of each generator's output. Anyone can compute them.

use data_encoding::BASE64;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::gotemplate::functions::{Alphabet, Args, certificate_value, leaf_request, time_value, uuid_text};
use crate::gotemplate::{Call, Value};
use crate::limits;
use crate::pki::{Pair, to_pem};

/// SplitMix64. It is spelled out because printed names and checksums must not change with a library's version.
pub struct Seed(u64);

impl Seed {
    pub fn of(parts: &[&[u8]]) -> Self {
        let digest = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
        Self(u64::from_le_bytes(std::array::from_fn(|index| digest[index])))
    }

    pub fn fork(&mut self) -> Self {
        Self(self.next())
    }

    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

struct Maker {
    seed: Seed,
    run: u32,
}

impl Maker {
    fn below(&mut self, bound: u64) -> u64 {
        (self.seed.next() % bound + u64::from(self.run)) % bound
    }

    fn pick(&mut self, alphabet: &[u8]) -> u8 {
        alphabet[self.below(alphabet.len() as u64) as usize]
    }

    fn text(&mut self, alphabet: &[u8], length: usize) -> Vec<u8> {
        let mut text: Vec<u8> = (0..length).map(|_| self.pick(alphabet)).collect();
        // In the first two runs, YAML must read it as the same type, and a change of case must show.
        match (text.first_mut(), self.run) {
            (Some(first), 0 | 1) if alphabet == Alphabet::DIGITS => *first = self.pick(&alphabet[1..]),
            (Some(first), 0) => *first = self.pick(b"ABCDEGHIJKLM"),
            (Some(first), 1) => *first = self.pick(b"abcdeghijklm"),
            _ => {}
        }
        text
    }

    fn bytes(&mut self, length: usize) -> Vec<u8> {
        (0..length).map(|_| self.seed.next() as u8 ^ if self.run == 1 { 0xff } else { 0 }).collect()
    }

    fn pem(&mut self, label: &str) -> String {
        to_pem(label, &self.bytes(96))
    }

    fn bcrypt(&mut self) -> String {
        format!("$2a$10${}", String::from_utf8_lossy(&self.text(Alphabet::ALPHANUMERIC, 53)))
    }
}

/// `None` where the real function gives a fixed result or an error for these arguments.
pub fn make(call: &Call<'_>, seed: Seed, run: u32) -> Result<Option<Value>, String> {
    let (a, mut maker) = (Args(call.arguments), Maker { seed, run });
    let length =
        || usize::try_from(a.int(0)).ok().filter(|length| *length > 0 && limits::spend(length / 2).is_ok());
    Ok(match call.function.name {
        "randAlphaNum" | "randAscii" => {
            length().map(|length| maker.text(Alphabet::ALPHANUMERIC, length).into())
        }
        "randAlpha" => length().map(|length| maker.text(Alphabet::LETTERS, length).into()),
        "randNumeric" => length().map(|length| maker.text(Alphabet::DIGITS, length).into()),
        "randBytes" => length().map(|length| BASE64.encode(&maker.bytes(length)).into()),
        "randInt" => (a.int(0) < a.int(1)).then(|| match run {
            2 => Value::int(a.int(0)),
            3 => Value::int(a.int(1) - 1),
            _ => Value::int(a.int(0).wrapping_add_unsigned(maker.below(a.int(1).abs_diff(a.int(0))))),
        }),
        "uuidv4" => maker.bytes(16).try_into().ok().map(|bytes| uuid_text(bytes).into()),
        "shuffle" => {
            let mut characters: Vec<char> = a.text(0).chars().collect();
            let turn = (run as usize + 1).checked_rem(characters.len()).unwrap_or(0);
            characters.rotate_left(turn);
            Some(String::from_iter(characters).into())
        }
        "bcrypt" => Some(maker.bcrypt().into()),
        "htpasswd" => (!a.str(0).contains(&b':')).then(|| format!("{}:{}", a.text(0), maker.bcrypt()).into()),
        "encryptAES" => {
            (!a.str(1).is_empty()).then(|| BASE64.encode(&maker.bytes(a.str(1).len() / 16 * 16 + 32)).into())
        }
        "genPrivateKey" => match a.str(0) {
            b"" | b"rsa" => Some(maker.pem("RSA PRIVATE KEY").into()),
            b"ecdsa" => Some(maker.pem("EC PRIVATE KEY").into()),
            b"ed25519" => Some(maker.pem("PRIVATE KEY").into()),
            _ => None,
        },
        "now" => Some(time_value(moment(&mut maker))),
        name => {
            if !name.starts_with("genCA") {
                leaf_request(a)?;
            }
            let key = if name.ends_with("WithKey") {
                a.text(a.0.len() - 1).into_owned()
            } else {
                maker.pem("RSA PRIVATE KEY")
            };
            Some(certificate_value(Pair { certificate: maker.pem("CERTIFICATE"), key }))
        }
    })
}

/// A moment early in the century. The second run differs from the first in every field, AM and PM too.
fn moment(maker: &mut Maker) -> Timestamp {
    const YEAR_2001: i64 = 978_307_200;
    const DAY: i64 = 86_400;
    let step = (365 * 11 + 40) * DAY + 12 * 3600 + 3600 + 11 * 60 + 11;
    let seconds = YEAR_2001 + (maker.seed.next() % (365 * DAY as u64)) as i64 + step * i64::from(maker.run);
    Timestamp::new(seconds, 111_111_111 * (maker.run % 8 + 1) as i32).unwrap_or_default()
}

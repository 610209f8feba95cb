//! Cheap, fixed values in the shape of each generator's output. Anyone can compute them.

use data_encoding::BASE64;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::gotemplate::Value;
use crate::gotemplate::functions::{Alphabet, Args, certificate_value, leaf_request, time_value, uuid_text};
use crate::limits;
use crate::pki::{Pair, to_pem};
use crate::secrets::recipe::Generator;

/// The run that draws what templates most often treat specially: the least number, and symbols.
const EXTREME_RUN: u32 = 2;
const SYMBOLS: &[u8] = b" \"\\&'<>%/#:+=@?$";

/// Runs of one series share their seeds, and each draws the character after that of the run before. So the first two
/// differ everywhere, and the long series at the end puts each character of an alphabet in each place.
pub fn series(run: u32) -> u32 {
    if (EXTREME_RUN..super::Runs::Many as u32).contains(&run) { run } else { 1 }
}

/// SplitMix64. It is spelled out because printed names and checksums must not change with a library's version.
pub struct Seed(u64);

impl Seed {
    pub fn of(parts: &[&[u8]]) -> Self {
        let digest = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
        Self(u64::from_le_bytes(std::array::from_fn(|index| digest[index])))
    }

    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

struct Dice {
    seed: Seed,
    run: u32,
}

impl Dice {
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

    /// The first two runs have no symbols, so that they render wherever a chart puts the text.
    fn ascii(&mut self, length: usize) -> Vec<u8> {
        match self.run {
            0 | 1 => self.text(Alphabet::ALPHANUMERIC, length),
            EXTREME_RUN => {
                let mut text = self.text(Alphabet::ALPHANUMERIC, length);
                text.iter_mut().zip(SYMBOLS).for_each(|(character, symbol)| *character = *symbol);
                text
            }
            _ => self.text(&Vec::from_iter(b' '..=b'~'), length),
        }
    }

    fn shuffle(&mut self, text: &str) -> String {
        let mut characters: Vec<char> = text.chars().collect();
        for last in (1..characters.len()).rev() {
            characters.swap(last, (self.seed.next() % (last as u64 + 1)) as usize);
        }
        let turn = (self.run as usize).checked_rem(characters.len()).unwrap_or(0);
        characters.rotate_left(turn);
        characters.into_iter().collect()
    }

    fn bytes(&mut self, length: usize) -> Vec<u8> {
        (0..length)
            .map(|_| (self.seed.next() as u8).wrapping_add((self.run as u8).wrapping_mul(0x95)))
            .collect()
    }

    fn pem(&mut self, label: &str) -> String {
        to_pem(label, &self.bytes(96))
    }

    fn bcrypt(&mut self) -> String {
        format!("$2a$10${}", String::from_utf8_lossy(&self.text(Alphabet::ALPHANUMERIC, 53)))
    }
}

/// `None` where the real function gives a fixed result or an error for these arguments.
pub fn make(
    generator: Generator,
    arguments: &[Value],
    seed: Seed,
    run: u32,
) -> Result<Option<Value>, String> {
    let (a, mut dice) = (Args(arguments), Dice { seed, run });
    let length =
        || usize::try_from(a.int(0)).ok().filter(|length| *length > 0 && limits::spend(length / 2).is_ok());
    Ok(match generator {
        Generator::RandAlphaNum => length().map(|length| dice.text(Alphabet::ALPHANUMERIC, length).into()),
        Generator::RandAscii => length().map(|length| dice.ascii(length).into()),
        Generator::RandAlpha => length().map(|length| dice.text(Alphabet::LETTERS, length).into()),
        Generator::RandNumeric => length().map(|length| dice.text(Alphabet::DIGITS, length).into()),
        Generator::RandBytes => length().map(|length| BASE64.encode(&dice.bytes(length)).into()),
        Generator::RandInt => (a.int(0) < a.int(1)).then(|| match run {
            EXTREME_RUN => Value::int(a.int(0)),
            3 => Value::int(a.int(1) - 1),
            _ => Value::int(a.int(0).wrapping_add_unsigned(dice.below(a.int(1).abs_diff(a.int(0))))),
        }),
        Generator::Uuid => dice.bytes(16).try_into().ok().map(|bytes| uuid_text(bytes).into()),
        Generator::Shuffle => Some(dice.shuffle(&a.text(0)).into()),
        Generator::Bcrypt => Some(dice.bcrypt().into()),
        Generator::Htpasswd => {
            (!a.str(0).contains(&b':')).then(|| format!("{}:{}", a.text(0), dice.bcrypt()).into())
        }
        Generator::EncryptAes => {
            (!a.str(1).is_empty()).then(|| BASE64.encode(&dice.bytes(a.str(1).len() / 16 * 16 + 32)).into())
        }
        Generator::PrivateKey => match a.str(0) {
            b"" | b"rsa" => Some(dice.pem("RSA PRIVATE KEY").into()),
            b"ecdsa" => Some(dice.pem("EC PRIVATE KEY").into()),
            b"ed25519" => Some(dice.pem("PRIVATE KEY").into()),
            _ => None,
        },
        Generator::Now => Some(time_value(moment(&mut dice))),
        // Its length is not known either. A multiple of four is base64 too.
        Generator::SecretKey => Some(dice.ascii([32, 36, 40, 24, 128, 8, 16, 64][run as usize % 8]).into()),
        Generator::Authority
        | Generator::AuthorityWithKey
        | Generator::SelfSigned
        | Generator::SelfSignedWithKey
        | Generator::Signed
        | Generator::SignedWithKey => {
            if !generator.makes_authority() {
                leaf_request(a)?;
            }
            let key = match generator.takes_key() {
                true => a.text(a.0.len() - 1).into_owned(),
                false => dice.pem("RSA PRIVATE KEY"),
            };
            Some(certificate_value(Pair { certificate: dice.pem("CERTIFICATE"), key }))
        }
    })
}

/// A moment early in the century. The second run differs from the first in every field, AM and PM too.
fn moment(dice: &mut Dice) -> Timestamp {
    const YEAR_2001: i64 = 978_307_200;
    const DAY: i64 = 86_400;
    let step = (365 * 11 + 40) * DAY + 12 * 3600 + 3600 + 11 * 60 + 11;
    let seconds = YEAR_2001 + (dice.seed.next() % (365 * DAY as u64)) as i64 + step * i64::from(dice.run);
    Timestamp::new(seconds, 111_111_111 * (dice.run % 8 + 1) as i32).unwrap_or_default()
}

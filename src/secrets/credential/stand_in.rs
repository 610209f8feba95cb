//! The texts that take the place of given credentials in an evaluation.

use std::ops::Range;

use data_encoding::BASE64;
use memchr::memmem;
use sha2::{Digest, Sha256};

use super::is_base64_digit;

const STAND_IN_START: &str = "Y29uY2VhbGVk";
const STAND_IN_LENGTH: usize = 32;

/// What stands in for the credential at a place. It has only letters and digits, also once it is decoded.
pub fn stand_in(place: &str) -> String {
    let letters: Vec<u8> = Sha256::digest(place)[..15].iter().map(|byte| b'a' + byte % 26).collect();
    format!("{STAND_IN_START}{}", BASE64.encode(&letters))
}

/// Where the stand-ins are in a text.
pub fn stand_ins(text: &str) -> impl Iterator<Item = Range<usize>> {
    let places =
        memmem::find_iter(text.as_bytes(), STAND_IN_START).map(|start| start..start + STAND_IN_LENGTH);
    places.filter(|place| text.get(place.clone()).is_some_and(|word| word.bytes().all(is_base64_digit)))
}

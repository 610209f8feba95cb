//! What counts as a credential.

mod names;
mod search;
mod shapes;
mod stand_in;

use std::ops::Range;

pub use names::{
    has_word, is_credential, is_placeholder, mentions_credential, names_credential, names_directory,
    names_password, names_trigger, words,
};
pub use search::{Search, base64_spellings, base64_word, is_base64_digit, plain_spellings};
pub use shapes::{
    assigned_credentials, holds_private_key, merged, private_keys, replaced, url_login, url_passwords,
};
pub use stand_in::{stand_in, stand_ins};

/// A shorter text stands in other places by chance, so it is followed by its origin alone.
pub const SHORTEST_SEARCHED: usize = 8;

/// A text that no output may show.
#[derive(Clone)]
pub struct Credential {
    /// Where it is from, such as `the value auth.password`.
    pub name: String,
    pub text: String,
}

/// What the user says about credentials, over what the names of values say.
#[derive(Clone, Default)]
pub struct Declared {
    /// Paths of values, each with all that is below it.
    pub secret: Vec<String>,
    pub public: Vec<String>,
    pub texts: Vec<Credential>,
}

/// The parts of a Secret's key that are credentials. `is_name` tells whether the text only names a key or an object.
pub fn parts_of_key(key: &str, text: &str, is_name: impl Fn() -> bool) -> Vec<Range<usize>> {
    if is_credential(key, text) || (names_credential(key) && !is_placeholder(text) && !is_name()) {
        return Vec::from_iter(Some(0..text.len()));
    }
    url_passwords(text)
}

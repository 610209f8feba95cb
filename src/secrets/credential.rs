//! What counts as a credential.

use std::ops::Range;
use std::sync::LazyLock;

use data_encoding::{BASE64, BASE64_NOPAD, HEXLOWER};
use memchr::memmem;

use crate::encoding::decode_base64;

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

/// What a name says about the text that stands under it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Naming {
    Nothing,
    /// `key`, which as often picks an entry of a map.
    Key,
    /// `secret`, which as often names a Secret.
    Secret,
    Credential,
}

const PASSWORDS: [&str; 5] = ["password", "passwords", "passwd", "passphrase", "pwd"];
const KINDS_OF_KEY: [&str; 15] = [
    "access",
    "account",
    "admin",
    "api",
    "app",
    "auth",
    "client",
    "encryption",
    "hmac",
    "license",
    "master",
    "private",
    "secret",
    "shared",
    "signing",
];
const KINDS_OF_SECRET: [&str; 9] =
    ["api", "app", "auth", "client", "cookie", "hmac", "jwt", "session", "shared"];
/// Words at the end that only say how the credential is written.
const FORMS: [&str; 8] = ["b", "base", "data", "hash", "pem", "plaintext", "txt", "value"];
const SWITCHES: [&str; 10] =
    ["allow", "automount", "create", "disable", "enable", "existing", "generate", "require", "skip", "use"];
/// Words of a map whose entries say where credentials are kept.
const DIRECTORIES: [&str; 4] = ["existing", "keys", "mapping", "ref"];
const TRIGGERS: [&str; 14] = [
    "checksum",
    "digest",
    "force",
    "hash",
    "redeploy",
    "reload",
    "restart",
    "restarted",
    "revision",
    "roll",
    "rollme",
    "rollout",
    "sha",
    "trigger",
];

/// The words of `clientSecret`, `API_KEY` or `tls.key`, in lower case.
pub fn words(name: &str) -> Vec<String> {
    let (bytes, mut words) = (name.as_bytes(), Vec::<String>::new());
    for (at, byte) in bytes.iter().enumerate().filter(|(_, byte)| byte.is_ascii_alphabetic()) {
        let before = at.checked_sub(1).map_or(b' ', |before| bytes[before]);
        let ends_acronym = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        let is_hump = byte.is_ascii_uppercase() && (before.is_ascii_lowercase() || ends_acronym);
        let letter = char::from(byte.to_ascii_lowercase());
        match words.last_mut() {
            Some(word) if before.is_ascii_alphabetic() && !is_hump => word.push(letter),
            _ => words.push(letter.to_string()),
        }
    }
    words
}

pub fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&word.as_str()))
}

fn naming(name: &str) -> Naming {
    let mut words = words(name);
    while words.len() > 1 && words.pop_if(|word| FORMS.contains(&word.as_str())).is_some() {}
    if words.len() > 1 && SWITCHES.contains(&words[0].as_str()) {
        return Naming::Nothing;
    }
    let (last, before) = (words.pop().unwrap_or_default(), words.pop().unwrap_or_default());
    let is_one_of = |noun: &str, kinds: &[&str]| {
        last.strip_suffix(noun)
            .is_some_and(|kind| kinds.contains(&if kind.is_empty() { &before } else { kind }))
    };
    let is_password = PASSWORDS.iter().any(|word| last.ends_with(word))
        || matches!(last.as_str(), "pass" | "pw" | "bindpw") && before != "proxy";
    if is_password
        || last.ends_with("token")
        || is_one_of("key", &KINDS_OF_KEY)
        || is_one_of("secret", &KINDS_OF_SECRET)
    {
        return Naming::Credential;
    }
    match last.as_str() {
        "secret" | "credential" | "credentials" => Naming::Secret,
        "key" if before != "public" => Naming::Key,
        _ => Naming::Nothing,
    }
}

/// Whether a key of a Secret, or an annotation, is named as one that holds a credential.
pub fn names_credential(key: &str) -> bool {
    naming(key) > Naming::Nothing
}

/// Whether a name speaks of a credential anywhere. For choices where a wrong yes costs little.
pub fn mentions_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    ["passw", "token", "secret"].iter().any(|word| name.contains(word))
}

/// Whether a number under this name is a credential, and no count.
pub fn names_password(name: &str) -> bool {
    words(name).last().is_some_and(|last| PASSWORDS.contains(&last.as_str()) || last == "pass")
}

/// Whether an annotation or a variable is named as one that exists to replace pods when it changes.
pub fn names_trigger(name: &str) -> bool {
    has_word(name, &TRIGGERS)
}

/// Whether a setting, a flag or a variable holds a credential. Outside a Secret, its name has to be clear.
pub fn is_credential(name: &str, text: &str) -> bool {
    let is_object_name = || {
        text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'/' | b'_'))
            && !(text.len() >= 20 && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    !text.is_empty()
        && match naming(name) {
            Naming::Credential => !is_placeholder(text),
            Naming::Secret => !is_placeholder(text) && !is_object_name() && !text.contains("{{"),
            Naming::Key | Naming::Nothing => false,
        }
}

/// Whether the entries of a map with this name say where credentials are kept, as `existingSecret` does.
pub fn names_directory(name: &str) -> bool {
    has_word(name, &DIRECTORIES) || name.to_lowercase().contains("fromsecret")
}

/// Whether a text is a switch, or tells a program where to find the credential.
pub fn is_placeholder(text: &str) -> bool {
    let text = text.trim();
    let is_switch = ["", "true", "false", "yes", "no", "on", "off", "none", "null", "nil"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    let is_wrapped = [("${", "}"), ("$(", ")"), ("$__", "}"), ("%{", "}"), ("<path:", ">"), ("%env(", ")%")]
        .iter()
        .any(|(start, end)| text.starts_with(start) && text.ends_with(end));
    let is_variable = text.strip_prefix('$').is_some_and(|name| {
        let is_upper = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let is_dotted = name.bytes().all(|byte| byte.is_ascii_alphabetic() || b".:-".contains(&byte));
        (is_upper && name.contains('_')) || (is_dotted && name.contains(['.', ':']))
    });
    let is_file = text.starts_with('/')
        && text.matches('/').count() > 1
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'/' | b'.' | b'-' | b'_'));
    is_switch || is_wrapped || is_variable || is_file
}

/// The password of the first URL in a text that has a login.
pub fn url_password(text: &str) -> Option<Range<usize>> {
    text.match_indices("://").find_map(|(at, _)| {
        let start = at + 3;
        let authority =
            text[start..].split(|end: char| end.is_whitespace() || "/?#\"'".contains(end)).next()?;
        let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
        let is_real = !is_placeholder(password) && !password.starts_with(['$', '{', '%', '<', '*']);
        let start = start + user.len() + 1;
        is_real.then_some(start..start + password.len())
    })
}

/// The values in a file, a command line or a connection string that are set under the name of a credential.
pub fn assigned_credentials(text: &str) -> Vec<Range<usize>> {
    let is_name_part = |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
    let mut places: Vec<Range<usize>> = Vec::new();
    for (at, _) in text.match_indices([':', '=']) {
        let before = text[..at].trim_end_matches([' ', '"', '\'']);
        let name = &before[before.trim_end_matches(is_name_part).len()..];
        if places.last().is_some_and(|last| at < last.end) || naming(name) < Naming::Secret {
            continue;
        }
        let rest = text[at + 1..].trim_start_matches(' ');
        let quote = rest.chars().next().filter(|first| ['"', '\''].contains(first));
        let rest = &rest[quote.map_or(0, char::len_utf8)..];
        // A setting that has a line to itself may have spaces in its value.
        let has_own_line = before[..before.len() - name.len()]
            .rsplit('\n')
            .next()
            .is_some_and(|lead| lead.trim().is_empty());
        let is_end = |next: char| match quote {
            Some(quote) => next == quote || next == '\n',
            None => next == '\n' || (next.is_whitespace() && !has_own_line),
        };
        let (start, value) = (text.len() - rest.len(), rest.split(is_end).next().unwrap_or_default());
        if is_credential(name, value) {
            places.push(start..start + value.len());
        }
    }
    places
}

/// Whether a text holds a private key, as it is or within base64.
pub fn holds_private_key(text: &str) -> bool {
    static ENCODED: LazyLock<[memmem::Finder<'static>; 3]> =
        LazyLock::new(|| base64_cores(b"PRIVATE KEY--").map(|core| memmem::Finder::new(&core).into_owned()));
    if text.len() < 60 {
        return false;
    }
    let decoded = |at: usize| decode_base64(text[base64_word(text, at..at)].as_bytes());
    let mut starts = ENCODED.iter().filter_map(|finder| finder.find(text.as_bytes()));
    holds_pem_key(text)
        || starts.any(|at| decoded(at).is_none_or(|bytes| holds_pem_key(&String::from_utf8_lossy(&bytes))))
}

/// The header alone also stands in scripts and examples, so a body must follow it.
fn holds_pem_key(text: &str) -> bool {
    static KEY: LazyLock<regex_lite::Regex> = LazyLock::new(|| {
        let headers = r"(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*(?:\s|\\[nr])+)*";
        regex_lite::Regex::new(&format!(
            r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr])*{headers}[A-Za-z0-9+/]{{40}}"
        ))
        .expect("a fixed pattern")
    });
    memmem::find(text.as_bytes(), b"PRIVATE KEY").is_some() && KEY.is_match(text)
}

pub fn is_base64_digit(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/'
}

/// Widens a part of a text to the run of base64 that it stands in, with the padding.
pub fn base64_word(text: &str, part: Range<usize>) -> Range<usize> {
    let bytes = text.as_bytes();
    let start =
        part.start - bytes[..part.start].iter().rev().take_while(|byte| is_base64_digit(**byte)).count();
    let end = part.end + bytes[part.end..].iter().take_while(|byte| is_base64_digit(**byte)).count();
    start..end + bytes[end..].iter().take_while(|byte| **byte == b'=').count()
}

/// What base64 makes of a text at each of its three alignments, less the digits that its neighbours change.
fn base64_cores(text: &[u8]) -> [String; 3] {
    [0, 1, 2].map(|shift: usize| {
        let encoded = BASE64_NOPAD.encode(&[&[0; 2][..shift], text].concat());
        encoded.get((shift * 4).div_ceil(3)..(shift + text.len()) * 4 / 3).unwrap_or_default().to_owned()
    })
}

/// A text as it stands in a URL, in JSON, in quoted YAML and in hex, and as it is.
pub fn plain_spellings(text: &str) -> Vec<String> {
    let json = serde_json::Value::from(text).to_string();
    let json = &json[1..json.len() - 1];
    let in_query: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
    let mut spellings = vec![
        text.to_owned(),
        json.to_owned(),
        json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e"),
        text.replace('\'', "''"),
        in_query.replace('*', "%2A").replace("%7E", "~"),
        in_query.replace('+', "%20"),
        HEXLOWER.encode(text.as_bytes()),
    ];
    spellings.sort();
    spellings.dedup();
    spellings
}

/// A text as it stands in base64, alone or among other text.
pub fn base64_spellings(text: &str) -> Vec<String> {
    let cores = base64_cores(text.as_bytes()).into_iter().filter(|core| core.len() >= SHORTEST_SEARCHED);
    cores.chain([BASE64.encode(text.as_bytes())]).collect()
}

/// Finds credentials in texts, in each of their spellings.
pub struct Search {
    spellings: aho_corasick::AhoCorasick,
    credentials: Vec<Credential>,
    /// For each spelling, the index of its credential and whether it is base64.
    sources: Vec<(usize, bool)>,
}

impl Search {
    /// `None` where no credential is long enough to be searched for.
    pub fn new(credentials: &[Credential]) -> Option<Self> {
        let (mut spellings, mut sources) = (Vec::new(), Vec::new());
        for (at, credential) in credentials.iter().enumerate() {
            let text = credential.text.trim();
            if text.len() < SHORTEST_SEARCHED || text == "password" {
                continue;
            }
            spellings.extend(plain_spellings(text));
            sources.resize(spellings.len(), (at, false));
            spellings.extend(base64_spellings(text));
            sources.resize(spellings.len(), (at, true));
        }
        if spellings.is_empty() {
            return None;
        }
        // The other kinds of automaton take longer to build than a release takes to search.
        let spellings = aho_corasick::AhoCorasick::builder()
            .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
            .match_kind(aho_corasick::MatchKind::LeftmostLongest)
            .build(spellings);
        Some(Self {
            spellings: spellings.expect("credentials hold less than 2 GiB"),
            credentials: credentials.to_vec(),
            sources,
        })
    }

    /// Each place where a credential stands, in order and without overlap.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &Credential)> {
        let mut places: Vec<(Range<usize>, &Credential)> = Vec::new();
        for found in self.spellings.find_iter(text) {
            let (at, is_base64) = self.sources[found.pattern().as_usize()];
            let place = if is_base64 { base64_word(text, found.range()) } else { found.range() };
            if is_part_of_word(text, &place) {
                continue;
            }
            match places.last_mut() {
                Some((last, _)) if place.start < last.end => last.end = last.end.max(place.end),
                _ => places.push((place, &self.credentials[at])),
            }
        }
        places
    }
}

/// Within a longer word, only a plain word can be a coincidence.
fn is_part_of_word(text: &str, part: &Range<usize>) -> bool {
    let bytes = text.as_bytes();
    let neighbours = [bytes[..part.start].last(), bytes.get(part.end)];
    bytes[part.clone()].iter().all(u8::is_ascii_lowercase)
        && neighbours.into_iter().flatten().any(u8::is_ascii_alphanumeric)
}

const STAND_IN_START: &str = "Y29uY2VhbGVk";
pub const STAND_IN_LENGTH: usize = 32;

/// What stands in for the credential at a place. It has only letters and digits, also once it is decoded.
pub fn stand_in(place: &str) -> String {
    use sha2::Digest;
    let letters: Vec<u8> = sha2::Sha256::digest(place)[..15].iter().map(|byte| b'a' + byte % 26).collect();
    format!("{STAND_IN_START}{}", BASE64.encode(&letters))
}

/// Where the stand-ins are in a text.
pub fn stand_ins(text: &str) -> impl Iterator<Item = Range<usize>> {
    let places =
        memmem::find_iter(text.as_bytes(), STAND_IN_START).map(|start| start..start + STAND_IN_LENGTH);
    places.filter(|place| text.get(place.clone()).is_some_and(|word| word.bytes().all(is_base64_digit)))
}

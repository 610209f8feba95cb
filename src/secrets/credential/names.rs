//! What the name of a value, a key or a variable says about its text.

use std::ops::Range;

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
    word_places(name).into_iter().map(|place| name[place].to_ascii_lowercase()).collect()
}

fn word_places(name: &str) -> Vec<Range<usize>> {
    let (bytes, mut places) = (name.as_bytes(), Vec::<Range<usize>>::new());
    for (at, byte) in bytes.iter().enumerate().filter(|(_, byte)| byte.is_ascii_alphabetic()) {
        let before = at.checked_sub(1).map_or(b' ', |before| bytes[before]);
        let ends_acronym = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        let is_hump = byte.is_ascii_uppercase() && (before.is_ascii_lowercase() || ends_acronym);
        match places.last_mut() {
            Some(word) if before.is_ascii_alphabetic() && !is_hump => word.end += 1,
            _ => places.push(at..at + 1),
        }
    }
    places
}

pub fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&word.as_str()))
}

fn naming(name: &str) -> Naming {
    let lower = name.to_ascii_lowercase();
    let mut words = Vec::from_iter(word_places(name).into_iter().map(|place| &lower[place]));
    while words.len() > 1 && words.pop_if(|word| FORMS.contains(word)).is_some() {}
    if words.len() > 1 && SWITCHES.contains(&words[0]) {
        return Naming::Nothing;
    }
    let (last, before) = (words.pop().unwrap_or_default(), words.pop().unwrap_or_default());
    let is_one_of = |noun: &str, kinds: &[&str]| {
        last.strip_suffix(noun)
            .is_some_and(|kind| kinds.contains(&if kind.is_empty() { before } else { kind }))
    };
    let is_password = PASSWORDS.iter().any(|word| last.ends_with(word))
        || matches!(last, "pass" | "pw" | "bindpw") && before != "proxy";
    if is_password
        || last.ends_with("token")
        || is_one_of("key", &KINDS_OF_KEY)
        || is_one_of("secret", &KINDS_OF_SECRET)
    {
        return Naming::Credential;
    }
    match last {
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

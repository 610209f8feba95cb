use std::sync::LazyLock;

use data_encoding::BASE64;
use serde_json::Value as Json;

use super::{Finding, Fix, Level, Role, Rule, Subject};
use crate::encoding::decode_base64;
use crate::manifest::{Fields, LAST_APPLIED, Object, SecretKey, child, leaves, names_credential};
use crate::secrets::delivery::Destination;
use crate::secrets::recipe::Class;

pub const RULE: Rule = Rule {
    id: "exposed-credential",
    level: Level::Error,
    role: Role::Render("found a credential in"),
    summary: "A private key or a withheld credential stands in another object",
    risk: "Withholding a Secret is of no use if its content is printed elsewhere, so the render is refused. \
        A credential is eight characters or more under a key that names a password, token or secret.",
    remedy: "Refer to the Secret.",
    before: "kind: Secret
metadata: {name: db}
stringData: {password: correct-horse}
---
kind: ConfigMap
metadata: {name: app}
data: {url: postgres://app:correct-horse@db}",
    after: "kind: ConfigMap
metadata: {name: app}
data: {url: postgres://app@db, passwordFile: /secrets/password}",
    check,
};

const SHORTEST: usize = 8;

/// Endings of keys that say where a credential is, or how it is used, and do not hold it.
const ABOUT_A_CREDENTIAL: [&str; 12] =
    ["name", "ref", "file", "path", "url", "uri", "endpoint", "type", "method", "namespace", "header", "id"];

/// The credential in a key, if it holds one that is the same on every run.
pub fn static_credential<'a>(key: &'a SecretKey<'_>) -> Option<&'a str> {
    let name = key.name.to_lowercase();
    let holds = key.class == Class::Static
        && names_credential(&name)
        && !ABOUT_A_CREDENTIAL.iter().any(|ending| name.ends_with(ending));
    str::from_utf8(&key.content).ok().map(str::trim).filter(|_| holds)
}

struct Credential {
    /// The Secret and the key that it is from.
    source: String,
    spellings: [String; 2],
}

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    if subject.policy.routes.destination != Destination::Git {
        return Vec::new();
    }
    let credentials = credentials(subject);
    let spellings = credentials.iter().flat_map(|credential| &credential.spellings);
    let finder = (!credentials.is_empty()).then(|| aho_corasick::AhoCorasick::new(spellings).ok()).flatten();
    let repeated = |text: &str| {
        let is_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
        let stands_alone = |found: &aho_corasick::Match| {
            // Within a longer word, only a plain word can be a coincidence.
            !text[found.range()].bytes().all(|byte| byte.is_ascii_lowercase())
                || !(is_word(text.as_bytes()[..found.start()].last())
                    || is_word(text.as_bytes().get(found.end())))
        };
        let found = finder.as_ref()?.find_overlapping_iter(text).find(stands_alone)?;
        Some(format!("repeats the content of {}", credentials[found.pattern().as_usize() / 2].source))
    };
    let fault = |text: &str| {
        let decoded = || String::from_utf8(decode_if_base64(text)?).ok();
        let direct = |text: &str| {
            holds_private_key(text).then(|| "holds a private key".to_owned()).or_else(|| repeated(text))
        };
        (text.len() >= SHORTEST).then(|| direct(text).or_else(|| direct(&decoded()?)))?
    };
    let mut findings = Vec::new();
    for withheld in subject.withheld.iter().filter(|_| subject.policy.routes.has_jobs()) {
        let labels = ["labels", "annotations"]
            .map(|field| withheld.secret.body["metadata"][field].entries().map(move |entry| (field, entry)));
        for (field, (key, value)) in labels.into_iter().flatten().filter(|(_, (key, _))| *key != LAST_APPLIED)
        {
            let pointer = child(&child("/metadata", field), key);
            findings.extend(
                fault(&value_text(value))
                    .map(|message| Finding::new(withheld.index, pointer, message).fixed_by(Fix::Refuse)),
            );
        }
    }
    for (index, object) in subject.printed() {
        let fields = leaves(&object.body, &|value| !value.is_null() && fault(&value_text(value)).is_some());
        let is_public = |pointer: &String| {
            let text = object.body.pointer(pointer).map_or("", Json::text);
            let is_hash =
                subject.release.digests.iter().any(|(hash, _)| text.len() >= 8 && hash.starts_with(text));
            is_hash
                || (pointer.ends_with("/caBundle") && !holds_private_key(text))
                || subject.policy.is_harmless(object, pointer)
        };
        let derived =
            object.looked_up.iter().filter(|pointer| !is_public(pointer) && !fields.contains(pointer));
        findings.extend(derived.map(|pointer| {
            Finding::new(index, pointer, "is made from a Secret that lookup returned").fixed_by(Fix::Refuse)
        }));
        let in_comment = if fields.is_empty() { unseen_text(object).and_then(&fault) } else { None };
        findings.extend(in_comment.map(|message| {
            Finding::new(index, "", message + ", in a comment or a key").fixed_by(Fix::Refuse)
        }));
        for pointer in fields.into_iter().filter(|pointer| {
            !subject.policy.is_harmless(object, pointer) && object.expr_at(pointer).is_none()
        }) {
            let message = object.body.pointer(&pointer).and_then(|value| fault(&value_text(value)));
            findings
                .extend(message.map(|message| Finding::new(index, pointer, message).fixed_by(Fix::Refuse)));
        }
    }
    findings
}

fn value_text(value: &Json) -> std::borrow::Cow<'_, str> {
    value.as_str().map_or_else(|| value.scalar().into(), Into::into)
}

/// The text of an object, for what stands in it outside its values. A CRD's is documentation.
fn unseen_text(object: &Object) -> Option<&str> {
    (!object.is("CustomResourceDefinition")).then_some(&object.text)
}

fn credentials(subject: &Subject<'_>) -> Vec<Credential> {
    let looked_up = subject
        .release
        .looked_up
        .iter()
        .filter(|(_, text)| text.trim().len() >= SHORTEST && !text.contains("BEGIN CERTIFICATE"));
    let credential = |(source, text): &(String, String)| Credential {
        source: source.clone(),
        spellings: [text.trim().to_owned(), BASE64.encode(text.as_bytes())],
    };
    let mut found: Vec<Credential> =
        looked_up.filter(|(_, text)| subject.release.named(text).next().is_none()).map(credential).collect();
    for withheld in &subject.withheld {
        for key in withheld.keys.iter().filter(|key| !subject.policy.routes.keeps(withheld.secret, key)) {
            // The name of a key or an object stands everywhere for other reasons.
            let is_name = |text: &str| {
                text == "password"
                    || withheld.keys.iter().any(|key| key.name == text)
                    || subject.release.named(text).next().is_some()
            };
            if let Some(text) = static_credential(key).filter(|text| text.len() >= SHORTEST && !is_name(text))
            {
                let spellings = [text.to_owned(), BASE64.encode(text.as_bytes())];
                found.push(Credential {
                    source: format!("the key {} of {}", key.name, withheld.secret),
                    spellings,
                });
            }
        }
    }
    found
}

fn decode_if_base64(text: &str) -> Option<Vec<u8>> {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(&byte);
    (text.len() >= 16 && text.bytes().all(is_base64)).then(|| decode_base64(text.as_bytes()))?
}

/// The header alone also stands in scripts and examples, so a body must follow it.
pub fn holds_private_key(text: &str) -> bool {
    static KEY: LazyLock<regex_lite::Regex> = LazyLock::new(|| {
        let headers = r"(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*(?:\s|\\[nr])+)*";
        regex_lite::Regex::new(&format!(
            r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr])*{headers}[A-Za-z0-9+/]{{40}}"
        ))
        .expect("a fixed pattern")
    });
    text.len() > 40 && text.contains("PRIVATE KEY") && KEY.is_match(text)
}

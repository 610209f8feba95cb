//! How the user names a key of a Secret, and a value that is taken from one.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::recipe::{Expr, Generator, Step};
use crate::source::MadeValue;

/// `SECRET/KEY`.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct KeyName {
    pub secret: String,
    pub key: String,
}

/// `PATH=SECRET/KEY`.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct SecretValue {
    pub path: String,
    pub from: KeyName,
}

/// As many letters and digits as a 32-byte key needs, and no mark that a URL or a shell would take for its own.
const GENERATED_LENGTH: i64 = 32;

/// The values that only the cluster will know. Of two for one path, the later counts.
pub fn made_values(generated: &[String], borrowed: &[SecretValue]) -> Vec<MadeValue> {
    let password = |path: &String| MadeValue {
        path: path.clone(),
        step: Step { generator: Generator::RandAlphaNum, arguments: vec![Expr::Int(GENERATED_LENGTH)] },
    };
    let read = |value: &SecretValue| MadeValue { path: value.path.clone(), step: value.from.read() };
    generated.iter().map(password).chain(borrowed.iter().map(read)).collect()
}

impl KeyName {
    /// The step of a recipe that reads it.
    pub fn read(&self) -> Step {
        let arguments = vec![Expr::Text(self.secret.clone()), Expr::Text(self.key.clone())];
        Step { generator: Generator::SecretKey, arguments }
    }
}

impl FromStr for KeyName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [secret, key] if !secret.is_empty() && !key.is_empty() => {
                Ok(Self { secret: secret.to_owned(), key: key.to_owned() })
            }
            _ => Err("expected SECRET/KEY"),
        }
    }
}

impl FromStr for SecretValue {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "expected PATH=SECRET/KEY, with a Secret in the release's namespace";
        let (path, from) = text.rsplit_once('=').filter(|(path, _)| !path.is_empty()).ok_or(FORM)?;
        let from: KeyName = from.parse().map_err(|_| FORM)?;
        let is_name = from.secret.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'));
        let is_key = from.key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        if is_name && is_key { Ok(Self { path: path.to_owned(), from }) } else { Err(FORM) }
    }
}

impl TryFrom<String> for KeyName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl TryFrom<String> for SecretValue {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

//! How the user names a key of a Secret, and a value that is taken from one.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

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

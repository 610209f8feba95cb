//! Files that SOPS encrypts: each value is sealed under one data key, and that key under each recipient's.

mod file;
mod identities;
mod object;
mod program;
mod value;
mod write;

use serde_json::Value as Json;

use file::{Encrypted, Format, Mac};
pub use object::{open_among, open_object};
pub use value::{is_ciphertext, mentions_ciphertext};
pub use write::Recipients;

use crate::error::{Error, Result};
use crate::manifest::Fields;
use crate::yaml;

/// The steps from a document's root to one value. The index in a list is a step too.
pub type ValuePath = Vec<String>;

/// What an encrypted file or object holds.
pub struct Opened {
    /// Where the source is locked, these have a placeholder of the same type and length for each value.
    pub documents: Vec<Json>,
    /// The texts and numbers that were encrypted.
    pub paths: Vec<ValuePath>,
    format: Format,
    /// The exact content of a file that SOPS took as a whole, which need not be text.
    whole: Option<Vec<u8>>,
    pub source: Source,
}

#[derive(Clone)]
pub struct Source {
    pub name: String,
    /// Why it could not be decrypted, where no key is at hand.
    pub locked: Option<Error>,
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// What a command does about a source that it has no key for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum WithoutKey {
    #[default]
    Stop,
    /// For output that nobody applies. A pull request has no key.
    UsePlaceholders,
}

/// What one render has read from encrypted sources.
#[derive(Default)]
pub struct Decrypted {
    pub without_key: WithoutKey,
    /// The paths in the user's values that are credentials for that reason.
    pub paths: Vec<ValuePath>,
    /// The names of the sources that placeholders stand in for.
    pub locked: Vec<String>,
}

impl Decrypted {
    /// Fails for a locked source, unless placeholders will do.
    pub fn admit(&mut self, source: &Source) -> Result<()> {
        let Some(error) = &source.locked else { return Ok(()) };
        if self.without_key == WithoutKey::Stop {
            return Err(error.clone());
        }
        if !self.locked.contains(&source.name) {
            self.locked.push(source.name.clone());
        }
        Ok(())
    }

    pub fn note(&self) -> Option<String> {
        let names = self.locked.join(", ");
        (!names.is_empty()).then(|| {
            format!("there is no key for {names}, so placeholders stand in for the encrypted values")
        })
    }
}

/// `None` for a file that is not encrypted.
pub fn open(bytes: &[u8], name: &str) -> Result<Option<Opened>> {
    Encrypted::parse(bytes, name).map(|file| file.open(Mac::Check)).transpose()
}

/// The text of the first age identity at hand.
pub fn first_identity() -> Option<&'static str> {
    identities::Identities::get().first.as_deref()
}

impl Opened {
    pub fn to_yaml(&self) -> String {
        self.documents.iter().map(yaml::write_json).collect::<Vec<_>>().join("---\n")
    }

    /// The file as it was before it was encrypted, less its comments and layout.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.whole.clone().unwrap_or_else(|| self.to_text().into_bytes())
    }

    fn to_text(&self) -> String {
        let first = self.documents.first().unwrap_or(&Json::Null);
        match self.format {
            Format::Yaml => self.to_yaml(),
            Format::Json => format!("{first:#}\n"),
            Format::Binary => first["data"].scalar(),
            Format::Dotenv => {
                let line = |(key, value): (&String, &Json)| {
                    format!("{key}={}\n", value.scalar().replace('\n', "\\n"))
                };
                first.entries().map(line).collect()
            }
        }
    }
}

/// The file that a URL of helm-secrets names, or else the text itself. A key that the URL names is not used.
pub fn without_scheme(text: &str) -> &str {
    let with_key = || {
        let (scheme, rest) = text.split_once("://")?;
        let imports_key =
            ["secrets+age-import", "secrets+gpg-import"].iter().any(|start| scheme.starts_with(start));
        Some(rest.split_once('?').filter(|_| imports_key)?.1)
    };
    text.strip_prefix("secrets://").or_else(with_key).unwrap_or(text)
}

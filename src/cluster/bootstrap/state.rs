//! The release's state Secret: its CAs, the values on their way to other Secrets, and which keys bootstrap wrote.

use std::collections::{BTreeMap, BTreeSet};

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use crate::encoding::{decode_base64, hex};
use crate::error::{Error, Result};
use crate::manifest::Fields;
use crate::secrets::recipe::{Expr, Recipe};

const LEDGER: &str = "ledger.json";
const VERSION: u32 = 1;

#[derive(Clone, Default, PartialEq)]
pub struct State {
    /// Outputs of steps, by the step's name and an ending for the part.
    pub outputs: BTreeMap<String, Vec<u8>>,
    pub ledger: Ledger,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// The steps whose outputs may not have reached their Secrets yet.
    pub pending: BTreeSet<String>,
    /// For each `namespace/secret/key`, the digests of the contents that are bootstrap's to change.
    pub written: BTreeMap<String, BTreeSet<String>>,
    /// The same for contents that are being replaced, such as an expiring certificate.
    pub replacing: BTreeMap<String, String>,
}

pub fn digest(content: &[u8]) -> String {
    hex(&Sha256::digest(content))
}

pub fn content(secret: &Json, key: &str) -> Option<Vec<u8>> {
    decode_base64(secret["data"][key].as_str()?.as_bytes())
}

impl State {
    pub fn parse(secret: &Json) -> Result<Self> {
        let ledger: Json =
            serde_json::from_slice(&content(secret, LEDGER).unwrap_or_default()).unwrap_or_default();
        let ledger = (ledger["version"] == VERSION).then(|| serde_json::from_value(ledger).ok()).flatten();
        let name = secret["metadata"]["name"].text();
        let ledger = ledger.ok_or_else(|| {
            Error::new(format!("Secret/{name} was written by a newer trueup, or by something else"))
        })?;
        let outputs = secret["data"].entries().filter(|(key, _)| *key != LEDGER);
        Ok(Self {
            outputs: outputs.filter_map(|(key, _)| Some((key.clone(), content(secret, key)?))).collect(),
            ledger,
        })
    }

    pub fn data(&self) -> Json {
        let mut ledger = serde_json::json!(self.ledger);
        ledger["version"] = VERSION.into();
        let outputs = self.outputs.iter().map(|(key, content)| (key.clone(), BASE64.encode(content)));
        outputs.chain([(LEDGER.to_owned(), BASE64.encode(ledger.to_string().as_bytes()))]).collect()
    }
}

/// A name for each step that outlasts edits to the chart: a CA goes by its subject, and others by the first key that uses them.
pub fn step_names(recipe: &Recipe) -> Vec<String> {
    let mut seen = BTreeMap::<String, usize>::new();
    let name = |(index, step): (usize, &crate::secrets::recipe::Step)| {
        let keys = recipe
            .secrets
            .iter()
            .flat_map(|secret| secret.keys.iter().map(move |(name, key)| (secret, name, key)));
        let users = keys.filter(|(.., key)| key.value.steps(&recipe.steps).contains(&index));
        let place = match step.arguments.first() {
            Some(Expr::Text(subject)) if step.generator.makes_authority() => subject.clone(),
            _ => users
                .map(|(secret, name, _)| format!("{}/{}/{name}", secret.namespace, secret.name))
                .min()
                .unwrap_or_default(),
        };
        let base = format!("{}-{}", step.generator, &digest(place.as_bytes())[..12]);
        let count = seen.entry(base.clone()).or_default();
        *count += 1;
        format!("{base}-{count}")
    };
    recipe.steps.iter().enumerate().map(name).collect()
}

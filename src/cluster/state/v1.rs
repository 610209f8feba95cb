//! Version 1 of the state, which kept digests in place of copies, and named each draw by its position.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{LEDGER, Ledger, State, Succession, content, digest};
use crate::encoding::decode_base64;
use crate::manifest::Fields;
use crate::pki::Pair;
use crate::secrets::recipe::{Expr, Part, Recipe};

/// What version 1 held that only a run with the chart can place. Each entry goes once a copy stands for it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inherited {
    /// For each `namespace/secret/key`, the digests of the contents that bootstrap wrote.
    pub written: BTreeMap<String, BTreeSet<String>>,
    /// The digests of contents that an interrupted run was replacing.
    pub replacing: BTreeMap<String, String>,
    /// The names of the outputs that may not have reached their Secrets.
    pub pending: BTreeSet<String>,
    /// Outputs of steps in base64, by the step's name and an ending for the part.
    #[serde(default)]
    pub outputs: BTreeMap<String, String>,
}

pub(super) fn migrate(secret: &Json, ledger: Json) -> Option<State> {
    let mut inherited: Inherited = serde_json::from_value(ledger).ok()?;
    // A ledger without a release goes to the first recipe that comes.
    let mut ledger = Ledger::new(Recipe::empty("", ""));
    let text = |key: String| String::from_utf8(content(secret, &key)?).ok();
    for (key, encoded) in secret["data"].entries().filter(|(key, _)| *key != LEDGER) {
        if let Some(step) = key.strip_suffix(".old.crt") {
            let new = text(format!("{step}.crt")).unwrap_or_default();
            ledger.successions.push(Succession { old: text(key.clone())?, new, awaits: None });
            continue;
        }
        let step = key.strip_suffix(".crt").or(key.strip_suffix(".key")).filter(|_| key.starts_with("genCA"));
        match step.and_then(|step| text(format!("{step}.crt")).zip(text(format!("{step}.key")))) {
            Some((certificate, private)) if key.ends_with(".crt") => {
                ledger.authorities.push(Pair { certificate, key: private })
            }
            Some(_) => {}
            None => {
                inherited.outputs.insert(key.clone(), encoded.scalar());
            }
        }
    }
    for (secret, _) in inherited.written.keys().filter_map(|id| id.rsplit_once('/')) {
        ledger.shells.insert(secret.to_owned(), Json::Null);
    }
    Some(State { ledgers: vec![ledger], inherited, ..State::default() })
}

impl Inherited {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty() && self.outputs.is_empty()
    }

    pub fn has_written(&self, id: &str, content: &[u8]) -> bool {
        self.written.get(id).is_some_and(|digests| digests.contains(&digest(content)))
    }

    /// The outputs that had the names which a recipe's steps would get: each with whether it was pending.
    pub fn outputs_by_position(&self, recipe: &Recipe) -> Vec<(Expr, Vec<u8>, bool)> {
        let mut found = Vec::new();
        if self.outputs.is_empty() {
            return found;
        }
        for (step, name) in step_names(recipe).iter().enumerate() {
            for (part, ending) in [(Part::Whole, ""), (Part::Certificate, ".crt"), (Part::Key, ".key")] {
                let stored = self.outputs.get(&format!("{name}{ending}"));
                if let Some(output) = stored.and_then(|encoded| decode_base64(encoded.as_bytes())) {
                    found.push((Expr::Output(step, part), output, self.pending.contains(name)));
                }
            }
        }
        found
    }
}

/// A CA went by its subject, and any other step by the first key that used it.
fn step_names(recipe: &Recipe) -> Vec<String> {
    let mut users = BTreeMap::<usize, BTreeSet<String>>::new();
    for (secret, name, key) in recipe.keys() {
        for step in key.value.steps(&recipe.steps) {
            users.entry(step).or_default().insert(format!("{}/{name}", secret.id()));
        }
    }
    let (mut seen, mut names) = (BTreeMap::<String, usize>::new(), Vec::new());
    for (index, step) in recipe.steps.iter().enumerate() {
        let place = match step.arguments.first() {
            Some(Expr::Text(subject)) if step.generator.makes_authority() => subject.clone(),
            _ => users.get(&index).and_then(BTreeSet::first).cloned().unwrap_or_default(),
        };
        let base = format!("{}-{}", step.generator, &digest(place.as_bytes())[..12]);
        let count = seen.entry(base.clone()).or_default();
        *count += 1;
        names.push(format!("{base}-{count}"));
    }
    names
}

//! Drops the old copies of a key, wherever the state has them.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::{Chosen, Installed};
use crate::cluster::api::{Address, Api};
use crate::cluster::state::{Ledger, SHORTEST_TELLING, State, Version, content};
use crate::encoding::decode_base64;
use crate::error::Result;
use crate::pki::{self, Certificate, Pair};

pub struct Forgetting {
    /// By namespace.
    states: BTreeMap<String, State>,
    /// What goes, without any content.
    pub lines: Vec<String>,
    /// The keys whose live values still hold what is forgotten.
    pub still_live: Vec<String>,
    /// Whether a replaced CA is to leave the caBundles.
    pub retires_authority: bool,
}

/// A value, and the passwords that were drawn for it.
fn parts_of(version: &Version) -> Vec<Vec<u8>> {
    let drawn = version.draws.iter().filter(|draw| !draw.generator.makes_certificate());
    let outputs = drawn.flat_map(|draw| draw.outputs()).map(|(_, output)| output);
    outputs.chain([version.content.clone()]).collect()
}

fn holds(version: &Version, leaked: &[Vec<u8>]) -> bool {
    let shows = |part: &Vec<u8>| {
        leaked
            .iter()
            .any(|leaked| part == leaked || (leaked.len() >= SHORTEST_TELLING && part.contains_str(leaked)))
    };
    parts_of(version).iter().any(shows)
}

impl Installed {
    pub fn forgetting(&self, api: &Api, key: &Chosen<'_>) -> Result<Forgetting> {
        let earlier = key.history.map(|history| history.earlier(&key.live)).unwrap_or_default();
        let in_use =
            key.history.and_then(|history| history.find(&key.live)).map(parts_of).unwrap_or_default();
        let mut leaked: Vec<Vec<u8>> = earlier.iter().flat_map(|version| parts_of(version)).collect();
        leaked.retain(|part| !in_use.contains(part));
        let mut forgetting = Forgetting {
            states: BTreeMap::new(),
            lines: Vec::new(),
            still_live: Vec::new(),
            retires_authority: false,
        };
        let mut certificates = Vec::new();
        for (namespace, stored) in &self.states {
            let mut state = stored.state.clone();
            for (secret, keys) in &mut state.history {
                let live = api.get(&Address::secret(namespace, secret))?.unwrap_or_default();
                for (name, history) in keys.iter_mut() {
                    let value = content(&live, name).unwrap_or_default();
                    let is_chosen =
                        (namespace, secret, name) == (&key.name.namespace, &key.name.secret, &key.name.key);
                    // The last value of another key that is gone is how that key comes back.
                    let last =
                        history.newest().map(|newest| newest.content.clone()).filter(|_| value.is_empty());
                    let stays = |version: &Version| {
                        version.content == value || Some(&version.content) == last.as_ref()
                    };
                    let count = history.forget(|version| {
                        if is_chosen {
                            version.content != value
                        } else {
                            !stays(version) && holds(version, &leaked)
                        }
                    });
                    if count > 0 {
                        forgetting.lines.push(format!(
                            "drop {count} old value{} of {secret}/{name}",
                            if count == 1 { "" } else { "s" }
                        ));
                    }
                    if !is_chosen && history.values().iter().any(|version| holds(version, &leaked)) {
                        forgetting.still_live.push(format!("{secret}/{name}"));
                    }
                    certificates.extend(
                        history.newest().into_iter().flat_map(|newest| pki::certificates(&newest.content)),
                    );
                }
                keys.retain(|_, history| !history.values().is_empty());
            }
            state.history.retain(|_, keys| !keys.is_empty());
            let is_leaked = |encoded: &String| {
                decode_base64(encoded.as_bytes()).is_some_and(|output| leaked.contains(&output))
            };
            state.inherited.outputs.retain(|_, encoded| !is_leaked(encoded));
            forgetting.states.insert(namespace.clone(), state);
        }
        if key.holding() == super::Holding::Certificate
            && let Some(home) = forgetting.states.get_mut(&self.namespace)
        {
            let (lines, retires) = forget_authorities(home.ledger_mut(&key.recipe), &certificates);
            forgetting.lines.extend(lines);
            forgetting.retires_authority = retires;
        }
        Ok(forgetting)
    }

    pub fn forget(&self, api: &Api, forgetting: &Forgetting) -> Result<()> {
        forgetting.states.iter().try_for_each(|(namespace, state)| self.store(api, namespace, state))
    }
}

/// Drops each CA that has been replaced. Returns what goes, and whether one is still in a caBundle.
fn forget_authorities(ledger: &mut Ledger, live: &[Certificate]) -> (Vec<String>, bool) {
    let is_in_use = |pair: &Pair| {
        let authority = pki::certificates(pair.certificate.as_bytes());
        authority.iter().any(|authority| live.iter().any(|certificate| certificate.is_signed_by(authority)))
    };
    let (mut lines, count) = (Vec::new(), ledger.authorities.len());
    ledger.authorities.retain(is_in_use);
    if ledger.authorities.len() < count {
        lines.push("drop the keys of the replaced CAs".to_owned());
    }
    // One that waits for a rollout leaves when that is done.
    let mut retires = false;
    for succession in ledger.successions.iter_mut().filter(|succession| succession.awaits.is_none()) {
        (succession.awaits, retires) = (Some(Default::default()), true);
    }
    if retires {
        lines.push("stop trusting the replaced CAs".to_owned());
    }
    (lines, retires)
}

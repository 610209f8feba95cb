//! The state Secret: the copies of a release's keys, and in its own namespace the ledgers too.

mod history;
mod ledger;
mod v1;

use std::collections::BTreeMap;
use std::io::{Read, Write};

use data_encoding::BASE64;
pub use history::{Author, DEPTH, History, Lineage, SHORTEST_TELLING, Version};
pub use ledger::{Ledger, Notice, Pending, Roll, Succession};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
pub use v1::Inherited;

use super::api::{Address, Api};
use super::marks;
use crate::encoding::{decode_base64, hex};
use crate::error::{Error, Result};
use crate::manifest::Fields;
use crate::secrets::recipe::{Recipe, state_name};

const VERSION: u32 = 2;
const LEDGER: &str = "ledger.json";
const COMPRESSED: &str = ".gz";
const COMPRESS_FROM: usize = 16 << 10;
/// What the API server lets a Secret hold, less some room for notices.
const CAPACITY: usize = (1 << 20) - (16 << 10);
/// Anyone who writes Secrets can edit the state, so what it unpacks to is bounded.
const MOST_UNPACKED: u64 = 64 << 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// Counts the runs that have recorded a value. It orders the copies, as clocks may differ.
    pub revision: u64,
    /// One for each source of the release.
    pub ledgers: Vec<Ledger>,
    /// For the Secrets of this namespace, by Secret and key.
    pub history: BTreeMap<String, BTreeMap<String, History>>,
    #[serde(skip_serializing_if = "Inherited::is_empty")]
    pub inherited: Inherited,
}

/// The state of a release in one namespace, as it was read.
#[derive(Clone)]
pub struct Stored {
    pub address: Address,
    /// `None` where it does not exist.
    pub secret: Option<Json>,
    pub state: State,
}

pub fn digest(content: &[u8]) -> String {
    hex(&Sha256::digest(content))
}

pub fn content(secret: &Json, key: &str) -> Option<Vec<u8>> {
    decode_base64(secret["data"][key].as_str()?.as_bytes())
}

impl Stored {
    /// The state that the release `name` of the namespace `home` has in `namespace`.
    pub fn read(api: &Api, name: &str, home: &str, namespace: &str) -> Result<Self> {
        let address = Address::secret(namespace, &state_name(name, home, namespace));
        Self::new(api.get(&address)?, address)
    }

    pub fn new(secret: Option<Json>, address: Address) -> Result<Self> {
        let state = secret.as_ref().map(State::parse).transpose()?.unwrap_or_default();
        Ok(Self { address, secret, state })
    }

    /// The Secret that holds a new state, to be stored only if nobody has written since this one was read.
    pub fn with(&self, state: &State) -> Json {
        let metadata = json!({ "name": self.address.name, "labels": { marks::MANAGED_BY: "trueup" } });
        let blank = || json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata });
        let mut body = self.secret.clone().unwrap_or_else(blank);
        body["data"] = state.data().into_iter().map(|(key, bytes)| (key, BASE64.encode(&bytes))).collect();
        marks::protect(&mut body);
        body
    }
}

fn pack(name: String, bytes: &[u8]) -> (String, Vec<u8>) {
    if bytes.len() < COMPRESS_FROM {
        return (name, bytes.to_vec());
    }
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    let packed = encoder.write_all(bytes).and_then(|()| encoder.finish());
    (name + COMPRESSED, packed.expect("a write to memory does not fail"))
}

/// The content of a key, which may be compressed. `room` is how many more bytes the whole state may unpack to.
fn unpack(secret: &Json, name: &str, room: &mut u64) -> Option<Vec<u8>> {
    let bytes = match content(secret, name) {
        Some(plain) => plain,
        None => {
            let (packed, mut bytes) = (content(secret, &format!("{name}{COMPRESSED}"))?, Vec::new());
            flate2::read::GzDecoder::new(&packed[..]).take(*room + 1).read_to_end(&mut bytes).ok()?;
            bytes
        }
    };
    *room = room.checked_sub(bytes.len() as u64)?;
    Some(bytes)
}

impl State {
    pub fn parse(secret: &Json) -> Result<Self> {
        Self::try_parse(secret).ok_or_else(|| {
            let name = secret["metadata"]["name"].text();
            Error::new(format!("Secret/{name} was written by a newer trueup, or by something else"))
        })
    }

    fn try_parse(secret: &Json) -> Option<Self> {
        let mut room = MOST_UNPACKED;
        let ledger: Json = serde_json::from_slice(&unpack(secret, LEDGER, &mut room)?).ok()?;
        if ledger["version"] == 1 {
            return v1::migrate(secret, ledger);
        }
        if ledger["version"] != VERSION {
            return None;
        }
        let mut state: Self = serde_json::from_value(ledger).ok()?;
        for version in state.versions_mut().filter(|version| !version.stored_in.is_empty()) {
            version.content = unpack(secret, &std::mem::take(&mut version.stored_in), &mut room)?;
        }
        state.ledgers.iter().all(|ledger| ledger.recipe.is_sound()).then_some(state)
    }

    fn versions_mut(&mut self) -> impl Iterator<Item = &mut Version> {
        let histories = self.history.values_mut().flat_map(BTreeMap::values_mut);
        let pending = self.ledgers.iter_mut().flat_map(|ledger| ledger.pending.values_mut());
        histories.flat_map(|history| &mut history.0).chain(pending.map(|pending| &mut pending.version))
    }

    /// The Secret's keys. Each value is stored once, under a name that tells nothing about it.
    pub fn data(&self) -> BTreeMap<String, Vec<u8>> {
        let (mut state, mut numbers) = (self.clone(), BTreeMap::<Vec<u8>, usize>::new());
        for version in state.versions_mut().filter(|version| !version.content.is_empty()) {
            let next = numbers.len() + 1;
            let number = numbers.entry(std::mem::take(&mut version.content)).or_insert(next);
            version.stored_in = format!("value-{number}");
        }
        let mut ledger = json!(state);
        ledger["version"] = VERSION.into();
        let values = numbers.iter().map(|(bytes, number)| pack(format!("value-{number}"), bytes));
        values.chain([pack(LEDGER.to_owned(), ledger.to_string().as_bytes())]).collect()
    }

    /// Drops the oldest copies of the largest keys until the state fits into a Secret, but never a key's previous
    /// value. Returns each `SECRET/KEY` that lost a copy, or `None` if it still does not fit.
    pub fn make_fit(&mut self) -> Option<Vec<String>> {
        let mut shortened = Vec::new();
        while self.data().values().map(Vec::len).sum::<usize>() > CAPACITY {
            let keys = self.history.iter_mut().flat_map(|(secret, keys)| {
                keys.iter_mut().map(move |(key, history)| (format!("{secret}/{key}"), history))
            });
            let spare = keys.filter(|(_, history)| history.values().len() > 2);
            let (label, history) = spare.max_by_key(|(_, history)| history.size())?;
            history.drop_oldest();
            if !shortened.contains(&label) {
                shortened.push(label);
            }
        }
        Some(shortened)
    }

    pub fn history_of(&self, secret: &str, key: &str) -> Option<&History> {
        self.history.get(secret)?.get(key)
    }

    /// Where a recipe's ledger is. A source that has changed its name is known by its Secrets.
    pub fn ledger_index(&self, recipe: &Recipe) -> Option<usize> {
        let rank = |ledger: &Ledger| {
            let old = &ledger.recipe;
            let is_same_chart =
                old.chart().is_empty() || recipe.chart().is_empty() || old.chart() == recipe.chart();
            let shares_secret = recipe.secrets.iter().any(|secret| ledger.shells.contains_key(&secret.id()));
            (is_same_chart && shares_secret, old.source == recipe.source, old.release.is_empty())
        };
        let best = (0..self.ledgers.len()).max_by_key(|index| rank(&self.ledgers[*index]))?;
        (rank(&self.ledgers[best]) != (false, false, false)).then_some(best)
    }

    /// A recipe's ledger, which is begun if there is none.
    pub fn ledger_mut(&mut self, recipe: &Recipe) -> &mut Ledger {
        let index = self.ledger_index(recipe).unwrap_or_else(|| {
            let blank =
                Recipe { source: recipe.source.clone(), ..Recipe::empty(&recipe.release, &recipe.namespace) };
            self.ledgers.push(Ledger::new(blank));
            self.ledgers.len() - 1
        });
        &mut self.ledgers[index]
    }
}

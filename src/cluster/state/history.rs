//! The values that one key has had.

use serde::{Deserialize, Serialize};

use crate::secrets::recipe::Draw;

/// How many values are kept besides the current one.
pub const DEPTH: usize = 5;
/// A shorter value may stand in another text by chance.
pub const SHORTEST_TELLING: usize = 6;
/// A key that goes back and forth between a few values has more entries than values.
const MOST_ENTRIES: usize = 20;

/// A value that a key has or had. An empty one records that the key was emptied or removed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    #[serde(skip)]
    pub content: Vec<u8>,
    /// The key of the state Secret that holds the content. It is set only in the stored form.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) stored_in: String,
    pub origin: Lineage,
    pub writer: Author,
    /// When it was written or first seen, in seconds since 1970.
    pub since: i64,
    pub revision: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub draws: Vec<Draw>,
}

/// Where a value came from.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lineage {
    Given,
    /// Wholly or in part.
    Generated,
    ChartDefault,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Author {
    Job,
    Bootstrap,
    Renew,
    Rotate,
    Restore,
    /// It was there, and is what the chart gives or could have made.
    Adopted,
    /// A trueup that kept no copies.
    EarlierTrueup,
    /// Anyone else, so it is not bootstrap's to change.
    Other,
}

impl Version {
    pub fn new(content: Vec<u8>, origin: Lineage, writer: Author, revision: u64) -> Self {
        let since = jiff::Timestamp::now().as_second();
        Self { content, stored_in: String::new(), origin, writer, since, revision, draws: Vec::new() }
    }

    pub fn is_ours(&self) -> bool {
        self.writer != Author::Other
    }
}

/// From the oldest to the newest.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History(pub(super) Vec<Version>);

impl History {
    pub fn newest(&self) -> Option<&Version> {
        self.0.last()
    }

    /// Each value once, from the newest to the oldest.
    pub fn values(&self) -> Vec<&Version> {
        let mut values = Vec::<&Version>::new();
        for version in self.0.iter().rev().filter(|version| !version.content.is_empty()) {
            if values.iter().all(|newer| newer.content != version.content) {
                values.push(version);
            }
        }
        values
    }

    /// What `restore` offers for a key that holds `live` now, from the newest to the oldest.
    pub fn earlier(&self, live: &[u8]) -> Vec<&Version> {
        self.values().into_iter().filter(|version| version.content != live).collect()
    }

    pub fn find(&self, content: &[u8]) -> Option<&Version> {
        self.0.iter().rfind(|version| version.content == content)
    }

    /// The revision that replaced a version.
    pub fn end_of(&self, version: &Version) -> Option<u64> {
        let at = self.0.iter().rposition(|other| other.content == version.content)?;
        Some(self.0.get(at + 1)?.revision)
    }

    /// What the key held just before a revision.
    pub fn before(&self, revision: u64) -> Option<&Version> {
        self.0.iter().rfind(|version| version.revision < revision)
    }

    /// Makes a version the newest. If the newest has the same content, only what is known about it changes.
    pub fn record(&mut self, version: Version) {
        match self.0.last_mut() {
            Some(newest) if newest.content == version.content => *newest = version,
            None if version.content.is_empty() => {}
            _ => self.0.push(version),
        }
        while self.values().len() > DEPTH + 1 {
            self.drop_oldest();
        }
        if self.0.len() > MOST_ENTRIES {
            let recurs =
                |at: &usize| self.0[at + 1..].iter().any(|later| later.content == self.0[*at].content);
            if let Some(at) = (0..self.0.len()).find(recurs) {
                self.0.remove(at);
            }
        }
    }

    pub(super) fn drop_oldest(&mut self) {
        if let Some(oldest) = self.values().last().map(|version| version.content.clone()) {
            self.0.retain(|version| version.content != oldest);
        }
    }

    /// Drops the values that pass a test, and returns how many they were.
    pub fn forget(&mut self, goes: impl Fn(&Version) -> bool) -> usize {
        let before = self.values().len();
        self.0.retain(|version| version.content.is_empty() || !goes(version));
        before - self.values().len()
    }

    pub(super) fn size(&self) -> usize {
        self.values().iter().map(|version| version.content.len()).sum()
    }
}

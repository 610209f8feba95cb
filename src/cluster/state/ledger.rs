//! What bootstrap knows of one source of a release.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::Version;
use crate::pki::Pair;
use crate::secrets::recipe::{ObjectName, Recipe};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// The last one that was followed, without its given values.
    pub recipe: Recipe,
    /// Each Secret that bootstrap has delivered, by `namespace/name`, without its data.
    pub shells: BTreeMap<String, Json>,
    /// The claims that the release has ever had.
    pub claims: BTreeSet<ObjectName>,
    /// The CAs that bootstrap has made, from the oldest to the newest.
    pub authorities: Vec<Pair>,
    pub successions: Vec<Succession>,
    /// The values that may not have reached their keys yet, by `namespace/secret/key`.
    pub pending: BTreeMap<String, Pending>,
    /// The workloads that have yet to be told of those values.
    pub rolls: BTreeSet<Roll>,
    pub notices: Vec<Notice>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    /// The digest of the content that it is to replace.
    pub replaces: String,
    pub version: Version,
}

/// A restart of a workload's pods.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Roll {
    pub workload: ObjectName,
    /// The name of a Secret that changed.
    pub secret: String,
    /// What goes into the pod template. Every run that repeats the roll writes the same.
    pub token: String,
}

/// A CA that is trusted beside the one that replaced it. Both are PEM.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Succession {
    pub old: String,
    pub new: String,
    /// Once these are done, no pod serves a certificate of the old CA. `None` where that cannot be told.
    pub awaits: Option<BTreeSet<Roll>>,
}

/// What a run kept although it differs from the release, or could not do.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// The `namespace/name` of the Secret that it is about, if any.
    pub secret: Option<String>,
    pub text: String,
    pub needs_person: bool,
}

impl Notice {
    pub fn general(text: String) -> Self {
        Self { secret: None, text, needs_person: true }
    }
}

impl Ledger {
    pub fn new(recipe: Recipe) -> Self {
        Self {
            recipe,
            shells: BTreeMap::new(),
            claims: BTreeSet::new(),
            authorities: Vec::new(),
            successions: Vec::new(),
            pending: BTreeMap::new(),
            rolls: BTreeSet::new(),
            notices: Vec::new(),
        }
    }

    /// The namespace and name of each Secret that bootstrap has delivered, and its shell.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, &str, &Json)> {
        self.shells.iter().filter_map(|(id, shell)| {
            let (namespace, name) = id.split_once('/')?;
            Some((namespace, name, shell))
        })
    }
}

//! The workloads that get new pods under Helm when a Secret changes.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use data_encoding::BASE64;
use foldhash::HashMap;

use super::{Fields, Object, Pod, Release, child};

/// Charts cut a checksum down to fit a label or a name, but not to less than this.
const SHORTEST_CHECKSUM: usize = 6;

/// A workload that rolls when a Secret changes, each by its position in the release.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tie {
    pub workload: usize,
    pub secret: usize,
}

/// The hashes that the templates took, with their inputs.
pub struct Hashes<'a>(HashMap<&'a str, &'a [u8]>);

impl<'a> Hashes<'a> {
    pub fn new(digests: &'a [(String, crate::gotemplate::Str)]) -> Self {
        Self(
            digests
                .iter()
                .filter_map(|(hash, input)| Some((hash.get(..SHORTEST_CHECKSUM)?, &**input)))
                .collect(),
        )
    }

    /// The input of each hash that a text shows, whole or cut short.
    pub fn inputs(&self, text: &str) -> Vec<&'a [u8]> {
        let runs = text.split(|character: char| !character.is_ascii_hexdigit());
        runs.filter_map(|run| self.0.get(run.get(..SHORTEST_CHECKSUM)?).copied()).collect()
    }
}

impl Release {
    /// A workload is tied to a Secret by a checksum, by an annotation that changes on each run, by a credential that
    /// was moved out of it, or by the hash that Kustomize would put into the Secret's name.
    pub fn ties(&self) -> Vec<Tie> {
        let (hashes, mut ties) = (Hashes::new(&self.digests), BTreeSet::new());
        for (workload, object, pod) in self.workloads().filter(|(_, object, _)| !object.runs_once()) {
            let find = |name: &str| self.find("Secret", self.namespace_of(object), name);
            let triggers = Triggers::of(object, pod, &hashes, self);
            let used = pod.references().into_iter().filter(|reference| reference.kind == "Secret");
            for (secret, content) in used.filter_map(|reference| find(reference.name)) {
                if content.moved_from.is_some()
                    || self.steady_secrets.iter().any(|name| name == content.name())
                    || triggers.follow_all
                    || self.is_hashed(content, &triggers.hashed)
                {
                    ties.insert(Tie { workload, secret });
                }
            }
            // The pods may also read a Secret through the API.
            for input in triggers.hashed.iter().filter(|input| input.contains_str("kind: Secret")) {
                let names = input.lines().filter_map(|line| line.strip_prefix(b"  name: ")?.to_str().ok());
                let secrets = names.filter_map(|name| find(name.trim().trim_matches(['"', '\''])));
                ties.extend(secrets.map(|(secret, _)| Tie { workload, secret }));
            }
        }
        ties.into_iter().collect()
    }

    fn is_hashed(&self, secret: &Object, inputs: &[&[u8]]) -> bool {
        let holds = |text: &[u8]| inputs.iter().any(|input| input.contains_str(text));
        !inputs.is_empty()
            && self
                .keys_of(secret)
                .iter()
                .filter(|key| key.content.len() >= 4)
                .any(|key| holds(key.content.trim_ascii()) || holds(BASE64.encode(&key.content).as_bytes()))
    }
}

/// What a pod template changes with.
struct Triggers<'a> {
    /// The inputs of its checksums.
    hashed: Vec<&'a [u8]>,
    /// It changes on each run, or has a checksum whose input is not known.
    follow_all: bool,
}

impl<'a> Triggers<'a> {
    fn of(workload: &Object, pod: Pod<'_>, hashes: &Hashes<'a>, release: &Release) -> Self {
        let mut triggers = Self { hashed: Vec::new(), follow_all: false };
        for map in ["annotations", "labels"].map(|map| pod.metadata_pointer(map)) {
            for (key, shown) in workload.body.pointer(&map).into_iter().flat_map(Fields::entries) {
                let pointer = child(&map, key);
                let given = workload.given_at(&pointer);
                let inputs = hashes.inputs(given.map_or(shown, |field| &field.real).text());
                let is_opaque = !release.is_templated && is_secret_checksum(key, shown.text());
                let varies = workload.expr_at(&pointer).is_some() || given.is_some();
                triggers.follow_all |= inputs.is_empty() && (varies || is_opaque);
                triggers.hashed.extend(inputs);
            }
        }
        // A checksum may be taken over other checksums.
        let inner = triggers.hashed.iter().flat_map(|input| hashes.inputs(&input.to_str_lossy()));
        triggers.hashed.extend(Vec::from_iter(inner));
        triggers
    }
}

/// Whether an annotation of a stream looks like a checksum over a Secret. What it was taken of cannot be seen.
pub fn is_secret_checksum(key: &str, text: &str) -> bool {
    use crate::secrets::credential::{has_word, mentions_credential, names_trigger};
    text.len() >= 16
        && text.bytes().all(|byte| byte.is_ascii_hexdigit())
        && names_trigger(key)
        && (mentions_credential(key) || has_word(key, &["auth", "credentials", "creds"]))
}

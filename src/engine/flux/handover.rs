//! The top of the output folder, which the user's own Kustomization applies.
//!
//! That Kustomization may have applied the release itself until now, and prunes whatever it no longer lists before a
//! stage can claim it. So it goes on listing each object, in a form that Flux passes over.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::{APPLY_POLICY, listing};
use crate::manifest::{Identity, Object};
use crate::output::Files;
use crate::yaml::write_json;

pub const HANDOVER_FILE: &str = "handover.yaml";
const HEAD: &str =
    "# Keeps the Kustomization that applies this folder from pruning what it once applied itself.
# Flux never applies these. Nothing else may.
apiVersion: v1
kind: List
items:
";

#[derive(Default)]
pub struct Handover {
    stubs: BTreeSet<String>,
    /// The files of the stages that the top lists too, by the object that each holds.
    shared: BTreeMap<Identity, String>,
}

/// Flux waits until such an object exists before it applies any other kind, even if it is told to ignore it.
fn is_awaited(identity: &Identity) -> bool {
    ["CustomResourceDefinition", "Namespace", "ClusterRole"].contains(&identity.kind.as_str())
        || identity.kind.ends_with("Class")
}

/// A custom class may need its controller, so it can be neither made early nor waited for.
pub fn can_hand_over(identity: &Identity) -> bool {
    !is_awaited(identity) || crate::manifest::is_built_in(&identity.group) && identity.kind != "GatewayClass"
}

impl Handover {
    pub fn add(&mut self, identity: &Identity, object: &Object, path: String) {
        if !can_hand_over(identity) {
            return;
        }
        if is_awaited(identity) {
            self.shared.insert(identity.clone(), path);
        } else {
            self.add_stub(identity, object.api_version());
        }
    }

    pub fn add_stub(&mut self, identity: &Identity, api_version: &str) {
        let mut metadata = json!({ "name": identity.name, "annotations": { APPLY_POLICY: "Ignore" } });
        if !identity.namespace.is_empty() {
            metadata["namespace"] = identity.namespace.as_str().into();
        }
        let stub = json!({ "apiVersion": api_version, "kind": identity.kind, "metadata": metadata });
        self.stubs.insert(format!("- {stub}\n"));
    }

    pub fn files(self) -> Files {
        let mut files = Files::new();
        let mut resources = vec!["stages.yaml".to_owned()];
        if !self.stubs.is_empty() {
            resources.push(HANDOVER_FILE.to_owned());
            files.insert(
                HANDOVER_FILE.to_owned(),
                self.stubs.iter().fold(HEAD.to_owned(), |text, stub| text + stub),
            );
        }
        let kinds: BTreeSet<&str> = self.shared.keys().map(|identity| identity.kind.as_str()).collect();
        let mut top = listing(resources.iter().chain(self.shared.values()));
        if !kinds.is_empty() {
            top["patches"] = json!([only_create(&Vec::from_iter(kinds).join("|"))]);
        }
        files.insert("kustomization.yaml".to_owned(), write_json(&top));
        files
    }
}

/// A patch by which the top creates an object that is missing, and leaves all else to its stage.
fn only_create(kinds: &str) -> Json {
    let annotations =
        json!({ APPLY_POLICY: "IfNotPresent", "kustomize.toolkit.fluxcd.io/substitute": "disabled" });
    let patch = json!({ "apiVersion": "v1", "kind": "Any", "metadata": { "name": "any", "annotations": annotations } });
    json!({ "target": { "kind": format!("({kinds})") }, "patch": write_json(&patch) })
}

//! The manifests that Helm hands a post-renderer, and Kustomize a function.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value as Json;

use super::{parse_manifests, text};
use crate::error::{Doing, Result};
use crate::manifest::{Fields, Object};
use crate::yaml;

/// Helm 4 marks each manifest that it hands over.
const FILE_NAME_MARK: &str = "postrenderer.helm.sh/postrender-filename";

#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Helm3,
    Helm4,
    Kustomize,
}

pub struct Handover {
    pub sender: Sender,
    pub objects: Vec<Object>,
    /// The `spec` of a Kustomize function's configuration.
    pub function_spec: Json,
}

impl Handover {
    pub fn from_standard_input() -> Result<Self> {
        let input = text::read_bytes(Path::new("-"))?;
        let mut objects = parse_manifests(text::as_text(&input, "<stdin>")?, "<stdin>")?;
        let Some(list) = objects.first().and_then(resource_list_text) else {
            let sender = if objects.iter().any(is_marked) { Sender::Helm4 } else { Sender::Helm3 };
            return Ok(Self { sender, objects, function_spec: Json::Null });
        };
        let list = yaml::Reader::new(list)
            .hollowing("items")
            .next_document()
            .doing("cannot read the ResourceList")?;
        let function_spec =
            list.map(|list| list.root.into_json()["functionConfig"]["spec"].take()).unwrap_or_default();
        objects.retain(|object| object.kind() != "ResourceList");
        Ok(Self { sender: Sender::Kustomize, objects, function_spec })
    }

    /// The release's name, which no sender passes, where all objects that tell agree on it.
    pub fn evident_name(&self) -> Option<String> {
        self.agreed(|object| &object.labels()["app.kubernetes.io/instance"])
    }

    /// The release's namespace, which no sender passes either, where the objects show it.
    pub fn evident_namespace(&self) -> Option<String> {
        let is_unplaced = |object: &&Object| object.body["metadata"]["namespace"].text().is_empty();
        let unplaced: BTreeSet<(&str, &str)> = self
            .objects
            .iter()
            .filter(|object| is_unplaced(object) && object.is_built_in())
            .map(|object| (object.kind(), object.name()))
            .collect();
        // An object that names no namespace is in the release's, so a reference to it spells that out.
        let mut spelled = BTreeSet::new();
        for object in &self.objects {
            let clients = object.clients();
            let services = clients.iter().map(|client| ("Service", &client.config["service"]));
            let accounts =
                object.body["subjects"].items().iter().map(|subject| (subject["kind"].text(), subject));
            for (kind, reference) in services.chain(accounts) {
                if reference["name"].as_str().is_some_and(|name| unplaced.contains(&(kind, name))) {
                    spelled.extend(reference["namespace"].as_str());
                }
            }
        }
        if spelled.len() == 1 {
            return spelled.first().map(ToString::to_string);
        }
        // Where other objects go says nothing of a Secret that names no namespace.
        if self.objects.iter().filter(is_unplaced).any(Object::is_secret) {
            return None;
        }
        self.agreed(|object| &object.body["metadata"]["namespace"])
    }

    fn agreed(&self, field: fn(&Object) -> &Json) -> Option<String> {
        let told: BTreeSet<&str> = self.objects.iter().filter_map(|object| field(object).as_str()).collect();
        if told.len() == 1 { told.first().map(ToString::to_string) } else { None }
    }
}

fn resource_list_text(first: &Object) -> Option<&str> {
    let (kind, text) = match &first.list {
        Some(list) => (list.kind.as_str(), &list.text),
        None => (first.kind(), &first.text),
    };
    (kind == "ResourceList").then_some(text)
}

fn is_marked(object: &Object) -> bool {
    object.annotations().get(FILE_NAME_MARK).is_some()
        || object.list.as_ref().is_some_and(|list| list.text.contains(FILE_NAME_MARK))
}

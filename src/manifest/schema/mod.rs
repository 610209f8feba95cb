//! Checks objects against their schemas, offline. It finds nothing that the API server would accept.

mod shape;

use std::borrow::Cow;

use foldhash::HashMap;
use serde_json::Value as Json;
pub use shape::Lifetime;
use shape::Shape;

use super::{Fields, Object, Release, child};
use crate::error::suggest;

const MOST_PER_OBJECT: usize = 50;

pub struct Schemas<'a> {
    release: &'a Release,
    definitions: &'a [Object],
    kube_minor: u32,
    /// The CRDs that have been read whole, by name.
    read: HashMap<&'a str, Cow<'a, Json>>,
}

impl<'a> Schemas<'a> {
    /// `definitions` are CRDs from outside the release.
    pub fn new(release: &'a Release, definitions: &'a [Object], kube_minor: u32) -> Self {
        Self { release, definitions, kube_minor, read: HashMap::default() }
    }

    /// The pointer of each fault, and what it is. No value is quoted.
    pub fn faults(&mut self, object: &Object) -> Vec<(String, String)> {
        let mut walk =
            Walk { kube_minor: self.kube_minor, checks_values: true, steps: Vec::new(), faults: Vec::new() };
        let only = |pointer: &str, message: String| vec![(pointer.to_owned(), message)];
        let metadata = &object.body["metadata"];
        if let Some(field) = ["apiVersion", "kind"].into_iter().find(|field| object.body[field].is_null()) {
            return only("", format!("has no {field}"));
        }
        if metadata["name"].scalar().is_empty()
            && metadata["generateName"].is_null()
            && !object.kind().ends_with("List")
        {
            return only("/metadata", "has no name".to_owned());
        }
        let own = self.release.definition_of(object).map(|(_, definition)| definition);
        if let Some(shape) = Shape::of_kind(object.api_version(), object.kind()) {
            let since = Lifetime::of_kind(object.api_version(), object.kind()).since;
            if since > self.kube_minor {
                let version = object.api_version();
                return only(
                    "/apiVersion",
                    format!("uses {version}, which has this kind from Kubernetes 1.{since}"),
                );
            }
            walk.object(&object.body, shape);
            if object.is_secret() {
                // Content that is indented wrongly reads as fields.
                let guesses = walk
                    .faults
                    .iter_mut()
                    .filter(|(_, message)| message.contains("unknown field") && !message.ends_with('?'));
                guesses.for_each(|fault| *fault = (String::new(), "has an unknown field".to_owned()));
            }
        } else if let Some(definition) =
            own.or_else(|| self.definitions.iter().find(|definition| definition.defines(object)))
        {
            let whole =
                self.read.entry(definition.name()).or_insert_with(|| definition.whole().unwrap_or_default());
            let versions = whole["spec"]["versions"].items();
            let Some(version) = versions
                .iter()
                .find(|version| version["name"] == object.version() && version["served"] != false)
            else {
                if versions.is_empty() {
                    return Vec::new();
                }
                return only("/apiVersion", format!("has a version that {definition} does not serve"));
            };
            // A mutating webhook may yet fill in or correct a value.
            let mut mutators = self
                .release
                .of_kind("MutatingWebhookConfiguration")
                .flat_map(|(_, configuration)| configuration.clients());
            walk.checks_values = !mutators.any(|client| self.release.intercepts(client.webhook, object));
            walk.object(&object.body, Shape::Custom(&version["schema"]["openAPIV3Schema"]));
        } else if let hint = suggest(object.kind(), shape::kinds_in(object.api_version()))
            && !hint.is_empty()
            && object.version() == "v1"
            && !object.kind().ends_with("List")
        {
            return only("/kind", format!("is of no kind in {}{hint}", object.api_version()));
        }
        walk.faults
    }
}

struct Walk<'a> {
    kube_minor: u32,
    /// Whether to check a custom resource's required fields and allowed values too.
    checks_values: bool,
    steps: Vec<Cow<'a, str>>,
    faults: Vec<(String, String)>,
}

impl<'a> Walk<'a> {
    fn fault(&mut self, message: impl FnOnce(&str) -> String) {
        if self.faults.len() < MOST_PER_OBJECT {
            let pointer = self.steps.iter().fold(String::new(), |pointer, step| child(&pointer, step));
            self.faults.push((pointer, message(&self.steps.join("."))));
        }
    }

    fn object(&mut self, body: &'a Json, shape: Shape<'_>) {
        for (key, value) in body.entries() {
            self.steps.push(key.into());
            match key.as_str() {
                // The server drops a new object's status.
                "apiVersion" | "kind" | "status" => {}
                "metadata" => self.value(value, Shape::METADATA),
                _ => self.field(key, value, shape),
            }
            self.steps.pop();
        }
        self.required(body, shape);
    }

    fn required(&mut self, value: &Json, shape: Shape<'_>) {
        if !self.checks_values {
            return;
        }
        for name in shape.lacking(value) {
            self.fault(|path| {
                format!("lacks the required field {}", format!("{path}.{name}").trim_start_matches('.'))
            });
        }
    }

    fn field(&mut self, key: &str, value: &'a Json, parent: Shape<'_>) {
        match parent.field(key) {
            Some((_, Lifetime { since, .. })) if since > self.kube_minor => {
                self.fault(|path| format!("has the field {path}, which came with Kubernetes 1.{since}"))
            }
            Some((_, Lifetime { gone: Some(gone), .. })) if gone <= self.kube_minor && !value.is_null() => {
                self.fault(|path| format!("has the field {path}, which Kubernetes 1.{gone} removed"))
            }
            Some((shape, _)) => self.value(value, shape),
            // A null sets nothing, and a client-side apply takes it for a removal.
            None if value.is_null() => {}
            None => self
                .fault(|path| format!("has the unknown field {path}{}", suggest(key, parent.field_names()))),
        }
    }

    fn value(&mut self, value: &'a Json, shape: Shape<'_>) {
        if value.is_null() || shape.is_any() {
            return;
        }
        if let Err(expected) = shape.admits(value) {
            return self.fault(|path| format!("needs {expected} at {path}"));
        }
        if self.checks_values
            && let Some(allowed) = shape.objection(value)
        {
            self.fault(|path| format!("needs {allowed} at {path}"));
        }
        for (index, item) in value.items().iter().enumerate() {
            self.steps.push(index.to_string().into());
            self.value(item, shape.item());
            self.steps.pop();
        }
        for (key, inner) in value.entries() {
            self.steps.push(key.into());
            self.field(key, inner, shape);
            self.steps.pop();
        }
        if value.is_object() {
            self.required(value, shape);
        }
    }
}

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use json_patch::PatchOperation;
use json_patch::jsonptr::Pointer;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Fields, GivenField, Provenance, add, child, remove};
use crate::error::{Doing, Result};
use crate::secrets::recipe::Expr;
use crate::yaml;

/// Where a client-side apply keeps a copy of what it applied.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub const VERSION_LABELS: [&str; 4] = ["helm.sh/chart", "app.kubernetes.io/version", "chart", "version"];

/// One Kubernetes object, as text and as data.
#[derive(Clone)]
pub struct Object {
    /// Exactly what is printed, down to the final newline.
    pub text: String,
    /// A CRD's schemas read as null here, as no rule needs them. See [`Object::whole`].
    pub body: Json,
    pub origin: Origin,
    /// The fields that differ from run to run, and how each is made.
    pub generated: Vec<(String, Expr)>,
    pub given: Vec<GivenField>,
    /// In a Secret, by key. A key that is not here counts as given.
    pub provenance: BTreeMap<String, Provenance>,
    /// For a Secret that trueup has added, the object that its content was moved out of.
    pub moved_from: Option<String>,
    /// The fields that depend on what `lookup` returned from a Secret.
    pub looked_up: Vec<String>,
    /// The `List` that it came in, which is printed as it was while none of its items changes.
    pub list: Option<Arc<List>>,
}

pub struct List {
    pub kind: String,
    pub text: String,
    pub length: usize,
}

#[derive(Clone)]
pub struct Origin {
    /// The file as the user can find it.
    pub path: Arc<str>,
    /// The file as Helm names it: `chart/templates/a.yaml`.
    pub name: Arc<str>,
    pub section: Section,
    /// In a folder of Flux stages, the number of its own.
    pub stage: usize,
    /// The line of the file that wrote a byte of the object's text.
    pub line_of: Arc<dyn Fn(usize) -> usize + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Section {
    /// A chart's `crds/` folder.
    Definitions,
    Manifests,
    Hooks,
}

impl Origin {
    /// Text that stands as it is in a file.
    pub fn verbatim(path: &str, name: &str, section: Section, text: Arc<str>) -> Self {
        let ends = LazyLock::new(move || Vec::from_iter(memchr::memchr_iter(b'\n', text.as_bytes())));
        let line_of = Arc::new(move |offset| ends.partition_point(|end| *end < offset) + 1);
        Self { path: path.into(), name: name.into(), section, stage: 0, line_of }
    }

    /// The origin of text that is `lead` bytes of our own, then this origin's text from `start` on.
    pub fn shifted(&self, start: usize, lead: usize) -> Self {
        let line_of = self.line_of.clone();
        Self { line_of: Arc::new(move |offset| line_of(start + offset.saturating_sub(lead))), ..self.clone() }
    }

    /// The origin of `written`, which was written anew from `original` and has the same keys.
    pub fn through(&self, written: &str, original: &str) -> Self {
        let (line_of, written, original) = (self.line_of.clone(), written.to_owned(), original.to_owned());
        let translate = move |offset| {
            yaml::read_first(&original).ok()?.offset_of(yaml::read_first(&written).ok()?.path_to(offset)?)
        };
        Self {
            line_of: Arc::new(move |offset| line_of(translate(offset).unwrap_or_default())),
            ..self.clone()
        }
    }

    /// The origin of text that was written anew from what stood at `start`.
    pub fn pinned(&self, start: usize) -> Self {
        self.shifted(start, usize::MAX)
    }
}

/// What tells one object in a cluster from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub group: String,
    pub kind: String,
    /// Empty for an object that has none.
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind, self.name)
    }
}

impl Object {
    pub fn new(text: String, body: Json, origin: Origin) -> Self {
        Self {
            text,
            body,
            origin,
            generated: Vec::new(),
            given: Vec::new(),
            provenance: BTreeMap::new(),
            moved_from: None,
            looked_up: Vec::new(),
            list: None,
        }
    }

    /// An object that trueup adds.
    pub fn ours(body: Json) -> Self {
        let origin = Origin::verbatim("trueup", "trueup", Section::Manifests, "".into());
        Self::new(format!("# Source: trueup\n{}", yaml::write_json(&body)), body, origin)
    }

    pub fn kind(&self) -> &str {
        self.body.field("kind").text()
    }

    pub fn api_version(&self) -> &str {
        self.body.field("apiVersion").text()
    }

    pub fn group(&self) -> &str {
        group_of(self.api_version())
    }

    pub fn version(&self) -> &str {
        self.api_version().rsplit('/').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.body.field("metadata").field("name").text()
    }

    pub fn identity(&self, namespace: &str) -> Identity {
        let [group, kind, namespace, name] =
            [self.group(), self.kind(), namespace, self.name()].map(str::to_owned);
        Identity { group, kind, namespace, name }
    }

    pub fn labels(&self) -> &Json {
        self.body.field("metadata").field("labels")
    }

    pub fn annotations(&self) -> &Json {
        self.body.field("metadata").field("annotations")
    }

    pub fn is_built_in(&self) -> bool {
        is_built_in(self.group())
    }

    /// Whether it is this built-in kind, and not a custom resource of the same name.
    pub fn is(&self, kind: &str) -> bool {
        self.kind() == kind && self.is_built_in()
    }

    /// Whether this is the CRD of a resource.
    pub fn defines(&self, resource: &Object) -> bool {
        let spec = &self.body["spec"];
        self.is("CustomResourceDefinition")
            && spec["names"]["kind"] == resource.kind()
            && spec["group"] == resource.group()
    }

    pub fn is_webhook_configuration(&self) -> bool {
        self.is("ValidatingWebhookConfiguration") || self.is("MutatingWebhookConfiguration")
    }

    pub fn expr_at(&self, pointer: &str) -> Option<&Expr> {
        self.generated.iter().find(|(at, _)| at == pointer).map(|(_, expr)| expr)
    }

    /// Each generated field by its pointer, for a caller that asks about many.
    pub fn exprs(&self) -> foldhash::HashMap<&str, &Expr> {
        self.generated.iter().rev().map(|(at, expr)| (at.as_str(), expr)).collect()
    }

    /// The body with its schemas.
    pub fn whole(&self) -> Result<Cow<'_, Json>> {
        if !self.text.contains(super::read::SCHEMA) {
            return Ok(Cow::Borrowed(&self.body));
        }
        Ok(Cow::Owned(yaml::read_first(&self.text).doing(format_args!("cannot read {self}"))?.into_json()))
    }

    /// The line of its source that wrote a field, or the nearest field above it.
    pub fn line(&self, pointer: &str) -> usize {
        self.lines([pointer])[0]
    }

    pub fn lines<'a>(&self, pointers: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
        let root = LazyCell::new(|| yaml::read_first(&self.text).ok());
        // Nearly all of a CRD is its schemas, and most fields of interest stand above them.
        let head = LazyCell::new(|| {
            let schema = memchr::memmem::find(self.text.as_bytes(), super::read::SCHEMA.as_bytes())?;
            yaml::read_first(&self.text[..=self.text[..schema].rfind('\n')?]).ok()
        });
        let line = |pointer: &str| {
            let steps =
                Pointer::parse(if pointer.is_empty() { "/kind" } else { pointer }).unwrap_or(Pointer::root());
            let steps = Vec::from_iter(steps.tokens().map(|step| step.decoded().into_owned()));
            let has_field = |head: &&yaml::Node<'_>| {
                steps.iter().try_fold(*head, |node, step| node.child(step)).is_some()
            };
            let tree = head.as_ref().filter(has_field).or_else(|| root.as_ref());
            let offset = tree.and_then(|tree| tree.offset_of(&steps));
            (self.origin.line_of)(offset.unwrap_or_default())
        };
        pointers.into_iter().map(line).collect()
    }

    /// Writes out the namespace that it will be in.
    pub fn pin_namespace(&mut self, namespace: &str) -> Result<()> {
        if namespace.is_empty() || !self.body["metadata"]["namespace"].text().is_empty() {
            return Ok(());
        }
        self.patch(&[add("/metadata/namespace", namespace)])
    }

    pub fn patch(&mut self, operations: &[PatchOperation]) -> Result<()> {
        if !operations.is_empty() {
            (self.text, self.body) =
                yaml::patch_text(&self.text, operations).doing(format_args!("cannot patch {self}"))?;
            self.list = None;
        }
        Ok(())
    }

    /// Sets annotations, and removes those given as `None`.
    pub fn annotate(&mut self, changes: &[(&str, Option<&str>)]) -> Result<()> {
        self.change_metadata("annotations", changes)
    }

    /// Sets keys of `labels` or `annotations`, and removes those given as `None`. A map that becomes empty goes too.
    pub fn change_metadata(&mut self, field: &str, changes: &[(&str, Option<&str>)]) -> Result<()> {
        let (pointer, current) = (child("/metadata", field), &self.body["metadata"][field]);
        let changes =
            changes.iter().filter(|(key, value)| current.get(key).map(Fields::scalar).as_deref() != *value);
        if changes.clone().next().is_none() {
            return Ok(());
        }
        let is_removed = |key: &String| changes.clone().any(|(name, value)| name == key && value.is_none());
        let keeps_a_key = current.entries().any(|(key, _)| !is_removed(key));
        let operations = if keeps_a_key {
            changes
                .map(|(key, value)| match value {
                    Some(value) => add(&child(&pointer, key), *value),
                    None => remove(&child(&pointer, key)),
                })
                .collect()
        } else {
            let added: serde_json::Map<_, _> =
                changes.filter_map(|(key, value)| Some((key.to_string(), (*value)?.into()))).collect();
            if added.is_empty() {
                vec![remove(&pointer)]
            } else if self.body["metadata"].is_object() {
                vec![add(&pointer, added)]
            } else {
                vec![add("/metadata", json!({ field: added }))]
            }
        };
        self.patch_metadata(&operations)
    }

    /// Of a long object, such as a CRD, only the lines above `spec` are read again.
    fn patch_metadata(&mut self, operations: &[PatchOperation]) -> Result<()> {
        const LONG: usize = 4096;
        if self.text.len() > LONG
            && let Some(newline) = memchr::memmem::find(self.text.as_bytes(), b"\nspec:")
            && let (head, rest) = self.text.split_at(newline + 1)
            && !head.contains('&')
            && memchr::memmem::find(rest.as_bytes(), b"\nmetadata:").is_none()
            && let Ok((head, mut top)) = yaml::patch_text(head, operations)
        {
            self.text = head + rest;
            self.body["metadata"] = top["metadata"].take();
            self.list = None;
            return Ok(());
        }
        self.patch(operations)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind(), self.name())
    }
}

/// The pieces of one YAML stream.
pub fn print<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Vec<&'a str> {
    let objects: Vec<&Object> = objects.into_iter().collect();
    let same_list = |a: &&Object, b: &&Object| {
        a.list.as_ref().zip(b.list.as_ref()).is_some_and(|(a, b)| Arc::ptr_eq(a, b))
    };
    let mut texts = Vec::new();
    for run in objects.chunk_by(same_list) {
        let first: &'a Object = run[0];
        match &first.list {
            Some(list) if list.length == run.len() => texts.extend(["---\n", &list.text]),
            _ => texts.extend(run.iter().flat_map(|object| ["---\n", &object.text])),
        }
    }
    texts
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Whether Kubernetes itself serves a group. Some under `k8s.io` come as CRDs.
pub fn is_built_in(group: &str) -> bool {
    let is_added = ["gateway.", "snapshot.", "autoscaling."].iter().any(|start| group.contains(start));
    !group.contains('.') || (group.ends_with(".k8s.io") && !is_added)
}

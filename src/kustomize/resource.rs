//! An object during a build, with the names that it has had.

use std::fmt;

use foldhash::HashMap;
use json_patch::jsonptr::Pointer;

use super::node::{Node, Shape};
use super::parse::{self, Document};
use super::print;
use super::scalar::{Scalar, Taint};
use super::schema::Schemas;
use super::text::Text;
use crate::error::{Error, Result};
use crate::manifest::{Object, Origin};
use crate::secrets::recipe::Expr;
use crate::yaml::{self, Layout};

/// What Kustomize takes for the namespace of a cluster-wide object. A selector's pattern can match it.
pub const NO_NAMESPACE: &str = "_non_namespaceable_";

/// Kustomize's own bookkeeping, which it removes from whatever it prints.
const INTERNAL: &str = "internal.config.kubernetes.io/";
const INTERNAL_NAMES: &str = "previousKinds previousNames previousNamespaces prefixes suffixes refBy generatorBehavior \
    needsHashSuffix allowNameChange allowKindChange helm-generated path index seqindent id \
    annotations-migration-resource-id";
const OLD_INTERNAL: [&str; 3] =
    ["config.kubernetes.io/path", "config.kubernetes.io/index", "config.k8s.io/id"];

#[derive(Clone, Default)]
pub struct Id {
    pub group: Text,
    pub version: Text,
    pub kind: Text,
    pub name: Text,
    /// As it is written.
    pub namespace: Text,
    pub is_cluster_wide: bool,
}

impl Id {
    pub fn of(node: &Node, schemas: &Schemas) -> Self {
        let content = |node: Option<&Node>| node.map_or_default(Node::content);
        let metadata = |key| content(node.get("metadata").and_then(|metadata| metadata.get(key)));
        let (api_version, kind) = (content(node.get("apiVersion")), content(node.get("kind")));
        let (group, version) = api_version.split_once('/').unwrap_or((&api_version[..0], &api_version));
        Self {
            group: api_version.part(group),
            version: api_version.part(version),
            is_cluster_wide: schemas.is_cluster_wide(&api_version, &kind),
            kind,
            name: metadata("name"),
            namespace: metadata("namespace"),
        }
    }

    /// The namespace that counts when two are compared.
    pub fn home(&self) -> &str {
        if self.is_cluster_wide { NO_NAMESPACE } else { or_default(&self.namespace) }
    }
}

pub fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
            && self.kind == other.kind
            && self.home() == other.home()
            && self.group == other.group
            && self.version == other.version
    }
}

impl Eq for Id {}

impl std::hash::Hash for Id {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        (&self.name, &self.kind, self.home()).hash(hasher);
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind, self.name)?;
        if self.namespace.is_empty() { Ok(()) } else { write!(formatter, " in {}", self.namespace) }
    }
}

/// What Kustomize keeps in annotations of its own, and so forgets when a patch replaces all annotations.
#[derive(Clone, Default)]
pub struct History {
    /// Oldest first. Each has its effective namespace.
    pub former: Vec<Id>,
    pub prefixes: Vec<String>,
    pub suffixes: Vec<String>,
    pub needs_hash: bool,
    pub is_from_chart: bool,
}

#[derive(Clone)]
pub struct Resource {
    pub node: Node,
    /// As of the last [`Resource::settle`].
    pub id: Id,
    pub history: History,
    /// The `vars` that take their value from it.
    pub vars: Vec<String>,
    /// How many groups of linked scalars it has had.
    pub links: u16,
    pub origin: Origin,
    /// The text that `origin` counts in.
    pub text: Option<Text>,
    /// Its number among the objects that were handed in.
    pub input: Option<usize>,
    pub is_touched: bool,
}

impl Resource {
    pub fn new(Document { node, origin, text }: Document, schemas: &Schemas) -> Self {
        let id = Id::of(&node, schemas);
        let mut resource = Self {
            node,
            id,
            history: History::default(),
            vars: Vec::new(),
            links: 0,
            origin,
            text,
            input: None,
            is_touched: false,
        };
        resource.history.needs_hash =
            resource.annotation("internal.config.kubernetes.io/needsHashSuffix") == "enabled";
        resource
    }

    /// With a taint on each field that the object marks as generated or looked up.
    pub fn from_object(object: &Object, number: u8, schemas: &Schemas) -> Result<Self> {
        let text = Text::from(&object.text);
        let mut node = parse::tree(&text, &object.origin)?;
        let generated = object
            .generated
            .iter()
            .map(|(pointer, _)| (pointer, Taint { generated_in: number, ..Taint::default() }));
        let looked_up = object
            .looked_up
            .iter()
            .map(|pointer| (pointer, Taint { is_looked_up: true, ..Taint::default() }));
        for (pointer, taint) in generated.chain(looked_up) {
            let mut field = &mut node;
            for step in Pointer::parse(pointer).unwrap_or(Pointer::root()).tokens() {
                let as_item = step.decoded().parse().ok().filter(|index| *index < field.items().len());
                let Some(index) = as_item.or_else(|| field.position(&step.decoded())) else { break };
                field = field.child_mut(index);
            }
            field.each_scalar(&mut |scalar| scalar.taint = scalar.taint.or(taint));
        }
        let document = Document { node, origin: object.origin.clone(), text: Some(text) };
        Ok(Self::new(document, schemas))
    }

    /// Like [`Resource::from_object`], but it accepts the repeated and typed keys that Kustomize cannot print.
    pub fn lenient(object: &Object, number: u8, schemas: &Schemas) -> Result<Self> {
        let mut resource = Self::from_object(object, number, schemas)?;
        resource.node.forgive_keys();
        Ok(resource)
    }

    /// Edits the text of the object that it was read from, so that only what has changed is written anew.
    pub fn written_into(mut self, mut object: Object, schemas: &Schemas) -> Result<Object> {
        if !self.is_touched {
            return Ok(object);
        }
        let mut original = Self::lenient(&object, 0, schemas)?;
        let before = original.resolved()?.into_json();
        original.clean_annotations();
        self.clean_annotations();
        let after = self.resolved()?.into_json();
        if after != original.resolved()?.into_json() {
            let text = object.text.clone();
            object.patch(&json_patch::diff(&before, &after).0)?;
            object.origin = object.origin.through(&object.text, &text);
            self.mark_tainted(&mut object);
        }
        Ok(object)
    }

    /// Whether a reference to it may have to change.
    pub fn has_moved(&self) -> bool {
        self.history
            .former
            .iter()
            .any(|former| former.name != self.id.name || former.home() != self.id.home())
    }

    /// To be called after each change of `node`.
    pub fn settle(&mut self, schemas: &Schemas) {
        self.settle_links();
        self.id = Id::of(&self.node, schemas);
        for former in &mut self.history.former {
            if former.version != self.id.version || former.group != self.id.group {
                (former.group, former.version) = (self.id.group.clone(), self.id.version.clone());
            }
        }
    }

    /// Makes linked scalars follow the one that changed. It can stand in for [`Resource::settle`] after a change that
    /// leaves the identity alone.
    pub fn settle_links(&mut self) {
        self.is_touched = true;
        if self.links == 0 {
            return;
        }
        let mut ahead: HashMap<u16, Scalar> = HashMap::default();
        self.node.each_scalar(&mut |scalar| {
            if std::mem::take(&mut scalar.link.is_ahead) {
                ahead.insert(scalar.link.group, scalar.clone());
            }
        });
        if !ahead.is_empty() {
            self.node.each_scalar(&mut |scalar| {
                if let Some(leader) = ahead.get(&scalar.link.group) {
                    scalar.clone_from(leader);
                }
            });
        }
    }

    /// Notes its present name, by which references and patches may then still find it.
    pub fn remember_id(&mut self) {
        let namespace = self.id.namespace.part(self.id.home());
        self.history.former.push(Id { namespace, is_cluster_wide: false, ..self.id.clone() });
        self.annotations_mut();
    }

    pub fn first_id(&self) -> &Id {
        self.history.former.first().unwrap_or(&self.id)
    }

    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        std::iter::once(&self.id).chain(&self.history.former)
    }

    pub fn metadata(&self, field: &str) -> Option<&Node> {
        self.node.get("metadata")?.get(field)
    }

    pub fn metadata_mut(&mut self) -> &mut Node {
        self.node.get_or_add("metadata", || Shape::Map.empty())
    }

    pub fn annotation(&self, key: &str) -> &str {
        self.metadata("annotations").map_or("", |annotations| annotations.text_at(key))
    }

    /// Kustomize's bookkeeping leaves a map here, into which a JSON patch can then add.
    pub fn annotations_mut(&mut self) -> &mut Node {
        let annotations = self.metadata_mut().get_or_add("annotations", || Shape::Map.empty());
        if annotations.shape() != Shape::Map {
            *annotations = Shape::Map.empty();
        }
        annotations
    }

    /// Makes each of the labels or annotations a string, and removes the field if there are none.
    pub fn stringify(&mut self, field: &str) {
        let Some(metadata) = self.node.get_mut("metadata") else { return };
        let Some(map) = metadata.get_mut(field) else { return };
        map.stringify_values();
        if map.is_empty() {
            metadata.remove(field);
        }
    }

    pub fn drop_annotations(&mut self, is_dropped: impl Fn(&str) -> bool) {
        if let Some(Node::Map(entries)) =
            self.node.get_mut("metadata").and_then(|it| it.get_mut("annotations"))
        {
            entries.retain(|entry| !is_dropped(&entry.key));
        }
    }

    pub fn clean_annotations(&mut self) {
        let is_internal = |name: &str| INTERNAL_NAMES.split(' ').any(|known| known == name);
        self.drop_annotations(|key| {
            key.strip_prefix(INTERNAL).is_some_and(is_internal) || OLD_INTERNAL.contains(&key)
        });
        self.stringify("annotations");
    }

    /// The line that wrote a field, or the nearest field above it.
    pub fn line(&self, pointer: &str) -> usize {
        let steps =
            Pointer::parse(if pointer.is_empty() { "/kind" } else { pointer }).unwrap_or(Pointer::root());
        let root = self.text.as_deref().and_then(|text| yaml::read_first(text).ok());
        let offset =
            root.and_then(|root| root.offset_of(steps.tokens().map(|step| step.decoded().into_owned())));
        (self.origin.line_of)(offset.unwrap_or_default())
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.origin.path, self.line(""))
    }

    /// An error in one of its fields.
    pub fn error(&self, pointer: &str, message: impl fmt::Display) -> Error {
        Error::new(format!("{}: {message}", self.id)).at(&self.origin.path, self.line(pointer))
    }

    pub fn resolved(&self) -> Result<yaml::Node<'_>> {
        print::resolved(&self.node).map_err(|fault| self.error(&fault.pointer.clone(), String::from(fault)))
    }

    /// Marks the fields that its tainted scalars ended up in. How each is made is for the caller to say.
    pub fn mark_tainted(&self, object: &mut Object) {
        let (mut generated, mut looked_up) = (Vec::new(), Vec::new());
        for (pointer, taint) in print::tainted(&self.node) {
            if taint.is_looked_up {
                looked_up.push(pointer.clone());
            }
            if taint.generated_in != 0 {
                generated.push((pointer, Expr::Unknown));
            }
        }
        (object.generated, object.looked_up) = (generated, looked_up);
    }

    /// With the text that Kustomize prints.
    pub fn to_object(&self) -> Result<Object> {
        let mut value = self.resolved()?;
        let text = yaml::write(&value, Layout::Folded);
        if self.id.kind == "CustomResourceDefinition" {
            hollow_schemas(&mut value);
        }
        let origin = match &self.text {
            Some(original) => self.origin.through(&text, original),
            None => self.origin.clone(),
        };
        Ok(Object::new(text, value.into_json(), origin))
    }
}

/// An object's body holds no schemas.
fn hollow_schemas(node: &mut yaml::Node<'_>) {
    match node {
        yaml::Node::List(items) => items.iter_mut().for_each(hollow_schemas),
        yaml::Node::Map(entries) => {
            for entry in entries {
                if entry.key == crate::manifest::SCHEMA {
                    entry.value = yaml::Node::Null;
                }
                hollow_schemas(&mut entry.value);
            }
        }
        _ => {}
    }
}

/// Refuses two objects that are the same to Kustomize.
pub fn check_unique(resources: &[Resource]) -> Result<()> {
    let mut seen = HashMap::default();
    for resource in resources {
        if let Some(first) = seen.insert(&resource.id, resource) {
            return Err(duplicate(first, resource));
        }
    }
    Ok(())
}

pub fn duplicate(first: &Resource, second: &Resource) -> Error {
    Error::new(format!("{} is in the build twice", second.id)).note(format!(
        "one is from {}, and the other from {}",
        first.place(),
        second.place()
    ))
}

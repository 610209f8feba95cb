//! The tree of one object.

use std::ops::{Deref, DerefMut};

use super::scalar::{Link, Scalar, Tag, Taint};
use super::text::Text;

#[derive(Clone)]
pub enum Node {
    Scalar(Scalar),
    List(Collection<Node>),
    Map(Collection<Entry>),
}

#[derive(Clone)]
pub struct Collection<T> {
    pub members: Vec<T>,
    /// It was written in brackets, within which Kustomize turns a value that is left out into `""`.
    pub is_flow: bool,
}

impl<T> Deref for Collection<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.members
    }
}

impl<T> DerefMut for Collection<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.members
    }
}

impl<T> From<Vec<T>> for Collection<T> {
    fn from(members: Vec<T>) -> Self {
        Self { members, is_flow: false }
    }
}

impl<T> FromIterator<T> for Collection<T> {
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Self {
        Vec::from_iter(members).into()
    }
}

#[derive(Clone)]
pub struct Entry {
    pub key: Text,
    /// The key is an unquoted number, boolean or null, with which Kustomize cannot print the object.
    pub is_typed: bool,
    pub value: Node,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Scalar,
    List,
    Map,
}

impl Shape {
    pub fn name(self) -> &'static str {
        match self {
            Shape::Scalar => "a single value",
            Shape::List => "a list",
            Shape::Map => "a map",
        }
    }

    pub fn empty(self) -> Node {
        match self {
            Shape::Scalar => Scalar::open("").into(),
            Shape::List => Node::List(Vec::new().into()),
            Shape::Map => Node::Map(Vec::new().into()),
        }
    }
}

impl Entry {
    /// With a key that a transformer writes, which has no quotes.
    pub fn new(key: impl Into<Text>, value: impl Into<Node>) -> Self {
        let key = key.into();
        Self { is_typed: Tag::of(&key) != Tag::String, key, value: value.into() }
    }
}

impl From<Scalar> for Node {
    fn from(scalar: Scalar) -> Self {
        Node::Scalar(scalar)
    }
}

impl Node {
    pub fn shape(&self) -> Shape {
        match self {
            Node::Scalar(_) => Shape::Scalar,
            Node::List(_) => Shape::List,
            Node::Map(_) => Shape::Map,
        }
    }

    /// The end of a sentence about a node of the wrong shape.
    pub fn is_not(&self, wanted: Shape) -> String {
        format!("is {}, where {} is expected", self.shape().name(), wanted.name())
    }

    pub fn scalar(&self) -> Option<&Scalar> {
        if let Node::Scalar(scalar) = self { Some(scalar) } else { None }
    }

    /// Empty for a list or a map. A null has the text that it was written with.
    pub fn text(&self) -> &str {
        self.scalar().map_or("", |scalar| &scalar.text)
    }

    /// What [`Node::text`] gives, sharing its buffer.
    pub fn shared_text(&self) -> Text {
        self.scalar().map_or_default(|scalar| scalar.text.clone())
    }

    /// The text of a scalar. Empty for a null, a list or a map.
    pub fn content(&self) -> Text {
        if self.is_null() { Text::default() } else { self.shared_text() }
    }

    pub fn taint(&self) -> Taint {
        self.scalar().map_or_default(|scalar| scalar.taint)
    }

    pub fn is_null(&self) -> bool {
        self.scalar().is_some_and(|scalar| scalar.tag == Tag::Null)
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Node::Scalar(_) => self.is_null(),
            Node::List(items) => items.is_empty(),
            Node::Map(entries) => entries.is_empty(),
        }
    }

    pub fn is_flow(&self) -> bool {
        matches!(
            self,
            Node::List(Collection { is_flow: true, .. }) | Node::Map(Collection { is_flow: true, .. })
        )
    }

    pub fn set_flow(&mut self, flow: bool) {
        if let Node::List(Collection { is_flow, .. }) | Node::Map(Collection { is_flow, .. }) = self {
            *is_flow = flow;
        }
    }

    pub fn entries(&self) -> &[Entry] {
        if let Node::Map(entries) = self { entries } else { &[] }
    }

    pub fn items(&self) -> &[Node] {
        if let Node::List(items) = self { items } else { &[] }
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.entries().iter().position(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        self.position(key).map(|index| self.child_mut(index))
    }

    /// The text under a key, or nothing.
    pub fn text_at(&self, key: &str) -> &str {
        self.get(key).map_or("", Node::text)
    }

    /// The value of the entry or the item with this number. A scalar stands for itself.
    pub fn child(&self, index: usize) -> &Node {
        match self {
            Node::Map(entries) => &entries[index].value,
            Node::List(items) => &items[index],
            Node::Scalar(_) => self,
        }
    }

    pub fn child_mut(&mut self, index: usize) -> &mut Node {
        match self {
            Node::Map(entries) => &mut entries[index].value,
            Node::List(items) => &mut items[index],
            Node::Scalar(_) => self,
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let index = self.position(key)?;
        if let Node::Map(entries) = self { Some(entries.remove(index).value) } else { None }
    }

    /// The value under a key, which is added where it is missing. Anything but a map becomes one first.
    pub fn get_or_add(&mut self, key: &str, make: impl FnOnce() -> Node) -> &mut Node {
        let index = self.position(key).unwrap_or_else(|| {
            match &mut *self {
                Node::Map(entries) => entries.push(Entry::new(key, make())),
                other => *other = Node::Map(vec![Entry::new(key, make())].into()),
            }
            self.entries().len() - 1
        });
        self.child_mut(index)
    }

    /// Sets a field of a map. One that is there already keeps its quotes.
    pub fn set(&mut self, key: &str, mut value: Scalar) {
        match self.get_mut(key) {
            Some(field) => field.replace_with(value.into()),
            None => {
                value.quote_if_ambiguous();
                self.get_or_add(key, || value.into());
            }
        }
    }

    /// Replaces the node. The new one takes on the quotes or the brackets of the old.
    pub fn replace_with(&mut self, new: Node) {
        match (&mut *self, new) {
            (Node::Scalar(old), Node::Scalar(new)) => old.assign(new),
            (old, mut new) => {
                if !old.is_empty() || old.is_null() {
                    new.set_flow(old.is_flow());
                }
                *old = new;
            }
        }
    }

    /// Replaces a node that must be a scalar. It keeps its quotes.
    pub fn assign(&mut self, value: Scalar) -> Result<(), String> {
        let Node::Scalar(old) = self else { return Err(self.is_not(Shape::Scalar)) };
        old.assign(value);
        Ok(())
    }

    pub fn each_scalar(&mut self, visit: &mut impl FnMut(&mut Scalar)) {
        match self {
            Node::Scalar(scalar) => visit(scalar),
            Node::List(items) => items.iter_mut().for_each(|item| item.each_scalar(visit)),
            Node::Map(entries) => entries.iter_mut().for_each(|entry| entry.value.each_scalar(visit)),
        }
    }

    /// A copy that no later change of the original reaches.
    pub fn detached(&self) -> Node {
        let mut copy = self.clone();
        copy.each_scalar(&mut |scalar| scalar.link = Link::default());
        copy
    }

    /// The memory that a copy takes, and the text that it prints, in bytes.
    pub fn weight(&self) -> usize {
        size_of::<Entry>()
            + match self {
                Node::Scalar(scalar) => scalar.text.len(),
                Node::List(items) => items.iter().map(Node::weight).sum(),
                Node::Map(entries) => {
                    entries.iter().map(|entry| entry.key.len() + entry.value.weight()).sum()
                }
            }
    }

    pub fn depth(&self) -> usize {
        let children = self.items().iter().chain(self.entries().iter().map(|entry| &entry.value));
        1 + children.map(Node::depth).max().unwrap_or(0)
    }

    /// Takes every key for a string, and the last of two that are the same, as Helm and Kubernetes do.
    pub fn forgive_keys(&mut self) {
        match self {
            Node::Scalar(_) => {}
            Node::List(items) => items.iter_mut().for_each(Node::forgive_keys),
            Node::Map(entries) => {
                let mut seen = foldhash::HashSet::default();
                entries.reverse();
                entries.retain(|entry| seen.insert(entry.key.clone()));
                entries.reverse();
                for entry in entries.iter_mut() {
                    entry.is_typed = false;
                    entry.value.forgive_keys();
                }
            }
        }
    }

    /// Makes a map's values strings of the text that they were written with, as for labels and annotations.
    pub fn stringify_values(&mut self) {
        let Node::Map(entries) = self else {
            *self = Shape::Map.empty();
            return;
        };
        entries.is_flow = false;
        for entry in entries.iter_mut() {
            entry.value = Scalar::stored(entry.value.shared_text()).tainted(entry.value.taint()).into();
        }
    }
}

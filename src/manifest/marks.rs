//! What is known about where the content of an object comes from.

use foldhash::HashMap;
use json_patch::PatchOperation;
use serde_json::Value as Json;

use super::{Object, Release, replace};
use crate::error::Result;
use crate::secrets::recipe::{Expr, Step};

/// A field that depends on a given credential. The object shows its public form, unless a rewrite has restored it.
#[derive(Clone)]
pub struct GivenField {
    /// Empty where a credential decides which objects there are.
    pub pointer: String,
    pub real: Json,
    /// What the field is with stand-ins for the credentials.
    pub public: Json,
    /// Where the credential is from, such as `the value auth.password`, as far as that can be told.
    pub source: Option<String>,
    /// Whether the credential only went into a hash. `rewrite` clears it where a program needs the real hash.
    pub is_hashed: bool,
}

/// Where the content of a Secret's key is from, apart from what is generated in it.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub enum Provenance {
    /// The user gave some of it, or that cannot be ruled out.
    #[default]
    Given,
    /// It is made from a given credential, even if it is generated.
    Credential,
    /// The chart alone.
    Chart,
    /// The chart alone, and it is or holds a password that the chart publishes.
    DefaultPassword,
    /// It was moved out of a printed object, and holds no given credential.
    Printable,
}

impl Provenance {
    pub fn is_given(self) -> bool {
        matches!(self, Self::Given | Self::Credential)
    }
}

impl GivenField {
    /// The edit that makes its object show `content`.
    fn showing(&self, content: &Json) -> Option<PatchOperation> {
        (!self.pointer.is_empty()).then(|| replace(&self.pointer, content.clone()))
    }
}

impl Object {
    pub fn given_at(&self, pointer: &str) -> Option<&GivenField> {
        self.given.iter().find(|field| field.pointer == pointer)
    }

    /// Forgets what is known about some fields.
    pub fn unmark(&mut self, is_chosen: impl Fn(&str) -> bool) {
        self.given.retain(|field| !is_chosen(&field.pointer));
        self.generated.retain(|(pointer, _)| !is_chosen(pointer));
    }

    /// Keeps the marks on their fields after `count` items were put into a list before the item `start`.
    pub fn shift_marks(&mut self, list: &str, start: usize, count: usize) {
        let given = self.given.iter_mut().map(|field| &mut field.pointer);
        for pointer in given.chain(self.generated.iter_mut().map(|(pointer, _)| pointer)) {
            let Some(below) = pointer.strip_prefix(list).and_then(|below| below.strip_prefix('/')) else {
                continue;
            };
            let (index, rest) = below.split_at(below.find('/').unwrap_or(below.len()));
            if let Some(index) = index.parse::<usize>().ok().filter(|index| *index >= start) {
                *pointer = format!("{list}/{}{rest}", index + count);
            }
        }
    }

    /// Puts the real content back into the chosen fields.
    pub fn reveal(&mut self, is_chosen: impl Fn(&GivenField) -> bool) -> Result<()> {
        let chosen = self.given.iter().filter(|field| is_chosen(field));
        self.patch(&Vec::from_iter(chosen.filter_map(|field| field.showing(&field.real))))
    }

    /// Puts the public form into each field that depends on a credential.
    pub fn conceal(&mut self) -> Result<()> {
        let shown = self.given.iter().filter(|field| self.body.pointer(&field.pointer) == Some(&field.real));
        self.patch(&Vec::from_iter(shown.filter_map(|field| field.showing(&field.public))))
    }
}

/// The key of the label or annotation at a pointer, wherever in an object its map stands.
pub fn metadata_key(pointer: &str) -> Option<&str> {
    let (parent, key) = pointer.rsplit_once('/')?;
    ["/annotations", "Annotations", "/labels", "Labels"]
        .iter()
        .any(|map| parent.ends_with(map))
        .then_some(key)
}

pub fn is_name(pointer: &str) -> bool {
    pointer.ends_with("/metadata/name") || pointer.ends_with("/metadata/generateName")
}

/// Whether a pointer leads into the content of a Secret or a ConfigMap.
pub fn is_content(pointer: &str) -> bool {
    matches!(pointer.split('/').nth(1), Some("data" | "stringData" | "binaryData"))
}

/// The names of a release's objects that are generated, by the steps that they are made from.
pub struct GeneratedNames<'a> {
    by_step: HashMap<usize, Vec<&'a str>>,
    steps: &'a [Step],
}

impl<'a> GeneratedNames<'a> {
    pub fn of(release: &'a Release) -> Self {
        let mut by_step = HashMap::<_, Vec<_>>::default();
        for object in &release.objects {
            for step in
                object.expr_at("/metadata/name").into_iter().flat_map(|expr| expr.steps(&release.steps))
            {
                by_step.entry(step).or_default().push(object.name());
            }
        }
        Self { by_step, steps: &release.steps }
    }

    /// Whether all that varies in a text is such a name.
    pub fn is_reference(&self, text: &str, expr: &Expr) -> bool {
        if self.by_step.is_empty() || !expr.is_known() {
            return false;
        }
        let is_named =
            |step: &usize| self.by_step.get(step).into_iter().flatten().any(|name| text.contains(name));
        let steps = expr.steps(self.steps);
        !steps.is_empty() && steps.iter().all(is_named)
    }
}

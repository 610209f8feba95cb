//! What one place says about a release, in the form that merges with what the others say.

use std::mem::take;
use std::path::Path;

use serde_json::{Value as Json, json};

use super::merge::mergeable;
use super::overrides::UserPatch;
use super::{FILE_NAME, Input, Overrides};
use crate::diff::Removal;
use crate::kustomize::Inline;
use crate::manifest::{Patch, Unmatched};
use crate::secrets::sops;
use crate::source::{Layer, SetFlag};

mergeable! {
#[derive(Clone, Default)]
pub struct Draft {
    /// Without its values and patches, which are in the two lists below.
    pub overrides: Overrides,
    pub layers: Vec<Layer>,
    pub patches: Vec<Patch>,
    /// The chart's own `values.yaml` counts only if a layer names it.
    pub drops_defaults: Option<bool>,
    /// A missing dependency is an error, for the caller to mend.
    pub leaves_dependencies: Option<bool>,
    /// The `spec` of its HelmRelease.
    pub helm_release: Option<Json>,
    pub helm_release_namespace: Option<String>,
    /// Where its objects come from, if not from its source.
    pub input: Option<Input>,
    pub removal: Option<Removal>,
    /// Its folder's kustomization, as Argo CD edits it.
    pub kustomization: Option<Inline>,
}
}

impl Draft {
    /// Lets the paths start at a folder, and lines the values up in Helm's order.
    pub fn new(mut overrides: Overrides, folder: &Path) -> Self {
        for file in &mut overrides.values {
            *file = file.to_str().map_or_else(|| file.clone(), |name| sops::without_scheme(name).into());
        }
        overrides.anchor(folder);
        let mut layers: Vec<Layer> = take(&mut overrides.values).into_iter().map(Layer::File).collect();
        if let Some(values) = overrides.values_object.take() {
            layers.push(Layer::Text { name: "valuesObject".to_owned(), yaml: values.to_string() });
        }
        let sets = [
            (SetFlag::Json, &mut overrides.set_json),
            (SetFlag::Typed, &mut overrides.set),
            (SetFlag::Text, &mut overrides.set_string),
            (SetFlag::File, &mut overrides.set_file),
            (SetFlag::Literal, &mut overrides.set_literal),
        ];
        for (flag, given) in sets {
            for assignments in take(given) {
                layers.push(Layer::Set { flag, assignments, folder: folder.to_owned() });
            }
        }
        let patches = Vec::from_iter(as_one_patch(take(&mut overrides.patches)));
        Self { overrides, layers, patches, ..Self::default() }
    }
}

/// The settings' patches as those of one kustomization. `None` where there are none.
fn as_one_patch(patches: Vec<UserPatch>) -> Option<Patch> {
    if patches.is_empty() {
        return None;
    }
    let entry = |given: UserPatch| json!({ "target": given.target, "patch": json!(given.patch).to_string() });
    let entries = Vec::from_iter(patches.into_iter().map(entry));
    Some(Patch {
        overlay: Inline { body: json!({ "patches": entries }), file: FILE_NAME.to_owned(), line: 1 },
        unmatched: Unmatched::Refused,
        skips: Vec::new(),
    })
}

/// For overrides whose paths start at the current folder.
impl From<Overrides> for Draft {
    fn from(overrides: Overrides) -> Self {
        Self::new(overrides, Path::new(""))
    }
}

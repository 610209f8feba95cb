//! What a sync would change, against a cluster or against another render.

mod dangers;
mod defaults;
mod ignore;
mod live;
mod mask;
mod merge;
mod offline;
mod owners;
mod predict;
mod prune;
mod sealed;

use std::collections::BTreeMap;

pub use ignore::Ignore;
pub use live::{LiveOptions, against_cluster};
pub use offline::{Old, Removal, against_render};
pub use predict::Apply;
pub use sealed::Sealed;
use serde::Serialize;
use serde_json::Value as Json;

use crate::manifest::{Fields, Identity, LAST_APPLIED, Object, VERSION_LABELS, child, fold_string_data};
use crate::secrets::credential::Credential;
use crate::secrets::recipe::Recipe;

/// One side of a comparison, as it is rendered.
pub struct Rendered {
    pub objects: Vec<(Identity, Object)>,
    /// Holds the withheld Secrets.
    pub recipe: Recipe,
    pub credentials: Vec<Credential>,
    /// The withheld Secrets that a Job will make, by namespace and name. `None` where there is no Job.
    pub delivered: Option<Vec<(String, String)>>,
    pub sealed: Sealed,
}

impl Rendered {
    /// Of objects with one identity, such as a hook and its twin, only the last, which is what stays.
    fn final_objects(&self) -> impl Iterator<Item = &(Identity, Object)> {
        let numbered = self.objects.iter().enumerate();
        let last: BTreeMap<&Identity, usize> =
            numbered.clone().map(|(index, (identity, _))| (identity, index)).collect();
        numbered.filter(move |(index, (identity, _))| last[identity] == *index).map(|(_, entry)| entry)
    }
}

/// An object before and after the sync, with its Secret content still in it.
struct Pair {
    identity: Identity,
    before: Option<Json>,
    after: Option<Json>,
    treatment: Treatment,
    /// Why the API server would refuse it.
    rejection: Option<String>,
    /// The keys of a Secret that the source makes anew on each run.
    generated_keys: Vec<String>,
}

/// What the sync does with an object.
#[derive(Clone, Copy, PartialEq)]
enum Treatment {
    Applied,
    /// The engine deletes and recreates it, so nothing in it is immutable.
    Hook,
    /// Bootstrap writes it, and never wipes a key.
    Withheld,
    /// It leaves the render, and the engine leaves it in the cluster.
    Orphaned,
    /// It is not the release's, but a danger may depend on it.
    Context,
}

impl Pair {
    fn new(identity: Identity, before: Option<Json>, after: Option<Json>, treatment: Treatment) -> Self {
        Self { identity, before, after, treatment, rejection: None, generated_keys: Vec::new() }
    }

    fn is(&self, kind: &str) -> bool {
        self.identity.kind == kind
    }

    fn is_secret(&self) -> bool {
        self.before.iter().chain(&self.after).any(crate::manifest::is_secret)
    }
}

/// Pairs, and what could not be compared or how it was.
#[derive(Default)]
pub struct Comparison {
    pairs: Vec<Pair>,
    dangers: Vec<Danger>,
    notes: Vec<String>,
    folds_versions: bool,
    known: mask::Known,
}

/// A comparison that is fit to be shown.
#[derive(Default, Serialize)]
pub struct Report {
    pub dangers: Vec<Danger>,
    pub changes: Vec<Change>,
    pub unchanged: usize,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Danger {
    pub id: &'static str,
    pub object: Identity,
    pub message: String,
}

#[derive(Serialize)]
pub struct Change {
    pub object: Identity,
    pub action: Action,
    /// The JSON pointer of each field that differs, in an object that is configured.
    pub fields: Vec<String>,
    pub before: Option<Json>,
    pub after: Option<Json>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Configured,
    /// Only labels that hold a version differ.
    Relabelled,
    Deleted,
}

impl Report {
    pub fn extend(&mut self, other: Report) {
        self.dangers.extend(other.dangers);
        self.changes.extend(other.changes);
        self.notes.extend(other.notes);
        self.unchanged += other.unchanged;
    }
}

impl Comparison {
    pub fn report(mut self, ignores: &[Ignore]) -> Report {
        self.dangers.extend(dangers::find(&self.pairs));
        let mask = mask::Mask::new(&self.pairs, self.known);
        self.dangers.iter_mut().for_each(|danger| danger.message = mask.text(&danger.message));
        let notes = self.notes.iter().map(|note| mask.text(note)).collect();
        let mut report = Report { dangers: self.dangers, changes: Vec::new(), unchanged: 0, notes };
        for mut pair in self.pairs.into_iter().filter(|pair| pair.treatment != Treatment::Context) {
            pair.before.iter_mut().chain(&mut pair.after).for_each(tidy);
            pair.before.iter_mut().chain(&mut pair.after).for_each(mask::gather_strays);
            let mut fields = Vec::new();
            let is_ignored = ignores.iter().any(|ignore| ignore.apply(&mut pair));
            let action = match (&mut pair.before, &pair.after) {
                (before, after) if is_ignored || before == after => {
                    report.unchanged += 1;
                    continue;
                }
                (Some(before), Some(after)) => {
                    differences(before, after, "", &mut fields);
                    let is_version = |pointer: &String| {
                        VERSION_LABELS
                            .iter()
                            .any(|label| pointer.ends_with(&child("/metadata/labels", label)))
                    };
                    if self.folds_versions && fields.iter().all(is_version) {
                        Action::Relabelled
                    } else {
                        Action::Configured
                    }
                }
                (None, _) => Action::Created,
                (_, None) => Action::Deleted,
            };
            mask.apply(&mut pair);
            report.changes.push(Change {
                object: pair.identity,
                action,
                fields,
                before: pair.before,
                after: pair.after,
            });
        }
        report
    }
}

/// Removes what the server keeps for itself, and what differs without meaning anything.
fn tidy(object: &mut Json) {
    let Json::Object(fields) = object else { return };
    fields.shift_remove("status");
    if let Some(Json::Object(metadata)) = fields.get_mut("metadata") {
        if let Some(Json::Object(annotations)) = metadata.get_mut("annotations") {
            annotations
                .retain(|key, _| key != LAST_APPLIED && key != "deprecated.daemonset.template.generation");
        }
        let is_servers = |key: &str| {
            matches!(
                key,
                "managedFields"
                    | "resourceVersion"
                    | "uid"
                    | "generation"
                    | "creationTimestamp"
                    | "namespace"
            )
        };
        metadata.retain(|key, value| !is_servers(key) && !value.is_null() && *value != serde_json::json!({}));
    }
    if object["kind"] == "HorizontalPodAutoscaler"
        && let Some(Json::Array(metrics)) = object.pointer_mut("/spec/metrics")
    {
        metrics.iter_mut().for_each(Json::sort_all_objects);
        metrics.sort_by_cached_key(Json::to_string);
    }
}

fn differences(before: &Json, after: &Json, pointer: &str, found: &mut Vec<String>) {
    match (before, after) {
        _ if before == after => {}
        (Json::Object(old), Json::Object(_)) => {
            for (key, _) in old.iter().chain(after.entries().filter(|(key, _)| !old.contains_key(*key))) {
                match (before.get(key), after.get(key)) {
                    (Some(before), Some(after)) => differences(before, after, &child(pointer, key), found),
                    _ => found.push(child(pointer, key)),
                }
            }
        }
        (Json::Array(old), Json::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                differences(old, new, &child(pointer, index), found);
            }
        }
        _ => found.push(pointer.to_owned()),
    }
}

/// An object as it is compared: whole, and with a Secret's content in one place.
fn body_of(object: &Object) -> crate::error::Result<Json> {
    let mut body = object.whole()?.into_owned();
    if object.is_secret() {
        fold_string_data(&mut body);
    }
    Ok(body)
}

fn generated_keys(object: &Object) -> Vec<String> {
    let keys = object
        .generated
        .iter()
        .filter_map(|(pointer, _)| pointer.strip_prefix("/data/").or(pointer.strip_prefix("/stringData/")));
    keys.map(str::to_owned).collect()
}

fn secret_identity(namespace: &str, name: &str) -> Identity {
    Identity {
        group: String::new(),
        kind: "Secret".to_owned(),
        namespace: namespace.to_owned(),
        name: name.to_owned(),
    }
}

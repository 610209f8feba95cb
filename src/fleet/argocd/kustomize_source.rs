//! The `kustomize` block of an Application's source, which Argo CD writes into the folder's kustomization.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::variables::{self, Variables};
use crate::error::{Error, Result};
use crate::fleet::flux::build::append;
use crate::fleet::tree::Tree;
use crate::manifest::Fields;
use crate::paths::clean;
use crate::source::Request;

pub fn edited(
    mut kustomization: Json,
    block: &Json,
    folder: &Path,
    tree: &Tree,
    value_of: &Variables<'_>,
) -> Result<Json> {
    if !kustomization.is_object() {
        return Err(Error::new(format!("the kustomization in {} must be a map", folder.display())));
    }
    for field in
        ["namePrefix", "nameSuffix", "namespace"].into_iter().filter(|field| !block[field].text().is_empty())
    {
        kustomization[field] = block[field].clone();
    }
    for image in block["images"].items() {
        set_image(&mut kustomization, &variables::fill(image.text(), value_of)?);
    }
    for replica in block["replicas"].items() {
        let count: u64 =
            replica["count"].scalar().parse().map_err(|_| "the count of a replica must be a number")?;
        replace(&mut kustomization, "replicas", json!({ "name": replica["name"], "count": count }));
    }
    let labels = filled(pairs(&block["commonLabels"]), value_of)?;
    if block["labelWithoutSelector"] != true {
        add_pairs(&mut kustomization, "commonLabels", labels, &block["forceCommonLabels"])?;
    } else if !labels.is_empty() {
        let entry = json!({ "pairs": Json::from_iter(labels), "includeTemplates": block["labelIncludeTemplates"] == true });
        append(&mut kustomization, "labels", std::iter::once(entry));
    }
    let mut annotations = pairs(&block["commonAnnotations"]);
    if block["commonAnnotationsEnvsubst"] == true {
        annotations = filled(annotations, value_of)?;
    }
    add_pairs(&mut kustomization, "commonAnnotations", annotations, &block["forceCommonAnnotations"])?;
    append(&mut kustomization, "patches", block["patches"].items().iter().cloned());
    let is_taken = |component: &&Json| {
        let is_there =
            block["ignoreMissingComponents"] != true || tree.exists(&clean(folder.join(component.text())));
        is_there && !kustomization["components"].items().contains(component)
    };
    let components = Vec::from_iter(block["components"].items().iter().filter(is_taken).cloned());
    append(&mut kustomization, "components", components.into_iter());
    Ok(kustomization)
}

/// What a kustomization that is held in memory adds to its folder.
pub fn components_of(request: &Request) -> Vec<PathBuf> {
    let Some(inline) = &request.kustomize.kustomization else { return Vec::new() };
    let patches = inline.body["patches"].items().iter().map(|patch| &patch["path"]);
    let paths = inline.body["components"].items().iter().chain(patches).filter_map(Json::as_str);
    paths.filter(|path| !path.contains("://")).map(|path| clean(request.source.join(path))).collect()
}

fn pairs(map: &Json) -> Vec<(String, String)> {
    map.entries().map(|(key, value)| (key.clone(), value.scalar())).collect()
}

fn filled(pairs: Vec<(String, String)>, value_of: &Variables<'_>) -> Result<Vec<(String, String)>> {
    pairs.into_iter().map(|(key, text)| Ok((key, variables::fill(&text, value_of)?))).collect()
}

fn add_pairs(
    kustomization: &mut Json,
    field: &str,
    pairs: Vec<(String, String)>,
    force: &Json,
) -> Result<()> {
    for (key, value) in pairs {
        let own = &mut kustomization[field];
        if !(own.is_null() || own.is_object()) || (own.get(&key).is_some() && *force != true) {
            return Err(Error::new(format!(
                "the kustomization's {field} already has {key}, and the source does not force it"
            )));
        }
        own[key] = value.into();
    }
    Ok(())
}

/// Puts an entry in the place of those with its name.
fn replace(kustomization: &mut Json, field: &str, entry: Json) {
    let others = kustomization[field].items().iter().filter(|other| other["name"] != entry["name"]).cloned();
    let mut all = Vec::from_iter(others.chain([entry.clone()]));
    all.sort_by_key(|entry| entry["name"].scalar());
    kustomization[field] = all.into();
}

/// `[NAME=]NEW[:TAG][@DIGEST]`, where `*` keeps what the kustomization has.
fn set_image(kustomization: &mut Json, given: &str) {
    let (old, new) = given.split_once('=').map_or((None, given), |(old, new)| (Some(old), new));
    let (rest, digest) = new.split_once('@').unwrap_or((new, ""));
    let (name, tag) = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((rest, ""));
    let mut entry = json!({ "name": old.unwrap_or(name) });
    let own = kustomization["images"]
        .items()
        .iter()
        .find(|own| own["name"] == entry["name"])
        .cloned()
        .unwrap_or_default();
    for (field, text) in [("newName", old.map_or("", |_| name)), ("newTag", tag), ("digest", digest)] {
        let text = if text == "*" { own[field].scalar() } else { text.to_owned() };
        if !text.is_empty() {
            entry[field] = text.into();
        }
    }
    replace(kustomization, "images", entry);
}

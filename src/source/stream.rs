//! Plain manifests: a file, a folder or standard input, in YAML or JSON.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;

use super::text;
use crate::engine::{HANDOVER_FILE, RECORD_PATH};
use crate::error::{Doing, Error, Result};
use crate::manifest::{self, Fields, Object, Origin, Section};
use crate::{limits, yaml};

/// An earlier render, which may be empty, or hold the files that tie Flux's stages together.
pub fn read_rendered(path: &Path) -> Result<Vec<Object>> {
    read_files(path, |file| {
        let is_tie = ["stages.yaml", HANDOVER_FILE, RECORD_PATH].iter().any(|tie| file == path.join(tie));
        file == path || !(is_tie || file.ends_with("kustomization.yaml"))
    })
}

fn read_files(path: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<Vec<Object>> {
    let mut files = Vec::new();
    find_files(path, 0, &mut files)?;
    let mut objects = Vec::new();
    for file in files.iter().filter(|file| is_wanted(file)) {
        let name = text::display(file);
        objects.extend(parse(&text::decode(&text::read_bytes(file)?, &name)?, &name)?);
    }
    Ok(objects)
}

pub fn read(path: &Path) -> Result<Vec<Object>> {
    let objects = if is_staged(path) { read_stages(path)? } else { read_files(path, |_| true)? };
    if objects.is_empty() {
        // An empty render would have a GitOps engine prune everything.
        return Err(Error::new(format!("{} holds no manifests", text::display(path))));
    }
    Ok(objects)
}

pub(super) fn is_staged(path: &Path) -> bool {
    ["stages.yaml", "kustomization.yaml"].iter().all(|name| path.join(name).is_file())
}

/// The output of the Flux target, in the order of its stages.
fn read_stages(path: &Path) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for (number, stage) in read_rendered(&path.join("stages.yaml"))?.iter().enumerate() {
        let folder = path.join(stage.body["spec"]["path"].text().rsplit('/').next().unwrap_or_default());
        let staged = |object: Object| Object { origin: Origin { stage: number, ..object.origin }, ..object };
        objects.extend(read_rendered(&folder)?.into_iter().map(staged));
    }
    Ok(objects)
}

fn find_files(path: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    crate::fetch::confine::check_path(path)?;
    if !path.is_dir() {
        let is_manifest = path.extension().is_some_and(|ending| {
            ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known))
        });
        if depth == 0 || is_manifest {
            found.push(path.to_owned());
        }
        return Ok(());
    }
    limits::CHART_DEPTH.check(depth, format_args!("the depth of {}", path.display()))?;
    let entries = std::fs::read_dir(path).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut entries = entries.doing(format_args!("cannot read {}", path.display()))?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(std::fs::DirEntry::file_name);
    entries.iter().try_for_each(|entry| find_files(&entry.path(), depth + 1, found))
}

pub fn parse(text: &str, name: &str) -> Result<Vec<Object>> {
    let text: Arc<str> =
        if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() };
    let _budget = limits::Budget::for_input(text.len());
    let origin = Origin::verbatim(name, name, Section::Manifests, text.clone());
    let documents =
        json_documents(&text, &origin).map_or_else(|| manifest::documents(&text, "", &origin), Ok)?;
    let objects: Vec<Object> = documents.into_iter().flat_map(Object::flatten).collect();
    for object in &objects {
        let fault = match object.kind() {
            "" => Error::new("this document is not a Kubernetes object: it has no `kind`"),
            "Kustomization" if object.group() == "kustomize.config.k8s.io" => {
                Error::new("this is a kustomization, not a manifest")
                    .note("to build it, give its folder as the SOURCE")
            }
            _ => continue,
        };
        return Err(fault.at(name, object.line("")));
    }
    Ok(objects)
}

/// JSON values in a row, and arrays of them, which YAML does not allow.
fn json_documents(text: &str, origin: &Origin) -> Option<Vec<Object>> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    let (mut values, mut objects) =
        (serde_json::Deserializer::from_str(text).into_iter::<Json>(), Vec::new());
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        let bodies = match values.next() {
            None => return Some(objects),
            Some(value) => match value.ok()? {
                Json::Array(items) => items,
                body => vec![body],
            },
        };
        objects.extend(
            bodies.into_iter().map(|body| Object::new(yaml::write_json(&body), body, origin.pinned(start))),
        );
    }
}

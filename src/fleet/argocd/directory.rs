//! An Application's folder of plain manifests.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::error::Result;
use crate::fetch::Entry;
use crate::fleet::pattern::matches_across_folders;
use crate::fleet::tree::{Tree, is_yaml};
use crate::manifest::{Fields, Object};
use crate::source::{self, text};

/// A file that has this is not read.
const SKIP_MARK: &str = "+argocd:skip-file-rendering";

/// The files that Argo CD takes, by the source's `directory` block.
pub fn files(folder: &Path, options: &Json, tree: &Tree) -> Vec<PathBuf> {
    let mut found = Vec::new();
    tree.walk(folder, &mut |inner, children| {
        children.retain(|child| child.entry == Entry::File || options["recurse"] == true);
        let is_manifest = |name: &str| is_yaml(name) || name.ends_with(".json") || name.ends_with(".jsonnet");
        let own = children.iter().filter(|child| child.entry == Entry::File && is_manifest(&child.name));
        found.extend(own.map(|child| inner.join(&child.name)));
    });
    let (include, exclude) = (options["include"].text(), options["exclude"].text());
    found.retain(|file| {
        let name = file.strip_prefix(folder).unwrap_or(file).to_string_lossy().replace('\\', "/");
        (include.is_empty() || matches_across_folders(include, &name))
            && !matches_across_folders(exclude, &name)
    });
    found.sort();
    found
}

/// As Argo CD does, it passes over a YAML file that does not look like a manifest.
pub fn read(files: &[PathBuf]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for file in files {
        let (name, bytes) = (text::display(file), text::read_bytes(file)?);
        let text = text::decode(&bytes, &name)?;
        if text.contains(SKIP_MARK) {
            continue;
        }
        let looks_like_one =
            || !is_yaml(&name) || ["apiVersion:", "kind:", "metadata:"].iter().all(|key| text.contains(key));
        match source::parse_manifests(&text, &name) {
            Ok(found) => objects.extend(found),
            Err(error) if looks_like_one() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(objects)
}

//! The files that a fleet is read from: the working tree's, or those of a Git revision.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::fetch::{Checkout, Entry, confine};
pub use crate::kustomize::FILE_NAMES as KUSTOMIZATIONS;
use crate::manifest::Fields;
use crate::source::text;
use crate::yaml;

#[derive(Clone)]
pub enum Tree {
    Now,
    Past(Arc<Checkout>),
}

pub struct Child {
    pub name: String,
    pub entry: Entry,
    pub is_link: bool,
}

/// Without `.`, and with each `..` taken off where it can be. The current folder is the empty path.
pub fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for step in path.components() {
        match step {
            Component::CurDir => {}
            Component::ParentDir if cleaned.file_name().is_some() => drop(cleaned.pop()),
            _ => cleaned.push(step),
        }
    }
    cleaned
}

/// A local path, in the spelling that cannot be taken for `REPOSITORY/CHART`.
pub fn dotted(path: &Path) -> PathBuf {
    Path::new(".").join(path).components().collect()
}

pub fn is_yaml(name: &str) -> bool {
    name.ends_with(".yaml") || name.ends_with(".yml")
}

impl Tree {
    pub fn entry(&self, path: &Path) -> Option<Entry> {
        confine::check_path(&dotted(path)).ok()?;
        match self {
            Tree::Now => Entry::on_disk(path),
            Tree::Past(checkout) => checkout.entry(path),
        }
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.entry(path).is_some()
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        self.entry(path) == Some(Entry::Folder)
    }

    /// Whether a file, or anything below a folder, is not as in the working tree.
    pub fn differs(&self, path: &Path) -> bool {
        matches!(self, Tree::Past(checkout) if checkout.differs(path))
    }

    /// Whether a file is not as in the working tree, or a folder is only in one of the two.
    pub fn differs_itself(&self, path: &Path) -> bool {
        self.differs(path)
            && !(self.is_folder(path) && Tree::Now.is_folder(path) && self.real(path) == Tree::Now.real(path))
    }

    /// The whole path, with its links followed.
    pub fn real(&self, path: &Path) -> Option<PathBuf> {
        let in_past = if let Tree::Past(checkout) = self { checkout.real(path) } else { None };
        in_past.or_else(|| dotted(path).canonicalize().ok())
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        match self {
            Tree::Now => text::read_bytes(path),
            Tree::Past(_) if !self.exists(path) => {
                Err(Error::new(format!("there was no file {}", path.display())))
            }
            Tree::Past(checkout) => text::read_bytes(&checkout.content_at(path)),
        }
    }

    pub fn text(&self, path: &Path) -> Result<String> {
        Ok(text::decode(&self.read(path)?, &text::display(path))?.into_owned())
    }

    /// The first document of a file.
    pub fn json(&self, path: &Path) -> Result<Json> {
        match yaml::read_first(&self.text(path)?) {
            Ok(node) => Ok(node.into_json()),
            Err(error) => {
                Err(Error::new(format!("invalid YAML: {}", error.message)).at(path.display(), error.line))
            }
        }
    }

    /// Sorted by name. A folder that cannot be read has none.
    pub fn children(&self, folder: &Path) -> Vec<Child> {
        if let Tree::Past(checkout) = self
            && checkout.differs(folder)
        {
            let child = |name: String| {
                let path = folder.join(&name);
                Some(Child { entry: checkout.entry(&path)?, is_link: checkout.is_link(&path), name })
            };
            return checkout.names_in(folder).into_iter().filter_map(child).collect();
        }
        let child = |found: std::fs::DirEntry| {
            let (name, kind) = (found.file_name().into_string().ok()?, found.file_type().ok()?);
            let entry = match kind {
                _ if kind.is_symlink() => self.entry(&found.path())?,
                _ if kind.is_dir() => Entry::Folder,
                _ => kind.is_file().then_some(Entry::File)?,
            };
            Some(Child { name, entry, is_link: kind.is_symlink() })
        };
        let found = confine::check_path(&dotted(folder)).ok().and_then(|()| dotted(folder).read_dir().ok());
        let mut children: Vec<Child> = found.into_iter().flatten().flatten().filter_map(child).collect();
        children.sort_by(|a, b| a.name.cmp(&b.name));
        children
    }

    /// Calls `visit` with each folder from this one down, but none behind a link. It removes the children that are not
    /// to be entered.
    pub fn walk(&self, folder: &Path, visit: &mut dyn FnMut(&Path, &mut Vec<Child>)) {
        let mut open = vec![folder.to_owned()];
        while let Some(folder) = open.pop() {
            let mut children = self.children(&folder);
            children.retain(|child| child.name != ".git");
            visit(&folder, &mut children);
            let inner = children.iter().rev().filter(|child| child.entry == Entry::Folder && !child.is_link);
            open.extend(inner.map(|child| folder.join(&child.name)));
        }
    }

    /// A file itself, or the files below a folder, sorted.
    pub fn files(&self, path: &Path) -> Vec<PathBuf> {
        let mut files = Vec::new();
        match self.entry(path) {
            Some(Entry::File) => files.push(path.to_owned()),
            Some(Entry::Folder) => self.walk(path, &mut |folder, children| {
                let own = children.iter().filter(|child| child.entry == Entry::File);
                files.extend(own.map(|child| folder.join(&child.name)));
            }),
            None => {}
        }
        files.sort();
        files
    }

    pub fn kustomization_in(&self, folder: &Path) -> Option<PathBuf> {
        KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|file| self.entry(file) == Some(Entry::File))
    }

    /// The files and folders that a kustomization names, in any field.
    pub fn named_by(&self, folder: &Path, kustomization: &Json) -> Vec<PathBuf> {
        let mut texts = Vec::new();
        for (field, value) in kustomization.entries() {
            if !matches!(
                field.as_str(),
                "apiVersion" | "kind" | "namespace" | "namePrefix" | "nameSuffix" | "images"
            ) {
                add_paths(value, &mut texts);
            }
        }
        let paths = texts.into_iter().map(|text| clean(&folder.join(text)));
        paths.filter(|path| self.exists(path)).collect()
    }

    /// These paths, and all else that a render of them can read: what links, `file://` dependencies and kustomizations
    /// lead to. A folder stands for all that is below it.
    pub fn reach(&self, paths: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
        let (mut reached, mut open) = (BTreeSet::new(), Vec::from_iter(paths));
        while let Some(path) = open.pop() {
            let path = clean(&path);
            if !reached.insert(path.clone()) || !self.is_folder(&path) {
                continue;
            }
            if let Tree::Past(checkout) = self {
                open.extend(checkout.links_below(&path));
            }
            // `..` starts from where a link leads, and not from the link.
            let folder = self.real(&path).unwrap_or(path);
            for dependency in self.dependencies(&folder) {
                open.extend(
                    dependency["repository"].text().strip_prefix("file://").map(|own| folder.join(own)),
                );
            }
            if let Some(kustomization) = self.kustomization_in(&folder).and_then(|file| self.json(&file).ok())
            {
                open.extend(self.named_by(&folder, &kustomization));
            }
        }
        reached
    }

    /// What a chart's folder says that it depends on.
    pub fn dependencies(&self, chart: &Path) -> Vec<Json> {
        if !self.exists(&chart.join("Chart.yaml")) {
            return Vec::new();
        }
        let files =
            ["Chart.yaml", "requirements.yaml"].map(|name| self.json(&chart.join(name)).unwrap_or_default());
        files.iter().flat_map(|file| file["dependencies"].items()).cloned().collect()
    }

    /// Where a source is for code that reads the disk, together with other paths that it needs beside it.
    pub fn on_disk(&self, path: &Path, beside: &[PathBuf]) -> Result<PathBuf> {
        let Tree::Past(checkout) = self else { return Ok(path.to_owned()) };
        let reached = self.reach(beside.iter().cloned().chain([path.to_owned()]));
        match checkout.moved(path) {
            Some(moved) if reached.iter().any(|path| checkout.differs(path)) => {
                reached.iter().try_for_each(|path| checkout.fill(path))?;
                Ok(moved)
            }
            _ => Ok(path.to_owned()),
        }
    }
}

/// Maps merge key by key. Anything else replaces what was there.
pub fn lay_over(base: &mut Json, top: &Json) {
    match (base.is_object(), top) {
        (true, Json::Object(fields)) => {
            fields.iter().for_each(|(key, value)| lay_over(&mut base[key], value))
        }
        _ => *base = top.clone(),
    }
}

/// Each text that may be a path. A generator's file may have `KEY=` before it.
fn add_paths<'a>(value: &'a Json, found: &mut Vec<&'a str>) {
    match value {
        Json::String(text) if !text.contains('\n') && !text.contains("://") && !text.is_empty() => {
            found.extend([text.as_str()].into_iter().chain(text.split_once('=').map(|(_, path)| path)));
        }
        Json::Array(items) => items.iter().for_each(|item| add_paths(item, found)),
        Json::Object(fields) => {
            let others = ["name", "target", "targets", "literals", "pairs", "options", "valuesInline"];
            let fields = fields.iter().filter(|(field, _)| !others.contains(&field.as_str()));
            fields.for_each(|(_, value)| add_paths(value, found));
        }
        _ => {}
    }
}

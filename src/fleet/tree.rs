//! The files that a fleet is read from: the working tree's, or those of a Git revision.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;

use super::memory::Table;
pub use super::working_tree::Child;
use super::working_tree::WorkingTree;
use crate::error::{Error, Result};
use crate::fetch::{Checkout, Entry};
pub use crate::kustomize::FILE_NAMES as KUSTOMIZATIONS;
use crate::manifest::Fields;
use crate::paths::{clean, join};
use crate::source::text;
use crate::yaml;

/// The default is the working tree, with nothing remembered.
#[derive(Clone, Default)]
pub struct Tree {
    now: Arc<WorkingTree>,
    past: Option<Arc<Checkout>>,
    /// The answers of [`Tree::differs_itself`], which each build asks of the folders above a change.
    replaced: Arc<Table<OsString, bool>>,
}

pub fn is_yaml(name: &str) -> bool {
    name.ends_with(".yaml") || name.ends_with(".yml")
}

impl Tree {
    /// The working tree, for as long as nothing writes to it.
    pub fn remembering() -> Self {
        Self { now: Arc::new(WorkingTree::remembering()), ..Self::default() }
    }

    pub fn at(&self, revision: Arc<Checkout>) -> Self {
        Self { now: self.now.clone(), past: Some(revision), replaced: Arc::default() }
    }

    /// `None` for the working tree.
    pub fn revision(&self) -> Option<&Checkout> {
        self.past.as_deref()
    }

    /// The revision, where the working tree cannot answer for a path.
    fn changed(&self, path: &Path) -> Option<&Checkout> {
        self.revision().filter(|checkout| checkout.differs(path))
    }

    pub fn entry(&self, path: &Path) -> Option<Entry> {
        match self.changed(path) {
            Some(checkout) => checkout.entry(path),
            None => self.now.entry(path),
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
        self.changed(path).is_some()
    }

    /// Whether a folder differs, or anything that a link below it leads to.
    pub fn differs_with_links(&self, folder: &Path) -> bool {
        self.revision().is_some_and(|checkout| {
            checkout.differs(folder) || checkout.links_below(folder).iter().any(|link| checkout.differs(link))
        })
    }

    /// Whether a file is not as in the working tree, or a folder is only in one of the two.
    pub fn differs_itself(&self, path: &Path) -> bool {
        let is_replaced = || !self.is_folder(path) || self.find(path) != self.now.find(path);
        self.differs(path) && self.replaced.get_or(path.as_os_str(), is_replaced)
    }

    /// The whole path of a file or a folder, with its links followed.
    pub fn find(&self, path: &Path) -> Option<(PathBuf, Entry)> {
        match self.changed(path) {
            Some(checkout) => checkout.real(path).zip(checkout.entry(path)),
            None => self.now.find(path),
        }
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        match self.changed(path) {
            None => self.now.read(path),
            Some(_) if !self.exists(path) => Err(Error::new(format!("there was no file {}", path.display()))),
            Some(checkout) => text::read_bytes(&checkout.content_at(path)),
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
        let Some(checkout) = self.revision().filter(|_| self.differs_with_links(folder)) else {
            return self.now.children(folder);
        };
        let child = |name: String| {
            let path = join(folder, &name);
            Some(Child { entry: self.entry(&path)?, is_link: checkout.is_link(&path), name })
        };
        checkout.names_in(folder).into_iter().filter_map(child).collect()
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
            open.extend(inner.map(|child| join(&folder, &child.name)));
        }
    }

    /// A file itself, or the files below a folder, sorted.
    pub fn files(&self, path: &Path) -> Vec<PathBuf> {
        let mut files = Vec::new();
        match self.entry(path) {
            Some(Entry::File) => files.push(path.to_owned()),
            Some(Entry::Folder) => self.walk(path, &mut |folder, children| {
                let own = children.iter().filter(|child| child.entry == Entry::File);
                files.extend(own.map(|child| join(folder, &child.name)));
            }),
            None => {}
        }
        files.sort();
        files
    }

    pub fn kustomization_in(&self, folder: &Path) -> Option<PathBuf> {
        KUSTOMIZATIONS
            .iter()
            .map(|name| join(folder, name))
            .find(|file| self.entry(file) == Some(Entry::File))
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
        let paths = texts.into_iter().map(|text| clean(join(folder, text)));
        paths.filter(|path| self.exists(path)).collect()
    }

    /// These paths, and all else that a render of them can read: what links, `file://` dependencies and kustomizations
    /// lead to. A folder stands for all that is below it.
    pub fn reach(&self, paths: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
        let (mut reached, mut open) = (BTreeSet::new(), Vec::from_iter(paths));
        while let Some(path) = open.pop() {
            let path = clean(path);
            if !reached.insert(path.clone()) || !self.is_folder(&path) {
                continue;
            }
            if let Some(checkout) = self.revision() {
                open.extend(checkout.links_below(&path));
            }
            // `..` starts from where a link leads, and not from the link.
            let folder = self.find(&path).map_or(path, |(real, _)| real);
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

    /// Whether anything differs that a render of a path can read.
    pub fn leads_to_change(&self, path: &Path) -> bool {
        self.past.is_some() && self.reach([path.to_owned()]).iter().any(|path| self.differs(path))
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
        let Some(checkout) = self.revision() else { return Ok(path.to_owned()) };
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

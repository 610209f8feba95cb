//! The files below the current folder. A search asks about each several times, and the disk is asked once.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::error::Result;
use crate::fetch::{Entry, confine};
use crate::paths::{self, dotted};
use crate::source::text;

/// A larger file is read anew, which then costs little beside parsing it.
const KEPT_BYTES: usize = 8 << 10;

/// The default remembers nothing.
#[derive(Default)]
pub struct WorkingTree {
    /// The real path of the current folder.
    here: Option<PathBuf>,
    top: Node,
}

#[derive(Clone)]
pub struct Child {
    pub name: String,
    pub entry: Entry,
    pub is_link: bool,
}

#[derive(Default)]
struct Node {
    /// Sorted by name. `None` for a folder that cannot be listed.
    children: OnceLock<Option<Vec<(Child, Node)>>>,
    content: OnceLock<Vec<u8>>,
}

/// What the listings say of a path that meets no link.
enum Listed<'a> {
    Found { node: &'a Node, entry: Entry, name: &'a str },
    Missing,
}

impl WorkingTree {
    /// For as long as nothing writes below the current folder.
    pub fn remembering() -> Self {
        // Elsewhere, a name may also be found in another case than it is listed in.
        let is_exact = cfg!(target_os = "linux") && !confine::is_confined();
        let temporary = std::env::temp_dir().canonicalize().unwrap_or_default();
        let here = std::env::current_dir().ok().filter(|here| is_exact && !temporary.starts_with(here));
        Self { here, top: Node::default() }
    }

    fn listed<'a>(&'a self, path: &'a Path) -> Option<Listed<'a>> {
        let name = paths::from_here(path, self.here.as_ref()?)?;
        let (mut node, mut entry, mut start) = (&self.top, Entry::Folder, 0);
        for step in name.split_terminator('/') {
            if entry == Entry::File {
                return Some(Listed::Missing);
            }
            let children = node.children(&name[..start])?;
            let Ok(place) = children.binary_search_by(|(child, _)| child.name.as_str().cmp(step)) else {
                return Some(Listed::Missing);
            };
            let (child, inner) = &children[place];
            if child.is_link {
                return None;
            }
            (node, entry, start) = (inner, child.entry, start + step.len() + 1);
        }
        Some(Listed::Found { node, entry, name })
    }

    pub fn entry(&self, path: &Path) -> Option<Entry> {
        match self.listed(path) {
            Some(Listed::Found { entry, .. }) => Some(entry),
            Some(Listed::Missing) => None,
            None => entry_on_disk(path),
        }
    }

    /// The whole path of a file or a folder, with its links followed.
    pub fn find(&self, path: &Path) -> Option<(PathBuf, Entry)> {
        match self.listed(path) {
            Some(Listed::Found { entry, name: "", .. }) => Some((self.here.clone()?, entry)),
            Some(Listed::Found { entry, name, .. }) => Some((paths::join(self.here.as_ref()?, name), entry)),
            Some(Listed::Missing) => None,
            None => entry_on_disk(path).and_then(|entry| Some((dotted(path).canonicalize().ok()?, entry))),
        }
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let Some(Listed::Found { node, .. }) = self.listed(path) else { return text::read_bytes(path) };
        if let Some(content) = node.content.get() {
            return Ok(content.clone());
        }
        let content = text::read_bytes(path)?;
        if content.len() <= KEPT_BYTES {
            node.content.get_or_init(|| content.clone());
        }
        Ok(content)
    }

    /// Sorted by name. A folder that cannot be read has none.
    pub fn children(&self, folder: &Path) -> Vec<Child> {
        match self.listed(folder) {
            Some(Listed::Found { node, name, .. }) => {
                node.children(name).unwrap_or_default().iter().map(|(child, _)| child.clone()).collect()
            }
            Some(Listed::Missing) => Vec::new(),
            None => list(folder).unwrap_or_default(),
        }
    }
}

impl Node {
    fn children(&self, folder: &str) -> Option<&[(Child, Node)]> {
        let with_nodes =
            |children: Vec<Child>| children.into_iter().map(|child| (child, Node::default())).collect();
        self.children.get_or_init(|| list(Path::new(folder)).map(with_nodes)).as_deref()
    }
}

fn entry_on_disk(path: &Path) -> Option<Entry> {
    confine::check_path(&dotted(path)).ok()?;
    Entry::on_disk(path)
}

/// The files and folders in a folder, and the links that lead to one.
fn list(folder: &Path) -> Option<Vec<Child>> {
    let child = |found: std::fs::DirEntry| {
        let (name, kind) = (found.file_name().into_string().ok()?, found.file_type().ok()?);
        let entry = match kind {
            _ if kind.is_symlink() => entry_on_disk(&found.path())?,
            _ if kind.is_dir() => Entry::Folder,
            _ => kind.is_file().then_some(Entry::File)?,
        };
        Some(Child { name, entry, is_link: kind.is_symlink() })
    };
    let folder = dotted(folder);
    confine::check_path(&folder).ok()?;
    let mut children = Vec::from_iter(folder.read_dir().ok()?.flatten().filter_map(child));
    children.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Some(children)
}

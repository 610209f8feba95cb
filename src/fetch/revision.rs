//! A repository's files as they were at a Git revision.
//!
//! Only the files that differ from the working tree are checked out, so the cost follows the size of the change. A file
//! that Git ignores, or that is outside the repository, is the same at every revision.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::changes::{self, Stored};
use super::local_git::{answer, git};
use super::ways::{Way, Ways};
use crate::error::{Doing, Error, Result};

/// As many as Linux follows in one path.
const LINKS_IN_A_PATH: usize = 40;

/// The files stay for as long as this lives. Paths come and go as the working tree's own, from the current folder.
pub struct Checkout {
    top: PathBuf,
    /// `top`, as a path from the current folder.
    top_as_given: PathBuf,
    here: PathBuf,
    /// Holds the old version of each changed file, every link, and what [`Checkout::fill`] added.
    tree: PathBuf,
    old: BTreeSet<String>,
    changed: BTreeSet<String>,
    links: BTreeMap<String, PathBuf>,
    ways: Ways,
    /// The submodules that were at another commit.
    moved_modules: BTreeSet<String>,
    filled: Mutex<BTreeSet<String>>,
    _folder: tempfile::TempDir,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    File,
    Folder,
}

impl Entry {
    pub fn on_disk(path: &Path) -> Option<Self> {
        let about = std::fs::metadata(Path::new(".").join(path)).ok()?;
        // A pipe or a device is neither, so that nothing waits on one.
        if about.is_dir() { Some(Entry::Folder) } else { about.is_file().then_some(Entry::File) }
    }
}

/// A path within the repository, with the revision's links followed.
struct Resolved {
    name: String,
    /// Whether it, or a link on the way to it, is another thing in the working tree.
    is_changed: bool,
}

fn below<'a>(names: &'a BTreeSet<String>, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let from = names.range::<str, _>((Bound::Included(start.as_str()), Bound::Unbounded));
    from.map(String::as_str).take_while(move |name| name.starts_with(&start))
}

impl Checkout {
    /// Checks out a revision of the repository around a folder.
    pub fn of(folder: &Path, revision: &str) -> Result<Self> {
        let top_as_given = folder.join(answer(git(folder).args(["rev-parse", "--show-cdup"]))?);
        let top = Path::new(".").join(&top_as_given).canonicalize().doing("cannot find the repository")?;
        let temporary = tempfile::tempdir().doing("cannot make a temporary folder")?;
        let tree = temporary.path().canonicalize().doing("cannot make a temporary folder")?.join("tree");
        // The empty `.git` marks where paths from the repository's root start.
        std::fs::create_dir_all(tree.join(".git")).doing("cannot make a temporary folder")?;
        let (files, changed) = changes::read(&top, revision)?;
        changes::write_out(&top, &files, |name, stored| stored.is_link() || changed.contains(name), &tree)?;
        let names = |is_meant: fn(&Stored) -> bool| {
            files.iter().filter(move |(_, stored)| is_meant(stored)).map(|(name, _)| name.clone())
        };
        let target = |name: String| std::fs::read_link(tree.join(&name)).ok().map(|target| (name, target));
        let links: BTreeMap<String, PathBuf> = names(Stored::is_link).filter_map(target).collect();
        let here = Path::new(".").canonicalize().doing("cannot find the current folder")?;
        Ok(Self {
            ways: Ways::to(&changed, links.keys(), &top, &here),
            moved_modules: names(Stored::is_submodule).filter(|name| changed.contains(name)).collect(),
            old: files.into_keys().collect(),
            filled: Mutex::default(),
            _folder: temporary,
            top,
            top_as_given,
            here,
            tree,
            changed,
            links,
        })
    }

    fn resolve(&self, path: &Path) -> Option<Resolved> {
        self.follow(self.here.join(path)).or_else(|| self.follow(path.canonicalize().ok()?))
    }

    /// Whether files were only edited, so that each folder holds the same names as in the working tree.
    pub fn has_same_names(&self) -> bool {
        let is_edited = |name: &String| {
            [&self.top, &self.tree]
                .iter()
                .all(|root| root.join(name).symlink_metadata().is_ok_and(|about| about.is_file()))
        };
        self.changed.iter().all(is_edited)
    }

    fn follow(&self, mut path: PathBuf) -> Option<Resolved> {
        let name_of = |path: &Path| Some(path.strip_prefix(&self.top).ok()?.to_str()?.replace('\\', "/"));
        let mut is_changed = false;
        'anew: for _ in 0..LINKS_IN_A_PATH {
            let (mut reached, mut steps) = (PathBuf::new(), path.components());
            while let Some(step) = steps.next() {
                if step == Component::ParentDir {
                    reached.pop();
                    continue;
                }
                reached.push(step);
                let Some(name) = name_of(&reached) else { continue };
                is_changed |= self.changed.contains(&name);
                if let Some(target) = self.links.get(&name) {
                    reached.pop();
                    path = reached.join(target).join(steps.as_path());
                    continue 'anew;
                }
            }
            return Some(Resolved { name: name_of(&reached)?, is_changed });
        }
        None
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.resolve(path).is_some()
    }

    /// Whether a file, or anything below a folder, differs from the working tree.
    pub fn differs(&self, path: &Path) -> bool {
        match self.ways.at(path, &self.here) {
            Way::Aside | Way::AboveLink => false,
            Way::AboveChange => true,
            Way::Unknown => self
                .resolve(path)
                .is_some_and(|path| path.is_changed || below(&self.changed, &path.name).next().is_some()),
        }
    }

    pub fn entry(&self, path: &Path) -> Option<Entry> {
        let Some(Resolved { name, is_changed }) = self.resolve(path) else { return Entry::on_disk(path) };
        if below(&self.old, &name).next().is_some() {
            Some(Entry::Folder)
        } else if is_changed && self.changed.contains(&name) {
            Entry::on_disk(&self.tree.join(name))
        } else if below(&self.changed, &name).next().is_some() || (is_changed && !self.old.contains(&name)) {
            None
        } else {
            Entry::on_disk(&self.top.join(name))
        }
    }

    /// Where the content that a file had is.
    pub fn content_at(&self, path: &Path) -> PathBuf {
        match self.resolve(path) {
            Some(Resolved { name, is_changed: true }) => {
                let is_kept = self.old.contains(&name) && !self.changed.contains(&name);
                if is_kept { self.top.join(name) } else { self.tree.join(name) }
            }
            _ => path.to_owned(),
        }
    }

    /// The names that a folder had, and perhaps some that only the working tree has.
    pub fn names_in(&self, folder: &Path) -> BTreeSet<String> {
        let Some(Resolved { name, .. }) = self.resolve(folder) else { return BTreeSet::new() };
        let first_step =
            |path: &str| Some(path[name.len()..].trim_start_matches('/').split('/').next()?.to_owned());
        let now = self.top.join(&name).read_dir().into_iter().flatten().flatten();
        let now = now.filter_map(|entry| entry.file_name().into_string().ok());
        below(&self.changed, &name).filter_map(first_step).chain(now).collect()
    }

    pub fn is_link(&self, path: &Path) -> bool {
        let name = || Some(Path::new(&self.resolve(path.parent()?)?.name).join(path.file_name()?));
        !self.links.is_empty() && name().is_some_and(|name| self.links.contains_key(&*name.to_string_lossy()))
    }

    pub fn links_below(&self, folder: &Path) -> Vec<PathBuf> {
        if self.links.is_empty() || self.ways.at(folder, &self.here) == Way::Aside {
            return Vec::new();
        }
        let Some(Resolved { name, .. }) = self.resolve(folder) else { return Vec::new() };
        let start = if name.is_empty() { name } else { name + "/" };
        let links = self.links.range(start.clone()..).take_while(|(link, _)| link.starts_with(&start));
        links.map(|(link, _)| self.top_as_given.join(link)).collect()
    }

    /// Where a path of the repository is in the checkout, once it is filled in.
    pub fn moved(&self, path: &Path) -> Option<PathBuf> {
        Some(self.tree.join(self.resolve(path)?.name))
    }

    /// The whole path in the working tree, with the revision's links followed.
    pub fn real(&self, path: &Path) -> Option<PathBuf> {
        Some(self.top.join(self.resolve(path)?.name).components().collect())
    }

    /// The working tree's name for a file of the checkout.
    pub fn name_of(&self, path: &Path) -> Option<PathBuf> {
        Some(self.top_as_given.join(path.strip_prefix(&self.tree).ok()?))
    }

    /// Completes a file or a folder of the checkout with what has not changed.
    pub fn fill(&self, path: &Path) -> Result<()> {
        let Some(Resolved { name, .. }) = self.resolve(path) else { return Ok(()) };
        let overlaps =
            |module: &&String| Path::new(&name).starts_with(module) || Path::new(module).starts_with(&name);
        if let Some(module) = self.moved_modules.iter().find(overlaps) {
            return Err(Error::new(format!(
                "the submodule {module} was at another commit, which trueup does not read"
            )));
        }
        // Held throughout, so that nobody reads a folder that is half filled.
        let mut filled = self.filled.lock().unwrap_or_else(PoisonError::into_inner);
        if Path::new(&name).ancestors().any(|above| filled.contains(&*above.to_string_lossy())) {
            return Ok(());
        }
        if self.entry(path).is_some() {
            self.copy_unchanged(&name).doing(format_args!("cannot check out {}", path.display()))?;
        }
        filled.insert(name);
        Ok(())
    }

    fn copy_unchanged(&self, name: &str) -> std::io::Result<()> {
        let start = self.top.join(name);
        if !start.exists() {
            return Ok(());
        }
        std::fs::create_dir_all(self.tree.join(name).parent().unwrap_or(&self.tree))?;
        let mut entries = walkdir::WalkDir::new(start).into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let name = entry.path().strip_prefix(&self.top).unwrap_or(entry.path());
            let (to, text) = (self.tree.join(name), name.to_string_lossy().replace('\\', "/"));
            let is_added = self.changed.contains(&text) || entry.file_name() == ".git";
            if entry.file_type().is_dir() {
                if is_added || self.entry(entry.path()).is_none() {
                    entries.skip_current_dir();
                } else {
                    std::fs::create_dir_all(to)?;
                }
            } else if entry.file_type().is_file() && !is_added {
                match std::fs::hard_link(entry.path(), &to) {
                    Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
                        std::fs::copy(entry.path(), to)?;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

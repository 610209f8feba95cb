//! The Git repository that holds a fleet: which URLs mean it, and which of its files hold what.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};

use super::declared::Unresolved;
use super::memory::{Documents, Memory, Pin, Table, locked};
use super::tree::{KUSTOMIZATIONS, Tree, is_yaml};
use crate::error::{Error, Result};
use crate::fetch::{self, Checkout, Entry, confine, shown};
use crate::manifest::{self, Object, Origin, Section};
use crate::parallel;
use crate::paths::{clean, join};
use crate::source::text;

pub struct Repository<'a> {
    pub root: PathBuf,
    pub tree: Tree,
    pub memory: &'a Memory,
    folders: BTreeMap<String, PathBuf>,
    /// The URL by which its objects call it.
    own: Mutex<Option<String>>,
    remotes: OnceLock<Vec<String>>,
    scans: Table<PathBuf, Arc<Scan>>,
    /// Many releases share a folder.
    names: Table<OsString, Arc<BTreeSet<String>>>,
}

/// Where a Git source is on this machine.
#[derive(Clone)]
pub struct Location {
    pub root: PathBuf,
    pinned: Option<Arc<Checkout>>,
    /// What was assumed.
    pub note: Option<String>,
}

/// The YAML files and the charts below a folder, sorted.
#[derive(Default)]
pub struct Scan {
    pub files: Vec<PathBuf>,
    pub charts: Vec<PathBuf>,
}

/// A sign, far quicker to find than the objects themselves, that a file may hold some.
#[derive(Clone, Copy)]
pub enum Mark {
    Flux,
    FluxKustomization,
    FluxInstance,
    HelmRelease,
    Values,
    Argocd,
    Application,
    ApplicationValues,
    Cluster,
}

/// None may be the start of another.
const SIGNS: [(&str, Mark); 16] = [
    ("toolkit.fluxcd.io/", Mark::Flux),
    ("extensions.fluxcd.io/", Mark::Flux),
    ("kustomize.toolkit.fluxcd.io/v", Mark::FluxKustomization),
    ("FluxInstance", Mark::FluxInstance),
    ("helm.toolkit.fluxcd.io/v", Mark::HelmRelease),
    ("ConfigMap", Mark::Values),
    ("Secret", Mark::Values),
    ("argoproj.io/v1alpha1", Mark::Argocd),
    (": Application", Mark::Application),
    ("\"Application", Mark::Application),
    ("'Application", Mark::Application),
    ("applications:", Mark::ApplicationValues),
    ("applicationsets:", Mark::ApplicationValues),
    ("\"applications\"", Mark::ApplicationValues),
    ("\"applicationsets\"", Mark::ApplicationValues),
    ("argocd.argoproj.io/secret-type", Mark::Cluster),
];

#[derive(Clone, Copy, Default)]
pub struct Marks(u16);

impl Marks {
    pub fn of(text: &[u8]) -> Self {
        // A search for overlapping matches would go byte by byte, and this kind uses vector instructions.
        static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
            let mut builder = AhoCorasick::builder();
            builder
                .match_kind(MatchKind::LeftmostFirst)
                .build(SIGNS.map(|(sign, _)| sign))
                .expect("a few short texts")
        });
        let (mut marks, mut rest) = (Self::default(), text);
        while let Some(found) = FINDER.find(rest) {
            marks.0 |= 1 << SIGNS[found.pattern()].1 as u16;
            rest = &rest[found.start() + 1..];
        }
        marks
    }

    pub fn has(self, mark: Mark) -> bool {
        self.0 & (1 << mark as u16) != 0
    }

    pub fn has_applications(self) -> bool {
        self.has(Mark::Argocd) && self.has(Mark::Application)
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

fn normal(url: &str) -> String {
    let bare = url.split_once("://").map_or(url, |(_, rest)| rest);
    let bare = bare.split_once('@').map_or(bare, |(_, rest)| rest).replace(':', "/");
    bare.trim_end_matches('/').trim_end_matches(".git").to_lowercase()
}

/// The root of the Git repository around a folder, or else the folder itself.
pub fn root_around(folder: &Path) -> PathBuf {
    let depth = std::path::absolute(folder.join(".")).map_or(0, |path| path.components().count());
    let mut above = std::iter::successors(Some(folder.to_owned()), |path| Some(path.join(".."))).take(depth);
    clean(above.find(|path| path.join(".git").exists()).unwrap_or_else(|| folder.to_owned()))
}

/// A path from the root of a repository.
pub fn from_root(root: &Path, path: &Path) -> Option<PathBuf> {
    let whole = |path: &Path| std::path::absolute(Path::new(".").join(path)).ok().map(|path| clean(&path));
    Some(whole(path)?.strip_prefix(whole(root)?).ok()?.to_owned())
}

impl Location {
    pub fn at(root: PathBuf) -> Self {
        Self { root, pinned: None, note: None }
    }

    /// A path of the source, with all that it leads to ready to be read.
    pub fn path(&self, path: &str) -> Result<PathBuf> {
        let path = clean(join(&self.root, path.trim_start_matches('/')));
        if let Some((checkout, own)) =
            self.pinned.as_ref().and_then(|pinned| Some((pinned, pinned.name_of(&path)?)))
        {
            Tree::default()
                .at(checkout.clone())
                .reach([own])
                .iter()
                .try_for_each(|path| checkout.fill(path))?;
        }
        Ok(path)
    }
}

impl<'a> Repository<'a> {
    pub fn around(
        folder: &Path,
        folders: &BTreeMap<String, PathBuf>,
        tree: Tree,
        memory: &'a Memory,
    ) -> Self {
        Self {
            root: root_around(folder),
            folders: folders.iter().map(|(url, path)| (normal(url), clean(folder.join(path)))).collect(),
            own: Mutex::default(),
            remotes: OnceLock::new(),
            scans: Table::default(),
            names: Table::default(),
            tree,
            memory,
        }
    }

    /// A path that the user gave, spelled as those that the repository's objects lead to.
    pub fn spelled(&self, path: &Path) -> PathBuf {
        from_root(&self.root, path).map_or_else(|| clean(path), |within| clean(self.root.join(within)))
    }

    fn remotes(&self) -> &[String] {
        self.remotes.get_or_init(|| {
            let urls = if confine::is_confined() { Vec::new() } else { fetch::remotes(&self.root) };
            urls.iter().filter(|url| url.contains(':')).map(|url| normal(url)).collect()
        })
    }

    /// Whether a path exists here, and is more than the root that every repository has.
    pub fn has(&self, path: &str) -> bool {
        self.has_below(&self.root, path)
    }

    pub fn has_below(&self, folder: &Path, path: &str) -> bool {
        let path = clean(Path::new(path.trim_start_matches('/')));
        path.file_name().is_some() && self.tree.exists(&folder.join(path))
    }

    pub fn call_own(&self, url: &str) {
        locked(&self.own).get_or_insert_with(|| normal(url));
    }

    /// Settles which of some URLs, each with a path that is asked of it, means this repository: that of a remote, or else
    /// the one whose paths are here. A clone may be of a fork or a mirror.
    pub fn recognise(&self, sources: &[(&str, &str)]) {
        let mut own = locked(&self.own);
        if own.is_some() {
            return;
        }
        let mut scores: BTreeMap<String, (BTreeSet<&str>, usize)> = BTreeMap::new();
        for (place, (url, path)) in sources.iter().enumerate().filter(|(_, (url, _))| !url.contains("{{")) {
            let (paths, _) = scores.entry(normal(url)).or_insert((BTreeSet::new(), place));
            if !paths.contains(path) && self.has(path) {
                paths.insert(path);
            }
        }
        scores.retain(|url, _| !self.folders.contains_key(url) && !url.is_empty());
        let rank = |(url, (paths, place)): &(String, (BTreeSet<&str>, usize))| {
            (self.remotes().contains(url), paths.len(), std::cmp::Reverse(*place))
        };
        let best = scores.into_iter().max_by_key(rank);
        *own = best
            .filter(|best| rank(best).0 || rank(best).1 > 0 || self.remotes().is_empty())
            .map(|(url, _)| url);
    }

    /// The folder that the settings give for a URL.
    pub fn given_for(&self, url: &str) -> Option<&PathBuf> {
        self.folders.get(&normal(url))
    }

    /// Where a Git source is. `path` is one that is asked of it.
    pub fn locate(&self, url: &str, revision: &str, path: &str) -> Result<Location, Unresolved> {
        let name = normal(url);
        if let Some(folder) = self.folders.get(&format!("{name}#{}", revision.to_lowercase())) {
            return Ok(Location::at(folder.clone()));
        }
        if let Some(folder) = self.folders.get(&name) {
            return self.at_revision(folder, url, revision, path);
        }
        if url.contains("{{") {
            let reason = Error::new(format!("no generator gives the parameter in its source, {url}"));
            return Err(Unresolved::Skipped(
                reason.note("if it is a cluster's, give the clusters with --clusters FILE"),
            ));
        }
        self.recognise(&[(url, path)]);
        let own = locked(&self.own).clone().unwrap_or_default();
        let is_mirror = || own.rsplit('/').next() == name.rsplit('/').next() && self.has(path);
        if own == name || self.remotes().contains(&name) || is_mirror() {
            return self.at_revision(&self.root, url, revision, path);
        }
        let reason = Error::new(format!("its source {} is another repository", shown_url(url)));
        Err(Unresolved::Skipped(reason.note(way_out(url, ""))))
    }

    /// A branch is where a change is going, so the working tree stands for it. A tag or a commit stays as it is.
    fn at_revision(
        &self,
        root: &Path,
        url: &str,
        revision: &str,
        path: &str,
    ) -> Result<Location, Unresolved> {
        let mut location = Location::at(root.to_owned());
        if matches!(revision.trim_start_matches("refs/heads/"), "" | "HEAD" | "main" | "master")
            || confine::is_confined()
        {
            return Ok(location);
        }
        match self.memory.pinned.get_or(&(root.to_owned(), revision.to_owned()), || self.pin(root, revision))
        {
            Pin::Commit(checkout) => {
                location.root = checkout.moved(root).unwrap_or(location.root);
                location.pinned = Some(checkout);
            }
            _ if !self.tree.exists(&location.path(path)?) => {
                let reason =
                    Error::new(format!("its source is at {revision}, and the working tree has no {path}"));
                return Err(Unresolved::Skipped(reason.note(way_out(url, &format!("#{revision}")))));
            }
            Pin::Branch => {}
            Pin::Missing => {
                location.note =
                    Some(format!("this clone has no revision {revision}, so the working tree stands for it"));
            }
        }
        Ok(location)
    }

    fn pin(&self, root: &Path, revision: &str) -> Pin {
        match fetch::reference(root, revision) {
            Some(name) if name.is_empty() || name.starts_with("refs/tags/") => Checkout::of(root, revision)
                .map_or(Pin::Missing, |checkout| Pin::Commit(self.memory.keep(checkout))),
            Some(_) => Pin::Branch,
            None if fetch::reference(root, &format!("origin/{revision}")).is_some() => Pin::Branch,
            None => Pin::Missing,
        }
    }

    /// Leaves out what is hidden, within a chart, or trueup's own output.
    pub fn scan(&self, path: &Path) -> Arc<Scan> {
        let scan = || {
            let mut scan = Scan::default();
            if self.tree.entry(path) == Some(Entry::File) {
                scan.files.push(path.to_owned());
            }
            self.tree.walk(path, &mut |folder, children| {
                if children.iter().any(|child| child.name == "Chart.yaml") {
                    scan.charts.push(folder.to_owned());
                    if folder != path {
                        children.clear();
                    }
                    children.retain(|child| child.name != "templates" && child.name != "charts");
                }
                if folder != path && children.iter().any(|child| child.name.starts_with(".trueup_")) {
                    children.clear();
                }
                children.retain(|child| !child.name.starts_with('.') && child.name != "node_modules");
                let files = children.iter().filter(|child| child.entry == Entry::File);
                let read = files
                    .filter(|child| is_yaml(&child.name) || KUSTOMIZATIONS.contains(&child.name.as_str()));
                scan.files.extend(read.map(|child| join(folder, &child.name)));
            });
            scan.files.sort();
            Arc::new(scan)
        };
        self.scans.get_or(path, || match self.tree.revision() {
            Some(checkout) if !checkout.has_same_names() => scan(),
            _ => self.memory.scans.get_or(path, scan),
        })
    }

    pub fn names_in(&self, folder: &Path) -> Arc<BTreeSet<String>> {
        let list = || Arc::new(self.tree.children(folder).into_iter().map(|child| child.name).collect());
        self.names.get_or(folder.as_os_str(), list)
    }

    /// Reads the marks of all files below a folder side by side, for a search that will ask for each.
    pub fn read_marks(&self, folder: &Path) {
        const FILES_AT_ONCE: usize = 128;
        if self.tree.revision().is_none() {
            let scan = self.scan(folder);
            parallel::releases(scan.files.chunks(FILES_AT_ONCE), |files| {
                for file in files {
                    self.marks(file);
                }
            });
        }
    }

    pub fn marks(&self, file: &Path) -> Marks {
        let find = || {
            // A file that is not text has to get as far as the error that says so.
            let bytes = self.tree.read(file).unwrap_or_default();
            Marks::of(text::decode(&bytes, "").as_deref().map_or(&bytes, str::as_bytes))
        };
        if self.tree.differs(file) { find() } else { self.memory.marks.get_or(file.as_os_str(), find) }
    }

    /// The documents of a file as it stands, with no kustomization applied.
    pub fn objects_in(&self, file: &Path) -> Result<Documents> {
        let read = || {
            let (name, text) = (self.memory.name_of(&file.to_string_lossy()), self.tree.text(file)?);
            let origin = Origin::verbatim(&name, &name, Section::Manifests, text.as_str().into());
            Ok(manifest::documents(&text, "", &origin)?
                .into_iter()
                .flat_map(Object::flatten)
                .map(Arc::new)
                .collect())
        };
        if self.tree.differs(file) { read() } else { self.memory.objects.get_or(file.as_os_str(), read) }
    }
}

pub fn is_kustomization(file: &Path) -> bool {
    file.file_name().is_some_and(|name| KUSTOMIZATIONS.iter().any(|known| name == *known))
}

/// Without a login, in any of Git's spellings.
pub fn shown_url(url: &str) -> String {
    if url.contains("://") { shown(url) } else { url.to_owned() }
}

pub fn way_out(url: &str, revision: &str) -> String {
    let key = serde_json::json!(shown_url(url) + revision);
    format!("to check it, put it in a folder and say so in trueup.yaml: repositories: {{{key}: FOLDER}}")
}

//! What the readers of Argo CD's and Flux's objects give for each release.

use std::hash::{BuildHasher, Hash, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use crate::error::Error;
use crate::manifest::{Fields, Object};
use crate::paths::dotted;
use crate::settings::{Draft, id_of_path};

/// The object, or the entry of the settings, that asks for a release.
#[derive(Clone, Default)]
pub struct Declaration {
    /// Empty for a release that the flags or the settings describe themselves.
    pub kind: String,
    pub name: String,
    pub namespace: String,
    /// Tells apart the releases of one object, such as an Application with several sources.
    pub part: usize,
    pub cluster: Option<String>,
    pub file: String,
    pub line: Line,
    /// Where its objects come from, in words.
    pub source: String,
    /// The file or folder from which it was reached.
    pub entry: PathBuf,
}

/// Finding an object's line reads its file anew, and few releases are ever asked for theirs.
#[derive(Clone)]
pub enum Line {
    Known(usize),
    OfSpec(Arc<Object>),
}

impl Default for Line {
    fn default() -> Self {
        Line::Known(1)
    }
}

impl Line {
    /// In an error, it stands for the line of the release's declaration.
    pub const UNKNOWN: usize = 0;

    pub fn number(&self) -> usize {
        match self {
            Line::Known(number) => *number,
            Line::OfSpec(object) => object.line("/spec"),
        }
    }
}

/// What makes a release the same one at two revisions.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key(Arc<str>, usize);

impl Key {
    pub fn new(cluster: Option<&str>, [kind, namespace, name]: [&str; 3], part: usize) -> Self {
        Self([cluster.unwrap_or_default(), kind, namespace, name].join("\n").into(), part)
    }
}

impl Declaration {
    pub fn of(object: &Arc<Object>) -> Self {
        Self {
            kind: object.kind().to_owned(),
            name: object.name().to_owned(),
            namespace: object.body["metadata"]["namespace"].scalar(),
            file: object.origin.path.to_string(),
            line: Line::OfSpec(object.clone()),
            ..Self::default()
        }
    }

    pub fn key(&self) -> Key {
        let Self { kind, name, namespace, part, cluster, .. } = self;
        Key::new(cluster.as_deref(), [kind, namespace, name], *part)
    }
}

/// All that a release is made from. If none of it differs between two revisions, neither does the release.
#[derive(Clone, Default)]
pub struct Inputs {
    /// A keyed hash of what was read to describe it.
    pub facts: u64,
    /// The files and folders that are still to be read.
    pub paths: Vec<PathBuf>,
}

impl Inputs {
    pub fn of(fact: &impl Hash) -> Self {
        let mut inputs = Self::default();
        inputs.add(fact);
        inputs
    }

    pub fn add(&mut self, fact: &impl Hash) {
        static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        self.facts = KEYS.hash_one((self.facts, fact));
    }
}

/// Why there is no release where one is declared.
#[derive(Clone)]
pub enum Unresolved {
    Failed(Error),
    /// It needs what the repository does not hold. The notes give the way out.
    Skipped(Error),
    /// It puts nothing into any cluster.
    Idle(Error),
}

impl From<Error> for Unresolved {
    fn from(error: Error) -> Self {
        Unresolved::Failed(error)
    }
}

/// What is known of a release besides how to render it.
#[derive(Clone, Default)]
pub struct About {
    pub declaration: Declaration,
    pub inputs: Inputs,
    /// The releases that lead to it, outermost first.
    pub parents: Vec<Key>,
    /// Whether it stands for an entry point that cannot be read.
    pub is_entry_point: bool,
    /// Whether the releases that it declares are all known, even if it fails itself.
    pub has_children_found: bool,
    /// What was assumed in order to describe it.
    pub notes: Vec<String>,
}

impl About {
    pub fn of(object: &Arc<Object>) -> Self {
        Self { declaration: Declaration::of(object), inputs: Inputs::of(&object.body), ..Self::default() }
    }

    /// The parents of what this release declares.
    pub fn lineage(&self) -> Vec<Key> {
        self.parents.iter().cloned().chain([self.declaration.key()]).collect()
    }
}

impl Declared {
    pub fn unreadable(path: &Path, problem: Unresolved) -> Self {
        let (kind, name) = ("Folder".to_owned(), dotted(path).display().to_string());
        let declaration = Declaration { kind, name, entry: path.to_owned(), ..Declaration::default() };
        let inputs = Inputs { paths: vec![path.to_owned()], ..Inputs::default() };
        let about = About { declaration, inputs, is_entry_point: true, ..About::default() };
        Self { id: id_of_path(&dotted(path)), about, draft: Err(problem) }
    }
}

pub struct Declared {
    /// The id that it gets unless another release wants the same.
    pub id: String,
    pub about: About,
    pub draft: Result<Box<Draft>, Unresolved>,
}

/// What following some entry points came to.
#[derive(Default)]
pub struct Findings {
    pub declared: Vec<Declared>,
    /// What would be an entry point, if another did not lead to it.
    pub covered: Vec<PathBuf>,
}

//! What the searches of two revisions share, so that the second reads only what differs.

use std::borrow::Borrow;
use std::ffi::OsString;
use std::hash::Hash;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;

use super::declared::Unresolved;
use super::repository::{Marks, Scan};
use crate::error::{Error, Result};
use crate::fetch::Checkout;
use crate::manifest::Object;

/// The objects of one file.
pub type Documents = Arc<[Arc<Object>]>;

/// The objects of a Flux Kustomization, and each path that its build looked at.
pub struct Built {
    pub objects: Result<Vec<Arc<Object>>>,
    pub looked_at: Vec<PathBuf>,
}

/// The folder, the root that the build must stay in, and the text of a kustomization that is not the folder's own.
type BuildKey = (PathBuf, Option<PathBuf>, Option<String>);

/// A build, and what else was read to make the kustomization that Flux builds.
pub struct Prepared {
    pub built: Arc<Built>,
    pub also_read: Vec<PathBuf>,
}

/// A Flux Kustomization's text, and the root and the `ignore` of its source.
type KustomizationKey = (String, PathBuf, String);

/// It also owns the temporary folders that releases point into.
#[derive(Default)]
pub struct Memory {
    /// These six are of the working tree. Freeing the objects would take a tenth of a search, just before the end.
    pub(super) scans: Table<PathBuf, Arc<Scan>>,
    pub(super) marks: Table<OsString, Marks>,
    pub(super) objects: ManuallyDrop<Table<OsString, Result<Documents>>>,
    pub(super) builds: ManuallyDrop<Table<BuildKey, Arc<Built>>>,
    pub(super) kustomizations: ManuallyDrop<Table<KustomizationKey, Arc<Prepared>>>,
    /// What each chart or kustomization declares for Argo CD with no values given.
    pub(super) applications: Table<PathBuf, Result<Vec<Arc<Object>>, Unresolved>>,
    /// The revisions that sources are pinned to, by repository and name.
    pub(super) pinned: Table<(PathBuf, String), Pin>,
    folders: Mutex<Vec<Arc<Checkout>>>,
    artifacts: Mutex<Vec<tempfile::TempDir>>,
    /// The file of the repository that each file of an artifact is a copy of.
    pub(super) originals: Table<PathBuf, PathBuf>,
}

#[derive(Clone)]
pub enum Pin {
    Branch,
    Commit(Arc<Checkout>),
    Missing,
}

pub struct Table<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

impl<K: Hash + Eq, V: Clone> Table<K, V> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        locked(&self.0).get(key).cloned()
    }

    pub fn values(&self) -> Vec<V> {
        locked(&self.0).values().cloned().collect()
    }

    pub fn insert(&self, key: K, value: V) {
        locked(&self.0).insert(key, value);
    }

    /// Two threads may both make it, and then the first one's counts.
    pub fn get_or<Q: Hash + Eq + ToOwned<Owned = K> + ?Sized>(&self, key: &Q, make: impl FnOnce() -> V) -> V
    where
        K: Borrow<Q>,
    {
        self.get(key).unwrap_or_else(|| {
            let value = make();
            locked(&self.0).entry(key.to_owned()).or_insert(value).clone()
        })
    }
}

impl Memory {
    pub fn keep(&self, checkout: Checkout) -> Arc<Checkout> {
        let checkout = Arc::new(checkout);
        locked(&self.folders).push(checkout.clone());
        checkout
    }

    pub(super) fn keep_artifact(&self, folder: tempfile::TempDir) {
        locked(&self.artifacts).push(folder);
    }

    /// The repository's name for a file that may be in a temporary folder.
    pub fn name_of(&self, file: &str) -> String {
        let path = Path::new(file);
        if !path.is_absolute() {
            return file.to_owned();
        }
        let path = self.originals.get(path).unwrap_or_else(|| path.to_owned());
        let own = locked(&self.folders).iter().find_map(|checkout| checkout.name_of(&path));
        own.unwrap_or(path).display().to_string()
    }

    pub fn with_own_names(&self, mut error: Error) -> Error {
        if let Some(place) = &mut error.place {
            place.file = self.name_of(&place.file);
        }
        error
    }
}

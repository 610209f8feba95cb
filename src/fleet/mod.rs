//! The releases that a command is for: those of the flags or the settings, and those that Argo CD's and Flux's own
//! objects declare.

pub mod argocd;
mod flux;
mod post_renderers;
mod repository;
mod snapshot_cases;
mod substitute;
mod versions;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use repository::Repository;
pub use snapshot_cases::names_in;
pub use versions::{Versions, versions};

use crate::error::{Error, Failure, Result, suggest};
use crate::parallel;
use crate::settings::{Draft, Merge, ReleaseSpec, Settings, id_of_path};

pub struct Fleet {
    pub shape: Shape,
    pub members: Vec<Member>,
    /// What was passed over.
    pub notes: Vec<String>,
}

/// Whether the user asked for one release, or for a list, which may happen to hold only one.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Single,
    List,
}

#[derive(Clone)]
pub struct Member {
    pub id: String,
    /// An error is told in its turn, so that it hides no other release.
    pub spec: Result<ReleaseSpec>,
}

/// A release as an Application or a HelmRelease has it.
struct Declared {
    id: String,
    draft: Result<Draft>,
}

impl Fleet {
    /// The releases that the flags name, or else those of the settings.
    pub fn find(settings: &Settings, flags: &Draft) -> Result<Self> {
        let repository = LazyCell::new(|| Repository::around(&settings.folder, &settings.repositories));
        let is_named = flags.overrides.names_release();
        let entries = if is_named { std::slice::from_ref(flags) } else { &settings.releases };
        let (mut members, mut notes) = (Vec::new(), Vec::new());
        for entry in entries {
            let given = if is_named { entry.clone() } else { flags.clone().over(entry.clone()) };
            let Some(declared) = declared_by(entry, &repository, &mut notes) else {
                let spec = ReleaseSpec::from(given.over(settings.defaults.clone()));
                members.push(Member { id: spec.id.clone(), spec: Ok(spec) });
                continue;
            };
            let count = declared.len();
            for Declared { id, draft } in declared {
                let id = match &entry.overrides.id {
                    Some(prefix) if count > 1 => format!("{prefix}-{id}"),
                    Some(own) => own.clone(),
                    None => id,
                };
                let merged = draft.map(|draft| given.clone().over(draft).over(settings.defaults.clone()));
                let spec = merged.map(|merged| ReleaseSpec { id: id.clone(), ..merged.into() });
                members.push(Member { id, spec });
            }
        }
        let shape = if is_named && members.len() <= 1 { Shape::Single } else { Shape::List };
        if shape == Shape::List {
            check_ids(&members)?;
        }
        Ok(Self { shape, members, notes })
    }

    /// Keeps the releases with these ids, or all where there are none.
    pub fn keep(&mut self, ids: &[String]) {
        self.members.retain(|member| ids.is_empty() || ids.contains(&member.id));
    }

    pub fn check_has(&self, id: &str) -> Result<()> {
        let known = || self.members.iter().map(|member| member.id.as_str());
        if known().any(|known| known == id) {
            return Ok(());
        }
        Err(Error::new(format!("there is no release {id:?}{}", suggest(id, known()))))
    }

    /// Does the work for each release, side by side.
    pub fn each<R: Send>(
        &self,
        work: impl Fn(ReleaseSpec) -> Result<R, Failure> + Sync + Send,
    ) -> Outcomes<R> {
        self.shape.each(&self.members, |member| &member.id, |member| work(member.spec.clone()?))
    }
}

/// The results of the releases that succeeded, and the failures of the rest.
pub struct Outcomes<R> {
    pub done: Vec<R>,
    pub failures: Vec<Failure>,
}

impl<R> Outcomes<R> {
    /// The results, if none failed.
    pub fn all(self) -> Result<Vec<R>, Failure> {
        Failure::if_any(self.failures)?;
        Ok(self.done)
    }
}

impl Shape {
    /// Each release of a list gets a folder of its own.
    pub fn folder(self, root: &Path, id: &str) -> PathBuf {
        match self {
            Shape::Single => root.to_owned(),
            Shape::List => root.join(id),
        }
    }

    pub fn each<T: Sync, R: Send>(
        self,
        items: &[T],
        id_of: impl Fn(&T) -> &str,
        work: impl Fn(&T) -> Result<R, Failure> + Sync + Send,
    ) -> Outcomes<R> {
        let mut outcomes = Outcomes { done: Vec::new(), failures: Vec::new() };
        for (item, result) in items.iter().zip(parallel::releases(items, work)) {
            match result {
                Ok(result) => outcomes.done.push(result),
                Err(failure) if self == Shape::List => {
                    outcomes.failures.push(failure.noting(&format!("in the release {}", id_of(item))));
                }
                Err(failure) => outcomes.failures.push(failure),
            }
        }
        outcomes
    }
}

/// `None` for an entry that is a release itself.
fn declared_by(
    entry: &Draft,
    repository: &LazyCell<Repository, impl FnOnce() -> Repository>,
    notes: &mut Vec<String>,
) -> Option<Vec<Declared>> {
    let (path, declared) = match (&entry.overrides.application, &entry.overrides.helm_release) {
        (Some(path), _) => (path, argocd::releases(path, repository, notes)),
        (None, Some(path)) => (path, flux::releases(path, repository, entry.overrides.namespace.as_deref())),
        (None, None) => return None,
    };
    Some(declared.unwrap_or_else(|error| vec![Declared { id: id_of_path(path), draft: Err(error) }]))
}

fn check_ids(members: &[Member]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for Member { id, .. } in members {
        let is_plain = id.chars().all(|mark| mark.is_ascii_alphanumeric() || "._-".contains(mark));
        if id.is_empty() || id.starts_with('.') || !is_plain {
            return Err(Error::new(format!(
                "{id:?} cannot name a folder; give that release an `id` of letters, digits, `.`, `_` and `-`"
            )));
        }
        if !seen.insert(id.to_lowercase()) {
            return Err(Error::new(format!("two releases are called {id}; give one an `id`")));
        }
    }
    Ok(())
}

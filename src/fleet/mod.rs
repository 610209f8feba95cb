//! The releases that a command is for: those of the flags or the settings, and those that Argo CD's and Flux's own
//! objects declare.

pub mod argocd;
mod declared;
mod downloads;
mod flux;
mod ids;
mod memory;
mod notes;
mod overlays;
mod pattern;
mod post_renderers;
mod repository;
mod search;
mod snapshot_cases;
mod tree;
mod versions;
mod working_tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use declared::{About, Declaration};
pub use downloads::Downloads;
use foldhash::HashSet;
pub use memory::Memory;
pub use notes::assumptions;
pub use repository::{from_root, root_around};
pub use search::{Reading, Search};
pub use snapshot_cases::names_in;
pub use versions::{Comparison, Side, Versions};

use crate::error::{Error, Failure, Result, suggest};
use crate::parallel;
use crate::settings::ReleaseSpec;
use crate::source::text;

pub struct Fleet {
    pub shape: Shape,
    pub members: Vec<Member>,
    /// What needs more than the repository holds. The error of each gives the reason and the way out.
    pub skipped: Vec<Member>,
    /// What is declared, but puts nothing into any cluster.
    pub idle: Vec<Member>,
    /// What would be an entry point, if another did not lead to it.
    covered: HashSet<PathBuf>,
    pub memory: Arc<Memory>,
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
    pub spec: Result<Box<ReleaseSpec>>,
    pub about: About,
}

/// The releases that the user picked out of a fleet.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub ids: &'a [String],
    pub cluster: Option<&'a str>,
}

impl Member {
    /// Whether an object of Argo CD or Flux declares it.
    pub fn is_declared(&self) -> bool {
        !self.about.declaration.kind.is_empty()
    }

    pub fn cluster(&self) -> Option<&str> {
        self.about.declaration.cluster.as_deref()
    }

    /// Its spec under its final id.
    pub fn release(&self) -> Result<ReleaseSpec> {
        Ok(ReleaseSpec { id: self.id.clone(), ..*self.spec.clone()? })
    }

    /// Why it fails or is skipped, in one line.
    pub fn reason(&self) -> String {
        self.spec.as_ref().err().map(Error::in_one_line).unwrap_or_default()
    }

    /// One line on why it is skipped.
    pub fn skip_note(&self) -> String {
        let Declaration { kind, name, .. } = &self.about.declaration;
        let cluster = self.cluster().map(|cluster| format!(" in {cluster}")).unwrap_or_default();
        format!("skipped {kind}/{name}{cluster}: {}", self.reason())
    }
}

impl Choice<'_> {
    pub fn takes(&self, member: &Member) -> bool {
        (self.ids.is_empty() || self.ids.contains(&member.id))
            && self.cluster.is_none_or(|cluster| member.cluster() == Some(cluster))
    }

    /// Each id and the cluster must be among these.
    pub fn check<'a>(&self, members: impl Iterator<Item = &'a Member> + Clone) -> Result<()> {
        let ids = || members.clone().map(|member| member.id.as_str());
        if let Some(id) = self.ids.iter().find(|id| !ids().any(|known| known == *id)) {
            // An id that several clusters share gets each one's name before it.
            let longer: Vec<&str> =
                ids().filter(|known| known.ends_with(&format!("-{id}"))).take(4).collect();
            let hint = match &longer[..] {
                [] => suggest(id, ids()),
                _ => format!("; did you mean {}?", longer.join(" or ")),
            };
            return Err(
                Error::new(format!("there is no release {id:?}{hint}")).note("trueup list shows them all")
            );
        }
        let clusters = || members.clone().filter_map(Member::cluster);
        match self.cluster.filter(|cluster| !clusters().any(|known| known == *cluster)) {
            Some(cluster) => {
                Err(Error::new(format!("there is no cluster {cluster:?}{}", suggest(cluster, clusters())))
                    .note("trueup list shows them all"))
            }
            None => Ok(()),
        }
    }
}

impl Fleet {
    fn empty(shape: Shape, memory: Arc<Memory>) -> Self {
        Self {
            shape,
            members: Vec::new(),
            skipped: Vec::new(),
            idle: Vec::new(),
            covered: HashSet::default(),
            memory,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().chain(&self.skipped).chain(&self.idle)
    }

    pub fn keep(&mut self, choice: Choice<'_>) -> Result<()> {
        choice.check(self.all())?;
        for list in [&mut self.members, &mut self.skipped, &mut self.idle] {
            list.retain(|member| choice.takes(member));
        }
        Ok(())
    }

    /// What was skipped, and what was assumed.
    pub fn notes(&self) -> Vec<String> {
        [notes::by_cause(&self.skipped, Member::skip_note), assumptions(&self.members)].concat()
    }

    /// Does the work for each release, side by side.
    pub fn each<R: Send>(
        &self,
        work: impl Fn(ReleaseSpec) -> Result<R, Failure> + Sync + Send,
    ) -> Outcomes<R> {
        let mut outcomes = Outcomes { done: Vec::new(), failures: Vec::new() };
        let results = parallel::releases(&self.members, |member| work(member.release()?));
        for (member, result) in self.members.iter().zip(results) {
            match result {
                Ok(result) => outcomes.done.push(result),
                Err(failure) => outcomes.failures.push(self.shape.naming(failure, &member.id)),
            }
        }
        outcomes
    }
}

/// A command reaches one cluster, so it must not take the releases of several, unless each names its own context.
pub fn check_one_cluster<'a>(members: impl IntoIterator<Item = &'a Member>) -> Result<()> {
    let has_context = |member: &&Member| member.spec.as_ref().is_ok_and(|spec| spec.context.is_some());
    let clusters = members.into_iter().filter(|member| !has_context(member)).filter_map(Member::cluster);
    let clusters = Vec::from_iter(std::collections::BTreeSet::from_iter(clusters));
    if clusters.len() < 2 {
        return Ok(());
    }
    let error = Error::new(format!(
        "these releases are for {} clusters, and this command reaches one",
        clusters.len()
    ));
    Err(error.note(format!("name the one that the context is for: --cluster {}", clusters.join(" or "))))
}

/// A release's chart, package or folder, in words.
fn source_of(spec: &ReleaseSpec) -> String {
    let (remote, mut words) = (&spec.request.remote, text::display(&spec.request.source));
    if let Some(repository) = &remote.repo {
        words = format!("{}/{words}", text::display(Path::new(repository)).trim_end_matches('/'));
    }
    match remote.version.as_deref() {
        None | Some("") => words,
        Some(version) => format!("{words} {version}"),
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

    /// In a list, a failure says which release it is of.
    pub fn naming(self, failure: Failure, id: &str) -> Failure {
        match self {
            Shape::Single => failure,
            Shape::List => failure.noting(&format!("in the release {id}")),
        }
    }
}

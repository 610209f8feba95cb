//! Follows Applications and ApplicationSets down to those that they declare.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;

use super::children::{Children, is_application};
use super::clusters::Cluster;
use super::{application, set};
use crate::error::Error;
use crate::fleet::declared::{About, Declared, Inputs, Key, Unresolved};
use crate::manifest::Object;
use crate::settings::Draft;
use crate::{limits, parallel};

pub struct Walk<'a> {
    children: &'a Children<'a>,
    clusters: &'a [Cluster],
    /// Each object that was followed, by its hash. An Application may well declare itself.
    seen: HashSet<u64>,
    pub declared: Vec<Declared>,
    /// The clusters whose Secrets the releases put out.
    pub found_clusters: Vec<Cluster>,
}

struct Open {
    object: Arc<Object>,
    parents: Vec<Key>,
    entry: PathBuf,
}

impl<'a> Walk<'a> {
    pub fn new(children: &'a Children<'a>, clusters: &'a [Cluster]) -> Self {
        Self {
            children,
            clusters,
            seen: HashSet::default(),
            declared: Vec::new(),
            found_clusters: Vec::new(),
        }
    }

    /// From these objects, each with the entry point that holds it.
    pub fn follow<'p>(&mut self, objects: impl Iterator<Item = (&'p Path, Arc<Object>)>) {
        let mut level = Vec::from_iter(objects.map(|(entry, object)| Open {
            object,
            parents: Vec::new(),
            entry: entry.to_owned(),
        }));
        while !level.is_empty() {
            let applications = self.expand(level);
            let context = self.children.context;
            context.repository.recognise(&Vec::from_iter(
                applications.iter().flat_map(|open| application::git_sources(&open.object)),
            ));
            let results = parallel::releases(&applications, |open| self.read(open));
            level = Vec::new();
            for (declared, below) in results {
                self.declared.extend(declared);
                level.extend(below);
            }
        }
    }

    /// The Applications among these objects, and those of the ApplicationSets among them.
    fn expand(&mut self, mut level: Vec<Open>) -> Vec<Open> {
        let mut applications = Vec::new();
        level.reverse();
        while let Some(open) = level.pop() {
            let object = &open.object;
            if !is_application(object) {
                self.found_clusters.extend(Cluster::of(object).into_iter().flatten());
                continue;
            }
            if !self.seen.insert(Inputs::of(&(object.kind(), object.name(), &object.body["spec"])).facts) {
                continue;
            }
            let size = limits::RELEASES
                .check(self.seen.len(), "the fleet")
                .and(limits::FLEET_DEPTH.check(open.parents.len(), "it"));
            if let Err(message) = size {
                self.declared.push(open.unresolved(open.about(), Error::new(message).into()));
            } else if object.kind() == "Application" {
                applications.push(open);
            } else {
                level.extend(self.applications_of(&open).into_iter().rev());
            }
        }
        applications
    }

    fn applications_of(&mut self, open: &Open) -> Vec<Open> {
        let (expansion, mut about) =
            (set::expand(&open.object, self.children.context.repository, self.clusters), open.about());
        about.inputs.paths = expansion.read;
        let parents = about.lineage();
        for (part, problem) in expansion.problems.into_iter().take(MOST_PROBLEMS).enumerate() {
            // Only a failure leaves it open whether an Application that it gave before is gone.
            let mut about = about.clone();
            about.has_children_found = !matches!(problem, Unresolved::Failed(_));
            about.declaration.part = if about.has_children_found { part + 1 } else { 0 };
            self.declared.push(open.unresolved(about, problem));
        }
        let below =
            |object| Open { object: Arc::new(object), parents: parents.clone(), entry: open.entry.clone() };
        expansion.applications.into_iter().map(below).collect()
    }

    fn read(&self, open: &Open) -> (Vec<Declared>, Vec<Open>) {
        let context = self.children.context;
        let (mut all, mut below) = (Vec::new(), Vec::new());
        for mut declared in application::releases(&open.object, &open.parents, self.clusters, context) {
            declared.about.declaration.entry.clone_from(&open.entry);
            let found =
                declared.draft.as_ref().ok().map(|draft| self.children.of(context.spec(Draft::clone(draft))));
            match found {
                Some(Ok(objects)) => below.extend(objects.into_iter().map(|mut object| {
                    if &*object.origin.path == "trueup" {
                        Arc::make_mut(&mut object).origin = open.object.origin.pinned(0);
                    }
                    Open { object, parents: declared.about.lineage(), entry: open.entry.clone() }
                })),
                Some(Err(Unresolved::Failed(error))) => declared.draft = Err(error.into()),
                Some(Err(problem)) => all.push(open.unresolved(declared.about.clone(), problem)),
                None => {}
            }
            all.push(declared);
        }
        (all, below)
    }
}

/// A faulty template fails for each Application in the same way.
const MOST_PROBLEMS: usize = 5;

impl Open {
    fn about(&self) -> About {
        let mut about = About { parents: self.parents.clone(), ..About::of(&self.object) };
        about.declaration.entry.clone_from(&self.entry);
        about
    }

    fn unresolved(&self, about: About, problem: Unresolved) -> Declared {
        Declared {
            id: format!("{}-{}", self.object.kind().to_lowercase(), self.object.name()),
            about,
            draft: Err(problem),
        }
    }
}

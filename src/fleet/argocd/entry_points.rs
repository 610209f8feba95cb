//! Finds the Applications that someone applies by hand, and follows them.
//!
//! Each file, kustomization and chart that holds an Application may be one. Those that lie in the source of another
//! are not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::children::{Children, is_application};
use super::clusters::Cluster;
use super::walk::Walk;
use super::{application, directory, set};
use crate::error::{Error, Result};
use crate::fleet::declared::{About, Declared, Findings, Unresolved};
use crate::fleet::memory::Table;
use crate::fleet::overlays::Overlays;
use crate::fleet::repository::Mark;
use crate::fleet::search::Context;
use crate::fleet::tree::KUSTOMIZATIONS;
use crate::kustomize::Restrictor;
use crate::manifest::{Fields, Object};
use crate::paths::dotted;
use crate::settings::{Draft, Overrides, ReleaseSpec};
use crate::{parallel, source};

/// A cluster's Secret may come out of an Application, which may come out of a cluster generator in turn.
const ROUNDS: usize = 4;

struct Candidate {
    path: PathBuf,
    objects: Result<Vec<Arc<Object>>, Unresolved>,
}

/// The Applications of a file or a folder, and all that they lead to.
pub fn follow(path: &Path, context: &Context<'_>) -> Result<Findings> {
    let findings = discover(path, context)?;
    if findings.declared.is_empty() {
        return Err(Error::new(format!("{} holds no Application", dotted(path).display())));
    }
    Ok(findings)
}

pub fn discover(path: &Path, context: &Context<'_>) -> Result<Findings> {
    let repository = context.repository;
    let has_applications = |file: &Path| repository.marks(file).has_applications();
    let (scan, children) = (repository.scan(path), Children { context, marks: Table::default() });
    let may_have_some = !repository.tree.is_folder(path)
        || repository.tree.kustomization_in(path).is_some()
        || scan.files.iter().any(|file| has_applications(file));
    let overlays =
        if may_have_some { Overlays::below(path, repository, has_applications) } else { Overlays::default() };
    let candidates = candidates(&overlays, &scan.charts, &children);
    if candidates.is_empty() {
        return Ok(Findings::default());
    }
    let (mut clusters, mut unreadable) = known_clusters(context)?;
    let mut findings = Findings::default();
    for _ in 0..ROUNDS {
        let count = clusters.len();
        let known = Vec::from_iter(clusters.values().cloned());
        let (roots, mut walk) = (outermost(&candidates, &known, &children), Walk::new(&children, &known));
        let objects = roots.iter().flat_map(|root| {
            root.objects.iter().flatten().map(|object| (root.path.as_path(), object.clone()))
        });
        walk.follow(objects);
        findings.declared = walk.declared;
        findings.declared.extend(roots.iter().filter_map(|root| root.problem()));
        let roots: HashSet<&Path> = roots.iter().map(|root| root.path.as_path()).collect();
        findings.covered = candidates
            .iter()
            .map(|other| other.path.clone())
            .filter(|path| !roots.contains(path.as_path()))
            .collect();
        for cluster in walk.found_clusters {
            clusters.entry(cluster.name.clone()).or_insert(cluster);
        }
        if clusters.len() == count {
            break;
        }
    }
    findings.declared.append(&mut unreadable);
    findings.declared.extend(unreached(
        scan.files.iter().filter(|file| has_applications(file)),
        &findings,
        &children,
    ));
    findings.covered.extend(overlays.covered);
    Ok(findings)
}

fn candidates(overlays: &Overlays, charts: &[PathBuf], children: &Children<'_>) -> Vec<Candidate> {
    let (context, repository) = (children.context, children.context.repository);
    let spec_of = |folder: &Path| {
        ReleaseSpec::from(Draft::from(Overrides {
            source: Some(dotted(folder)),
            dependency_update: Some(true),
            load_restrictor: Some(Restrictor::None),
            ..Overrides::default()
        }))
    };
    let mut found = parallel::releases(&overlays.loose, |file| {
        let objects = repository.objects_in(file).map(|objects| objects.to_vec());
        // A file that is not YAML and has actions in it is someone's template.
        let is_template =
            objects.is_err() && repository.tree.text(file).is_ok_and(|text| text.contains("{{"));
        let is_named = context.given.overrides.application.is_some();
        let objects = objects
            .map_err(|error| if is_template && !is_named { Unresolved::Idle(error) } else { error.into() });
        Candidate { path: file.clone(), objects }
    });
    let of_folder = |folder: &PathBuf| {
        let read = || {
            let marks = children.marks_of_source(folder);
            let has_signs = marks.has_applications() || marks.has(Mark::ApplicationValues);
            if has_signs { children.of(spec_of(folder)) } else { Ok(Vec::new()) }
        };
        let objects = match repository.tree.leads_to_change(folder) {
            true => read(),
            false => repository.memory.applications.get_or(folder, read),
        };
        Candidate { path: folder.clone(), objects }
    };
    found.extend(parallel::releases(overlays.outermost.iter().chain(charts), of_folder));
    found.retain(|candidate| {
        candidate.objects.as_ref().map_or(true, |objects| objects.iter().any(|object| is_application(object)))
    });
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}

impl Candidate {
    fn problem(&self) -> Option<Declared> {
        Some(Declared::unreadable(&self.path, self.objects.as_ref().err()?.clone()))
    }

    /// The files and folders that its Applications take their manifests from.
    fn sources(&self, clusters: &[Cluster], children: &Children<'_>) -> Vec<PathBuf> {
        let (repository, mut paths) = (children.context.repository, Vec::new());
        for object in self.objects.iter().flatten().filter(|object| is_application(object)) {
            let generated = (object.kind() != "Application")
                .then(|| set::expand(object, repository, clusters).applications);
            let applications = generated.as_deref().unwrap_or(std::slice::from_ref(object));
            for source in applications.iter().flat_map(application::sources_of) {
                let Some(path) = application::git_path(source) else { continue };
                // A revision other than the working tree's still has the same files in it, as a rule.
                let location = repository.locate(source["repoURL"].text(), "", path);
                let Some(folder) = location.ok().and_then(|location| location.path(path).ok()) else {
                    continue;
                };
                if KUSTOMIZATIONS.iter().any(|name| repository.names_in(&folder).contains(*name)) {
                    paths.extend(children.files_of_source(&folder));
                } else if folder == repository.root {
                    paths.extend(directory::files(&folder, &source["directory"], &repository.tree));
                }
                paths.push(folder);
            }
        }
        paths
    }
}

/// The candidates that no other leads to, and one of each ring in which they lead to each other.
fn outermost<'a>(
    candidates: &'a [Candidate],
    clusters: &[Cluster],
    children: &Children<'_>,
) -> Vec<&'a Candidate> {
    let repository = children.context.repository;
    let objects = candidates.iter().flat_map(|candidate| candidate.objects.iter().flatten());
    repository.recognise(&Vec::from_iter(objects.flat_map(|object| application::git_sources(object))));
    if let [only] = candidates {
        return vec![only];
    }
    let mut within: HashMap<PathBuf, Vec<usize>> = HashMap::default();
    for (index, candidate) in candidates.iter().enumerate() {
        let own = repository.tree.kustomization_in(&candidate.path);
        for above in
            candidate.path.ancestors().filter(|above| *above != repository.root).chain(own.as_deref())
        {
            within.entry(above.to_owned()).or_default().push(index);
        }
    }
    let leads_to = |(index, candidate): (usize, &Candidate)| {
        let sources: HashSet<PathBuf> = candidate.sources(clusters, children).into_iter().collect();
        Vec::from_iter(
            sources
                .iter()
                .filter_map(|path| within.get(path))
                .flatten()
                .copied()
                .filter(|other| *other != index),
        )
    };
    let edges = Vec::from_iter(candidates.iter().enumerate().map(leads_to));
    let is_led_to: HashSet<usize> = edges.iter().flatten().copied().collect();
    let mut order = Vec::from_iter(0..candidates.len());
    order.sort_by_key(|index| (is_led_to.contains(index), std::cmp::Reverse(edges[*index].len())));
    let (mut roots, mut reached) = (Vec::new(), HashSet::default());
    for root in order {
        if !reached.insert(root) {
            continue;
        }
        roots.push(root);
        let mut open = vec![root];
        while let Some(index) = open.pop() {
            open.extend(edges[index].iter().filter(|next| reached.insert(**next)));
        }
    }
    roots.sort_unstable();
    roots.into_iter().map(|index: usize| &candidates[index]).collect()
}

/// The clusters by name, and the cluster Secrets that cannot be read. `--clusters` wins over the repository.
fn known_clusters(context: &Context<'_>) -> Result<(BTreeMap<String, Cluster>, Vec<Declared>)> {
    let (repository, mut clusters, mut unreadable) = (context.repository, BTreeMap::new(), Vec::new());
    let given = context.given.overrides.clusters.as_ref().or(context.defaults.overrides.clusters.as_ref());
    for file in repository
        .scan(&repository.root)
        .files
        .iter()
        .filter(|file| repository.marks(file).has(Mark::Cluster))
    {
        for object in repository.objects_in(file).unwrap_or_default().iter() {
            match Cluster::of(object) {
                Some(Ok(cluster)) => drop(clusters.insert(cluster.name.clone(), cluster)),
                Some(Err(reason)) if given.is_none() => {
                    let id = format!("cluster-{}", object.name());
                    unreadable.push(Declared {
                        id,
                        about: About::of(object),
                        draft: Err(Unresolved::Skipped(reason)),
                    });
                }
                _ => {}
            }
        }
    }
    if let Some(path) = given {
        // A file that the change adds tells of the same clusters before it.
        let is_new = !repository.tree.exists(path);
        let objects = source::read_rendered(&if is_new {
            path.clone()
        } else {
            repository.tree.on_disk(path, &[])?
        })?;
        let listed = objects.iter().filter_map(Cluster::of).collect::<Result<Vec<_>>>()?;
        if listed.is_empty() {
            let error = Error::new(format!("{} holds no cluster Secret", path.display()));
            return Err(error.note(
                "each needs the label argocd.argoproj.io/secret-type: cluster, and the keys name and server",
            ));
        }
        clusters.extend(listed.into_iter().map(|cluster| (cluster.name.clone(), cluster)));
    }
    Ok((clusters, unreadable))
}

/// The Applications in these files that the walk did not come to.
fn unreached<'a>(
    files: impl Iterator<Item = &'a PathBuf>,
    findings: &Findings,
    children: &Children<'_>,
) -> Vec<Declared> {
    let reached: HashSet<&Path> =
        findings.declared.iter().map(|declared| Path::new(&declared.about.declaration.file)).collect();
    let names: HashSet<&str> =
        findings.declared.iter().map(|declared| declared.about.declaration.name.as_str()).collect();
    let mut found = Vec::new();
    for file in files.filter(|file| !reached.contains(file.as_path())) {
        let objects = children.context.repository.objects_in(file).unwrap_or_default();
        for object in objects.iter().filter(|object| is_application(object) && !names.contains(object.name()))
        {
            let reason = Error::new("no Application or kustomization leads to its file")
                .note(format!("to check it alone, name it: --application {}", file.display()));
            found.push(Declared {
                id: object.name().to_owned(),
                about: About::of(object),
                draft: Err(Unresolved::Idle(reason)),
            });
        }
    }
    found
}

//! Releases as Flux describes them: each Kustomization's objects, and each HelmRelease among them.

mod applied;
mod artifact;
pub(super) mod build;
mod entry_points;
mod envsubst;
mod helm_release;
mod ignore;
mod known;
mod sources;
mod variables;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use applied::{is_helm_release, is_kustomization};
use foldhash::HashSet;
use known::{Loose, can_be_referred_to};
use sources::{References, Scope};
use walk::Walked;

use super::declared::{About, Declared, Findings, Unresolved};
use super::overlays::Overlays;
use super::repository::Mark;
use super::search::{Context, Reading};
use crate::error::{Error, Result};
use crate::manifest::Object;

/// The cluster that starts from a folder or a file, or each that `flux bootstrap` set up below it.
pub(super) fn follow(path: &Path, context: &Context<'_>) -> Result<Findings> {
    let repository = context.repository;
    let mut clusters = Vec::new();
    if repository.tree.is_folder(path) && repository.tree.kustomization_in(path).is_none() {
        let scan = repository.scan(path);
        let is_bootstrapped =
            |cluster: &PathBuf| scan.files.contains(&cluster.join("flux-system/gotk-sync.yaml"));
        clusters = entry_points::find(path, repository);
        if !clusters.iter().any(is_bootstrapped) || clusters.iter().any(|cluster| !cluster.starts_with(path))
        {
            clusters.clear();
        }
    }
    if clusters.is_empty() {
        clusters.push(path.to_owned());
    }
    Ok(Findings { declared: walk_all(clusters, context).0.declared, covered: Vec::new() })
}

/// Each cluster whose entry point is below a folder.
pub(super) fn discover(folder: &Path, context: &Context<'_>) -> Findings {
    let (mut walked, covered) = walk_all(entry_points::find(folder, context.repository), context);
    let is_whole = walked.declared.iter().all(|declared| {
        let about = &declared.about;
        about.declaration.kind == "HelmRelease"
            || about.has_children_found
            || !matches!(declared.draft, Err(Unresolved::Failed(_)))
    });
    // What a Kustomization that fails would lead to is not known.
    if context.reading == Reading::List && is_whole {
        let mut left_out = unreached(folder, &walked.reached, context);
        walked.declared.append(&mut left_out);
    }
    Findings { declared: walked.declared, covered }
}

/// Also returns the folders that a cluster reached from outside, and so are no entry points.
fn walk_all(paths: Vec<PathBuf>, context: &Context<'_>) -> (Walked, Vec<PathBuf>) {
    let (loose, entries) = (Loose::new(context), entry_points::named(paths, context.repository));
    let walks = Vec::from_iter(entries.iter().map(|entry| walk::walk(entry, context, &loose)));
    let mut covered = HashSet::default();
    for (entry, walked) in entries.iter().zip(&walks) {
        let outside = walked.reached.iter().filter(|file| !file.starts_with(&entry.path));
        covered.extend(outside.flat_map(|file| file.ancestors().take(2)).map(Path::to_owned));
    }
    let is_entry_point =
        |path: &PathBuf| !covered.contains(path) || context.repository.tree.exists(&path.join("flux-system"));
    let keeps_all = !entries.iter().any(|entry| is_entry_point(&entry.path));
    let mut all = Walked::default();
    for (_, walked) in entries.iter().zip(walks).filter(|(entry, _)| keeps_all || is_entry_point(&entry.path))
    {
        all.declared.extend(walked.declared);
        all.folders.extend(walked.folders);
        all.reached.extend(walked.reached);
    }
    (all, covered.into_iter().collect())
}

/// The Kustomizations and HelmReleases below a folder whose files nothing leads to.
fn unreached(folder: &Path, reached: &HashSet<PathBuf>, context: &Context<'_>) -> Vec<Declared> {
    let (repository, mut found) = (context.repository, Vec::new());
    for file in repository.scan(folder).files.iter().filter(|file| !reached.contains(*file)) {
        let marks = repository.marks(file);
        if !marks.has(Mark::HelmRelease) && !marks.has(Mark::FluxKustomization) {
            continue;
        }
        for object in repository.objects_in(file).unwrap_or_default().iter().filter(|object| is_whole(object))
        {
            let flag = if is_helm_release(object) { "--helm-release" } else { "--flux" };
            let reason = Error::new("no cluster's entry point leads to its file").note(format!(
                "list it in a kustomization, or check it alone with {flag} {}",
                file.display()
            ));
            found.push(Declared {
                id: object.name().to_owned(),
                about: About::of(object),
                draft: Err(Unresolved::Idle(reason)),
            });
        }
    }
    found
}

/// Whether it is a HelmRelease or a Kustomization, and no patch for one.
fn is_whole(object: &Object) -> bool {
    let spec = &object.body["spec"];
    (is_helm_release(object)
        && (spec["chartRef"].is_object() || spec["chart"]["spec"]["sourceRef"].is_object()))
        || (is_kustomization(object) && spec["sourceRef"].is_object())
}

/// The HelmReleases of a file as it stands, or those of a folder as they come out of its kustomizations.
pub(super) fn helm_releases(path: &Path, context: &Context<'_>) -> Result<Findings> {
    let is_folder = context.repository.tree.is_folder(path);
    let findings = match is_folder.then(|| as_clusters_have_them(path, context)).flatten() {
        Some(declared) => Findings { declared, covered: Vec::new() },
        None => as_files_have_them(path, context)?,
    };
    if findings.declared.is_empty() {
        return Err(Error::new(format!("{} holds no HelmRelease", path.display())));
    }
    Ok(findings)
}

/// `None` where no Flux Kustomization applies any of the folder.
fn as_clusters_have_them(folder: &Path, context: &Context<'_>) -> Option<Vec<Declared>> {
    let repository = context.repository;
    let (walked, _) = walk_all(entry_points::find(&repository.root, repository), context);
    let applying = |is_meant: &dyn Fn(&Path) -> bool| {
        HashSet::from_iter(walked.folders.iter().filter(|(_, applied)| is_meant(applied)).map(|(key, _)| key))
    };
    let (inside, around) =
        (applying(&|applied| applied.starts_with(folder)), applying(&|applied| folder.starts_with(applied)));
    let is_meant = |declared: &Declared| {
        let (about, is_release) = (&declared.about, declared.about.declaration.kind == "HelmRelease");
        let key = about.declaration.key();
        match is_release {
            true => {
                Path::new(&about.declaration.file).starts_with(folder)
                    || about.parents.last().is_some_and(|parent| inside.contains(parent))
            }
            false => {
                declared.draft.is_err()
                    && !about.has_children_found
                    && (inside.contains(&key) || around.contains(&key))
            }
        }
    };
    let mut declared = Vec::from_iter(walked.declared.into_iter().filter(is_meant));
    if declared.is_empty() && inside.is_empty() {
        return None;
    }
    let left_out = unreached(folder, &walked.reached, context).into_iter();
    declared.extend(left_out.filter(|declared| declared.about.declaration.kind == "HelmRelease"));
    Some(declared)
}

fn as_files_have_them(path: &Path, context: &Context<'_>) -> Result<Findings> {
    let (repository, loose) = (context.repository, Loose::new(context));
    let has_releases = |file: &Path| repository.marks(file).has(Mark::HelmRelease);
    let overlays = Overlays::below(path, repository, has_releases);
    let mut findings = Findings { declared: Vec::new(), covered: overlays.covered };
    let built =
        overlays.outermost.iter().map(|folder| (folder, build::plain(folder, None, context).objects.clone()));
    let read =
        overlays.loose.iter().map(|file| (file, repository.objects_in(file).map(|objects| objects.to_vec())));
    for (entry, objects) in built.chain(read) {
        let mut declared = objects
            .and_then(|objects| releases_among(objects, context, &loose))
            .unwrap_or_else(|error| vec![Declared::unreadable(entry, error.into())]);
        declared.iter_mut().for_each(|declared| declared.about.declaration.entry.clone_from(entry));
        findings.declared.append(&mut declared);
    }
    for file in &overlays.left_out {
        findings.declared.extend(unreached(file, &HashSet::default(), context));
    }
    Ok(findings)
}

fn releases_among<'a>(
    objects: Vec<Arc<Object>>,
    context: &'a Context<'a>,
    loose: &'a Loose<'a>,
) -> Result<Vec<Declared>> {
    let (mut references, mut releases) = (References::new(context, loose, Scope::Files), Vec::new());
    for object in objects.into_iter().filter(|object| is_helm_release(object) || can_be_referred_to(object)) {
        let mut applied = loose.applied(object)?;
        if !is_helm_release(&applied.object) {
            references.index.add(Arc::new(applied));
            continue;
        }
        if applied.namespace.is_empty() {
            applied.namespace = context.given.overrides.namespace.clone().unwrap_or_default();
        }
        releases.push(applied);
    }
    Ok(releases.iter().map(|applied| helm_release::declared(applied, &references)).collect())
}

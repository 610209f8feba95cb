//! Where each of a repository's clusters starts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

use super::applied::is_kustomization;
use super::sources::{BOOTSTRAP, folder_of, root_of};
use super::walk::EntryPoint;
use crate::fleet::repository::{Mark, Repository};
use crate::manifest::{Fields, Object};
use crate::paths::clean;

/// Names of folders that say nothing of which cluster they are for.
const GENERIC: &str =
    "flux flux-system fluxcd cluster clusters config kubernetes k8s gitops setup bootstrap base sync";

/// The folders that Flux is bootstrapped on. Without any, those with Kustomizations that no other applies.
pub fn find(folder: &Path, repository: &Repository<'_>) -> Vec<PathBuf> {
    let scan = repository.scan(folder);
    let mut clusters = BTreeSet::new();
    for file in scan.files.iter().filter(|file| file.ends_with(Path::new(BOOTSTRAP).join("gotk-sync.yaml"))) {
        let objects = repository.objects_in(file).unwrap_or_default();
        let named = objects
            .iter()
            .find(|object| is_kustomization(object))
            .map(|object| folder_of(&object.body, &repository.root));
        let above = file.ancestors().nth(2).map(Path::to_owned);
        clusters.extend(named.filter(|named| repository.tree.is_folder(named)).or(above));
    }
    if clusters.is_empty() {
        return unapplied(&scan.files, repository);
    }
    // A cluster that is not bootstrapped yet has its folder beside those that are.
    let beside: HashSet<&Path> = clusters
        .iter()
        .filter_map(|cluster| cluster.parent())
        .filter(|parent| parent.ends_with("clusters"))
        .collect();
    let is_beside = |file: &&PathBuf| {
        let parent = file.parent().filter(|parent| !clusters.contains(*parent));
        parent.and_then(Path::parent).is_some_and(|above| beside.contains(above))
            && repository.marks(file).has(Mark::FluxKustomization)
    };
    let mut more = Vec::from_iter(
        scan.files.iter().filter(is_beside).filter_map(|file| Some(file.parent()?.to_owned())),
    );
    more.retain(|folder| !["base", "common", "shared"].iter().any(|name| folder.ends_with(name)));
    clusters.extend(more);
    clusters.into_iter().collect()
}

fn unapplied(files: &[PathBuf], repository: &Repository<'_>) -> Vec<PathBuf> {
    let (mut kustomizations, mut roots) = (Vec::new(), BTreeSet::new());
    let (mut broken, mut patches) = (BTreeSet::new(), BTreeSet::new());
    for file in files {
        let marks = repository.marks(file);
        if !marks.has(Mark::FluxKustomization) && !marks.has(Mark::FluxInstance) {
            continue;
        }
        let objects = repository.objects_in(file);
        // A cluster must not vanish for a typing mistake. A file with actions in it is someone's template.
        if objects.is_err() && !repository.tree.text(file).is_ok_and(|text| text.contains("{{")) {
            broken.insert(file.as_path());
            kustomizations.push((file.as_path(), None));
        }
        for object in objects.unwrap_or_default().iter() {
            let spec = &object.body["spec"];
            if object.kind() == "FluxInstance" {
                roots.extend(folder_here(&spec["sync"], spec["sync"]["path"].text(), object, repository));
            } else if is_kustomization(object) && (spec["sourceRef"].is_object() || spec["path"].is_string())
            {
                let folder = folder_here(&spec["sourceRef"], spec["path"].text(), object, repository);
                // Flux requires both, and one alone may be missing by a typing mistake.
                let is_partial = spec["sourceRef"].is_null() && spec["prune"].is_null();
                if is_partial && !is_listed_beside(file, repository) {
                    patches.insert(file.as_path());
                    // Clusters that share the Kustomization which Flux starts from each patch its path.
                    roots.extend(folder.clone().filter(|_| object.name() == BOOTSTRAP));
                }
                kustomizations.push((file.as_path(), folder));
            }
        }
    }
    let mut appliers: HashMap<&Path, Vec<&Path>> = HashMap::default();
    for (file, folder) in &kustomizations {
        folder.iter().for_each(|folder| appliers.entry(folder).or_default().push(file));
    }
    let homes: HashSet<&Path> = kustomizations.iter().filter_map(|(file, _)| file.parent()).collect();
    let (mut of_apps, of_instances) = (BTreeSet::new(), roots.clone());
    for (file, folder) in &kustomizations {
        let home = file.parent().unwrap_or(file);
        let is_applied = |above: &Path| {
            of_instances.contains(above)
                || appliers.get(above).is_some_and(|files| files.iter().any(|other| other != file))
        };
        if patches.contains(file) || file.ancestors().any(is_applied) {
            continue;
        }
        // An old copy of an app's Kustomization, kept aside, still names a folder that is now beside the current one.
        let is_of_an_app = |folder: &Path| {
            folder.parent().is_some_and(|app| {
                homes.contains(app) && app != home && app.ancestors().skip(1).any(is_applied)
            })
        };
        // The root of a repository holds much that is no manifest.
        let own = if home == repository.root && repository.tree.kustomization_in(home).is_none() {
            file
        } else {
            home
        };
        match folder {
            _ if broken.contains(file) => roots.insert(own.to_owned()),
            Some(folder) if home.starts_with(folder) => roots.insert(folder.clone()),
            Some(folder) if !folder.starts_with(own) && !is_of_an_app(folder) => roots.insert(own.to_owned()),
            // An app's own Kustomization applies a folder of the app, or another source.
            _ => of_apps.insert(own.to_owned()),
        };
    }
    let chosen = if roots.is_empty() { of_apps } else { roots };
    let is_outermost = |path: &&PathBuf| !path.ancestors().skip(1).any(|above| chosen.contains(above));
    chosen.iter().filter(is_outermost).cloned().collect()
}

/// Whether the kustomization in a file's folder has it as a resource, and so may patch in what it lacks.
fn is_listed_beside(file: &Path, repository: &Repository<'_>) -> bool {
    let folder = file.parent().unwrap_or(file);
    let own = repository.kustomization(folder);
    own["resources"].items().iter().any(|name| clean(folder.join(name.text())) == file)
}

/// The folder that an object asks of a source, if this repository has it.
fn folder_here(source: &Json, path: &str, asker: &Object, repository: &Repository<'_>) -> Option<PathBuf> {
    let root = root_of(source, path, asker, repository);
    let is_here = source["kind"] != "ExternalArtifact" && repository.has_below(&root, path);
    is_here.then(|| clean(root.join(path.trim_start_matches('/'))))
}

/// Each cluster is called after its folder.
pub fn named(paths: Vec<PathBuf>, repository: &Repository<'_>) -> Vec<EntryPoint> {
    let steps = |path: &Path| {
        let within = path.strip_prefix(&repository.root).unwrap_or(path);
        let within =
            if repository.tree.is_folder(path) { within.to_owned() } else { within.with_extension("") };
        Vec::from_iter(within.iter().map(|step| step.to_string_lossy().into_owned()))
    };
    let short = |path: &Path| {
        let telling = steps(path).into_iter().rfind(|step| GENERIC.split(' ').all(|generic| generic != step));
        telling.unwrap_or("default".to_owned())
    };
    let mut counts: HashMap<String, usize> = HashMap::default();
    paths.iter().for_each(|path| *counts.entry(short(path)).or_default() += 1);
    let entry = |path: PathBuf| EntryPoint {
        cluster: if counts[&short(&path)] > 1 { steps(&path).join("-") } else { short(&path) },
        path,
    };
    paths.into_iter().map(entry).collect()
}

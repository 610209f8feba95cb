//! Sorts a folder's manifests into those that kustomizations put out, and those that stand alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::repository::{Repository, is_kustomization};

#[derive(Default)]
pub struct Overlays {
    /// The folders whose kustomization leads to a wanted file, and is part of no other.
    pub outermost: Vec<PathBuf>,
    /// The wanted files that no kustomization has to do with.
    pub loose: Vec<PathBuf>,
    /// The wanted files that lie below one of those folders, though nothing there names them.
    pub left_out: Vec<PathBuf>,
    /// The files and folders that a kustomization names.
    pub covered: Vec<PathBuf>,
}

impl Overlays {
    pub fn below(path: &Path, repository: &Repository<'_>, is_wanted: impl Fn(&Path) -> bool) -> Self {
        let (tree, scan) = (&repository.tree, repository.scan(path));
        if !tree.is_folder(path) {
            return Self { loose: vec![path.to_owned()], ..Self::default() };
        }
        let (mut named_in, mut manifests) = (BTreeMap::new(), Vec::new());
        for file in &scan.files {
            // Flux's own Kustomization is often in a file of the same name.
            if is_kustomization(file)
                && let Some(folder) = file.parent()
                && !repository.is_flux_kustomization(file)
            {
                named_in.insert(folder, repository.named_by(folder));
            } else if is_wanted(file) {
                manifests.push(file);
            }
        }
        let covered: HashSet<&Path> =
            named_in.values().flat_map(|named| named.iter()).map(PathBuf::as_path).collect();
        let (mut overlays, mut reached) = (Self::default(), HashSet::default());
        let mut taken: HashSet<&Path> = HashSet::default();
        for folder in named_in.keys().filter(|folder| !covered.contains(*folder)) {
            if folder.ancestors().any(|above| taken.contains(above)) || repository.is_component(folder) {
                continue;
            }
            let files = repository.files_of_kustomization(folder);
            if files.iter().any(|file| is_wanted(file)) {
                taken.insert(folder);
                overlays.outermost.push(folder.to_path_buf());
                reached.extend(files);
            }
        }
        for file in manifests.into_iter().filter(|file| !reached.contains(*file)) {
            let is_left_out =
                covered.contains(file.as_path()) || file.ancestors().any(|above| taken.contains(above));
            if is_left_out { overlays.left_out.push(file.clone()) } else { overlays.loose.push(file.clone()) }
        }
        Self { covered: covered.into_iter().map(Path::to_owned).collect(), ..overlays }
    }
}

impl Repository<'_> {
    fn is_flux_kustomization(&self, file: &Path) -> bool {
        self.marks(file).has(super::repository::Mark::FluxKustomization)
            && self.tree.json(file).is_ok_and(|body| body["spec"].is_object())
    }

    /// Null where a folder has none, or it cannot be read.
    pub fn kustomization(&self, folder: &Path) -> serde_json::Value {
        self.tree.kustomization_in(folder).and_then(|file| self.tree.json(&file).ok()).unwrap_or_default()
    }

    fn is_component(&self, folder: &Path) -> bool {
        self.kustomization(folder)["kind"] == "Component"
    }

    fn named_by(&self, folder: &Path) -> Vec<PathBuf> {
        let mut named = self.tree.named_by(folder, &self.kustomization(folder));
        named.retain(|path| path != folder);
        named
    }

    /// The kustomization of a folder, and each file that it leads to.
    pub fn files_of_kustomization(&self, folder: &Path) -> Vec<PathBuf> {
        let (mut files, mut seen, mut open) = (Vec::new(), HashSet::default(), vec![folder.to_owned()]);
        while let Some(path) = open.pop() {
            if !seen.insert(path.clone()) {
                continue;
            }
            if self.tree.is_folder(&path) {
                open.extend(self.named_by(&path).into_iter().chain(self.tree.kustomization_in(&path)));
            } else {
                files.push(path);
            }
        }
        files
    }
}

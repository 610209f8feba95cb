//! The Git repository that holds Applications and HelmReleases, and the objects that they refer to.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::error::{Doing, Error, Result};
use crate::fetch::{confine, shown};
use crate::limits;
use crate::manifest::{self, Fields, Object, Origin, Section};
use crate::source::text;

/// The kinds that a HelmRelease can lead to.
const REFERRED: [&str; 4] =
    ["toolkit.fluxcd.io/", "kind: ConfigMap", "kind: Secret", "kustomize.config.k8s.io/"];

pub struct Repository {
    root: PathBuf,
    folders: BTreeMap<String, PathBuf>,
    /// The URL that is taken for this repository's own.
    own: RefCell<Option<String>>,
    objects: OnceCell<Vec<Object>>,
}

fn normal(url: &str) -> String {
    let bare = url.split_once("://").map_or(url, |(_, rest)| rest);
    let bare = bare.split_once('@').map_or(bare, |(_, rest)| rest).replace(':', "/");
    bare.trim_end_matches('/').trim_end_matches(".git").to_lowercase()
}

impl Repository {
    pub fn around(folder: &Path, folders: &BTreeMap<String, PathBuf>) -> Self {
        let depth = std::path::absolute(folder.join(".")).map_or(0, |path| path.components().count());
        let mut above =
            std::iter::successors(Some(folder.to_owned()), |path| Some(path.join(".."))).take(depth);
        Self {
            root: above.find(|path| path.join(".git").exists()).unwrap_or_else(|| folder.to_owned()),
            folders: folders.iter().map(|(url, path)| (normal(url), folder.join(path))).collect(),
            own: RefCell::default(),
            objects: OnceCell::new(),
        }
    }

    /// Where a path of a Git repository is on this machine.
    pub fn locate(&self, url: &str, path: &str) -> Result<PathBuf> {
        let mut own = self.own.borrow_mut();
        let folder = match self.folders.get(&normal(url)) {
            Some(folder) => folder,
            None if *own.get_or_insert_with(|| normal(url)) == normal(url) => &self.root,
            None => {
                let error = Error::new(format!(
                    "cannot tell whether {} or {} is this repository",
                    shown(&format!("https://{}", normal(url))),
                    own.as_deref().unwrap_or_default()
                ));
                return Err(error.note("give the folder of each under `repositories` in the settings"));
            }
        };
        Ok(Path::new(".").join(folder).join(path.trim_start_matches('/')).components().collect())
    }

    /// The objects of a kind in a file or folder.
    pub fn declared(path: &Path, group: &str, kind: &str) -> Result<Vec<Object>> {
        let mut found = Vec::new();
        walk(path, 0, &mut |file| read_if(file, &[group]).map(|objects| found.extend(objects)))?;
        found.retain(|object| object.group() == group && object.kind().starts_with(kind));
        if found.is_empty() {
            return Err(Error::new(format!("{} holds no {kind}", path.display())));
        }
        Ok(found)
    }

    /// Flux's objects, ConfigMaps, Secrets and kustomizations. A file that is not YAML is someone's template.
    pub fn objects(&self) -> &[Object] {
        self.objects.get_or_init(|| {
            let mut found = Vec::new();
            let _ = walk(&Path::new(".").join(&self.root), 0, &mut |file| {
                found.extend(
                    read_if(file, if is_kustomization(file) { &[":"] } else { &REFERRED })
                        .unwrap_or_default(),
                );
                Ok(())
            });
            found
        })
    }

    /// Its own, or that of the nearest kustomization above it.
    pub fn namespace_of<'a>(&'a self, object: &'a Object) -> Option<&'a str> {
        object.body["metadata"]["namespace"].as_str().or_else(|| {
            let (file, all) = (real(object), self.objects().iter());
            let setting = all.filter(|other| {
                is_kustomization(Path::new(&*other.origin.path)) && other.body["namespace"].is_string()
            });
            let above = setting
                .map(|other| (real(other), other))
                .filter(|(path, _)| path.parent().is_some_and(|folder| file.starts_with(folder)));
            above
                .max_by_key(|(path, _)| path.components().count())
                .map(|(_, other)| other.body["namespace"].text())
        })
    }

    /// Of the objects that fit, the one whose file is nearest to `from`.
    pub fn nearest<'a>(
        &'a self,
        from: &Object,
        namespace: Option<&str>,
        what: &str,
        fits: impl Fn(&Object) -> bool,
    ) -> Result<Option<&'a Object>> {
        let is_there =
            |object: &&Object| self.namespace_of(object).zip(namespace).is_none_or(|(a, b)| a == b);
        let home = real(from);
        let shared = |object: &Object| real(object).iter().zip(&home).take_while(|(a, b)| a == b).count();
        let mut found: Vec<_> = self
            .objects()
            .iter()
            .filter(|object| fits(object))
            .filter(is_there)
            .map(|object| (shared(object), object))
            .collect();
        found.sort_by_key(|(shared, _)| std::cmp::Reverse(*shared));
        match found[..] {
            [(near, a), (as_near, b), ..] if near == as_near && a.body != b.body => {
                Err(Error::new(format!("{what} is both in {} and in {}", a.origin.path, b.origin.path)))
            }
            _ => Ok(found.first().map(|(_, object)| *object)),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }
}

pub fn real(object: &Object) -> PathBuf {
    Path::new(&*object.origin.path).canonicalize().unwrap_or_default()
}

fn is_kustomization(file: &Path) -> bool {
    file.file_stem().is_some_and(|name| name == "kustomization")
}

fn read_if(file: &Path, marks: &[&str]) -> Result<Vec<Object>> {
    let (name, bytes) = (text::display(file), text::read_bytes(file)?);
    // A file in UTF-16 has to get as far as the error that says so.
    if !marks.iter().any(|mark| bytes.contains_str(mark)) && !bytes.contains(&0) {
        return Ok(Vec::new());
    }
    let text = &*text::decode(&bytes, &name)?;
    let documents =
        manifest::documents(text, "", &Origin::verbatim(&name, &name, Section::Manifests, text.into()))?;
    Ok(documents.into_iter().flat_map(Object::flatten).collect())
}

/// Each YAML file, except those of charts, of trueup's own output and behind links.
fn walk(path: &Path, depth: usize, visit: &mut dyn FnMut(&Path) -> Result<()>) -> Result<()> {
    confine::check_path(path)?;
    if !path.is_dir() {
        let is_yaml = path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml");
        return if depth == 0 || is_yaml { visit(path) } else { Ok(()) };
    }
    let entries = std::fs::read_dir(path).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut entries = entries.doing(format_args!("cannot read {}", path.display()))?;
    let is_foreign = |entry: &std::fs::DirEntry| {
        entry.file_name() == "Chart.yaml" || entry.file_name().as_encoded_bytes().starts_with(b".trueup_")
    };
    if depth > limits::CHART_DEPTH.get() || (depth > 0 && entries.iter().any(is_foreign)) {
        return Ok(());
    }
    entries.retain(|entry| {
        !(entry.file_name().as_encoded_bytes().starts_with(b".")
            || entry.path().is_symlink() && entry.path().is_dir())
    });
    entries.sort_by_key(std::fs::DirEntry::file_name);
    entries.iter().try_for_each(|entry| walk(&entry.path(), depth + 1, visit))
}

//! Where the files of a Flux source are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;

use super::applied::{Applied, Taint, label};
use super::artifact;
use super::known::{Index, Loose, namespace_of};
use crate::error::{Error, Result};
use crate::fleet::declared::{About, Unresolved};
use crate::fleet::memory::Table;
use crate::fleet::repository::{Location, Repository, shown_url, way_out};
use crate::fleet::search::Context;
use crate::manifest::{Fields, Object};
use crate::paths::{clean, join};

/// What `flux bootstrap` and the Flux Operator call the source that they start from.
pub const BOOTSTRAP: &str = "flux-system";

#[derive(Clone)]
pub struct Source {
    /// As `Kind/name`.
    pub name: String,
    pub location: Location,
    /// Its own patterns of files to leave out.
    pub ignore: String,
}

/// Answers the references of one cluster's objects.
pub struct References<'a> {
    pub context: &'a Context<'a>,
    pub index: Index,
    pub loose: &'a Loose<'a>,
    pub scope: Scope,
    /// The sources that the entry point itself uses, which hold this repository whatever their kind and URL.
    pub own: Vec<String>,
    /// The folder that the cluster's own OCIRepository or Bucket holds, if not the whole repository.
    pub pushed_folder: Option<PathBuf>,
    pub artifacts: Table<(String, String), Option<Result<artifact::Artifact, Unresolved>>>,
}

/// How much of a cluster the index holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// All that Flux applies.
    Cluster,
    /// Only some files, so the rest of the repository is as likely to hold what they refer to.
    Files,
}

impl<'a> References<'a> {
    pub fn new(context: &'a Context<'a>, loose: &'a Loose<'a>, scope: Scope) -> Self {
        Self {
            context,
            index: Index::default(),
            loose,
            scope,
            own: Vec::new(),
            pushed_folder: None,
            artifacts: Table::default(),
        }
    }

    /// What it finds becomes an input of the release.
    pub fn find(&self, from: &Applied, reference: &Json, about: &mut About) -> Result<Option<Arc<Applied>>> {
        let mut found = self.index.get(from, reference);
        if found.is_none() && (self.scope == Scope::Files || reference["optional"] != true) {
            found = self.loose.find(from, reference)?;
            if let Some(loose) = found.as_ref().filter(|_| self.scope == Scope::Cluster) {
                let (object, file) = (&loose.object, &loose.object.origin.path);
                about.notes.push(format!("no Kustomization applies {object}, so the one in {file} is used"));
                about.inputs.add(&"loose");
            }
        }
        about.inputs.add(&found.as_ref().map(|found| &found.object.text));
        Ok(found)
    }

    /// Whether the source is known, so that waiting for more objects would tell nothing.
    pub fn has_source(&self, from: &Applied, reference: &Json) -> bool {
        match reference["kind"].text() {
            "ExternalArtifact" => self.artifact(from, reference).is_some(),
            _ => self.index.get(from, reference).is_some() || self.is_own(reference),
        }
    }

    fn is_own(&self, reference: &Json) -> bool {
        reference.is_null() || reference["name"] == BOOTSTRAP || self.own.contains(&label(reference))
    }

    /// Where the paths of a source start, if it is this repository.
    pub fn own_root(&self, reference: &Json) -> &Path {
        let is_pushed = |_: &&Path| reference["name"] == BOOTSTRAP && reference["kind"] != "GitRepository";
        self.pushed_folder.as_deref().filter(is_pushed).unwrap_or(&self.context.repository.root)
    }

    fn artifact(&self, from: &Applied, reference: &Json) -> Option<Result<artifact::Artifact, Unresolved>> {
        let key = (namespace_of(from, reference).to_owned(), reference["name"].scalar());
        self.artifacts.get(&key).flatten().or_else(|| {
            let mut generators =
                self.index.artifact_generators.iter().filter(|generator| generator.namespace == key.0);
            let made = generators.find_map(|generator| artifact::make(generator, &key.1, self).transpose());
            self.artifacts.insert(key, made.clone());
            made
        })
    }

    /// `path` is one that is asked of it.
    pub fn source(
        &self,
        from: &Applied,
        reference: &Json,
        path: &str,
        about: &mut About,
    ) -> Result<Source, Unresolved> {
        let (repository, name) = (self.context.repository, label(reference));
        let location = Location::at(self.own_root(reference).to_owned());
        let here = Source { name: name.clone(), location, ignore: String::new() };
        if reference["kind"] == "ExternalArtifact" {
            let reason =
                || Error::new(format!("no ArtifactGenerator of the repository makes its source, {name}"));
            let artifact = self.artifact(from, reference).ok_or_else(|| Unresolved::Skipped(reason()))??;
            about.inputs.add(&artifact.facts);
            return Ok(Source { location: Location::at(artifact.root), ..here });
        }
        let is_own = self.is_own(reference);
        let found = match self.index.get(from, reference) {
            None if is_own && self.scope == Scope::Cluster => return Ok(here),
            _ => self.find(from, reference, about)?,
        };
        let Some(found) = found else {
            if is_own || (self.scope == Scope::Cluster && repository.has(path)) {
                about.notes.push(format!(
                    "{name} is not in the repository, so it is taken to be the repository itself"
                ));
                return Ok(here);
            }
            return Err(missing(reference).into());
        };
        let spec = found.spec();
        let url = spec["url"].as_str().map_or_else(
            || format!("{}/{}", spec["endpoint"].text(), spec["bucketName"].text()),
            str::to_owned,
        );
        Taint::check(&Taint::within(&url, &found.taints))?;
        let location = match (found.object.kind(), repository.given_for(&url)) {
            ("GitRepository", _) => {
                if is_own {
                    repository.call_own(&url);
                }
                let revision = ["commit", "name", "semver", "tag", "branch"]
                    .iter()
                    .find_map(|field| spec["ref"][field].as_str());
                repository.locate(&url, revision.unwrap_or_default(), path)?
            }
            (_, Some(folder)) => Location::at(folder.clone()),
            _ if is_own => here.location,
            _ => {
                let reason =
                    Error::new(format!("its source {} is not a folder of this repository", shown_url(&url)));
                return Err(Unresolved::Skipped(reason.note(way_out(&url, ""))));
            }
        };
        about.notes.extend(location.note.clone());
        Ok(Source { name, location, ignore: spec["ignore"].scalar() })
    }
}

pub fn missing(reference: &Json) -> Error {
    Error::new(format!("{} is not in the repository", label(reference)))
}

/// The folder of the repository that a Flux Kustomization names, if its source is the repository.
pub fn folder_of(kustomization: &Json, root: &Path) -> PathBuf {
    clean(join(root, kustomization["spec"]["path"].text().trim_start_matches('/')))
}

/// The folder that a source of this repository holds, by a path that an object asks of it. The artifact that Flux starts
/// from may have been pushed from any folder above that object.
pub fn root_of(source: &Json, path: &str, asker: &Object, repository: &Repository<'_>) -> PathBuf {
    let is_artifact = matches!(source["kind"].text(), "OCIRepository" | "Bucket");
    let mut folders = Vec::new();
    if is_artifact && source["name"].as_str().is_none_or(|name| name == BOOTSTRAP) && !repository.has(path) {
        let above = Path::new(&*asker.origin.path).ancestors().skip(1);
        folders.extend(above.take_while(|folder| *folder != repository.root));
    }
    folders
        .into_iter()
        .rfind(|folder| repository.has_below(folder, path))
        .unwrap_or(&repository.root)
        .to_owned()
}

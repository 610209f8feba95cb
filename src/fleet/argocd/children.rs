//! The Applications, ApplicationSets and cluster Secrets that a release puts out.
//!
//! Rendering each release to find out would cost as much as the command itself, so only those are rendered whose files
//! show a sign of one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::clusters::Cluster;
use super::{components_of, directory};
use crate::error::{Error, Result};
use crate::fleet::declared::Unresolved;
use crate::fleet::downloads::has_missing_dependencies;
use crate::fleet::memory::Table;
use crate::fleet::repository::{Mark, Marks, is_kustomization};
use crate::fleet::search::{Context, Reading};
use crate::fleet::tree::lay_over;
use crate::fleet::versions::on_disk;
use crate::manifest::{Fields, Object};
use crate::paths::clean;
use crate::secrets::sops::WithoutKey;
use crate::settings::{Input, ReleaseSpec};
use crate::source::{self, Layer, World};
use crate::{fetch, yaml};

pub struct Children<'a> {
    pub context: &'a Context<'a>,
    /// The signs in all the files of a source. Many releases share a chart.
    pub marks: Table<PathBuf, Marks>,
}

pub fn is_application(object: &Object) -> bool {
    object.group() == "argoproj.io" && matches!(object.kind(), "Application" | "ApplicationSet")
}

fn leads_on(marks: Marks) -> bool {
    marks.has_applications() || marks.has(Mark::Cluster)
}

impl Children<'_> {
    pub fn of(&self, spec: ReleaseSpec) -> Result<Vec<Arc<Object>>, Unresolved> {
        let (repository, namespace) = (self.context.repository, spec.namespace.clone());
        let mut objects = match &spec.input {
            Input::Files(files) => {
                let marked = files.iter().filter(|file| leads_on(repository.marks(file)));
                directory::read(
                    &marked.map(|file| repository.tree.on_disk(file, &[])).collect::<Result<Vec<_>>>()?,
                )?
            }
            _ => self.of_source(spec)?,
        };
        objects.retain(|object| is_application(object) || Cluster::of(object).is_some());
        for object in &mut objects {
            object.origin.path =
                repository.memory.name_of(object.origin.path.trim_start_matches("./")).into();
            if let Some(namespace) = &namespace
                && object.body["metadata"].is_object()
                && object.body["metadata"]["namespace"].is_null()
            {
                object.body["metadata"]["namespace"] = namespace.as_str().into();
            }
        }
        Ok(objects.into_iter().map(Arc::new).collect())
    }

    fn of_source(&self, spec: ReleaseSpec) -> Result<Vec<Object>, Unresolved> {
        let (repository, request) = (self.context.repository, &spec.request);
        let is_remote = request.remote.repo.is_some() || request.source.to_str().is_some_and(fetch::is_url);
        let folders = components_of(request).into_iter().chain((!is_remote).then(|| clean(&request.source)));
        let own = folders.fold(Marks::default(), |marks, folder| marks.with(self.marks_of_source(&folder)));
        let of_layer = |layer: &Layer| match layer {
            Layer::File(file) => repository.marks(file),
            Layer::Text { yaml, .. } => Marks::of(yaml.as_bytes()),
            _ => Marks::default(),
        };
        let marks = request.values.iter().map(of_layer).fold(own, Marks::with);
        if !leads_on(marks) && !marks.has(Mark::ApplicationValues) {
            return Ok(Vec::new());
        }
        let downloads = is_remote || has_missing_dependencies(&repository.tree, &request.source);
        if downloads && marks.has(Mark::ApplicationValues) && !own.has_applications() {
            let declared = self.in_values(&spec);
            if !declared.is_empty() {
                return Ok(declared);
            }
        }
        if !leads_on(marks) {
            return Ok(Vec::new());
        }
        if self.context.reading == Reading::List
            && (downloads || (!is_remote && self.inflates_charts(&request.source)))
        {
            let reason = Error::new(
                "it may declare more Applications, which only a chart that is downloaded would show",
            );
            return Err(Unresolved::Skipped(reason.note("lint, diff, snapshot and render follow them")));
        }
        Ok(self.render(spec)?)
    }

    fn render(&self, spec: ReleaseSpec) -> Result<Vec<Object>> {
        let mut spec = on_disk(spec, &self.context.repository.tree)?;
        spec.request.namespace = spec.namespace.clone().unwrap_or("default".to_owned());
        spec.request.remote = self.context.remote.for_release(&spec.request.remote);
        let mut world = World::default();
        if !self.context.reading.is_real() {
            world.decrypted.without_key = WithoutKey::UsePlaceholders;
        }
        Ok(source::load(&spec.request, &mut world)?.objects)
    }

    pub fn files_of_source(&self, folder: &Path) -> Vec<PathBuf> {
        let (repository, tree) = (self.context.repository, &self.context.repository.tree);
        if tree.kustomization_in(folder).is_some() {
            return repository.files_of_kustomization(folder);
        }
        let mut files =
            Vec::from_iter(tree.reach([folder.to_owned()]).iter().flat_map(|path| tree.files(path)));
        files.retain(|file| file.extension().is_none_or(|ending| ending != "md" && ending != "tgz"));
        files
    }

    pub fn marks_of_source(&self, folder: &Path) -> Marks {
        self.marks.get_or(folder, || {
            let each =
                self.files_of_source(folder).into_iter().map(|file| self.context.repository.marks(&file));
            each.fold(Marks::default(), Marks::with)
        })
    }

    fn inflates_charts(&self, folder: &Path) -> bool {
        let tree = &self.context.repository.tree;
        let files = self.files_of_source(folder).into_iter().filter(|file| is_kustomization(file));
        let mut kustomizations = files.filter_map(|file| tree.json(&file).ok());
        kustomizations.any(|own| own["helmCharts"].items().iter().any(|chart| chart["repo"].is_string()))
    }

    /// Charts of Applications take them as `applications` and `applicationsets` among their values, spelled as the
    /// objects' own `spec`. Reading those needs no download.
    pub fn in_values(&self, spec: &ReleaseSpec) -> Vec<Object> {
        let repository = self.context.repository;
        let defaults = Layer::File(clean(spec.request.source.join("values.yaml")));
        let (mut values, mut holder) = (json!({}), None);
        for layer in [&defaults].into_iter().chain(&spec.request.values) {
            let (text, file) = match layer {
                Layer::File(file) => (repository.tree.text(file).unwrap_or_default(), Some(file)),
                Layer::Text { yaml, .. } => (yaml.clone(), None),
                _ => continue,
            };
            if let Ok(top @ Json::Object(_)) = yaml::read_first(&text).map(yaml::Node::into_json) {
                lay_over(&mut values, &top);
                holder = file.filter(|_| Marks::of(text.as_bytes()).has(Mark::ApplicationValues)).or(holder);
            }
        }
        let file = holder.and_then(|file| repository.objects_in(file).ok()?.first().cloned());
        let mut found = Vec::new();
        // A chart that wraps another has its values one level down.
        for scope in [&values].into_iter().chain(values.entries().map(|(_, inner)| inner)) {
            for (kind, field, needed) in [
                ("Application", "applications", "destination"),
                ("ApplicationSet", "applicationsets", "generators"),
            ] {
                let listed = scope[field].items().iter().map(|item| (item["name"].text(), item));
                let named = scope[field].entries().map(|(name, item)| (name.as_str(), item));
                for (name, item) in
                    listed.chain(named).filter(|(name, item)| !name.is_empty() && !item[needed].is_null())
                {
                    let metadata = json!({ "name": name, "namespace": item["namespace"] });
                    let mut object = Object::ours(
                        json!({ "apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": item }),
                    );
                    if let Some(file) = &file {
                        object.origin =
                            file.origin.pinned(file.text.find(&format!("{field}:")).unwrap_or_default());
                    }
                    found.push(object);
                }
            }
        }
        found
    }
}

//! Finds what one of Flux's objects refers to: among the objects applied so far, or else anywhere in the repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use serde_json::{Value as Json, json};

use super::applied::{Applied, is_kustomization, label};
use super::build;
use super::sources::folder_of;
use super::variables::Variables;
use crate::error::{Error, Result};
use crate::fleet::memory::Table;
use crate::fleet::repository::{self, Mark};
use crate::fleet::search::Context;
use crate::manifest::{Fields, Object};

/// The cluster, kind, namespace and name.
type Address = (Option<String>, String, String, String);

/// The objects of a cluster that others can refer to.
#[derive(Default)]
pub struct Index {
    objects: HashMap<Address, Arc<Applied>>,
    pub artifact_generators: Vec<Arc<Applied>>,
}

pub fn can_be_referred_to(object: &Object) -> bool {
    object.is("ConfigMap")
        || object.is("Secret")
        || object.group().starts_with("source.") && object.group().ends_with(".fluxcd.io")
}

impl Index {
    pub fn add(&mut self, applied: Arc<Applied>) {
        let (kind, name) = (applied.object.kind().to_owned(), applied.object.name().to_owned());
        if kind == "ArtifactGenerator" {
            self.artifact_generators
                .retain(|other| other.object.name() != name || other.namespace != applied.namespace);
            self.artifact_generators.push(applied.clone());
        }
        self.objects.insert((applied.cluster.clone(), kind, applied.namespace.clone(), name), applied);
    }

    pub fn get(&self, from: &Applied, reference: &Json) -> Option<Arc<Applied>> {
        let get = |namespace: &str| {
            let [kind, name] = ["kind", "name"].map(|field| reference[field].scalar());
            self.objects.get(&(from.cluster.clone(), kind, namespace.to_owned(), name))
        };
        get(namespace_of(from, reference)).or_else(|| get("")).cloned()
    }
}

pub fn namespace_of<'a>(from: &'a Applied, reference: &'a Json) -> &'a str {
    reference["namespace"].as_str().unwrap_or(&from.namespace)
}

/// The repository's files as they stand, for what is applied by hand or from outside the folder that is followed.
pub struct Loose<'a> {
    context: &'a Context<'a>,
    files: OnceLock<Files>,
    variables: Table<PathBuf, Result<Arc<Variables>>>,
}

#[derive(Default)]
struct Files {
    /// By kind and name, then by namespace, then by file.
    holders: HashMap<(String, String), HashMap<String, BTreeMap<PathBuf, Holder>>>,
    /// The namespace that the kustomization of a folder sets.
    namespaces: HashMap<PathBuf, String>,
    /// The Flux Kustomizations with a `postBuild`, by the folder that each applies.
    substituting: HashMap<PathBuf, Arc<Object>>,
}

#[derive(Clone)]
enum Holder {
    Object(Arc<Object>),
    /// A kustomization with this one generator.
    Generator(Json),
}

impl Holder {
    fn body(&self) -> &Json {
        match self {
            Holder::Object(object) => &object.body,
            Holder::Generator(kustomization) => kustomization,
        }
    }
}

impl<'a> Loose<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, files: OnceLock::new(), variables: Table::default() }
    }

    fn files(&self) -> &Files {
        self.files.get_or_init(|| {
            let (repository, mut files) = (self.context.repository, Files::default());
            let scan = repository.scan(&repository.root);
            let (kustomizations, others): (Vec<&PathBuf>, _) =
                scan.files.iter().partition(|file| repository::is_kustomization(file));
            let kustomizations = Vec::from_iter(
                kustomizations.iter().filter_map(|file| Some((*file, repository.tree.json(file).ok()?))),
            );
            for (file, kustomization) in &kustomizations {
                if let (Some(folder), Some(namespace)) = (file.parent(), kustomization["namespace"].as_str())
                {
                    files.namespaces.insert(folder.to_owned(), namespace.to_owned());
                }
            }
            kustomizations.iter().for_each(|(file, kustomization)| files.add_generators(file, kustomization));
            // A file that is not YAML is someone's template.
            for file in others.into_iter().chain(kustomizations.iter().map(|(file, _)| *file)) {
                let marks = repository.marks(file);
                if !marks.has(Mark::Flux) && !marks.has(Mark::Values) {
                    continue;
                }
                for object in repository.objects_in(file).unwrap_or_default().iter() {
                    files.add(file, object, &repository.root);
                }
            }
            files
        })
    }

    /// An object as its file has it, with the variables of the Flux Kustomization whose folder it is in.
    pub fn applied(&self, object: Arc<Object>) -> Result<Applied> {
        let raw = self.as_written(object);
        if !raw.object.text.contains("${") || self.files().substituting.is_empty() {
            return Ok(raw);
        }
        let file = Path::new(&*raw.object.origin.path);
        let variables =
            match file.ancestors().find_map(|folder| self.files().substituting.get_key_value(folder)) {
                None => Arc::new(Variables::of_unknown_kustomization()),
                Some((folder, kustomization)) => self.variables.get_or(folder, || {
                    let applier = self.as_written(kustomization.clone());
                    let find = |reference: &Json| {
                        Ok(self.nearest(&applier, reference)?.map(|found| Arc::new(self.as_written(found))))
                    };
                    Variables::of(&applier, &find, self.context).map(Arc::new)
                })?,
            };
        let (object, taints) = variables.fill(raw.object, self.context);
        Ok(Applied { taints, ..self.as_written(object) })
    }

    fn as_written(&self, object: Arc<Object>) -> Applied {
        let namespace = match object.body["metadata"]["namespace"].as_str() {
            Some(own) => own.to_owned(),
            None => self.files().namespace_at(Path::new(&*object.origin.path)),
        };
        Applied { object, namespace, cluster: None, taints: Vec::new(), parents: Vec::new() }
    }

    pub fn find(&self, from: &Applied, reference: &Json) -> Result<Option<Arc<Applied>>> {
        let Some(object) = self.nearest(from, reference)? else { return Ok(None) };
        Ok(Some(Arc::new(Applied { cluster: from.cluster.clone(), ..self.applied(object)? })))
    }

    /// Of the objects that fit, the one whose file is nearest to that of `from`.
    fn nearest(&self, from: &Applied, reference: &Json) -> Result<Option<Arc<Object>>> {
        let Some(by_namespace) =
            self.files().holders.get(&(reference["kind"].scalar(), reference["name"].scalar()))
        else {
            return Ok(None);
        };
        let (home, wanted) = (Path::new(&*from.object.origin.path), namespace_of(from, reference));
        let fitting: Vec<_> = match wanted {
            "" => by_namespace.values().collect(),
            _ => [wanted, ""].iter().filter_map(|namespace| by_namespace.get(*namespace)).collect(),
        };
        // In a sorted map, the nearest paths are the neighbours.
        let mut found = Vec::new();
        for holders in fitting {
            found.extend(
                holders
                    .range(home.to_owned()..)
                    .take(2)
                    .chain(holders.range(..home.to_owned()).rev().take(2)),
            );
        }
        let shared = |file: &Path| file.iter().zip(home).take_while(|(a, b)| a == b).count();
        found.sort_by_key(|(file, _)| (std::cmp::Reverse(shared(file)), *file));
        match found[..] {
            [(a, one), (b, other), ..] if shared(a) == shared(b) && one.body() != other.body() => Err(
                Error::new(format!("{} is both in {} and in {}", label(reference), a.display(), b.display())),
            ),
            [(_, Holder::Object(object)), ..] => Ok(Some(object.clone())),
            [(file, Holder::Generator(kustomization)), ..] => {
                let built =
                    build::plain(file.parent().unwrap_or(file), Some(kustomization.clone()), self.context);
                Ok(built.objects.clone()?.pop())
            }
            [] => Ok(None),
        }
    }
}

impl Files {
    fn namespace_at(&self, file: &Path) -> String {
        file.ancestors().find_map(|folder| self.namespaces.get(folder)).cloned().unwrap_or_default()
    }

    fn hold(&mut self, file: &Path, kind: &str, metadata: &Json, holder: Holder) {
        let namespace = metadata["namespace"].as_str().map_or_else(|| self.namespace_at(file), str::to_owned);
        let by_namespace = self.holders.entry((kind.to_owned(), metadata["name"].scalar())).or_default();
        by_namespace.entry(namespace).or_default().insert(file.to_owned(), holder);
    }

    fn add(&mut self, file: &Path, object: &Arc<Object>, root: &Path) {
        let spec = &object.body["spec"];
        if can_be_referred_to(object) {
            self.hold(file, object.kind(), &object.body["metadata"], Holder::Object(object.clone()));
        } else if is_kustomization(object) && spec["postBuild"].is_object() {
            self.substituting.insert(folder_of(&object.body, root), object.clone());
        }
    }

    fn add_generators(&mut self, file: &Path, kustomization: &Json) {
        for (kind, field) in [("ConfigMap", "configMapGenerator"), ("Secret", "secretGenerator")] {
            for generator in
                kustomization[field].items().iter().filter(|generator| generator["behavior"] != "merge")
            {
                let mut options = kustomization["generatorOptions"].as_object().cloned().unwrap_or_default();
                options.insert("disableNameSuffixHash".to_owned(), true.into());
                self.hold(
                    file,
                    kind,
                    generator,
                    Holder::Generator(json!({ field: [generator], "generatorOptions": options })),
                );
            }
        }
    }
}

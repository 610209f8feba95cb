//! Kustomize 5.8, built in: [`build`] gives the objects that `kustomize build` prints, byte for byte.
//!
//! `build.rs` has the steps. Each file is parsed once into a [`node::Node`], which the transformers change in place and
//! which is printed once. `docs/kustomize.md` lists the departures.

mod build;
mod config;
mod defaults;
mod embedded;
mod field_spec;
mod file;
mod folder;
mod generate;
mod given;
mod helm;
mod merge;
mod name_hash;
mod node;
mod operations;
mod order;
mod parse;
mod path;
mod print;
mod references;
mod remote;
mod resource;
mod scalar;
mod schema;
mod select;
mod text;
mod trail;
mod transform;
mod vars;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value as Json;

pub use folder::{Disk, FILE_NAMES, Files, Found};
pub use helm::{ChartSource, Template};
pub use scalar::source_number;

use crate::error::{Error, Result};
use crate::fetch::git::Repository;
use crate::limits;
use crate::manifest::Object;
use build::Build;
use file::Kustomization;
use given::Spot;
use resource::Resource;

#[derive(Clone, Default)]
pub struct Options {
    pub restrictor: Restrictor,
    /// Nothing outside this folder is read, whatever the restrictor.
    pub root: Option<PathBuf>,
    /// Takes the place of the folder's own file, which then need not exist.
    pub kustomization: Option<Inline>,
    pub secret_names: SecretNames,
    /// The disk, unless it is set.
    pub files: Option<Arc<dyn Files>>,
}

impl Options {
    pub fn files(&self) -> &dyn Files {
        self.files.as_deref().unwrap_or(&Disk)
    }
}

/// Which files a kustomization may name.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum, serde::Deserialize, schemars::JsonSchema)]
pub enum Restrictor {
    /// Those in its own folder
    #[default]
    #[value(name = "LoadRestrictionsRootOnly")]
    #[serde(rename = "LoadRestrictionsRootOnly")]
    RootOnly,
    /// Any
    #[value(name = "LoadRestrictionsNone")]
    #[serde(rename = "LoadRestrictionsNone")]
    None,
}

/// What the suffix of a generated Secret's name is a hash of.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum SecretNames {
    /// Its type and the names of its keys, so that no guess at a password can be tested against it.
    #[default]
    Blind,
    /// Its content too, as in Kustomize.
    Hashed,
}

/// A kustomization that is no file of its own, and the place that its errors point to.
#[derive(Clone)]
pub struct Inline {
    pub body: Json,
    pub file: String,
    pub line: usize,
}

impl Inline {
    /// A field that is as the folder's own file has it keeps its place there.
    fn spot(&self, own: Option<(Json, Spot)>) -> Spot {
        let (file, line, body): (Arc<str>, _, _) = (self.file.as_str().into(), self.line, self.body.clone());
        Spot::new(move |pointer| match &own {
            Some((own, spot))
                if own.pointer(pointer).is_some() && own.pointer(pointer) == body.pointer(pointer) =>
            {
                spot.place_of(pointer)
            }
            _ => (file.clone(), line),
        })
    }
}

/// What a build asks of its caller.
pub trait Host {
    fn download(&mut self, url: &str) -> Result<Vec<u8>>;

    /// The real path of a folder that holds the repository's files.
    fn checkout(&mut self, repository: &Repository) -> Result<PathBuf>;

    /// The `values.yaml` of a chart in a repository.
    fn default_values(&mut self, chart: &ChartSource) -> Result<Vec<u8>>;

    /// The objects that `helm template` prints. Wherever the build puts a field that is marked as generated or looked
    /// up, that field is marked too.
    fn render(&mut self, chart: &ChartSource, template: &Template) -> Result<Vec<Object>>;
}

#[derive(Default)]
pub struct Built {
    pub objects: Vec<Object>,
    /// The patches whose selectors matched nothing, which Kustomize passes over.
    pub unmatched: Vec<Error>,
    /// The names of the Secrets whose suffix is [`SecretNames::Blind`].
    pub blind_secrets: Vec<String>,
    /// By an object's index and a pointer, the [`source_number`] of each generated field that has a single source.
    pub sources: HashMap<(usize, String), u8>,
}

/// The folder's kustomization file, if it has one.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The folder's own kustomization, for a caller that edits it as Flux and Argo CD do.
pub fn read(folder: &Path, files: &dyn Files) -> Result<Option<Json>> {
    for path in FILE_NAMES.map(|name| folder.join(name)) {
        if let Some(Found::File(real)) = files.find(&path) {
            let file =
                folder::File { name: folder::clean(&path).display().to_string(), bytes: files.read(&real)? };
            return Ok(Some(file.json()?.0));
        }
    }
    Ok(None)
}

pub fn build(folder: &Path, options: &Options, host: &mut dyn Host) -> Result<Built> {
    let _budget = limits::Budget::open();
    let mut build = Build::new(options, host)?;
    let resources = build.run(folder)?;
    let is_blind = |resource: &&Resource| {
        options.secret_names == SecretNames::Blind
            && resource.history.needs_hash
            && resource.id.kind == "Secret"
    };
    let blind_secrets = resources.iter().filter(is_blind).map(|secret| secret.id.name.to_string()).collect();
    let sources = if build.may_have_taints { sources(&resources) } else { HashMap::default() };
    let object = |resource: Resource| {
        let mut object = resource.to_object()?;
        if build.may_have_taints {
            resource.mark_tainted(&mut object);
        }
        Ok(object)
    };
    Ok(Built {
        objects: resources.into_iter().map(object).collect::<Result<_>>()?,
        unmatched: build.matches.unmatched(),
        blind_secrets,
        sources,
    })
}

/// Runs a kustomization's transformers over objects. They keep their order, and their text but for what changes.
pub fn apply(objects: Vec<Object>, overlay: &Inline) -> Result<Built> {
    let _budget = limits::Budget::for_input(objects.iter().map(|object| object.text.len()).sum());
    let (options, spot) = (Options::default(), overlay.spot(None));
    let (mut build, file) =
        (Build::without_files(&options), Kustomization::read(&overlay.body, spot.clone())?);
    let mut resources = Vec::new();
    for (index, object) in objects.iter().enumerate() {
        resources.push(Resource {
            input: Some(index),
            ..Resource::lenient(object, build.number(object), &build.schemas)?
        });
    }
    let resources = build.transform(resources, &file).map_err(|error| spot.claim(error))?;
    let (sources, mut objects) = (sources(&resources), Vec::from_iter(objects.into_iter().map(Some)));
    let changed = |resource: Resource| match resource.input.and_then(|index| objects[index].take()) {
        Some(object) => resource.written_into(object, &build.schemas),
        None => resource.to_object(),
    };
    let objects = resources.into_iter().map(changed).collect::<Result<_>>()?;
    Ok(Built { objects, unmatched: build.matches.unmatched(), sources, ..Built::default() })
}

fn sources(resources: &[Resource]) -> HashMap<(usize, String), u8> {
    let fields = resources.iter().enumerate().flat_map(|(index, resource)| {
        print::tainted(&resource.node)
            .into_iter()
            .map(move |(pointer, taint)| ((index, pointer), taint.generated_in))
    });
    fields.filter(|(_, number)| ![0, scalar::SEVERAL].contains(number)).collect()
}

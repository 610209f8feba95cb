//! Charts, Jinja packages, kustomizations and manifest streams, each turned into a release.

pub mod chart;
pub mod excerpt;
pub mod followed;
mod generated;
mod given;
pub mod handover;
mod jinja;
pub mod kustomization;
mod overlay;
mod printed;
mod redact;
pub mod set;
mod stream;
pub mod text;
mod values;
mod world;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub use chart::{Cluster, Helm, fits_common_schema, release_name};
pub use given::{Following, MadeValue};
pub use printed::{Manner, Printed, PrintedManifest, is_shown, not_found};
pub use stream::{parse as parse_manifests, read_rendered};
pub use values::{Layer, SecretLayer, SetFlag};
pub use world::{World, answers_from};

use crate::error::{Error, Result};
use crate::fetch::RemoteOptions;
use crate::manifest::{Patch, Release};
use crate::secrets::credential::Declared;
use crate::secrets::sops::Decrypted;

/// What to render, and for which release.
#[derive(Clone, Default)]
pub struct Request {
    pub name: String,
    pub namespace: String,
    /// A path, a reference to a remote chart, or `-` for standard input.
    pub source: PathBuf,
    pub values: Vec<Layer>,
    /// The chart's own `values.yaml` counts only if a layer names it.
    pub drops_defaults: bool,
    /// Values that are made in the cluster. They win over all layers.
    pub made: Vec<MadeValue>,
    pub credentials: Declared,
    pub following: Following,
    pub patches: Vec<Patch>,
    /// A missing dependency is an error, for the caller to mend.
    pub leaves_dependencies: bool,
    pub kustomize: crate::kustomize::Options,
    pub cluster: Cluster,
    pub helm: Helm,
    pub remote: RemoteOptions,
    pub is_upgrade: bool,
    pub include_crds: bool,
    pub no_hooks: bool,
    pub skip_tests: bool,
    pub skip_schema_validation: bool,
    /// The process ends after this render, so its memory need not be freed.
    pub is_last: bool,
}

enum Kind {
    Chart,
    Jinja,
    Kustomization,
    Stream,
}

impl Request {
    /// A placeholder would fail a schema's patterns and enums.
    fn allowing_for(&self, decrypted: &Decrypted) -> Cow<'_, Self> {
        if decrypted.locked.is_empty() {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self { skip_schema_validation: true, ..self.clone() })
    }

    /// What is no local path is a chart somewhere else.
    pub fn is_remote(&self) -> bool {
        self.remote.repo.is_some() || (self.source != Path::new("-") && !self.source.exists())
    }

    fn kind(&self) -> Result<Kind> {
        let is_archive =
            [".tgz", ".tar.gz"].iter().any(|ending| self.source.to_string_lossy().ends_with(ending));
        if kustomization::folder_of(self).is_some() {
            return Ok(Kind::Kustomization);
        }
        if is_archive || self.is_remote() || self.source.join("Chart.yaml").exists() {
            return Ok(Kind::Chart);
        }
        if jinja::is_package(&self.source) {
            return Ok(Kind::Jinja);
        }
        if self.values.is_empty() && self.made.is_empty() {
            return Ok(Kind::Stream);
        }
        let source = self.source.display();
        let error =
            Error::new(format!("{source} is neither a chart nor a Jinja package, so it takes no values"));
        Err(error.note("a chart has a Chart.yaml, and a package has templates/ and values/"))
    }
}

/// The release, with stand-ins for generated values.
pub fn load(request: &Request, world: &mut World) -> Result<Release> {
    match request.kind()? {
        Kind::Chart => chart::release(request, world),
        Kind::Jinja => jinja::release(request, world),
        Kind::Kustomization => kustomization::release(request, world),
        Kind::Stream => Ok(Release::new(&request.name, &request.namespace, stream::read(&request.source)?)),
    }
}

/// What `helm template` prints, with real random values.
pub fn raw(request: &Request, world: &mut World) -> Result<Printed> {
    if let Some(value) = request.made.first() {
        return Err(Error::new(format!(
            "--raw cannot print the value {}, which is made in the cluster",
            value.path
        )));
    }
    match request.kind()? {
        Kind::Chart => chart::raw(request, world),
        Kind::Jinja => jinja::raw(request, world),
        Kind::Kustomization => kustomization::raw(request, world),
        Kind::Stream => Ok(Printed::of(&stream::read(&request.source)?)),
    }
}

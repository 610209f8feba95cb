//! Charts and manifest streams, each turned into a release.

pub mod chart;
mod excerpt;
mod generated;
mod printed;
mod redact;
mod revision;
mod set;
mod stream;
mod text;
mod values;
mod world;

use std::path::{Path, PathBuf};

pub use chart::Cluster;
pub use printed::{Printed, PrintedManifest};
pub use revision::at_revision;
pub use stream::read_rendered;
pub use values::ValueOptions;
pub use world::World;

use crate::error::{Error, Result};
use crate::manifest::{Object, Release, Section};

/// What to render, and for which release.
#[derive(Clone, Default)]
pub struct Request {
    pub name: String,
    pub namespace: String,
    /// A path, or `-` for standard input.
    pub source: PathBuf,
    pub values: ValueOptions,
    pub cluster: Cluster,
    pub is_upgrade: bool,
    pub include_crds: bool,
    pub no_hooks: bool,
    pub skip_tests: bool,
    pub skip_schema_validation: bool,
    /// The process ends after this render, so its memory need not be freed.
    pub is_last: bool,
}

fn is_chart(path: &Path) -> bool {
    let is_archive = [".tgz", ".tar.gz"].iter().any(|ending| path.to_string_lossy().ends_with(ending));
    is_archive || path.join("Chart.yaml").exists()
}

fn check_no_values(request: &Request) -> Result<()> {
    match request.values == ValueOptions::default() {
        true => Ok(()),
        false => {
            Err(Error::new(format!("{} is not a chart, so it takes no values", request.source.display()))
                .note("a chart is a folder with a Chart.yaml, or a .tgz archive"))
        }
    }
}

/// The release, with stand-ins for generated values.
pub fn load(request: &Request, world: &mut World) -> Result<Release> {
    if is_chart(&request.source) {
        return chart::release(request, world);
    }
    check_no_values(request)?;
    Ok(Release::new(&request.name, &request.namespace, stream::read(&request.source)?))
}

/// What `helm template` prints, with real random values.
pub fn raw(request: &Request, world: &mut World) -> Result<Printed> {
    if is_chart(&request.source) {
        return chart::raw(request, world);
    }
    let print = |object: &Object| {
        let file = Path::new(&*object.origin.name)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace("<stdin>", "stdin.yaml");
        PrintedManifest { file, section: Section::Manifests, text: format!("---\n{}", object.text) }
    };
    Ok(Printed { manifests: load(request, world)?.objects.iter().map(print).collect() })
}

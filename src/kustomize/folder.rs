//! A kustomization's folder, and what it may read.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value as Json;

use super::build::Build;
use super::given::{self, Spot, Spotted};
use super::remote::Base;
use super::text::Text;
use super::trail::Trail;
use super::{Options, Restrictor};
use crate::error::{Error, Result};
use crate::fetch;
use crate::limits;
use crate::manifest::{Origin, Section};
use crate::paths::{self, below, join};
use crate::source::text::{as_text, decode, read_bytes};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Where a build's local files come from.
pub trait Files: Send + Sync {
    /// What is at a path, with its links resolved.
    fn find(&self, path: &Path) -> Option<Found>;
    fn read(&self, path: &Path) -> Result<Vec<u8>>;
}

pub enum Found {
    File(PathBuf),
    Folder(PathBuf),
}

pub struct Disk;

impl Files for Disk {
    fn find(&self, path: &Path) -> Option<Found> {
        let kind = path.metadata().ok()?.file_type();
        fetch::confine::check_path(path).ok()?;
        let real = path.canonicalize().ok()?;
        // A pipe or a device is neither, so that no build waits on one.
        if kind.is_dir() { Some(Found::Folder(real)) } else { kind.is_file().then_some(Found::File(real)) }
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        read_bytes(path)
    }
}

/// Resolves `.` and `..` in the text of a path, as Go does before it asks the file system.
pub fn clean(path: impl Into<PathBuf>) -> PathBuf {
    let cleaned = paths::clean(path);
    if cleaned.as_os_str().is_empty() { ".".into() } else { cleaned }
}

/// Whether an entry that may be either is YAML, and not the path of a file.
pub fn is_inline(entry: &str) -> bool {
    entry.contains('\n') || entry.trim_start().starts_with('{') || entry.trim().is_empty()
}

pub fn is_web(entry: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| entry.starts_with(scheme))
}

pub struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl File {
    pub fn text(&self) -> Result<&str> {
        as_text(&self.bytes, &self.name)
    }

    /// The text of a file of objects or patches, and the origin that counts in it.
    pub fn yaml(&self) -> Result<(Text, Origin)> {
        let text = decode(&self.bytes, &self.name)?;
        let has_returns = memchr::memchr(b'\r', text.as_bytes()).is_some();
        let text = if has_returns { Text::from(text.replace("\r\n", "\n")) } else { Text::from(text) };
        let origin = Origin::verbatim(&self.name, &self.name, Section::Manifests, text.buffer());
        Ok((text, origin))
    }

    /// The value of a file of settings, such as a kustomization.
    pub fn json(&self) -> Result<(Json, Spot)> {
        given::read(&decode(&self.bytes, &self.name)?, &self.name)
    }

    /// The value of a file of schemas, which is megabytes of JSON as a rule.
    pub fn large_json(&self) -> Result<Json> {
        serde_json::from_slice(&self.bytes).or_else(|_| Ok(self.json()?.0))
    }
}

pub struct Folder<'a> {
    pub real: PathBuf,
    /// As the user can find it.
    shown: PathBuf,
    /// The folder whose kustomization named it.
    parent: Option<&'a Folder<'a>>,
    /// The top of the fetched repository that it is in. Nothing outside that can be reached from here.
    checkout: Option<Rc<Path>>,
    /// The entry by which it was fetched.
    address: String,
    pub trail: Option<Trail>,
    /// The `namespace` of the nearest kustomization above or here that has one.
    pub chart_namespace: String,
}

impl<'a> Folder<'a> {
    pub fn top(path: &Path, options: &Options) -> Result<Self> {
        match options.files().find(path) {
            Some(Found::Folder(real)) => Ok(Self { real, shown: clean(path), ..Self::nowhere() }),
            _ => Err(Error::new(format!("there is no folder {}", path.display()))),
        }
    }

    /// For a kustomization that has no files.
    pub fn nowhere() -> Self {
        let (real, shown) = (PathBuf::new(), PathBuf::new());
        Self {
            real,
            shown,
            parent: None,
            checkout: None,
            address: String::new(),
            trail: None,
            chart_namespace: String::new(),
        }
    }

    pub fn name(&self) -> String {
        self.real.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn shown(&self, path: &str) -> String {
        clean(join(&self.shown, path)).to_string_lossy().into_owned()
    }

    /// The path that a chart is loaded from, and by which its findings name it.
    pub fn path_for_chart(&self, path: &str, real: PathBuf) -> PathBuf {
        let shown = PathBuf::from(self.shown(path));
        if shown.canonicalize().is_ok_and(|it| it == real) { shown } else { real }
    }

    fn files<'b>(&self, build: &Build<'b>) -> &'b dyn Files {
        if self.checkout.is_some() { &Disk } else { build.options.files() }
    }

    /// What lies outside the repository is as if it did not exist, so that an error tells nothing of it.
    pub fn find(&self, path: &str, build: &Build<'_>) -> Option<Found> {
        let bounds = self.checkout.as_deref().or(build.root.as_deref());
        let found = self
            .files(build)
            .find(&clean(join(&self.real, path)))
            .filter(|_| !self.shown.as_os_str().is_empty())?;
        let (Found::File(real) | Found::Folder(real)) = &found;
        bounds.is_none_or(|bounds| below(real, bounds).is_some()).then_some(found)
    }

    pub fn missing(&self, entry: &Spotted, what: &str) -> Error {
        entry.spot.error(format!("there is no {what} {}", self.shown(&entry.text)))
    }

    /// A file of the folder, or one on the web.
    pub fn load(&self, entry: &Spotted, build: &mut Build<'_>) -> Result<File> {
        if is_web(&entry.text) {
            let bytes = build
                .online()
                .and_then(|host| host.download(&entry.text))
                .map_err(|error| entry.spot.claim(error))?;
            limits::hold(bytes.len())?;
            return Ok(File { name: fetch::shown(&entry.text), bytes });
        }
        match self.find(&entry.text, build) {
            Some(Found::File(real)) => {
                self.read(&entry.text, &real, build).map_err(|error| entry.spot.claim(error))
            }
            _ => Err(self.missing(entry, "file")),
        }
    }

    pub fn read(&self, path: &str, real: &Path, build: &Build<'_>) -> Result<File> {
        let (name, is_fetched) = (self.shown(path), self.checkout.is_some());
        if (is_fetched || build.options.restrictor == Restrictor::RootOnly)
            && below(real, &self.real).is_none()
        {
            let error =
                Error::new(format!("{name} is outside {}, the kustomization's folder", self.shown("")));
            return Err(if is_fetched {
                error
            } else {
                error.note("move the file there, or pass --load-restrictor LoadRestrictionsNone")
            });
        }
        let bytes = self.files(build).read(real)?;
        limits::spend(500)?;
        limits::hold(bytes.len())?;
        Ok(File { name, bytes })
    }

    /// Its kustomization file and the name of that.
    pub fn own_file(&self, build: &Build<'_>) -> Result<(File, &'static str)> {
        let mut found = FILE_NAMES.iter().filter_map(|name| match self.find(name, build)? {
            Found::File(real) => Some((*name, real)),
            Found::Folder(_) => None,
        });
        match (found.next(), found.next()) {
            (Some((name, real)), None) => Ok((self.read(name, &real, build)?, name)),
            (Some((first, _)), Some((second, _))) => {
                Err(Error::new(format!("{} has both {first} and {second}", self.shown(""))))
            }
            (None, _) => Err(Error::new(format!("{} has no kustomization.yaml", self.shown("")))),
        }
    }

    /// The folder of a base or a component.
    pub fn enter(&'a self, entry: &Spotted, build: &mut Build<'_>) -> Result<Folder<'a>> {
        let above = || std::iter::successors(Some(self), |folder| folder.parent);
        limits::KUSTOMIZATION_DEPTH.check(above().count(), "the nesting of kustomizations")?;
        let mut folder = Folder {
            parent: Some(self),
            checkout: self.checkout.clone(),
            trail: self.trail.as_ref().map(|trail| trail.to(&entry.text)),
            chart_namespace: self.chart_namespace.clone(),
            ..Folder::nowhere()
        };
        if let Some(base) = Base::parse(&entry.text) {
            if above().any(|folder| folder.address.starts_with(&entry.text)) {
                return Err("this remote base leads back to itself".into());
            }
            let top: Rc<Path> = build.online()?.checkout(&base.repository)?.into();
            folder.shown = Path::new(&base.repository.shown()).join(&base.path);
            folder.real = match Disk.find(&clean(top.join(&base.path))) {
                Some(Found::Folder(real)) if real.starts_with(&top) => real,
                _ => {
                    return Err(Error::new(format!(
                        "{} has no folder {}",
                        base.repository.shown(),
                        base.path
                    )));
                }
            };
            (folder.checkout, folder.address) = (Some(top), entry.text.clone());
            return Ok(folder);
        }
        if Path::new(&entry.text).is_absolute() {
            return Err("the path of a base or a component must be relative".into());
        }
        let Some(Found::Folder(real)) = self.find(&entry.text, build) else {
            return Err(self.missing(entry, "folder"));
        };
        if let Some(inner) = above().find(|folder| below(&folder.real, &real).is_some()) {
            let how = if inner.real == real { "is" } else { "holds" };
            return Err(Error::new(format!(
                "this is a cycle: {} {how} {}, which is being built",
                self.shown(&entry.text),
                inner.shown("")
            )));
        }
        Ok(Folder { real, shown: self.shown(&entry.text).into(), ..folder })
    }
}

impl Build<'_> {
    pub fn online(&mut self) -> Result<&mut dyn super::Host> {
        match self.host.as_deref_mut() {
            Some(host) => Ok(host),
            None => Err("this is remote, and remote bases are turned off here".into()),
        }
    }
}

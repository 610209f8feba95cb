//! Helm's folders, and what `helm repo add` has stored in them.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::http::Access;
use super::{RemoteOptions, is_url};
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;
use crate::source::text;
use crate::yaml;

/// One of Helm's folders: its own variable, XDG's, and where it is on Linux, macOS and Windows.
pub type Home = [&'static str; 5];
pub const CACHE: Home = ["HELM_CACHE_HOME", "XDG_CACHE_HOME", ".cache", "Library/Caches", "TEMP"];
pub const CONFIG: Home = ["HELM_CONFIG_HOME", "XDG_CONFIG_HOME", ".config", "Library/Preferences", "APPDATA"];
pub const DATA: Home = ["HELM_DATA_HOME", "XDG_DATA_HOME", ".local/share", "Library", "APPDATA"];

pub fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn folder([helm, xdg, linux, macos, windows]: Home) -> PathBuf {
    let system = || {
        if cfg!(windows) {
            variable(windows)
        } else {
            Some(std::env::home_dir()?.join(if cfg!(target_os = "macos") { macos } else { linux }))
        }
    };
    variable(helm).unwrap_or_else(|| variable(xdg).or_else(system).unwrap_or_default().join("helm"))
}

pub fn plugins() -> PathBuf {
    variable("HELM_PLUGINS").unwrap_or_else(|| folder(DATA).join("plugins"))
}

impl RemoteOptions {
    pub(super) fn repository_config(&self) -> PathBuf {
        self.repository_config.clone().unwrap_or_else(|| folder(CONFIG).join("repositories.yaml"))
    }

    pub(super) fn repository_cache(&self) -> PathBuf {
        self.repository_cache.clone().unwrap_or_else(|| folder(CACHE).join("repository"))
    }

    pub(super) fn registry_config(&self) -> PathBuf {
        self.registry_config.clone().unwrap_or_else(|| folder(CONFIG).join("registry/config.json"))
    }
}

/// A file of YAML or JSON. Null where there is no such file.
pub fn read(file: &Path) -> Result<Json> {
    let bytes = match std::fs::read(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Json::Null),
        read => read.doing(format_args!("cannot read {}", file.display()))?,
    };
    let text = text::decode(&bytes, &file.to_string_lossy())?;
    let root =
        yaml::read_first(&text).map_err(|error| Error::new(error.message).at(file.display(), error.line))?;
    Ok(root.into_json())
}

pub struct Repository {
    pub name: String,
    pub url: String,
    pub access: Access,
    /// The index as of the last `helm repo update`.
    pub saved_index: PathBuf,
}

fn repositories(options: &RemoteOptions) -> Result<Vec<Repository>> {
    let repository = |entry: &Json| {
        let text = |key: &str| Some(entry[key].scalar()).filter(|text| !text.is_empty());
        let access = Access {
            login: text("username").zip(text("password")),
            passes_login: entry["pass_credentials_all"] == true,
            ca_file: text("caFile").map(PathBuf::from),
            identity: text("certFile").map(PathBuf::from).zip(text("keyFile").map(PathBuf::from)),
            is_insecure: entry["insecure_skip_tls_verify"] == true,
        };
        let name = entry["name"].scalar();
        let saved_index = options.repository_cache().join(format!("{name}-index.yaml"));
        Repository { name, url: entry["url"].scalar(), access, saved_index }
    };
    Ok(read(&options.repository_config())?["repositories"].items().iter().map(repository).collect())
}

/// By its name, which must be known, or by its URL.
pub fn repository(options: &RemoteOptions, wanted: &str) -> Result<Option<Repository>> {
    let is_wanted = |stored: &Repository| {
        stored.name == wanted || stored.url.trim_end_matches('/') == wanted.trim_end_matches('/')
    };
    let found = repositories(options)?.into_iter().find(is_wanted);
    if found.is_none() && !is_url(wanted) {
        return Err(
            format!("{wanted} is neither a folder nor a repository that helm repo add has stored").into()
        );
    }
    Ok(found)
}

/// The repository whose saved index has an archive at this URL.
pub fn owner(options: &RemoteOptions, archive: &str) -> Result<Option<Repository>> {
    let lists_it = |stored: &Repository| {
        let index = std::fs::read_to_string(&stored.saved_index).unwrap_or_default();
        index.split(|mark: char| mark.is_whitespace() || "\"',[]".contains(mark)).any(|word| word == archive)
    };
    Ok(repositories(options)?.into_iter().filter(|stored| stored.access != Access::default()).find(lists_it))
}

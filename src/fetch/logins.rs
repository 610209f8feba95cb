//! Helm's folders, and what `helm repo add` has stored in them.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::http::Access;
use super::{RemoteOptions, is_url};
use crate::environment::path_variable;
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;
use crate::source::text;
use crate::yaml;

/// How one of Helm's folders is found.
pub struct Home {
    helm_variable: &'static str,
    xdg_variable: &'static str,
    windows_variable: &'static str,
    /// Below the user's home folder.
    on_linux: &'static str,
    /// Below the user's home folder.
    on_macos: &'static str,
}

pub const CACHE: Home = Home {
    helm_variable: "HELM_CACHE_HOME",
    xdg_variable: "XDG_CACHE_HOME",
    windows_variable: "TEMP",
    on_linux: ".cache",
    on_macos: "Library/Caches",
};
pub const CONFIG: Home = Home {
    helm_variable: "HELM_CONFIG_HOME",
    xdg_variable: "XDG_CONFIG_HOME",
    windows_variable: "APPDATA",
    on_linux: ".config",
    on_macos: "Library/Preferences",
};
pub const DATA: Home = Home {
    helm_variable: "HELM_DATA_HOME",
    xdg_variable: "XDG_DATA_HOME",
    windows_variable: "APPDATA",
    on_linux: ".local/share",
    on_macos: "Library",
};

pub fn folder(home: Home) -> PathBuf {
    let system = || {
        if cfg!(windows) {
            path_variable(home.windows_variable)
        } else {
            Some(std::env::home_dir()?.join(if cfg!(target_os = "macos") {
                home.on_macos
            } else {
                home.on_linux
            }))
        }
    };
    path_variable(home.helm_variable)
        .unwrap_or_else(|| path_variable(home.xdg_variable).or_else(system).unwrap_or_default().join("helm"))
}

pub fn plugins() -> PathBuf {
    path_variable("HELM_PLUGINS").unwrap_or_else(|| folder(DATA).join("plugins"))
}

impl RemoteOptions {
    pub(super) fn repository_config(&self) -> PathBuf {
        self.repository_config.clone().unwrap_or_else(|| folder(CONFIG).join("repositories.yaml"))
    }

    pub(super) fn repository_cache(&self) -> PathBuf {
        self.repository_cache.clone().unwrap_or_else(|| folder(CACHE).join("repository"))
    }

    pub(super) fn content_cache(&self) -> PathBuf {
        self.content_cache.clone().unwrap_or_else(|| folder(CACHE).join("content"))
    }

    pub(super) fn registry_config(&self) -> PathBuf {
        self.registry_config.clone().unwrap_or_else(|| folder(CONFIG).join("registry/config.json"))
    }
}

/// A field's text, unless it is empty or absent.
pub fn given(field: &Json) -> Option<String> {
    Some(field.scalar()).filter(|text| !text.is_empty())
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

pub struct StoredRepository {
    pub name: String,
    pub url: String,
    pub access: Access,
    /// The index as of the last `helm repo update`.
    pub saved_index: PathBuf,
}

fn repositories(options: &RemoteOptions) -> Result<Vec<StoredRepository>> {
    let repository = |entry: &Json| {
        let text = |key: &str| given(&entry[key]);
        let access = Access {
            login: text("username").zip(text("password")),
            passes_login: entry["pass_credentials_all"] == true,
            ca_file: text("caFile").map(PathBuf::from),
            identity: text("certFile").map(PathBuf::from).zip(text("keyFile").map(PathBuf::from)),
            is_insecure: entry["insecure_skip_tls_verify"] == true,
        };
        let name = entry["name"].scalar();
        let saved_index = options.repository_cache().join(format!("{name}-index.yaml"));
        StoredRepository { name, url: entry["url"].scalar(), access, saved_index }
    };
    Ok(read(&options.repository_config())?["repositories"].items().iter().map(repository).collect())
}

/// The stored repository with this name or URL. A name must be known.
pub fn repository(options: &RemoteOptions, wanted: &str) -> Result<Option<StoredRepository>> {
    let is_wanted = |stored: &StoredRepository| {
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
pub fn owner(options: &RemoteOptions, archive: &str) -> Result<Option<StoredRepository>> {
    let lists_it = |stored: &StoredRepository| {
        let index = std::fs::read_to_string(&stored.saved_index).unwrap_or_default();
        index.split(|mark: char| mark.is_whitespace() || "\"',[]".contains(mark)).any(|word| word == archive)
    };
    Ok(repositories(options)?.into_iter().filter(|stored| stored.access != Access::default()).find(lists_it))
}

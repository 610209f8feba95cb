//! What comes from elsewhere: charts from HTTP repositories and OCI registries, and files from Git.

mod cache;
pub mod confine;
mod http;
mod logins;
mod registry;
mod repository;
mod revision;

use std::io::Read;
use std::path::PathBuf;

use cache::Cache;
pub use http::shown;
use http::{Access, Client, Failure};

pub use revision::Checkout;

use crate::error::{Error, Result};
use crate::semver::{Constraint, Version};

#[derive(Clone, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Repositories and registries")]
pub struct RemoteOptions {
    #[arg(skip)]
    pub repo: Option<String>,
    #[arg(skip)]
    pub version: Option<String>,
    /// Without --version, take prereleases too
    #[arg(long)]
    devel: bool,
    #[arg(skip)]
    pub dependency_update: bool,
    /// The user name for the repository or registry
    #[arg(long)]
    username: Option<String>,
    /// Its password
    #[arg(long)]
    password: Option<String>,
    #[arg(skip)]
    pub pass_credentials: bool,
    /// The CA of the server's certificate
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate
    #[arg(long, value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
    /// Do not check the server's certificate
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    #[arg(skip)]
    pub plain_http: bool,
    /// Helm's list of repositories
    #[arg(long, value_name = "FILE", env = "HELM_REPOSITORY_CONFIG")]
    repository_config: Option<PathBuf>,
    /// Helm's folder of repository indexes
    #[arg(long, value_name = "FOLDER", env = "HELM_REPOSITORY_CACHE")]
    repository_cache: Option<PathBuf>,
    /// Helm's registry logins
    #[arg(long, value_name = "FILE", env = "HELM_REGISTRY_CONFIG")]
    registry_config: Option<PathBuf>,
    /// The folder of downloaded charts
    #[arg(long, value_name = "FOLDER", env = "HELM_CONTENT_CACHE")]
    content_cache: Option<PathBuf>,
}

/// Wraps a download, given its name and length, so that the user can watch it.
pub type Progress = fn(&str, Option<u64>, Box<dyn Read>) -> Box<dyn Read>;

/// Hears how downloads go.
#[derive(Default)]
pub struct Listener {
    pub progress: Option<Progress>,
    pub notes: Vec<String>,
}

/// A chart to fetch.
struct Wanted {
    /// The repository's URL, or the chart's own where there is no name.
    url: String,
    name: String,
    /// A version or a range.
    version: String,
    access: Access,
    /// The index as of the last `helm repo update`.
    saved_index: Option<PathBuf>,
}

/// What a server says a version is.
struct Found {
    url: String,
    /// `None` where only the download will tell.
    digest: Option<String>,
}

pub fn is_url(text: &str) -> bool {
    ["http://", "https://", "oci://"].iter().any(|scheme| text.starts_with(scheme))
}

impl RemoteOptions {
    /// The flags' TLS settings and login, over those that Helm has stored.
    fn access(&self, stored: Access, with_login: bool) -> Access {
        let login = self
            .username
            .clone()
            .filter(|_| with_login)
            .map(|name| (name, self.password.clone().unwrap_or_default()));
        Access {
            login: login.or(stored.login),
            passes_login: stored.passes_login || (with_login && self.pass_credentials),
            ca_file: self.ca_file.clone().or(stored.ca_file),
            identity: self.cert_file.clone().zip(self.key_file.clone()).or(stored.identity),
            is_insecure: stored.is_insecure || self.insecure_skip_tls_verify,
        }
    }

    fn in_repository(&self, repository: &str, name: &str, version: &str, with_login: bool) -> Result<Wanted> {
        let stored = logins::repository(self, repository)?;
        let url = stored.as_ref().map_or(repository, |stored| &stored.url).trim_end_matches('/').to_owned();
        let saved_index =
            stored.as_ref().filter(|_| !is_url(repository)).map(|stored| stored.saved_index.clone());
        let access = self.access(stored.map(|stored| stored.access).unwrap_or_default(), with_login);
        let (url, name) = if url.starts_with("oci://") && !name.is_empty() {
            (format!("{url}/{name}"), "")
        } else {
            (url, name)
        };
        Ok(Wanted { url, name: name.to_owned(), version: version.to_owned(), access, saved_index })
    }

    /// The archive of the chart that the user named: `NAME` with `--repo`, `REPOSITORY/NAME`, or a URL.
    pub fn chart(&self, reference: &str, listener: &mut Listener) -> Result<Vec<u8>> {
        let version = self.version.as_deref().filter(|given| !given.is_empty()).unwrap_or(if self.devel {
            ">0.0.0-0"
        } else {
            ""
        });
        let (repository, name) = match (&self.repo, reference.split_once('/')) {
            (Some(repository), _) => (repository.as_str(), reference),
            _ if is_url(reference) => (reference, ""),
            (None, Some((repository, name))) if !repository.is_empty() && !repository.starts_with('.') => {
                (repository, name)
            }
            _ => return Err(Error::new(format!("there is no file or folder {reference}"))),
        };
        self.fetch(&self.in_repository(repository, name, version, true)?, false, listener)
    }

    /// A chart names where its dependencies are, so the login on the command line never goes there.
    pub fn dependency(
        &self,
        repository: &str,
        name: &str,
        version: &str,
        is_locked: bool,
        listener: &mut Listener,
    ) -> Result<Vec<u8>> {
        let repository =
            repository.strip_prefix('@').or(repository.strip_prefix("alias:")).unwrap_or(repository);
        self.fetch(
            &Wanted { saved_index: None, ..self.in_repository(repository, name, version, false)? },
            is_locked,
            listener,
        )
    }

    /// A file of values.
    pub fn file(&self, url: &str) -> Result<Vec<u8>> {
        confine::check_url(url)?;
        Ok(Client::new(&self.access(Access::default(), false), None)?.get(url, None, "*/*")?.body)
    }

    fn fetch(&self, wanted: &Wanted, is_locked: bool, listener: &mut Listener) -> Result<Vec<u8>> {
        confine::check_url(&wanted.url)?;
        let cache = Cache::at(
            self.content_cache.clone().unwrap_or_else(|| logins::folder(logins::CACHE).join("content")),
        );
        // With the login in it, so that the cache hands a private chart to nobody else.
        let key = format!(
            "{}\n{}\n{}\n{:?}\n{:?}",
            wanted.url, wanted.name, wanted.version, wanted.access.login, wanted.access.identity
        );
        if let Some(archive) = is_locked.then(|| cache.recall(&key)).flatten() {
            return Ok(archive);
        }
        let client = Client::new(&wanted.access, listener.progress)?;
        let fetched = match wanted.url.starts_with("oci://") {
            true => registry::fetch(self, wanted, &client, &cache),
            false => repository::fetch(wanted, &client, &cache),
        };
        match fetched {
            Ok(archive) => {
                // A cache that cannot be written only makes the next render slower.
                let _ = cache.remember(&key, &archive);
                Ok(archive)
            }
            Err(Failure::Unreachable(error)) => {
                let archive = cache.recall(&key).ok_or_else(|| error.clone())?;
                listener.notes.push(format!("{error}; using the chart that it gave last time"));
                Ok(archive)
            }
            Err(Failure::Other(error)) => Err(error),
        }
    }
}

/// The version that is spelled as wanted, or else the highest in the range.
fn choose<'a>(available: impl Iterator<Item = &'a str>, wanted: &Wanted) -> Result<&'a str> {
    let available: Vec<&str> = available.collect();
    if let Some(exact) = available.iter().find(|version| **version == wanted.version) {
        return Ok(exact);
    }
    let range = if wanted.version.is_empty() { "*" } else { &wanted.version };
    let constraint: Constraint =
        range.parse().map_err(|_| format!("{range:?} is neither a version nor a range"))?;
    let versions = available.iter().rev().filter_map(|text| Some((text.parse::<Version>().ok()?, *text)));
    let best =
        versions.filter(|(version, _)| constraint.allows(version)).max_by(|(a, _), (b, _)| a.precedence(b));
    best.map(|(_, text)| text).ok_or_else(|| {
        Error::new(format!("{} has no chart {} of version {range}", http::shown(&wanted.url), wanted.name))
    })
}

/// The archive from the cache, or else downloaded and checked against its digest.
fn obtain(
    found: &Found,
    cache: &Cache,
    download: impl FnOnce(&str) -> Result<Vec<u8>, Failure>,
) -> Result<Vec<u8>, Failure> {
    if let Some(archive) = found.digest.as_ref().and_then(|digest| cache.get(digest)) {
        return Ok(archive);
    }
    let archive = download(&found.url)?;
    if found.digest.as_ref().is_some_and(|digest| *digest != cache::digest(&archive)) {
        return Err(Error::new(format!(
            "{} is not the file that its digest promises",
            http::shown(&found.url)
        ))
        .into());
    }
    Ok(archive)
}

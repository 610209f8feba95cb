//! What comes from elsewhere: charts from HTTP repositories and OCI registries, and files from Git.

mod base;
mod cache;
mod changes;
pub mod confine;
mod docker;
pub mod git;
mod http;
mod local_git;
mod logins;
mod plugin;
mod registry;
mod repository;
mod revision;
mod ways;

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

pub use base::check_allowed;
use cache::Cache;
pub use http::shown;
use http::{Access, Client, Failure};

pub use local_git::{parting, reference, remotes};
pub use revision::{Checkout, Entry};

use crate::error::{Error, Result};
use crate::once::OncePerKey;
use crate::semver::{Constraint, Version};

#[derive(Clone, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Repositories and registries")]
pub struct RemoteOptions {
    #[arg(skip)]
    pub repo: Option<String>,
    #[arg(skip)]
    pub version: Option<String>,
    /// Take prereleases too where no --version is given
    #[arg(long)]
    devel: bool,
    #[arg(skip)]
    pub dependency_update: bool,
    /// Log in to the repository or registry with this user name
    #[arg(long)]
    username: Option<String>,
    /// Log in with this password
    #[arg(long)]
    password: Option<String>,
    #[arg(skip)]
    pub pass_credentials: bool,
    /// Check the server's certificate against this CA
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Show the server this client certificate
    #[arg(long, value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// Use this key for the client certificate
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
    /// Do not check the server's certificate
    #[arg(long)]
    insecure_skip_tls_verify: bool,
    #[arg(skip)]
    pub plain_http: bool,
    /// Read Helm's list of repositories from this file
    #[arg(long, value_name = "FILE", env = "HELM_REPOSITORY_CONFIG")]
    repository_config: Option<PathBuf>,
    /// Read Helm's repository indexes from this folder
    #[arg(long, value_name = "FOLDER", env = "HELM_REPOSITORY_CACHE")]
    repository_cache: Option<PathBuf>,
    /// Read Helm's registry logins from this file
    #[arg(long, value_name = "FILE", env = "HELM_REGISTRY_CONFIG")]
    registry_config: Option<PathBuf>,
    /// Keep downloaded charts in this folder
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
    /// Some chart needed a login or a client certificate, or came through a plugin, so it may not be public.
    pub used_login: bool,
}

/// A chart to fetch.
#[derive(Debug)]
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

impl Wanted {
    /// A URL may hold a login, or a signature in its query.
    fn has_credentials(&self) -> bool {
        let in_url = |url: url::Url| !url.username().is_empty() || url.password().or(url.query()).is_some();
        self.access.login.is_some()
            || self.access.identity.is_some()
            || http::parse(&self.url).is_ok_and(in_url)
    }
}

/// What a server says a version is.
struct Found {
    url: String,
    /// `None` where only the download will tell.
    digest: Option<String>,
}

#[derive(Clone)]
struct Fetched {
    archive: Arc<[u8]>,
    used_login: bool,
    note: Option<String>,
}

static CHARTS: OncePerKey<Result<Fetched>> = OncePerKey::new();

/// Whose login a download may use.
#[derive(Clone, Copy, PartialEq)]
enum Logins {
    /// The user named the server, so `--username` is meant for it.
    GivenOrStored,
    Stored,
}

/// Which is asked first for a chart.
#[derive(Clone, Copy, PartialEq)]
pub enum Prefer {
    Server,
    /// A lock file pins the version, so the archive that it led to last time will do.
    Cache,
}

/// Any scheme counts, since Helm's plugins add their own.
pub fn is_url(text: &str) -> bool {
    let is_scheme = |word: &str| {
        word.len() > 1 && word.chars().all(|mark| mark.is_ascii_alphanumeric() || "+-".contains(mark))
    };
    text.split_once("://").is_some_and(|(scheme, _)| scheme != "file" && is_scheme(scheme))
}

impl RemoteOptions {
    /// The flags' TLS settings and login, over those that Helm has stored.
    fn access(&self, stored: Access, logins: Logins) -> Access {
        let given = self.username.clone().zip(self.password.clone());
        let is_given = logins == Logins::GivenOrStored;
        let login = given.filter(|(user, password)| is_given && !user.is_empty() && !password.is_empty());
        Access {
            login: login.or(stored.login),
            passes_login: stored.passes_login || (is_given && self.pass_credentials),
            ca_file: self.ca_file.clone().or(stored.ca_file),
            identity: self.cert_file.clone().zip(self.key_file.clone()).or(stored.identity),
            is_insecure: stored.is_insecure || self.insecure_skip_tls_verify,
        }
    }

    fn in_repository(&self, repository: &str, name: &str, version: &str, logins: Logins) -> Result<Wanted> {
        let stored = logins::repository(self, repository)?;
        let url = stored.as_ref().map_or(repository, |stored| &stored.url).trim_end_matches('/').to_owned();
        let saved_index =
            stored.as_ref().filter(|_| !is_url(repository)).map(|stored| stored.saved_index.clone());
        let stored = match stored {
            Some(stored) => stored.access,
            None if name.is_empty() && !url.starts_with("oci://") => self.stored_for_archive(&url)?,
            None => Access::default(),
        };
        let access = self.access(stored, logins);
        let (url, name) = if url.starts_with("oci://") && !name.is_empty() {
            (format!("{url}/{name}"), "")
        } else {
            (url, name)
        };
        Ok(Wanted { url, name: name.to_owned(), version: version.trim().to_owned(), access, saved_index })
    }

    /// An archive that is named by its URL is fetched as the repository that lists it would fetch it.
    fn stored_for_archive(&self, url: &str) -> Result<Access> {
        match logins::owner(self, url)? {
            Some(owner) => owner.access.towards(&owner.url, url),
            None => Ok(Access::default()),
        }
    }

    /// The archive of the chart that the user named: `NAME` with `--repo`, `REPOSITORY/NAME`, or a URL.
    pub fn chart(&self, reference: &str, listener: &mut Listener) -> Result<Vec<u8>> {
        let any_version = if self.devel { ">0.0.0-0" } else { "" };
        let version = self.version.as_deref().filter(|given| !given.is_empty()).unwrap_or(any_version);
        let (repository, name) = match (&self.repo, reference.split_once('/')) {
            (Some(repository), _) => (repository.as_str(), reference),
            _ if is_url(reference) => (reference, ""),
            (None, Some((repository, name))) if !repository.is_empty() && !repository.starts_with('.') => {
                (repository, name)
            }
            _ => return Err(Error::new(format!("there is no file or folder {reference}"))),
        };
        let wanted = self.in_repository(repository, name, version, Logins::GivenOrStored)?;
        self.fetch(&wanted, Prefer::Server, listener)
    }

    /// A chart names where its dependencies are, so the login on the command line never goes there.
    pub fn dependency(
        &self,
        repository: &str,
        name: &str,
        version: &str,
        prefer: Prefer,
        listener: &mut Listener,
    ) -> Result<Vec<u8>> {
        let repository =
            repository.strip_prefix('@').or(repository.strip_prefix("alias:")).unwrap_or(repository);
        let wanted =
            Wanted { saved_index: None, ..self.in_repository(repository, name, version, Logins::Stored)? };
        self.fetch(&wanted, prefer, listener)
    }

    /// A file of values.
    pub fn file(&self, url: &str) -> Result<Vec<u8>> {
        confine::check_url(url)?;
        let access = self.access(Access::default(), Logins::Stored);
        Ok(self.download(&Client::new(&access, None)?, url, &access)?)
    }

    fn download(&self, client: &Client, url: &str, access: &Access) -> Result<Vec<u8>, Failure> {
        if !matches!(url.split("://").next(), Some("http" | "https")) {
            client.note_login();
            return Ok(plugin::download(self, url, access)?);
        }
        let authorization = access.login.as_ref().map(|(user, password)| crate::net::basic(user, password));
        // Some servers, such as GitHub's API, describe a file unless its bytes are asked for.
        let is_archive = !url.split('?').next().is_some_and(|path| path.ends_with(".yaml"));
        let accept = if is_archive { "application/gzip,application/octet-stream,*/*;q=0.1" } else { "*/*" };
        Ok(client.get(url, authorization.as_deref(), accept)?.body)
    }

    /// Each chart is fetched once, however many releases and threads ask for it.
    fn fetch(&self, wanted: &Wanted, prefer: Prefer, listener: &mut Listener) -> Result<Vec<u8>> {
        confine::check_url(&wanted.url)?;
        let key = format!("{:?}", (wanted, self.plain_http));
        let fetched = CHARTS.get(key, || self.fetch_anew(wanted, prefer, listener.progress))?;
        listener.notes.extend(fetched.note);
        listener.used_login |= fetched.used_login;
        Ok(fetched.archive.to_vec())
    }

    fn fetch_anew(&self, wanted: &Wanted, prefer: Prefer, progress: Option<Progress>) -> Result<Fetched> {
        let cache = Cache::at(self.content_cache());
        // The login is part of the key, so that the cache hands a private chart to nobody else.
        let key = format!(
            "{}\n{}\n{}\n{:?}\n{:?}",
            wanted.url, wanted.name, wanted.version, wanted.access.login, wanted.access.identity
        );
        let public_key = format!("{key}\npublic");
        let recall = |note| {
            let archive = cache.recall(&key)?;
            let used_login = cache.recall(&public_key).is_none_or(|public| public != archive);
            Some(Fetched { archive: archive.into(), used_login, note })
        };
        if prefer == Prefer::Cache
            && let Some(fetched) = recall(None)
        {
            return Ok(fetched);
        }
        let client = Client::new(&wanted.access, progress)?;
        let fetched = if wanted.url.starts_with("oci://") {
            registry::fetch(self, wanted, &client, &cache)
        } else {
            repository::fetch(self, wanted, &client, &cache)
        };
        match fetched {
            Ok(archive) => {
                let used_login = client.used_login() || wanted.has_credentials();
                // A cache that cannot be written only makes the next render slower.
                if cache.remember(&key, &archive).is_ok() && !used_login {
                    let _ = cache.remember(&public_key, &archive);
                }
                Ok(Fetched { archive: archive.into(), used_login, note: None })
            }
            Err(Failure::Unreachable(error)) => {
                recall(Some(format!("{error}; using the chart that it gave last time"))).ok_or(error)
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

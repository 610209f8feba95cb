//! What a kustomization names by its URL. Whoever can open a pull request chooses those, so they are checked.

use std::path::PathBuf;

use super::cache::Cache;
use super::git::Repository;
use super::http::{self, Access, Client, Failure};
use super::{Listener, Logins, RemoteOptions, confine, shown};
use crate::error::{Error, Result};
use crate::net::Request;

const VARIABLE: &str = "TRUEUP_ALLOWED_URLS";

/// The URLs at or below which a base may be, where there is such a list. Under Argo CD there always is.
pub(super) fn allowed_urls() -> Option<Vec<String>> {
    confine::urls().or_else(|| {
        let listed = std::env::var(VARIABLE).ok()?;
        Some(listed.split(',').map(|url| url.trim().to_owned()).collect())
    })
}

/// Refuses the URL of a base, or of one of its submodules or redirects, if it is ambiguous or not allowed.
pub(super) fn check_base_url(url: &str) -> Result<()> {
    let refusal = |why: &str| Error::new(format!("{} is not fetched: {why}", shown(url)));
    // Git, a server and our own parser could each take these for another place.
    let address = url.split('?').next().unwrap_or(url).to_lowercase();
    if ["/..", "%2e%2e", "%2e.", ".%2e", "\\", "#"].iter().any(|part| address.contains(part))
        || url.contains(char::is_control)
    {
        return Err(refusal("its address is ambiguous"));
    }
    if allowed_urls().is_none() && !url.starts_with("https://") && !url.starts_with("ssh://") {
        return Err(
            refusal("only HTTPS and SSH are allowed").note(format!("list it in {VARIABLE} to allow it"))
        );
    }
    check_allowed(url)
}

/// Refuses a URL that is not among the allowed ones, such as the repository of a chart that a kustomization names.
pub fn check_allowed(url: &str) -> Result<()> {
    if allowed_urls().is_none_or(|allowed| allowed.iter().any(|allowed| confine::is_below(url, allowed))) {
        return Ok(());
    }
    Err(Error::new(format!("{} is not fetched: it is not allowed by {VARIABLE}", shown(url))))
}

impl RemoteOptions {
    /// The options for a chart that a kustomization names, which the login on the command line is not meant for.
    pub fn without_login(&self) -> Self {
        Self {
            username: None,
            password: None,
            pass_credentials: false,
            repo: None,
            version: None,
            ..self.clone()
        }
    }

    /// A file on the web. The login on the command line never goes there.
    pub fn base_file(&self, url: &str, listener: &mut Listener) -> Result<Vec<u8>> {
        check_base_url(url)?;
        let access = self.access(Access::default(), Logins::Stored);
        let (cache, key) = (
            Cache::at(self.content_cache()),
            format!("base\n{url}\n{:?}\n{:?}", access.identity, allowed_urls()),
        );
        let request = Request { check_redirect: check_base_url, ..Request::get(http::parse(url)?) };
        match Client::new(&access, listener.progress)?.send(request).and_then(http::Response::success) {
            Ok(response) => {
                // A cache that cannot be written only fails the next render during an outage.
                let _ = cache.remember(&key, &response.body);
                Ok(response.body)
            }
            Err(Failure::Unreachable(error)) => {
                let content = cache.recall(&key).ok_or_else(|| error.clone())?;
                listener.notes.push(format!("{error}; using the file that it gave last time"));
                Ok(content)
            }
            Err(Failure::Other(error)) => Err(Error::new(error.message)),
        }
    }

    /// The real path of a folder in the cache that holds the repository's files.
    pub fn base_repository(&self, repository: &Repository, listener: &mut Listener) -> Result<PathBuf> {
        repository.checkout(&self.content_cache().join("trueup/git"), listener)
    }
}

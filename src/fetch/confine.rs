//! Keeps a tenant's render within its repository. It holds for the whole process, so that no reader can miss it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::error::{Error, Result};

static BOUNDS: OnceLock<Bounds> = OnceLock::new();
static FETCHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub struct Bounds {
    /// The folders and files that may be read, with their links resolved.
    pub paths: Vec<PathBuf>,
    /// The URLs at or below which downloads are allowed.
    pub urls: Vec<String>,
}

pub fn confine(bounds: Bounds) {
    BOUNDS.get_or_init(|| bounds);
}

pub fn is_confined() -> bool {
    BOUNDS.get().is_some()
}

/// The error is the same for a file that is missing, so that it tells nothing of what is outside.
pub fn check_path(path: &Path) -> Result<()> {
    let is_within = |bounds: &Bounds| {
        let fetched = FETCHED.lock().unwrap_or_else(PoisonError::into_inner);
        path.canonicalize()
            .is_ok_and(|real| bounds.paths.iter().chain(&*fetched).any(|root| real.starts_with(root)))
    };
    if BOUNDS.get().is_none_or(is_within) {
        return Ok(());
    }
    Err(Error::new(format!("{} does not exist within the repository", path.display())))
}

/// Lets this render read what it has fetched itself.
pub fn admit(folder: &Path) {
    FETCHED.lock().unwrap_or_else(PoisonError::into_inner).push(folder.to_owned());
}

pub fn urls() -> Option<Vec<String>> {
    BOUNDS.get().map(|bounds| bounds.urls.clone())
}

pub fn is_below(url: &str, allowed: &str) -> bool {
    // Parsing resolves `..`, and the slash keeps `example.com.evil` out.
    let normal =
        |url: &str| url::Url::parse(url).ok().map(|url| format!("{}/", url.as_str().trim_end_matches('/')));
    normal(url).zip(normal(allowed)).is_some_and(|(url, allowed)| url.starts_with(&allowed))
}

pub fn check_url(url: &str) -> Result<()> {
    if BOUNDS.get().is_none_or(|bounds| bounds.urls.iter().any(|allowed| is_below(url, allowed))) {
        return Ok(());
    }
    let error = Error::new(format!("could not download {}: it is not allowed here", super::shown(url)));
    Err(error.note("the plugin's administrator can allow it with TRUEUP_ALLOWED_URLS"))
}

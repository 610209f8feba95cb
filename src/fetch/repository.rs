//! A repository with an `index.yaml`.

use super::cache::Cache;
use super::http::{self, Client, Failure};
use super::{Found, Wanted, choose, obtain};
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;
use crate::yaml::{self, Node};

pub fn fetch(wanted: &Wanted, client: &Client, cache: &Cache) -> Result<Vec<u8>, Failure> {
    let home = http::parse(&wanted.url)?;
    let get = |url: &str| {
        let is_trusted = wanted.access.passes_login || http::parse(url)?.origin() == home.origin();
        let authorization = wanted.access.login.as_ref().filter(|_| is_trusted).map(http::basic);
        Ok(client.get(url, authorization.as_deref(), "*/*")?.body)
    };
    if wanted.name.is_empty() {
        return get(&wanted.url);
    }
    let saved = wanted.saved_index.as_ref().and_then(|file| std::fs::read(file).ok());
    let index = saved.map_or_else(|| get(&below(&home, "index.yaml")?), Ok)?;
    obtain(&find(&String::from_utf8_lossy(&index), wanted, &home)?, cache, get)
}

/// A repository's query, such as a signature, holds for all that is in it.
fn below(home: &url::Url, reference: &str) -> Result<String> {
    let mut folder = home.clone();
    folder.set_path(&format!("{}/", home.path().trim_end_matches('/')));
    let mut joined = folder.join(reference).doing("the index has a URL that is not valid")?;
    if !reference.contains("://") {
        joined.set_query(home.query());
    }
    Ok(joined.into())
}

fn find(index: &str, wanted: &Wanted, home: &url::Url) -> Result<Found> {
    let not_one = || Error::new(format!("{} is not a valid chart repository", http::shown(&wanted.url)));
    let index = yaml::read_first(index).map_err(|error| not_one().note(format!("index.yaml, {error}")))?;
    let entries = index
        .child("entries")
        .ok_or_else(not_one)?
        .child(&wanted.name)
        .cloned()
        .map(Node::into_json)
        .unwrap_or_default();
    let versions: Vec<String> = entries.items().iter().map(|entry| entry["version"].scalar()).collect();
    let chosen = choose(versions.iter().map(String::as_str), wanted)?;
    let entry = &entries[versions.iter().position(|version| version == chosen).unwrap_or_default()];
    let url = entry["urls"][0]
        .as_str()
        .ok_or_else(|| format!("the index has no URL for {} {chosen}", wanted.name))?;
    let digest = entry["digest"].text().trim_start_matches("sha256:").to_lowercase();
    Ok(Found { url: below(home, url)?, digest: (digest.len() == 64).then_some(digest) })
}

//! A repository with an `index.yaml`.

use std::collections::HashMap;
use std::sync::Arc;

use super::cache::Cache;
use super::http::{self, Client, Failure};
use super::{Found, RemoteOptions, Wanted, choose, confine, obtain, registry};
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;
use crate::once::OncePerKey;
use crate::source::text;
use crate::yaml::{self, Node};

/// The versions of each chart.
type Index = HashMap<String, Vec<Entry>>;

struct Entry {
    version: String,
    url: Option<String>,
    digest: Option<String>,
}

/// An index can have tens of megabytes, and a fleet takes many charts from one.
static INDEXES: OncePerKey<Result<Arc<Index>, Failure>> = OncePerKey::new();

pub fn fetch(
    options: &RemoteOptions,
    wanted: &Wanted,
    client: &Client,
    cache: &Cache,
) -> Result<Vec<u8>, Failure> {
    let get = |url: &str| options.download(client, url, &wanted.access.towards(&wanted.url, url)?);
    if wanted.name.is_empty() {
        return options.download(client, &wanted.url, &wanted.access);
    }
    let index = INDEXES.get(format!("{:?}", (&wanted.url, &wanted.saved_index, &wanted.access)), || {
        let saved = wanted.saved_index.as_ref().and_then(|file| std::fs::read(file).ok());
        let bytes = saved.map_or_else(|| get(&below(&wanted.url, "index.yaml")?), Ok)?;
        Ok(Arc::new(read_index(&bytes, &wanted.url)?))
    })?;
    let entries = index.get(&wanted.name).map_or(&[][..], Vec::as_slice);
    let version = choose(entries.iter().map(|entry| entry.version.as_str()), wanted)?;
    let Some(Entry { url: Some(url), digest, .. }) = entries.iter().find(|entry| entry.version == version)
    else {
        return Err(Error::new(format!("the index has no URL for {} {version}", wanted.name)).into());
    };
    if !url.starts_with("oci://") {
        return obtain(&Found { url: below(&wanted.url, url)?, digest: digest.clone() }, cache, get);
    }
    // The logins that are stored for that registry will be used, so an allowed index is not enough.
    confine::check_url(url)?;
    // The index's digest is of no use here: some give the manifest's, and some the archive's.
    let has_tag = url.rsplit('/').next().is_some_and(|name| name.contains(':'));
    let server = url.replacen("oci", if options.plain_http { "http" } else { "https" }, 1);
    let in_registry = Wanted {
        url: url.clone(),
        name: String::new(),
        version: if has_tag { "" } else { version }.to_owned(),
        access: wanted.access.towards(&wanted.url, &server)?,
        saved_index: None,
    };
    registry::fetch(options, &in_registry, client, cache)
}

/// A repository's query, such as a signature, holds for all that is in it.
fn below(repository: &str, reference: &str) -> Result<String> {
    if reference.contains("://") {
        return Ok(reference.to_owned());
    }
    let home = http::parse(repository)?;
    let mut folder = home.clone();
    folder.set_path(&format!("{}/", home.path().trim_end_matches('/')));
    let mut joined = folder.join(reference).doing("the index has a URL that is not valid")?;
    joined.set_query(home.query());
    Ok(joined.into())
}

fn read_index(bytes: &[u8], repository: &str) -> Result<Index> {
    let not_one = || Error::new(format!("{} is not a valid chart repository", http::shown(repository)));
    let text = text::decode(bytes, "index.yaml").unwrap_or_else(|_| String::from_utf8_lossy(bytes));
    let index = yaml::read_first(&text).map_err(|error| not_one().note(format!("index.yaml, {error}")))?;
    let charts = match index.child("entries").ok_or_else(not_one)? {
        Node::Map(charts) => &charts[..],
        _ => &[],
    };
    let field = |entry: &Node<'_>, key| entry.child(key).cloned().map(Node::into_json).unwrap_or_default();
    let entry = |entry: &Node<'_>| {
        let digest = field(entry, "digest").text().trim_start_matches("sha256:").to_lowercase();
        Entry {
            version: field(entry, "version").scalar(),
            url: field(entry, "urls")[0].as_str().map(str::to_owned),
            digest: (digest.len() == 64).then_some(digest),
        }
    };
    let versions = |list: &Node<'_>| match list {
        Node::List(entries) => entries.iter().map(entry).filter(|entry| !entry.version.is_empty()).collect(),
        _ => Vec::new(),
    };
    Ok(charts.iter().map(|chart| (chart.key.to_string(), versions(&chart.value))).collect())
}

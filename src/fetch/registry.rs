//! Pulling a chart from an OCI registry.
//!
//! It is three requests and a token. They are made here so that they share the TLS options, client certificates
//! included, and the redirect rule of every other download.

use serde_json::Value as Json;

use super::cache::{self, Cache};
use super::http::{self, Client, Failure, Response};
use super::{Found, RemoteOptions, Wanted, choose, logins, obtain};
use crate::error::{Doing, Error};
use crate::manifest::Fields;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const MOST_PAGES: usize = 1000;

struct Registry<'a> {
    client: &'a Client,
    /// `https://host/v2/path`.
    base: String,
    login: Option<(String, String)>,
    authorization: Option<String>,
}

pub fn fetch(
    options: &RemoteOptions,
    wanted: &Wanted,
    client: &Client,
    cache: &Cache,
) -> Result<Vec<u8>, Failure> {
    let (host, path) =
        wanted.url["oci://".len()..].split_once('/').ok_or_else(|| Error::new("expected oci://HOST/PATH"))?;
    let (path, pinned) = path.split_once('@').map_or((path, None), |(path, digest)| (path, Some(digest)));
    let (path, tag) = path.split_once(':').map_or((path, None), |(path, tag)| (path, Some(tag)));
    if tag.is_some_and(|tag| !wanted.version.is_empty() && tag != wanted.version) {
        return Err(Error::new("the reference's tag and --version differ").into());
    }
    let server = if host == "docker.io" { "registry-1.docker.io" } else { host };
    let base = format!("{}://{server}/v2/{path}", if options.plain_http { "http" } else { "https" });
    let login = wanted
        .access
        .login
        .clone()
        .map_or_else(|| logins::registry(options, host), |login| Ok(Some(login)))?;
    let mut registry = Registry { client, base, login, authorization: None };
    let is_exact =
        wanted.version.split('.').count() >= 3 && wanted.version.parse::<crate::semver::Version>().is_ok();
    let reference = match pinned.or(tag).or(is_exact.then_some(&wanted.version)) {
        Some(reference) => reference.to_owned(),
        None => choose(registry.versions()?.iter().map(String::as_str), wanted)?.to_owned(),
    };
    // A tag cannot hold a plus sign.
    let manifest =
        registry.get(&format!("{}/manifests/{}", registry.base, reference.replace('+', "_")), MANIFEST)?.body;
    if pinned.is_some_and(|pinned| pinned != format!("sha256:{}", cache::digest(&manifest))) {
        return Err(Error::new("the registry's manifest is not the one that the digest names").into());
    }
    let manifest: Json = serde_json::from_slice(&manifest).doing("the registry's manifest is not JSON")?;
    let layer = manifest["layers"].items().iter().find(|layer| LAYERS.contains(&layer["mediaType"].text()));
    let digest =
        layer.ok_or_else(|| Error::new(format!("{} is not a chart", http::shown(&wanted.url))))?["digest"]
            .text();
    let found = Found {
        url: format!("{}/blobs/{digest}", registry.base),
        digest: Some(digest.trim_start_matches("sha256:").to_owned()),
    };
    obtain(&found, cache, |url| Ok(registry.get(url, "*/*")?.body))
}

impl Registry<'_> {
    fn get(&mut self, url: &str, accept: &str) -> Result<Response, Failure> {
        let response = self.client.ask(url, self.authorization.as_deref(), accept)?;
        // Only the registry itself may ask for the login, not a server that it redirects to.
        if response.status != 401 || response.url.origin() != http::parse(&self.base)?.origin() {
            return response.success();
        }
        self.authorization = self.answer(response.header("www-authenticate"))?;
        self.client.get(url, self.authorization.as_deref(), accept)
    }

    fn answer(&self, challenge: &str) -> Result<Option<String>, Failure> {
        let basic = self.login.as_ref().map(http::basic);
        let parameter = |name: &str| Some(challenge.split_once(&format!("{name}=\""))?.1.split_once('"')?.0);
        let Some(realm) = parameter("realm").filter(|_| challenge.to_lowercase().starts_with("bearer"))
        else {
            return Ok(basic);
        };
        let mut url = http::parse(realm)?;
        if basic.is_some() && self.base.starts_with("https") && url.scheme() != "https" {
            return Err(Error::new("the registry asks for the login to be sent without TLS").into());
        }
        url.query_pairs_mut()
            .extend_pairs(["service", "scope"].into_iter().filter_map(|name| Some((name, parameter(name)?))));
        let granted: Json =
            serde_json::from_slice(&self.client.get(url.as_str(), basic.as_deref(), "*/*")?.body)
                .unwrap_or_default();
        Ok(granted["token"]
            .as_str()
            .or(granted["access_token"].as_str())
            .map(|token| format!("Bearer {token}")))
    }

    fn versions(&mut self) -> Result<Vec<String>, Failure> {
        let (mut versions, mut url) = (Vec::new(), format!("{}/tags/list", self.base));
        for _ in 0..MOST_PAGES {
            let response = self.get(&url, "application/json")?;
            let page: Json =
                serde_json::from_slice(&response.body).doing("the registry's tags are not JSON")?;
            let tags = page["tags"].items().iter().map(|tag| tag.text().replace('_', "+"));
            versions.extend(tags.filter(|tag| tag.split('.').count() >= 3));
            let next = response
                .header("link")
                .split(['<', '>'])
                .nth(1)
                .and_then(|next| response.url.join(next).ok());
            match next.filter(|next| http::parse(&self.base).is_ok_and(|base| base.origin() == next.origin()))
            {
                Some(next) => url = next.into(),
                None => break,
            }
        }
        Ok(versions)
    }
}

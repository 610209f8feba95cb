//! Pulling a chart from an OCI registry.
//!
//! It is three requests and a token. They are made here so that they share the TLS options, client certificates
//! included, and the redirect rule of every other download.

use std::time::Duration;

use serde_json::Value as Json;

use super::cache::{self, Cache};
use super::docker::{self, Login};
use super::http::{self, Client, Failure, Response};
use super::{Found, RemoteOptions, Wanted, choose, obtain};
use crate::error::{Doing, Error, Result};
use crate::manifest::Fields;
use crate::net::{self, Request};
use crate::semver::Version;

const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";
const LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];
const MOST_PAGES: usize = 1000;
/// The pauses in milliseconds between the tries at a registry that is busy. Helm makes as many.
const PAUSES: [u64; 5] = [250, 500, 1000, 2000, 3000];
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// `oci://HOST/PATH:TAG@DIGEST`.
struct Reference<'a> {
    host: &'a str,
    path: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Reference<'a> {
    fn parse(url: &'a str) -> Result<Self> {
        let (host, path) = url["oci://".len()..].split_once('/').ok_or("expected oci://HOST/PATH")?;
        let (path, digest) = path.split_once('@').map_or((path, None), |(path, digest)| (path, Some(digest)));
        let (path, tag) = path.split_once(':').map_or((path, None), |(path, tag)| (path, Some(tag)));
        Ok(Self { host, path, tag, digest })
    }
}

struct Registry<'a> {
    options: &'a RemoteOptions,
    wanted: &'a Wanted,
    client: &'a Client,
    reference: &'a Reference<'a>,
    /// `https://host/v2/path`.
    base: String,
    authorization: Option<String>,
}

pub fn fetch(
    options: &RemoteOptions,
    wanted: &Wanted,
    client: &Client,
    cache: &Cache,
) -> Result<Vec<u8>, Failure> {
    let reference = Reference::parse(&wanted.url)?;
    let version = Some(wanted.version.as_str()).filter(|version| !version.is_empty());
    if reference.tag.zip(version).is_some_and(|(tag, version)| as_tag(tag) != as_tag(version)) {
        return Err(Error::new("the reference's tag and --version differ").into());
    }
    let server = if reference.host == "docker.io" { "registry-1.docker.io" } else { reference.host };
    let base =
        format!("{}://{server}/v2/{}", if options.plain_http { "http" } else { "https" }, reference.path);
    let mut registry = Registry { options, wanted, client, reference: &reference, base, authorization: None };
    let manifest = match (reference.digest, reference.tag) {
        (Some(digest), tag) => registry.pinned(digest, tag.or(version))?,
        (None, Some(tag)) => registry.manifest(tag)?.success()?.body,
        (None, None) => registry.of_version()?,
    };
    let digest = registry.layer(&manifest)?;
    let found = Found {
        url: format!("{}/blobs/{digest}", registry.base),
        digest: Some(digest.trim_start_matches("sha256:").to_owned()),
    };
    obtain(&found, cache, |url| Ok(registry.ask(url, "*/*")?.success()?.body))
}

/// A tag cannot hold a plus sign.
fn as_tag(version: &str) -> String {
    version.replace('+', "_")
}

fn has_three_numbers(version: &str) -> bool {
    version.split('.').count() >= 3
}

impl Registry<'_> {
    fn manifest(&mut self, tag: &str) -> Result<Response, Failure> {
        self.ask(&format!("{}/manifests/{}", self.base, as_tag(tag)), MANIFESTS)
    }

    /// The manifest with this digest. A tag beside it may be gone, but must not name another.
    fn pinned(&mut self, digest: &str, tag: Option<&str>) -> Result<Vec<u8>, Failure> {
        let is_pinned = |manifest: &[u8]| digest == format!("sha256:{}", cache::digest(manifest));
        if let Some(tag) = tag
            && let Ok(tagged) = self.manifest(tag)?.success()
            && !is_pinned(&tagged.body)
        {
            return Err(Error::new(format!("the tag {tag} and the digest name different charts")).into());
        }
        let manifest = self.manifest(digest)?.success()?.body;
        if !is_pinned(&manifest) {
            return Err(Error::new("the registry's manifest is not the one that the digest names").into());
        }
        Ok(manifest)
    }

    /// `1.2` is a tag if there is one, and else a range.
    fn of_version(&mut self) -> Result<Vec<u8>, Failure> {
        let wanted = self.wanted;
        if wanted.version.parse::<Version>().is_ok() {
            let response = self.manifest(&wanted.version)?;
            if response.status != 404 || has_three_numbers(&wanted.version) {
                return Ok(response.success()?.body);
            }
        }
        let versions = self.versions()?;
        let all = versions.iter().map(String::as_str);
        // Helm does not see a tag that starts with a `v`.
        let version =
            choose(all.clone().filter(|tag| !tag.starts_with('v')), wanted).or(choose(all, wanted))?;
        Ok(self.manifest(version)?.success()?.body)
    }

    /// The digest of the chart's archive, in a manifest or in one of those that an index lists.
    fn layer(&mut self, manifest: &[u8]) -> Result<String, Failure> {
        let parse =
            |bytes: &[u8]| serde_json::from_slice::<Json>(bytes).doing("the registry's manifest is not JSON");
        let archive = |manifest: &Json| {
            let layer =
                manifest["layers"].items().iter().find(|layer| LAYERS.contains(&layer["mediaType"].text()));
            layer.map(|layer| layer["digest"].scalar())
        };
        let manifest = parse(manifest)?;
        for listed in manifest["manifests"].items() {
            if let Some(digest) = archive(&parse(&self.pinned(listed["digest"].text(), None)?)?) {
                return Ok(digest);
            }
        }
        let not_one = || Error::new(format!("{} is not a chart", http::shown(&self.wanted.url))).into();
        archive(&manifest).ok_or_else(not_one)
    }

    fn versions(&mut self) -> Result<Vec<String>, Failure> {
        let (mut versions, mut url) = (Vec::new(), format!("{}/tags/list", self.base));
        let origin = http::parse(&self.base)?.origin();
        for _ in 0..MOST_PAGES {
            let response = self.ask(&url, "application/json")?.success()?;
            let page: Json =
                serde_json::from_slice(&response.body).doing("the registry's tags are not JSON")?;
            let tags = page["tags"].items().iter().map(|tag| tag.text().replace('_', "+"));
            versions.extend(tags.filter(|tag| has_three_numbers(tag)));
            let link = response.header("link").split(['<', '>']).nth(1);
            match link.and_then(|next| response.url.join(next).ok()) {
                Some(next) if next.origin() == origin => url = next.into(),
                _ => break,
            }
        }
        Ok(versions)
    }

    /// The answer, having logged in if the registry asks for that.
    fn ask(&mut self, url: &str, accept: &str) -> Result<Response, Failure> {
        let request = Request::get(http::parse(url)?).header("accept", accept);
        let response =
            self.send(&Request { authorization: self.authorization.clone(), ..request.clone() })?;
        // Only the registry itself may ask for the login, not a server that it redirects to.
        if response.status != 401 || !net::is_same_server(&request.url, &response.url) {
            return Ok(response);
        }
        self.authorization = self.answer(response.header("www-authenticate"))?;
        self.send(&Request { authorization: self.authorization.clone(), ..request })
    }

    fn send(&self, request: &Request) -> Result<Response, Failure> {
        for pause in PAUSES.map(Duration::from_millis) {
            let response = self.client.send(request.clone())?;
            if !response.is_busy() {
                return Ok(response);
            }
            std::thread::sleep(net::retry_after(&response.headers).unwrap_or(pause).min(LONGEST_PAUSE));
        }
        self.client.send(request.clone())
    }

    /// The `Authorization` header that meets a challenge.
    fn answer(&self, challenge: &str) -> Result<Option<String>, Failure> {
        let login = match self.wanted.access.login.clone() {
            Some(given) => Login { password: Some(given), ..Login::default() },
            None => docker::login(self.options, self.reference.host)?,
        };
        if login != Login::default() {
            self.client.note_login();
        }
        let basic = login.password.as_ref().map(|(user, password)| net::basic(user, password));
        let realm = parameter(challenge, "realm").filter(|_| challenge.to_lowercase().starts_with("bearer"));
        let Some(realm) = realm else { return Ok(basic) };
        if let Some(token) = &login.access_token {
            return Ok(Some(format!("Bearer {token}")));
        }
        let mut url = http::parse(realm)?;
        if login != Login::default() && self.base.starts_with("https") && url.scheme() != "https" {
            return Err(Error::new("the registry asks for the login to be sent without TLS").into());
        }
        let own_scope = format!("repository:{}:pull", self.reference.path);
        let scope = parameter(challenge, "scope").unwrap_or(&own_scope);
        let service = parameter(challenge, "service").map(|service| ("service", service));
        let request = match &login.refresh_token {
            Some(token) => {
                let grant =
                    [("grant_type", "refresh_token"), ("refresh_token", token), ("client_id", "trueup")];
                Request::form(
                    url,
                    &Vec::from_iter(grant.into_iter().chain(service).chain([("scope", scope)])),
                )
            }
            None => {
                url.query_pairs_mut()
                    .extend_pairs(service)
                    .extend_pairs(scope.split(' ').map(|one| ("scope", one)));
                Request { authorization: basic, ..Request::get(url) }
            }
        };
        let granted: Json = serde_json::from_slice(&self.send(&request)?.success()?.body).unwrap_or_default();
        let tokens = [&granted["access_token"], &granted["token"]].map(Fields::text);
        Ok(tokens.into_iter().find(|token| !token.is_empty()).map(|token| format!("Bearer {token}")))
    }
}

/// A value in `Bearer realm="…",service=…`, which may be quoted or not.
fn parameter<'a>(challenge: &'a str, wanted: &str) -> Option<&'a str> {
    let mut rest = challenge.split_once(' ')?.1;
    loop {
        let (name, tail) = rest.split_once('=')?;
        let tail = tail.trim_start();
        let (value, tail) = match tail.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => tail.split_once([',', ' ']).unwrap_or((tail, "")),
        };
        if name.trim_matches([',', ' ']).eq_ignore_ascii_case(wanted) {
            return Some(value);
        }
        rest = tail;
    }
}

//! Downloads of a limited size, with a repository's TLS settings.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use url::Url;

use super::Progress;
use crate::error::{Doing, Error, Result};
use crate::limits;
use crate::net::{self, Identity, Proxies, Request, Tls, Trust};
pub use crate::net::{Failure, shown};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    pub login: Option<(String, String)>,
    /// The login may go to any host that the repository's index names.
    pub passes_login: bool,
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub is_insecure: bool,
}

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
    pub headers: http::HeaderMap,
    /// Where the redirects ended.
    pub url: Url,
}

impl Response {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Whether the server may answer otherwise in a moment.
    pub fn is_busy(&self) -> bool {
        matches!(self.status, 408 | 429 | 500..)
    }

    pub fn success(self) -> Result<Self, Failure> {
        let error = || Error::new(format!("{} answered {}", shown(self.url.as_str()), self.status));
        match self.status {
            200 => Ok(self),
            401 | 403 => Err(error()
                .note("log in with helm repo add or helm registry login, or pass --username and --password")
                .into()),
            _ if self.is_busy() => Err(Failure::Unreachable(error())),
            _ => Err(error().into()),
        }
    }
}

pub fn parse(url: &str) -> Result<Url> {
    Url::parse(url).map_err(|_| Error::new("a repository's or a chart's URL is not valid"))
}

pub struct Client {
    client: net::Client,
    progress: Option<Progress>,
    used_login: AtomicBool,
}

impl Access {
    /// What a repository's access is towards a URL that its index names.
    pub fn towards(&self, repository: &str, url: &str) -> Result<Self> {
        let (home, url) = (parse(repository)?, parse(url)?);
        // A plugin's scheme has no origin.
        let is_home = net::is_same_server(&home, &url)
            || (home.scheme(), home.authority()) == (url.scheme(), url.authority());
        Ok(Self { login: self.login.clone().filter(|_| is_home || self.passes_login), ..self.clone() })
    }

    fn tls(&self) -> Result<Tls> {
        let read = |file: &Path| std::fs::read(file).doing(format_args!("cannot read {}", file.display()));
        let trust = match &self.ca_file {
            _ if self.is_insecure => Trust::Anyone,
            Some(file) => Trust::from_pem(&read(file)?, file.display())?,
            None => Trust::System,
        };
        let identity = match &self.identity {
            Some((certificate, key)) => Some(Identity::from_pem(&read(certificate)?, &read(key)?)?),
            None => None,
        };
        Ok(Tls { trust, identity, server_name: None })
    }
}

impl Client {
    pub fn new(access: &Access, progress: Option<Progress>) -> Result<Self> {
        let client = net::Client::new(access.tls()?, Proxies::from_environment());
        Ok(Self { client, progress, used_login: AtomicBool::new(false) })
    }

    /// Records that a download needed a login which its `Access` does not show, such as Docker's.
    pub fn note_login(&self) {
        self.used_login.store(true, Ordering::Relaxed);
    }

    pub fn used_login(&self) -> bool {
        self.used_login.load(Ordering::Relaxed)
    }

    pub fn get(&self, url: &str, authorization: Option<&str>, accept: &str) -> Result<Response, Failure> {
        let request =
            Request { authorization: authorization.map(str::to_owned), ..Request::get(parse(url)?) };
        self.send(request.header("accept", accept))?.success()
    }

    /// The answer, whatever its status.
    pub fn send(&self, request: Request) -> Result<Response, Failure> {
        let (url, response) = self.client.follow(request)?;
        let (head, body) = response.into_parts();
        Ok(Response {
            status: head.status.as_u16(),
            body: self.read(&url, body)?,
            headers: head.headers,
            url,
        })
    }

    fn read(&self, url: &Url, body: ureq::Body) -> Result<Vec<u8>> {
        let (length, name, mut bytes) = (body.content_length(), shown(url.as_str()), Vec::new());
        let limit = limits::DOWNLOAD_BYTES.get() as u64;
        let too_large =
            || Error::new(format!("{name} is past the limit of {} MiB for a download", limit >> 20));
        if length.is_some_and(|length| length > limit) {
            return Err(too_large());
        }
        let reader: Box<dyn Read> = Box::new(body.into_reader().take(limit + 1));
        let mut reader = match self.progress {
            Some(progress) => progress(&name, length, reader),
            None => reader,
        };
        reader.read_to_end(&mut bytes).doing(format_args!("cannot download {name}"))?;
        if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
    }
}

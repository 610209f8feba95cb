//! Downloads, with credentials that never follow a redirect to another origin.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};
use url::Url;

use super::Progress;
use crate::error::{Doing, Error, Result};
use crate::limits;

const REDIRECTS: usize = 10;

#[derive(Clone, Default)]
pub struct Access {
    pub login: Option<(String, String)>,
    /// The login may go to any host that the repository's index names.
    pub passes_login: bool,
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub is_insecure: bool,
}

pub enum Failure {
    /// The server is down, so the cache may stand in for it.
    Unreachable(Error),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Other(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (Failure::Unreachable(error) | Failure::Other(error)) = failure;
        error
    }
}

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
    headers: http::HeaderMap,
    /// Where the redirects ended.
    pub url: Url,
}

impl Response {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn success(self) -> Result<Self, Failure> {
        let error = || Error::new(format!("{} answered {}", shown(self.url.as_str()), self.status));
        match self.status {
            200 => Ok(self),
            401 | 403 => Err(error()
                .note("log in with helm repo add or helm registry login, or pass --username and --password")
                .into()),
            429 | 500.. => Err(Failure::Unreachable(error())),
            _ => Err(error().into()),
        }
    }
}

/// A URL without the parts that may be credentials.
pub fn shown(url: &str) -> String {
    let Ok(url) = Url::parse(url) else { return "a URL that is not valid".to_owned() };
    format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
}

pub fn parse(url: &str) -> Result<Url> {
    Url::parse(url)
        .ok()
        .filter(Url::has_host)
        .ok_or_else(|| Error::new("a repository's or a chart's URL is not valid"))
}

pub fn basic((user, password): &(String, String)) -> String {
    format!("Basic {}", data_encoding::BASE64.encode(format!("{user}:{password}").as_bytes()))
}

pub struct Client {
    agent: ureq::Agent,
    progress: Option<Progress>,
}

fn certificates(file: &PathBuf) -> Result<Vec<Certificate<'static>>> {
    let text = std::fs::read(file).doing(file.display())?;
    let items = ureq::tls::parse_pem(&text).collect::<Result<Vec<_>, _>>().doing(file.display())?;
    Ok(items
        .into_iter()
        .filter_map(
            |item| if let PemItem::Certificate(certificate) = item { Some(certificate) } else { None },
        )
        .collect())
}

impl Client {
    pub fn new(access: &Access, progress: Option<Progress>) -> Result<Self> {
        let roots = access
            .ca_file
            .as_ref()
            .map(certificates)
            .transpose()?
            .map_or(RootCerts::PlatformVerifier, |roots| RootCerts::new_with_certs(&roots));
        let identity = access.identity.as_ref().map(|(certificate, key)| {
            let key = PrivateKey::from_pem(&std::fs::read(key).doing(key.display())?).doing(key.display())?;
            Ok::<_, Error>(ClientCert::new_with_certs(&certificates(certificate)?, key))
        });
        #[expect(deprecated, reason = "the cluster client uses ring too; the other provider needs CMake")]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into())
            .root_certs(roots)
            .client_cert(identity.transpose()?)
            .disable_verification(access.is_insecure)
            .build();
        let config =
            ureq::Agent::config_builder().tls_config(tls).max_redirects(0).http_status_as_error(false);
        let config = config
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_global(Some(Duration::from_secs(300)));
        Ok(Self {
            agent: config.user_agent(concat!("trueup/", env!("CARGO_PKG_VERSION"))).build().into(),
            progress,
        })
    }

    pub fn get(&self, url: &str, authorization: Option<&str>, accept: &str) -> Result<Response, Failure> {
        self.ask(url, authorization, accept)?.success()
    }

    /// The answer, whatever its status.
    pub fn ask(&self, url: &str, mut authorization: Option<&str>, accept: &str) -> Result<Response, Failure> {
        let mut url = parse(url)?;
        for _ in 0..REDIRECTS {
            let request = self.agent.get(url.as_str()).header("accept", accept);
            let request = authorization
                .into_iter()
                .fold(request, |request, value| request.header("authorization", value));
            let (head, body) = request.call().map_err(|error| failure(&url, &error))?.into_parts();
            let mut response = Response {
                status: head.status.as_u16(),
                body: Vec::new(),
                headers: head.headers,
                url: url.clone(),
            };
            if !(301..=308).contains(&response.status) {
                response.body = self.read(&url, body)?;
                return Ok(response);
            }
            let next = url.join(response.header("location")).doing("cannot follow a redirect")?;
            authorization = authorization.filter(|_| next.origin() == url.origin());
            url = next;
        }
        Err(Error::new(format!("{} redirects more than {REDIRECTS} times", shown(url.as_str()))).into())
    }

    fn read(&self, url: &Url, body: ureq::Body) -> Result<Vec<u8>> {
        let (length, name, mut bytes) = (body.content_length(), shown(url.as_str()), Vec::new());
        let too_large = || {
            Error::new(format!(
                "{name} is past the limit of {} MiB for a download",
                (limits::DOWNLOAD_BYTES.get() as u64) >> 20
            ))
        };
        if length.is_some_and(|length| length > (limits::DOWNLOAD_BYTES.get() as u64)) {
            return Err(too_large());
        }
        let reader: Box<dyn Read> =
            Box::new(body.into_reader().take((limits::DOWNLOAD_BYTES.get() as u64) + 1));
        let mut reader = match self.progress {
            Some(progress) => progress(&name, length, reader),
            None => reader,
        };
        reader.read_to_end(&mut bytes).doing(format_args!("cannot download {name}"))?;
        if bytes.len() as u64 > (limits::DOWNLOAD_BYTES.get() as u64) { Err(too_large()) } else { Ok(bytes) }
    }
}

fn failure(url: &Url, cause: &ureq::Error) -> Failure {
    let error = Error::new(format!("cannot reach {}: {cause}", shown(url.as_str())));
    match cause {
        // A certificate that is not trusted arrives as invalid data.
        ureq::Error::Io(io) if io.kind() != std::io::ErrorKind::InvalidData => Failure::Unreachable(error),
        ureq::Error::Timeout(_) | ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => {
            Failure::Unreachable(error)
        }
        _ => Failure::Other(error),
    }
}

//! HTTP for downloads and for the cluster, with the proxy and certificate rules of Go, and so of Helm and kubectl.

mod connector;
mod proxy;
mod tls;

use std::time::Duration;

use http::Method;
use percent_encoding::percent_decode_str;
use ureq::Body;
use url::{Position, Url};

pub use proxy::Proxies;
pub use tls::{Identity, Tls, Trust};

use crate::error::{Doing, Error, Result};

const CONNECT_PATIENCE: Duration = Duration::from_secs(15);
const DEFAULT_PATIENCE: Duration = Duration::from_mins(5);
const REDIRECTS: usize = 10;
/// Enough for every thread that asks one server to keep its connection.
const IDLE_CONNECTIONS: usize = 32;

#[derive(Clone)]
pub enum Failure {
    /// The server is down or busy, so another try or the cache may help.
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

impl Failure {
    /// Sorts the reason why a request to `server` got no answer.
    pub fn of(server: &str, cause: ureq::Error) -> Self {
        let said = match &cause {
            ureq::Error::Io(io) => io.to_string(),
            ureq::Error::Timeout(_) => "it did not answer in time".to_owned(),
            other => other.to_string(),
        };
        let error = Error::new(format!("cannot reach {server}: {said}"));
        let is_transient = match &cause {
            // A certificate that either side refuses arrives as invalid data.
            ureq::Error::Io(io) => {
                !matches!(io.kind(), std::io::ErrorKind::InvalidData | std::io::ErrorKind::PermissionDenied)
            }
            ureq::Error::ConnectProxyFailed(reason) => !reason.contains("responded 4"),
            ureq::Error::Timeout(_) | ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => true,
            _ => false,
        };
        if is_transient { Failure::Unreachable(error) } else { Failure::Other(error) }
    }
}

/// A URL without the parts that may be credentials.
pub fn shown(url: &str) -> String {
    let Ok(url) = Url::parse(url) else { return "a URL that is not valid".to_owned() };
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

/// The `Authorization` header for a user name and a password.
pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", data_encoding::BASE64.encode(format!("{user}:{password}").as_bytes()))
}

/// The pause that a busy server asks for.
pub fn retry_after(headers: &http::HeaderMap) -> Option<Duration> {
    headers.get("retry-after")?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub authorization: Option<String>,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
    /// How long the whole exchange may take, the body of the answer included.
    pub patience: Duration,
    /// Refuses a URL that a redirect leads to.
    pub check_redirect: fn(&str) -> Result<()>,
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self {
            method: Method::GET,
            url,
            authorization: None,
            headers: Vec::new(),
            body: None,
            patience: DEFAULT_PATIENCE,
            check_redirect: |_| Ok(()),
        }
    }

    pub fn form(url: Url, fields: &[(&str, &str)]) -> Self {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self { method: Method::POST, body: Some(body), ..Self::get(url) }
            .header("content-type", "application/x-www-form-urlencoded")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Its own authorization, or else the login that its URL spells.
    fn login(&self) -> Option<String> {
        if self.authorization.is_some() || (self.url.username().is_empty() && self.url.password().is_none()) {
            return self.authorization.clone();
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        Some(basic(&decode(self.url.username()), &decode(self.url.password().unwrap_or_default())))
    }
}

/// An HTTP client that keeps its connections open. Any number of threads may share it.
pub struct Client {
    agent: ureq::Agent,
    proxies: Proxies,
}

impl Client {
    pub fn new(tls: Tls, proxies: Proxies) -> Self {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .max_idle_connections(IDLE_CONNECTIONS)
            .max_idle_connections_per_host(IDLE_CONNECTIONS)
            .timeout_connect(Some(CONNECT_PATIENCE))
            .user_agent(concat!("trueup/", env!("CARGO_PKG_VERSION")))
            .build();
        Self { agent: connector::agent(config, tls), proxies }
    }

    /// One exchange, whatever the status of the answer.
    pub fn send(&self, request: &Request) -> Result<http::Response<Body>, ureq::Error> {
        let url = &request.url;
        let address = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterQuery]);
        let mut head = http::Request::builder().method(&request.method).uri(address);
        for (name, value) in &request.headers {
            head = head.header(name, value);
        }
        if let Some(login) = request.login() {
            head = head.header("authorization", login);
        }
        match &request.body {
            Some(body) => self.run(head.body(body.as_str())?, request),
            None => self.run(head.body(())?, request),
        }
    }

    fn run(
        &self,
        message: http::Request<impl ureq::AsSendBody>,
        request: &Request,
    ) -> Result<http::Response<Body>, ureq::Error> {
        let configured = self.agent.configure_request(message).proxy(self.proxies.choose(&request.url)?);
        self.agent.run(configured.timeout_global(Some(request.patience)).build())
    }

    /// The answer at the end of any redirects, and its URL. Credentials stay with the server they were meant for.
    pub fn follow(&self, mut request: Request) -> Result<(Url, http::Response<Body>), Failure> {
        for _ in 0..=REDIRECTS {
            let response =
                self.send(&request).map_err(|cause| Failure::of(&shown(request.url.as_str()), cause))?;
            let status = response.status().as_u16();
            let location =
                response.headers().get("location").filter(|_| matches!(status, 301..=303 | 307 | 308));
            let Some(location) = location else { return Ok((request.url, response)) };
            let next = request
                .url
                .join(&String::from_utf8_lossy(location.as_bytes()))
                .doing(format_args!("cannot follow the redirect from {}", shown(request.url.as_str())))?;
            (request.check_redirect)(next.as_str())?;
            let stays = is_same_server(&request.url, &next);
            request.authorization = request.login().filter(|_| stays);
            // A form holds a token too.
            if !stays || status <= 303 {
                (request.method, request.body) = (Method::GET, None);
            }
            request.url = next;
        }
        let last = shown(request.url.as_str());
        Err(Error::new(format!("{last} redirects more than {REDIRECTS} times")).into())
    }
}

/// Whether a login for one URL may go to the other: the same origin, or the same host moving to TLS.
pub fn is_same_server(from: &Url, to: &Url) -> bool {
    let has_usual_ports = from.port().is_none() && to.port().is_none();
    let is_upgrade = (from.scheme(), to.scheme()) == ("http", "https") && has_usual_ports;
    from.origin() == to.origin() || (is_upgrade && from.host() == to.host())
}

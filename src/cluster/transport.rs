//! One exchange with the API server, with credentials that are renewed as they expire.

use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use url::Url;

use super::Request;
use super::login::{Credentials, Login};
use crate::error::{Doing, Error, Result};
use crate::net::{self, Client, Failure, Proxies, Tls};

/// How to reach a cluster, and as whom.
pub struct Endpoint {
    /// It may have a path, as the clusters behind Rancher do.
    pub server: Url,
    pub tls: Tls,
    pub proxies: Proxies,
    pub login: Login,
    /// The headers that every request gets.
    pub headers: Vec<(String, String)>,
}

pub struct Transport {
    endpoint: Endpoint,
    session: Mutex<Option<Arc<Session>>>,
}

/// Credentials, and the connections that were opened with them.
struct Session {
    client: Client,
    credentials: Credentials,
}

impl Transport {
    /// A login that does not work is reported here, before any work is done.
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        let transport = Self { endpoint, session: Mutex::default() };
        transport.session(None)?;
        Ok(transport)
    }

    /// The current session, or a new one if that has expired or is the one that the server refused.
    fn session(&self, refused: Option<&Arc<Session>>) -> Result<Arc<Session>> {
        let mut current = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(session) = &*current
            && session.credentials.expiry.is_none_or(|expiry| Timestamp::now() < expiry)
            && refused.is_none_or(|refused| !Arc::ptr_eq(refused, session))
        {
            return Ok(session.clone());
        }
        let credentials = self.endpoint.login.credentials()?;
        let mut tls = self.endpoint.tls.clone();
        tls.identity = credentials.identity.clone().or(tls.identity);
        let client = Client::new(tls, self.endpoint.proxies.clone());
        Ok(current.insert(Arc::new(Session { client, credentials })).clone())
    }

    pub fn exchange(
        &self,
        request: &Request<'_>,
        patience: Duration,
    ) -> Result<http::Response<Vec<u8>>, Failure> {
        let session = self.session(None)?;
        let mut response = self.exchange_in(&session, request, patience)?;
        if response.status() == 401 && self.endpoint.login.is_renewable() {
            response = self.exchange_in(&*self.session(Some(&session))?, request, patience)?;
        }
        if response.status() == 400 && response.body().starts_with(b"Client sent an HTTP request to an HTTPS")
        {
            let error = Error::new(format!("{} speaks only HTTPS", self.name()));
            return Err(error
                .note("start its address with https://; one without a scheme means http://")
                .into());
        }
        Ok(response)
    }

    fn exchange_in(
        &self,
        session: &Session,
        request: &Request<'_>,
        patience: Duration,
    ) -> Result<http::Response<Vec<u8>>, Failure> {
        let address = format!("{}{}", self.endpoint.server.as_str().trim_end_matches('/'), request.path);
        let message = net::Request {
            method: request.method.clone(),
            authorization: session.credentials.authorization.clone(),
            headers: self.endpoint.headers.clone(),
            body: request.body.map(ToString::to_string),
            patience,
            ..net::Request::get(Url::parse(&address).doing("cannot form a request")?)
        };
        let message = message.header("content-type", request.content_type).header("accept", request.accept);
        session.client.send(&message).and_then(read).map_err(|cause| Failure::of(&self.name(), cause))
    }

    fn name(&self) -> String {
        format!("the cluster at {}", net::shown(self.endpoint.server.as_str()).trim_end_matches('/'))
    }
}

fn read(response: http::Response<ureq::Body>) -> Result<http::Response<Vec<u8>>, ureq::Error> {
    let (head, body) = response.into_parts();
    let mut bytes = Vec::new();
    body.into_reader().read_to_end(&mut bytes)?;
    if head.headers.get("content-encoding").is_some_and(|encoding| encoding == "gzip") {
        let packed = std::mem::take(&mut bytes);
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut bytes)?;
    }
    Ok(http::Response::from_parts(head, bytes))
}

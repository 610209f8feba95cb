//! Requests to the API server, as blocking calls on untyped objects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value as Json;

use super::Connection;
use super::transport::Transport;
use crate::error::{Error, Result};
use crate::manifest::{Fields, Identity, group_of};
use crate::net::{self, Failure};
use crate::once::OncePerKey;

pub const MANAGER: &str = "trueup";
/// How long one request may take. The API server gives up on a webhook after 30 s.
const PATIENCE: Duration = Duration::from_secs(35);
/// How long one request may take when `--timeout` has run out.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);
const PAGE: usize = 500;
/// How often a request is sent where no `--timeout` is given.
const TRIES: u32 = 6;
const LEAST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// The releases of a fleet share one connection, so that a credential plugin runs once and one `--timeout` covers all.
static CONNECTED: OncePerKey<Result<Api>> = OncePerKey::new();

#[derive(Clone)]
pub struct Api {
    transport: Arc<Transport>,
    /// When `--timeout` runs out.
    deadline: Option<Instant>,
    /// The namespace of the kubeconfig's context, or of the pod.
    pub namespace: String,
}

/// Where an object, or with an empty name its collection, is in the API.
#[derive(Clone)]
pub struct Address {
    pub api_version: String,
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

impl Address {
    pub fn new(api_version: &str, plural: &str, namespace: &str, name: &str) -> Self {
        let [api_version, plural, namespace, name] =
            [api_version, plural, namespace, name].map(str::to_owned);
        Self { api_version, plural, namespace, name }
    }

    pub fn secret(namespace: &str, name: &str) -> Self {
        Self::new("v1", "secrets", namespace, name)
    }

    pub fn collection(&self) -> Self {
        Self { name: String::new(), ..self.clone() }
    }

    /// The identity of an item of this collection.
    pub fn identity(&self, kind: &str, item: &Json) -> Identity {
        let [namespace, name] = ["namespace", "name"].map(|field| item["metadata"][field].scalar());
        Identity { group: group_of(&self.api_version).to_owned(), kind: kind.to_owned(), namespace, name }
    }

    pub fn path(&self) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = if self.namespace.is_empty() { [""; 2] } else { ["namespaces", &self.namespace] };
        let steps = [root]
            .into_iter()
            .chain(self.api_version.split('/'))
            .chain(scope)
            .chain([&*self.plural, &self.name]);
        steps.filter(|step| !step.is_empty()).map(|step| format!("/{}", escape(step))).collect()
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}/{}", self.plural, self.name)?;
        if self.namespace.is_empty() { Ok(()) } else { write!(formatter, " in {}", self.namespace) }
    }
}

pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub struct Request<'a> {
    pub method: Method,
    pub path: String,
    pub body: Option<&'a Json>,
    pub content_type: &'static str,
    pub accept: &'static str,
}

impl<'a> Request<'a> {
    pub fn get(path: String) -> Self {
        Self {
            method: Method::GET,
            path,
            body: None,
            content_type: "application/json",
            accept: "application/json",
        }
    }

    /// Creates an object that has no `resourceVersion`, and replaces one that has, unless it has changed since.
    pub fn store(address: &Address, body: &'a Json) -> Self {
        let is_new = body["metadata"]["resourceVersion"].is_null();
        let (method, path) =
            if is_new { (Method::POST, address.collection().path()) } else { (Method::PUT, address.path()) };
        Self { method, body: Some(body), ..Self::get(format!("{path}?fieldManager={MANAGER}")) }
    }

    /// Asks whether [`Request::store`] would succeed, and changes nothing.
    pub fn try_store(address: &Address, body: &'a Json) -> Self {
        let mut request = Self::store(address, body);
        request.path += "&dryRun=All";
        request
    }
}

pub struct Reply {
    pub status: u16,
    /// Null where it is not JSON.
    pub body: Json,
    retry_after: Option<Duration>,
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether another try may go better. A webhook that is down fails the same way each time.
    fn is_transient(&self) -> bool {
        self.status == 429
            || (self.status >= 500
                && !self.body["message"].text().contains("webhook")
                && !self.is_malformed_apply())
    }

    /// The server calls it its own error when a server-side apply does not fit the schema.
    pub fn is_malformed_apply(&self) -> bool {
        self.body["message"].text().contains("failed to create typed patch object")
    }

    /// Why the server refused. About a Secret it may quote the content, so there only the fields are named.
    pub fn reason(&self, address: &Address) -> String {
        let message = self.body["message"].text();
        let is_about_access = self.status == 401 || (self.status == 403 && message.contains("\" cannot "));
        if !message.is_empty() && (address.plural != "secrets" || is_about_access) {
            return message.to_owned();
        }
        let fields = self.body["details"]["causes"]
            .items()
            .iter()
            .map(|cause| format!(", {} at {}", cause["reason"].text(), cause["field"].text()));
        format!(
            "the API server answered {} {}{}",
            self.status,
            self.body["reason"].text(),
            fields.collect::<String>()
        )
    }

    pub fn or_error(self, verb: &str, address: &Address) -> Result<Json> {
        if self.is_ok() {
            Ok(self.body)
        } else {
            Err(Error::new(format!("cannot {verb} {address}: {}", self.reason(address))))
        }
    }
}

impl Api {
    pub fn connect(connection: &Connection) -> Result<Self> {
        CONNECTED.get(format!("{connection:?}"), || {
            let (endpoint, namespace) = connection.locate()?;
            let transport = Arc::new(Transport::new(endpoint)?);
            let deadline = connection.timeout.map(|timeout| Instant::now() + timeout);
            Ok(Self { transport, deadline, namespace })
        })
    }

    /// One try, with any answer that comes in time.
    pub fn send_once(&self, request: &Request<'_>, patience: Duration) -> Result<Reply> {
        Ok(self.exchange(request, patience)?)
    }

    fn exchange(&self, request: &Request<'_>, patience: Duration) -> Result<Reply, Failure> {
        let response = self.transport.exchange(request, patience)?;
        Ok(Reply {
            status: response.status().as_u16(),
            body: serde_json::from_slice(response.body()).unwrap_or_default(),
            retry_after: net::retry_after(response.headers()),
        })
    }

    /// Tries again while the server is busy or restarting. Every write of ours is safe to repeat.
    pub fn send(&self, request: &Request<'_>) -> Result<Reply> {
        let time_left = || self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let mut tries = 0;
        loop {
            let started = Instant::now();
            let patience = time_left().map_or(PATIENCE, |left| left.clamp(LEAST_PATIENCE, PATIENCE));
            let answer = self.exchange(request, patience);
            let backoff = Duration::from_millis(100 << tries.min(TRIES - 1));
            tries += 1;
            let pause = match &answer {
                Ok(reply) if reply.is_transient() => reply.retry_after.unwrap_or(backoff),
                Err(Failure::Unreachable(_)) => backoff,
                _ => return Ok(answer?),
            };
            let gives_up = match time_left() {
                Some(left) => {
                    left.is_zero() || (tries == TRIES && self.is_aggregated_api_down(request, &answer))
                }
                None => tries == TRIES || (answer.is_err() && started.elapsed() > LEAST_PATIENCE),
            };
            if gives_up {
                return Ok(answer?);
            }
            let pause = pause.clamp(LEAST_PAUSE, LONGEST_PAUSE);
            std::thread::sleep(time_left().map_or(pause, |left| pause.min(left)));
        }
    }

    /// Whether a read failed only because an aggregated API, such as the metrics, is down. That may last for ever.
    fn is_aggregated_api_down(&self, request: &Request<'_>, answer: &Result<Reply, Failure>) -> bool {
        request.method == Method::GET
            && request.path.starts_with("/apis/")
            && answer.as_ref().is_ok_and(|reply| reply.status == 503)
            && self
                .exchange(&Request::get("/api".to_owned()), LEAST_PATIENCE)
                .is_ok_and(|reply| reply.is_ok())
    }

    pub fn get(&self, address: &Address) -> Result<Option<Json>> {
        let reply = self.send(&Request::get(address.path()))?;
        if reply.status == 404 { Ok(None) } else { reply.or_error("read", address).map(Some) }
    }

    /// A whole collection, page by page, or `None` if it may not be read or the aggregated API that serves it is down.
    pub fn list(&self, address: &Address, selector: &str) -> Result<Option<Vec<Json>>> {
        self.list_as(address, selector, "application/json")
    }

    /// The same as [`Api::list`], with only the metadata of each object.
    pub fn list_metadata(&self, address: &Address, selector: &str) -> Result<Option<Vec<Json>>> {
        const METADATA: &str =
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        self.list_as(address, selector, METADATA)
    }

    fn list_as(&self, address: &Address, selector: &str, accept: &'static str) -> Result<Option<Vec<Json>>> {
        let (mut items, mut token) = (Vec::new(), String::new());
        loop {
            let path = format!(
                "{}?limit={PAGE}&labelSelector={}&continue={}",
                address.path(),
                escape(selector),
                escape(&token)
            );
            let reply = self.send(&Request { accept, ..Request::get(path) })?;
            if matches!(reply.status, 403 | 404 | 405 | 503)
                || reply.body["message"].text().contains("conversion webhook")
            {
                return Ok(None);
            }
            let mut page = reply.or_error("list", address)?;
            if let Some(listed) = page["items"].as_array_mut() {
                items.append(listed);
            }
            token = page["metadata"]["continue"].scalar();
            if token.is_empty() {
                return Ok(Some(items));
            }
        }
    }

    /// The stored object, or `None` if someone else created, changed or deleted it first.
    pub fn store(&self, address: &Address, body: &Json) -> Result<Option<Json>> {
        let reply = self.send(&Request::store(address, body))?;
        let is_gone = reply.status == 404 && !body["metadata"]["resourceVersion"].is_null();
        if reply.status == 409 || is_gone { Ok(None) } else { reply.or_error("write", address).map(Some) }
    }
}

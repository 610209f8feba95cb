//! Requests to the API server through `kubectl proxy`, as starting kubectl for each would starve the controllers.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value as Json;

pub const PROXY: &str = "127.0.0.1:8001";

/// Null unless it succeeds.
pub fn send(method: &str, path: &str, body: &Json) -> Json {
    let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let exchange = || {
        let mut stream = TcpStream::connect(PROXY).ok()?;
        let head =
            format!("Host: 127.0.0.1\r\nContent-Type: {content_type}\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes()).ok()?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).ok()?;
        let (head, body) = reply.split_once("\r\n\r\n")?;
        serde_json::from_str(body).ok().filter(|_| head[9..].starts_with('2'))
    };
    exchange().unwrap_or_default()
}

pub fn get(path: &str) -> Json {
    send("GET", path, &Json::Null)
}

pub fn list(path: &str) -> Vec<Json> {
    items(&get(path)["items"]).to_vec()
}

pub fn patch(path: &str, body: &Json) -> Json {
    send("PATCH", path, body)
}

pub fn delete(path: &str) -> Json {
    send("DELETE", path, &Json::Null)
}

pub fn core(namespace: &str, rest: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/{rest}")
}

pub fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn name(object: &Json) -> &str {
    text(&object["metadata"]["name"])
}

pub fn namespace(object: &Json) -> &str {
    text(&object["metadata"]["namespace"])
}

pub fn condition<'a>(object: &'a Json, kind: &str) -> &'a Json {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Json::Null)
}

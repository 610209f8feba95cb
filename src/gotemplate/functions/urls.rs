//! URLs as Go takes them apart and puts them together: nothing is normalised.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use super::{Function, Outcome, reads};
use crate::gotemplate::{Map, Value};

pub const TABLE: &[Function] = &[
    reads("urlParse", "s", |_, a| parse(&a.text(0)).ok_or_else(|| "urlParse: this is not a URL".to_owned())),
    reads("urlJoin", "m", |_, a| join(&a.map(0))),
];

const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const USER: &AsciiSet = &QUERY.remove(b'$').remove(b'&').remove(b'+').remove(b',').remove(b';').remove(b'=');
const PATH: &AsciiSet = &USER.remove(b'/').remove(b':').remove(b'@');
const FRAGMENT: &AsciiSet = &PATH.remove(b'?').remove(b'!').remove(b'(').remove(b')').remove(b'*');
const HOST_MARKS: &str = "-_.~!$&'()*+,;=:[]<>\"";

pub fn escape_query(text: &[u8]) -> String {
    percent_encode(text, QUERY).to_string().replace("%20", "+")
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let is_escape =
        |after: &str| after.as_bytes().get(..2).is_some_and(|pair| pair.iter().all(u8::is_ascii_hexdigit));
    text.split('%').skip(1).all(is_escape).then(|| percent_decode_str(text).collect())
}

fn user_info(text: &str) -> Option<String> {
    let allowed =
        |character: char| character.is_ascii_alphanumeric() || "-._:~!$&'()*+,;=%@".contains(character);
    if !text.chars().all(allowed) {
        return None;
    }
    let parts = text.splitn(2, ':').map(|part| Some(percent_encode(&unescape(part)?, USER).to_string()));
    Some(parts.collect::<Option<Vec<_>>>()?.join(":"))
}

fn host_name(host: &str) -> Option<&str> {
    let allowed = |character: char| {
        !character.is_ascii() || character.is_ascii_alphanumeric() || HOST_MARKS.contains(character)
    };
    let (name, port) = match host.strip_prefix('[') {
        Some(inner) => inner.rsplit_once(']')?,
        None => host.split_at(host.rfind(':').unwrap_or(host.len())),
    };
    let is_port = port.is_empty() || port.strip_prefix(':')?.bytes().all(|byte| byte.is_ascii_digit());
    (is_port && host.chars().all(allowed)).then_some(name)
}

fn parse(url: &str) -> Option<Value> {
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    if url.starts_with(':') || url.contains(|character: char| character.is_ascii_control()) {
        return None;
    }
    let is_scheme = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || "+-.".contains(character))
    };
    let (scheme, rest) = url.split_once(':').filter(|(name, _)| is_scheme(name)).unwrap_or(("", url));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (opaque, authority, path) = match rest.strip_prefix("//") {
        Some(after) if !scheme.is_empty() || !after.starts_with('/') => {
            let (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
            ("", authority, path)
        }
        _ if !scheme.is_empty() && !rest.starts_with('/') => (rest, "", ""),
        _ if rest.split('/').next()?.contains(':') => return None,
        _ => ("", "", rest),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let parts: [(&str, Value); 8] = [
        ("scheme", scheme.to_ascii_lowercase().into()),
        ("host", host.into()),
        ("hostname", host_name(host)?.into()),
        ("path", unescape(path)?.into()),
        ("query", query.into()),
        ("opaque", opaque.into()),
        ("fragment", unescape(fragment)?.into()),
        ("userinfo", user_info(user)?.into()),
    ];
    Some(Map::from_iter(parts).into())
}

fn join(parts: &Map) -> Outcome {
    let part = |name: &str| match parts.get(name) {
        None => Ok(String::new()),
        Some(Value::Str(text)) => Ok(text.text().into_owned()),
        Some(_) => Err(format!("urlJoin: {name} must be a string")),
    };
    let around = |before: &str, text: String, after: &str| {
        if text.is_empty() { text } else { [before, &text, after].concat() }
    };
    let (scheme, path, opaque) = (around("", part("scheme")?, ":"), part("path")?, part("opaque")?);
    let user = around("", user_info(&part("userinfo")?).ok_or("urlJoin: userinfo is not valid")?, "@");
    let escape_host = |byte: u8| match char::from(byte) {
        plain if plain.is_ascii_alphanumeric() || HOST_MARKS.contains(plain) => plain.to_string(),
        _ => format!("%{byte:02X}"),
    };
    let host: String = part("host")?.bytes().map(escape_host).collect();
    let path = if path == "*" { path } else { percent_encode(path.as_bytes(), PATH).to_string() };
    let has_authority = !host.is_empty() || !user.is_empty() || (!scheme.is_empty() && !path.is_empty());
    let middle = if !opaque.is_empty() {
        opaque
    } else if has_authority {
        let slash = if path.is_empty() || path.starts_with('/') || host.is_empty() { "" } else { "/" };
        format!("//{user}{host}{slash}{path}")
    } else if path.split('/').next().is_some_and(|first| first.contains(':')) {
        // Without the dot, what precedes the colon would read as a scheme.
        format!("./{path}")
    } else {
        path
    };
    let fragment = around("#", percent_encode(part("fragment")?.as_bytes(), FRAGMENT).to_string(), "");
    Ok([scheme, middle, around("?", part("query")?, ""), fragment].concat().into())
}

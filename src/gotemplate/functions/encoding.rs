//! JSON, YAML, base64 and hashes.

use data_encoding::{BASE32, BASE64, Encoding};
use serde_json::Value as Json;
use sha2::Digest;

use super::super::convert::{JsonStyle, to_json_text, to_yaml_text};
use super::{Function, Outcome, Pace, moves, reads};
use crate::encoding::{decode, hex};
use crate::gotemplate::{Map, Value, types};
use crate::limits;
use crate::yaml::{self, Layout};

pub const TABLE: &[Function] = &[
    reads("toYaml", "a", |_, a| yaml_or_empty(&a[0])),
    reads("mustToYaml", "a", |_, a| Ok(to_yaml_text(&a[0], Layout::Folded)??.into())),
    reads("toYamlPretty", "a", |_, a| Ok(to_yaml_text(&a[0], Layout::Pretty)?.unwrap_or_default().into())),
    reads("toJson", "a", |_, a| Ok(to_json_text(&a[0], JsonStyle::Compact)?.unwrap_or_default().into())),
    reads("mustToJson", "a", |_, a| Ok(to_json_text(&a[0], JsonStyle::Compact)??.into())),
    reads("toPrettyJson", "a", |_, a| Ok(to_json_text(&a[0], JsonStyle::Pretty)?.unwrap_or_default().into())),
    reads("mustToPrettyJson", "a", |_, a| Ok(to_json_text(&a[0], JsonStyle::Pretty)??.into())),
    reads("toRawJson", "a", |_, a| Ok(to_json_text(&a[0], JsonStyle::Raw)??.into())),
    moves("fromYaml", "s", |_, a| Ok(expect_map(parse_yaml(a.str(0)), YAML_PREFIX))),
    moves("fromYamlArray", "s", |_, a| Ok(expect_list(parse_yaml(a.str(0)), YAML_PREFIX))),
    moves("fromJson", "s", |_, a| Ok(expect_map(parse_json(a.str(0)), ""))).at(Pace::ByByte),
    moves("fromJsonArray", "s", |_, a| Ok(expect_list(parse_json(a.str(0)), ""))).at(Pace::ByByte),
    moves("mustFromJson", "s", |_, a| parse_json(a.str(0))).at(Pace::ByByte),
    reads("b64enc", "s", |_, a| Ok(BASE64.encode(a.str(0)).into())),
    reads("b32enc", "s", |_, a| Ok(BASE32.encode(a.str(0)).into())).at(Pace::ByByte),
    reads("b64dec", "s", |_, a| Ok(decoded_or_complaint(&BASE64, "base64", a.str(0)))).at(Pace::ByByte),
    reads("b32dec", "s", |_, a| Ok(decoded_or_complaint(&BASE32, "base32", a.str(0)))).at(Pace::ByByte),
    reads("sha1sum", "s", |_, a| Ok(hex(&sha1::Sha1::digest(a.str(0))).into())).at(Pace::ByByte),
    reads("sha256sum", "s", |_, a| Ok(hex(&sha2::Sha256::digest(a.str(0))).into())).at(Pace::ByByte),
    reads("sha512sum", "s", |_, a| Ok(hex(&sha2::Sha512::digest(a.str(0))).into())).at(Pace::ByByte),
    reads("adler32sum", "s", |_, a| Ok(adler2::adler32_slice(a.str(0)).to_string().into())),
];

const YAML_PREFIX: &str = "error unmarshaling JSON: while decoding JSON: ";

pub fn yaml_or_empty(value: &Value) -> Outcome {
    Ok(to_yaml_text(value, Layout::Folded)?.unwrap_or_default().into())
}

fn parse_yaml(text: &[u8]) -> Outcome {
    let failure = |reason: String| format!("error converting YAML to JSON: yaml: {reason}");
    let text = std::str::from_utf8(text).map_err(|_| failure("invalid leading UTF-8 octet".to_owned()))?;
    yaml::read_first(text).map(|node| (&node).into()).map_err(|error| failure(error.to_string()))
}

fn parse_json(text: &[u8]) -> Outcome {
    // Each value follows one of these marks, and is made three times on its way.
    let values = memchr::memchr3_iter(b',', b'[', b':', text).count();
    limits::spend(2 * values)?;
    limits::hold(128 * values)?;
    limits::release(128 * values);
    match serde_json::from_str::<Json>(&String::from_utf8_lossy(text)) {
        Ok(json) => Ok((&json).into()),
        Err(error) if error.is_eof() => Err("unexpected end of JSON input".to_owned()),
        Err(error) => Err(format!("invalid JSON: {error}")),
    }
}

fn mismatch(prefix: &str, found: &Value, wanted: &str) -> String {
    let found = match found.kind() {
        "float64" => "number",
        "slice" => "array",
        "map" => "object",
        other => other,
    };
    format!("{prefix}json: cannot unmarshal {found} into Go value of type {wanted}")
}

/// Helm hands a failure to the template as data.
pub fn error_map(message: String) -> Value {
    Map::from_iter([("Error", message.into())]).into()
}

fn expect_map(parsed: Outcome, prefix: &str) -> Value {
    match parsed {
        Ok(map @ Value::Map(..)) => map,
        Ok(Value::Nil) if prefix.is_empty() => Value::NilOf(&types::MAP),
        Ok(Value::Nil) => Map::default().into(),
        Ok(other) => error_map(mismatch(prefix, &other, types::MAP.name)),
        Err(message) => error_map(message),
    }
}

fn expect_list(parsed: Outcome, prefix: &str) -> Value {
    match parsed {
        Ok(list @ Value::List(..)) => list,
        Ok(Value::Nil) if prefix.is_empty() => Value::NilOf(&types::LIST),
        Ok(Value::Nil) => Value::list([]),
        Ok(other) => Value::list([mismatch(prefix, &other, types::LIST.name).into()]),
        Err(message) => Value::list([message.into()]),
    }
}

fn decoded_or_complaint(encoding: &Encoding, name: &str, text: &[u8]) -> Value {
    decode(encoding, text)
        .map_or_else(|at| format!("illegal {name} data at input byte {at}").into(), Value::from)
}

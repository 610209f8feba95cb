//! What may stand at one place of an object, by Kubernetes' own types or by a CRD's schema.

use std::sync::LazyLock;

use foldhash::HashMap;
use serde_json::Value as Json;

use crate::encoding::decode_base64;
use crate::manifest::Fields;

/// A line for each type: its name, a tab, and its fields as `name:type`. `[` makes a list of a type and `{` a map. A
/// kind's line leads to its type. A field or a kind may end in `:since` or `:since:gone`, which is its [`Lifetime`].
/// The test `kinds` derives the file from k8s-openapi.
static TYPES: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| include_str!("kinds.tsv").lines().filter_map(|line| line.split_once('\t')).collect());

#[derive(Clone, Copy)]
pub enum Shape<'a> {
    BuiltIn(&'static str),
    Custom(&'a Json),
}

/// The minor versions of Kubernetes that have a kind or a field.
#[derive(Clone, Copy, Default)]
pub struct Lifetime {
    pub since: u32,
    /// The first one without it.
    pub gone: Option<u32>,
}

impl Lifetime {
    pub fn of_kind(api_version: &str, kind: &str) -> Self {
        TYPES.get(&*format!("{api_version} {kind}")).map(|entry| split(entry).1).unwrap_or_default()
    }
}

/// Reads `type:since:gone`.
fn split(entry: &'static str) -> (Shape<'static>, Lifetime) {
    let mut parts = entry.split(':');
    let shape = Shape::BuiltIn(parts.next().unwrap_or_default());
    let mut minors = parts.filter_map(|minor| minor.parse().ok());
    (shape, Lifetime { since: minors.next().unwrap_or(0), gone: minors.next() })
}

const ANY: Shape<'_> = Shape::BuiltIn("any");

pub fn kinds_in(api_version: &str) -> impl Iterator<Item = &'static str> {
    TYPES.keys().filter_map(move |name| name.strip_prefix(api_version)?.strip_prefix(' '))
}

fn fields_of(name: &str) -> impl Iterator<Item = &'static str> + use<> {
    TYPES.get(name).copied().unwrap_or_default().split(' ')
}

impl<'a> Shape<'a> {
    pub const METADATA: Self = Shape::BuiltIn("meta.v1.ObjectMeta");

    pub fn of_kind(api_version: &str, kind: &str) -> Option<Self> {
        TYPES.get(&*format!("{api_version} {kind}")).map(|entry| split(entry).0)
    }

    pub fn is_any(self) -> bool {
        matches!(self, Shape::BuiltIn("any") | Shape::Custom(Json::Null | Json::Bool(_)))
    }

    /// A field's shape, and the versions of Kubernetes that have it.
    pub fn field(self, key: &str) -> Option<(Self, Lifetime)> {
        let always = Lifetime::default();
        match self {
            _ if self.is_any() => Some((ANY, always)),
            Shape::BuiltIn(name) if let Some(item) = name.strip_prefix('{') => {
                Some((Shape::BuiltIn(item), always))
            }
            Shape::BuiltIn(name) => {
                let field = fields_of(name).find_map(|field| field.strip_prefix(key)?.strip_prefix(':'))?;
                Some(split(field))
            }
            Shape::Custom(schema)
                if schema["x-kubernetes-embedded-resource"] == true
                    && matches!(key, "apiVersion" | "kind" | "metadata") =>
            {
                Some((ANY, always))
            }
            Shape::Custom(schema) => {
                let named = schema["properties"]
                    .get(key)
                    .or(schema.get("additionalProperties").filter(|more| **more != false));
                let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true;
                Some((named.map(Shape::Custom).or(is_open.then_some(ANY))?, always))
            }
        }
    }

    pub fn field_names(self) -> Vec<&'a str> {
        match self {
            Shape::BuiltIn(name) => fields_of(name).filter_map(|field| field.split(':').next()).collect(),
            Shape::Custom(schema) => schema["properties"].entries().map(|(name, _)| name.as_str()).collect(),
        }
    }

    pub fn item(self) -> Self {
        match self {
            Shape::BuiltIn(name) => name.strip_prefix('[').map_or(ANY, Shape::BuiltIn),
            // A list that preserves unknown fields does so for its items.
            Shape::Custom(schema) if schema["x-kubernetes-preserve-unknown-fields"] == true => ANY,
            Shape::Custom(schema) => Shape::Custom(&schema["items"]),
        }
    }

    /// Kubernetes defaults many fields that its own types call required, so only a CRD's count.
    pub fn lacking(self, value: &Json) -> impl Iterator<Item = &'a str> {
        let schema = if let Shape::Custom(schema) = self { schema } else { &Json::Null };
        schema["required"].items().iter().map(Fields::text).filter(move |name| {
            let field = &schema["properties"][name];
            // The server drops a null, unless the field is nullable or has no schema.
            let is_dropped = |given: &Json| given.is_null() && field.is_object() && field["nullable"] != true;
            value.get(name).is_none_or(is_dropped) && field.get("default").is_none()
        })
    }

    /// What is expected, if the value is of another type.
    pub fn admits(self, value: &Json) -> Result<(), &'static str> {
        let name = match self {
            Shape::BuiltIn(name) if name.starts_with('[') => "array",
            Shape::BuiltIn(name) => name,
            Shape::Custom(schema) if schema["x-kubernetes-int-or-string"] == true => "int-or-string",
            Shape::Custom(schema) => schema["type"].as_str().unwrap_or("any"),
        };
        let is_whole = value.is_i64();
        let (fits, expected) = match name {
            "any" => (true, ""),
            "string" => (value.is_string(), "a string"),
            "bytes" => (
                value.is_array()
                    || value.as_str().is_some_and(|text| decode_base64(text.as_bytes()).is_some()),
                "base64",
            ),
            "boolean" => (value.is_boolean(), "true or false"),
            "int32" => {
                (value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()), "a 32-bit integer")
            }
            "integer" => (is_whole, "an integer"),
            "number" => (value.is_number(), "a number"),
            "int-or-string" => (is_whole || value.is_string(), "an integer or a string"),
            "quantity" => (value.is_number() || value.as_str().is_some_and(is_quantity), "a quantity"),
            "array" => (value.is_array(), "a list"),
            _ => (value.is_object(), "a map"),
        };
        if fits { Ok(()) } else { Err(expected) }
    }

    /// What a CRD allows, if this value is outside of it.
    pub fn objection(self, value: &Json) -> Option<String> {
        let Shape::Custom(schema) = self else { return None };
        let allowed = schema["enum"].items();
        if !allowed.is_empty() && !allowed.contains(value) {
            return Some(format!("one of {}", schema["enum"]));
        }
        let number = value.as_f64()?;
        if schema["minimum"].as_f64().is_some_and(|least| number < least) {
            return Some(format!("at least {}", schema["minimum"]));
        }
        if schema["maximum"].as_f64().is_some_and(|most| number > most) {
            return Some(format!("at most {}", schema["maximum"]));
        }
        None
    }
}

fn is_quantity(text: &str) -> bool {
    let suffix = text.trim().trim_start_matches(|mark: char| mark.is_ascii_digit() || "+-.".contains(mark));
    let is_exponent = suffix.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i64>().is_ok());
    !text.is_empty()
        && (is_exponent || " n u m k M G T P E Ki Mi Gi Ti Pi Ei".split(' ').any(|known| known == suffix))
}

//! The common keywords of JSON Schema, read straight from the text. Reading fails at any other keyword, and at
//! whatever a draft's own schema might refuse.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::Value as Json;

/// Those that mean the same by the keywords below, without their scheme.
const DRAFTS: [&str; 4] = [
    "json-schema.org/schema",
    "json-schema.org/draft-07/schema",
    "json-schema.org/draft/2019-09/schema",
    "json-schema.org/draft/2020-12/schema",
];

pub struct Schema<'a>(pub Vec<Keyword<'a>>);

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Schemas in the order of their names.
pub struct Named<'a>(pub Vec<(Text<'a>, Schema<'a>)>);

pub enum Keyword<'a> {
    /// The schema `false`.
    Never,
    /// `$schema` or `$id`, which below the top would change what the other keywords mean.
    Heading,
    /// `definitions` or `$defs`, by the start of a reference to it.
    Definitions(&'static str, Named<'a>),
    Reference(Text<'a>),
    Type(Kind),
    Types(Vec<Kind>),
    Enum(Vec<Json>),
    Const(Box<Json>),
    Properties(Named<'a>),
    PatternProperties(Named<'a>),
    AdditionalProperties(Schema<'a>),
    Required(Vec<Text<'a>>),
    Items(Schema<'a>),
    Minimum(f64),
    Maximum(f64),
    MinLength(usize),
    MaxLength(usize),
    MinItems(usize),
    MaxItems(usize),
    UniqueItems,
    Pattern(Text<'a>),
    AllOf(Vec<Schema<'a>>),
    AnyOf(Vec<Schema<'a>>),
    OneOf(Vec<Schema<'a>>),
    Not(Schema<'a>),
    If(Schema<'a>),
    Then(Schema<'a>),
    Else(Schema<'a>),
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Null,
    Boolean,
    Integer,
    Number,
    String,
    Array,
    Object,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Kinds {
    One(Kind),
    Several(Vec<Kind>),
}

impl<'a> Named<'a> {
    pub fn get(&self, name: &[u8]) -> Option<&Schema<'a>> {
        let found = self.0.binary_search_by(|(known, _)| known.0.as_bytes().cmp(name));
        found.ok().map(|index| &self.0[index].1)
    }
}

fn require<E: Error>(holds: bool) -> Result<(), E> {
    if holds { Ok(()) } else { Err(E::custom("this is left to the library")) }
}

/// A list that is not empty, and holds no item twice.
fn set<T: PartialEq, E: Error>(items: Vec<T>) -> Result<Vec<T>, E> {
    const LONGEST: usize = 256;
    let is_new = |(index, item)| !items[..index].contains(item);
    require((1..=LONGEST).contains(&items.len()) && items.iter().enumerate().all(is_new)).map(|()| items)
}

fn some<T, E: Error>(items: Vec<T>) -> Result<Vec<T>, E> {
    require(!items.is_empty()).map(|()| items)
}

/// `None` for one that says nothing about the values.
fn keyword<'a, A: MapAccess<'a>>(name: &str, map: &mut A) -> Result<Option<Keyword<'a>>, A::Error> {
    Ok(Some(match name {
        "type" => match map.next_value()? {
            Kinds::One(kind) => Keyword::Type(kind),
            Kinds::Several(kinds) => Keyword::Types(set(kinds)?),
        },
        "description" | "title" | "$comment" => return map.next_value::<Text<'_>>().map(|_| None),
        "deprecated" | "readOnly" | "writeOnly" => return map.next_value::<bool>().map(|_| None),
        "examples" => return map.next_value::<Vec<IgnoredAny>>().map(|_| None),
        "properties" => Keyword::Properties(map.next_value()?),
        "patternProperties" => Keyword::PatternProperties(map.next_value()?),
        "additionalProperties" => Keyword::AdditionalProperties(map.next_value()?),
        "required" => match map.next_value::<Vec<_>>()? {
            names if names.is_empty() => return Ok(None),
            names => Keyword::Required(set(names)?),
        },
        "items" => Keyword::Items(map.next_value()?),
        "enum" => Keyword::Enum(set(map.next_value()?)?),
        "const" => Keyword::Const(map.next_value()?),
        "minimum" => Keyword::Minimum(map.next_value()?),
        "maximum" => Keyword::Maximum(map.next_value()?),
        "minLength" => Keyword::MinLength(map.next_value()?),
        "maxLength" => Keyword::MaxLength(map.next_value()?),
        "minItems" => Keyword::MinItems(map.next_value()?),
        "maxItems" => Keyword::MaxItems(map.next_value()?),
        "uniqueItems" => return map.next_value().map(|is_on: bool| is_on.then_some(Keyword::UniqueItems)),
        "pattern" => Keyword::Pattern(map.next_value()?),
        "allOf" => Keyword::AllOf(some(map.next_value()?)?),
        "anyOf" => Keyword::AnyOf(some(map.next_value()?)?),
        "oneOf" => Keyword::OneOf(some(map.next_value()?)?),
        "not" => Keyword::Not(map.next_value()?),
        "if" => Keyword::If(map.next_value()?),
        "then" => Keyword::Then(map.next_value()?),
        "else" => Keyword::Else(map.next_value()?),
        "$ref" => Keyword::Reference(map.next_value()?),
        "$defs" => Keyword::Definitions("#/$defs/", map.next_value()?),
        "definitions" => Keyword::Definitions("#/definitions/", map.next_value()?),
        "$schema" | "$id" => {
            let Text(address) = map.next_value()?;
            let place = address.strip_prefix("https://").or(address.strip_prefix("http://")).unwrap_or("?");
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/.-_".contains(&byte);
            require(match name {
                "$schema" => DRAFTS.contains(&place.strip_suffix('#').unwrap_or(place)),
                _ => place.bytes().all(is_plain),
            })?;
            Keyword::Heading
        }
        "additionalItems"
        | "contains"
        | "contentEncoding"
        | "contentMediaType"
        | "contentSchema"
        | "dependencies"
        | "dependentRequired"
        | "dependentSchemas"
        | "exclusiveMaximum"
        | "exclusiveMinimum"
        | "format"
        | "maxContains"
        | "maxProperties"
        | "minContains"
        | "minProperties"
        | "multipleOf"
        | "prefixItems"
        | "propertyNames"
        | "unevaluatedItems"
        | "unevaluatedProperties" => {
            return require(false).map(|()| None);
        }
        _ => {
            require(!name.starts_with('$'))?;
            return map.next_value::<IgnoredAny>().map(|_| None);
        }
    }))
}

struct SchemaVisitor;

impl<'a> Visitor<'a> for SchemaVisitor {
    type Value = Schema<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a schema")
    }

    fn visit_bool<E: Error>(self, allows: bool) -> Result<Schema<'a>, E> {
        Ok(Schema(if allows { Vec::new() } else { vec![Keyword::Never] }))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Schema<'a>, A::Error> {
        let mut keywords = Vec::with_capacity(1);
        while let Some(Text(name)) = map.next_key()? {
            let Some(keyword) = keyword(&name, &mut map)? else { continue };
            // Of a key that is written twice, only the last would count.
            let is_again = keywords
                .iter()
                .any(|other| std::mem::discriminant(other) == std::mem::discriminant(&keyword));
            require(!is_again || matches!(keyword, Keyword::Heading))?;
            keywords.push(keyword);
        }
        Ok(Schema(keywords))
    }
}

impl<'a> Deserialize<'a> for Schema<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SchemaVisitor)
    }
}

struct NamedVisitor;

impl<'a> Visitor<'a> for NamedVisitor {
    type Value = Named<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map of schemas")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Named<'a>, A::Error> {
        let mut named: Vec<(Text<'a>, Schema<'a>)> = Vec::new();
        while let Some(entry) = map.next_entry()? {
            named.push(entry);
        }
        named.sort_unstable_by(|(first, _), (second, _)| first.cmp(second));
        require(named.windows(2).all(|pair| pair[0].0 != pair[1].0)).map(|()| Named(named))
    }
}

impl<'a> Deserialize<'a> for Named<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(NamedVisitor)
    }
}

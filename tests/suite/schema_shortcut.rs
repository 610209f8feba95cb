//! The shortcut for common schemas may give up, but what it says must be what the library says.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value as Json, json};
use trueup::gotemplate::Value;
use trueup::source::fits_common_schema;

use crate::support::runner;

const NAMES: [&str; 3] = ["a", "b", "cc"];
const REFERENCES: [&str; 7] = [
    "#/$defs/text",
    "#/$defs/text",
    "#/$defs/none",
    "#/$defs/text/type",
    "#/$defs/group/list",
    "#/$defs/group/broken",
    "#/$defs/group/properties/a",
];

fn scalar() -> impl Strategy<Value = Json> + Clone {
    select(vec![json!(null), json!(true), json!(0), json!(2), json!(1.5), json!(""), json!("é"), json!("ab")])
}

fn named(inner: impl Strategy<Value = Json>) -> impl Strategy<Value = Json> {
    prop::collection::vec((select(&NAMES[..]), inner), 0..3).prop_map(Json::from_iter)
}

fn value() -> impl Strategy<Value = Json> {
    scalar().prop_recursive(2, 8, 3, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Json::from), named(inner)]
    })
}

fn keyword(
    names: &'static [&str],
    value: impl Strategy<Value = Json> + 'static,
) -> BoxedStrategy<(&'static str, Json)> {
    (select(names), value).boxed()
}

fn schema() -> impl Strategy<Value = Json> {
    let kinds = vec!["null", "boolean", "integer", "number", "string", "array", "object"];
    let plain = prop_oneof![
        keyword(&["type"], select(kinds.clone()).prop_map(Json::from)),
        keyword(&["type"], subsequence(kinds, 0..4).prop_map(Json::from)),
        keyword(&["enum"], prop::collection::vec(scalar(), 0..3).prop_map(Json::from)),
        keyword(&["const", "default", "title", "minimum", "minItems", "uniqueItems"], scalar()),
        keyword(&["required"], subsequence(&NAMES[..], 0..3).prop_map(Json::from)),
        keyword(
            &["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"],
            (0..3).prop_map(Json::from)
        ),
        keyword(&["pattern"], select(vec!["^a", "b$", "("]).prop_map(Json::from)),
        keyword(&["$ref"], select(&REFERENCES[..]).prop_map(Json::from)),
    ];
    let leaf = prop::collection::vec(plain.clone(), 0..2).prop_map(Json::from_iter);
    prop_oneof![5 => leaf, 1 => any::<bool>().prop_map(Json::from)].prop_recursive(2, 8, 3, move |inner| {
        let any_keyword = prop_oneof![
            plain.clone(),
            keyword(&["properties", "patternProperties"], named(inner.clone())),
            keyword(&["additionalProperties", "items", "not", "if", "then", "else"], inner.clone()),
            keyword(&["allOf", "anyOf", "oneOf"], prop::collection::vec(inner, 1..3).prop_map(Json::from)),
        ];
        prop::collection::vec(any_keyword, 1..4).prop_map(Json::from_iter)
    })
}

#[test]
fn the_shortcut_agrees_with_the_library() {
    let drafts = select(vec![
        "http://json-schema.org/draft-07/schema#",
        "https://json-schema.org/draft/2020-12/schema",
    ]);
    let answers = [Cell::new(0), Cell::new(0)];
    let check = |(draft, inner, value): (&str, Json, Json)| {
        let group = json!({
            "list": {"uniqueItems": true, "items": {"$ref": "#/$defs/group/list"}},
            "broken": {"pattern": "("},
            "properties": {"a": {"minimum": 1}},
        });
        let definitions = json!({"text": {"type": "string"}, "group": group});
        let schema = json!({"$schema": draft, "$defs": definitions, "properties": {"top": inner}});
        let values = json!({"top": value});
        let map = Value::from(&values).as_map().cloned().unwrap();
        if let Some(fits) = fits_common_schema(schema.to_string().as_bytes(), &map) {
            answers[usize::from(fits)].update(|count| count + 1);
            prop_assert_eq!(
                jsonschema::validator_for(&schema).ok().map(|library| library.is_valid(&values)),
                Some(fits)
            );
        }
        Ok(())
    };
    runner(3000).run(&(drafts, schema(), value()), check).unwrap();
    assert!(answers.iter().all(|count| count.get() > 300), "{answers:?}");
}

//! Templates and what real Helm made of them. The Helm tier checks, and records, the same table.

use std::sync::Arc;

use serde_json::Value as Json;
use trueup::gotemplate::functions::{self, Patterns};
use trueup::gotemplate::{Context, Executor, Journal, Templates, parse};

pub const TABLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/conformance/templates.tsv");
pub const DATA: &str = include_str!("../conformance/data.yaml");

/// Each template, and its output as JSON, which is null where Helm refuses it.
pub fn table() -> Vec<(String, Option<String>)> {
    let row = |line: &str| {
        let (template, result) = line.split_once('\t').unwrap_or((line, "null"));
        (template.to_owned(), serde_json::from_str(result).unwrap())
    };
    std::fs::read_to_string(TABLE).unwrap().lines().map(row).collect()
}

pub fn data() -> Json {
    trueup::yaml::read_first(DATA).unwrap().into_json()
}

pub fn evaluate(template: &str, data: &Json) -> Result<String, String> {
    let mut templates = Templates::default();
    templates.add(&"case".into(), &Arc::new(parse(template.into(), &[]).map_err(|error| error.message)?));
    let (mut host, mut journal, mut patterns) = ((), Journal::default(), Patterns::default());
    let mut executor = Executor::new(&templates, Context::new(&mut host, &mut journal, &mut patterns));
    let output = executor.render(b"case", data.into()).map_err(|error| error.message)?;
    Ok(String::from_utf8_lossy(&output.text).into_owned())
}

#[test]
fn every_template_gives_what_helm_gave() {
    let data = data();
    let wrong = table().into_iter().filter_map(|(template, expected)| {
        let actual = evaluate(&template, &data);
        (actual.as_ref().ok() != expected.as_ref())
            .then(|| format!("{template}\n  helm: {expected:?}\n  ours: {actual:?}"))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_table_calls_every_function() {
    let table = table();
    let words: Vec<&str> = table
        .iter()
        .flat_map(|(template, _)| template.split(|mark: char| !mark.is_alphanumeric() && mark != '_'))
        .collect();
    let missing: Vec<String> =
        functions::names().into_iter().filter(|name| !words.contains(&name.as_str())).collect();
    assert_eq!(missing, [""; 0]);
}

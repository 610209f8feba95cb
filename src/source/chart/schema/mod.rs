//! `values.schema.json`.

mod keywords;
mod shortcut;

use std::sync::mpsc;
use std::time::Duration;

use jsonschema::{Retrieve, Uri};
use serde_json::Value as Json;

pub use shortcut::fits as fits_common_schema;

use super::load::Chart;
use crate::error::{Doing, Error, Result};
use crate::gotemplate::{Map, Str, to_json_value};
use crate::limits;

const MOST_SHOWN: usize = 20;

/// Checks the values of a chart and of its subcharts.
pub fn check(chart: &Chart, values: &Map) -> Result<()> {
    if let Some(schema) = &chart.schema {
        validate(schema.read()?, &format!("{}/values.schema.json", chart.path), values)?;
    }
    let own = |subchart: &Chart| values.table(&subchart.metadata.name).unwrap_or_default();
    chart.subcharts.iter().try_for_each(|subchart| check(subchart, &own(subchart)))
}

/// A render uses no network, and a chart reads no file outside itself.
struct Offline;

impl Retrieve for Offline {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Json, Box<dyn std::error::Error + Send + Sync>> {
        match uri.scheme().as_str() {
            "urn" => Ok(Json::Bool(true)),
            _ => Err("trueup fetches no schemas; --skip-schema-validation renders without the check".into()),
        }
    }
}

pub fn validate(schema: &Str, file: &str, values: &Map) -> Result<()> {
    limits::spend(schema.len() / 8)?;
    if fits_common_schema(schema, values) == Some(true) {
        return Ok(());
    }
    limits::spend(schema.len())?;
    let (schema, name, values) = (schema.clone(), file.to_owned(), to_json_value(&values.clone().into())?);
    // The library cannot be stopped. On a thread of its own, it can be left behind while other releases go on.
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(limits::stack_bytes());
    thread.spawn(move || sender.send(ask_library(&schema, &name, &values))).doing("cannot start a thread")?;
    let patience = Duration::from_secs(limits::SCHEMA_SECONDS.get().max(1) as u64);
    receiver
        .recv_timeout(patience)
        .map_err(|_| limits::SCHEMA_SECONDS.refusal(&format!("checking the values against {file}")))?
}

fn ask_library(schema: &[u8], file: &str, values: &Json) -> Result<()> {
    let mut schema: Json = serde_json::from_slice(schema)
        .map_err(|error| Error::new(format!("invalid JSON: {error}")).at(file, error.line()))?;
    // The address without a draft means the latest, which is also the default.
    if schema["$schema"]
        .as_str()
        .is_some_and(|draft| draft.trim_end_matches('#').ends_with("://json-schema.org/schema"))
    {
        schema.as_object_mut().map(|fields| fields.shift_remove("$schema"));
    }
    let validator = jsonschema::options().with_retriever(Offline).build(&schema);
    let validator =
        validator.map_err(|error| Error::new(format!("{file} is not a valid schema: {error}")))?;
    if validator.is_valid(values) {
        return Ok(());
    }
    let faults = validator.iter_errors(values).take(MOST_SHOWN).map(|fault| {
        let key = fault.instance_path().as_str().replace('/', ".");
        format!("{}: {}", key.get(1..).unwrap_or("at the top"), fault.masked_with("the value"))
    });
    Err(faults.fold(Error::new(format!("the values do not fit {file}")), Error::note))
}

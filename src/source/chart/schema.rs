//! `values.schema.json`.

use jsonschema::{Retrieve, Uri};
use serde_json::Value as Json;

use super::load::Chart;
use crate::error::{Error, Result};
use crate::gotemplate::{Bytes, Map, to_json_tree};
use crate::parallel::{Later, WORTH_HELPERS, later};
use crate::yaml::Node;

const MOST_SHOWN: usize = 20;

/// A schema and the values that it is for, ready to be checked on any thread.
pub struct Check {
    pub schema: Bytes,
    pub file: String,
    pub values: Node<'static>,
}

/// The checks of a chart and its subcharts.
pub fn checks(chart: &Chart, values: &Map) -> Result<Vec<Check>> {
    let mut found = Vec::new();
    if let Some(schema) = chart.schema.clone() {
        found.push(Check {
            schema,
            file: format!("{}/values.schema.json", chart.path),
            values: to_json_tree(&values.clone().into())?,
        });
    }
    for subchart in &chart.subcharts {
        found.extend(checks(subchart, &values.table(&subchart.metadata.name).unwrap_or_default())?);
    }
    Ok(found)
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

/// Compiling a schema takes about as long as the render, so they run side by side.
pub fn start_check(check: Check, is_last: bool) -> Later<Result<()>> {
    later(WORTH_HELPERS, move || validate(check, is_last))
}

fn validate(Check { schema, file, values }: Check, is_last: bool) -> Result<()> {
    let (file, values) = (&file, values.into_json());
    let schema = schema.read()?;
    // References can multiply the work, and so can a pattern.
    if ["Ref\"", "$ref", "pattern", "\\u"].iter().any(|word| bstr::ByteSlice::contains_str(&**schema, word)) {
        crate::watchdog::wake();
    }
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
    if validator.is_valid(&values) {
        super::discard(is_last, (validator, schema, values));
        return Ok(());
    }
    let faults = validator.iter_errors(&values).take(MOST_SHOWN).map(|fault| {
        let key = fault.instance_path().as_str().replace('/', ".");
        format!("{}: {}", key.get(1..).unwrap_or("at the top"), fault.masked_with("the value"))
    });
    Err(faults.fold(Error::new(format!("the values do not fit {file}")), Error::note))
}

//! The user's values.

use std::path::{Path, PathBuf};

use super::overlay::overlay;
use super::set::{self, Syntax};
use super::{Helm, Request, text};
use crate::error::{Error, Result, line_at};
use crate::fetch;
use crate::gotemplate::{Map, Value};
use crate::watchdog;
use crate::yaml::{self, Reader};

/// One source of values. Later ones win.
#[derive(Clone, PartialEq)]
pub enum Layer {
    /// A path, a URL, or `-`.
    File(PathBuf),
    InChart {
        name: String,
        is_optional: bool,
    },
    Text {
        name: String,
        yaml: String,
    },
    /// The paths of `--set-file` start at `folder`.
    Set {
        flag: SetFlag,
        assignments: String,
        folder: PathBuf,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum SetFlag {
    Json,
    Typed,
    Text,
    File,
    Literal,
}

pub fn read(request: &Request, in_chart: &dyn Fn(&str) -> Result<Option<Map>>) -> Result<Map> {
    watchdog::watch("reading the values", || merge_layers(request, in_chart))
}

fn merge_layers(request: &Request, in_chart: &dyn Fn(&str) -> Result<Option<Map>>) -> Result<Map> {
    let read = |path: &Path| match path.to_str().filter(|text| fetch::is_url(text)) {
        Some(url) => watchdog::excuse(|| request.remote.file(url)),
        None => text::read_bytes(path),
    };
    let (values, mut counts) = (Map::default(), [0; 5]);
    for layer in &request.values {
        match layer {
            Layer::File(file) => overlay(&values, &parse(&read(file)?, &text::display(file), request.helm)?),
            Layer::Text { name, yaml } => overlay(&values, &parse(yaml.as_bytes(), name, request.helm)?),
            Layer::InChart { name, is_optional } => match in_chart(name)? {
                Some(file) => overlay(&values, &file),
                None if *is_optional => {}
                None => return Err(Error::new(format!("the chart has no file {name}"))),
            },
            Layer::Set { flag, assignments, folder } => {
                let read_file = |path: &str| {
                    read(&if fetch::is_url(path) { path.into() } else { folder.join(path) })
                        .map_err(|error| error.message)
                };
                let (name, syntax) = match flag {
                    SetFlag::Json => ("--set-json", Syntax::Json),
                    SetFlag::Typed => ("--set", Syntax::Typed),
                    SetFlag::Text => ("--set-string", Syntax::Text),
                    SetFlag::File => ("--set-file", Syntax::File(&read_file)),
                    SetFlag::Literal => ("--set-literal", Syntax::Literal),
                };
                counts[*flag as usize] += 1;
                if assignments.matches('[').count() > 8 {
                    watchdog::wake();
                }
                // The assignment itself may be a password, so it is named by its place.
                let failure = |reason| {
                    Error::new(format!("cannot read {name} number {}: {reason}", counts[*flag as usize]))
                };
                let is_whole = *flag == SetFlag::Json && assignments.trim_start().starts_with('{');
                if is_whole && !request.helm.sets_whole_json {
                    return Err(failure("Helm 3 takes only KEY=JSON".to_owned()));
                }
                set::apply(&values, assignments, syntax).map_err(failure)?;
            }
        }
    }
    Ok(values)
}

/// A values file. Its documents are merged in order.
pub fn parse(bytes: &[u8], file: &str, helm: Helm) -> Result<Map> {
    if bytes.len() > 1 << 20 {
        watchdog::wake();
    }
    let text = text::as_text(bytes, file)?;
    let mut values: Option<Map> = None;
    for chunk in yaml::split_documents(text) {
        // Helm reads line by line, and so ends the last one.
        let ended = (!chunk.text.ends_with('\n') && !helm.reads_one_values_document)
            .then(|| format!("{}\n", chunk.text));
        let document =
            Reader::new(ended.as_deref().unwrap_or(chunk.text)).next_document().map_err(|error| {
                Error::new(format!("invalid YAML: {}", error.message)).at(file, chunk.line + error.line - 1)
            })?;
        let Some(document) = document else { continue };
        match (Value::from(&document.root), &values) {
            (_, Some(_)) if helm.reads_one_values_document => break,
            (Value::Nil, _) => {}
            (Value::Map(map, _), None) => values = Some(map),
            (Value::Map(map, _), Some(values)) => overlay(values, &map),
            _ => {
                let line = chunk.line + line_at(chunk.text.as_bytes(), document.span.start) - 1;
                return Err(Error::new("values must be a map of keys to values").at(file, line));
            }
        }
    }
    Ok(values.unwrap_or_default())
}

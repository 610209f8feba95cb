//! The user's values: `-f` files, then the `--set` family, in Helm's order.

use std::path::{Path, PathBuf};

use super::set::{self, Syntax};
use super::{Helm, Request, remote, text};
use crate::error::{Error, Result, line_at};
use crate::gotemplate::{Map, Value};
use crate::yaml::{self, Reader};

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Values")]
pub struct ValueOptions {
    /// A YAML file or URL of values, or - for standard input. Later files win
    #[arg(short = 'f', long = "values", value_name = "FILE", value_delimiter = ',')]
    pub files: Vec<PathBuf>,
    /// Set values: a.b=1,list[0]=x
    #[arg(long, value_name = "KEY=VALUE", allow_hyphen_values = true)]
    pub set: Vec<String>,
    /// Set values that stay strings
    #[arg(long, value_name = "KEY=VALUE", allow_hyphen_values = true)]
    pub set_string: Vec<String>,
    /// Set values to the content of files
    #[arg(long, value_name = "KEY=FILE")]
    pub set_file: Vec<String>,
    /// Set values from JSON, or merge a whole JSON object
    #[arg(long, value_name = "KEY=JSON")]
    pub set_json: Vec<String>,
    /// Set one value to a string, commas and backslashes included
    #[arg(long, value_name = "KEY=TEXT", allow_hyphen_values = true)]
    pub set_literal: Vec<String>,
}

impl ValueOptions {
    pub fn read(&self, request: &Request) -> Result<Map> {
        let read = |path: &Path| match path.to_str().filter(|text| remote::is_url(text)) {
            Some(url) => request.remote.file(url),
            None => text::read_bytes(path),
        };
        let values = Map::default();
        for file in &self.files {
            overlay(&values, &parse(&read(file)?, &text::display(file), request.helm)?);
        }
        let read_file = |path: &str| read(Path::new(path)).map_err(|error| error.message);
        let families = [
            ("--set-json", &self.set_json, Syntax::Json),
            ("--set", &self.set, Syntax::Typed),
            ("--set-string", &self.set_string, Syntax::Text),
            ("--set-file", &self.set_file, Syntax::File(&read_file)),
            ("--set-literal", &self.set_literal, Syntax::Literal),
        ];
        for (flag, assignments, syntax) in families {
            for (index, assignment) in assignments.iter().enumerate() {
                // The assignment itself may be a password, so it is named by its place.
                let failure =
                    |reason| Error::new(format!("cannot read {flag} number {}: {reason}", index + 1));
                let is_whole = matches!(syntax, Syntax::Json) && assignment.trim_start().starts_with('{');
                if is_whole && !request.helm.sets_whole_json {
                    return Err(failure("Helm 3 takes only KEY=JSON".to_owned()));
                }
                set::apply(&values, assignment, syntax).map_err(failure)?;
            }
        }
        Ok(values)
    }
}

/// A values file. Its documents are merged in order.
pub fn parse(bytes: &[u8], file: &str, helm: Helm) -> Result<Map> {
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

/// Maps merge key by key. Anything else, null too, replaces what was there.
pub fn overlay(base: &Map, top: &Map) {
    for (key, value) in top.entries().iter() {
        match (base.table(&**key), value) {
            (Some(below), Value::Map(above, _)) => overlay(&below, above),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

//! The user's values.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::overlay::overlay;
use super::set::{self, Syntax};
use super::{Helm, Request, text};
use crate::error::{Error, Result, line_at};
use crate::fetch;
use crate::gotemplate::{Map, Value, text_of};
use crate::limits::Budget;
use crate::secrets::sops::{self, Decrypted, ValuePath};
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
    /// All that it sets is a credential.
    Secret(SecretLayer),
    /// Sets nothing. These texts of an encrypted object were put into the layers before it, as variables.
    Substituted {
        source: sops::Source,
        texts: Vec<String>,
    },
}

/// Reads a layer from a Secret or an encrypted object. That may take a key service, so it waits until there is a render.
#[derive(Clone)]
pub struct SecretLayer(pub Arc<dyn Fn() -> Result<(sops::Source, Layer)> + Send + Sync>);

impl PartialEq for SecretLayer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum SetFlag {
    Json,
    Typed,
    Text,
    File,
    Literal,
}

/// Finds a file of values in the chart, and has the given function parse it.
pub type InChart<'a> = dyn Fn(&str, &mut ParseValues<'_>) -> Result<Option<Map>> + 'a;
pub type ParseValues<'a> = dyn FnMut(&[u8], &str) -> Result<Map> + 'a;

pub fn read(request: &Request, decrypted: &mut Decrypted, in_chart: &InChart<'_>) -> Result<Map> {
    let (mut merger, values) = (Merger { request, decrypted, in_chart, counts: [0; 5] }, Map::default());
    let _budget = Budget::open();
    for layer in &request.values {
        merger.apply(&values, layer)?;
    }
    Ok(values)
}

struct Merger<'a> {
    request: &'a Request,
    decrypted: &'a mut Decrypted,
    in_chart: &'a InChart<'a>,
    /// How many layers of each `--set` flag have been seen.
    counts: [usize; 5],
}

fn read_file(request: &Request, path: &Path) -> Result<Vec<u8>> {
    match path.to_str().filter(|text| fetch::is_url(text)) {
        Some(url) => request.remote.file(url),
        None => text::read_bytes(path),
    }
}

impl Merger<'_> {
    fn apply(&mut self, values: &Map, layer: &Layer) -> Result<()> {
        match layer {
            Layer::File(file) => {
                overlay(values, &self.parse(&read_file(self.request, file)?, &text::display(file))?)
            }
            Layer::Text { name, yaml } => overlay(values, &self.parse(yaml.as_bytes(), name)?),
            Layer::InChart { name, is_optional } => {
                match (self.in_chart)(name, &mut |bytes, file| self.parse(bytes, file))? {
                    Some(file) => overlay(values, &file),
                    None if *is_optional => {}
                    None => return Err(Error::new(format!("the chart has no file {name}"))),
                }
            }
            Layer::Set { flag, assignments, folder } => self.set(values, *flag, assignments, folder)?,
            Layer::Secret(SecretLayer(read)) => {
                let (source, layer) = &read()?;
                self.decrypted.admit(source)?;
                // A placeholder for a whole file of values says nothing of its keys.
                if source.locked.is_none() || !matches!(layer, Layer::Text { .. }) {
                    let alone = Map::default();
                    self.apply(&alone, layer)?;
                    self.decrypted.paths.extend(leaves(&alone).into_iter().map(|(path, _)| path));
                    self.apply(values, layer)?;
                }
            }
            Layer::Substituted { source, texts } => {
                self.decrypted.admit(source)?;
                self.mark_holders(values, texts);
            }
        }
        Ok(())
    }

    fn mark_holders(&mut self, values: &Map, texts: &[String]) {
        let holds =
            |value: &str| texts.iter().any(|text| !text.trim().is_empty() && value.contains(text.trim()));
        self.decrypted
            .paths
            .extend(leaves(values).into_iter().filter(|(_, value)| holds(value)).map(|(path, _)| path));
    }

    fn parse(&mut self, bytes: &[u8], file: &str) -> Result<Map> {
        let Some(opened) = sops::open(bytes, file)? else {
            return parse(bytes, file, self.request.helm);
        };
        self.decrypted.admit(&opened.source)?;
        let values = parse(opened.to_yaml().as_bytes(), file, self.request.helm)?;
        self.decrypted.paths.extend(opened.paths);
        Ok(values)
    }

    fn set(&mut self, values: &Map, flag: SetFlag, assignments: &str, folder: &Path) -> Result<()> {
        let (request, opened) = (self.request, RefCell::new(Vec::new()));
        let content = |path: &str| -> Result<Vec<u8>> {
            let path = sops::without_scheme(path);
            let path = if fetch::is_url(path) { path.into() } else { folder.join(path) };
            let bytes = read_file(request, &path)?;
            let Some(plain) = sops::open(&bytes, &text::display(&path))? else {
                return Ok(bytes);
            };
            let bytes = plain.to_bytes();
            opened.borrow_mut().push((plain.source, String::from_utf8_lossy(&bytes).into_owned()));
            Ok(bytes)
        };
        let content = |path: &str| content(path).map_err(|error| error.message);
        let (name, syntax) = match flag {
            SetFlag::Json => ("--set-json", Syntax::Json),
            SetFlag::Typed => ("--set", Syntax::Typed),
            SetFlag::Text => ("--set-string", Syntax::Text),
            SetFlag::File => ("--set-file", Syntax::File(&content)),
            SetFlag::Literal => ("--set-literal", Syntax::Literal),
        };
        self.counts[flag as usize] += 1;
        // The assignment itself may be a password, so it is named by its place.
        let number = self.counts[flag as usize];
        let failure = |reason| Error::new(format!("cannot read {name} number {number}: {reason}"));
        let is_whole = flag == SetFlag::Json && assignments.trim_start().starts_with('{');
        if is_whole && !request.helm.sets_whole_json {
            return Err(failure("Helm 3 takes only KEY=JSON".to_owned()));
        }
        set::apply(values, assignments, syntax).map_err(failure)?;
        for (source, text) in opened.take() {
            self.decrypted.admit(&source)?;
            self.mark_holders(values, &[text]);
        }
        Ok(())
    }
}

/// A values file. Its documents are merged in order.
pub fn parse(bytes: &[u8], file: &str, helm: Helm) -> Result<Map> {
    // Helm 4 cuts the file into lines first, which tears little-endian UTF-16 apart.
    if bytes.starts_with(b"\xff\xfe") && !helm.reads_one_values_document {
        let error = Error::new("Helm 4 cannot read values in UTF-16").at(file, 1);
        return Err(error.note("save the file as UTF-8, or pass --helm-version 3"));
    }
    let text = &*text::decode(bytes, file)?;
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
    let values = values.unwrap_or_default();
    if sops::mentions_ciphertext(text.as_bytes()) {
        check_no_ciphertext(&values, file)?;
    }
    Ok(values)
}

/// An object among the values that has a `sops` section of its own is for an operator to decrypt.
fn check_no_ciphertext(values: &Map, file: &str) -> Result<()> {
    let leaves = leaves(values);
    let has_inner_section = leaves.iter().any(|(path, _)| path[1..].iter().any(|step| step == "sops"));
    match leaves.iter().find(|(_, text)| sops::is_ciphertext(text.as_bytes())) {
        Some((path, _)) if !has_inner_section => {
            let error = Error::new(format!("the value {} of {file} is SOPS ciphertext", path.join(".")));
            Err(error.note("trueup decrypts a whole file, with its sops section, that is given with -f"))
        }
        _ => Ok(()),
    }
}

/// Each text and number, with its path.
fn leaves(values: &Map) -> Vec<(ValuePath, String)> {
    let (mut found, mut pending) = (Vec::new(), vec![(Vec::new(), Value::from(values.clone()))]);
    while let Some((path, value)) = pending.pop() {
        let below = |step: String, inner: &Value| ([&path[..], &[step]].concat(), inner.clone());
        match &value {
            Value::Map(map, _) => {
                pending.extend(map.entries().iter().map(|(key, inner)| below(key.text().into_owned(), inner)))
            }
            Value::List(items, _) => {
                pending.extend(items.iter().enumerate().map(|(index, item)| below(index.to_string(), item)))
            }
            Value::Bool(_) | Value::Nil => {}
            scalar => found.extend(text_of(scalar).map(|text| (path, text.text().into_owned()))),
        }
    }
    found
}

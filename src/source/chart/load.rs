//! Sorts a chart's files into its parts and its subcharts.

use std::collections::BTreeMap;
use std::path::Path;

use super::Helm;
use super::metadata::Metadata;
use super::unpack::{Files, Unpacker};
use crate::error::{Doing, Result};
use crate::gotemplate::{Bytes, Map};
use crate::limits::{self, Budget};
use crate::source::values;

#[derive(Clone)]
pub struct Chart {
    /// Where the user can find it.
    pub path: String,
    pub metadata: Metadata,
    pub values: Map,
    pub schema: Option<Bytes>,
    pub lock: Option<Bytes>,
    pub helm: Helm,
    pub templates: Files,
    /// What templates see as `.Files`.
    pub files: Files,
    pub subcharts: Vec<Chart>,
}

/// A file of `crds/`.
pub struct Definition {
    pub name: String,
    pub path: String,
    pub content: Bytes,
}

pub fn from_path(path: &Path, helm: Helm) -> Result<Chart> {
    let shown = path.display().to_string();
    crate::fetch::confine::check_path(path)?;
    if !path.is_dir() {
        return from_archive(
            &shown,
            std::fs::File::open(path).doing(format_args!("cannot read {shown}"))?,
            helm,
        );
    }
    let (mut unpacker, _budget) = (Unpacker::default(), Budget::open());
    assemble(shown.trim_end_matches('/').to_owned(), unpacker.folder(path)?, &mut unpacker, 0, helm)
}

pub fn from_archive(name: &str, compressed: impl std::io::Read, helm: Helm) -> Result<Chart> {
    let (mut unpacker, _budget) = (Unpacker::default(), Budget::open());
    assemble(name.to_owned(), unpacker.archive(name, compressed)?, &mut unpacker, 0, helm)
}

fn assemble(path: String, all: Files, unpacker: &mut Unpacker, depth: usize, helm: Helm) -> Result<Chart> {
    limits::CHART_DEPTH.check(depth, "the nesting of subcharts")?;
    let find =
        |wanted: &str| all.iter().rfind(|(name, _)| name == wanted).map(|(_, content)| content.clone());
    let read = |name: &str| find(name).map(|file| file.read().cloned()).transpose();
    let chart_yaml = read("Chart.yaml")?.ok_or_else(|| format!("{path} has no Chart.yaml"))?;
    let mut chart = Chart {
        metadata: Metadata::parse(&chart_yaml, read("requirements.yaml")?.as_deref(), &path)?,
        values: values::parse(
            &read("values.yaml")?.unwrap_or_default(),
            &format!("{path}/values.yaml"),
            helm,
        )?,
        schema: find("values.schema.json"),
        lock: find("Chart.lock").or_else(|| find("requirements.lock")),
        helm,
        templates: Vec::new(),
        files: Vec::new(),
        subcharts: Vec::new(),
        path,
    };
    let mut nested = BTreeMap::<String, Files>::new();
    for (name, content) in all {
        match name.as_str() {
            "Chart.yaml" | "Chart.lock" | "values.yaml" | "values.schema.json" => {}
            "requirements.yaml" | "requirements.lock" if chart.metadata.api_version != "v1" => {}
            _ if name.starts_with("templates/") => chart.templates.push((name, content)),
            _ if let Some(inside) = name.strip_prefix("charts/").filter(|_| !name.ends_with(".prov")) => {
                let (folder, rest) = inside.split_once('/').unwrap_or((inside, ""));
                nested.entry(folder.to_owned()).or_default().push((rest.to_owned(), content));
            }
            _ => chart.files.push((name, content)),
        }
    }
    for (name, mut files) in nested.into_iter().filter(|(name, _)| !name.starts_with(['_', '.'])) {
        let path = format!("{}/charts/{name}", chart.path);
        if name.ends_with(".tgz") {
            files = unpacker.archive(&path, &files[0].1.read()?[..])?;
        }
        chart.subcharts.push(assemble(path, files, unpacker, depth + 1, helm)?);
    }
    Ok(chart)
}

impl Chart {
    pub fn is_library(&self) -> bool {
        self.metadata.chart_type == "library"
    }

    /// A file of values that lies in the chart.
    pub fn values_in(&self, name: &str, parse: &mut values::ParseValues<'_>) -> Result<Option<Map>> {
        let name = crate::gotemplate::functions::clean_path(name);
        if name == "values.yaml" {
            return Ok(Some(super::copy_values(&self.values)));
        }
        let file = self.files.iter().find(|(known, _)| *known == name);
        file.map(|(_, content)| parse(content.read()?, &format!("{}/{name}", self.path))).transpose()
    }

    /// About the memory that a copy takes, with the templates and the `.Files` that are made of it.
    pub fn weight(&self) -> usize {
        let files = self
            .templates
            .iter()
            .chain(&self.files)
            .map(|(name, _)| 256 + 3 * (self.path.len() + name.len()));
        files.chain(self.subcharts.iter().map(Chart::weight)).sum::<usize>() + self.metadata.weight
    }

    /// Itself and all charts below it.
    pub fn walk(&self) -> Vec<&Chart> {
        std::iter::once(self).chain(self.subcharts.iter().flat_map(Chart::walk)).collect()
    }

    pub fn definitions(&self) -> Vec<Definition> {
        let is_manifest = |name: &str| {
            [".yaml", ".yml", ".json"].iter().any(|ending| name.to_lowercase().ends_with(ending))
        };
        let own = self.files.iter().filter(|(name, _)| name.starts_with("crds/") && is_manifest(name));
        let own = own.map(|(name, content)| Definition {
            name: name.clone(),
            path: format!("{}/{name}", self.path),
            content: content.clone(),
        });
        let nested = self
            .subcharts
            .iter()
            .flat_map(Chart::definitions)
            .map(|file| Definition { name: format!("charts/{}", file.name), ..file });
        own.chain(nested)
            .map(|file| Definition { name: format!("{}/{}", self.metadata.name, file.name), ..file })
            .collect()
    }
}

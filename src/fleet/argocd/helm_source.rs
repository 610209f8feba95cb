//! The `helm` block of an Application's source.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::variables::{self, Variables};
use crate::error::{Error, Result};
use crate::fleet::pattern::{fixed_start, is_glob, matches_by_folder};
use crate::fleet::tree::Tree;
use crate::manifest::Fields;
use crate::paths::clean;
use crate::secrets::sops;
use crate::settings::{Draft, Merge, Overrides};
use crate::source::{Helm, Layer, SetFlag};

pub struct HelmSource<'a> {
    /// Where a file is, by the path that the Application gives. `None` is within a chart that is not on this machine.
    pub locate: &'a dyn Fn(&str) -> Result<Option<PathBuf>>,
    /// Argo CD's build environment.
    pub variable: &'a Variables<'a>,
    pub tree: &'a Tree,
}

impl HelmSource<'_> {
    pub fn options(&self, block: &Json) -> Result<Draft> {
        let text = |key: &str| Some(block[key].scalar()).filter(|text| !text.is_empty());
        let switch = |key: &str| (!block[key].is_null()).then(|| block[key].scalar() == "true");
        let overrides = Overrides {
            name: text("releaseName"),
            namespace: text("namespace"),
            kube_version: text("kubeVersion"),
            api_versions: block["apiVersions"].items().iter().map(Fields::scalar).collect(),
            helm_version: text("version")
                .and_then(|version| Helm::try_from(version.trim_start_matches('v').parse::<u8>().ok()?).ok()),
            skip_crds: switch("skipCrds"),
            skip_tests: switch("skipTests"),
            skip_schema_validation: switch("skipSchemaValidation"),
            pass_credentials: switch("passCredentials"),
            ..Overrides::default()
        };
        let presence = if switch("ignoreMissingValueFiles") == Some(true) {
            Presence::Optional
        } else {
            Presence::Needed
        };
        let mut layers = self.value_files(block["valueFiles"].items(), presence)?;
        // Argo CD takes `valuesObject` in place of `values`.
        layers.extend(
            ["valuesObject", "values"]
                .into_iter()
                .find_map(|key| Some(Layer::Text { name: key.to_owned(), yaml: text(key)? })),
        );
        let set = |flag, name: &Json, value: &str| Layer::Set {
            flag,
            assignments: format!("{}={}", name.text(), escape_commas(value)),
            folder: PathBuf::new(),
        };
        let mut own = serde_json::Map::new();
        for flag in [SetFlag::Typed, SetFlag::Text] {
            for parameter in block["parameters"]
                .items()
                .iter()
                .filter(|parameter| (parameter["forceString"] == true) == (flag == SetFlag::Text))
            {
                let value = variables::fill(&parameter["value"].scalar(), self.variable)?;
                match parameter["name"].text().strip_prefix("trueup.") {
                    Some(name) => drop(own.insert(name.to_owned(), value.into())),
                    None => layers.push(set(flag, &parameter["name"], &value)),
                }
            }
        }
        for parameter in block["fileParameters"].items() {
            let file = self
                .file(parameter["path"].text())?
                .ok_or("a file parameter is within a remote chart, which trueup does not read")?;
            layers.push(set(SetFlag::File, &parameter["name"], &file.to_string_lossy()));
        }
        Ok(Draft { overrides: super::own_options(own)?.over(overrides), layers, ..Draft::default() })
    }

    /// A leading `$name/` refers to another source, and is no variable.
    fn file(&self, given: &str) -> Result<Option<PathBuf>> {
        let is_reference =
            given.starts_with('$') && !given.starts_with("$ARGOCD_") && !given.starts_with("${");
        let (head, rest) = given.split_at(given.find('/').filter(|_| is_reference).unwrap_or(0));
        let path = format!("{head}{}", variables::fill(rest, self.variable)?);
        if crate::fetch::is_url(&path) { Ok(Some(path.into())) } else { (self.locate)(&path) }
    }

    /// Each file counts once. One that is named takes its own place, and not the one that a glob would give it.
    fn value_files(&self, names: &[Json], presence: Presence) -> Result<Vec<Layer>> {
        let names = Vec::from_iter(names.iter().map(|name| sops::without_scheme(name.text())));
        let paths = names.iter().map(|name| self.file(name)).collect::<Result<Vec<_>>>()?;
        let (mut layers, is_optional) = (Vec::new(), presence == Presence::Optional);
        for (name, path) in names.iter().zip(&paths) {
            let found = match path {
                None if is_glob(name) => {
                    return Err(format!(
                        "{name} is a glob within a remote chart, which trueup does not expand"
                    )
                    .into());
                }
                None => vec![Layer::InChart { name: variables::fill(name, self.variable)?, is_optional }],
                Some(url) if crate::fetch::is_url(name) => vec![Layer::File(url.clone())],
                Some(pattern) if is_glob(name) => {
                    let files = self.matching(pattern);
                    if files.is_empty() && !is_optional {
                        return Err(Error::new(format!("no file of values matches {name}")));
                    }
                    let is_named = |file: &PathBuf| paths.iter().flatten().any(|path| clean(path) == *file);
                    files.into_iter().filter(|file| !is_named(file)).map(Layer::File).collect()
                }
                Some(file) if is_optional && !self.tree.exists(file) => Vec::new(),
                Some(file) => vec![Layer::File(file.clone())],
            };
            for layer in found {
                if !layers.contains(&layer) {
                    layers.push(layer);
                }
            }
        }
        Ok(layers)
    }

    /// A folder's own files come before those of the folders in it.
    fn matching(&self, pattern: &Path) -> Vec<PathBuf> {
        let pattern = clean(pattern).to_string_lossy().replace('\\', "/");
        let (start, rest) = pattern.split_at(fixed_start(&pattern).len());
        let mut files = self.tree.files(Path::new(start));
        let name_of =
            |file: &Path| file.strip_prefix(start).unwrap_or(file).to_string_lossy().replace('\\', "/");
        files.retain(|file| matches_by_folder(rest, &name_of(file)));
        files.sort_by(|a, b| a.parent().cmp(&b.parent()));
        files
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Needed,
    Optional,
}

/// A value stays one value, unless it is written as a list.
fn escape_commas(value: &str) -> String {
    if value.starts_with('{') && value.ends_with('}') {
        value.to_owned()
    } else {
        value.replace("\\,", ",").replace(',', "\\,")
    }
}

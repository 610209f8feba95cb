//! `Chart.yaml` and `requirements.yaml`.

use serde_json::Value as Json;

use crate::error::{Error, Result, line_at};
use crate::manifest::Fields;
use crate::semver::Version;
use crate::source::text::decode;
use crate::yaml::{self, Node};

#[derive(Clone, Default)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    pub api_version: String,
    pub kube_version: String,
    pub chart_type: String,
    /// `None` is not the same as empty: without the key, Helm leaves the subcharts' own conditions unread.
    pub dependencies: Option<Vec<Dependency>>,
    /// The whole file, for the fields that only templates read.
    pub fields: Json,
    /// About the memory that it takes.
    pub weight: usize,
}

#[derive(Clone, Default)]
pub struct Dependency {
    pub name: String,
    pub version: String,
    pub repository: String,
    pub condition: String,
    pub tags: Vec<String>,
    pub alias: String,
    /// Pairs of a path in the subchart's values and a path in its parent's.
    pub imports: Vec<(String, String)>,
}

/// A field that Helm holds as a string. A number becomes one with single precision, so `1.10` is `1.1`.
pub fn string(value: &Json) -> String {
    match value.as_f64() {
        Some(number) if value.is_f64() => {
            yaml::format_float((number as f32).to_string().parse().unwrap_or(number), 6)
        }
        _ => value.scalar(),
    }
}

/// The same, on one line and without control characters.
pub fn line(value: &Json) -> String {
    let text = string(value);
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        text
    } else {
        text.replace(char::is_whitespace, " ").replace(char::is_control, "")
    }
}

const STRINGS: [&str; 11] = [
    "name",
    "home",
    "version",
    "description",
    "icon",
    "apiVersion",
    "condition",
    "tags",
    "appVersion",
    "kubeVersion",
    "type",
];

/// A file's fields, checked for their types.
fn read(text: &str, file: &str) -> Result<(Json, impl Fn(&str, String) -> Error)> {
    let root = yaml::read_first(text)
        .map_err(|error| Error::new(format!("invalid YAML: {}", error.message)).at(file, error.line))?;
    let fields = root.clone().into_json();
    let is_map = matches!(root, Node::Map(_) | Node::Null);
    let fault = move |key: &str, message: String| {
        Error::new(message).at(file, line_at(text.as_bytes(), root.offset_of([key]).unwrap_or(0)))
    };
    if !is_map {
        return Err(fault("", "expected a map of keys to values".to_owned()));
    }
    for (key, value) in fields.entries().filter(|(_, value)| !value.is_null()) {
        let (fits, expected) = match key.as_str() {
            "sources" | "keywords" => (value.is_array(), "a list"),
            "maintainers" | "dependencies" => {
                (value.is_array() && value.items().iter().all(Json::is_object), "a list of maps")
            }
            "annotations" => (
                value.is_object() && value.entries().all(|(_, text)| !text.is_object() && !text.is_array()),
                "a map of strings",
            ),
            "deprecated" => (value.is_boolean(), "true or false"),
            key if STRINGS.contains(&key) => (!value.is_array() && !value.is_object(), "a string"),
            _ => continue,
        };
        if !fits {
            return Err(fault(key, format!("`{key}` must be {expected}")));
        }
    }
    Ok((fields, fault))
}

impl Metadata {
    pub fn parse(chart_yaml: &[u8], requirements: Option<&[u8]>, folder: &str) -> Result<Self> {
        let (file, requirements_file) =
            (format!("{folder}/Chart.yaml"), format!("{folder}/requirements.yaml"));
        let text = decode(chart_yaml, &file)?;
        let (fields, fault) = read(&text, &file)?;
        let required = match requirements {
            Some(bytes) => Some(read(&decode(bytes, &requirements_file)?, &requirements_file)?.0),
            None => None,
        };
        let declared = required
            .as_ref()
            .and_then(|fields| fields.get("dependencies"))
            .unwrap_or(&fields["dependencies"]);
        let metadata = Self {
            name: line(&fields["name"]),
            version: string(&fields["version"]),
            api_version: Some(string(&fields["apiVersion"]))
                .filter(|given| !given.is_empty())
                .unwrap_or_else(|| "v1".to_owned()),
            kube_version: line(&fields["kubeVersion"]),
            chart_type: string(&fields["type"]),
            dependencies: declared.as_array().map(|list| list.iter().map(Dependency::from).collect()),
            fields: fields.clone(),
            weight: 32 * (chart_yaml.len() + requirements.map_or(0, <[u8]>::len)),
        };
        match metadata.fault() {
            Some((key, message)) => Err(fault(key, message)),
            None => Ok(metadata),
        }
    }

    fn fault(&self) -> Option<(&'static str, String)> {
        let dependencies = self.dependencies.as_deref().unwrap_or_default();
        let is_odd = |alias: &str| {
            alias.contains(|character: char| !character.is_ascii_alphanumeric() && !"-_".contains(character))
        };
        let mut seen = std::collections::BTreeSet::new();
        Some(if matches!(self.name.as_str(), "" | "." | "..") || self.name.contains('/') {
            ("name", "a chart needs a `name`, without slashes".to_owned())
        } else if self.version.parse::<Version>().is_err() {
            ("version", "a chart needs a `version` such as 1.2.3".to_owned())
        } else if !matches!(self.api_version.as_str(), "v1" | "v2") {
            ("apiVersion", "`apiVersion` must be v1 or v2".to_owned())
        } else if !matches!(self.chart_type.as_str(), "" | "application" | "library") {
            ("type", "`type` must be application or library".to_owned())
        } else if let Some(odd) = dependencies.iter().find(|dependency| is_odd(&dependency.alias)) {
            ("dependencies", format!("the alias of {} may hold only letters, digits, `-` and `_`", odd.name))
        } else {
            let twice = dependencies.iter().find(|dependency| !seen.insert(dependency.key()))?;
            ("dependencies", format!("more than one dependency is called {}", twice.key()))
        })
    }
}

impl Dependency {
    /// The name under which its values stand.
    pub fn key(&self) -> &str {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }
}

impl From<&Json> for Dependency {
    fn from(fields: &Json) -> Self {
        let import = |entry: &Json| match entry.as_str() {
            Some(export) => (format!("exports.{export}"), ".".to_owned()),
            None => (entry["child"].scalar(), entry["parent"].scalar()),
        };
        Self {
            name: line(&fields["name"]),
            version: line(&fields["version"]),
            repository: line(&fields["repository"]),
            condition: line(&fields["condition"]),
            tags: fields["tags"].items().iter().map(line).collect(),
            alias: string(&fields["alias"]),
            imports: fields["import-values"].items().iter().map(import).collect(),
        }
    }
}

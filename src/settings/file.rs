//! `trueup.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value as Json;

use super::{Draft, Overrides};
use crate::error::{Error, Result, line_at, suggest};
use crate::source::text;
use crate::{rules, yaml};

pub const FILE_NAME: &str = "trueup.yaml";

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "trueup.yaml")]
struct File {
    /// The version of this format, which is 1.
    version: Option<u32>,
    /// What holds for every release that does not say otherwise.
    defaults: Overrides,
    releases: Vec<Overrides>,
    /// The folder of each Git repository that Applications and HelmReleases refer to, by its URL.
    repositories: BTreeMap<String, PathBuf>,
}

#[derive(Default)]
pub struct Settings {
    pub defaults: Draft,
    pub releases: Vec<Draft>,
    pub repositories: BTreeMap<String, PathBuf>,
    /// Where its paths start.
    pub folder: PathBuf,
    /// The path of the settings file, or an empty one where there is none.
    pub file: PathBuf,
    /// Whether the file is the one that the current folder happens to have, so that another revision may have one too.
    pub is_looked_for: bool,
    /// Each release as it is written, and what holds for them all, to tell which of them a change touches.
    pub written: Vec<Written>,
    pub shared: Json,
}

pub struct Written {
    pub text: Json,
    pub line: usize,
}

impl Settings {
    pub fn schema() -> String {
        let generator = schemars::generate::SchemaSettings::draft07().into_generator();
        format!("{:#}\n", generator.into_root_schema_for::<File>().as_value())
    }

    pub fn empty_in(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&text::decode(&text::read_bytes(path)?, &text::display(path))?, path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let name = text::display(path);
        let tree = yaml::read_first(text)
            .map_err(|error| Error::new(format!("invalid YAML: {}", error.message)).at(&name, error.line))?;
        let line_of = |steps: &[&str]| line_at(text.as_bytes(), tree.offset_of(steps).unwrap_or_default());
        let fault = |message: String, steps: &[&str]| Error::new(message).at(&name, line_of(steps));
        if tree.child("version").is_some_and(|version| *version != yaml::Node::Int(1)) {
            return Err(fault("this trueup reads only `version: 1`".to_owned(), &["version"]));
        }
        let file = if tree == yaml::Node::Null { File::default() } else { deserialize(text, &name)? };
        let folder = path.parent().unwrap_or(path).to_owned();
        let draft = |mut overrides: Overrides, steps: &[&str], check: Check| {
            check(&overrides).map_err(|(message, field)| fault(message, &[steps, &[field]].concat()))?;
            // Values are read as Helm reads them.
            let values = steps.iter().chain(&["valuesObject"]).try_fold(&tree, |node, step| node.child(step));
            overrides.values_object = values.cloned().map(yaml::Node::into_json);
            let mut draft = Draft::new(overrides, &folder);
            for patch in &mut draft.patches {
                patch.overlay.file.clone_from(&name);
                patch.overlay.line = line_of(&[steps, &["patches"]].concat());
            }
            Ok::<_, Error>(draft)
        };
        let mut releases = Vec::new();
        for (index, release) in file.releases.into_iter().enumerate() {
            releases.push(draft(release, &["releases", &index.to_string()], check_release)?);
        }
        let mut defaults = draft(file.defaults, &["defaults"], check_defaults)?;
        // A shared patch is for the releases that have its target.
        for patch in &mut defaults.patches {
            patch.unmatched = crate::manifest::Unmatched::Ignored;
        }
        let shared =
            ["defaults", "repositories"].map(|key| tree.child(key).cloned().map(yaml::Node::into_json));
        Ok(Self {
            written: written(&tree, releases.len(), text),
            shared: shared.into(),
            file: path.to_owned(),
            is_looked_for: false,
            repositories: file.repositories,
            defaults,
            releases,
            folder,
        })
    }
}

fn written(tree: &yaml::Node<'_>, count: usize, text: &str) -> Vec<Written> {
    let ends = Vec::from_iter(memchr::memchr_iter(b'\n', text.as_bytes()));
    let entry = |index: usize| {
        let step = index.to_string();
        let node = tree.child("releases").and_then(|releases| releases.child(&step));
        let start = tree.offset_of(["releases", &step]).unwrap_or_default();
        Written {
            text: node.cloned().map(yaml::Node::into_json).unwrap_or_default(),
            line: ends.partition_point(|end| *end < start) + 1,
        }
    };
    (0..count).map(entry).collect()
}

fn deserialize(text: &str, name: &str) -> Result<File> {
    serde_saphyr::from_str(text).map_err(|error| {
        // The snippet could show a password among the values.
        let error = error.without_snippet();
        let message = match error {
            serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
                format!("unknown key {field:?}{}", suggest(field, expected.iter().copied()))
            }
            other => other.to_string().split(" at line ").next().unwrap_or_default().to_owned(),
        };
        Error::new(message).at(name, error.location().map_or(1, |location| location.line() as usize))
    })
}

/// What is wrong, and at which key.
type Mistake = (String, &'static str);
type Check = fn(&Overrides) -> Result<(), Mistake>;

fn check_release(release: &Overrides) -> Result<(), Mistake> {
    check_rules(release)?;
    let sources = [&release.source, &release.application, &release.helm_release, &release.flux];
    if sources.into_iter().flatten().count() != 1 {
        return Err((
            "a release needs exactly one of source, application, helmRelease and flux".to_owned(),
            "",
        ));
    }
    Ok(())
}

fn check_defaults(defaults: &Overrides) -> Result<(), Mistake> {
    check_rules(defaults)?;
    if defaults.names_release() || defaults.id.is_some() || defaults.name.is_some() {
        return Err(("the defaults cannot name a release".to_owned(), ""));
    }
    Ok(())
}

fn check_rules(overrides: &Overrides) -> Result<(), Mistake> {
    for id in overrides.rules.keys() {
        rules::find(id).map_err(|message| (message, "rules"))?;
    }
    for exception in &overrides.ignore {
        rules::find(&exception.rule).map_err(|message| (message, "ignore"))?;
        if exception.reason.trim().is_empty() {
            return Err(("an ignored finding needs a reason".to_owned(), "ignore"));
        }
    }
    Ok(())
}

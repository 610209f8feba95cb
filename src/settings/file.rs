//! `trueup.yaml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Options;
use crate::error::{Error, Result, line_at, suggest};
use crate::fleet::repository::Repository;
use crate::fleet::{argocd, flux};
use crate::source::text;
use crate::{rules, yaml};

pub const FILE_NAME: &str = "trueup.yaml";

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "trueup.yaml")]
pub struct Settings {
    /// The version of this format, which is 1.
    version: Option<u32>,
    /// What holds for every release that does not say otherwise.
    defaults: Options,
    releases: Vec<Options>,
    /// The folder of each Git repository that Applications and HelmReleases refer to, by its URL.
    repositories: BTreeMap<String, PathBuf>,
    #[serde(skip)]
    folder: PathBuf,
}

impl Settings {
    pub fn schema() -> String {
        let generator = schemars::generate::SchemaSettings::draft07().into_generator();
        format!("{:#}\n", generator.into_root_schema_for::<Self>().as_value())
    }

    pub fn empty_in(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let (name, bytes) = (text::display(path), text::read_bytes(path)?);
        let text = text::as_text(&bytes, &name)?;
        let tree = yaml::read_first(text)
            .map_err(|error| Error::new(format!("invalid YAML: {}", error.message)).at(&name, error.line))?;
        let fault = |message: String, steps: &[&str]| {
            Error::new(message).at(&name, line_at(text.as_bytes(), tree.offset_of(steps).unwrap_or_default()))
        };
        if tree.child("version").is_some_and(|version| *version != yaml::Node::Int(1)) {
            return Err(fault("this trueup reads only `version: 1`".to_owned(), &["version"]));
        }
        let mut settings = if tree == yaml::Node::Null { Self::default() } else { parse(text, &name)? };
        settings.folder = path.parent().unwrap_or(path).to_owned();
        let numbers: Vec<String> = (0..settings.releases.len()).map(|index| index.to_string()).collect();
        let listed = settings
            .releases
            .iter_mut()
            .zip(&numbers)
            .map(|(release, number)| (release, vec!["releases", number]));
        for (options, steps) in listed.chain([(&mut settings.defaults, vec!["defaults"])]) {
            check(options, steps.len() > 1)
                .map_err(|(message, field)| fault(message, &[&steps[..], &[field]].concat()))?;
            // Values are read as Helm reads them.
            let values = steps.iter().chain(&["valuesObject"]).try_fold(&tree, |node, step| node.child(step));
            options.values_object = values.cloned().map(yaml::Node::into_json);
            *options = std::mem::take(options).settle(&settings.folder);
        }
        // A shared patch is for the releases that have its target.
        settings.defaults.resolved.patches.iter_mut().for_each(|patch| patch.must_match = None);
        Ok(settings)
    }

    /// The releases that the flags name, or else those of the settings. `notes` hears of what was passed over.
    pub fn releases(&self, flags: &Options, notes: &mut Vec<String>) -> Result<Vec<Options>> {
        let repository = std::cell::LazyCell::new(|| Repository::around(&self.folder, &self.repositories));
        let mut found = Vec::new();
        for entry in if flags.names_release() { std::slice::from_ref(flags) } else { &self.releases } {
            let described = match (&entry.application, &entry.helm_release) {
                (Some(path), _) => argocd::releases(path, &repository, notes),
                (_, Some(path)) => flux::releases(path, &repository, entry.namespace.as_deref()),
                _ => Ok(vec![Options::default()]),
            };
            let described = described.unwrap_or_else(|error| {
                let path = entry.application.as_ref().or(entry.helm_release.as_ref());
                vec![Options::failed(Options { source: path.cloned(), ..Options::default() }.id(), error)]
            });
            let is_one_of_many = described.len() > 1;
            for described in described {
                let id = entry
                    .id
                    .as_ref()
                    .filter(|_| is_one_of_many)
                    .map(|prefix| format!("{prefix}-{}", described.id()));
                let mut release = entry.clone().over(described).over(self.defaults.clone());
                release.id = id.or(release.id);
                release.resolved.is_listed = is_one_of_many || !flags.names_release();
                found.push(if flags.names_release() { release } else { flags.clone().over(release) });
            }
        }
        let mut ids = BTreeSet::new();
        for id in found.iter().filter(|release| release.resolved.is_listed).map(Options::id) {
            if id.is_empty()
                || id.starts_with('.')
                || !id.chars().all(|mark| mark.is_ascii_alphanumeric() || "._-".contains(mark))
            {
                return Err(Error::new(format!(
                    "{id:?} cannot name a folder; give that release an `id` of letters, digits, `.`, `_` and `-`"
                )));
            }
            if !ids.insert(id.to_lowercase()) {
                return Err(Error::new(format!("two releases are called {id}; give one an `id`")));
            }
        }
        Ok(found)
    }

    pub fn has_releases(&self) -> bool {
        !self.releases.is_empty()
    }
}

impl Options {
    pub fn failed(id: String, error: Error) -> Self {
        let mut failed = Self { id: Some(id), ..Self::default() };
        failed.resolved.fault = Some(error);
        failed
    }
}

fn parse(text: &str, name: &str) -> Result<Settings> {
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
fn check(options: &Options, is_release: bool) -> Result<(), (String, &'static str)> {
    options
        .rules
        .keys()
        .try_for_each(|id| rules::find(id).map(drop))
        .map_err(|message| (message, "rules"))?;
    for exception in &options.ignore {
        rules::find(&exception.rule).map_err(|message| (message, "ignore"))?;
        if exception.reason.trim().is_empty() {
            return Err(("an ignored finding needs a reason".to_owned(), "ignore"));
        }
    }
    let sources =
        [&options.source, &options.application, &options.helm_release].into_iter().flatten().count();
    match is_release {
        true if sources != 1 => {
            Err(("a release needs exactly one of source, application and helmRelease".to_owned(), ""))
        }
        false if sources > 0 || options.id.is_some() || options.name.is_some() => {
            Err(("the defaults cannot name a release".to_owned(), ""))
        }
        _ => Ok(()),
    }
}

//! `helmCharts`: which chart is meant, and with which values. The build's host renders it.

use std::path::PathBuf;

use serde_json::Value as Json;

use super::build::Build;
use super::folder::{Folder, Found};
use super::given::{Fields, Spot, Spotted};
use super::merge::{Kept, Merger};
use super::node::Node;
use super::resource::Resource;
use super::{parse, print};
use crate::error::{Error, Result};
use crate::manifest::{Fields as _, Object};
use crate::yaml;

#[derive(Clone)]
pub enum ChartSource {
    Folder(PathBuf),
    Repository { url: String, name: String, version: String },
}

/// The arguments of `helm template`.
#[derive(Clone, Default)]
pub struct Template {
    /// Empty where Helm is to choose it.
    pub release_name: String,
    pub name_template: String,
    pub namespace: String,
    /// The name and the text of each file of values.
    pub values: Vec<(String, String)>,
    pub kube_version: String,
    pub api_versions: Vec<String>,
    pub include_crds: bool,
    pub skip_hooks: bool,
    pub skip_tests: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Winner {
    Inline,
    File,
    /// The file is not read at all.
    InlineAlone,
}

pub struct HelmChart {
    name: String,
    version: String,
    repository: String,
    takes_prereleases: bool,
    home: String,
    values_file: Spotted,
    inline: Json,
    winner: Winner,
    more_files: Vec<Spotted>,
    template: Template,
    pub spot: Spot,
}

/// The charts of a kustomization, in either spelling.
pub fn read_all(fields: &Fields<'_, '_>) -> Result<Vec<HelmChart>> {
    let home = fields.nested("helmGlobals", |it| it.text("configHome").and(it.text("chartHome")))?;
    let old = fields.each("helmChartInflationGenerator", HelmChart::read_old)?;
    let home = home
        .or_else(|| Some(old.iter().rfind(|chart| !chart.home.is_empty())?.home.clone()))
        .unwrap_or_default();
    let charts = fields.each("helmCharts", HelmChart::read)?.into_iter().chain(old);
    Ok(charts.map(|chart| HelmChart { home: home.clone(), ..chart }).collect())
}

impl HelmChart {
    fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        // Kustomize accepts this field, and it changes no object.
        fields.flag("debug")?;
        Ok(Self {
            takes_prereleases: fields.flag("devel")?,
            more_files: fields.spotted_texts("additionalValuesFiles")?,
            template: Template {
                release_name: fields.text("releaseName")?,
                name_template: fields.text("nameTemplate")?,
                namespace: fields.text("namespace")?,
                values: Vec::new(),
                kube_version: fields.text("kubeVersion")?,
                api_versions: fields.texts("apiVersions")?,
                include_crds: fields.flag("includeCRDs")?,
                skip_hooks: fields.flag("skipHooks")?,
                skip_tests: fields.flag("skipTests")?,
            },
            ..Self::read_shared(fields, ["name", "version", "repo", "valuesFile", "valuesInline"])?
        })
    }

    /// An entry of `generators`.
    pub fn read_configured(fields: &Fields<'_, '_>) -> Result<Self> {
        Ok(Self { home: fields.text("chartHome")?, ..Self::read(fields)? })
    }

    fn read_old(fields: &Fields<'_, '_>) -> Result<Self> {
        // Kustomize still accepts these, and does nothing with them.
        fields.texts("extraArgs")?;
        for name in ["chartRepoName", "helmBin", "helmHome", "releaseNamespace"] {
            fields.text(name)?;
        }
        Ok(Self {
            home: fields.text("chartHome")?,
            template: Template { release_name: fields.text("releaseName")?, ..Template::default() },
            ..Self::read_shared(
                fields,
                ["chartName", "chartVersion", "chartRepoUrl", "values", "valuesLocal"],
            )?
        })
    }

    fn read_shared(
        fields: &Fields<'_, '_>,
        [name, version, repository, file, inline]: [&'static str; 5],
    ) -> Result<Self> {
        Ok(Self {
            name: fields.text(name)?,
            version: fields.text(version)?,
            repository: fields.text(repository)?,
            takes_prereleases: false,
            home: String::new(),
            values_file: fields.get(file).spotted()?,
            inline: fields.get(inline).map()?.clone(),
            winner: match fields.text("valuesMerge")?.as_str() {
                "" | "override" => Winner::Inline,
                "merge" => Winner::File,
                "replace" => Winner::InlineAlone,
                _ => return Err(fields.get("valuesMerge").must_be("override, merge or replace")),
            },
            more_files: Vec::new(),
            template: Template::default(),
            spot: fields.spot(),
        })
    }

    /// Where Kustomize keeps the chart, or would download it to.
    fn path(&self) -> String {
        let home = if self.home.is_empty() { "charts" } else { &self.home };
        match self.version.is_empty() || self.repository.is_empty() {
            true => format!("{home}/{}", self.name),
            false => format!("{home}/{0}-{1}/{0}", self.name, self.version),
        }
    }

    fn source(&self, folder: &Folder<'_>, build: &Build<'_>) -> Result<ChartSource> {
        if self.name.is_empty() {
            return Err("this chart needs a `name`".into());
        }
        match folder.find(&self.path(), build) {
            Some(Found::Folder(real)) => Ok(ChartSource::Folder(folder.path_for_chart(&self.path(), real))),
            _ if self.repository.is_empty() => Err(Error::new(format!(
                "there is no chart at {}, and no `repo` to fetch it from",
                folder.shown(&self.path())
            ))),
            _ => {
                let version = if self.version.is_empty() && self.takes_prereleases {
                    ">0.0.0-0"
                } else {
                    &self.version
                };
                Ok(ChartSource::Repository {
                    url: self.repository.clone(),
                    name: self.name.clone(),
                    version: version.to_owned(),
                })
            }
        }
    }

    /// Kustomize always gives Helm one file of values, which is the chart's own unless another is named.
    fn first_values(
        &self,
        source: &ChartSource,
        folder: &Folder<'_>,
        build: &mut Build<'_>,
    ) -> Result<(String, String)> {
        let has_inline = self.inline.entries().next().is_some();
        let inline_name = || self.spot.place_of("").0.to_string();
        if has_inline && self.winner == Winner::InlineAlone {
            return Ok((inline_name(), yaml::write_json(&self.inline)));
        }
        let is_charts_own = self.values_file.text.is_empty();
        let file = match source {
            _ if !is_charts_own => folder.load(&self.values_file, build)?,
            ChartSource::Folder(_) => folder
                .load(&Spotted { text: self.path() + "/values.yaml", spot: self.spot.clone() }, build)?,
            ChartSource::Repository { .. } => {
                let bytes = build.host()?.default_values(source)?;
                super::folder::File { name: format!("{}/values.yaml", self.name), bytes }
            }
        };
        if !has_inline && !is_charts_own {
            return Ok((file.name.clone(), file.text()?.to_owned()));
        }
        let defaults = if is_charts_own { file.json()?.0 } else { Json::Null };
        let mut values = defaults.clone();
        if has_inline {
            let (text, origin) = file.yaml()?;
            let mut sides = [parse::tree(&text, &origin)?, Node::from(&self.inline)];
            sides.iter_mut().for_each(Node::forgive_keys);
            let [weak, strong] = &mut sides;
            let (weak, strong) = if self.winner == Winner::Inline { (weak, strong) } else { (strong, weak) };
            let kept = Merger { schemas: &build.schemas }.merge(Some(weak), Some(strong), None);
            let kept = kept
                .map_err(|why| format!("cannot merge `valuesInline` with {}: the value {why}", file.name))?;
            values = print::json(if kept == Kept::Patch { strong } else { weak }).map_err(String::from)?;
        }
        Ok((inline_name(), yaml::write_json(&beyond(values, &defaults))))
    }

    /// `namespace` is for a chart that names none.
    pub fn generate(
        &self,
        namespace: &str,
        folder: &Folder<'_>,
        build: &mut Build<'_>,
    ) -> Result<Vec<Resource>> {
        let (source, mut template) = (self.source(folder, build)?, self.template.clone());
        if template.namespace.is_empty() {
            template.namespace = namespace.to_owned();
        }
        template.values.push(self.first_values(&source, folder, build)?);
        for path in &self.more_files {
            let file = folder.load(path, build)?;
            template.values.push((file.name.clone(), file.text()?.to_owned()));
        }
        let objects = build.host()?.render(&source, &template)?;
        let resource = |object: &Object| {
            let mut resource = Resource::from_object(object, build.number(object), &build.schemas)?;
            resource.history.is_from_chart = true;
            resource.annotations_mut();
            Ok(resource)
        };
        objects.iter().map(resource).collect()
    }
}

/// Leaves out what only repeats the chart's defaults, so that those do not count as the user's own values.
fn beyond(values: Json, defaults: &Json) -> Json {
    let Json::Object(values) = values else { return values };
    let kept = values.into_iter().filter_map(|(key, value)| match defaults.get(&key) {
        Some(default) if default.is_object() && value.is_object() => {
            Some((key, beyond(value, default))).filter(|(_, rest)| rest.entries().next().is_some())
        }
        Some(default) if *default == value && !value.is_null() => None,
        _ => Some((key, value)),
    });
    kept.collect()
}

//! All that can be said about one release. A flag and a key of the settings are the same field.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::diff::Ignore;
use crate::engine::Target;
use crate::error::{Error, Result};
use crate::fetch::RemoteOptions;
use crate::manifest::{Change, Patch, Selector};
use crate::rules::{Exception, FieldName, Level, OptionalVolumes, Policy, SecretPolicy};
use crate::source::{Cluster, Helm, Layer, Request, SetFlag};

#[derive(Clone, Default, clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Options {
    /// Names its snapshots and its output folder [default: its name]
    #[arg(skip)]
    pub id: Option<String>,
    /// The release's name
    #[arg(skip)]
    pub name: Option<String>,
    /// A chart, a Jinja package or manifests
    #[arg(skip)]
    pub source: Option<PathBuf>,
    /// The release's namespace [default: $HELM_NAMESPACE, or the context's where a cluster is used, or default]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Take the release from the Argo CD Applications in this file or folder
    #[arg(long, value_name = "PATH", conflicts_with_all = ["first", "helm_release"])]
    pub application: Option<PathBuf>,
    /// Take the release from the Flux HelmReleases in this file or folder
    #[arg(long, value_name = "PATH", conflicts_with = "first")]
    pub helm_release: Option<PathBuf>,
    /// A YAML file or URL of values, or - for standard input. Later files win
    #[arg(short = 'f', long, value_name = "FILE", value_delimiter = ',', help_heading = "Values")]
    pub values: Vec<PathBuf>,
    /// Values that win over the files
    #[arg(skip)]
    pub values_object: Option<Json>,
    /// Set values: a.b=1,list[0]=x
    #[arg(long, value_name = "KEY=VALUE", allow_hyphen_values = true, help_heading = "Values")]
    pub set: Vec<String>,
    /// Set values that stay strings
    #[arg(long, value_name = "KEY=VALUE", allow_hyphen_values = true, help_heading = "Values")]
    pub set_string: Vec<String>,
    /// Set values to the content of files
    #[arg(long, value_name = "KEY=FILE", allow_hyphen_values = true, help_heading = "Values")]
    pub set_file: Vec<String>,
    /// Set values from JSON, or merge a whole JSON object
    #[arg(long, value_name = "KEY=JSON", allow_hyphen_values = true, help_heading = "Values")]
    pub set_json: Vec<String>,
    /// Set one value to a string, commas and backslashes included
    #[arg(long, value_name = "KEY=TEXT", allow_hyphen_values = true, help_heading = "Values")]
    pub set_literal: Vec<String>,
    /// The Helm whose results to give [default: 4]
    #[arg(long, env = "TRUEUP_HELM_VERSION", value_name = "MAJOR", help_heading = "Chart")]
    pub helm_version: Option<Helm>,
    /// Take the Kubernetes and API versions from the cluster, or from a file that `trueup capabilities` wrote
    #[arg(long, value_name = "cluster|FILE", help_heading = "Chart")]
    pub capabilities: Option<PathBuf>,
    /// Answer `lookup` from the cluster, or from manifests
    #[arg(long, value_name = "cluster|FILE", help_heading = "Chart")]
    pub lookup: Option<PathBuf>,
    /// The Kubernetes version that the chart sees [default: Helm's]
    #[arg(long, value_name = "VERSION", help_heading = "Chart")]
    pub kube_version: Option<String>,
    /// More API versions for the chart to see
    #[arg(short, long, value_name = "GROUP/VERSION", value_delimiter = ',', help_heading = "Chart")]
    pub api_versions: Vec<String>,
    /// Include the chart's crds/ folder [default for the targets that do so themselves]
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Chart")]
    pub include_crds: Option<bool>,
    /// Leave the crds/ folder out, whatever the target
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Chart")]
    pub skip_crds: Option<bool>,
    /// Leave out all hooks
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Chart")]
    pub no_hooks: Option<bool>,
    /// Leave out test hooks
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Chart")]
    pub skip_tests: Option<bool>,
    /// Set .Release.IsUpgrade instead of .Release.IsInstall
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Chart")]
    pub is_upgrade: Option<bool>,
    /// Do not check the values against values.schema.json
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Chart")]
    pub skip_schema_validation: Option<bool>,
    /// The tool that will apply the manifests [default: kubectl]
    #[arg(long, help_heading = "Safety")]
    pub target: Option<Target>,
    /// Print Secrets whose content is the same on every run. Only for output that never goes to Git
    #[arg(long, num_args = 0, default_missing_value = "true", env = "TRUEUP_RENDER_SENSITIVE", value_parser = clap::builder::BoolishValueParser::new(), help_heading = "Safety")]
    pub render_sensitive: Option<bool>,
    /// Which volumes of withheld Secrets become optional [default: auto]
    #[arg(long, value_name = "WHICH", help_heading = "Safety")]
    pub optional_volumes: Option<OptionalVolumes>,
    /// Print a field that would be refused, as it is no secret
    #[arg(long, value_name = "KIND/NAME:/POINTER", help_heading = "Safety")]
    pub harmless: Vec<FieldName>,
    /// Leave each CRD's conversion out, for the gate Job to write once its backend answers
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Safety")]
    pub defer_conversion: Option<bool>,
    /// Add the bootstrap Job and the gate Job, which run this image of trueup
    #[arg(long, value_name = "IMAGE", env = "TRUEUP_JOB_IMAGE", help_heading = "Safety")]
    pub job_image: Option<String>,
    /// Say that you deliver the withheld Secrets yourself
    #[arg(long, value_name = "HOW", help_heading = "Safety")]
    pub bootstrap: Option<Bootstrap>,
    /// The repository that holds the chart
    #[arg(long, value_name = "URL", help_heading = "Repositories and registries")]
    pub repo: Option<String>,
    /// The chart's version, or a range [default: the latest release]
    #[arg(long, help_heading = "Repositories and registries")]
    pub version: Option<String>,
    /// Fetch missing dependencies that no Chart.lock pins
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Repositories and registries")]
    pub dependency_update: Option<bool>,
    /// Send the login to whichever host a repository's index names
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Repositories and registries")]
    pub pass_credentials: Option<bool>,
    /// Reach a registry without TLS
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Repositories and registries")]
    pub plain_http: Option<bool>,
    /// What to do with particular Secrets
    #[arg(skip)]
    pub secrets: Vec<SecretPolicy>,
    /// JSON patches to apply before the rules
    #[arg(skip)]
    pub patches: Vec<UserPatch>,
    /// The level at which lint reports a rule
    #[arg(skip)]
    pub rules: BTreeMap<String, Level>,
    /// Findings that lint does not report
    #[arg(skip)]
    pub ignore: Vec<Exception>,
    /// What diff leaves out, as Kind/name or Kind/name:/json/pointer
    #[arg(skip)]
    pub ignore_differences: Vec<Ignore>,
    /// Files or folders of CRDs for lint to check custom resources against
    #[arg(skip)]
    pub crds: Vec<PathBuf>,
    /// Also snapshot the chart with each of its ci/*-values.yaml [default: where no values are given]
    #[arg(skip)]
    pub ci_values: Option<bool>,
    #[arg(skip)]
    #[serde(skip)]
    pub resolved: Resolved,
}

/// What was worked out from the options, or from the object that describes the release.
#[derive(Clone, Default)]
pub struct Resolved {
    pub layers: Vec<Layer>,
    pub patches: Vec<Patch>,
    pub drops_defaults: bool,
    pub leaves_dependencies: bool,
    /// It is one of a list, so it gets a folder of its own.
    pub is_listed: bool,
    /// The `spec` of its HelmRelease.
    pub helm_release: Json,
    /// Why it cannot be rendered. That is told in its turn, so that it hides no other release.
    pub fault: Option<Error>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Bootstrap {
    Manual,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserPatch {
    target: Selector,
    #[schemars(with = "Vec<Json>")]
    patch: json_patch::Patch,
}

impl Options {
    /// Lets its paths start at a folder, and lines its values up in Helm's order.
    pub fn settle(mut self, folder: &Path) -> Self {
        let is_path = |path: &&mut PathBuf| !path.to_str().is_some_and(crate::fetch::is_url);
        let files = self
            .values
            .iter_mut()
            .chain(&mut self.crds)
            .chain(&mut self.application)
            .chain(&mut self.helm_release);
        let answers =
            self.capabilities.iter_mut().chain(&mut self.lookup).filter(|path| *path != Path::new("cluster"));
        // REPO/NAME is no path.
        let local = self
            .source
            .iter_mut()
            .filter(|path| self.repo.is_none() && (path.starts_with(".") || folder.join(path).exists()));
        files.chain(answers).chain(local).filter(is_path).for_each(|path| *path = folder.join(&path));
        let layers = &mut self.resolved.layers;
        layers.extend(take(&mut self.values).into_iter().map(Layer::File));
        layers.extend(
            self.values_object
                .take()
                .map(|values| Layer::Text { name: "valuesObject".to_owned(), yaml: values.to_string() }),
        );
        let sets = [
            (SetFlag::Json, &mut self.set_json),
            (SetFlag::Typed, &mut self.set),
            (SetFlag::Text, &mut self.set_string),
            (SetFlag::File, &mut self.set_file),
            (SetFlag::Literal, &mut self.set_literal),
        ];
        for (flag, given) in sets {
            layers.extend(take(given).into_iter().map(|assignments| Layer::Set {
                flag,
                assignments,
                folder: folder.to_owned(),
            }));
        }
        self.resolved.patches.extend(take(&mut self.patches).into_iter().zip(1..).map(|(given, number)| {
            Patch {
                target: given.target,
                change: Change::Operations(given.patch.0),
                must_match: Some(format!("patch number {number}")),
                skips: Vec::new(),
            }
        }));
        self
    }

    /// These options where they say anything, and else the others. Lists add up. Both must be settled.
    pub fn over(self, mut base: Self) -> Self {
        macro_rules! merge {
            ($($single:ident)* ; $($list:ident)*) => {
                $(base.$single = self.$single.or(base.$single);)*
                $(base.$list.extend(self.$list);)*
            };
        }
        merge! {
            id name source namespace helm_version capabilities lookup kube_version include_crds skip_crds
            no_hooks skip_tests is_upgrade skip_schema_validation target render_sensitive optional_volumes
            defer_conversion job_image bootstrap repo version dependency_update pass_credentials plain_http
            ci_values;
            api_versions harmless secrets rules ignore ignore_differences crds
        }
        base.resolved.layers.extend(self.resolved.layers);
        base.resolved.patches.extend(self.resolved.patches);
        base.resolved = Resolved {
            layers: base.resolved.layers,
            patches: base.resolved.patches,
            drops_defaults: self.resolved.drops_defaults || base.resolved.drops_defaults,
            leaves_dependencies: self.resolved.leaves_dependencies || base.resolved.leaves_dependencies,
            is_listed: self.resolved.is_listed || base.resolved.is_listed,
            helm_release: if self.resolved.helm_release.is_null() {
                base.resolved.helm_release
            } else {
                self.resolved.helm_release
            },
            fault: self.resolved.fault.or(base.resolved.fault),
        };
        base
    }

    pub fn names_release(&self) -> bool {
        self.source.is_some() || self.application.is_some() || self.helm_release.is_some()
    }

    pub fn id(&self) -> String {
        let of_source = || {
            Some(std::path::absolute(self.source.as_ref()?).ok()?.file_name()?.to_string_lossy().into_owned())
        };
        self.id.clone().or_else(|| self.name.clone()).or_else(of_source).unwrap_or_default()
    }

    pub fn target(&self) -> Target {
        self.target.unwrap_or_default()
    }

    pub fn job_image(&self) -> Option<&str> {
        self.job_image.as_deref().filter(|image| !image.is_empty())
    }

    /// `home` is the namespace for where none is given.
    pub fn request(&self, home: &str, remote: &RemoteOptions) -> Result<Request> {
        self.resolved.fault.clone().map_or(Ok(()), Err)?;
        let (is_on, mut remote) = (|switch: Option<bool>| switch == Some(true), remote.clone());
        (remote.repo, remote.version) = (self.repo.clone(), self.version.clone());
        [remote.dependency_update, remote.pass_credentials, remote.plain_http] =
            [self.dependency_update, self.pass_credentials, self.plain_http].map(is_on);
        Ok(Request {
            name: self.name.clone().unwrap_or_else(|| "release-name".to_owned()),
            namespace: self.namespace.as_deref().filter(|given| !given.is_empty()).unwrap_or(home).to_owned(),
            source: self.source.clone().unwrap_or_default(),
            values: self.resolved.layers.clone(),
            drops_defaults: self.resolved.drops_defaults,
            patches: self.resolved.patches.clone(),
            leaves_dependencies: self.resolved.leaves_dependencies,
            cluster: Cluster {
                kube_version: self.kube_version.clone(),
                api_versions: self.api_versions.clone(),
                is_complete: false,
            },
            helm: self.helm_version.unwrap_or_default(),
            remote,
            is_upgrade: is_on(self.is_upgrade),
            include_crds: is_on(self.include_crds)
                || (self.target().includes_crds() && !is_on(self.skip_crds)),
            no_hooks: is_on(self.no_hooks),
            skip_tests: is_on(self.skip_tests),
            skip_schema_validation: is_on(self.skip_schema_validation),
            is_last: !self.resolved.is_listed,
        })
    }

    pub fn policy(&self) -> Policy {
        Policy {
            render_sensitive: self.render_sensitive == Some(true),
            optional_volumes: self.optional_volumes.unwrap_or_default(),
            harmless: self.harmless.clone(),
            ignores_hooks: self.target().ignores_hooks(),
            defer_conversion: self.defer_conversion == Some(true),
            prints_recipe: self.job_image().is_some(),
            secrets: self.secrets.clone(),
            ..Policy::default()
        }
    }
}

//! All that can be said about one release. Each field is a key of the settings, and most are flags too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::merge::mergeable;
use crate::diff::Ignore;
use crate::engine::{JobSettings, Target};
use crate::kustomize::Restrictor;
use crate::manifest::Selector;
use crate::rules::{Exception, FieldName, Level, OptionalVolumes};
use crate::secrets::delivery::SecretPolicy;
use crate::secrets::names::{KeyName, SecretValue};
use crate::secrets::seal::Method;
use crate::source::Helm;

mergeable! {
#[derive(Clone, Default, clap::Args, Deserialize, JsonSchema)]
#[group(skip)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Overrides {
    /// Names its snapshots and its output folder [default: its name]
    #[arg(skip)]
    pub id: Option<String>,
    /// The release's name
    #[arg(skip)]
    pub name: Option<String>,
    /// A chart, a Jinja package or manifests
    #[arg(skip)]
    pub source: Option<PathBuf>,
    /// Put the release into this namespace [default: $HELM_NAMESPACE, the context's if a cluster is used, or default]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The kubeconfig's context of its cluster. A command for another cluster is refused
    #[arg(skip)]
    pub context: Option<String>,
    /// Take the releases from the Argo CD Applications and ApplicationSets in this file or folder
    #[arg(long, value_name = "PATH", conflicts_with_all = ["first", "helm_release", "flux"])]
    pub application: Option<PathBuf>,
    /// Take the release from the Flux HelmReleases in this file or folder
    #[arg(long, value_name = "PATH", conflicts_with_all = ["first", "flux"])]
    pub helm_release: Option<PathBuf>,
    /// Take the releases from the cluster that Flux starts in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "first")]
    pub flux: Option<PathBuf>,
    /// Set a variable of Flux or Argo CD whose value is not in Git
    #[arg(long, value_name = "NAME=VALUE")]
    pub var: Vec<Variable>,
    /// Read Argo CD's cluster Secrets from this file, for the cluster generators of ApplicationSets
    #[arg(long, value_name = "FILE")]
    pub clusters: Option<PathBuf>,
    /// Read values from this file or URL, or from standard input for -. Later files win
    #[arg(short = 'f', long, value_name = "FILE", value_delimiter = ',', help_heading = "Values")]
    pub values: Vec<PathBuf>,
    /// Values that win over the files
    #[arg(skip)]
    pub values_object: Option<Json>,
    /// Set values, as in a.b=1,list[0]=x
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
    /// Give the results of this version of Helm [default: 4]
    #[arg(long, env = "TRUEUP_HELM_VERSION", value_name = "MAJOR", help_heading = "Chart")]
    pub helm_version: Option<Helm>,
    /// Take the Kubernetes and API versions from the cluster, or from a file that `trueup capabilities` wrote
    #[arg(long, value_name = "cluster|FILE", help_heading = "Chart")]
    pub capabilities: Option<AnswerSource>,
    /// Answer `lookup` from the cluster, or from manifests
    #[arg(long, value_name = "cluster|FILE", help_heading = "Chart")]
    pub lookup: Option<AnswerSource>,
    /// Render and check for this version of Kubernetes [default: Helm's]
    #[arg(long, value_name = "VERSION", help_heading = "Chart")]
    pub kube_version: Option<String>,
    /// Let the chart see these API versions too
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
    /// Say which files a kustomization may name [default: LoadRestrictionsRootOnly]
    #[arg(long, value_name = "WHICH", help_heading = "Kustomization")]
    pub load_restrictor: Option<Restrictor>,
    /// Write the manifests for this tool to apply [default: kubectl]
    #[arg(long, help_heading = "Safety")]
    pub target: Option<Target>,
    /// Print the Secrets that are the same on every run. Use it only for output that never goes to Git
    #[arg(long, num_args = 0, default_missing_value = "true", env = "TRUEUP_RENDER_SENSITIVE", value_parser = clap::builder::BoolishValueParser::new(), help_heading = "Safety")]
    pub render_sensitive: Option<bool>,
    /// Say which volumes of withheld Secrets become optional [default: auto]
    #[arg(long, value_name = "WHICH", help_heading = "Safety")]
    pub optional_volumes: Option<OptionalVolumes>,
    /// Treat this value, and all below it, as a credential whatever its name
    #[arg(long = "secret-value", value_name = "PATH", help_heading = "Safety")]
    pub secret_values: Vec<String>,
    /// Say that this value, and all below it, is no credential
    #[arg(long = "public-value", value_name = "PATH", help_heading = "Safety")]
    pub public_values: Vec<String>,
    /// Say that this field is no secret, so that it is printed and not refused
    #[arg(long, value_name = "KIND/NAME:/POINTER", help_heading = "Safety")]
    pub harmless: Vec<FieldName>,
    /// Leave each CRD's conversion out, for the gate Job to write once its backend answers
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Safety")]
    pub defer_conversion: Option<bool>,
    /// Add the Jobs that create the Secrets and wait for the webhooks. They run this image of trueup
    #[arg(long, value_name = "IMAGE", env = "TRUEUP_JOB_IMAGE", help_heading = "Safety")]
    pub job_image: Option<String>,
    /// Give the Jobs' pods pull secrets, tolerations, resources and more
    #[arg(long = "job-settings", value_name = "YAML", env = "TRUEUP_JOB_SETTINGS", default_value = "", hide_default_value = true, value_parser = JobSettings::parse, help_heading = "Safety")]
    pub job: JobSettings,
    /// Say that you deliver the withheld Secrets yourself
    #[arg(long, value_name = "HOW", help_heading = "Safety")]
    pub bootstrap: Option<ByHand>,
    /// Do not restart a workload when its Secret changes, and give the Jobs no right to do so
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Safety")]
    pub no_roll: Option<bool>,
    /// Encrypt the Secrets that hold your own values, so that they can be committed
    #[arg(long, value_name = "HOW", help_heading = "Secrets")]
    pub seal: Option<Method>,
    /// Have --seal sops encrypt for these age recipients [default: those of the matching rule in .sops.yaml]
    #[arg(long, value_name = "RECIPIENT", value_delimiter = ',', help_heading = "Secrets")]
    pub age: Vec<String>,
    /// Have --seal sealed-secrets encrypt for this certificate, from `kubeseal --fetch-cert`
    #[arg(long, value_name = "FILE", help_heading = "Secrets")]
    pub seal_cert: Option<PathBuf>,
    /// Have the Job take a value from a Secret in the release's namespace
    #[arg(long, value_name = "PATH=SECRET/KEY", help_heading = "Secrets")]
    pub set_secret: Vec<SecretValue>,
    /// Fill this value with a password that is generated in the cluster
    #[arg(long, value_name = "PATH", help_heading = "Secrets")]
    pub generate: Vec<String>,
    /// Say that this key is no secret, so that its content may go to Git. Both names are globs
    #[arg(long, value_name = "SECRET/KEY", value_delimiter = ',', help_heading = "Secrets")]
    pub keep: Vec<KeyName>,
    /// Say that the chart's own files are no secret [default for a chart that is downloaded with no login]
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Secrets")]
    pub public_chart: Option<bool>,
    /// Download the chart from this repository
    #[arg(long, value_name = "URL", help_heading = "Repositories and registries")]
    pub repo: Option<String>,
    /// Take this version of the chart, or the highest in this range [default: the latest release]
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
}
}

/// The only value of `--bootstrap`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ByHand {
    Manual,
}

/// `NAME=VALUE`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Variable {
    pub name: String,
    pub value: String,
}

impl std::str::FromStr for Variable {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
        Ok(Self { name: name.to_owned(), value: value.to_owned() })
    }
}

impl TryFrom<String> for Variable {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// Who tells a chart about the cluster: `cluster`, or a file.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub enum AnswerSource {
    Cluster,
    File(PathBuf),
}

impl From<String> for AnswerSource {
    fn from(text: String) -> Self {
        if text == "cluster" { Self::Cluster } else { Self::File(text.into()) }
    }
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserPatch {
    pub target: Selector,
    #[schemars(with = "Vec<Json>")]
    pub patch: json_patch::Patch,
}

impl Overrides {
    /// Whether these say which release is meant.
    pub fn names_release(&self) -> bool {
        [&self.source, &self.application, &self.helm_release, &self.flux].iter().any(|path| path.is_some())
    }

    pub fn id(&self) -> String {
        let of_source = || self.source.as_deref().map(id_of_path);
        self.id.clone().or_else(|| self.name.clone()).or_else(of_source).unwrap_or_default()
    }

    /// Lets the paths start at a folder.
    pub(super) fn anchor(&mut self, folder: &Path) {
        let mut paths: Vec<&mut PathBuf> = Vec::new();
        paths.extend(self.values.iter_mut().chain(&mut self.crds));
        paths.extend(self.application.iter_mut().chain(&mut self.helm_release));
        paths.extend(&mut self.seal_cert);
        paths.extend(self.flux.iter_mut().chain(&mut self.clusters));
        for answers in self.capabilities.iter_mut().chain(&mut self.lookup) {
            if let AnswerSource::File(path) = answers {
                paths.push(path);
            }
        }
        // REPO/NAME is no path.
        if let Some(source) = &mut self.source
            && self.repo.is_none()
            && (source.starts_with(".") || folder.join(&source).exists())
        {
            paths.push(source);
        }
        for path in paths {
            if !path.to_str().is_some_and(crate::fetch::is_url) {
                *path = folder.join(&path);
            }
        }
    }
}

/// The id of a release that has nothing but its path to go by.
pub fn id_of_path(path: &Path) -> String {
    let whole = std::path::absolute(path).unwrap_or_default();
    whole.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

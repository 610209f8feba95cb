//! The arguments that name a release, which every command takes alike.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::cluster::{Api, Connection};
use crate::error::{Error, Result};
use crate::rules::{FieldName, OptionalVolumes, Policy};
use crate::source::{Cluster, Request, ValueOptions, World};
use crate::target::Target;

#[derive(clap::Args)]
pub struct ReleaseArguments {
    /// The release's name [default: release-name], or SOURCE where it stands alone
    #[arg(value_name = "NAME")]
    first: Option<PathBuf>,
    /// A chart (folder or .tgz), a manifest file or folder, or - for standard input
    #[arg(value_name = "SOURCE")]
    second: Option<PathBuf>,
    /// The release's namespace [default: default, or the context's where a cluster is used]
    #[arg(short, long, env = "HELM_NAMESPACE")]
    namespace: Option<String>,
    /// Say nothing on standard error but errors
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    values: ValueOptions,
    /// The Kubernetes version that the chart sees [default: 1.36.0]
    #[arg(long, value_name = "VERSION", help_heading = "Chart")]
    kube_version: Option<String>,
    /// More API versions for the chart to see
    #[arg(short, long, value_name = "GROUP/VERSION", value_delimiter = ',', help_heading = "Chart")]
    api_versions: Vec<String>,
    /// Include the chart's crds/ folder [default for the targets that do so themselves]
    #[arg(long, help_heading = "Chart")]
    include_crds: bool,
    /// Leave the crds/ folder out, whatever the target
    #[arg(long, help_heading = "Chart")]
    skip_crds: bool,
    /// Leave out all hooks
    #[arg(long, help_heading = "Chart")]
    no_hooks: bool,
    /// Leave out test hooks
    #[arg(long, help_heading = "Chart")]
    skip_tests: bool,
    /// Set .Release.IsUpgrade instead of .Release.IsInstall
    #[arg(long, help_heading = "Chart")]
    is_upgrade: bool,
    /// Do not check the values against values.schema.json
    #[arg(long, help_heading = "Chart")]
    skip_schema_validation: bool,
    /// The tool that will apply the manifests
    #[arg(long, value_enum, default_value_t, help_heading = "Safety")]
    pub target: Target,
    /// Print Secrets whose content is the same on every run. Only for output that never goes to Git
    #[arg(long, env = "TRUEUP_RENDER_SENSITIVE", value_parser = clap::builder::BoolishValueParser::new(), help_heading = "Safety")]
    render_sensitive: bool,
    /// Which volumes of withheld Secrets become optional
    #[arg(long, value_enum, default_value_t, value_name = "WHICH", help_heading = "Safety")]
    optional_volumes: OptionalVolumes,
    /// Print a field that would be refused, as it is no secret
    #[arg(long, value_name = "KIND/NAME:/POINTER", help_heading = "Safety")]
    harmless: Vec<FieldName>,
    /// Leave each CRD's conversion out, for the gate Job to write once its backend answers
    #[arg(long, help_heading = "Safety")]
    defer_conversion: bool,
    #[command(flatten)]
    pub connection: Connection,
}

impl ReleaseArguments {
    pub fn request(&self, api: Option<&Api>) -> Result<Request> {
        let first = self
            .first
            .as_ref()
            .ok_or("name a SOURCE: a chart, a manifest file or folder, or - for standard input")?;
        let namespace = self
            .namespace
            .as_deref()
            .filter(|namespace| !namespace.is_empty())
            .or(api.map(|api| api.namespace.as_str()));
        Ok(Request {
            name: self
                .second
                .as_ref()
                .map_or("release-name".into(), |_| first.to_string_lossy())
                .into_owned(),
            namespace: namespace.unwrap_or("default").to_owned(),
            source: self.second.as_ref().unwrap_or(first).clone(),
            values: self.values.clone(),
            cluster: Cluster {
                kube_version: self.kube_version.clone(),
                api_versions: self.api_versions.clone(),
            },
            is_upgrade: self.is_upgrade,
            include_crds: self.include_crds || (self.target.includes_crds() && !self.skip_crds),
            no_hooks: self.no_hooks,
            skip_tests: self.skip_tests,
            skip_schema_validation: self.skip_schema_validation,
            is_last: true,
        })
    }

    /// The words that give another command the same release. A `--set` may hold a password, so it is only pointed to.
    pub fn words(&self) -> Vec<String> {
        let text = |path: &PathBuf| path.display().to_string();
        let mut words: Vec<String> = self.first.iter().chain(&self.second).map(text).collect();
        let mut add = |flag: &str, value: String| words.extend([flag.to_owned(), value]);
        add("-n", self.namespace.clone().unwrap_or_else(|| "default".to_owned()));
        self.values.files.iter().for_each(|file| add("-f", text(file)));
        self.kube_version.iter().for_each(|version| add("--kube-version", version.clone()));
        self.api_versions.iter().for_each(|version| add("-a", version.clone()));
        if self.target != Target::Kubectl {
            add("--target", format!("{:?}", self.target).to_lowercase());
        }
        let switches = [
            (self.include_crds, "--include-crds"),
            (self.skip_crds, "--skip-crds"),
            (self.render_sensitive, "--render-sensitive"),
        ];
        let has_sets =
            self.values != ValueOptions { files: self.values.files.clone(), ..ValueOptions::default() };
        words.extend(
            switches
                .into_iter()
                .chain([(has_sets, "<the same --set flags>")])
                .filter(|(is_on, _)| *is_on)
                .map(|(_, word)| word.to_owned()),
        );
        words
    }

    pub fn policy(&self) -> Policy {
        Policy {
            render_sensitive: self.render_sensitive,
            optional_volumes: self.optional_volumes,
            harmless: self.harmless.clone(),
            ignores_hooks: self.target.ignores_hooks(),
            defer_conversion: self.defer_conversion,
            ..Policy::default()
        }
    }
}

pub fn world() -> Result<World> {
    let Some(epoch) = std::env::var_os("SOURCE_DATE_EPOCH").filter(|epoch| !epoch.is_empty()) else {
        return Ok(World::default());
    };
    let now = epoch.to_str().and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
    Ok(World::at(Some(now.ok_or_else(|| Error::new("SOURCE_DATE_EPOCH must be a number of seconds"))?)))
}

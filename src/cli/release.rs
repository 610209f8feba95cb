//! The arguments that name a release, which every command takes alike.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::rules::{FieldName, OptionalVolumes, Policy};
use crate::source::{Cluster, Request, ValueOptions, World};
use crate::target::Target;

#[derive(clap::Args)]
pub struct ReleaseArguments {
    /// The release's name [default: release-name], or SOURCE where it stands alone
    #[arg(value_name = "NAME")]
    first: PathBuf,
    /// A chart (folder or .tgz), a manifest file or folder, or - for standard input
    #[arg(value_name = "SOURCE")]
    second: Option<PathBuf>,
    /// The release's namespace
    #[arg(short, long, env = "HELM_NAMESPACE", default_value = "default")]
    namespace: String,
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
    /// Say nothing on standard error but errors
    #[arg(short, long)]
    pub quiet: bool,
}

impl ReleaseArguments {
    pub fn request(&self) -> Request {
        let name = self.second.as_ref().map_or("release-name".into(), |_| self.first.to_string_lossy());
        Request {
            name: name.into_owned(),
            namespace: if self.namespace.is_empty() { "default" } else { &self.namespace }.to_owned(),
            source: self.second.as_ref().unwrap_or(&self.first).clone(),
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
        }
    }

    pub fn policy(&self) -> Policy {
        Policy {
            render_sensitive: self.render_sensitive,
            optional_volumes: self.optional_volumes,
            harmless: self.harmless.clone(),
            ignores_hooks: self.target.ignores_hooks(),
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

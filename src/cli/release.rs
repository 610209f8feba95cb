//! The arguments that name a release, which every command takes alike.

use std::path::PathBuf;

use crate::cluster::Connection;
use crate::error::Result;
use crate::rules::{FieldName, OptionalVolumes, Policy};
use crate::source::{self, Cluster, Helm, RemoteOptions, Request, ValueOptions};
use crate::target::Target;

#[derive(clap::Args)]
pub struct ReleaseArguments {
    /// The release's name [default: release-name], or SOURCE where it stands alone
    #[arg(value_name = "NAME")]
    first: Option<PathBuf>,
    /// A chart (folder, archive, REPO/NAME, URL or oci://), a Jinja package, manifests, or - for standard input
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
    /// Make the release's name from this template
    #[arg(long, value_name = "TEMPLATE", conflicts_with = "second", help_heading = "Chart")]
    name_template: Option<String>,
    #[arg(short, long, conflicts_with = "second", hide = true)]
    generate_name: bool,
    /// The Helm whose results to give
    #[arg(
        long,
        value_enum,
        default_value_t,
        env = "TRUEUP_HELM_VERSION",
        value_name = "MAJOR",
        help_heading = "Chart"
    )]
    helm_version: Helm,
    /// Take the Kubernetes and API versions from the cluster, or from a file that `trueup capabilities` wrote
    #[arg(long, value_name = "cluster|FILE", help_heading = "Chart")]
    pub capabilities: Option<String>,
    /// Answer `lookup` from the cluster, or from manifests
    #[arg(long, value_name = "cluster|FILE", help_heading = "Chart")]
    pub lookup: Option<String>,
    /// Let `getHostByName` ask the DNS
    #[arg(long, help_heading = "Chart")]
    pub enable_dns: bool,
    /// The Kubernetes version that the chart sees [default: Helm's]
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
    remote: RemoteOptions,
    #[command(flatten)]
    pub connection: Connection,
}

impl ReleaseArguments {
    /// `home` is the namespace of the cluster's context, where one is used.
    pub fn request(&self, home: Option<&str>) -> Result<Request> {
        let first = self
            .first
            .as_ref()
            .ok_or("name a SOURCE: a chart, a manifest file or folder, or - for standard input")?;
        let namespace = self.namespace.as_deref().filter(|namespace| !namespace.is_empty()).or(home);
        Ok(Request {
            name: match (&self.second, &self.name_template) {
                (Some(_), _) => first.to_string_lossy().into_owned(),
                (None, Some(template)) => source::release_name(template)?,
                (None, None) => "release-name".to_owned(),
            },
            helm: self.helm_version,
            remote: self.remote.clone(),
            namespace: namespace.unwrap_or("default").to_owned(),
            source: self.second.as_ref().unwrap_or(first).clone(),
            values: self.values.clone(),
            cluster: Cluster {
                kube_version: self.kube_version.clone(),
                api_versions: self.api_versions.clone(),
                is_complete: false,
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
        let text = |path: &PathBuf| {
            Some(path.display().to_string())
                .filter(|text| !source::is_url(text))
                .unwrap_or_else(|| source::shown(&path.to_string_lossy()))
        };
        let mut words: Vec<String> = self.first.iter().chain(&self.second).map(text).collect();
        let mut add = |flag: &str, value: String| words.extend([flag.to_owned(), value]);
        add("-n", self.namespace.clone().unwrap_or_else(|| "default".to_owned()));
        self.values.files.iter().for_each(|file| add("-f", text(file)));
        let repo = self.remote.repo.as_deref().map(source::shown);
        let helm = (self.helm_version == Helm::V3).then(|| "3".to_owned());
        let options = [
            ("--kube-version", &self.kube_version),
            ("--repo", &repo),
            ("--version", &self.remote.version),
            ("--name-template", &self.name_template),
            ("--helm-version", &helm),
            ("--capabilities", &self.capabilities),
            ("--lookup", &self.lookup),
        ];
        options.into_iter().for_each(|(flag, value)| value.iter().for_each(|value| add(flag, value.clone())));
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

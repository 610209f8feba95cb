//! The flags of `helm template` that only `render` takes.

use std::ffi::OsString;

use crate::error::{Error, Result};

#[derive(Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "As in helm template")]
pub struct HelmFlags {
    /// Print only what these templates render, such as templates/*.yaml
    #[arg(short, long, value_name = "GLOB", conflicts_with = "output_dir")]
    pub show_only: Vec<String>,
    /// Put the output into a folder of the release's name below --output-dir
    #[arg(long)]
    pub release_name: bool,
    /// With `server`, ask the cluster as --capabilities cluster --lookup cluster does
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "client", value_parser = ["client", "server", "none", "true", "false"])]
    dry_run: Option<String>,
    #[arg(long, hide = true, conflicts_with = "dry_run")]
    validate: bool,
    #[arg(long, hide = true)]
    debug: bool,
    #[arg(long, hide = true)]
    verify: bool,
    #[arg(long, hide = true)]
    post_renderer: Option<String>,
}

/// These matter only to an install, or to a flag that is refused, so `helm template` ignores them too.
const IDLE_SWITCHES: [&str; 13] = [
    "atomic",
    "create-namespace",
    "disable-openapi-validation",
    "force",
    "force-conflicts",
    "force-replace",
    "hide-notes",
    "render-subchart-notes",
    "replace",
    "rollback-on-failure",
    "server-side",
    "take-ownership",
    "wait-for-jobs",
];
const IDLE_OPTIONS: [&str; 7] =
    ["burst-limit", "color", "colour", "description", "keyring", "post-renderer-args", "qps"];

pub fn idle_flags() -> impl Iterator<Item = clap::Arg> {
    let flag = |name: &'static str| clap::Arg::new(name).long(name).hide(true);
    let switches = IDLE_SWITCHES.map(|name| flag(name).action(clap::ArgAction::SetTrue));
    let options = IDLE_OPTIONS.map(|name| flag(name).allow_hyphen_values(true));
    switches
        .into_iter()
        .chain(options)
        .chain([flag("labels").short('l'), flag("wait").num_args(0..=1).require_equals(true)])
}

impl HelmFlags {
    pub fn uses_cluster(&self) -> bool {
        self.validate || self.dry_run.as_deref() == Some("server")
    }

    /// Refuses the flags that trueup cannot honour, and says where it honours one only in part.
    pub fn check(&self) -> Result<Vec<String>> {
        if self.verify {
            return Err(Error::new("trueup does not check provenance files")
                .note("run helm pull --verify, and render the archive"));
        }
        if self.post_renderer.as_ref().is_some_and(|name| !name.is_empty()) {
            let error = Error::new(
                "trueup runs no post-renderer, as it could not follow generated values through one",
            );
            return Err(error.note("pipe the output through it instead: trueup render ... | RENDERER"));
        }
        let mut notes = Vec::new();
        if self.debug {
            notes.push("--debug prints no invalid YAML, which could hold a Secret; an error names the template's line");
        }
        if self.uses_cluster() {
            notes.push("the cluster was asked for its capabilities and lookups; trueup diff has it validate the objects");
        }
        Ok(notes.into_iter().map(str::to_owned).collect())
    }
}

/// Helm takes `--switch=true` and `--switch=false`.
pub fn plain_switches(command: &clap::Command, arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let flags = || command.get_subcommands().flat_map(clap::Command::get_arguments);
    let is_switch = |name: &str| {
        flags().any(|flag| flag.get_long() == Some(name))
            && flags()
                .filter(|flag| flag.get_long() == Some(name))
                .all(|flag| flag.get_num_args().is_some_and(|count| !count.takes_values()))
    };
    let rewrite = |argument: OsString| {
        let switch = argument
            .to_str()
            .and_then(|text| text.strip_prefix("--")?.split_once('='))
            .filter(|(name, _)| is_switch(name));
        match switch.map(|(name, value)| (name, value.to_lowercase())) {
            Some((name, value)) if matches!(&*value, "true" | "t" | "1") => Some(format!("--{name}").into()),
            Some((_, value)) if matches!(&*value, "false" | "f" | "0") => None,
            _ => Some(argument),
        }
    };
    arguments.filter_map(rewrite).collect()
}

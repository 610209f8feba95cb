//! The arguments that name releases, which every command takes alike.

use std::path::PathBuf;

use super::note;
use super::repeat::Typed;
use crate::cluster::Connection;
use crate::error::{Error, Result};
use crate::fetch::{Checkout, RemoteOptions};
use crate::fleet::{self, Fleet, Shape, Versions};
use crate::pipeline::{ClusterUse, Invocation};
use crate::settings::{Draft, FILE_NAME, Overrides, Settings};
use crate::source;

#[derive(clap::Args)]
#[group(skip)]
pub struct ReleaseArguments {
    // It comes first, as each field takes its values out of the matches.
    #[command(flatten)]
    pub typed: Typed,
    /// The release's name [default: release-name], or SOURCE where it stands alone
    #[arg(value_name = "NAME")]
    pub first: Option<PathBuf>,
    /// A chart (folder, archive, REPO/NAME, URL or oci://), a Jinja package, manifests, or - for standard input
    /// [default: the releases in trueup.yaml]
    #[arg(value_name = "SOURCE")]
    pub second: Option<PathBuf>,
    /// Only this release of the settings
    #[arg(long = "release", value_name = "ID", conflicts_with = "first")]
    ids: Vec<String>,
    /// The settings [default: trueup.yaml, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read no settings
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
    /// Say nothing on standard error but errors
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub overrides: Overrides,
    /// Make the release's name from this template
    #[arg(long, value_name = "TEMPLATE", conflicts_with = "second", help_heading = "Chart")]
    name_template: Option<String>,
    #[arg(short, long, conflicts_with = "second", hide = true)]
    generate_name: bool,
    /// Let `getHostByName` ask the DNS
    #[arg(long, help_heading = "Chart")]
    pub enable_dns: bool,
    #[command(flatten)]
    pub remote: RemoteOptions,
    #[command(flatten)]
    pub connection: Connection,
}

impl ReleaseArguments {
    fn flags(&self) -> Result<Draft> {
        let name = match (&self.first, &self.second, &self.name_template) {
            (Some(name), Some(_), _) => Some(name.to_string_lossy().into_owned()),
            (_, _, template) => template.as_deref().map(source::release_name).transpose()?,
        };
        let source = self.second.clone().or_else(|| self.first.clone());
        Ok(Overrides { name, source, ..self.overrides.clone() }.into())
    }

    pub fn settings_file(&self) -> Option<PathBuf> {
        let usual = PathBuf::from(FILE_NAME);
        self.config.clone().or_else(|| (!self.no_config && usual.exists()).then_some(usual))
    }

    /// Whether the command is for all releases of the settings.
    pub fn is_for_all(&self) -> bool {
        self.first.is_none() && self.ids.is_empty() && !self.overrides.names_release()
    }

    pub fn settings(&self) -> Result<Settings> {
        Ok(self.settings_file().as_deref().map(Settings::read).transpose()?.unwrap_or_default())
    }

    pub fn fleet(&self) -> Result<Fleet> {
        let mut fleet = Fleet::find(&self.settings()?, &self.flags()?)?;
        self.tell(&fleet.notes);
        self.ids.iter().try_for_each(|id| fleet.check_has(id))?;
        fleet.keep(&self.ids);
        if fleet.members.is_empty() {
            let error =
                Error::new("name a SOURCE: a chart, a manifest file or folder, or - for standard input");
            return Err(error.note("or list releases in trueup.yaml"));
        }
        Ok(fleet)
    }

    /// The releases, each beside its version in the checkout if there is one.
    pub fn versions(&self, checkout: Option<&Checkout>) -> Result<(Shape, Vec<Versions>)> {
        let new = self.fleet()?;
        let mut old = None;
        if let Some(checkout) = checkout {
            let found = Fleet::at(checkout, self.settings_file(), self.flags()?);
            old.insert(found.map_err(|error| error.note("that is in the old version"))?).keep(&self.ids);
        }
        Ok((new.shape, fleet::versions(new, old)))
    }

    /// For a command that needs no cluster.
    pub fn invocation(&self, shape: Shape) -> Invocation<'_> {
        Invocation {
            connection: &self.connection,
            remote: &self.remote,
            cluster_use: ClusterUse::None,
            asks_cluster: false,
            resolves_hosts: self.enable_dns,
            is_quiet: self.quiet,
            shape,
            words: self,
        }
    }

    pub fn tell(&self, lines: &[String]) {
        if !self.quiet {
            lines.iter().for_each(|line| note(line));
        }
    }
}

//! The arguments that name releases, which every command takes alike.

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};

use super::note;
use super::repeat::Typed;
use crate::cluster::Connection;
use crate::error::{Error, Result};
use crate::fetch::RemoteOptions;
use crate::fleet::{Choice, Comparison, Downloads, Fleet, Member, Reading, Search, Shape};
use crate::pipeline::{ClusterUse, Invocation};
use crate::settings::{Draft, FILE_NAME, Overrides, ReleaseSpec, Settings};
use crate::{report, source};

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
    /// [default: the releases in trueup.yaml, or else those that Flux or Argo CD would apply from this folder]
    #[arg(value_name = "SOURCE")]
    pub second: Option<PathBuf>,
    /// Work only on this release, by the id that `trueup list` shows
    #[arg(long = "release", value_name = "ID", conflicts_with = "first")]
    ids: Vec<String>,
    /// Work only on the releases of this cluster, by the name that `trueup list` shows
    #[arg(long, value_name = "NAME", conflicts_with = "first")]
    cluster: Option<String>,
    /// Read the settings from this file [default: trueup.yaml, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Read no settings
    #[arg(long, conflicts_with = "config")]
    no_config: bool,
    /// Print only errors on standard error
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
        self.first.is_none()
            && self.ids.is_empty()
            && self.cluster.is_none()
            && !self.overrides.names_release()
    }

    pub fn settings(&self) -> Result<Settings> {
        let settings = self.settings_file().as_deref().map(Settings::read).transpose()?.unwrap_or_default();
        Ok(Settings { is_looked_for: self.config.is_none() && !self.no_config, ..settings })
    }

    fn choice(&self) -> Choice<'_> {
        Choice { ids: &self.ids, cluster: self.cluster.as_deref() }
    }

    /// The releases, and all that was skipped.
    pub fn search(&self, reading: Reading) -> Result<Fleet> {
        let mut fleet = Search::new(reading, &self.remote).run(&self.settings()?, &self.flags()?)?;
        if fleet.all().next().is_none() {
            return Err(Fleet::nothing_found());
        }
        fleet.keep(self.choice())?;
        Ok(fleet)
    }

    /// At least one release, with the charts at hand.
    fn ready(&self, reading: Reading) -> Result<Fleet> {
        let fleet = self.search(reading)?;
        if fleet.members.is_empty() {
            let skipped = fleet.all().map(Member::skip_note);
            return Err(skipped.fold(Error::new("there is no release that trueup can render"), Error::note));
        }
        self.download(fleet.members.iter().flat_map(|member| member.spec.as_deref()));
        Ok(fleet)
    }

    pub fn fleet_for(&self, reading: Reading) -> Result<Fleet> {
        self.ready(reading).inspect(|fleet| self.tell(&fleet.notes()))
    }

    pub fn fleet(&self) -> Result<Fleet> {
        self.fleet_for(Reading::Apply)
    }

    /// The releases, or with a revision those whose inputs differ from it.
    pub fn comparison(&self, reading: Reading, revision: Option<&str>) -> Result<Comparison> {
        let Some(revision) = revision else { return self.ready(reading).map(Comparison::of) };
        let search = Search::new(reading, &self.remote);
        let comparison =
            Comparison::with_revision(revision, &search, &self.settings()?, &self.flags()?, self.choice())?;
        let old = comparison.releases.iter().flat_map(|versions| versions.old.iter().flatten());
        self.download(
            comparison.releases.iter().flat_map(|versions| versions.new.spec.as_deref()).chain(old),
        );
        Ok(comparison)
    }

    fn download<'a>(&self, specs: impl Iterator<Item = &'a ReleaseSpec>) {
        let specs = Vec::from_iter(specs);
        // A lone release shows the bytes of its own download.
        if specs.len() < 2 {
            return;
        }
        let downloads = Downloads::of(specs, &self.remote);
        let bar = if self.quiet { ProgressBar::hidden() } else { ProgressBar::new(downloads.count() as u64) };
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} charts {wide_msg}");
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        downloads.run(|name| {
            bar.set_message(report::plain(name));
            bar.inc(1);
        });
        bar.finish_and_clear();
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

//! The arguments that name releases, which every command takes alike.

use std::path::{Path, PathBuf};

use super::rare::Rare;
use super::{Failure, note};
use crate::cluster::Connection;
use crate::engine::Target;
use crate::error::{Error, Result, suggest};
use crate::fetch::{Checkout, RemoteOptions};
use crate::parallel;
use crate::settings::{FILE_NAME, Options, Settings};
use crate::source::{self, Helm, Layer};

#[derive(clap::Args)]
#[group(skip)]
pub struct ReleaseArguments {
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
    pub options: Options,
    /// Make the release's name from this template
    #[arg(long, value_name = "TEMPLATE", conflicts_with = "second", help_heading = "Chart")]
    name_template: Option<String>,
    #[arg(short, long, conflicts_with = "second", hide = true)]
    generate_name: bool,
    /// Let `getHostByName` ask the DNS
    #[arg(long, help_heading = "Chart")]
    pub enable_dns: bool,
    #[command(flatten)]
    pub remote: Rare<RemoteOptions>,
    #[command(flatten)]
    pub connection: Rare<Connection>,
}

/// A release now and at a Git revision. A side on which it does not exist has no source.
pub struct Versions {
    pub new: Options,
    pub old: Option<Options>,
}

impl ReleaseArguments {
    fn flags(&self) -> Result<Options> {
        let name = match (&self.first, &self.second, &self.name_template) {
            (Some(name), Some(_), _) => Some(name.to_string_lossy().into_owned()),
            (_, _, template) => template.as_deref().map(source::release_name).transpose()?,
        };
        let source = self.second.clone().or_else(|| self.first.clone());
        Ok(Options { name, source, ..self.options.clone() }.settle(Path::new("")))
    }

    pub fn settings_file(&self) -> Option<PathBuf> {
        self.config
            .clone()
            .or_else(|| Some(PathBuf::from(FILE_NAME)).filter(|file| !self.no_config && file.exists()))
    }

    /// Whether the command is for all releases of the settings.
    pub fn is_for_all(&self) -> bool {
        self.first.is_none() && self.ids.is_empty() && !self.options.names_release()
    }

    pub fn settings(&self) -> Result<Settings> {
        Ok(self.settings_file().as_deref().map(Settings::read).transpose()?.unwrap_or_default())
    }

    pub fn chosen(&self) -> Result<Vec<Options>> {
        let mut notes = Vec::new();
        let mut releases = self.settings()?.releases(&self.flags()?, &mut notes)?;
        self.tell(&notes);
        let ids: Vec<String> = releases.iter().map(Options::id).collect();
        if let Some(unknown) = self.ids.iter().find(|id| !ids.contains(id)) {
            return Err(Error::new(format!(
                "there is no release {unknown:?}{}",
                suggest(unknown, ids.iter().map(String::as_str))
            )));
        }
        releases.retain(|release| self.wants(release));
        if releases.is_empty() {
            let error =
                Error::new("name a SOURCE: a chart, a manifest file or folder, or - for standard input");
            return Err(error.note("or list releases in trueup.yaml"));
        }
        Ok(releases)
    }

    fn wants(&self, release: &Options) -> bool {
        self.ids.is_empty() || self.ids.contains(&release.id())
    }

    pub fn only_one(&self) -> Result<Options> {
        let [only] = self
            .chosen()?
            .try_into()
            .map_err(|_| "this command is for one release; pick it with --release")?;
        Ok(only)
    }

    pub fn with_versions(&self, checkout: Option<&Checkout>) -> Result<Vec<Versions>> {
        let chosen = self.chosen()?;
        let Some(checkout) = checkout else {
            return Ok(chosen.into_iter().map(|new| Versions { new, old: None }).collect());
        };
        let mut past = self.in_past(checkout).map_err(|error| error.note("that is in the old version"))?;
        let absent = |release: &Options| {
            let mut absent = Options { id: Some(release.id()), source: None, ..release.clone() };
            absent.resolved.fault = None;
            absent
        };
        let mut pairs = Vec::new();
        for new in chosen {
            let same = past
                .iter()
                .position(|old| old.id() == new.id() || !(old.resolved.is_listed || new.resolved.is_listed));
            pairs.push(Versions { old: Some(same.map_or_else(|| absent(&new), |at| past.remove(at))), new });
        }
        pairs.extend(past.into_iter().map(|old| Versions { new: absent(&old), old: Some(old) }));
        Ok(pairs)
    }

    /// Files outside the repository are the same on both sides.
    fn in_past(&self, checkout: &Checkout) -> Result<Vec<Options>> {
        let (mut flags, mut is_tracked) = (self.flags()?, false);
        let mut existed = |path: &mut PathBuf| {
            let Some(old) = checkout.moved(path) else { return true };
            is_tracked = true;
            *path = old;
            path.exists()
        };
        flags.resolved.layers.retain_mut(|layer| match layer {
            Layer::File(path) | Layer::Set { flag: source::SetFlag::File, folder: path, .. } => existed(path),
            _ => true,
        });
        let is_there = [&mut flags.source, &mut flags.application, &mut flags.helm_release]
            .into_iter()
            .flatten()
            .all(&mut existed);
        let mut file = self.settings_file();
        let settings =
            file.as_mut().and_then(|file| existed(file).then(|| Settings::read(file))).transpose()?;
        if !is_tracked || flags.source.as_deref() == Some(Path::new("-")) {
            return Err(Error::new("neither the source nor a values file is in this Git repository"));
        }
        let settings = settings
            .unwrap_or_else(|| Settings::empty_in(checkout.moved(Path::new(".")).unwrap_or_default()));
        let mut releases = if is_there { settings.releases(&flags, &mut Vec::new())? } else { Vec::new() };
        releases.retain(|release| self.wants(release));
        releases
            .iter()
            .filter_map(|release| release.source.as_ref())
            .try_for_each(|chart| checkout.complete(chart))?;
        Ok(releases)
    }

    pub fn tell(&self, lines: &[String]) {
        lines.iter().filter(|_| !self.quiet).for_each(|line| note(line));
    }

    /// The words that give another command the same release. A `--set` may hold a password, so it is only pointed to.
    pub fn words(&self, release: &Options) -> Vec<String> {
        let (given, text) =
            (&self.options, |path: &PathBuf| source::text::display(path).replace("<stdin>", "-"));
        let mut words: Vec<String> = self.first.iter().chain(&self.second).map(text).collect();
        let paths = [
            ("--config", &self.config),
            ("--application", &given.application),
            ("--helm-release", &given.helm_release),
            ("--capabilities", &given.capabilities),
            ("--lookup", &given.lookup),
        ];
        let options = [
            ("--release", release.resolved.is_listed.then(|| release.id())),
            (
                "-n",
                given.namespace.clone().or_else(|| {
                    release
                        .namespace
                        .is_none()
                        .then(super::inputs::home_namespace)
                        .map(|home| home.unwrap_or("default".to_owned()))
                }),
            ),
        ];
        let more = [
            ("--kube-version", given.kube_version.clone()),
            ("--repo", given.repo.as_deref().map(crate::fetch::shown)),
            ("--version", given.version.clone()),
            ("--name-template", self.name_template.clone()),
            ("--helm-version", (given.helm_version == Some(Helm::V3)).then(|| "3".to_owned())),
            (
                "--target",
                given
                    .target
                    .filter(|target| *target != Target::Kubectl)
                    .map(|target| format!("{target:?}").to_lowercase()),
            ),
        ];
        let all = (options.into_iter())
            .chain(given.values.iter().map(|file| ("-f", Some(text(file)))))
            .chain(paths.map(|(flag, path)| (flag, path.as_ref().map(text))))
            .chain(given.api_versions.iter().map(|version| ("-a", Some(version.clone()))))
            .chain(more);
        words.extend(all.filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten());
        let has_sets = [&given.set, &given.set_string, &given.set_file, &given.set_json, &given.set_literal]
            .iter()
            .any(|sets| !sets.is_empty());
        let switches = [
            (given.include_crds, "--include-crds"),
            (given.skip_crds, "--skip-crds"),
            (given.render_sensitive, "--render-sensitive"),
            (Some(has_sets), "<the same --set flags>"),
        ];
        words.extend(
            switches.into_iter().filter(|(is_on, _)| *is_on == Some(true)).map(|(_, word)| word.to_owned()),
        );
        words
    }
}

/// Does the work for each release, side by side. Returns the results of those that succeed, and the failure of the rest.
pub fn for_each<T: Sync, R: Send>(
    items: &[T],
    release: impl Fn(&T) -> &Options,
    work: impl Fn(&T) -> Result<R, Failure> + Sync + Send,
) -> (Vec<R>, Result<(), Failure>) {
    let (mut done, mut failures) = (Vec::new(), Vec::new());
    for (item, result) in items.iter().zip(parallel::releases(items, work)) {
        match (result, release(item)) {
            (Ok(result), _) => done.push(result),
            (Err(failure), release) if release.resolved.is_listed => {
                failures.push(failure.noting(&format!("in the release {}", release.id())))
            }
            (Err(failure), _) => failures.push(failure),
        }
    }
    (done, if failures.is_empty() { Ok(()) } else { Err(Failure::Several(failures)) })
}

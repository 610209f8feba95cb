//! Fetches the charts of many releases side by side, before any of them is rendered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::tree::Tree;
use crate::fetch::{self, Listener, Prefer, RemoteOptions};
use crate::manifest::Fields;
use crate::parallel;
use crate::settings::{Input, ReleaseSpec};

/// Each chart once, by its repository, name and version.
#[derive(Default)]
pub struct Downloads(BTreeMap<[String; 3], Download>);

struct Download {
    remote: RemoteOptions,
    need: Need,
}

/// Why a chart is downloaded.
enum Need {
    Chart,
    Dependency(Prefer),
}

impl Downloads {
    pub fn of<'a>(specs: impl IntoIterator<Item = &'a ReleaseSpec>, logins: &RemoteOptions) -> Self {
        let (mut downloads, mut folders) = (Self::default(), BTreeSet::new());
        for spec in specs.into_iter().filter(|spec| matches!(spec.input, Input::Source)) {
            let (source, remote) = (&spec.request.source, logins.for_release(&spec.request.remote));
            if remote.repo.is_some() || source.to_str().is_some_and(fetch::is_url) {
                let [repository, version] =
                    [&remote.repo, &remote.version].map(|text| text.clone().unwrap_or_default());
                let name = source.to_string_lossy().into_owned();
                downloads.0.insert([repository, name, version], Download { remote, need: Need::Chart });
            } else if !spec.request.leaves_dependencies && folders.insert(source) {
                for (wanted, prefer) in missing_dependencies(&Tree::default(), source) {
                    if remote.dependency_update || prefer == Prefer::Cache {
                        downloads.0.insert(
                            wanted,
                            Download { remote: remote.clone(), need: Need::Dependency(prefer) },
                        );
                    }
                }
            }
        }
        downloads
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The process keeps each result, so a failure is told by the release that needs the chart.
    pub fn run(self, finished: impl Fn(&str) + Sync + Send) {
        parallel::requests(
            self.0.into_iter().collect(),
            |([repository, name, version], Download { remote, need })| {
                let listener = &mut Listener::default();
                let _ = match need {
                    Need::Chart => remote.chart(&name, listener),
                    Need::Dependency(prefer) => {
                        remote.dependency(&repository, &name, &version, prefer, listener)
                    }
                };
                finished(name.rsplit('/').next().unwrap_or_default());
            },
        );
    }
}

pub(super) fn has_missing_dependencies(tree: &Tree, chart: &Path) -> bool {
    !missing_dependencies(tree, chart).is_empty()
}

/// What a chart's folder needs from a repository, and does not hold in `charts/`.
fn missing_dependencies(tree: &Tree, chart: &Path) -> Vec<([String; 3], Prefer)> {
    let mut dependencies = tree.dependencies(chart);
    dependencies.retain(|dependency| {
        let repository = dependency["repository"].text();
        !repository.is_empty() && !repository.starts_with("file://")
    });
    if dependencies.is_empty() {
        return Vec::new();
    }
    let (held, lock) =
        (tree.children(&chart.join("charts")), tree.json(&chart.join("Chart.lock")).unwrap_or_default());
    let mut missing = Vec::new();
    for dependency in &dependencies {
        let name = dependency["name"].text();
        if held.iter().any(|child| is_copy_of(&child.name, name)) {
            continue;
        }
        let locked = lock["dependencies"].items().iter().find(|entry| entry["name"] == name);
        let prefer = if locked.is_some() { Prefer::Cache } else { Prefer::Server };
        missing.push((
            ["repository", "name", "version"].map(|field| locked.unwrap_or(dependency)[field].scalar()),
            prefer,
        ));
    }
    missing
}

/// Whether an entry of `charts/` is a dependency's folder, or its archive of some version.
fn is_copy_of(entry: &str, dependency: &str) -> bool {
    let version = entry.strip_prefix(dependency).and_then(|rest| rest.strip_prefix('-'));
    entry == dependency
        || version.is_some_and(|version| version.trim_start_matches('v').starts_with(char::is_numeric))
}

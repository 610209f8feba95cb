//! Fetches the dependencies that a chart's `charts/` folder lacks. Nothing is written into the chart.

use std::path::Path;

use super::load::{self, Chart};
use super::metadata::{Dependency, string};
use crate::error::{Error, Result};
use crate::fetch::Prefer;
use crate::gotemplate::Bytes;
use crate::limits;
use crate::manifest::Fields;
use crate::semver::Constraint;
use crate::source::{Request, World, text};
use crate::yaml;

pub fn fetch(chart: &mut Chart, request: &Request, world: &mut World, depth: usize) -> Result<()> {
    let is_missing = |dependency: &&Dependency| {
        chart.subcharts.iter().all(|subchart| subchart.metadata.name != dependency.name)
    };
    let missing: Vec<Dependency> =
        chart.metadata.dependencies.iter().flatten().filter(is_missing).cloned().collect();
    if request.leaves_dependencies
        && let Some(first) = missing.first()
    {
        // Helm, which will be asked to fetch them, would follow these anywhere.
        let local = chart
            .metadata
            .dependencies
            .iter()
            .flatten()
            .filter_map(|dependency| dependency.repository.strip_prefix("file://"));
        local.into_iter().try_for_each(|path| {
            load::from_path(&Path::new(&chart.path).join(path), request.helm).map(drop)
        })?;
        return Err(not_there(first));
    }
    for dependency in &missing {
        let subchart =
            match dependency.repository.strip_prefix("file://").filter(|_| Path::new(&chart.path).is_dir()) {
                Some(path) => {
                    limits::CHART_DEPTH.check(depth, "the nesting of dependencies")?;
                    limits::spend(limits::STEPS.get() / limits::SUBCHARTS.get().max(1))?;
                    let mut subchart = load::from_path(&Path::new(&chart.path).join(path), request.helm)?;
                    fetch(&mut subchart, request, world, depth + 1)?;
                    subchart
                }
                None => download(chart, dependency, request, world)?,
            };
        if subchart.metadata.name != dependency.name || !allows(dependency, &subchart.metadata.version) {
            let found = &subchart.metadata;
            return Err(Error::new(format!(
                "{} needs {} {}, but {} is {} {}",
                chart.path, dependency.name, dependency.version, subchart.path, found.name, found.version
            )));
        }
        if chart.subcharts.iter().all(|other| {
            (&other.metadata.name, &other.metadata.version)
                != (&subchart.metadata.name, &subchart.metadata.version)
        }) {
            chart.subcharts.push(subchart);
        }
    }
    Ok(())
}

/// Argo CD looks for these words.
fn not_there(dependency: &Dependency) -> Error {
    Error::new(format!("found in Chart.yaml, but missing in charts/ directory: {}", dependency.name))
}

fn allows(dependency: &Dependency, version: &str) -> bool {
    dependency.version.is_empty()
        || dependency
            .version
            .parse::<Constraint>()
            .is_ok_and(|range| version.parse().is_ok_and(|version| range.allows(&version)))
}

fn download(chart: &Chart, dependency: &Dependency, request: &Request, world: &mut World) -> Result<Chart> {
    let lock = chart
        .lock
        .as_ref()
        .map(Bytes::read)
        .transpose()?
        .and_then(|bytes| Some(yaml::read_first(&text::decode(bytes, "Chart.lock").ok()?).ok()?.into_json()))
        .unwrap_or_default();
    // Helm writes the URL into the lock where the chart names a repository by its alias.
    let is_same_place = |locked: &str| {
        !dependency.repository.contains("://")
            || locked.trim_end_matches('/') == dependency.repository.trim_end_matches('/')
    };
    let pins = |entry: &&serde_json::Value| {
        entry["name"] == *dependency.name
            && is_same_place(entry["repository"].text())
            && allows(dependency, &string(&entry["version"]))
    };
    let locked = lock["dependencies"].items().iter().find(pins);
    if dependency.repository.is_empty() || (locked.is_none() && !request.remote.dependency_update) {
        return Err(not_there(dependency).note(match dependency.repository.is_empty() {
            true => "it names no repository to fetch it from",
            false => "no Chart.lock pins a version that fits; run helm dependency update, or pass --dependency-update",
        }));
    }
    let (repository, version) = locked
        .map_or((dependency.repository.clone(), dependency.version.clone()), |entry| {
            (entry["repository"].scalar(), string(&entry["version"]))
        });
    let archive = request.remote.dependency(
        &repository,
        &dependency.name,
        &version,
        if locked.is_some() { Prefer::Cache } else { Prefer::Server },
        &mut world.downloads,
    )?;
    load::from_archive(&format!("{}/charts/{}", chart.path, dependency.name), &archive[..], request.helm)
}

//! Which subcharts take part, under which names, and what they export.

use foldhash::HashSet;

use super::coalesce::{self, Nulls, at};
use super::load::Chart;
use super::metadata::Dependency;
use crate::error::Result;
use crate::gotemplate::{Map, Value};
use crate::limits;
use crate::semver::Constraint;

pub fn resolve(chart: &mut Chart, given: &Map) -> Result<()> {
    select(chart, given, "", &switch_keys(chart), &mut 0)?;
    import_values(chart)
}

/// Each key on the way to a condition or a tag. All other values have no say, and are many to copy.
fn switch_keys(chart: &Chart) -> HashSet<Vec<u8>> {
    let charts = chart.walk();
    let dependencies = charts.iter().flat_map(|chart| chart.metadata.dependencies.iter().flatten());
    let steps = dependencies
        .flat_map(|dependency| dependency.condition.trim().split([',', '.']).chain([dependency.key()]));
    let names = charts.iter().map(|chart| chart.metadata.name.as_str());
    steps
        .chain(names)
        .flat_map(|key| key.split('.').chain([key]))
        .chain(["tags", "global"])
        .map(Vec::from)
        .collect()
}

fn provides(chart: &Chart, dependency: &Dependency) -> bool {
    let in_range =
        || Some(dependency.version.parse::<Constraint>().ok()?.allows(&chart.metadata.version.parse().ok()?));
    chart.metadata.name == dependency.name && in_range() == Some(true)
}

/// Gives each dependency its own copy of its chart, and drops those that are switched off.
fn select(
    chart: &mut Chart,
    values: &Map,
    prefix: &str,
    switches: &HashSet<Vec<u8>>,
    count: &mut usize,
) -> Result<()> {
    let Some(mut dependencies) = chart.metadata.dependencies.take() else { return Ok(()) };
    limits::spend(dependencies.len() * chart.subcharts.len() / 4)?;
    let (declared, undeclared): (Vec<Chart>, _) = chart
        .subcharts
        .drain(..)
        .partition(|subchart| dependencies.iter().any(|dependency| provides(subchart, dependency)));
    chart.subcharts = undeclared;
    for dependency in &mut dependencies {
        let found = declared.iter().find(|subchart| provides(subchart, dependency));
        dependency.name = dependency.key().to_owned();
        if let Some(found) = found {
            *count += found.walk().len();
            limits::SUBCHARTS.check(*count, "the chart")?;
            limits::hold(found.weight())?;
            let mut subchart = found.clone();
            subchart.metadata.name.clone_from(&dependency.name);
            chart.subcharts.push(subchart);
        }
    }
    let values = coalesce::final_values_under(chart, values, &|key| switches.contains(key))?;
    for off in dependencies.extract_if(.., |dependency| !is_enabled(dependency, &values, prefix)) {
        chart.subcharts.retain(|subchart| subchart.metadata.name != off.name);
    }
    for subchart in &mut chart.subcharts {
        let prefix = format!("{prefix}{}.", subchart.metadata.name);
        select(subchart, &values, &prefix, switches, count)?;
    }
    chart.metadata.dependencies = Some(dependencies).filter(|dependencies| !dependencies.is_empty());
    Ok(())
}

/// The first condition that is a boolean decides. Failing that, any tag that is on beats those that are off.
fn is_enabled(dependency: &Dependency, values: &Map, prefix: &str) -> bool {
    let switch = |value: Option<Value>| if let Some(Value::Bool(on)) = value { Some(on) } else { None };
    let mut conditions = dependency.condition.trim().split(',').filter(|path| !path.is_empty());
    let tags = dependency.tags.iter().filter_map(|tag| switch(values.table("tags")?.get(tag)));
    conditions.find_map(|path| switch(at(values, &format!("{prefix}{path}")))).or(tags.max()).unwrap_or(true)
}

/// Makes each chart's defaults hold those of its subcharts, and below them what it imports.
fn import_values(chart: &mut Chart) -> Result<()> {
    chart.subcharts.iter_mut().try_for_each(import_values)?;
    let Some(dependencies) = &chart.metadata.dependencies else { return Ok(()) };
    let (values, imported) = (Map::default(), Map::default());
    coalesce::fill(chart, &values, Nulls::Keep, &|_| true)?;
    for dependency in dependencies {
        for (child, parent) in &dependency.imports {
            if let Some(Value::Map(table, _)) = at(&values, &format!("{}.{child}", dependency.name)) {
                let depth = if parent == "." { 0 } else { limits::NESTING.get() };
                let steps = parent.rsplit('.').take(depth);
                let placed = steps.fold(coalesce::copy(&table, Nulls::Keep), |inner, key| {
                    Map::from_iter([(key, inner.into())])
                });
                coalesce::underlay(&imported, &placed, Nulls::Keep);
                limits::check()?;
            }
        }
    }
    coalesce::underlay(&values, &imported, Nulls::Keep);
    chart.values = values;
    Ok(())
}

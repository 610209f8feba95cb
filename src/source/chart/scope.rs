//! The `.` that a chart's templates start with.

use super::coalesce::at;
use super::load::Chart;
use super::metadata::{Dependency, Metadata, line, string};
use crate::error::Result;
use crate::gotemplate::functions::{Args, Function, Outcome, moves, yaml_or_empty};
use crate::gotemplate::{GoType, Map, Value, text_of, types};
use crate::manifest::Fields;
use crate::source::Request;

pub static VALUES: GoType = GoType::new("common.Values", &METHODS);

static METHODS: [Function; 4] = [
    moves("AsMap", "a", |_, a| Ok(a.map(0).into())),
    moves("YAML", "a", |_, a| Ok([&text_of(&yaml_or_empty(&a[0])?)?[..], b"\n"].concat().into())),
    moves("Table", "as", |_, a| find(a, true)),
    moves("PathValue", "as", |_, a| find(a, false)),
];

fn find(a: Args<'_>, wants_table: bool) -> Outcome {
    match at(&a.map(0), &a.text(1)) {
        Some(Value::Map(table, _)) if wants_table => Ok(Value::Map(table, &VALUES)),
        Some(value) if !wants_table && value.as_map().is_none() => Ok(value),
        _ => Err(format!("{:?} is not a {}", a.text(1), if wants_table { "table" } else { "value" })),
    }
}

/// A chart, with the name that its templates are known under and the map that they share.
pub struct Scope<'a> {
    pub chart: &'a Chart,
    pub prefix: String,
    pub data: Map,
}

pub fn scopes<'a>(chart: &'a Chart, values: &Map, request: &Request) -> Result<Vec<Scope<'a>>> {
    let release = Map::from_iter([
        ("Name", request.name.as_str().into()),
        ("Namespace", request.namespace.as_str().into()),
        ("IsUpgrade", request.is_upgrade.into()),
        ("IsInstall", (!request.is_upgrade).into()),
        ("Revision", Value::int(1)),
        ("Service", "Helm".into()),
    ]);
    let shared =
        Map::from_iter([("Release", release.into()), ("Capabilities", request.cluster.capabilities()?)]);
    let mut scopes = Vec::new();
    add(chart, values.clone(), None, &shared, &mut scopes);
    Ok(scopes)
}

fn add<'a>(
    chart: &'a Chart,
    values: Map,
    parent: Option<&str>,
    shared: &Map,
    scopes: &mut Vec<Scope<'a>>,
) -> Map {
    let name = &chart.metadata.name;
    let prefix = parent.map_or_else(|| name.clone(), |parent| format!("{parent}/charts/{name}"));
    let subcharts = chart.subcharts.iter().map(|subchart| {
        let name = subchart.metadata.name.as_str();
        let own = at(&values, name).and_then(|own| own.as_map().cloned()).unwrap_or_default();
        (name, add(subchart, own, Some(&prefix), shared, scopes).into())
    });
    let data = shared.shallow_copy();
    data.insert("Subcharts", subcharts.collect::<Map>());
    data.insert("Chart", chart_value(&chart.metadata, parent.is_none()));
    data.insert("Files", super::files::value(&chart.files));
    data.insert("Values", Value::Map(values, &VALUES));
    scopes.push(Scope { chart, prefix, data: data.clone() });
    data
}

fn chart_value(metadata: &Metadata, is_root: bool) -> Value {
    let fields = &metadata.fields;
    let lines = |key: &str| Value::list(fields[key].items().iter().map(|item| line(item).into()));
    let maintainer = |person: &serde_json::Value| {
        Map::from_iter(
            [("Name", "name"), ("Email", "email"), ("URL", "url")]
                .map(|(name, key)| (name, line(&person[key]).into())),
        )
        .into()
    };
    let annotations = match fields["annotations"].is_object() {
        true => Value::Map(
            fields["annotations"].entries().map(|(key, text)| (key.as_str(), string(text).into())).collect(),
            &types::STRING_MAP,
        ),
        false => Value::NilOf(&types::STRING_MAP),
    };
    Map::from_iter([
        ("Name", metadata.name.as_str().into()),
        ("Home", line(&fields["home"]).into()),
        ("Sources", lines("sources")),
        ("Version", metadata.version.as_str().into()),
        ("Description", line(&fields["description"]).into()),
        ("Keywords", lines("keywords")),
        ("Maintainers", Value::list(fields["maintainers"].items().iter().map(maintainer))),
        ("Icon", line(&fields["icon"]).into()),
        ("APIVersion", metadata.api_version.as_str().into()),
        ("Condition", line(&fields["condition"]).into()),
        ("Tags", line(&fields["tags"]).into()),
        ("AppVersion", line(&fields["appVersion"]).into()),
        ("Deprecated", (fields["deprecated"] == true).into()),
        ("Annotations", annotations),
        ("KubeVersion", metadata.kube_version.as_str().into()),
        ("Dependencies", Value::list(metadata.dependencies.iter().flatten().map(dependency_value))),
        ("Type", metadata.chart_type.as_str().into()),
        ("IsRoot", is_root.into()),
    ])
    .into()
}

fn dependency_value(dependency: &Dependency) -> Value {
    let import = |(child, parent): &(String, String)| {
        Value::Map(
            Map::from_iter([("child", child.as_str().into()), ("parent", parent.as_str().into())]),
            &types::STRING_MAP,
        )
    };
    Map::from_iter([
        ("Name", dependency.name.as_str().into()),
        ("Version", dependency.version.as_str().into()),
        ("Repository", dependency.repository.as_str().into()),
        ("Condition", dependency.condition.as_str().into()),
        ("Tags", Value::list(dependency.tags.iter().map(|tag| tag.as_str().into()))),
        ("Enabled", true.into()),
        ("ImportValues", Value::list(dependency.imports.iter().map(import))),
        ("Alias", dependency.alias.as_str().into()),
    ])
    .into()
}

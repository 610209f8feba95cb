//! The `.` that a chart's templates start with.

use super::Helm;
use super::coalesce::at;
use super::load::Chart;
use super::metadata::{Dependency, Metadata, line, string};
use crate::error::Result;
use crate::gotemplate::functions::{Args, Function, Outcome, moves, yaml_or_empty};
use crate::gotemplate::{Field, GoType, Map, Value, text_of, types};
use crate::manifest::Fields;
use crate::source::Request;

pub static VALUES: GoType = GoType::new("common.Values", &METHODS);

pub static VALUES_OF_HELM_3: GoType = GoType::new("chartutil.Values", &METHODS);
static CHART: GoType = GoType::new("struct { chart.Metadata; IsRoot bool }", &[]);
static PART: GoType = GoType::new("*chart.Part", &[]);

static METHODS: [Function; 4] = [
    moves("AsMap", "a", |_, a| Ok(a.map(0).into())),
    moves("YAML", "a", |_, a| Ok([&text_of(&yaml_or_empty(&a[0])?)?[..], b"\n"].concat().into())),
    moves("Table", "as", |_, a| find(a, true)),
    moves("PathValue", "as", |_, a| find(a, false)),
];

fn find(a: Args<'_>, wants_table: bool) -> Outcome {
    match at(&a.map(0), &a.text(1)) {
        Some(Value::Map(table, _)) if wants_table => Ok(Value::Map(table, a[0].go_type().unwrap_or(&VALUES))),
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
    let shared = Map::from_iter([
        ("Release", release.into()),
        ("Capabilities", request.cluster.capabilities(request.helm)?),
    ]);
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
    data.insert("Chart", chart_value(&chart.metadata, parent.is_none(), chart.helm));
    data.insert("Files", super::files::value(&chart.files));
    data.insert("Values", Value::Map(values, chart.helm.values_type));
    scopes.push(Scope { chart, prefix, data: data.clone() });
    data
}

/// A struct in Helm 3, and a map in Helm 4. Each field has its name, its name in JSON and its value.
fn structure(of: &'static GoType, helm: Helm, fields: Vec<(&'static str, &'static str, Value)>) -> Value {
    if !helm.chart_is_struct {
        return fields.into_iter().map(|(name, _, value)| (name, value)).collect::<Map>().into();
    }
    let field = |(name, json, value): (_, &'static str, _)| {
        if json.is_empty() { Field::new(name, value) } else { Field::optional(name, json, value) }
    };
    Value::record(of, fields.into_iter().map(field).collect())
}

fn chart_value(metadata: &Metadata, is_root: bool, helm: Helm) -> Value {
    let fields = &metadata.fields;
    let text = |name, key| (name, key, line(&fields[key]).into());
    let lines =
        |name, key| (name, key, Value::list(fields[key].items().iter().map(|item| line(item).into())));
    let maintainer = |person: &serde_json::Value| {
        structure(
            &PART,
            helm,
            [("Name", "name"), ("Email", "email"), ("URL", "url")]
                .map(|(name, key)| (name, key, line(&person[key]).into()))
                .into(),
        )
    };
    let annotations = match fields["annotations"].is_object() {
        true => Value::Map(
            fields["annotations"].entries().map(|(key, text)| (key.as_str(), string(text).into())).collect(),
            &types::STRING_MAP,
        ),
        false => Value::NilOf(&types::STRING_MAP),
    };
    let dependencies =
        metadata.dependencies.iter().flatten().map(|dependency| dependency_value(dependency, helm));
    let all = vec![
        ("Name", "name", metadata.name.as_str().into()),
        text("Home", "home"),
        lines("Sources", "sources"),
        ("Version", "version", metadata.version.as_str().into()),
        text("Description", "description"),
        lines("Keywords", "keywords"),
        ("Maintainers", "maintainers", Value::list(fields["maintainers"].items().iter().map(maintainer))),
        text("Icon", "icon"),
        ("APIVersion", "apiVersion", metadata.api_version.as_str().into()),
        text("Condition", "condition"),
        text("Tags", "tags"),
        text("AppVersion", "appVersion"),
        ("Deprecated", "deprecated", (fields["deprecated"] == true).into()),
        ("Annotations", "annotations", annotations),
        text("KubeVersion", "kubeVersion"),
        ("Dependencies", "dependencies", Value::list(dependencies)),
        text("Type", "type"),
        ("IsRoot", "", is_root.into()),
    ];
    structure(&CHART, helm, all)
}

fn dependency_value(dependency: &Dependency, helm: Helm) -> Value {
    let import = |(child, parent): &(String, String)| {
        Value::Map(
            Map::from_iter([("child", child.as_str().into()), ("parent", parent.as_str().into())]),
            &types::STRING_MAP,
        )
    };
    let all = vec![
        ("Name", "name", dependency.name.as_str().into()),
        ("Version", "version", dependency.version.as_str().into()),
        ("Repository", "repository", dependency.repository.as_str().into()),
        ("Condition", "condition", dependency.condition.as_str().into()),
        ("Tags", "tags", Value::list(dependency.tags.iter().map(|tag| tag.as_str().into()))),
        ("Enabled", "enabled", true.into()),
        ("ImportValues", "import-values", Value::list(dependency.imports.iter().map(import))),
        ("Alias", "alias", dependency.alias.as_str().into()),
    ];
    structure(&PART, helm, all)
}

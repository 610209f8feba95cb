//! Helm charts, loaded and rendered as Helm does it.

mod capabilities;
mod coalesce;
mod dependencies;
mod dialect;
mod engine;
mod files;
mod ignore;
mod load;
mod metadata;
mod missing;
mod order;
mod schema;
mod scope;
mod served;
mod syntax;
mod unpack;

use std::sync::Arc;

use bstr::ByteSlice;
pub use capabilities::Cluster;
pub use dialect::Helm;
use engine::Engine;
pub use engine::release_name;

use load::{Chart, Definition};
pub(super) use order::{arrange_objects, cut};
pub use schema::fits_common_schema;
pub(super) use schema::validate;
pub(super) use unpack::Unpacker;

use super::given::{self, Origins};
use super::redact::redact;
use super::{Printed, Request, World};
use crate::error::{Error, Result, line_at};
use crate::gotemplate::Map;
use crate::limits::Budget;
use crate::manifest::{self, Object, Origin, Release, Section};
use crate::semver::Constraint;

pub fn release(request: &Request, world: &mut World) -> Result<Release> {
    with_engine(request, world, |chart, origins, engine, world| {
        let files = if request.include_crds { chart.definitions() } else { Vec::new() };
        let definitions = files.into_iter().map(read_definitions).collect::<Result<Vec<_>>>()?;
        let definitions = definitions.into_iter().flatten().flat_map(Object::flatten).collect();
        given::release(engine, origins, definitions, request, world)
    })
}

fn read_definitions(file: Definition) -> Result<Vec<Object>> {
    let (content, source) = (file.content.read_unkept()?, file.content);
    let text = super::text::as_text(&content, &file.path)?;
    let origin = Origin {
        path: file.path.as_str().into(),
        name: file.name.as_str().into(),
        section: Section::Definitions,
        stage: 0,
        line_of: Arc::new(move |offset| source.read().map_or(1, |source| line_at(source, offset))),
    };
    manifest::outline_documents(text, &order::header(&file.name), &origin)
}

pub fn raw(request: &Request, world: &mut World) -> Result<Printed> {
    with_engine(request, world, |chart, _, engine, world| {
        let definitions = if request.include_crds { chart.definitions() } else { Vec::new() };
        order::print_as_helm(&definitions, engine.documents(world)?, request)
    })
}

pub(super) fn copy_values(values: &Map) -> Map {
    coalesce::copy(values, coalesce::Nulls::Keep)
}

fn with_engine<T>(
    request: &Request,
    world: &mut World,
    render: impl FnOnce(&Chart, &Origins, &mut Engine, &mut World) -> Result<T>,
) -> Result<T> {
    let (name, _budget) = (super::text::display(&request.source), Budget::open());
    let mut chart = match request.is_remote() {
        true => {
            let archive = request.remote.chart(&request.source.to_string_lossy(), &mut world.downloads)?;
            load::from_archive(&name, &archive[..], request.helm)?
        }
        false => load::from_path(&request.source, request.helm)?,
    };
    let given =
        super::values::read(request, &mut world.decrypted, &|name, parse| chart.values_in(name, parse))?;
    given::plant_made(&given, &request.made)?;
    let request = &*request.allowing_for(&world.decrypted);
    if request.drops_defaults {
        chart.values = Map::default();
    }
    missing::fetch(&mut chart, request, world, 0)?;
    check(&chart, request)?;
    let rendered = run(&mut chart, &given, request, |chart, engine| {
        render(chart, &origins(chart, &given), engine, world)
    });
    let rendered = rendered.map_err(|error| {
        let is_public = |text: &str| {
            chart
                .walk()
                .iter()
                .flat_map(|chart| &chart.templates)
                .any(|(_, source)| source.read().is_ok_and(|source| source.contains_str(text)))
        };
        redact(error, &origins(&chart, &given), request, world, is_public)
    });
    discard(request.is_last, chart);
    rendered
}

fn origins(chart: &Chart, given: &Map) -> Origins {
    let (mut defaults, mut open) = (Vec::new(), vec![(Vec::new(), chart)]);
    while let Some((path, chart)) = open.pop() {
        for subchart in chart.subcharts.iter().filter(|subchart| !subchart.is_library()) {
            open.push(([&path[..], std::slice::from_ref(&subchart.metadata.name)].concat(), subchart));
        }
        defaults.push((path, chart.values.clone()));
    }
    Origins { given: given.clone(), defaults }
}

/// Freeing a chart piece by piece takes a tenth of its render.
pub(super) fn discard<T>(is_last: bool, value: T) {
    if is_last {
        std::mem::forget(value);
    }
}

fn run<T>(
    chart: &mut Chart,
    given: &Map,
    request: &Request,
    render: impl FnOnce(&Chart, &mut Engine) -> Result<T>,
) -> Result<T> {
    dependencies::resolve(chart, given)?;

    let values = coalesce::final_values(chart, given)?;
    if !request.skip_schema_validation {
        schema::check(chart, &values)?;
    }
    let rendered = Engine::new(chart, &values, request).and_then(|mut engine| {
        let rendered = render(chart, &mut engine);
        discard(request.is_last, engine);
        rendered
    });
    discard(request.is_last, values);
    rendered
}

fn check(chart: &Chart, request: &Request) -> Result<()> {
    let is_label = |part: &str| {
        !part.is_empty()
            && part.trim_matches('-') == part
            && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    if request.name.len() > 53 || !request.name.split('.').all(is_label) {
        return Err(Error::new(format!(
            "invalid release name {:?}: use up to 53 lower-case letters, digits, `-` and `.`",
            request.name
        )));
    }
    if chart.is_library() {
        return Err(Error::new(format!(
            "{} is a library chart, which cannot be installed",
            chart.metadata.name
        )));
    }
    let (wanted, actual) = (&chart.metadata.kube_version, request.cluster.kube_version(request.helm)?);
    let fits = || Some(wanted.parse::<Constraint>().ok()?.allows(&actual.normalized.parse().ok()?));
    if !wanted.is_empty() && fits() != Some(true) {
        let error = Error::new(format!(
            "chart requires kubeVersion: {wanted} which is incompatible with Kubernetes {}",
            actual.full
        ));
        return Err(error.note("give your cluster's version with --kube-version"));
    }
    Ok(())
}

//! Helm charts, loaded and rendered as Helm does it.

mod capabilities;
mod coalesce;
mod dependencies;
mod engine;
mod files;
mod ignore;
mod load;
mod metadata;
mod order;
mod schema;
mod scope;
mod unpack;

use bstr::ByteSlice;
pub use capabilities::Cluster;
use engine::Engine;
use load::Chart;

use super::generated::analyse;
use super::redact::redact;
use super::{Printed, Request, World};
use crate::error::{Error, Result};
use crate::gotemplate::Map;
use crate::manifest::{self, Object, Origin, Release, Section};
use crate::parallel;
use crate::semver::Constraint;

pub fn release(request: &Request, world: &mut World) -> Result<Release> {
    with_engine(request, |chart, engine| {
        let analysis = analyse(engine, world)?;
        let mut objects = Vec::new();
        for file in chart.definitions().iter().filter(|_| request.include_crds) {
            let text = super::text::as_text(&file.content, &file.path)?;
            let origin = Origin::verbatim(&file.path, &file.name, Section::Definitions, text.into());
            objects.extend(
                manifest::outline_documents(text, &order::header(&file.name), &origin)?
                    .into_iter()
                    .flat_map(Object::flatten),
            );
        }
        objects.extend(order::arrange_objects(analysis.files, request)?);
        let mut release = Release::new(&request.name, &request.namespace, objects);
        (release.steps, release.digests, release.notes) = (analysis.steps, analysis.digests, world.notes());
        release.is_templated = true;
        Ok(release)
    })
}

pub fn raw(request: &Request, world: &mut World) -> Result<Printed> {
    with_engine(request, |chart, engine| {
        let definitions = if request.include_crds { chart.definitions() } else { Vec::new() };
        order::print_as_helm(&definitions, engine.documents(world)?, request)
    })
}

fn with_engine<T>(request: &Request, render: impl FnOnce(&Chart, &mut Engine) -> Result<T>) -> Result<T> {
    let given = request.values.read()?;
    let mut chart = load::load(&request.source)?;
    check(&chart, request)?;
    let rendered = run(&mut chart, &given, request, render);
    let rendered = rendered.map_err(|error| {
        let is_public = |text: &str| {
            chart
                .walk()
                .iter()
                .flat_map(|chart| &chart.templates)
                .any(|(_, source)| source.contains_str(text))
        };
        redact(error, &given, &chart.values, is_public)
    });
    discard(request, chart);
    rendered
}

/// Freeing a chart piece by piece takes a tenth of its render.
fn discard<T>(request: &Request, value: T) {
    if request.is_last {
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
    let checks = if request.skip_schema_validation { Vec::new() } else { schema::checks(chart, &values)? };
    // Compiling a schema takes about as long as the render, so they run side by side.
    let validate = (!checks.is_empty()).then_some(|| checks.iter().try_for_each(schema::validate));
    let (validated, rendered) = parallel::beside(validate, || {
        let mut engine = Engine::new(chart, &values, request)?;
        let rendered = render(chart, &mut engine);
        discard(request, engine);
        rendered
    });
    discard(request, (values, checks));
    validated.transpose().and(rendered)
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
    let declared = chart.metadata.dependencies.iter().flatten().map(|dependency| dependency.name.as_str());
    let missing: Vec<&str> = declared
        .filter(|name| chart.subcharts.iter().all(|subchart| subchart.metadata.name != *name))
        .collect();
    if !missing.is_empty() {
        let error = Error::new(format!(
            "found in Chart.yaml, but missing in charts/ directory: {}",
            missing.join(", ")
        ));
        return Err(error.note(format!("fetch them with: helm dependency build {}", chart.path)));
    }
    let (wanted, actual) = (&chart.metadata.kube_version, request.cluster.kube_version()?);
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

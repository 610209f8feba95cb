//! Jinja packages: a folder with `templates/` and `values/`.

mod functions;
mod holes;
mod maker;

use std::path::Path;
use std::sync::Arc;

use holes::{Holes, Sink};
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value as Json, json};

use super::chart::{self, Unpacker};
use super::generated::{Program, Sampler, analyse};
use super::redact::redact;
use super::{Printed, Request, World, excerpt, text, values};
use crate::error::{Error, Result};
use crate::gotemplate::{Host, Map, to_json_value};
use crate::manifest::{Object, Release};
use crate::{limits, watchdog};

const DEFAULTS: &str = "values/default.yaml";
const SCHEMA: &str = "values/schema.json";

pub fn is_package(path: &Path) -> bool {
    path.join("templates").is_dir() && path.join("values").is_dir()
}

struct Template {
    /// Its path below `templates/`.
    name: String,
    path: String,
    source: Arc<str>,
}

struct Package {
    templates: Vec<Template>,
    /// The indices of those that print objects.
    printing: Vec<usize>,
    context: Json,
}

pub fn release(request: &Request, world: &mut World) -> Result<Release> {
    with_package(request, world, |package, world| {
        analyse(package, &request.patches, world)?.into_release(Vec::new(), request, world)
    })
}

pub fn raw(request: &Request, world: &mut World) -> Result<Printed> {
    with_package(request, world, |package, world| {
        let files = package.render(&Vec::from_iter(0..package.printing.len()), world)?;
        Ok(Printed::of(&chart::arrange_objects(files, request)?))
    })
}

fn with_package<T>(
    request: &Request,
    world: &mut World,
    work: impl FnOnce(&mut Package, &mut World) -> Result<T>,
) -> Result<T> {
    let (root, given) = (&request.source, values::read(request, &|_| Ok(None))?);
    let optional =
        |name: &str| root.join(name).exists().then(|| text::read_bytes(&root.join(name))).transpose();
    let defaults = values::parse(
        &optional(DEFAULTS)?.unwrap_or_default(),
        &text::display(&root.join(DEFAULTS)),
        request.helm,
    )?;
    let values = Map::default();
    [&defaults, &given].into_iter().for_each(|layer| values::overlay(&values, &chart::copy_values(layer)));
    let values = to_json_value(&values.into())?;
    if let Some(schema) = optional(SCHEMA)?.filter(|_| !request.skip_schema_validation) {
        let check = chart::Check {
            schema: schema.into(),
            file: text::display(&root.join(SCHEMA)),
            values: values.clone(),
        };
        watchdog::watch(&check.file, || chart::validate(&check))?;
    }
    let (templates, kube) =
        (read_templates(&root.join("templates"))?, request.cluster.kube_version(request.helm)?);
    let prints = |name: &str| {
        !name.split('/').any(|step| step.starts_with('_'))
            && [".yaml", ".yml", ".j2", ".jinja"].iter().any(|ending| name.ends_with(ending))
    };
    let context = json!({
        "values": values,
        "release": { "name": request.name, "namespace": request.namespace, "is_upgrade": request.is_upgrade },
        "capabilities": { "kube_version": kube.normalized[1..], "api_versions": request.cluster.all_api_versions(request.helm) },
    });
    let mut package = Package {
        printing: (0..templates.len()).filter(|index| prints(&templates[*index].name)).collect(),
        templates,
        context,
    };
    if package.printing.is_empty() {
        return Err(Error::new(format!(
            "{} has no Chart.yaml, and no Jinja templates either",
            root.display()
        )));
    }
    watchdog::wake();
    let rendered = watchdog::watch(&text::display(root), || work(&mut package, world));
    rendered.map_err(|error| {
        redact(error, &given, &defaults, world, |text| {
            package.templates.iter().any(|template| template.source.contains(text))
        })
    })
}

/// All files but hidden ones, and those of a chart that lies among them.
fn read_templates(folder: &Path) -> Result<Vec<Template>> {
    let files = Unpacker::default().folder(folder)?;
    let charts: Vec<&str> = files.iter().filter_map(|(name, _)| name.strip_suffix("Chart.yaml")).collect();
    let own = files.iter().filter(|(name, _)| {
        !charts.iter().any(|chart| name.starts_with(chart))
            && !name.split('/').any(|step| step.starts_with('.'))
    });
    let template = |(name, content): &(String, crate::gotemplate::Str)| {
        let path = text::display(&folder.join(name));
        Ok(Template {
            source: text::as_text(content, &path)?.replace("\r\n", "\n").into(),
            name: name.clone(),
            path,
        })
    };
    own.map(template).collect()
}

impl Package {
    fn environment(&self, link: &maker::Link, holes: &Holes) -> Result<Environment<'_>> {
        let mut environment = Environment::new();
        let syntax = minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build();
        environment.set_syntax(syntax.map_err(|error| self.explain(&error))?);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
        environment.set_fuel(Some(limits::STEPS as u64));
        // Either would print the values.
        environment.set_debug(false);
        environment.remove_global("debug");
        holes.install(&mut environment);
        functions::install(&mut environment, link);
        for (name, value) in crate::manifest::Fields::entries(&self.context) {
            environment.add_global(name.clone(), functions::from_json(value));
        }
        self.templates
            .iter()
            .try_for_each(|template| environment.add_template(&template.name, &template.source))
            .map_err(|error| self.explain(&error))?;
        Ok(environment)
    }

    fn render(&self, files: &[usize], host: &mut dyn Host) -> Result<Vec<Vec<Object>>> {
        maker::serve(host, |link| {
            let holes = Holes::default();
            let environment = self.environment(link, &holes)?;
            let render = |file: &usize| {
                let template = &self.templates[self.printing[*file]];
                let mut sink = Sink::new(&holes, &template.source);
                let rendered = environment
                    .get_template(&template.name)
                    .and_then(|found| found.render_captured_to((), &mut sink));
                rendered.map_err(|error| self.explain(&error))?;
                link.end_file();
                sink.objects(&template.path, &format!("templates/{}", template.name))
            };
            files.iter().map(render).collect()
        })
    }

    fn explain(&self, error: &minijinja::Error) -> Error {
        let chain =
            std::iter::successors(Some(error), |error| std::error::Error::source(*error)?.downcast_ref());
        let mut chain: Vec<&minijinja::Error> = chain.collect();
        let cause = chain.pop().unwrap_or(error);
        let template = |error: &minijinja::Error| {
            self.templates.iter().find(|template| Some(template.name.as_str()) == error.name())
        };
        let mut explained = Error::new(match (cause.kind(), cause.detail()) {
            (minijinja::ErrorKind::OutOfFuel, _) => {
                format!("the template ran past the limit of {} steps", limits::STEPS)
            }
            (minijinja::ErrorKind::WriteFailure, _) => {
                format!("the output is past the limit of {} MiB", limits::TEXT_BYTES >> 20)
            }
            (minijinja::ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
            (kind, detail) => detail.map_or(kind.to_string(), |detail| format!("{kind}: {detail}")),
        });
        if let Some(found) = template(cause) {
            explained = match cause.range() {
                Some(span) => explained.in_place(excerpt::place(&found.path, found.source.as_bytes(), span)),
                None => explained.at(&found.path, cause.line().unwrap_or(1)),
            };
        }
        let callers = chain
            .iter()
            .rev()
            .filter_map(|outer| Some(format!("included from {}:{}", template(outer)?.path, outer.line()?)));
        callers.take(12).fold(explained, Error::note)
    }
}

impl Program for Package {
    fn file_count(&self) -> usize {
        self.printing.len()
    }

    fn evaluate(&mut self, files: &[usize], sampler: &mut Sampler<'_>) -> Result<Vec<Vec<Object>>> {
        self.render(files, sampler)
    }
}

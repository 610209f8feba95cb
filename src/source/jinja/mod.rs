//! Jinja packages: a folder with `templates/` and `values/`.

mod environment;
mod functions;
mod holes;
mod maker;

use std::path::Path;
use std::sync::Arc;

use environment::{environment, explain};
use holes::{Holes, Sink};
use minijinja::Environment;
use serde_json::json;

use super::chart::{self, Unpacker};
use super::generated::{Program, Sampler};
use super::given::{self, Origins};
use super::redact::redact;
use super::{Printed, Request, World, text, values};
use crate::error::{Error, Result};
use crate::gotemplate::{Bytes, Host, Map, to_json_value};
use crate::limits::{self, Budget};
use crate::manifest::{Object, Release};

const DEFAULTS: &str = "values/default.yaml";
/// One unit of MiniJinja's fuel pays for an instruction or for 64 bytes, which it may keep. So that a template runs out
/// of fuel within the limit on memory, a unit counts for this many steps.
const STEPS_PER_FUEL: usize = 5;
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

struct Package<'a> {
    templates: &'a [Template],
    /// The indices of those that print objects.
    printing: Vec<usize>,
    environment: Environment<'a>,
    holes: Holes,
    values: Map,
}

pub fn release(request: &Request, world: &mut World) -> Result<Release> {
    with_package(request, world, |package, origins, world| {
        given::release(package, origins, Vec::new(), request, world)
    })
}

pub fn raw(request: &Request, world: &mut World) -> Result<Printed> {
    with_package(request, world, |package, _, world| {
        let files = package.render(&Vec::from_iter(0..package.printing.len()), world)?;
        Ok(Printed::of(&chart::arrange_objects(files, request)?))
    })
}

fn with_package<T>(
    request: &Request,
    world: &mut World,
    work: impl FnOnce(&mut Package<'_>, &Origins, &mut World) -> Result<T>,
) -> Result<T> {
    let _budget = Budget::open();
    let (root, given) = (&request.source, values::read(request, &mut world.decrypted, &|_, _| Ok(None))?);
    let optional =
        |name: &str| root.join(name).exists().then(|| text::read_bytes(&root.join(name))).transpose();
    let defaults = values::parse(
        &optional(DEFAULTS)?.unwrap_or_default(),
        &text::display(&root.join(DEFAULTS)),
        request.helm,
    )?;
    given::plant_made(&given, &request.made)?;
    let request = &*request.allowing_for(&world.decrypted);
    let values = Map::default();
    for layer in [&defaults, &given] {
        super::overlay::overlay(&values, &chart::copy_values(layer));
    }
    if let Some(schema) = optional(SCHEMA)?.filter(|_| !request.skip_schema_validation) {
        chart::validate(&schema.into(), &text::display(&root.join(SCHEMA)), &values)?;
    }
    let (templates, kube) =
        (read_templates(&root.join("templates"))?, request.cluster.kube_version(request.helm)?);
    let prints = |name: &str| {
        !name.split('/').any(|step| step.starts_with('_'))
            && [".yaml", ".yml", ".j2", ".jinja"].iter().any(|ending| name.ends_with(ending))
    };
    let mut context = json!({
        "release": { "name": request.name, "namespace": request.namespace, "is_upgrade": request.is_upgrade },
        "capabilities": { "kube_version": kube.normalized[1..], "api_versions": request.cluster.all_api_versions(request.helm) },
    });
    // The values are set apart from the rest, as `json!` would copy them.
    context["values"] = to_json_value(&values.clone().into())?;
    let printing: Vec<usize> = (0..templates.len()).filter(|index| prints(&templates[*index].name)).collect();
    if printing.is_empty() {
        return Err(Error::new(format!(
            "{} has no Chart.yaml, and no Jinja templates either",
            root.display()
        )));
    }
    let (holes, origins) = (Holes::default(), Origins { given, defaults: vec![(Vec::new(), defaults)] });
    let environment = environment(&templates, &context, &holes).map_err(|error| explain(&error, &templates));
    let rendered = environment.and_then(|environment| {
        let mut package = Package { templates: &templates, printing, environment, holes, values };
        let rendered = work(&mut package, &origins, world);
        chart::discard(request.is_last, package);
        rendered
    });
    rendered.map_err(|error| {
        redact(error, &origins, request, world, |text| {
            templates.iter().any(|template| template.source.contains(text))
        })
    })
}

/// All files but hidden ones, and those of a chart that lies among them.
fn read_templates(folder: &Path) -> Result<Vec<Template>> {
    let files = Unpacker::default().folder(folder)?;
    let charts: Vec<&str> = files
        .iter()
        .filter_map(|(name, _)| name.strip_suffix("Chart.yaml"))
        .filter(|folder| folder.is_empty() || folder.ends_with('/'))
        .collect();
    let own = files.iter().filter(|(name, _)| {
        !charts.iter().any(|chart| name.starts_with(chart))
            && !name.split('/').any(|step| step.starts_with('.'))
    });
    let template = |(name, content): &(String, Bytes)| {
        let path = text::display(&folder.join(name));
        Ok(Template {
            source: text::as_text(content.read()?, &path)?.replace("\r\n", "\n").into(),
            name: name.clone(),
            path,
        })
    };
    own.map(template).collect()
}

impl Package<'_> {
    fn render(&mut self, files: &[usize], host: &mut dyn Host) -> Result<Vec<Vec<Object>>> {
        maker::serve(host, || {
            let render = |file: &usize| {
                let template = &self.templates[self.printing[*file]];
                let mut sink = Sink::new(&self.holes, template.source.clone());
                let fuel = (limits::steps_left() / STEPS_PER_FUEL) as u64;
                self.environment.set_fuel(Some(fuel));
                let rendered = self
                    .environment
                    .get_template(&template.name)
                    .and_then(|found| found.render_captured_to((), &mut sink));
                let fuel_levels =
                    rendered.map_err(|error| explain(&error, self.templates))?.state().fuel_levels();
                limits::spend(fuel_levels.map_or(0, |(used, _)| used as usize) * STEPS_PER_FUEL)?;
                maker::end_file();
                sink.output.objects(&template.path, &format!("templates/{}", template.name))
            };
            files.iter().map(render).collect()
        })
    }
}

impl Program for Package<'_> {
    fn file_count(&self) -> usize {
        self.printing.len()
    }

    fn path(&self, file: usize) -> &str {
        &self.templates[self.printing[file]].path
    }

    fn change_values(&mut self, change: &mut dyn FnMut(&Map)) -> Result<()> {
        change(&self.values);
        let values = to_json_value(&self.values.clone().into())?;
        self.environment.add_global("values", functions::from_json(&values));
        Ok(())
    }

    /// Jinja's own filters do not report their calls. These can change a text for some draws only.
    fn hides_calls(&self) -> bool {
        let filters = ["replace", "select", "reject", "unique", "split", "trim(", "urlencode", "tojson"];
        self.templates.iter().any(|template| filters.iter().any(|filter| template.source.contains(filter)))
    }

    fn evaluate(&mut self, files: &[usize], sampler: &mut Sampler<'_>) -> Result<Vec<Vec<Object>>> {
        self.render(files, sampler)
    }
}

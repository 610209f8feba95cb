//! A folder with a `kustomization.yaml`, and the charts and remote bases that its build asks for.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use super::followed::{Marks, revealed};
use super::{Cluster, Layer, Printed, Request, World, chart, stream};
use crate::error::{Error, Result};
use crate::fetch::check_allowed;
use crate::fetch::git::Repository;
use crate::kustomize::{self, Built, ChartSource, Host, SecretNames, Template};
use crate::manifest::{Object, Release, Section};

/// The folder to build, where the source is a kustomization's folder or its file.
pub fn folder_of(request: &Request) -> Option<&Path> {
    let (source, options) = (request.source.as_path(), &request.kustomize);
    if options.kustomization.is_some() || options.files.is_some() {
        return Some(source);
    }
    if kustomize::FILE_NAMES.iter().any(|name| source.ends_with(name)) && source.is_file() {
        return source
            .parent()
            .map(|folder| if folder.as_os_str().is_empty() { Path::new(".") } else { folder });
    }
    let is_taken = || {
        source.join("Chart.yaml").exists() || super::jinja::is_package(source) || stream::is_staged(source)
    };
    (request.remote.repo.is_none() && kustomize::file_in(source).is_some() && !is_taken()).then_some(source)
}

/// The `namespace` of the kustomization that is the source. Its Jobs belong there, unless the user names another.
pub fn own_namespace(request: &Request) -> Option<String> {
    let (folder, options) = (folder_of(request)?, &request.kustomize);
    let body = match &options.kustomization {
        Some(inline) => inline.body.clone(),
        None => kustomize::read(folder, options.files()).ok()??,
    };
    body["namespace"].as_str().filter(|namespace| !namespace.is_empty()).map(str::to_owned)
}

/// The release, with stand-ins for what its charts generate. It may be empty.
pub fn build(request: &Request, world: &mut World) -> Result<Release> {
    let mut host = Sources::new(request, world, Pass::StandIns);
    let mut built = host.build(&request.kustomize)?;
    let mut real = None;
    if host.marks.has_given() {
        host.pass = Pass::Revealed;
        real = Some(host.build(&request.kustomize)?.objects);
    }
    let Sources { marks, mut release, .. } = host;
    if release.is_templated {
        marks.restore(&mut built, real.as_deref())?;
    }
    *release.objects_mut() = built.objects;
    (release.unmatched, release.steady_secrets) = (built.unmatched, built.blind_secrets);
    Ok(release)
}

pub(super) fn release(request: &Request, world: &mut World) -> Result<Release> {
    let release = build(request, world)?;
    if release.objects.is_empty() {
        // An empty render would have a GitOps engine prune everything.
        return Err(Error::new(format!("{} builds no objects", request.source.display())));
    }
    Ok(release)
}

/// What `kustomize build` prints.
pub(super) fn raw(request: &Request, world: &mut World) -> Result<Printed> {
    let options = kustomize::Options { secret_names: SecretNames::Hashed, ..request.kustomize.clone() };
    let built = Sources::new(request, world, Pass::Real).build(&options)?;
    Ok(Printed::as_kustomize(&built.objects))
}

/// What the charts of a build put in place of generated values and credentials.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    StandIns,
    /// The objects of the build before, with the credentials that the user gave.
    Revealed,
    Real,
}

struct Sources<'a> {
    request: &'a Request,
    world: &'a mut World,
    pass: Pass,
    /// What the charts' releases say beside their objects.
    release: Release,
    marks: Marks,
    /// The objects of each chart, in the order in which the build asks for them.
    rendered: VecDeque<Vec<Object>>,
    /// A branch stands for one commit throughout a build.
    checkouts: HashMap<Repository, PathBuf>,
}

impl<'a> Sources<'a> {
    fn new(request: &'a Request, world: &'a mut World, pass: Pass) -> Self {
        let release = Release::new(&request.name, &request.namespace, Vec::new());
        Self {
            request,
            world,
            pass,
            release,
            marks: Marks::default(),
            rendered: VecDeque::new(),
            checkouts: HashMap::new(),
        }
    }

    fn build(&mut self, options: &kustomize::Options) -> Result<Built> {
        let request = self.request;
        if !request.values.is_empty() || !request.made.is_empty() {
            let error =
                Error::new(format!("{} is a kustomization, so it takes no values", request.source.display()));
            return Err(
                error.note("a chart in `helmCharts` gets its own from `valuesFile` and `valuesInline`")
            );
        }
        kustomize::build(folder_of(request).unwrap_or(&request.source), options, self)
    }

    fn request_for(&self, chart: &ChartSource) -> Result<Request> {
        let (mut remote, helm) = (self.request.remote.without_login(), self.request.helm);
        let source = match chart {
            ChartSource::Folder(folder) => folder.clone(),
            ChartSource::Repository { url, name, version } => {
                check_allowed(url)?;
                (remote.repo, remote.version) = (Some(url.clone()), Some(version.clone()));
                name.into()
            }
        };
        Ok(Request {
            source,
            remote,
            helm,
            skip_schema_validation: self.request.skip_schema_validation,
            credentials: self.request.credentials.clone(),
            following: self.request.following,
            ..Request::default()
        })
    }

    /// Takes over a chart's generators, whose numbers then follow those of the charts before it.
    fn adopt(&mut self, mut chart: Release) -> Vec<Object> {
        let (first, mut objects) = (self.release.steps.len(), std::mem::take(chart.objects_mut()));
        let of_steps = chart.steps.iter_mut().flat_map(|step| &mut step.arguments);
        let of_fields = objects.iter_mut().flat_map(|object| &mut object.generated).map(|(_, expr)| expr);
        of_steps.chain(of_fields).for_each(|expr| expr.visit_steps(&mut |step| *step += first));
        self.release.steps.append(&mut chart.steps);
        self.release.digests.append(&mut chart.digests);
        self.release.credentials.append(&mut chart.credentials);
        self.release.default_passwords.append(&mut chart.default_passwords);
        self.release.refusals.append(&mut chart.refusals);
        self.release.looked_up = chart.looked_up;
        self.release.is_templated = true;
        self.marks.learn(&objects);
        self.rendered.push_back(objects.clone());
        objects
    }
}

impl Host for Sources<'_> {
    fn download(&mut self, url: &str) -> Result<Vec<u8>> {
        self.request.remote.base_file(url, &mut self.world.downloads)
    }

    fn checkout(&mut self, repository: &Repository) -> Result<PathBuf> {
        if !self.checkouts.contains_key(repository) {
            let folder = self.request.remote.base_repository(repository, &mut self.world.downloads)?;
            self.checkouts.insert(repository.clone(), folder);
        }
        Ok(self.checkouts[repository].clone())
    }

    fn default_values(&mut self, chart: &ChartSource) -> Result<Vec<u8>> {
        let request = self.request_for(chart)?;
        let name = request.source.to_string_lossy();
        let archive = request.remote.chart(&name, &mut self.world.downloads)?;
        let files = chart::Unpacker::default().archive(&name, &archive[..])?;
        let values = files.iter().find(|(path, _)| path == "values.yaml");
        Ok(values
            .ok_or_else(|| format!("the chart {name} has no values.yaml, which Kustomize requires"))?
            .1
            .read()?
            .to_vec())
    }

    fn render(&mut self, chart: &ChartSource, template: &Template) -> Result<Vec<Object>> {
        let name = match (template.release_name.as_str(), template.name_template.as_str()) {
            ("", "") => "release-name".to_owned(),
            ("", template) => chart::release_name(template)?,
            (name, _) => name.to_owned(),
        };
        let own = &self.request.cluster;
        let cluster = Cluster {
            kube_version: Some(template.kube_version.clone())
                .filter(|given| !given.is_empty())
                .or(own.kube_version.clone()),
            ..if template.api_versions.is_empty() {
                own.clone()
            } else {
                Cluster { api_versions: template.api_versions.clone(), ..Cluster::default() }
            }
        };
        let request = Request {
            name,
            namespace: [&template.namespace, &self.request.namespace]
                .into_iter()
                .find(|given| !given.is_empty())
                .map_or("default", String::as_str)
                .to_owned(),
            values: template
                .values
                .iter()
                .map(|(name, yaml)| Layer::Text { name: name.clone(), yaml: yaml.clone() })
                .collect(),
            cluster,
            include_crds: template.include_crds,
            no_hooks: template.skip_hooks,
            skip_tests: template.skip_tests,
            ..self.request_for(chart)?
        };
        let mut objects = match self.pass {
            Pass::Real => {
                stream::parse(&chart::raw(&request, self.world)?.stream(), &request.source.to_string_lossy())?
            }
            Pass::Revealed => revealed(&self.rendered.pop_front().unwrap_or_default())?,
            Pass::StandIns => {
                let release = chart::release(&request, self.world)?;
                self.adopt(release)
            }
        };
        // To Kustomize a chart's CRDs and hooks are objects like any other.
        objects.iter_mut().for_each(|object| object.origin.section = Section::Manifests);
        Ok(objects)
    }
}

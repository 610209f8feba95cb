//! The steps of a build, from the folder that is asked for down through its bases.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

use super::config::{Config, Gathered};
use super::field_spec::FieldSpec;
use super::file::{Kustomization, Role};
use super::folder::{File, Folder, Found, is_inline, is_web};
use super::generate::{self, Behavior, Generator, GeneratorOptions, Kind};
use super::given::{Fields, Given, Pairs, Spot, Spotted, Strictness};
use super::helm::HelmChart;
use super::remote::{self, Base};
use super::resource::{self, Id, Resource};
use super::scalar::source_number;
use super::schema::Schemas;
use super::text::Text;
use super::trail::{self, Trail};
use super::transform::{Matches, Work};
use super::vars::{self, Var};
use super::{Host, Options, name_hash, parse, references};
use crate::error::{Error, Result};
use crate::manifest::{Object, Origin};

pub struct Build<'a> {
    pub options: &'a Options,
    pub host: Option<&'a mut dyn Host>,
    /// The real path of [`Options::root`].
    pub root: Option<PathBuf>,
    pub schemas: Schemas,
    pub matches: Matches,
    /// Objects that are handed in need not be distinct. A lint rule reports those that are not.
    allows_duplicates: bool,
    /// How many objects with generated fields have been handed in.
    numbered: usize,
    /// Only an object that is handed in brings taints. They can outlive it, in the objects that copied its fields.
    pub may_have_taints: bool,
}

/// What a folder and its bases have come to.
#[derive(Default)]
struct Gathering {
    resources: Vec<Resource>,
    config: Gathered,
    vars: BTreeMap<String, Var>,
}

impl Gathering {
    fn add_var(&mut self, var: Var) -> Result<()> {
        if self.vars.contains_key(&var.name) {
            return Err(var.spot.error(format!("the variable {} is declared twice in this build", var.name)));
        }
        self.vars.insert(var.name.clone(), var);
        Ok(())
    }
}

impl<'a> Build<'a> {
    pub fn new(options: &'a Options, host: &'a mut dyn Host) -> Result<Self> {
        let root =
            options.root.as_ref().map(|root| Folder::top(root, options)).transpose()?.map(|root| root.real);
        Ok(Self { host: Some(host), root, allows_duplicates: false, ..Self::without_files(options) })
    }

    pub fn without_files(options: &'a Options) -> Self {
        Self {
            options,
            host: None,
            root: None,
            schemas: Schemas::default(),
            matches: Matches::default(),
            allows_duplicates: true,
            numbered: 0,
            may_have_taints: false,
        }
    }

    pub fn host(&mut self) -> Result<&mut (dyn Host + 'a)> {
        Ok(self.host.as_deref_mut().ok_or("no chart can be rendered here")?)
    }

    /// Takes note of an object that is handed in, and returns its [`source_number`].
    pub fn number(&mut self, object: &Object) -> u8 {
        self.may_have_taints = true;
        let number = source_number(self.numbered);
        self.numbered += usize::from(!object.generated.is_empty());
        number
    }

    pub fn check_unique(&self, resources: &[Resource]) -> Result<()> {
        if self.allows_duplicates { Ok(()) } else { resource::check_unique(resources) }
    }

    /// The objects of a folder, in the order in which they are printed.
    pub fn run(&mut self, path: &Path) -> Result<Vec<Resource>> {
        let mut folder = Folder::top(path, self.options)?;
        if self.root.as_ref().is_some_and(|root| !folder.real.starts_with(root)) {
            return Err(Error::new(format!("there is no folder {} within the repository", path.display())));
        }
        let own = folder.own_file(self).and_then(|(file, name)| Ok((file.json()?, name)));
        let (file, name) = match &self.options.kustomization {
            Some(inline) => {
                let spot = inline.spot(own.ok().map(|(own, _)| own));
                (Kustomization::read(&inline.body, spot)?, super::FILE_NAMES[0])
            }
            None => {
                let ((body, spot), name) = own?;
                (Kustomization::read(&body, spot)?, name)
            }
        };
        folder.trail = (!file.build_metadata.is_empty()).then(Trail::default);
        let mut all = Gathering::default();
        self.gather(&mut all, folder, &file, name).map_err(|error| file.spot.claim(error))?;
        self.finish(all, &file).map_err(|error| file.spot.claim(error))
    }

    /// Runs a kustomization's transformers over objects that are handed in.
    pub fn transform(&mut self, resources: Vec<Resource>, file: &Kustomization) -> Result<Vec<Resource>> {
        let mut all = Gathering { resources, ..Gathering::default() };
        self.gather(&mut all, Folder::nowhere(), file, "")?;
        self.resolve(&mut all)?;
        Ok(all.resources)
    }

    /// Hashes names, and resolves references and `vars`. These need each object's last name, so they end the build.
    fn resolve(&mut self, all: &mut Gathering) -> Result<()> {
        let config = all.config.get();
        name_hash::add_hashes(&mut all.resources, self)?;
        if !self.allows_duplicates || all.resources.iter().any(Resource::has_moved) {
            references::follow(&mut all.resources, &config)?;
        }
        vars::resolve(&all.vars, &mut all.resources, &config)
    }

    fn finish(&mut self, mut all: Gathering, file: &Kustomization) -> Result<Vec<Resource>> {
        self.resolve(&mut all)?;
        let mut resources = all.resources;
        for resource in &mut resources {
            resource.settle(&self.schemas);
            if resource.id.kind.is_empty()
                || (resource.id.name.is_empty() && !resource.id.kind.ends_with("List"))
            {
                return Err(resource.error("", "a patch has left this object without its kind or its name"));
            }
        }
        resources.retain(|resource| {
            let mark =
                resource.metadata("annotations").and_then(|it| it.get("config.kubernetes.io/local-config"));
            mark.is_none_or(|mark| mark.text() == "false")
        });
        self.check_unique(&resources)?;
        file.order.as_ref().map_err(Clone::clone)?.sort(&mut resources);
        let asks = |option: &str| file.build_metadata.iter().any(|given| given == option);
        if asks("managedByLabel") {
            let label =
                Pairs::from([("app.kubernetes.io/managed-by".to_owned(), "kustomize-v5.8.1".to_owned())]);
            let mut work = Work { build: self, folder: &Folder::nowhere(), resources: &mut resources };
            work.set_pairs(&label, &[FieldSpec::created("metadata/labels")])?;
        }
        let (keeps_origin, keeps_transformations) =
            (asks("originAnnotations"), asks("transformerAnnotations"));
        for resource in &mut resources {
            resource.drop_annotations(|key| {
                (key == trail::ORIGIN && !keeps_origin)
                    || (key == trail::TRANSFORMATIONS && !keeps_transformations)
            });
            resource.clean_annotations();
        }
        Ok(resources)
    }

    /// A base starts from nothing. A component gets what its parent has gathered.
    fn gather(
        &mut self,
        all: &mut Gathering,
        mut folder: Folder<'_>,
        file: &Kustomization,
        file_name: &str,
    ) -> Result<()> {
        if let Some(trail) = &mut folder.trail {
            trail.file = file_name.to_owned();
        }
        if !file.namespace.text.is_empty() {
            folder.chart_namespace.clone_from(&file.namespace.text);
        }
        let folder = &folder;
        self.choose_schemas(folder, file)?;
        self.add_resources(all, folder, &file.resources)?;
        self.configure(all, folder, file)?;
        self.generate(&mut all.resources, folder, file)?;
        for entry in &file.components {
            self.descend(all, folder, entry, Role::Component).map_err(|error| entry.spot.claim(error))?;
        }
        let transformers = self.configurations(folder, &file.transformers)?;
        let mut work = Work { build: self, folder, resources: &mut all.resources };
        work.run_fields(file, &all.config.get())?;
        for transformer in &transformers {
            configured(transformer, |fields| work.run_configured(&transformer.id.kind, fields))?;
            if let Some(origin) = trail::of_configured(transformer) {
                trail::note_transformer(work.resources, &origin)?;
            }
        }
        self.validate(&all.resources, folder, file)?;
        for var in &file.vars {
            var.bind(&mut all.resources)?;
            all.add_var(var.clone())?;
        }
        Ok(())
    }

    fn descend(
        &mut self,
        all: &mut Gathering,
        parent: &Folder<'_>,
        entry: &Spotted,
        role: Role,
    ) -> Result<()> {
        let folder = parent.enter(entry, self)?;
        let (own, name) = folder.own_file(self)?;
        let (body, spot) = own.json()?;
        let file = Kustomization::read(&body, spot)?;
        match (role, file.role) {
            (Role::Component, Role::Kustomization) => {
                Err(Error::new(format!("{} is not a Component; list it under `resources`", own.name)))
            }
            (Role::Kustomization, Role::Component) => {
                Err(Error::new(format!("{} is a Component; list it under `components`", own.name)))
            }
            _ => self.gather(all, folder, &file, name),
        }
    }

    fn choose_schemas(&mut self, folder: &Folder<'_>, file: &Kustomization) -> Result<()> {
        let version = file.openapi.get("version");
        let path = file
            .openapi
            .get("path")
            .map(|path| Spotted { text: path.clone(), spot: file.spot.below("openapi") });
        let given = path.map(|path| folder.load(&path, self)).transpose()?;
        let fault = |message: &str| Err(file.spot.below("openapi").error(message));
        match (given, version.map(String::as_str)) {
            _ if self.schemas.is_chosen() => {}
            (None, None | Some("")) => {}
            (None, Some("v1.21.2")) => self.schemas.choose_built_in(),
            (None, Some(_)) => return fault("the only `version` that Kustomize has is v1.21.2"),
            (Some(_), Some(_)) => return fault("`openapi` cannot have both a `path` and a `version`"),
            (Some(given), None) => self.schemas.choose(given.large_json()?),
        }
        Ok(())
    }

    fn add_resources(&mut self, all: &mut Gathering, folder: &Folder<'_>, entries: &[Spotted]) -> Result<()> {
        let mut places: HashMap<Id, usize> = HashMap::default();
        let mut checked = 0;
        for entry in entries {
            self.add_resource(all, folder, entry).map_err(|error| entry.spot.claim(error))?;
            for (index, resource) in all.resources.iter().enumerate().skip(checked) {
                if let Some(first) = places.insert(resource.id.clone(), index) {
                    return Err(entry.spot.claim(resource::duplicate(&all.resources[first], resource)));
                }
            }
            checked = all.resources.len();
        }
        Ok(())
    }

    fn add_resource(&mut self, all: &mut Gathering, folder: &Folder<'_>, entry: &Spotted) -> Result<()> {
        let is_repository = Base::parse(&entry.text).is_some();
        let objects_of = |build: &Self, file: File| {
            let (text, origin) = file.yaml()?;
            build.parse(&text, &origin, folder.trail.as_ref().map(|trail| trail.to(&entry.text)))
        };
        if is_web(&entry.text) && !(is_repository && remote::is_marked(&entry.text)) {
            // Only the answer tells whether such an address is a file's or a repository's.
            let path = entry.text.split('?').next().unwrap_or_default();
            let is_file =
                !is_repository || [".yaml", ".yml", ".json"].iter().any(|ending| path.ends_with(ending));
            let objects = folder.load(entry, self).and_then(|file| objects_of(self, file));
            if is_file || objects.is_ok() {
                all.resources.extend(objects?);
                return Ok(());
            }
        }
        match folder.find(&entry.text, self) {
            Some(Found::File(real)) => {
                all.resources.extend(objects_of(self, folder.read(&entry.text, &real, self)?)?)
            }
            None if !is_repository => return Err(folder.missing(entry, "file or folder")),
            _ => {
                let mut base = Gathering::default();
                self.descend(&mut base, folder, entry, Role::Kustomization)?;
                all.resources.append(&mut base.resources);
                all.config.merge(base.config)?;
                base.vars.into_values().try_for_each(|var| all.add_var(var))?;
            }
        }
        Ok(())
    }

    fn parse(&self, text: &Text, origin: &Origin, trail: Option<Trail>) -> Result<Vec<Resource>> {
        let resource = |mut document: parse::Document| {
            parse::merge_annotations(&mut document.node);
            let mut resource = Resource::new(document, &self.schemas);
            if let Some(trail) = &trail {
                trail::note_origin(&mut resource, &trail.of_file());
            }
            resource
        };
        Ok(parse::documents(text, origin)?.into_iter().map(resource).collect())
    }

    fn configure(&mut self, all: &mut Gathering, folder: &Folder<'_>, file: &Kustomization) -> Result<()> {
        let (mut own, mut given) = (Gathered::Defaults, Gathered::Nothing);
        for entry in &file.configurations {
            let (body, spot) = folder.load(entry, self)?.json()?;
            let config = Given::new(&body, spot, Strictness::Strict).fields(Config::read)?;
            given.merge(config.into()).map_err(|why| entry.spot.error(why))?;
        }
        let merged = own.merge(given).and_then(|()| all.config.merge(own));
        merged.map_err(|why| file.spot.below("configurations").error(why))?;
        for entry in &file.crds {
            let config = Config::of_definitions(&folder.load(entry, self)?.large_json()?);
            config.and_then(|config| all.config.merge(config.into())).map_err(|why| entry.spot.error(why))?;
        }
        Ok(())
    }

    fn generate(
        &mut self,
        resources: &mut Vec<Resource>,
        folder: &Folder<'_>,
        file: &Kustomization,
    ) -> Result<()> {
        // Most generated objects have a name that none has had, which spares the search for one to merge with.
        let mut names =
            HashSet::from_iter(resources.iter().flat_map(Resource::ids).map(|id| id.name.clone()));
        let origin = |kind| folder.trail.as_ref().map(|trail| trail.of_built_in(kind));
        for (kind, generators) in
            [("ConfigMapGenerator", &file.config_maps), ("SecretGenerator", &file.secrets)]
        {
            for generator in generators {
                let new = generator.generate(&file.generator_options, folder, self)?;
                self.absorb(resources, &mut names, vec![new], generator.behavior, origin(kind))
                    .map_err(|error| generator.spot.claim(error))?;
            }
        }
        for chart in &file.charts {
            let new = chart.generate(&folder.chart_namespace, folder, self);
            let absorbed = new.and_then(|new| {
                self.absorb(
                    resources,
                    &mut names,
                    new,
                    Behavior::Create,
                    origin("HelmChartInflationGenerator"),
                )
            });
            absorbed.map_err(|error| chart.spot.claim(error))?;
        }
        for generator in self.configurations(folder, &file.generators)? {
            configured(&generator, |fields| {
                let (new, behavior) = self.run_generator(&generator.id, fields, folder)?;
                self.absorb(resources, &mut names, new, behavior, trail::of_configured(&generator))
            })?;
        }
        Ok(())
    }

    /// An entry of `generators`.
    fn run_generator(
        &mut self,
        id: &Id,
        fields: &Fields<'_, '_>,
        folder: &Folder<'_>,
    ) -> Result<(Vec<Resource>, Behavior)> {
        let kind = match &*id.kind {
            "ConfigMapGenerator" => Kind::ConfigMap,
            "SecretGenerator" => Kind::Secret,
            "IAMPolicyGenerator" => {
                return Ok((vec![generate::gke_account(fields, self)?], Behavior::Create));
            }
            "HelmChartInflationGenerator" => {
                return Ok((
                    HelmChart::read_configured(fields)?.generate("", folder, self)?,
                    Behavior::Create,
                ));
            }
            other => return Err(Error::new(format!("Kustomize has no built-in generator {other}"))),
        };
        let mut generator = Generator::read(kind, fields)?;
        for (own, of_object) in [(&mut generator.name, &id.name), (&mut generator.namespace, &id.namespace)] {
            if own.is_empty() {
                own.push_str(of_object);
            }
        }
        Ok((vec![generator.generate(&GeneratorOptions::default(), folder, self)?], generator.behavior))
    }

    fn absorb(
        &self,
        resources: &mut Vec<Resource>,
        names: &mut HashSet<Text>,
        new: Vec<Resource>,
        behavior: Behavior,
        origin: Option<Json>,
    ) -> Result<()> {
        for mut resource in new {
            if let Some(origin) = origin.as_ref().filter(|_| resource.annotation(trail::ORIGIN).is_empty()) {
                trail::note_origin(&mut resource, origin);
            }
            // A chart can ask for a behaviour by Kustomize's own annotation.
            let asked =
                Behavior::named(resource.annotation("internal.config.kubernetes.io/generatorBehavior"));
            let behavior = if behavior == Behavior::Create { asked } else { behavior };
            if names.insert(resource.id.name.clone()) && behavior == Behavior::Create {
                resources.push(resource);
            } else {
                generate::absorb(resources, resource, behavior, self)?;
            }
        }
        Ok(())
    }

    /// The objects that configure generators, transformers or validators. Those written in place go first.
    fn configurations(&mut self, folder: &Folder<'_>, entries: &[Spotted]) -> Result<Vec<Resource>> {
        let (inline, paths): (Vec<Spotted>, Vec<Spotted>) =
            entries.iter().cloned().partition(|entry| is_inline(&entry.text));
        let mut all = Gathering::default();
        for entry in inline {
            let trail = folder.trail.as_ref().map(|trail| trail.to(&trail.file));
            all.resources.extend(self.parse(&Text::from(&entry.text), &entry.spot.origin(), trail)?);
        }
        self.add_resources(&mut all, folder, &paths)?;
        resource::check_unique(&all.resources)?;
        Ok(all.resources)
    }

    fn validate(&mut self, resources: &[Resource], folder: &Folder<'_>, file: &Kustomization) -> Result<()> {
        for validator in self.configurations(folder, &file.validators)? {
            let mut copies = resources.to_vec();
            configured(&validator, |fields| {
                Work { build: self, folder, resources: &mut copies }
                    .run_configured(&validator.id.kind, fields)
            })?;
            let bodies = |resources: &[Resource]| -> Result<Vec<Json>> {
                let body = |resource: &Resource| {
                    let mut resource = resource.clone();
                    if let Some(labels) = resource.metadata_mut().get_mut("labels") {
                        labels.remove("validated-by");
                    }
                    resource.stringify("labels");
                    Ok(resource.resolved()?.into_json())
                };
                resources.iter().map(body).collect()
            };
            if bodies(resources)? != bodies(&copies)? {
                return Err(validator.error("", "a validator may not change the objects"));
            }
        }
        Ok(())
    }
}

/// Reads the fields of a built-in generator or transformer. Any other is a program, which is never run.
fn configured(object: &Resource, run: impl FnOnce(&Fields<'_, '_>) -> Result<()>) -> Result<()> {
    if !object.id.group.is_empty() || object.id.version != "builtin" {
        let api_version = object.node.text_at("apiVersion");
        let error = object.error(
            "",
            format_args!("this is an exec or container plugin ({api_version}), and trueup runs none"),
        );
        return Err(error.note("have Kustomize run it, and pipe the result in: kustomize build --enable-alpha-plugins … | trueup render -"));
    }
    let (body, located) = (object.resolved()?.into_json(), object.clone());
    let spot = Spot::new(move |pointer| (located.origin.path.clone(), located.line(pointer)));
    Given::new(&body, spot.clone(), Strictness::Lenient).fields(run).map_err(|error| spot.claim(error))
}

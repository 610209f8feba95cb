//! The field specs of all transformers: Kustomize's own, and those of `configurations` and `crds`.

use std::rc::Rc;

use serde_json::Value as Json;

use super::field_spec::{self, FieldSpec, Kinds};
use super::given::Fields;
use super::order;
use crate::error::Result;
use crate::limits;
use crate::manifest::Fields as _;

#[derive(Clone, Default)]
pub struct Config {
    pub name_prefix: Vec<FieldSpec>,
    pub name_suffix: Vec<FieldSpec>,
    pub namespace: Vec<FieldSpec>,
    pub common_labels: Vec<FieldSpec>,
    pub labels: Vec<FieldSpec>,
    pub template_labels: Vec<FieldSpec>,
    pub common_annotations: Vec<FieldSpec>,
    pub var_references: Vec<FieldSpec>,
    pub images: Vec<FieldSpec>,
    pub replicas: Vec<FieldSpec>,
    pub name_references: Vec<NameReference>,
}

/// The fields that hold the name of an object of some kind.
#[derive(Clone)]
pub struct NameReference {
    pub to: Kinds,
    pub from: Vec<FieldSpec>,
}

impl Config {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        let specs = |name| fields.each(name, FieldSpec::read);
        let reference = |it: &Fields<'_, '_>| {
            Ok(NameReference { to: Kinds::read(it)?, from: it.each("fieldSpecs", FieldSpec::read)? })
        };
        let mut config = Self {
            name_prefix: specs("namePrefix")?,
            name_suffix: specs("nameSuffix")?,
            namespace: specs("namespace")?,
            common_labels: specs("commonLabels")?,
            labels: specs("labels")?,
            template_labels: specs("templateLabels")?,
            common_annotations: specs("commonAnnotations")?,
            var_references: specs("varReference")?,
            images: specs("images")?,
            replicas: specs("replicas")?,
            name_references: fields.each("nameReference", reference)?,
        };
        config.sort();
        Ok(config)
    }

    fn lists(&mut self) -> [&mut Vec<FieldSpec>; 10] {
        [
            &mut self.name_prefix,
            &mut self.name_suffix,
            &mut self.namespace,
            &mut self.common_labels,
            &mut self.labels,
            &mut self.template_labels,
            &mut self.common_annotations,
            &mut self.var_references,
            &mut self.images,
            &mut self.replicas,
        ]
    }

    /// The order decides which of two specs with one path is kept in the next merge.
    fn sort(&mut self) {
        let key = |kinds: &Kinds| {
            (order::default_rank(&kinds.kind), order::type_key(&kinds.group, &kinds.version, &kinds.kind))
        };
        self.lists().into_iter().for_each(|specs| specs.sort_by_cached_key(|spec| key(&spec.kinds)));
        self.name_references.sort_by_cached_key(|reference| key(&reference.to));
    }

    pub fn merge(&mut self, mut more: Config) -> Result<(), String> {
        for (own, more) in self.lists().into_iter().zip(more.lists()) {
            field_spec::merge(own, more)?;
        }
        for reference in more.name_references {
            match self.name_references.iter_mut().find(|known| known.to == reference.to) {
                Some(known) => field_spec::merge(&mut known.from, &reference.from)?,
                None => self.name_references.push(reference),
            }
        }
        self.sort();
        Ok(())
    }

    /// What the OpenAPI definitions of a file in `crds` say about their fields.
    pub fn of_definitions(definitions: &Json) -> Result<Self, String> {
        if !definitions.is_null()
            && (!definitions.is_object()
                || definitions.entries().any(|(_, it)| !it.is_object() && !it.is_null()))
        {
            return Err("this is not a map of OpenAPI definitions".to_owned());
        }
        let mut config = Self::default();
        for (name, definition) in definitions.entries() {
            if ["apiVersion", "kind", "metadata"]
                .iter()
                .all(|field| properties(definition).get(field).is_some())
            {
                let kinds =
                    Kinds { kind: name.rsplit('.').next().unwrap_or(name).to_owned(), ..Kinds::default() };
                config.add_definition(definitions, &mut vec![name], &kinds, "")?;
            }
        }
        let mut merged = Self::default();
        merged.merge(config)?;
        Ok(merged)
    }

    /// `within` ends with the definition to read, after those that led to it.
    fn add_definition<'a>(
        &mut self,
        all: &'a Json,
        within: &mut Vec<&'a str>,
        kinds: &Kinds,
        above: &str,
    ) -> Result<(), String> {
        for (name, property) in properties(&all[within[within.len() - 1]]).entries() {
            limits::spend(20 + within.len())?;
            let spec = |path: String| FieldSpec { kinds: kinds.clone(), path, creates: false };
            let (path, mark) =
                (format!("{above}{name}"), |name: &str| property[format!("x-kubernetes-{name}")].as_str());
            for (name, specs) in [
                ("annotation", &mut self.common_annotations),
                ("label-selector", &mut self.common_labels),
                ("identity", &mut self.name_prefix),
            ] {
                if mark(name).is_some() {
                    specs.push(spec(path.clone()));
                }
            }
            if let (Some(version), Some(kind)) = (mark("object-ref-api-version"), mark("object-ref-kind")) {
                self.name_references.push(NameReference {
                    to: Kinds { group: String::new(), version: version.to_owned(), kind: kind.to_owned() },
                    from: vec![spec(format!("{path}/{}", mark("object-ref-name-key").unwrap_or("name")))],
                });
            }
            if let Some(next) =
                property["$ref"].as_str().filter(|next| !within.contains(next) && within.len() < 100)
            {
                within.push(next);
                self.add_definition(all, within, kinds, &format!("{path}/"))?;
                within.pop();
            }
        }
        Ok(())
    }
}

fn properties(definition: &Json) -> &Json {
    &definition.get("Schema").unwrap_or(&definition["schema"])["properties"]
}

/// The field specs that a folder and its bases have gathered.
#[derive(Clone, Default)]
pub enum Gathered {
    #[default]
    Nothing,
    /// Kustomize's own and no others, as in nearly every folder. Merging those costs nothing.
    Defaults,
    Own(Rc<Config>),
}

thread_local! {
    static DEFAULTS: Rc<Config> = Rc::new(super::defaults::config());
}

impl Gathered {
    pub fn get(&self) -> Rc<Config> {
        match self {
            Gathered::Nothing => Rc::default(),
            Gathered::Defaults => DEFAULTS.with(Rc::clone),
            Gathered::Own(config) => config.clone(),
        }
    }

    pub fn merge(&mut self, more: Gathered) -> Result<(), String> {
        match (&*self, &more) {
            (_, Gathered::Nothing) => {}
            (Gathered::Nothing | Gathered::Defaults, Gathered::Defaults) => *self = more,
            _ => {
                let mut config = Rc::unwrap_or_clone(std::mem::take(self).into_config());
                config.merge(Rc::unwrap_or_clone(more.into_config()))?;
                *self = config.into();
            }
        }
        Ok(())
    }

    fn into_config(self) -> Rc<Config> {
        if let Gathered::Own(config) = self { config } else { self.get() }
    }
}

impl From<Config> for Gathered {
    fn from(config: Config) -> Self {
        Gathered::Own(Rc::new(config))
    }
}

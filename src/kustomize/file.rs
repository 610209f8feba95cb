//! The fields of a `kustomization.yaml`.

use serde_json::Value as Json;

use super::generate::{Generator, GeneratorOptions, Kind};
use super::given::{Fields, Given, Pairs, Spot, Spotted, Strictness};
use super::helm::{self, HelmChart};
use super::order::Order;
use super::transform::{Image, Labels, Patch, ReplacementEntry, Replicas};
use super::vars::Var;
use crate::error::Result;
use crate::manifest::Fields as _;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Kustomization,
    Component,
}

pub struct Kustomization {
    pub role: Role,
    pub openapi: Pairs,
    pub resources: Vec<Spotted>,
    pub components: Vec<Spotted>,
    pub configurations: Vec<Spotted>,
    pub crds: Vec<Spotted>,
    pub config_maps: Vec<Generator>,
    pub secrets: Vec<Generator>,
    pub generator_options: GeneratorOptions,
    pub charts: Vec<HelmChart>,
    pub generators: Vec<Spotted>,
    pub merge_patches: Vec<Spotted>,
    pub patches: Vec<Patch>,
    pub namespace: Spotted,
    pub name_prefix: String,
    pub name_suffix: String,
    pub labels: Vec<Labels>,
    pub common_labels: Pairs,
    pub common_annotations: Pairs,
    pub json_patches: Vec<Patch>,
    pub replicas: Vec<Replicas>,
    pub images: Vec<Image>,
    pub replacements: Vec<ReplacementEntry>,
    pub transformers: Vec<Spotted>,
    pub validators: Vec<Spotted>,
    pub vars: Vec<Var>,
    /// Invalid `sortOptions` are an error only in the folder that is built.
    pub order: Result<Order>,
    pub build_metadata: Vec<String>,
    pub spot: Spot,
}

impl Kustomization {
    pub fn read(body: &Json, spot: Spot) -> Result<Self> {
        let file = Given::new(body, spot, Strictness::Strict).fields(Self::from_fields)?;
        let is_type = |key: &str| key.eq_ignore_ascii_case("apiVersion") || key.eq_ignore_ascii_case("kind");
        if body.entries().all(|(key, value)| is_type(key) || value.is_null() || value == "") {
            return Err(file
                .spot
                .error("this kustomization is empty")
                .note("one that builds nothing says `resources: []`"));
        }
        Ok(file)
    }

    fn from_fields(fields: &Fields<'_, '_>) -> Result<Self> {
        // Kustomize checks these fields, and does nothing with them.
        fields.nested("metadata", |it| {
            Ok((
                it.text("name")?,
                it.text("namespace")?,
                it.get("labels").pairs()?,
                it.get("annotations").pairs()?,
            ))
        })?;
        let mut images = fields.each("images", Image::read)?;
        images.extend(fields.each("imageTags", Image::read)?);
        let order = fields.nested("sortOptions", Order::read)?.unwrap_or(Some(Order::default()));
        Ok(Self {
            role: role(fields)?,
            openapi: fields.get("openapi").pairs()?,
            resources: [fields.spotted_texts("resources")?, fields.spotted_texts("bases")?].concat(),
            components: fields.spotted_texts("components")?,
            configurations: fields.spotted_texts("configurations")?,
            crds: fields.spotted_texts("crds")?,
            config_maps: fields.each("configMapGenerator", |it| Generator::read(Kind::ConfigMap, it))?,
            secrets: fields.each("secretGenerator", |it| Generator::read(Kind::Secret, it))?,
            generator_options: fields.get("generatorOptions").fields(GeneratorOptions::read)?,
            charts: helm::read_all(fields)?,
            generators: fields.spotted_texts("generators")?,
            merge_patches: fields.spotted_texts("patchesStrategicMerge")?,
            patches: fields.each("patches", Patch::read)?,
            namespace: fields.get("namespace").spotted()?,
            name_prefix: fields.text("namePrefix")?,
            name_suffix: fields.text("nameSuffix")?,
            labels: fields.each("labels", Labels::read)?,
            common_labels: fields.get("commonLabels").pairs()?,
            common_annotations: fields.get("commonAnnotations").pairs()?,
            json_patches: fields.each("patchesJson6902", Patch::read)?,
            replicas: fields.each("replicas", Replicas::read)?,
            images,
            replacements: fields.each("replacements", ReplacementEntry::read)?,
            transformers: fields.spotted_texts("transformers")?,
            validators: fields.spotted_texts("validators")?,
            vars: fields.each("vars", Var::read)?,
            order: order.ok_or_else(|| {
                fields
                    .get("sortOptions")
                    .must_be("`order: fifo`, or `order: legacy` with or without `legacySortOptions`")
            }),
            build_metadata: fields.texts("buildMetadata")?,
            spot: fields.spot(),
        })
    }
}

fn role(fields: &Fields<'_, '_>) -> Result<Role> {
    let (role, api_version) = match fields.text("kind")?.as_str() {
        "" | "Kustomization" => (Role::Kustomization, "kustomize.config.k8s.io/v1beta1"),
        "Component" => (Role::Component, "kustomize.config.k8s.io/v1alpha1"),
        _ => return Err(fields.get("kind").must_be("Kustomization or Component")),
    };
    let given = fields.text("apiVersion")?;
    if given.is_empty() || given == api_version {
        Ok(role)
    } else {
        Err(fields.get("apiVersion").must_be(api_version))
    }
}

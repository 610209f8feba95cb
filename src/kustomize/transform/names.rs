//! `namePrefix`, `nameSuffix` and `replicas`.

use super::Work;
use crate::error::Result;
use crate::kustomize::field_spec::{FieldSpec, Missing};
use crate::kustomize::given::{Fields, Spot};
use crate::kustomize::resource::Id;
use crate::kustomize::scalar::{Scalar, Tag};
use crate::limits;

#[derive(Clone, Copy)]
pub enum Affix {
    Prefix,
    Suffix,
}

/// Kubernetes gives these names a meaning.
fn keeps_name(id: &Id) -> bool {
    id.kind == "CustomResourceDefinition"
        || id.kind == "Namespace"
        || (id.kind == "APIService" && id.group == "apiregistration.k8s.io")
}

pub struct Replicas {
    name: String,
    count: i64,
    spot: Spot,
}

impl Replicas {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        Ok(Self { name: fields.text("name")?, count: fields.get("count").integer()?, spot: fields.spot() })
    }
}

impl Work<'_, '_> {
    pub fn affix(&mut self, affix: Affix, text: &str, specs: &[FieldSpec]) -> Result<()> {
        for resource in self.resources.iter_mut().filter(|resource| !keeps_name(resource.first_id())) {
            let first = resource.first_id().clone();
            for spec in specs.iter().filter(|spec| spec.kinds.cover(&first)) {
                if spec.path == "metadata/name" && !text.is_empty() {
                    let history = &mut resource.history;
                    match affix {
                        Affix::Prefix => history.prefixes.push(text.to_owned()),
                        Affix::Suffix => history.suffixes.push(text.to_owned()),
                    }
                    resource.remember_id();
                }
                spec.apply(resource, Missing::Scalar(Tag::String), &mut |field| {
                    let parts = match affix {
                        Affix::Prefix => [text, field.text()],
                        Affix::Suffix => [field.text(), text],
                    };
                    let joined = parts.concat();
                    limits::hold(joined.len())?;
                    field.assign(Scalar::open(joined).tainted(field.taint()))
                })?;
                resource.settle(&self.build.schemas);
            }
        }
        Ok(())
    }

    pub fn set_replicas(&mut self, replicas: &Replicas, specs: &[FieldSpec]) -> Result<()> {
        let (count, mut was_found) = (Scalar::new(replicas.count.to_string(), Tag::Integer), false);
        for spec in specs {
            let is_meant = |id: &Id| id.name == replicas.name && spec.kinds.cover(id);
            for resource in self.resources.iter_mut().filter(|resource| resource.ids().any(is_meant)) {
                spec.apply(resource, Missing::Scalar(Tag::Integer), &mut |field| {
                    field.assign(count.clone())
                })?;
                resource.settle(&self.build.schemas);
                was_found = true;
            }
        }
        if was_found {
            return Ok(());
        }
        let kinds = Vec::from_iter(specs.iter().map(|spec| spec.kinds.kind.as_str())).join(", ");
        Err(replicas
            .spot
            .error(format!("no object named {} is of a kind that has replicas ({kinds})", replicas.name)))
    }
}

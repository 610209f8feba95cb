//! `namespace`.

use super::Work;
use crate::error::Result;
use crate::kustomize::field_spec::{FieldSpec, Missing};
use crate::kustomize::given::{Fields, Spotted};
use crate::kustomize::node::{Node, Shape};
use crate::kustomize::resource::Resource;
use crate::kustomize::scalar::{Scalar, Tag};

pub struct Namespace {
    name: Spotted,
    is_only_for_unset: bool,
    /// The field and the value by which a role binding's subject gets the namespace too.
    subjects: Option<(&'static str, &'static str)>,
}

const DEFAULT_SUBJECTS: Option<(&str, &str)> = Some(("name", "default"));

fn is_binding(kind: &str) -> bool {
    matches!(kind, "RoleBinding" | "ClusterRoleBinding")
}

impl Namespace {
    pub fn new(name: &Spotted) -> Self {
        Self { name: name.clone(), is_only_for_unset: false, subjects: DEFAULT_SUBJECTS }
    }

    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        let subjects = fields.get("setRoleBindingSubjects");
        Ok(Self {
            name: fields.get("metadata").fields(|metadata| metadata.get("namespace").spotted())?,
            is_only_for_unset: fields.flag("unsetOnly")?,
            subjects: match subjects.text()?.as_str() {
                "" | "defaultOnly" => DEFAULT_SUBJECTS,
                "allServiceAccounts" => Some(("kind", "ServiceAccount")),
                "none" => None,
                _ => return Err(subjects.must_be("defaultOnly, allServiceAccounts or none")),
            },
        })
    }

    pub fn apply(&self, resource: &mut Resource, specs: &[FieldSpec]) -> Result<()> {
        let name = Scalar::string(&self.name.text);
        let mut set = |field: &mut Node| match self.is_only_for_unset && !field.content().is_empty() {
            true => Ok(()),
            false => field.assign(name.clone()),
        };
        if !resource.id.is_cluster_wide {
            FieldSpec::created("metadata/namespace").apply(resource, Missing::Scalar(Tag::Open), &mut set)?;
        }
        let binds = is_binding(&resource.id.kind);
        if binds
            && let Some(mark) = self.subjects
            && let Some(subjects) = resource.node.get_mut("subjects")
        {
            set_in_subjects(subjects, mark, &mut set)
                .map_err(|why| resource.error("/subjects", format_args!("the field subjects {why}")))?;
        }
        for spec in specs {
            let is_skipped = match spec.path.as_str() {
                "metadata/namespace" => true,
                "metadata/name" => resource.node.text_at("apiVersion") != "v1",
                "subjects/namespace" => binds && is_binding(&spec.kinds.kind),
                _ => false,
            };
            if !is_skipped {
                spec.apply(resource, Missing::Scalar(Tag::String), &mut set)?;
            }
        }
        Ok(())
    }
}

fn set_in_subjects(
    subjects: &mut Node,
    (key, value): (&str, &str),
    set: &mut impl FnMut(&mut Node) -> Result<(), String>,
) -> Result<(), String> {
    match subjects {
        Node::List(items) if items.iter().all(|item| item.shape() == Shape::Map || item.is_null()) => items
            .iter_mut()
            .filter(|item| item.text_at(key) == value)
            .try_for_each(|item| set(item.get_or_add("namespace", || Shape::Scalar.empty()))),
        null if null.is_null() => Ok(()),
        _ => Err("must be a list of maps".to_owned()),
    }
}

impl Work<'_, '_> {
    /// A chart's objects are left alone: the chart was rendered for the namespace.
    pub fn set_namespace(&mut self, namespace: &Namespace, specs: &[FieldSpec]) -> Result<()> {
        if namespace.name.text.is_empty() {
            return Ok(());
        }
        for resource in self.resources.iter_mut().filter(|resource| !resource.history.is_from_chart) {
            resource.remember_id();
            namespace.apply(resource, specs)?;
            resource.settle(&self.build.schemas);
        }
        self.build.check_unique(self.resources).map_err(|error| namespace.name.spot.claim(error))
    }
}

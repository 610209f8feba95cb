//! The `ValueAddTransformer`, which sets a field or inserts a folder into a path.

use super::Work;
use super::namespace::Namespace;
use crate::error::Result;
use crate::kustomize::field_spec::first_step;
use crate::kustomize::given::{Fields, Given, Spotted, Strictness};
use crate::kustomize::node::{Node, Shape};
use crate::kustomize::path::{Targets, follow_mut};
use crate::kustomize::scalar::Scalar;
use crate::kustomize::select::Selector;

struct Target {
    selector: Option<Selector>,
    path: Spotted,
    /// Counted from 1. At 0 the value replaces the whole field.
    position: usize,
}

impl Target {
    fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        let (path, position) = (fields.get("fieldPath"), fields.get("filePathPosition"));
        if path.text()?.is_empty() {
            return Err(fields.spot().error("this target needs a `fieldPath`"));
        }
        Ok(Self {
            selector: fields.nested("selector", Selector::read)?,
            path: path.spotted()?,
            position: position.integer()?.try_into().map_err(|_| position.must_be("0 or more"))?,
        })
    }

    fn set(&self, root: &mut Node, value: &str) -> Result<(), String> {
        let steps = std::iter::successors(Some(first_step(&self.path.text, '/')), |(_, rest)| {
            Some(first_step((*rest)?, '/'))
        });
        let steps = Vec::from_iter(steps.map(|(step, _)| step.into_owned()).filter(|step| !step.is_empty()));
        let Some(route) = Targets::find(root, &steps, Some(Shape::Scalar))?.routes.pop() else {
            return Ok(());
        };
        let field = follow_mut(root, &route);
        let new = match self.position.checked_sub(1) {
            None => Scalar::open(value),
            Some(position) => {
                let mut parts = Vec::from_iter(field.text().split('/').filter(|part| !part.is_empty()));
                parts.insert(position.min(parts.len()), value);
                let start = if field.text().starts_with('/') { "/" } else { "" };
                Scalar::open(start.to_owned() + &parts.join("/")).tainted(field.taint())
            }
        };
        field.assign(new)
    }
}

impl Work<'_, '_> {
    pub fn add_value(&mut self, fields: &Fields<'_, '_>) -> Result<()> {
        let given = fields.text("value")?;
        let value = if given.trim().is_empty() { self.folder.name() } else { given.trim().to_owned() };
        let (mut targets, file) =
            (fields.each("targets", Target::read)?, fields.get("targetFilePath").spotted()?);
        if !file.text.is_empty() {
            let (body, spot) = self.folder.load(&file, self.build)?.json()?;
            targets.extend(
                Given::new(&body, spot, Strictness::Lenient).fields(|it| it.each("targets", Target::read))?,
            );
        }
        if targets.is_empty() {
            return Err(fields.spot().error("a ValueAddTransformer needs at least one target"));
        }
        for target in &targets {
            for resource in self.resources.iter_mut() {
                if target.selector.as_ref().is_some_and(|selector| !selector.selects(resource)) {
                    continue;
                }
                if target.path.text == "metadata/namespace" {
                    Namespace::new(&Spotted { text: value.clone(), spot: fields.spot() })
                        .apply(resource, &[])?;
                } else {
                    let done = target.set(&mut resource.node, &value);
                    done.map_err(|why| {
                        target.path.spot.error(format!("cannot set this field of {}: {why}", resource.id))
                    })?;
                }
                resource.settle(&self.build.schemas);
            }
        }
        Ok(())
    }
}

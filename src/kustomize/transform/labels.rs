//! Labels and annotations.

use super::Work;
use crate::error::Result;
use crate::kustomize::config::Config;
use crate::kustomize::field_spec::{self, FieldSpec, Missing};
use crate::kustomize::given::{Fields, Pairs, Spot};
use crate::kustomize::node::{Node, Shape};
use crate::kustomize::resource::Resource;
use crate::kustomize::scalar::Scalar;
use crate::limits;
use crate::yaml::Spelling;

/// An entry of `labels`.
pub struct Labels {
    pub pairs: Pairs,
    includes_selectors: bool,
    includes_templates: bool,
    fields: Vec<FieldSpec>,
    spot: Spot,
}

impl Labels {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        Ok(Self {
            pairs: fields.get("pairs").pairs()?,
            includes_selectors: fields.flag("includeSelectors")?,
            includes_templates: fields.flag("includeTemplates")?,
            fields: fields.each("fields", FieldSpec::read)?,
            spot: fields.spot(),
        })
    }

    pub fn specs(&self, config: &Config) -> Result<Vec<FieldSpec>> {
        let own = [FieldSpec::created("metadata/labels")];
        let lists: &[&[FieldSpec]] = match (self.includes_selectors, self.includes_templates) {
            (true, _) => &[&config.labels, &config.common_labels],
            (false, true) => &[&config.labels, &config.template_labels, &own],
            (false, false) => &[&config.labels, &own],
        };
        let mut specs = self.fields.clone();
        lists
            .iter()
            .try_for_each(|more| field_spec::merge(&mut specs, more))
            .map_err(|why| self.spot.error(why))?;
        Ok(specs)
    }
}

impl Work<'_, '_> {
    pub fn set_pairs(&mut self, pairs: &Pairs, specs: &[FieldSpec]) -> Result<()> {
        if pairs.is_empty() {
            return Ok(());
        }
        let pairs = Vec::from_iter(pairs.iter().map(|(key, value)| (key.as_str(), Scalar::string(value))));
        let size: usize = pairs.iter().map(|(key, value)| key.len() + value.text.len() + 64).sum();
        for resource in self.resources.iter_mut() {
            limits::hold(size)?;
            set_in(resource, &pairs, specs)?;
            resource.settle(&self.build.schemas);
        }
        Ok(())
    }
}

fn set_in(resource: &mut Resource, pairs: &[(&str, Scalar)], specs: &[FieldSpec]) -> Result<()> {
    // A single copy needs no link, which spares most objects the search for others.
    let is_linked = specs
        .iter()
        .filter(|spec| spec.kinds.cover(&resource.id))
        .any(|spec| !spec.path.starts_with("metadata/"));
    let first = resource.links;
    if is_linked {
        resource.links = first.saturating_add(u16::try_from(pairs.len()).unwrap_or(u16::MAX));
    }
    let last = resource.links;
    // The linked copies end with the quotes of the last value that the label has replaced.
    let mut spellings = vec![Spelling::Plain; pairs.len()];
    let mut set = |map: &mut Node| {
        if map.is_null() {
            return Ok(());
        }
        if map.shape() != Shape::Map {
            return Err(map.is_not(Shape::Map));
        }
        limits::spend(pairs.len() * (pairs.len() + map.entries().len()) / 8)?;
        let mut groups = (first..last).map(|before| before + 1);
        for ((key, value), spelling) in pairs.iter().zip(&mut spellings) {
            let mut value = Scalar { spelling: *spelling, ..value.clone() };
            value.quote_if_ambiguous();
            *spelling = map.get(key).and_then(Node::scalar).unwrap_or(&value).spelling;
            value.link.group = groups.next().unwrap_or(0);
            map.set(key, value);
        }
        Ok(())
    };
    specs.iter().try_for_each(|spec| spec.apply(resource, Missing::Map, &mut set))?;
    if last > first {
        resource.node.each_scalar(&mut |scalar| {
            if scalar.link.group > first {
                scalar.spelling = spellings[usize::from(scalar.link.group - first - 1)];
            }
        });
    }
    Ok(())
}

//! `vars`: `$(NAME)` in a field stands for a field of another object.

use std::collections::BTreeMap;

use super::config::Config;
use super::field_spec::Missing;
use super::given::{Fields, Spot};
use super::node::Node;
use super::path;
use super::resource::{Id, Resource};
use super::scalar::{Scalar, Tag};
use crate::error::Result;
use crate::limits;
use crate::yaml::{self, Spelling};

#[derive(Clone)]
pub struct Var {
    pub name: String,
    object: Id,
    path: String,
    pub spot: Spot,
}

impl Var {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        let object = |it: &Fields<'_, '_>| {
            let (mut group, mut version, api_version) =
                (it.text("group")?, it.text("version")?, it.text("apiVersion")?);
            match api_version.split_once('/') {
                Some((first, second)) => (group, version) = (first.to_owned(), second.to_owned()),
                None if !api_version.is_empty() => version = api_version,
                None => {}
            }
            let (kind, name, namespace) =
                (it.text("kind")?.into(), it.text("name")?.into(), it.text("namespace")?.into());
            Ok(Id {
                group: group.into(),
                version: version.into(),
                kind,
                name,
                namespace,
                is_cluster_wide: false,
            })
        };
        let path = fields.get("fieldref").fields(|it| it.text("fieldPath"))?;
        Ok(Self {
            name: fields.text("name")?,
            object: fields.get("objref").fields(object)?,
            path: if path.is_empty() { "metadata.name".to_owned() } else { path },
            spot: fields.spot(),
        })
    }

    /// Ties it to its object now, as that may be renamed before the value is read.
    pub fn bind(&self, resources: &mut [Resource]) -> Result<()> {
        limits::spend(resources.len())?;
        let wanted = &self.object;
        let is_meant = |id: &Id| {
            (&id.name, &id.kind, &id.version, &id.group)
                == (&wanted.name, &wanted.kind, &wanted.version, &wanted.group)
                && (wanted.namespace.is_empty() || id.home() == wanted.home())
        };
        let mut found = resources.iter_mut().filter(|resource| resource.ids().any(is_meant));
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => {
                Err(self.spot.error(format!("this variable could mean either {} or {}", first.id, second.id)))
            }
            (Some(only), None) => {
                only.vars.push(self.name.clone());
                Ok(())
            }
            // That its object is missing is reported when the value is read.
            (None, _) => Ok(()),
        }
    }

    /// `None` for a list or a map, which leaves `$(NAME)` as it is.
    fn value(&self, resources: &[Resource]) -> Result<Option<Scalar>> {
        let resource = resources.iter().find(|resource| resource.vars.contains(&self.name));
        let resource = resource.ok_or_else(|| {
            let error = self
                .spot
                .error(format!("this variable is taken from {}, which is not in the build", self.object));
            error.note("its `objref` needs the object's apiVersion too")
        })?;
        let missing = || self.spot.error(format!("{} has no field {}", resource.id, self.path));
        let steps = Vec::from_iter(path::steps(&self.path).into_iter().flat_map(split_index));
        let route = path::find(&resource.node, &steps).ok().flatten().ok_or_else(missing)?;
        let Some(scalar) = path::follow(&resource.node, &route).scalar() else { return Ok(None) };
        let text = &scalar.text;
        let value = match scalar.tag {
            Tag::Integer => {
                Scalar::new(text.parse::<i64>().map_err(|_| missing())?.to_string(), Tag::Integer)
            }
            Tag::Float => Scalar::new(text.parse::<f64>().map_err(|_| missing())?.to_string(), Tag::Float),
            Tag::Boolean => Scalar::new(text.to_lowercase(), Tag::Boolean),
            _ => Scalar::string(text.clone()),
        };
        Ok(Some(value.tainted(scalar.taint)))
    }
}

/// `ports[0]` is two steps.
fn split_index(step: String) -> Vec<String> {
    match step.strip_suffix(']').and_then(|open| open.rsplit_once('[')) {
        Some((key, index)) if index.parse::<usize>().is_ok() => vec![key.to_owned(), index.to_owned()],
        _ => vec![step],
    }
}

type Values<'a> = BTreeMap<&'a str, Scalar>;

pub fn resolve(vars: &BTreeMap<String, Var>, resources: &mut [Resource], config: &Config) -> Result<()> {
    if vars.is_empty() {
        return Ok(());
    }
    let mut values = Values::new();
    for (name, var) in vars {
        values.extend(var.value(resources)?.map(|value| (name.as_str(), value)));
    }
    for resource in resources {
        for spec in &config.var_references {
            if spec.kinds.cover(&resource.id) {
                spec.apply(resource, Missing::Skipped, &mut |field| expand_field(field, &values))?;
                resource.settle_links();
            }
        }
    }
    Ok(())
}

fn expand_field(field: &mut Node, values: &Values<'_>) -> Result<(), String> {
    let expand_string = |node: &mut Node| match node {
        Node::Scalar(scalar) if scalar.is_string() => {
            let new = expand(scalar, values)?;
            scalar.assign(new);
            scalar.spelling = Spelling::Plain;
            Ok(())
        }
        _ => Ok(()),
    };
    match field {
        Node::Scalar(_) => expand_string(field),
        Node::Map(entries) => entries.iter_mut().try_for_each(|entry| expand_string(&mut entry.value)),
        Node::List(items) if items.iter().all(|item| item.scalar().is_some_and(Scalar::is_string)) => {
            items.iter_mut().try_for_each(expand_string)
        }
        Node::List(_) => Err("must hold only strings in a build that has `vars`".to_owned()),
    }
}

/// A field that is one variable and nothing else takes its type. `$$` stands for `$`.
fn expand(field: &Scalar, values: &Values<'_>) -> Result<Scalar, String> {
    if !field.text.contains('$') {
        return Ok(Scalar { tag: Tag::String, ..field.clone() });
    }
    let (mut out, mut rest, mut taint) = (String::new(), &*field.text, field.taint);
    while let Some((before, after)) = rest.split_once('$') {
        out.push_str(before);
        let reference = after.strip_prefix('(').and_then(|open| open.split_once(')'));
        rest = match reference.map(|(name, after)| (name, values.get(name), after)) {
            Some((name, Some(value), _)) if name.len() + 3 == field.text.len() => {
                limits::hold(value.text.len())?;
                return Ok(value.clone());
            }
            Some((_, Some(value), after)) => {
                limits::hold(value.text.len())?;
                match value.text.parse().ok().filter(|_| value.tag == Tag::Float) {
                    Some(float) => out.push_str(&yaml::format_float(float, 21)),
                    None => out.push_str(&value.text),
                }
                taint = taint.or(value.taint);
                after
            }
            Some((name, None, after)) => {
                out.extend(["$(", name, ")"]);
                after
            }
            None => {
                limits::spend(after.len() / 256)?;
                out.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    Ok(Scalar::string(out + rest).tainted(taint))
}

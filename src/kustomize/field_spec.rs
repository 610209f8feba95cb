//! A field spec names a field of some kinds of object. Each transformer has a list of them.

use std::borrow::Cow;

use super::given::Fields;
use super::node::{Node, Shape};
use super::resource::{Id, Resource};
use super::scalar::Tag;
use crate::error::Result;
use crate::limits;

/// Each part that is empty matches anything.
#[derive(Clone, Default, PartialEq)]
pub struct Kinds {
    pub group: String,
    pub version: String,
    pub kind: String,
}

impl Kinds {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        Ok(Self {
            group: fields.text("group")?,
            version: fields.text("version")?,
            kind: fields.text("kind")?,
        })
    }

    pub fn cover(&self, id: &Id) -> bool {
        (self.kind.is_empty() || id.kind == self.kind)
            && (self.group.is_empty() || id.group == self.group)
            && (self.version.is_empty() || id.version == self.version)
    }

    fn cover_all(&self, other: &Kinds) -> bool {
        let pairs = [(&self.kind, &other.kind), (&self.group, &other.group), (&self.version, &other.version)];
        pairs.iter().all(|(own, other)| own.is_empty() || own == other)
    }
}

#[derive(Clone)]
pub struct FieldSpec {
    pub kinds: Kinds,
    /// Steps with `/` between them. A step passes through lists, and one that ends in `[]` is never created.
    pub path: String,
    pub creates: bool,
}

/// What a transformer makes of a field that is missing, where its field spec allows that.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Skipped,
    Map,
    Scalar(Tag),
}

pub type Visit<'a> = dyn FnMut(&mut Node) -> Result<(), String> + 'a;

impl FieldSpec {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        Ok(Self { kinds: Kinds::read(fields)?, path: fields.text("path")?, creates: fields.flag("create")? })
    }

    /// A field of objects of any kind, which is created where it is missing.
    pub fn created(path: &str) -> Self {
        Self { kinds: Kinds::default(), path: path.to_owned(), creates: true }
    }

    /// Calls `visit` for each such field of an object of its kinds.
    pub fn apply(&self, resource: &mut Resource, missing: Missing, visit: &mut Visit<'_>) -> Result<()> {
        if !self.kinds.cover(&resource.id) {
            return Ok(());
        }
        self.walk(&mut resource.node, missing, visit).map_err(|why| self.fault(resource, &why))
    }

    /// Calls `visit` for each such field, whatever the object's kind.
    pub fn walk(&self, root: &mut Node, missing: Missing, visit: &mut Visit<'_>) -> Result<(), String> {
        let missing = if self.creates { missing } else { Missing::Skipped };
        walk(root, self.path.strip_prefix('/').unwrap_or(&self.path), missing, visit)
    }

    pub fn fault(&self, resource: &Resource, why: &str) -> crate::error::Error {
        let pointer = format!("/{}", self.path.replace("[]", ""));
        resource.error(&pointer, format_args!("the field {} {why}", self.path))
    }
}

/// The first step of a path and what follows it. A backslash makes the separator after it part of the step.
pub fn first_step(path: &str, separator: char) -> (Cow<'_, str>, Option<&str>) {
    let end = path.match_indices(separator).map(|(at, _)| at).find(|at| !path[..*at].ends_with('\\'));
    let (step, rest) = end.map_or((path, None), |end| (&path[..end], Some(&path[end + 1..])));
    if step.contains('\\') {
        (step.replace(&format!("\\{separator}"), &separator.to_string()).into(), rest)
    } else {
        (step.into(), rest)
    }
}

fn walk(node: &mut Node, path: &str, missing: Missing, visit: &mut Visit<'_>) -> Result<(), String> {
    match node {
        Node::List(items) => return items.iter_mut().try_for_each(|item| walk(item, path, missing, visit)),
        Node::Scalar(scalar) if scalar.tag == Tag::Null => return Ok(()),
        Node::Scalar(_) => {
            return Err("lies below a single value, where a map or a list is expected".to_owned());
        }
        Node::Map(_) => {}
    }
    let (step, rest) = first_step(path, '/');
    let name = step.strip_suffix("[]").unwrap_or(&step).trim();
    if matches!(name, "" | "*" | "-")
        || name.parse::<i64>().is_ok()
        || (name.starts_with('[') && name.ends_with(']'))
    {
        return Err("has a step that is not the name of a field".to_owned());
    }
    let (created, is_list) = (missing != Missing::Skipped, step.ends_with("[]"));
    let shape = match (missing, rest) {
        _ if is_list => Shape::List,
        (Missing::Scalar(_), None) => Shape::Scalar,
        _ => Shape::Map,
    };
    let field =
        if created && !is_list { Some(node.get_or_add(name, || shape.empty())) } else { node.get_mut(name) };
    let Some(field) = field else { return Ok(()) };
    if field.is_null() && (created || is_list) {
        match (&mut *field, missing) {
            (Node::Scalar(null), Missing::Scalar(tag)) if shape == Shape::Scalar => null.tag = tag,
            _ => *field = shape.empty(),
        }
    }
    match rest {
        Some(rest) => walk(field, rest, missing, visit),
        None => visit(field),
    }
}

/// Adds the specs that are new. One is not if an earlier one has its path and lies within its kinds.
pub fn merge(specs: &mut Vec<FieldSpec>, more: &[FieldSpec]) -> Result<(), String> {
    limits::spend(specs.len() * more.len() / 16)?;
    for spec in more {
        match specs.iter().find(|known| known.path == spec.path && spec.kinds.cover_all(&known.kinds)) {
            Some(known) if known.creates != spec.creates => {
                return Err(format!("two field specs for {} disagree on `create`", spec.path));
            }
            Some(_) => {}
            None => specs.push(spec.clone()),
        }
    }
    Ok(())
}

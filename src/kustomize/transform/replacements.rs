//! `replacements`, which copy a field of one object into others.

use serde_json::Value as Json;

use super::Work;
use crate::error::Result;
use crate::kustomize::embedded;
use crate::kustomize::field_spec::Kinds;
use crate::kustomize::given::{Fields, Given, Spot, Spotted, Strictness};
use crate::kustomize::node::{Node, Shape};
use crate::kustomize::path::{self, Route, Targets, follow, follow_mut};
use crate::kustomize::resource::{Id, Resource, or_default};
use crate::kustomize::scalar::Scalar;
use crate::kustomize::select::Selector;
use crate::limits;

const DEFAULT_PATH: &str = "metadata.name";

pub struct ReplacementEntry {
    path: Spotted,
    inline: Replacement,
}

struct Replacement {
    source: Option<Source>,
    value: Option<String>,
    targets: Option<Vec<Target>>,
    spot: Spot,
}

struct Source {
    kinds: Kinds,
    name: String,
    namespace: String,
    path: String,
    options: Options,
    spot: Spot,
}

struct Target {
    select: Option<Selector>,
    reject: Vec<Selector>,
    paths: Vec<Spotted>,
    options: Options,
    spot: Spot,
}

struct Options {
    delimiter: String,
    index: i64,
    creates: bool,
}

impl ReplacementEntry {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        Ok(Self { path: fields.get("path").spotted()?, inline: Replacement::read(fields)? })
    }
}

impl Replacement {
    fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        Ok(Self {
            source: fields.nested("source", Source::read)?,
            value: fields.get("sourceValue").optional(Given::text)?,
            targets: fields.get("targets").optional(|_| fields.each("targets", Target::read))?,
            spot: fields.spot(),
        })
    }
}

impl Options {
    fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        // Kustomize accepts this field, and does nothing with it.
        fields.text("encoding")?;
        Ok(Self {
            delimiter: fields.text("delimiter")?,
            index: fields.get("index").integer()?,
            creates: fields.flag("create")?,
        })
    }
}

impl Source {
    fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        let path = fields.text("fieldPath")?;
        Ok(Self {
            kinds: Kinds::read(fields)?,
            name: fields.text("name")?,
            namespace: fields.text("namespace")?,
            path: if path.is_empty() { DEFAULT_PATH.to_owned() } else { path },
            options: fields.get("options").fields(Options::read)?,
            spot: fields.spot(),
        })
    }

    fn is(&self, id: &Id) -> bool {
        (self.name.is_empty() || id.name == self.name)
            && (self.namespace.is_empty() || or_default(&id.namespace) == self.namespace)
            && self.kinds.cover(id)
    }

    fn find(&self, resources: &[Resource]) -> Result<Value> {
        let mut found =
            resources.iter().enumerate().filter(|(_, resource)| resource.ids().any(|id| self.is(id)));
        let (index, resource) =
            found.next().ok_or_else(|| self.spot.error("this source matches no object"))?;
        if let Some((_, second)) = found.next() {
            return Err(self
                .spot
                .error(format!("this source matches both {} and {}", resource.id, second.id)));
        }
        let fault =
            |why: &str| self.spot.error(format!("cannot read {} of {}: {why}", self.path, resource.id));
        let route = path::find(&resource.node, &path::steps(&self.path)).map_err(|why| fault(&why))?;
        let route = route
            .filter(|route| !follow(&resource.node, route).is_empty())
            .ok_or_else(|| fault("it is missing or empty"))?;
        let node = follow(&resource.node, &route).detached();
        if self.options.delimiter.is_empty() {
            return Ok(Value { node, place: Some((index, route)) });
        }
        let Node::Scalar(mut scalar) = node else {
            return Err(fault("only a single value can be split by a delimiter"));
        };
        let part = usize::try_from(self.options.index)
            .ok()
            .and_then(|index| scalar.text.split(&self.options.delimiter).nth(index));
        scalar.text =
            scalar.text.part(part.ok_or_else(|| fault(&format!("it has no part {}", self.options.index)))?);
        Ok(Value { node: scalar.into(), place: None })
    }
}

/// What a replacement copies.
struct Value {
    node: Node,
    /// Where it stands. If it is a target too, the later targets get what it has become.
    place: Option<(usize, Route)>,
}

impl Target {
    fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        let mut paths = fields.spotted_texts("fieldPaths")?;
        if paths.is_empty() {
            paths.push(Spotted { text: DEFAULT_PATH.to_owned(), spot: fields.spot() });
        }
        Ok(Self {
            select: fields.nested("select", Selector::read)?,
            reject: fields.each("reject", Selector::read)?,
            paths,
            options: fields.get("options").fields(Options::read)?,
            spot: fields.spot(),
        })
    }

    fn rejects(&self, resource: &Resource) -> bool {
        self.reject.iter().any(|reject| {
            (reject.has_id() && reject.matches_any_id(resource))
                || (reject.has_metadata() && reject.matches_metadata(resource))
        })
    }

    fn write(&self, root: &mut Node, steps: &[String], value: &Node) -> Result<(), String> {
        let created = self.options.creates.then(|| value.shape());
        if write_embedded(root, steps, value, created)? {
            return Ok(());
        }
        let targets = Targets::find(root, steps, created)?;
        if targets.is_empty() {
            return Err("there is no such field; `options: {create: true}` would add it".to_owned());
        }
        for route in &targets.routes {
            let field = follow_mut(root, route);
            let joined =
                (!self.options.delimiter.is_empty()).then(|| self.options.join(field, value)).transpose()?;
            put(field, joined.as_ref().unwrap_or(value))?;
        }
        Ok(())
    }
}

impl Options {
    /// An index before the first part or past the last adds a part.
    fn join(&self, field: &Node, value: &Node) -> Result<Node, String> {
        let old = field.scalar().ok_or("only a single value can be split by a delimiter")?;
        let (mut parts, new) = (Vec::from_iter(old.text.split(&self.delimiter)), value.content());
        match usize::try_from(self.index) {
            Err(_) => parts.insert(0, &new),
            Ok(index) if index >= parts.len() => parts.push(&new),
            Ok(index) => parts[index] = &new,
        }
        Ok(Scalar::open(parts.join(&self.delimiter)).tainted(old.taint.or(value.taint())).into())
    }
}

/// A scalar takes only the text, and keeps its own type.
fn put(field: &mut Node, value: &Node) -> Result<(), String> {
    limits::hold(value.weight())?;
    if value.depth() > 100 {
        return Err("the value is past the limit of 100 levels".to_owned());
    }
    match field {
        Node::Scalar(old) => old.set_text(value.shared_text(), value.taint()),
        _ => *field = value.clone(),
    }
    Ok(())
}

/// Returns whether the path led into a document within a string, and to a field there.
fn write_embedded(
    root: &mut Node,
    steps: &[String],
    value: &Node,
    created: Option<Shape>,
) -> Result<bool, String> {
    let holder = (1..steps.len()).find_map(|length| {
        let route = path::find(root, &steps[..length]).ok()??;
        Some((follow(root, &route).scalar()?.clone(), route, &steps[length..]))
    });
    let Some((holder, route, inner_steps)) = holder else { return Ok(false) };
    let Some(mut document) =
        embedded::parse(&holder.text).filter(|document| document.shape() != Shape::Scalar)
    else {
        return Ok(false);
    };
    limits::spend(holder.text.len())?;
    let Some(targets) =
        Targets::find(&mut document, inner_steps, created).ok().filter(|targets| !targets.is_empty())
    else {
        return Ok(false);
    };
    let (mut value, mut taint) = (value.clone(), holder.taint);
    value.each_scalar(&mut |scalar| taint = taint.or(scalar.taint));
    targets.routes.iter().try_for_each(|route| put(follow_mut(&mut document, route), &value))?;
    let written = Scalar::open(embedded::write(&document, &holder.text)?).tainted(taint);
    put(follow_mut(root, &route), &written.into())?;
    Ok(true)
}

impl Work<'_, '_> {
    pub fn replace(&mut self, entries: &[ReplacementEntry]) -> Result<()> {
        for ReplacementEntry { path, inline } in entries {
            if path.text.is_empty() {
                self.run_replacement(inline)?;
                continue;
            }
            if inline.source.is_some() || inline.targets.as_ref().is_some_and(|targets| !targets.is_empty()) {
                return Err(inline
                    .spot
                    .error("a replacement cannot have both a `path` and a source or targets"));
            }
            let (body, spot) = self.folder.load(path, self.build)?.json()?;
            let given = Given::new(&body, spot, Strictness::Lenient);
            let replacements = match body {
                Json::Array(_) => given.list(|item| item.fields(Replacement::read))?,
                _ => vec![given.fields(Replacement::read)?],
            };
            replacements.iter().try_for_each(|replacement| self.run_replacement(replacement))?;
        }
        Ok(())
    }

    fn run_replacement(&mut self, replacement: &Replacement) -> Result<()> {
        let fault = || {
            replacement.spot.error("a replacement needs `targets`, and either a `source` or a `sourceValue`")
        };
        let targets = replacement.targets.as_ref().ok_or_else(fault)?;
        limits::spend(self.resources.len() * (1 + targets.len()) / 2)?;
        let mut value = match (&replacement.source, &replacement.value) {
            (Some(source), None) => source.find(self.resources)?,
            (None, Some(text)) => Value { node: Scalar::open(text).into(), place: None },
            _ => return Err(fault()),
        };
        for target in targets {
            let select =
                target.select.as_ref().ok_or_else(|| target.spot.error("this target needs a `select`"))?;
            for (index, resource) in self.resources.iter_mut().enumerate() {
                if !select.matches_any_id(resource)
                    || !select.matches_metadata(resource)
                    || target.rejects(resource)
                {
                    continue;
                }
                for path in &target.paths {
                    let written = target.write(&mut resource.node, &path::steps(&path.text), &value.node);
                    written.map_err(|why| {
                        path.spot.error(format!("cannot replace {} of {}: {why}", path.text, resource.id))
                    })?;
                    resource.settle(&self.build.schemas);
                    if let Some((_, route)) = value.place.as_ref().filter(|(source, _)| *source == index)
                        && let Some(now) = path::try_follow(&resource.node, route)
                    {
                        value.node = now.detached();
                    }
                }
            }
        }
        Ok(())
    }
}

//! `patches`, `patchesStrategicMerge` and `patchesJson6902`.

use std::collections::BTreeSet;

use super::Work;
use crate::error::{Error, Result};
use crate::kustomize::folder::is_inline;
use crate::kustomize::given::{Fields, Spot, Spotted};
use crate::kustomize::merge::{Kept, Merger};
use crate::kustomize::node::{Node, Shape};
use crate::kustomize::operations::Operations;
use crate::kustomize::parse;
use crate::kustomize::resource::{History, Id, Resource};
use crate::kustomize::scalar::Scalar;
use crate::kustomize::select::Selector;
use crate::kustomize::text::Text;
use crate::limits;
use crate::manifest::Origin;

pub struct Patch {
    pub path: Spotted,
    pub text: Spotted,
    pub target: Option<Selector>,
    pub allowed: Allowed,
    pub spot: Spot,
}

/// What a strategic merge patch may change of its target's identity.
#[derive(Clone, Copy, Default)]
pub struct Allowed {
    name: bool,
    kind: bool,
}

impl Patch {
    pub fn read(fields: &Fields<'_, '_>) -> Result<Self> {
        let allowed = |it: &Fields<'_, '_>| {
            Ok(Allowed { name: it.flag("allowNameChange")?, kind: it.flag("allowKindChange")? })
        };
        Ok(Self {
            path: fields.get("path").spotted()?,
            text: fields.get("patch").spotted()?,
            target: fields.nested("target", Selector::read)?,
            allowed: fields.get("options").fields(allowed)?,
            spot: fields.spot(),
        })
    }
}

/// Whether each patch's selector found anything. A component may be used in several places, and match in one.
#[derive(Default)]
pub struct Matches(Vec<(Spot, usize)>);

impl Matches {
    pub fn unmatched(&self) -> Vec<Error> {
        if self.0.iter().all(|(_, count)| *count > 0) {
            return Vec::new();
        }
        let mut seen =
            BTreeSet::from_iter(self.0.iter().filter(|(_, count)| *count > 0).map(|(spot, _)| spot.key()));
        let unmatched = self.0.iter().filter(|(spot, _)| seen.insert(spot.key()));
        unmatched.map(|(spot, _)| spot.error(format!("{} matches no object", spot.name()))).collect()
    }
}

impl Work<'_, '_> {
    fn patch_text(&mut self, patch: &Patch) -> Result<(Text, Origin)> {
        match (patch.text.text.trim(), patch.path.text.as_str()) {
            ("", "") => Err(patch.spot.error("a patch needs either its text or a `path`")),
            ("", _) => self.folder.load(&patch.path, self.build)?.yaml(),
            (text, "") => Ok((text.into(), patch.text.spot.origin())),
            _ => Err(patch.spot.error("a patch cannot have both its text and a `path`")),
        }
    }

    fn select(&mut self, selector: &Selector) -> Vec<usize> {
        let selected = Vec::from_iter(
            (0..self.resources.len()).filter(|index| selector.selects(&self.resources[*index])),
        );
        self.build.matches.0.push((selector.spot.clone(), selected.len()));
        selected
    }

    fn parse_merge_patches(&self, text: &Text, origin: &Origin) -> Result<Vec<Resource>> {
        Ok(parse::documents(text, origin)?
            .into_iter()
            .map(|document| Resource::new(document, &self.build.schemas))
            .collect())
    }

    /// An entry of `patches`, which is of either type.
    pub fn patch(&mut self, patch: &Patch) -> Result<()> {
        let (text, origin) = self.patch_text(patch).map_err(|error| patch.spot.claim(error))?;
        let mut documents = match self.parse_merge_patches(&text, &origin) {
            Ok(documents) => documents,
            Err(error) => {
                let operations = Operations::parse(&text).ok_or(error)?;
                let target =
                    patch.target.as_ref().ok_or_else(|| patch.spot.error("a JSON patch needs a `target`"))?;
                for index in self.select(target) {
                    self.resources[index].remember_id();
                    self.operate(index, &operations, &patch.spot)?;
                }
                return Ok(());
            }
        };
        if patch.allowed.name || patch.allowed.kind {
            documents.iter_mut().for_each(|document| document.stringify("annotations"));
        }
        match (&patch.target, &documents[..]) {
            (Some(_), []) => Ok(()),
            (Some(target), [document]) => {
                let selected = self.select(target);
                self.merge_into_selected(&selected, document, patch.allowed, &patch.spot)
            }
            (Some(_), _) => Err(patch.spot.error("a patch with a `target` must be a single document")),
            (None, _) => documents.into_iter().try_for_each(|document| {
                let index = self.named_by(&document, &patch.spot)?;
                self.merge_into(index, document.node, patch.allowed, &patch.spot)
            }),
        }
    }

    /// An entry of `patchesJson6902`.
    pub fn json_patch(&mut self, patch: &Patch) -> Result<()> {
        let target = patch.target.as_ref().filter(|target| target.has_name());
        let target = target.ok_or_else(|| patch.spot.error("this patch needs a `target` with a `name`"))?;
        let (text, _) = self.patch_text(patch)?;
        let operations = Operations::parse(&text).filter(|operations| !operations.is_empty());
        let operations = operations
            .ok_or_else(|| patch.spot.error("this patch is not a list of JSON patch operations"))?;
        self.select(target).into_iter().try_for_each(|index| self.operate(index, &operations, &patch.spot))
    }

    /// The entries of `patchesStrategicMerge`, each a path or a patch.
    pub fn merge_listed(&mut self, entries: &[Spotted], spot: &Spot) -> Result<()> {
        let mut count = 0;
        for entry in entries {
            let (text, origin) = match is_inline(&entry.text) {
                true => (Text::from(&entry.text), entry.spot.origin()),
                false => self.folder.load(entry, self.build)?.yaml()?,
            };
            for document in self.parse_merge_patches(&text, &origin)? {
                let index = self.named_by(&document, &entry.spot)?;
                self.merge_into_selected(&[index], &document, Allowed::default(), &entry.spot)?;
                count += 1;
            }
        }
        if count == 0 { Err(spot.error("the strategic merge patches are all empty")) } else { Ok(()) }
    }

    fn named_by(&self, patch: &Resource, spot: &Spot) -> Result<usize> {
        limits::spend(self.resources.len() / 4)?;
        let mut found =
            (0..self.resources.len()).filter(|index| self.resources[*index].ids().any(|id| *id == patch.id));
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (Some(_), Some(_)) => {
                Err(spot
                    .error(format!("this patch is for {}, and several objects have had that name", patch.id)))
            }
            (None, _) => {
                let error = spot.error(format!("this patch is for {}, but matches no object", patch.id));
                let is_near = |id: &Id| id.kind == patch.id.kind && id.name == patch.id.name;
                Err(match self.resources.iter().find(|resource| resource.ids().any(is_near)) {
                    Some(near) => error.note(format!(
                        "its apiVersion and namespace must match too; there is {} of {}",
                        near.id,
                        near.node.text_at("apiVersion")
                    )),
                    None => error,
                })
            }
        }
    }

    /// A patch that is copied for each target has its labels and annotations made strings, so a null there removes nothing.
    fn merge_into_selected(
        &mut self,
        selected: &[usize],
        patch: &Resource,
        allowed: Allowed,
        spot: &Spot,
    ) -> Result<()> {
        let mut patch = patch.clone();
        patch.stringify("labels");
        patch.stringify("annotations");
        // From the back, as a patch may delete its target.
        for index in selected.iter().rev().copied() {
            let mut copy = patch.node.clone();
            match self.resources[index].node.get("apiVersion").and_then(Node::scalar) {
                Some(own) => copy.set("apiVersion", own.clone()),
                None => drop(copy.remove("apiVersion")),
            }
            self.merge_into(index, copy, allowed, spot)?;
        }
        Ok(())
    }

    fn merge_into(&mut self, index: usize, mut patch: Node, allowed: Allowed, spot: &Spot) -> Result<()> {
        limits::hold(patch.weight()).map_err(|why| spot.error(why))?;
        let (resource, schemas) = (&mut self.resources[index], &self.build.schemas);
        let [name, namespace] = ["name", "namespace"].map(|field| {
            let scalar = resource.metadata(field)?;
            Some(Scalar::open(scalar.content()).tainted(scalar.taint())).filter(|it| !it.text.is_empty())
        });
        if allowed.name || allowed.kind {
            resource.remember_id();
        }
        let is_reset = |node: &Node| node.is_null() || matches!(node.text_at("$patch"), "replace" | "delete");
        let forgets = patch
            .get("metadata")
            .is_some_and(|it| is_reset(it) || it.get("annotations").is_some_and(is_reset));
        let kept = Merger { schemas }.merge(Some(&mut resource.node), Some(&mut patch), None);
        match kept.map_err(|why| spot.error(format!("cannot patch {}: the field {why}", resource.id)))? {
            Kept::Neither => drop(self.resources.remove(index)),
            // `$patch: replace` at the top has no effect in Kustomize.
            Kept::Patch => {}
            Kept::Target => {
                if forgets {
                    resource.history = History::default();
                }
                if !allowed.kind {
                    resource.node.set("kind", Scalar::open(resource.id.kind.clone()));
                }
                let metadata = resource.metadata_mut();
                if let Some(name) = name.filter(|_| !allowed.name) {
                    metadata.set("name", name);
                }
                match namespace {
                    Some(namespace) => metadata.set("namespace", namespace),
                    None => drop(metadata.remove("namespace")),
                }
                resource.settle(schemas);
            }
        }
        Ok(())
    }

    fn operate(&mut self, index: usize, operations: &Operations, spot: &Spot) -> Result<()> {
        let resource = &mut self.resources[index];
        let had_annotations = resource.metadata("annotations").is_some_and(|it| it.shape() == Shape::Map);
        operations
            .apply(&mut resource.node)
            .map_err(|why| spot.error(format!("cannot patch {}: {why}", resource.id)))?;
        resource.links = 0;
        resource.stringify("annotations");
        if had_annotations {
            resource.annotations_mut();
        }
        resource.settle(&self.build.schemas);
        Ok(())
    }
}

//! The built-in transformers, as a kustomization's fields name them and as its `transformers` do.

mod images;
mod labels;
mod names;
mod namespace;
mod patches;
mod replacements;
mod value_add;

pub use images::Image;
pub use labels::Labels;
pub use names::Replicas;
pub use patches::{Matches, Patch};
pub use replacements::ReplacementEntry;

use super::build::Build;
use super::config::Config;
use super::field_spec::FieldSpec;
use super::file::Kustomization;
use super::folder::Folder;
use super::given::{Fields, Pairs};
use super::resource::Resource;
use super::{generate, trail};
use crate::error::Result;
use crate::limits;
use names::Affix;
use namespace::Namespace;

/// The objects that a folder's transformers work on.
pub struct Work<'a, 'b> {
    pub build: &'a mut Build<'b>,
    pub folder: &'a Folder<'a>,
    pub resources: &'a mut Vec<Resource>,
}

impl Work<'_, '_> {
    /// The order is fixed, whatever that of the fields in the file.
    pub fn run_fields(&mut self, file: &Kustomization, config: &Config) -> Result<()> {
        let has = |is_empty: bool| (!is_empty).then_some(());
        self.each("PatchStrategicMergeTransformer", has(file.merge_patches.is_empty()), |work, ()| {
            work.merge_listed(&file.merge_patches, &file.spot)
        })?;
        self.each("PatchTransformer", &file.patches, Self::patch)?;
        self.each("NamespaceTransformer", has(file.namespace.text.is_empty()), |work, ()| {
            work.set_namespace(&Namespace::new(&file.namespace), &config.namespace)
        })?;
        self.each("PrefixTransformer", has(file.name_prefix.is_empty()), |work, ()| {
            work.affix(Affix::Prefix, &file.name_prefix, &config.name_prefix)
        })?;
        self.each("SuffixTransformer", has(file.name_suffix.is_empty()), |work, ()| {
            work.affix(Affix::Suffix, &file.name_suffix, &config.name_suffix)
        })?;
        self.each("LabelTransformer", &file.labels, |work, labels| {
            work.set_pairs(&labels.pairs, &labels.specs(config)?)
        })?;
        self.each(
            "LabelTransformer",
            has(file.labels.is_empty() && file.common_labels.is_empty()),
            |work, ()| work.set_pairs(&file.common_labels, &config.common_labels),
        )?;
        self.each("AnnotationsTransformer", has(file.common_annotations.is_empty()), |work, ()| {
            work.set_pairs(&file.common_annotations, &config.common_annotations)
        })?;
        self.each("PatchJson6902Transformer", &file.json_patches, Self::json_patch)?;
        self.each("ReplicaCountTransformer", &file.replicas, |work, replicas| {
            work.set_replicas(replicas, &config.replicas)
        })?;
        self.each("ImageTagTransformer", &file.images, |work, image| work.set_image(image, &config.images))?;
        self.each("ReplacementTransformer", has(file.replacements.is_empty()), |work, ()| {
            work.replace(&file.replacements)
        })
    }

    fn each<T>(
        &mut self,
        kind: &str,
        entries: impl IntoIterator<Item = T>,
        run: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        for entry in entries {
            limits::spend(self.resources.len())?;
            run(self, entry)?;
            if let Some(trail) = &self.folder.trail {
                trail::note_transformer(self.resources, &trail.of_built_in(kind))?;
            }
        }
        Ok(())
    }

    /// An entry of `transformers`. Its field specs are its own: the defaults do not apply.
    pub fn run_configured(&mut self, kind: &str, fields: &Fields<'_, '_>) -> Result<()> {
        limits::spend(self.resources.len())?;
        let specs = fields.each("fieldSpecs", FieldSpec::read)?;
        let pairs = |name| -> Result<Pairs> { fields.get(name).pairs() };
        let mut affix = |affix, name| match fields.get("fieldSpecs") {
            missing if missing.value.is_null() => {
                Err(fields.spot().error(format!("a {kind} needs `fieldSpecs`")))
            }
            _ => self.affix(affix, &fields.text(name)?, &specs),
        };
        match kind {
            "PrefixTransformer" => affix(Affix::Prefix, "prefix"),
            "SuffixTransformer" => affix(Affix::Suffix, "suffix"),
            "PrefixSuffixTransformer" => {
                affix(Affix::Prefix, "prefix").and_then(|()| affix(Affix::Suffix, "suffix"))
            }
            "AnnotationsTransformer" => self.set_pairs(&pairs("annotations")?, &specs),
            "LabelTransformer" => self.set_pairs(&pairs("labels")?, &specs),
            "HashTransformer" => generate::add_hashes(self.resources, self.build),
            "ImageTagTransformer" => self.set_image(&fields.get("imageTag").fields(Image::read)?, &specs),
            "NamespaceTransformer" => self.set_namespace(&Namespace::read(fields)?, &specs),
            "PatchTransformer" => self.patch(&Patch::read(fields)?),
            "PatchJson6902Transformer" => {
                self.json_patch(&Patch { text: fields.get("jsonOp").spotted()?, ..Patch::read(fields)? })
            }
            "PatchStrategicMergeTransformer" => {
                let mut entries = fields.paths("paths")?;
                entries.extend(fields.get("patches").optional(|given| given.spotted())?);
                self.merge_listed(&entries, &fields.spot())
            }
            "ReplicaCountTransformer" => {
                self.set_replicas(&fields.get("replica").fields(Replicas::read)?, &specs)
            }
            "ReplacementTransformer" => self.replace(&fields.each("replacements", ReplacementEntry::read)?),
            "ValueAddTransformer" => self.add_value(fields),
            _ => Err(fields.spot().error(format!("Kustomize has no built-in transformer {kind}"))),
        }
    }
}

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
use super::{name_hash, trail};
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
        if !file.merge_patches.is_empty() {
            self.run("PatchStrategicMergeTransformer", |work| {
                work.merge_listed(&file.merge_patches, &file.spot)
            })?;
        }
        for patch in &file.patches {
            self.run("PatchTransformer", |work| work.patch(patch))?;
        }
        if !file.namespace.text.is_empty() {
            let namespace = Namespace::new(&file.namespace);
            self.run("NamespaceTransformer", |work| work.set_namespace(&namespace, &config.namespace))?;
        }
        if !file.name_prefix.is_empty() {
            self.run("PrefixTransformer", |work| {
                work.affix(Affix::Prefix, &file.name_prefix, &config.name_prefix)
            })?;
        }
        if !file.name_suffix.is_empty() {
            self.run("SuffixTransformer", |work| {
                work.affix(Affix::Suffix, &file.name_suffix, &config.name_suffix)
            })?;
        }
        for labels in &file.labels {
            self.run("LabelTransformer", |work| work.set_pairs(&labels.pairs, &labels.specs(config)?))?;
        }
        // With `labels` alone this sets nothing, but `buildMetadata` still notes it.
        if !file.labels.is_empty() || !file.common_labels.is_empty() {
            self.run("LabelTransformer", |work| work.set_pairs(&file.common_labels, &config.common_labels))?;
        }
        if !file.common_annotations.is_empty() {
            self.run("AnnotationsTransformer", |work| {
                work.set_pairs(&file.common_annotations, &config.common_annotations)
            })?;
        }
        for patch in &file.json_patches {
            self.run("PatchJson6902Transformer", |work| work.json_patch(patch))?;
        }
        for replicas in &file.replicas {
            self.run("ReplicaCountTransformer", |work| work.set_replicas(replicas, &config.replicas))?;
        }
        for image in &file.images {
            self.run("ImageTagTransformer", |work| work.set_image(image, &config.images))?;
        }
        if !file.replacements.is_empty() {
            self.run("ReplacementTransformer", |work| work.replace(&file.replacements))?;
        }
        Ok(())
    }

    /// Runs one transformer, and notes its `kind` on each object where the build has `buildMetadata`.
    fn run(&mut self, kind: &str, transformer: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        limits::spend(self.resources.len())?;
        transformer(self)?;
        if let Some(trail) = &self.folder.trail {
            trail::note_transformer(self.resources, &trail.of_built_in(kind))?;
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
            "HashTransformer" => name_hash::add_hashes(self.resources, self.build),
            "ImageTagTransformer" => self.set_image(&fields.get("imageTag").fields(Image::read)?, &specs),
            "NamespaceTransformer" => self.set_namespace(&Namespace::read(fields)?, &specs),
            "PatchTransformer" => self.patch(&Patch::read(fields)?),
            "PatchJson6902Transformer" => {
                self.json_patch(&Patch { text: fields.get("jsonOp").spotted()?, ..Patch::read(fields)? })
            }
            "PatchStrategicMergeTransformer" => {
                let mut entries = fields.spotted_texts("paths")?;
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

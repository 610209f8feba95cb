//! A release as Helm prints it.

use super::chart::{Helm, cut};
use crate::error::{Error, Result};
use crate::glob::matches_glob;
use crate::manifest::{Object, Section};

pub struct Printed {
    pub manifests: Vec<PrintedManifest>,
    pub manner: Manner,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Helm,
    /// No separator goes first, and nothing is trimmed.
    Kustomize,
}

pub struct PrintedManifest {
    /// The template that it is from: `chart/templates/a.yaml`.
    pub file: String,
    pub section: Section,
    /// With its separator and its `# Source` line.
    pub text: String,
}

/// Whether a glob of `--show-only` names a template. A chart's own name is not part of the path.
pub fn is_shown(glob: &str, file: &str) -> bool {
    matches_glob(glob, file) || file.split_once('/').is_some_and(|(_, inside)| matches_glob(glob, inside))
}

pub fn not_found(glob: &str) -> Error {
    Error::new(format!("could not find template {glob} in chart"))
}

impl Printed {
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let print = |object: &Object| {
            let steps = std::path::Path::new(&*object.origin.name)
                .components()
                .filter(|step| matches!(step, std::path::Component::Normal(_)));
            let file =
                steps.collect::<std::path::PathBuf>().to_string_lossy().replace("<stdin>", "stdin.yaml");
            PrintedManifest { file, section: Section::Manifests, text: format!("---\n{}", object.text) }
        };
        Self { manifests: objects.into_iter().map(print).collect(), manner: Manner::Helm }
    }

    pub fn as_kustomize(objects: &[Object]) -> Self {
        Self { manner: Manner::Kustomize, ..Self::of(objects) }
    }

    /// The output of `--show-only`. Helm cuts its own output up again for that, which trims each manifest but the last.
    pub fn only(&self, globs: &[String], helm: Helm) -> Result<String> {
        let (stream, mut out) = (self.stream(), String::new());
        let pieces = Vec::from_iter(cut(&stream, helm));
        for glob in globs {
            let is_wanted = |piece: &&str| {
                piece
                    .lines()
                    .next()
                    .and_then(|line| line.strip_prefix("# Source: "))
                    .is_some_and(|file| is_shown(glob, file))
            };
            let wanted: String = pieces
                .iter()
                .map(|(_, piece)| *piece)
                .filter(is_wanted)
                .flat_map(|piece| ["---\n", piece, "\n"])
                .collect();
            if wanted.is_empty() {
                return Err(not_found(glob));
            }
            out += &wanted;
        }
        Ok(out)
    }

    pub fn stream(&self) -> String {
        let is_hook = |manifest: &&PrintedManifest| manifest.section == Section::Hooks;
        let ordinary = self.manifests.iter().filter(|manifest| !is_hook(manifest));
        let mut stream: String = ordinary.map(|manifest| manifest.text.as_str()).collect();
        if self.manner == Manner::Kustomize {
            stream.drain(..stream.len().min("---\n".len()));
            return stream;
        }
        stream.replace_range(stream.trim_end().len().., "\n");
        stream.extend(self.manifests.iter().filter(is_hook).map(|manifest| manifest.text.as_str()));
        stream
    }
}

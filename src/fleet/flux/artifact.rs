//! The artifacts that an ArtifactGenerator puts together from the files of other sources.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::applied::Applied;
use super::ignore::Ignore;
use super::sources::{References, Source};
use crate::error::{Doing, Error, Result};
use crate::fetch::Entry;
use crate::fleet::declared::{About, Unresolved};
use crate::fleet::pattern::{fixed_start, is_glob, matches_by_folder};
use crate::fleet::tree::Tree;
use crate::manifest::Fields;
use crate::paths::clean;
use crate::yaml;

#[derive(Clone)]
pub struct Artifact {
    /// A temporary folder.
    pub root: PathBuf,
    /// The hash of its content.
    pub facts: u64,
}

struct Maker<'a> {
    generator: &'a Applied,
    references: &'a References<'a>,
    tree: &'a Tree,
}

/// Each file by its path in the artifact, with the file that it is from and its content.
type Content = BTreeMap<PathBuf, (PathBuf, Vec<u8>)>;

/// `None` if the generator makes no artifact of this name.
pub fn make(
    generator: &Applied,
    name: &str,
    references: &References<'_>,
) -> Result<Option<Artifact>, Unresolved> {
    let maker = Maker { generator, references, tree: &references.context.repository.tree };
    for captures in maker.captures()? {
        let fill = |text: &str| {
            captures.iter().fold(text.to_owned(), |text, (mark, folder)| text.replace(mark, folder))
        };
        let mut artifacts = generator.spec()["artifacts"].items().iter();
        let Some(artifact) = artifacts.find(|artifact| fill(artifact["name"].text()).to_lowercase() == name)
        else {
            continue;
        };
        let mut content = Content::new();
        for step in artifact["copy"].items() {
            maker.copy(&fill(step["from"].text()), &fill(step["to"].text()), step, &mut content)?;
        }
        return Ok(Some(maker.write(content)?));
    }
    Ok(None)
}

impl Maker<'_> {
    /// The source of `@alias/path`, and the path.
    fn source<'t>(&self, text: &'t str) -> Result<(Source, &'t str), Unresolved> {
        let (alias, path) = text.trim_start_matches('@').split_once('/').unwrap_or_default();
        let mut sources = self.generator.spec()["sources"].items().iter();
        let reference =
            sources.find(|source| source["alias"] == alias && source["kind"] != "ExternalArtifact");
        let reference = reference
            .ok_or_else(|| Error::new(format!("{} has no source for {text}", self.generator.object)))?;
        Ok((
            self.references.source(self.generator, reference, fixed_start(path), &mut About::default())?,
            path,
        ))
    }

    /// For each folder that `pathPattern` matches, what each `{name}` stands for.
    fn captures(&self) -> Result<Vec<Vec<(String, String)>>, Unresolved> {
        let Some(pattern) = self.generator.spec()["pathPattern"].as_str() else {
            return Ok(vec![Vec::new()]);
        };
        let (source, pattern) = self.source(pattern)?;
        source.location.path(fixed_start(pattern))?;
        let mut found = vec![(source.location.root, Vec::new())];
        for step in pattern.split_terminator('/') {
            let mut below = Vec::new();
            for (folder, captures) in found {
                for child in
                    self.tree.children(&folder).into_iter().filter(|child| child.entry == Entry::Folder)
                {
                    let capture = step.starts_with('{').then(|| (step.to_owned(), child.name.clone()));
                    if capture.is_some() || matches_by_folder(step, &child.name) {
                        below.push((
                            folder.join(child.name),
                            Vec::from_iter(captures.iter().cloned().chain(capture)),
                        ));
                    }
                }
            }
            found = below;
        }
        Ok(found.into_iter().map(|(_, captures)| captures).collect())
    }

    /// As `cp -r` would.
    fn copy(&self, from: &str, to: &str, step: &Json, content: &mut Content) -> Result<(), Unresolved> {
        if step["strategy"] == "Extract" {
            let reason =
                Error::new(format!("{} unpacks an archive, which trueup does not do", self.generator.object));
            return Err(Unresolved::Skipped(
                reason.note("to check it, unpack the archive and name that folder"),
            ));
        }
        let ((source, pattern), to) = (self.source(from)?, to.trim_start_matches("@artifact"));
        let (root, start) = (&source.location.root, source.location.path(fixed_start(pattern))?);
        let target = clean(Path::new(to.trim_start_matches('/')));
        if target.starts_with("..") || clean(Path::new(pattern)).starts_with("..") {
            return Err(Error::new(format!(
                "{} copies to or from outside an artifact",
                self.generator.object
            ))
            .into());
        }
        let text_of = |file: &Path, base: &Path| {
            file.strip_prefix(base).unwrap_or(file).to_string_lossy().replace('\\', "/")
        };
        let mut files = self.tree.files(&start);
        files.retain(|file| !is_glob(pattern) || matches_by_folder(pattern, &text_of(file, root)));
        if files.is_empty() {
            return Err(Error::new(format!(
                "{} copies {from}, which matches no file",
                self.generator.object
            ))
            .into());
        }
        let mut ignore = Ignore::new(self.tree, root, &source.ignore);
        let base = if is_glob(pattern) || start == *root { &start } else { start.parent().unwrap_or(&start) };
        let is_into_folder =
            to.ends_with('/') || content.keys().any(|path| path.starts_with(&target) && *path != target);
        for file in files {
            let names =
                [text_of(&file, root), text_of(&file, &start), text_of(&file, file.parent().unwrap_or(root))];
            let excludes = |pattern: &Json| names.iter().any(|name| matches_by_folder(pattern.text(), name));
            if step["exclude"].items().iter().any(excludes) || ignore.leaves_out(&file) {
                continue;
            }
            let path = if file == start && !is_into_folder {
                target.clone()
            } else {
                target.join(text_of(&file, base))
            };
            let mut bytes = self.tree.read(&file)?;
            if let Some((_, below)) = content.get(&path).filter(|_| step["strategy"] == "Merge") {
                let mut values =
                    yaml::read_first(&String::from_utf8_lossy(below)).doing("cannot merge")?.into_json();
                crate::fleet::tree::lay_over(&mut values, &self.tree.json(&file)?);
                bytes = yaml::write_json(&values).into_bytes();
            }
            content.insert(path, (file, bytes));
        }
        Ok(())
    }

    fn write(&self, content: Content) -> Result<Artifact> {
        let (memory, failure) =
            (self.references.context.repository.memory, "cannot write a temporary folder");
        let folder = tempfile::tempdir().doing(failure)?;
        let (root, mut about) = (folder.path().canonicalize().doing(failure)?, About::default());
        memory.keep_artifact(folder);
        for (path, (original, bytes)) in content {
            about.inputs.add(&(&path, &bytes));
            let path = root.join(path);
            std::fs::create_dir_all(path.parent().unwrap_or(&root))
                .and_then(|()| std::fs::write(&path, bytes))
                .doing(failure)?;
            memory.originals.insert(path, original);
        }
        Ok(Artifact { root, facts: about.inputs.facts })
    }
}

//! The files that source-controller leaves out of an artifact: `.sourceignore`, and a source's `ignore`.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::fleet::pattern::{matched_lengths, matches_step};
use crate::fleet::tree::Tree;
use crate::paths::{below, join};

/// What is left out where nothing else is said.
const USUAL_ENDINGS: [&str; 8] = [".jpg", ".jpeg", ".gif", ".png", ".wmv", ".flv", ".tar.gz", ".zip"];
const USUAL_FOLDERS: [&str; 2] = [".github", ".circleci"];
const USUAL_NAMES: [&str; 10] = [
    ".travis.yml",
    ".gitlab-ci.yml",
    "appveyor.yml",
    ".drone.yml",
    "cloudbuild.yaml",
    "codeship-services.yml",
    "codeship-steps.yml",
    ".goreleaser.yml",
    ".sops.yaml",
    ".flux.yaml",
];

pub struct Ignore<'a> {
    tree: &'a Tree,
    root: &'a Path,
    /// The source's own patterns, which have the last word.
    given: &'a str,
    /// Each `.sourceignore`, by the path of its folder from the root.
    by_folder: HashMap<String, String>,
    /// The files of patterns that were looked for.
    pub looked_at: Vec<PathBuf>,
}

impl<'a> Ignore<'a> {
    pub fn new(tree: &'a Tree, root: &'a Path, given: &'a str) -> Self {
        Self { tree, root, given, by_folder: HashMap::default(), looked_at: Vec::new() }
    }

    pub fn leaves_out(&mut self, file: &Path) -> bool {
        below(file, self.root).and_then(Path::to_str).is_some_and(|name| self.leaves_out_name(name))
    }

    /// For a path from the root.
    pub fn leaves_out_name(&mut self, name: &str) -> bool {
        let steps: Vec<&str> = name.split(std::path::MAIN_SEPARATOR).collect();
        let (mut verdict, mut has_patterns, mut folder_end) = (None, !self.given.is_empty(), 0);
        for (depth, step) in steps.iter().enumerate() {
            let patterns = self.patterns_in(&name[..folder_end]);
            if !patterns.is_empty() {
                has_patterns = true;
                verdict = judge(patterns, &steps[depth..]).or(verdict);
            }
            folder_end += step.len() + 1;
        }
        if !has_patterns {
            return is_usually_left_out(&steps);
        }
        judge(self.given, &steps).or(verdict) == Some(Verdict::Out)
    }

    fn patterns_in(&mut self, folder: &str) -> &str {
        if !self.by_folder.contains_key(folder) {
            let file = join(self.root, [folder, ".sourceignore"].concat());
            let patterns = self.tree.exists(&file).then(|| self.tree.text(&file).ok());
            self.by_folder.insert(folder.to_owned(), patterns.flatten().unwrap_or_default());
            self.looked_at.push(file);
        }
        &self.by_folder[folder]
    }
}

fn is_usually_left_out(steps: &[&str]) -> bool {
    let is_named =
        |step: &&str| USUAL_NAMES.contains(step) || USUAL_ENDINGS.iter().any(|end| step.ends_with(end));
    steps.iter().any(is_named) || steps[..steps.len() - 1].iter().any(|folder| USUAL_FOLDERS.contains(folder))
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    In,
    Out,
}

/// The last pattern that matches the file, or a folder above it, decides.
fn judge(patterns: &str, steps: &[&str]) -> Option<Verdict> {
    for line in
        patterns.lines().rev().map(str::trim_end).filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (verdict, pattern) =
            line.strip_prefix('!').map_or((Verdict::Out, line), |rest| (Verdict::In, rest));
        let (steps, pattern) = match pattern.strip_suffix('/') {
            Some(folder) => (&steps[..steps.len() - 1], folder),
            None => (steps, pattern),
        };
        let is_matched = match pattern.contains('/') {
            true => matched_lengths(pattern, steps)[1..].contains(&true),
            false => steps.iter().any(|step| matches_step(pattern, step)),
        };
        if is_matched {
            return Some(verdict);
        }
    }
    None
}

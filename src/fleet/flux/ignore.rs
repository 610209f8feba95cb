//! The files that source-controller leaves out of an artifact: `.sourceignore`, and a source's `ignore`.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::fleet::pattern::{matched_lengths, matches_step};
use crate::fleet::repository::Repository;

/// What is left out where nothing else is said.
const USUAL: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml \
    .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml \
    .goreleaser.yml .sops.yaml .flux.yaml";

pub struct Ignore<'a> {
    repository: &'a Repository<'a>,
    root: &'a Path,
    /// The source's own patterns, which have the last word.
    given: &'a str,
    by_folder: HashMap<PathBuf, String>,
}

impl<'a> Ignore<'a> {
    pub fn new(repository: &'a Repository<'a>, root: &'a Path, given: &'a str) -> Self {
        Self { repository, root, given, by_folder: HashMap::default() }
    }

    pub fn leaves_out(&mut self, file: &Path) -> bool {
        let Some(name) = file.strip_prefix(self.root).ok().and_then(Path::to_str) else { return false };
        let steps: Vec<&str> = name.split(std::path::MAIN_SEPARATOR).collect();
        let (mut verdict, mut has_patterns, mut folder) =
            (None, !self.given.is_empty(), self.root.to_owned());
        for (depth, step) in steps.iter().enumerate() {
            let read = || self.repository.source_ignore(&folder);
            let patterns = self.by_folder.entry(folder.clone()).or_insert_with(read);
            has_patterns |= !patterns.is_empty();
            verdict = judge(patterns.lines(), &steps[depth..]).or(verdict);
            folder.push(step);
        }
        let last =
            if has_patterns { judge(self.given.lines(), &steps) } else { judge(USUAL.split(' '), &steps) };
        last.or(verdict) == Some(Verdict::Out)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    In,
    Out,
}

/// The last pattern that matches the file, or a folder above it, decides.
fn judge<'a>(patterns: impl DoubleEndedIterator<Item = &'a str>, steps: &[&str]) -> Option<Verdict> {
    for line in patterns.rev().map(str::trim_end).filter(|line| !line.is_empty() && !line.starts_with('#')) {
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

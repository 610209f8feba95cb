//! `.helmignore`.

use crate::error::{Error, Result};
use crate::glob::{Token, matches, tokens};

#[derive(Default)]
pub struct Ignore(Vec<Pattern>);

struct Pattern {
    glob: Vec<Token>,
    negated: bool,
    folders_only: bool,
    whole_path: bool,
}

impl Ignore {
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let lines = text.lines().chain(["templates/.?*"]).map(str::trim).enumerate();
        let rules = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let parse = |(index, line): (usize, &str)| {
            let fault = || {
                Error::new("a pattern must be a simple glob: no `**`, and each `[` closed")
                    .at(file, index + 1)
            };
            let positive = line.strip_prefix('!').unwrap_or(line);
            let path = positive.strip_suffix('/').unwrap_or(positive);
            Ok(Pattern {
                glob: tokens(path.strip_prefix('/').unwrap_or(path))
                    .filter(|_| !line.contains("**"))
                    .ok_or_else(fault)?,
                negated: positive != line,
                folders_only: path != positive,
                whole_path: path.contains('/'),
            })
        };
        rules.map(parse).collect::<Result<_>>().map(Self)
    }

    /// At most the steps that `ignores` takes for a path.
    pub fn cost(&self, path: &str) -> usize {
        self.0.iter().map(|pattern| pattern.glob.len()).sum::<usize>() * path.len() / 256
    }

    /// In Helm, `!pattern` ignores everything else; it takes nothing back.
    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.0.iter().any(|pattern| {
            pattern.negated
                != ((is_folder || !pattern.folders_only)
                    && matches(&pattern.glob, if pattern.whole_path { path } else { name }))
        })
    }
}

//! What Git says of a revision's files beside those of the working tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::local_git::{answer, answer_to, git};
use crate::error::Result;
use crate::parallel;

/// A file as Git stores it: its mode, a space, and its object's name.
pub struct Stored(String);

impl Stored {
    pub fn is_link(&self) -> bool {
        self.0.starts_with("120000")
    }

    pub fn is_submodule(&self) -> bool {
        self.0.starts_with("160000")
    }
}

/// The files of a revision, and the names of what is not so in the working tree. What Git ignores has not changed.
pub fn read(top: &Path, revision: &str) -> Result<(BTreeMap<String, Stored>, BTreeSet<String>)> {
    let against = ["-z", "--no-renames", "--end-of-options", revision, "--"];
    let questions = vec![
        [&["diff-index", "--cached", "--raw", "--ignore-submodules=none"], &against[..]].concat(),
        vec!["ls-files", "--stage", "-z"],
        [&["diff", "--name-only", "--ignore-submodules=dirty"], &against[..]].concat(),
        vec!["ls-files", "--others", "--exclude-standard", "-z"],
    ];
    let answers = parallel::requests(questions, |arguments| answer(git(top).args(arguments)));
    let [staged, index, tracked, untracked]: [Result<String>; 4] =
        answers.try_into().map_err(|_| "cannot run git")?;
    let (files, tracked, untracked) = (files_before(&staged?, &index?), tracked?, untracked?);
    let untracked = untracked.split_terminator('\0').filter(|name| !is_fetched_dependency(name));
    let names = tracked.split_terminator('\0').chain(untracked);
    Ok((files, names.map(|name| name.trim_end_matches('/').to_owned()).collect()))
}

/// A revision's files are the index's but for a few, so Git reads only the folders that differ.
fn files_before(staged: &str, index: &str) -> BTreeMap<String, Stored> {
    let entry = |line: &str| {
        let (about, name) = line.split_once('\t')?;
        let (stored, _stage) = about.rsplit_once(' ')?;
        Some((name.to_owned(), Stored(stored.to_owned())))
    };
    let mut files = BTreeMap::from_iter(index.split_terminator('\0').filter_map(entry));
    let mut fields = staged.split_terminator('\0');
    while let Some((about, name)) = fields.next().zip(fields.next()) {
        match Vec::from_iter(about.trim_start_matches(':').split(' '))[..] {
            [old_mode, _, old_object, ..] if old_mode != "000000" => {
                files.insert(name.to_owned(), Stored(format!("{old_mode} {old_object}")))
            }
            _ => files.remove(name),
        };
    }
    files
}

/// Fetched dependencies are seldom committed, so the old chart gets those that are there now.
fn is_fetched_dependency(name: &str) -> bool {
    name.ends_with(".tgz") && Path::new(name).parent().is_some_and(|folder| folder.ends_with("charts"))
}

/// Writes the wanted files below `tree` as a checkout would, through an index beside it that leaves the user's alone.
pub fn write_out(
    top: &Path,
    files: &BTreeMap<String, Stored>,
    is_wanted: impl Fn(&str, &Stored) -> bool,
    tree: &Path,
) -> Result<()> {
    let (mut entries, mut wanted) = (String::new(), String::new());
    for (name, stored) in files.iter().filter(|(name, _)| !name.contains(char::REPLACEMENT_CHARACTER)) {
        if is_wanted(name, stored) {
            wanted.extend([name, "\0"]);
        } else if !name.ends_with(".gitattributes") {
            continue;
        }
        entries.extend([&stored.0, "\t", name, "\0"]);
    }
    if wanted.is_empty() {
        return Ok(());
    }
    let private = |arguments: [&str; 3], input: &str| {
        let mut command = git(top);
        command.env("GIT_INDEX_FILE", tree.with_file_name("index")).arg("--work-tree").arg(tree);
        answer_to(command.args(arguments), input).map(drop)
    };
    private(["update-index", "-z", "--index-info"], &entries)?;
    private(["checkout-index", "--stdin", "-z"], &wanted)
}

//! A release's files as they were at a Git revision.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::Request;
use crate::error::{Doing, Error, Result};

/// The files stay for as long as this lives.
pub struct Revision {
    /// `None` where the source did not exist yet.
    pub request: Option<Request>,
    _folder: tempfile::TempDir,
}

fn git(command: &mut Command) -> Result<String> {
    let done = command.output().doing("cannot run git")?;
    match done.status.success() {
        true => Ok(String::from_utf8_lossy(&done.stdout).into_owned()),
        false => Err(Error::new(format!("git: {}", String::from_utf8_lossy(&done.stderr).trim()))),
    }
}

pub fn at_revision(request: &Request, revision: &str) -> Result<Revision> {
    let top = PathBuf::from(
        git(Command::new("git").args(["rev-parse", "--show-toplevel"]))?.trim_end_matches('\n'),
    );
    let top = top.canonicalize().doing("cannot find the repository")?;
    // Files outside the repository are the same on both sides.
    let within = |path: &Path| Some(path.canonicalize().ok()?.strip_prefix(&top).ok()?.to_owned());
    let paths: Vec<PathBuf> =
        [&request.source].into_iter().chain(&request.values.files).filter_map(|path| within(path)).collect();
    if paths.is_empty() || request.source == Path::new("-") {
        return Err(Error::new("neither the source nor a values file is in this Git repository"));
    }
    let folder = tempfile::tempdir().doing("cannot make a temporary folder")?;
    let tree = folder.path().join("tree");
    std::fs::create_dir(&tree).doing("cannot make a temporary folder")?;
    // An index of its own leaves the user's alone.
    let private = || {
        let mut command = Command::new("git");
        command
            .current_dir(&top)
            .env("GIT_INDEX_FILE", folder.path().join("index"))
            .arg("--literal-pathspecs")
            .arg("--work-tree")
            .arg(&tree);
        command
    };
    git(private().args(["read-tree", "--no-sparse-checkout", "--end-of-options", revision]))?;
    let listed = git(private()
        .args(["ls-files", "-z", "--stage", "--"])
        .args(paths.iter().map(|path| Path::new(".").join(path))))?;
    let entries = || listed.split_terminator('\0');
    if entries().any(|entry| entry.starts_with("120000")) {
        // A symbolic link may lead anywhere in the tree.
        git(private().args(["checkout-index", "--all"]))?;
    } else {
        let files: Vec<&str> = entries().filter_map(|entry| Some(entry.split_once('\t')?.1)).collect();
        files
            .chunks(500)
            .try_for_each(|files| git(private().args(["checkout-index", "--"]).args(files)).map(drop))?;
    }
    let moved = |path: &PathBuf| {
        within(path).map_or(Some(path.clone()), |inside| Some(tree.join(inside)).filter(|old| old.exists()))
    };
    let mut old = Request { is_last: false, ..request.clone() };
    old.values.files = request.values.files.iter().filter_map(moved).collect();
    let request = moved(&request.source).map(|source| Request { source, ..old });
    if let Some(old) = &request {
        borrow_dependencies(&top.join(old.source.strip_prefix(&tree).unwrap_or(&old.source)), &old.source)
            .doing("cannot copy the dependencies")?;
    }
    Ok(Revision { request, _folder: folder })
}

/// Fetched dependencies are seldom committed, so the old chart gets those that are there now.
fn borrow_dependencies(current: &Path, old: &Path) -> std::io::Result<()> {
    let (from, to) = (current.join("charts"), old.join("charts"));
    if from.is_dir() && !to.exists() {
        for archive in std::fs::read_dir(from)?
            .flatten()
            .filter(|entry| entry.path().extension().is_some_and(|ending| ending == "tgz"))
        {
            std::fs::create_dir_all(&to)?;
            std::fs::copy(archive.path(), to.join(archive.file_name()))?;
        }
    }
    Ok(())
}

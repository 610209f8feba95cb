//! The repository's files as they were at a Git revision.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Doing, Error, Result};

/// The files stay for as long as this lives.
pub struct Checkout {
    top: PathBuf,
    tree: PathBuf,
    _folder: tempfile::TempDir,
}

fn git(command: &mut Command) -> Result<String> {
    let done = command.output().doing("cannot run git")?;
    match done.status.success() {
        true => Ok(String::from_utf8_lossy(&done.stdout).into_owned()),
        false => Err(Error::new(format!("git: {}", String::from_utf8_lossy(&done.stderr).trim()))),
    }
}

impl Checkout {
    /// All of it, since settings, links and `file://` dependencies may lead anywhere in the tree.
    pub fn of(revision: &str) -> Result<Self> {
        let top = git(Command::new("git").args(["rev-parse", "--show-toplevel"]))?;
        let top = Path::new(top.trim_end_matches('\n')).canonicalize().doing("cannot find the repository")?;
        let folder = tempfile::tempdir().doing("cannot make a temporary folder")?;
        let tree = folder.path().join("tree");
        // The empty `.git` marks where paths from the repository's root start.
        std::fs::create_dir_all(tree.join(".git")).doing("cannot make a temporary folder")?;
        // An index of its own leaves the user's alone.
        let private = |arguments: &[&str]| {
            git(Command::new("git")
                .current_dir(&top)
                .env("GIT_INDEX_FILE", folder.path().join("index"))
                .arg("--work-tree")
                .arg(&tree)
                .args(arguments))
        };
        private(&["read-tree", "--no-sparse-checkout", "--end-of-options", revision])?;
        private(&["checkout-index", "--all"])?;
        Ok(Self { top, tree, _folder: folder })
    }

    /// Where a file of the repository was, whether or not it existed then. `None` for any other path.
    pub fn moved(&self, path: &Path) -> Option<PathBuf> {
        let real = Path::new(".").join(path).canonicalize().ok()?;
        Some(self.tree.join(real.strip_prefix(&self.top).ok()?))
    }

    /// The name, from the repository's root, of a file of the checkout.
    pub fn name_of<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.tree).unwrap_or(path)
    }

    pub fn complete(&self, chart: &Path) -> Result<()> {
        borrow_dependencies(&self.top.join(self.name_of(chart)), chart).doing("cannot copy the dependencies")
    }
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

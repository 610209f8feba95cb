//! Questions to Git about a repository on this machine.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Doing, Error, Result};

pub fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(Path::new(".").join(folder)).arg("--no-optional-locks");
    command
}

pub fn answer(command: &mut Command) -> Result<String> {
    answer_to(command, "")
}

pub fn answer_to(command: &mut Command, input: &str) -> Result<String> {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().doing("cannot run git")?;
    let stdin = child.stdin.take();
    let done = std::thread::scope(|scope| {
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        child.wait_with_output().doing("cannot run git")
    })?;
    if !done.status.success() {
        return Err(Error::new(format!("git: {}", String::from_utf8_lossy(&done.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&done.stdout).trim_end_matches('\n').to_owned())
}

/// The URLs of a repository's remotes.
pub fn remotes(folder: &Path) -> Vec<String> {
    let listed = answer(git(folder).args(["config", "--local", "--get-regexp", r"^remote\..*\.url$"]));
    listed.unwrap_or_default().lines().filter_map(|line| Some(line.split_once(' ')?.1.to_owned())).collect()
}

/// The full name of a branch or a tag, the empty text for a commit, and `None` for what the repository lacks.
pub fn reference(folder: &Path, revision: &str) -> Option<String> {
    let full = ["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", revision];
    answer(git(folder).args(full)).ok()
}

/// Where `HEAD` left a branch, if both have gone on since. A merge brings only what changed after that commit.
pub fn parting(branch: &str) -> Option<String> {
    let here = Path::new("");
    reference(here, branch)
        .filter(|name| name.starts_with("refs/heads/") || name.starts_with("refs/remotes/"))?;
    let base = answer(git(here).args(["merge-base", "HEAD", branch])).ok()?;
    let tips = answer(git(here).args(["rev-parse", "HEAD", branch])).ok()?;
    tips.lines().all(|tip| tip != base).then_some(base)
}

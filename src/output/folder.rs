//! An output folder that other releases and people may share.
//!
//! An index lists the files of each release. The new content is built beside the folder, with links to everyone
//! else's files, and then the two are exchanged in one step.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::layout::Files;
use crate::error::{Doing, Error, Result};

const INDEX_HEADER: &str = "# trueup files, version 1\n";

pub struct Folder {
    root: PathBuf,
    index: String,
    /// The paths that this release wrote last time.
    pub previous: BTreeSet<String>,
    /// Held until the end, so that renders into one folder take turns.
    _lock: Option<fs::File>,
}

/// What to do about a file that someone else put where one of ours is to go.
#[derive(Clone, Copy, PartialEq)]
pub enum InTheWay {
    Refuse,
    /// As Helm does.
    Overwrite,
}

fn is_inside(path: &str) -> bool {
    !path.is_empty()
        && !path.contains(['\n', '\\'])
        && Path::new(path).components().all(|step| matches!(step, Component::Normal(_)))
}

impl Folder {
    pub fn open(path: &Path, namespace: &str, release: &str) -> Result<Self> {
        let failure = format!("cannot use the folder {}", path.display());
        let root = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).doing(&failure)?;
        let parent = root.parent().unwrap_or(&root);
        fs::create_dir_all(parent).doing(&failure)?;
        let lock = fs::File::open(parent).ok().filter(|parent| parent.lock().is_ok());
        Ok(Self { _lock: lock, ..Self::look_at(&root, namespace, release)? })
    }

    /// Takes no lock and creates nothing, so it is for reading only.
    pub fn look_at(path: &Path, namespace: &str, release: &str) -> Result<Self> {
        let failure = format!("cannot use the folder {}", path.display());
        let root = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).doing(&failure)?;
        let index = format!(".trueup_{namespace}_{release}").replace(['/', '\\'], "-");
        let listed = match fs::read_to_string(root.join(&index)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => INDEX_HEADER.to_owned(),
            other => other.doing(&failure)?.replace("\r\n", "\n"),
        };
        let listed = listed
            .strip_prefix(INDEX_HEADER)
            .ok_or_else(|| format!("{failure}: {index} was written by a newer trueup"))?;
        Ok(Self {
            previous: listed.lines().filter(|path| is_inside(path)).map(str::to_owned).collect(),
            root,
            index,
            _lock: None,
        })
    }

    /// What this release's files hold now. Git may have given them CRLF, and a link could lead to anything.
    pub fn stored(&self) -> Files {
        let read = |path: &String| {
            let file = self.root.join(path);
            let is_direct = if path.contains('/') {
                file.canonicalize().is_ok_and(|real| real == file)
            } else {
                !file.is_symlink()
            };
            if !is_direct {
                return None;
            }
            let text = String::from_utf8_lossy_owned(fs::read(file).ok()?);
            Some((path.clone(), if text.contains('\r') { text.replace("\r\n", "\n") } else { text }))
        };
        self.previous.iter().filter_map(read).collect()
    }

    /// Removes this release's files, and the folder if that empties it.
    pub fn remove(self) -> Result<()> {
        let (root, index) = (self.root.clone(), self.index.clone());
        self.replace(Files::new(), InTheWay::Refuse)?;
        fs::remove_file(root.join(index)).doing(format_args!("cannot write to {}", root.display()))?;
        let _ = fs::remove_dir(root);
        Ok(())
    }

    /// The folder's path from the root of its Git repository, or else from the current folder.
    pub fn path_in_repository(&self) -> Option<String> {
        let top = self
            .root
            .ancestors()
            .find(|folder| folder.join(".git").exists())
            .map(Path::to_owned)
            .or_else(|| std::env::current_dir().ok())?;
        Some(
            format!("./{}", self.root.strip_prefix(top).ok()?.to_string_lossy().replace('\\', "/"))
                .trim_end_matches('/')
                .to_owned(),
        )
    }

    pub fn replace(self, mut files: Files, in_the_way: InTheWay) -> Result<()> {
        for (path, text) in &files {
            if !is_inside(path) {
                return Err(Error::new(format!("{path:?} is not a path within the output folder")));
            }
            if in_the_way == InTheWay::Refuse
                && !self.previous.contains(path)
                && fs::read(self.root.join(path)).is_ok_and(|there| there != text.as_bytes())
            {
                return Err(Error::new(format!(
                    "{} is in the way, and this release did not write it",
                    self.root.join(path).display()
                )));
            }
        }
        let mut index = INDEX_HEADER.to_owned();
        index.extend(files.keys().flat_map(|path| [path, "\n"]));
        files.insert(self.index.clone(), index);
        let beside = self.root.with_file_name(format!(
            ".{}.trueup-new",
            self.root.file_name().unwrap_or_default().to_string_lossy()
        ));
        let can_exchange = !self.root.join(".git").exists()
            && !std::env::current_dir().is_ok_and(|current| current.starts_with(&self.root));
        let exchanged = can_exchange && self.exchange(&files, &beside).is_ok();
        let _ = fs::remove_dir_all(&beside);
        if exchanged {
            return Ok(());
        }
        let within = self.root.join(".trueup-new");
        let moved = self.move_in(&files, &within);
        let _ = fs::remove_dir_all(&within);
        moved.doing(format_args!("cannot write to {}", self.root.display()))
    }

    fn exchange(&self, files: &Files, staging: &Path) -> io::Result<()> {
        stage(files, staging)?;
        if !self.root.exists() {
            return fs::rename(staging, &self.root);
        }
        fs::set_permissions(staging, fs::metadata(&self.root)?.permissions())?;
        self.link_others(files, "", staging)?;
        swap(staging, &self.root)
    }

    fn link_others(&self, files: &Files, prefix: &str, staging: &Path) -> io::Result<()> {
        for entry in fs::read_dir(self.root.join(prefix))? {
            let entry = entry?;
            let path =
                prefix.to_owned() + entry.file_name().to_str().ok_or(io::ErrorKind::InvalidFilename)?;
            if entry.file_type()?.is_dir() {
                let below = format!("{path}/");
                if !self.previous.iter().any(|ours| ours.starts_with(&below)) {
                    fs::create_dir_all(staging.join(&path))?;
                    fs::set_permissions(staging.join(&path), entry.metadata()?.permissions())?;
                }
                self.link_others(files, &below, staging)?;
            } else if !files.contains_key(&path) && !self.previous.contains(&path) {
                fs::create_dir_all(staging.join(prefix))?;
                fs::hard_link(entry.path(), staging.join(&path))?;
            }
        }
        Ok(())
    }

    /// Where the folder cannot be exchanged, such as a mount point: all is written first, then moved in file by file.
    fn move_in(&self, files: &Files, staging: &Path) -> io::Result<()> {
        stage(files, staging)?;
        // A link in the folder must not lead a write, or a removal, out of it.
        let is_linked = |path: &String| {
            self.root
                .join(path)
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != self.root)
                .any(Path::is_symlink)
        };
        if files.keys().chain(&self.previous).any(is_linked) {
            return Err(io::Error::other("one of its folders is a symbolic link"));
        }
        for path in files.keys().filter(|path| **path != self.index) {
            self.root.join(path).parent().map(fs::create_dir_all).transpose()?;
            fs::rename(staging.join(path), self.root.join(path))?;
        }
        for stale in self.previous.iter().filter(|path| !files.contains_key(*path)) {
            fs::remove_file(self.root.join(stale))
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
        fs::rename(staging.join(&self.index), self.root.join(&self.index))
    }
}

fn stage(files: &Files, staging: &Path) -> io::Result<()> {
    // What a killed run left behind.
    let _ = fs::remove_dir_all(staging);
    files.iter().try_for_each(|(path, text)| {
        staging.join(path).parent().map(fs::create_dir_all).transpose()?;
        fs::write(staging.join(path), text)
    })
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn swap(first: &Path, second: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn swap(_first: &Path, _second: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

//! The files of a chart, from a folder or an archive, within Helm's limits.

use std::fs;
use std::io::Read;
use std::path::Path;

use super::ignore::Ignore;
use crate::error::{Doing, Error, Result};
use crate::fetch::confine;
use crate::gotemplate::functions::clean_path;
use crate::gotemplate::{Bytes, Str};
use crate::limits;
use crate::source::text;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Paths within the chart, and their content.
pub type Files = Vec<(String, Bytes)>;

/// Counts all that one chart unpacks to, its subcharts' archives included.
#[derive(Default)]
pub struct Unpacker {
    entries: usize,
    buffer: Vec<u8>,
}

impl Unpacker {
    fn count_entry(&mut self) -> Result<(), String> {
        self.entries += 1;
        limits::CHART_FILES.check(self.entries, "the chart")
    }

    fn read(&mut self, name: &str, reader: impl Read) -> Result<Str> {
        self.buffer.clear();
        reader
            .take(limits::CHART_FILE_BYTES.get() as u64 + 1)
            .read_to_end(&mut self.buffer)
            .doing(format_args!("cannot read {name}"))?;
        limits::CHART_FILE_BYTES.check(self.buffer.len(), name)?;
        Ok(self.buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.buffer).into())
    }

    pub fn folder(&mut self, root: &Path) -> Result<Files> {
        let ignore_file = root.join(".helmignore").display().to_string();
        confine::check_path(root)?;
        let rules = Path::new(&ignore_file)
            .is_file()
            .then(|| text::read_bytes(ignore_file.as_ref()))
            .transpose()?
            .unwrap_or_default();
        let mut files = Vec::new();
        // Helm takes the patterns as bytes, so one in another encoding matches nothing.
        let ignore =
            Ignore::parse(String::from_utf8_lossy(&rules).trim_start_matches('\u{feff}'), &ignore_file)?;
        self.walk(root, "", &ignore, &mut files)?;
        Ok(files)
    }

    fn walk(&mut self, folder: &Path, prefix: &str, ignore: &Ignore, files: &mut Files) -> Result<()> {
        self.count_entry()?;
        let entries = fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
        let mut entries = entries.doing(format_args!("cannot read {}", folder.display()))?;
        // Helm's order, which is that of the files in `crds/` too.
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let (path, name) = (entry.path(), [prefix, &entry.file_name().to_string_lossy()].concat());
            let failure = format_args!("cannot read {}", path.display());
            let (mut kind, mut linked) = (entry.file_type().doing(failure)?, None);
            if kind.is_symlink() {
                confine::check_path(&path)?;
                kind = linked.insert(fs::metadata(&path).doing(failure)?).file_type();
            }
            limits::spend(ignore.cost(&name))?;
            if ignore.ignores(&name, kind.is_dir()) {
                continue;
            }
            if kind.is_dir() {
                self.walk(&path, &(name + "/"), ignore, files)?;
            } else if kind.is_file() {
                self.count_entry()?;
                // Helm refuses a large file even if nothing reads it. A template is measured when it is read.
                if !is_template(&name) {
                    let about = linked.map_or_else(|| entry.metadata(), Ok).doing(failure)?;
                    limits::CHART_FILE_BYTES.check(about.len() as usize, &name)?;
                }
                files.push((name, Bytes::unread(move || read_file(&path))));
            } else {
                return Err(Error::new(format!("{} is not a regular file", path.display())));
            }
        }
        Ok(())
    }

    pub fn archive(&mut self, path: &str, compressed: impl Read) -> Result<Files> {
        let failure = format!("cannot unpack {path}");
        // Headers and padding count too, so that nothing in an archive can grow without bound.
        let mut archive = tar::Archive::new(
            flate2::read::MultiGzDecoder::new(compressed).take(2 * limits::CHART_BYTES.get() as u64),
        );
        let (mut files, mut bytes, mut position) = (Vec::new(), 0, 0);
        for entry in archive.entries().doing(&failure)? {
            let entry = entry.doing(&failure)?;
            self.count_entry()?;
            limits::spend((entry.raw_file_position().saturating_sub(position) / 64) as usize)?;
            position = entry.raw_file_position();
            if entry.header().entry_type().is_dir() || entry.header().entry_type().is_pax_global_extensions()
            {
                continue;
            }
            let written = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            let name = clean_path(written.split_once('/').map_or("", |(_, inside)| inside));
            if name == "." || name.starts_with("..") || name.starts_with('/') || name.get(1..3) == Some(":/")
            {
                return Err(Error::new(format!("{failure}: {written:?} is outside the chart's folder")));
            }
            let content = self.read(&name, entry)?;
            bytes += content.len() + name.len();
            limits::CHART_BYTES.check(bytes, format_args!("{path}, unpacked,"))?;
            limits::hold(name.len())?;
            files.push((name, content.into()));
        }
        Ok(files)
    }
}

/// Whether a path is that of a template, in the chart or in one below it.
fn is_template(name: &str) -> bool {
    name.starts_with("templates/") || (name.starts_with("charts/") && name.contains("/templates/"))
}

/// Reads straight into the shared string, which spares a copy and the pages for it.
fn read_file(path: &Path) -> Result<Str, String> {
    let failure = |error| format!("cannot read {}: {error}", path.display());
    let mut file = fs::File::open(path).map_err(failure)?;
    let size = file.metadata().map_err(failure)?.len() as usize;
    limits::CHART_FILE_BYTES.check(size, path.display())?;
    limits::check()?;
    let content = Str::filled(size, |bytes| file.read_exact(bytes)).map_err(failure)?;
    Ok(content.strip_prefix(BYTE_ORDER_MARK).map_or_else(|| content.clone(), Str::from))
}

//! The files of a chart, from a folder or an archive, within Helm's limits.

use std::fs;
use std::io::Read;
use std::path::Path;

use super::ignore::Ignore;
use crate::error::{Doing, Error, Result};
use crate::gotemplate::Str;
use crate::gotemplate::functions::clean_path;
use crate::limits;
use crate::source::{confine, text};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Paths within the chart, and their content.
pub type Files = Vec<(String, Str)>;

/// Counts all that one chart unpacks to, its subcharts' archives included.
#[derive(Default)]
pub struct Unpacker<'a> {
    listener: Option<&'a mut Listener<'a>>,
    bytes: usize,
    entries: usize,
    buffer: Vec<u8>,
}

type Listener<'a> = dyn FnMut(&str, &Str) + 'a;

impl<'a> Unpacker<'a> {
    pub fn telling(listener: &'a mut Listener<'a>) -> Self {
        Self { listener: Some(listener), ..Self::default() }
    }

    fn found(&mut self, name: String, content: Str) -> (String, Str) {
        self.listener.iter_mut().for_each(|listener| listener(&name, &content));
        (name, content)
    }

    fn count(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        self.entries += 1;
        if self.bytes > limits::CHART_BYTES || self.entries > limits::CHART_FILES {
            return Err(Error::new(format!(
                "the chart is past the limit of {} MiB or {} files",
                limits::CHART_BYTES >> 20,
                limits::CHART_FILES
            )));
        }
        Ok(())
    }

    fn read(&mut self, name: &str, reader: impl Read) -> Result<Str> {
        self.buffer.clear();
        reader
            .take(limits::CHART_FILE_BYTES as u64 + 1)
            .read_to_end(&mut self.buffer)
            .doing(format_args!("cannot read {name}"))?;
        check_size(name, self.buffer.len())?;
        self.count(self.buffer.len())?;
        Ok(self.buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.buffer).into())
    }

    /// Reads straight into the shared string, which spares a copy and the pages for it.
    fn read_file(&mut self, name: &str, path: &Path) -> Result<Str> {
        let failure = || format!("cannot read {}", path.display());
        let mut file = fs::File::open(path).map_err(|error| format!("{}: {error}", failure()))?;
        let length = file.metadata().map_err(|error| format!("{}: {error}", failure()))?.len() as usize;
        check_size(name, length)?;
        self.count(length)?;
        let content = Str::filled(length, |bytes| file.read_exact(bytes))
            .map_err(|error| format!("{}: {error}", failure()))?;
        Ok(content.strip_prefix(BYTE_ORDER_MARK).map_or_else(|| content.clone(), Str::from))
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
        self.walk(root, "", &Ignore::parse(text::as_text(&rules, &ignore_file)?, &ignore_file)?, &mut files)?;
        Ok(files)
    }

    fn walk(&mut self, folder: &Path, prefix: &str, ignore: &Ignore, files: &mut Files) -> Result<()> {
        self.count(0)?;
        let entries = fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
        let mut entries = entries.doing(format_args!("cannot read {}", folder.display()))?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let (path, name) = (entry.path(), format!("{prefix}{}", entry.file_name().to_string_lossy()));
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                confine::check_path(&path)?;
            }
            let kind = entry.file_type().and_then(|kind| {
                if kind.is_symlink() { Ok(fs::metadata(&path)?.file_type()) } else { Ok(kind) }
            });
            let kind = kind.doing(format_args!("cannot read {}", path.display()))?;
            if ignore.ignores(&name, kind.is_dir()) {
                continue;
            }
            if kind.is_dir() {
                self.walk(&path, &format!("{name}/"), ignore, files)?;
            } else if kind.is_file() {
                let content = self.read_file(&name, &path)?;
                files.push(self.found(name, content));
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
            flate2::read::MultiGzDecoder::new(compressed).take(2 * limits::CHART_BYTES as u64),
        );
        let mut files = Vec::new();
        for entry in archive.entries().doing(&failure)? {
            let entry = entry.doing(&failure)?;
            self.count(0)?;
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
            files.push(self.found(name, content));
        }
        Ok(files)
    }
}

fn check_size(name: &str, length: usize) -> Result<()> {
    if length > limits::CHART_FILE_BYTES {
        return Err(Error::new(format!(
            "{name} is past the limit of {} MiB for a chart's file",
            limits::CHART_FILE_BYTES >> 20
        )));
    }
    Ok(())
}

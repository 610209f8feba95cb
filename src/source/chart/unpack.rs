//! The files of a chart, from a folder or an archive, within Helm's limits.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::ignore::Ignore;
use crate::error::{Doing, Error, Result};
use crate::fetch::confine;
use crate::gotemplate::functions::clean_path;
use crate::gotemplate::{Bytes, Str};
use crate::limits;
use crate::source::text;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

const USUAL_TEMPLATE_BYTES: usize = 2048;

/// Paths within the chart, and their content.
pub type Files = Vec<(String, Bytes)>;

/// Counts all that one chart unpacks to, its subcharts' archives included.
#[derive(Default)]
pub struct Unpacker<'a> {
    listener: Option<&'a mut Listener<'a>>,
    bytes: Arc<AtomicUsize>,
    entries: usize,
    buffer: Vec<u8>,
}

type Listener<'a> = dyn FnMut(&str, &Bytes) + 'a;

impl<'a> Unpacker<'a> {
    pub fn telling(listener: &'a mut Listener<'a>) -> Self {
        Self { listener: Some(listener), ..Self::default() }
    }

    fn found(&mut self, name: String, content: Bytes) -> (String, Bytes) {
        self.listener.iter_mut().for_each(|listener| listener(&name, &content));
        (name, content)
    }

    fn count_entry(&mut self) -> Result<()> {
        self.entries += 1;
        if self.entries > limits::CHART_FILES { Err(too_large().into()) } else { Ok(()) }
    }

    fn read(&mut self, name: &str, reader: impl Read) -> Result<Bytes> {
        self.buffer.clear();
        reader
            .take(limits::CHART_FILE_BYTES as u64 + 1)
            .read_to_end(&mut self.buffer)
            .doing(format_args!("cannot read {name}"))?;
        count(&self.bytes, name, self.buffer.len())?;
        Ok(Str::from(self.buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.buffer)).into())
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
        // Helm's order, which is that of the files in `crds/` too.
        files.sort_by(|(first, _), (second, _)| steps(first).cmp(steps(second)));
        Ok(files)
    }

    fn walk(&mut self, folder: &Path, prefix: &str, ignore: &Ignore, files: &mut Files) -> Result<()> {
        self.count_entry()?;
        let mut folders = Vec::new();
        let entries = fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
        let mut entries = entries.doing(format_args!("cannot read {}", folder.display()))?;
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let (path, name) = (entry.path(), [prefix, &entry.file_name().to_string_lossy()].concat());
            let failure = format_args!("cannot read {}", path.display());
            let (mut kind, mut linked) = (entry.file_type().doing(failure)?, None);
            if kind.is_symlink() {
                confine::check_path(&path)?;
                kind = linked.insert(fs::metadata(&path).doing(failure)?).file_type();
            }
            if ignore.ignores(&name, kind.is_dir()) {
                continue;
            }
            if kind.is_dir() {
                folders.push((path, name + "/"));
            } else if kind.is_file() {
                self.count_entry()?;
                let (total, shown) = (self.bytes.clone(), name.clone());
                // A template is measured by the helper that reads it.
                let file = if is_template(&name) {
                    Bytes::unread(USUAL_TEMPLATE_BYTES, move || {
                        read_file(&path, |size| count(&total, &shown, size))
                    })
                } else {
                    let size = linked.map_or_else(|| entry.metadata(), Ok).doing(failure)?.len() as usize;
                    count(&total, &name, size)?;
                    Bytes::unread(size, move || read_file(&path, |size| check_size(&shown, size)))
                };
                files.push(self.found(name, file));
            } else {
                return Err(Error::new(format!("{} is not a regular file", path.display())));
            }
        }
        // Templates come first, for helpers to start on. Subcharts come last, as they may be switched off.
        folders.sort_by_key(|(path, _)| (!path.ends_with("templates"), path.ends_with("charts")));
        folders.iter().try_for_each(|(path, prefix)| self.walk(path, prefix, ignore, files))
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
            self.count_entry()?;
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

/// Bytes that sort as the steps of a path do.
fn steps(path: &str) -> impl Iterator<Item = u8> {
    path.bytes().map(|byte| if byte == b'/' { 0 } else { byte })
}

/// Whether a path is that of a template, in the chart or in one below it.
pub fn is_template(name: &str) -> bool {
    name.starts_with("templates/") || (name.starts_with("charts/") && name.contains("/templates/"))
}

/// Reads straight into the shared string, which spares a copy and the pages for it.
fn read_file(path: &Path, admit: impl FnOnce(usize) -> Result<(), String>) -> Result<Str, String> {
    let failure = |error| format!("cannot read {}: {error}", path.display());
    let mut file = fs::File::open(path).map_err(failure)?;
    let size = file.metadata().map_err(failure)?.len() as usize;
    admit(size)?;
    let content = Str::filled(size, |bytes| file.read_exact(bytes)).map_err(failure)?;
    Ok(content.strip_prefix(BYTE_ORDER_MARK).map_or_else(|| content.clone(), Str::from))
}

fn check_size(name: &str, size: usize) -> Result<(), String> {
    if size > limits::CHART_FILE_BYTES {
        return Err(format!(
            "{name} is past the limit of {} MiB for a chart's file",
            limits::CHART_FILE_BYTES >> 20
        ));
    }
    Ok(())
}

/// Adds a file to the chart's total.
fn count(total: &AtomicUsize, name: &str, size: usize) -> Result<(), String> {
    check_size(name, size)?;
    if total.fetch_add(size, Ordering::Relaxed) + size > limits::CHART_BYTES {
        Err(too_large())
    } else {
        Ok(())
    }
}

fn too_large() -> String {
    format!(
        "the chart is past the limit of {} MiB or {} files",
        limits::CHART_BYTES >> 20,
        limits::CHART_FILES
    )
}

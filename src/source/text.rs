//! Reading the user's files.

use std::io::Read;
use std::path::Path;

use crate::error::{Doing, Error, Result, line_at};
use crate::limits;

pub fn display(path: &Path) -> String {
    if path == Path::new("-") {
        "<stdin>".to_owned()
    } else if path.to_str().is_some_and(crate::fetch::is_url) {
        crate::fetch::shown(&path.to_string_lossy())
    } else {
        path.display().to_string()
    }
}

/// A file, or standard input for `-`.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    crate::fetch::confine::check_path(path)?;
    let (failure, mut bytes) = (format!("cannot read {}", display(path)), Vec::new());
    let reader: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        let file = std::fs::File::open(path).doing(&failure)?;
        bytes.reserve_exact(
            file.metadata().map_or(0, |about| about.len().min(limits::FILE_BYTES.get() as u64)) as usize + 1,
        );
        Box::new(file)
    };
    reader.take(limits::FILE_BYTES.get() as u64 + 1).read_to_end(&mut bytes).doing(&failure)?;
    limits::FILE_BYTES.check(bytes.len(), display(path))?;
    Ok(bytes)
}

/// The text of a file, without a byte-order mark.
pub fn as_text<'a>(bytes: &'a [u8], file: &str) -> Result<&'a str> {
    str::from_utf8(bytes).map(|text| text.trim_start_matches('\u{feff}')).map_err(|error| {
        let error = Error::new("this is not UTF-8 text").at(file, line_at(bytes, error.valid_up_to()));
        error.note("save the file as UTF-8; Windows PowerShell's `>` writes UTF-16")
    })
}

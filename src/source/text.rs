//! Reading the user's files.

use std::io::Read;
use std::path::Path;

use crate::error::{Doing, Error, Result, line_at};

pub fn display(path: &Path) -> String {
    if path == Path::new("-") {
        "<stdin>".to_owned()
    } else if path.to_str().is_some_and(super::remote::is_url) {
        super::remote::shown(&path.to_string_lossy())
    } else {
        path.display().to_string()
    }
}

/// A file, or standard input for `-`.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    super::confine::check_path(path)?;
    if path != Path::new("-") {
        return std::fs::read(path).doing(format_args!("cannot read {}", path.display()));
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).doing("cannot read standard input")?;
    Ok(bytes)
}

/// The text of a file, without a byte-order mark.
pub fn as_text<'a>(bytes: &'a [u8], file: &str) -> Result<&'a str> {
    str::from_utf8(bytes).map(|text| text.trim_start_matches('\u{feff}')).map_err(|error| {
        let error = Error::new("this is not UTF-8 text").at(file, line_at(bytes, error.valid_up_to()));
        error.note("save the file as UTF-8; Windows PowerShell's `>` writes UTF-16")
    })
}

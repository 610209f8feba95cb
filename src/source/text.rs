//! Reading the user's files.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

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

/// Set once standard input is to be kept, and then filled when it is read.
static KEPT_INPUT: OnceLock<OnceLock<Result<Vec<u8>>>> = OnceLock::new();

/// For a command that loads its release twice.
pub fn keep_standard_input() {
    KEPT_INPUT.get_or_init(OnceLock::new);
}

/// A file, or standard input for `-`.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    match KEPT_INPUT.get() {
        Some(kept) if path == Path::new("-") => kept.get_or_init(|| read_anew(path)).clone(),
        _ => read_anew(path),
    }
}

fn read_anew(path: &Path) -> Result<Vec<u8>> {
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

/// The text of a YAML file, which may also be UTF-16 with a byte-order mark, as Windows PowerShell's `>` writes it.
pub fn decode<'a>(bytes: &'a [u8], file: &str) -> Result<Cow<'a, str>> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match bytes {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return as_text(bytes, file).map(Cow::Borrowed),
    };
    let (pairs, odd) = rest.as_chunks();
    match char::decode_utf16(pairs.iter().map(|pair| unit(*pair))).collect() {
        Ok(text) if odd.is_empty() => Ok(Cow::Owned(text)),
        _ => Err(Error::new("this starts as UTF-16 text, but does not go on so").at(file, 1)),
    }
}

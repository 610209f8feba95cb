use std::ops::Range;

use super::Str;

/// A template that cannot be parsed or executed.
#[derive(Debug, Clone)]
pub struct Error {
    pub message: String,
    /// Where it happened, then each `include`, `template` or `tpl` that led there.
    pub frames: Vec<Frame>,
}

#[derive(Debug, Clone)]
pub struct Frame {
    /// `None` for text given to `tpl`, which comes from values and may be secret.
    pub file: Option<Str>,
    pub source: Str,
    pub span: Range<usize>,
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self { message, frames: Vec::new() }
    }
}

//! The one error that commands end with. Nothing in it may quote a Secret's content.

use std::fmt::Display;
use std::ops::Range;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub place: Option<Box<Place>>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Place {
    pub file: String,
    pub line: usize,
    /// The line's text and the part at fault, where it is safe to show.
    pub excerpt: Option<(String, Range<usize>)>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None, notes: Vec::new() }
    }

    pub fn at(self, file: impl Display, line: usize) -> Self {
        self.in_place(Place { file: file.to_string(), line, excerpt: None })
    }

    pub fn in_place(mut self, place: Place) -> Self {
        self.place = Some(Box::new(place));
        self
    }

    /// With its place and its notes, for a list or a comment.
    pub fn in_one_line(&self) -> String {
        let place = self.place.as_ref().map(|place| format!(" ({}:{})", place.file, place.line));
        let notes = self.notes.iter().map(|note| format!("; {note}"));
        [self.message.clone()].into_iter().chain(place).chain(notes).collect()
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

/// Says what was being done when another library's error happened.
pub trait Doing<T> {
    fn doing(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Doing<T> for Result<T, E> {
    fn doing(self, what: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(format!("{what}: {cause}")))
    }
}

/// The line, counted from 1, that holds a byte.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text[..offset.min(text.len())]).count() + 1
}

/// To follow a message about an unknown name: the known one that is closest, if any is close.
pub fn suggest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let given = given.to_lowercase();
    let scored = known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&given, &name.to_lowercase()), name));
    let best = scored.filter(|(score, _)| *score >= 0.65).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!("; did you mean {name}?")).unwrap_or_default()
}

/// Why a command did not succeed.
#[derive(Clone)]
pub enum Failure {
    /// The input is sound, but printing it would be unsafe.
    Refused(Vec<Error>),
    /// The findings or differences have been printed.
    Reported,
    /// A wait or a check did not pass.
    Unmet(Error),
    Error(Error),
    Several(Vec<Failure>),
}

impl Failure {
    /// Its first reason.
    pub fn into_error(self) -> Error {
        let first = match self {
            Failure::Error(error) | Failure::Unmet(error) => Some(error),
            Failure::Refused(reasons) => reasons.into_iter().next(),
            Failure::Several(failures) => failures.into_iter().next().map(Failure::into_error),
            Failure::Reported => None,
        };
        first.unwrap_or_else(|| Error::new("it failed"))
    }

    pub fn if_any(failures: Vec<Failure>) -> Result<(), Failure> {
        if failures.is_empty() { Ok(()) } else { Err(Failure::Several(failures)) }
    }

    pub fn if_refused(reasons: Vec<Error>) -> Result<(), Failure> {
        if reasons.is_empty() { Ok(()) } else { Err(Failure::Refused(reasons)) }
    }

    pub fn noting(self, note: &str) -> Self {
        self.mapping(&|error| error.note(note))
    }

    pub fn mapping(self, change: &dyn Fn(Error) -> Error) -> Self {
        match self {
            Failure::Refused(reasons) => Failure::Refused(reasons.into_iter().map(change).collect()),
            Failure::Unmet(error) => Failure::Unmet(change(error)),
            Failure::Error(error) => Failure::Error(change(error)),
            other => other,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Error(error)
    }
}

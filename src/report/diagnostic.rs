//! Errors in a compiler's style.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::error::Error;

/// Text from a chart or a cluster, with nothing in it that a terminal or a CI log would act on.
pub fn plain(text: &str) -> String {
    let is_active = |character: char| {
        (character.is_control() && character != '\n')
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace('\t', "    ").replace(is_active, "\u{fffd}").replace("\n::", "\n ::")
}

/// One word of a command that the user can paste.
pub fn shell_word(word: &str) -> String {
    let is_bare = !word.is_empty()
        && word.chars().all(|character| character.is_ascii_alphanumeric() || "-_./:=@,+".contains(character));
    if is_bare { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// With colour codes, for the terminal's stream to keep or strip.
pub fn diagnostic(label: &str, error: &Error) -> String {
    let level = if label.starts_with("warning") {
        Level::WARNING
    } else if label.starts_with("note") {
        Level::NOTE
    } else {
        Level::ERROR
    };
    let mut group = Group::with_title(level.with_name(label).primary_title(plain(error.message.trim())));
    if let Some(place) = &error.place {
        let file = plain(&place.file);
        group = match &place.excerpt {
            Some((line, span)) => group.element(
                Snippet::source(line)
                    .path(file)
                    .line_start(place.line)
                    .annotation(AnnotationKind::Primary.span(span.clone())),
            ),
            None => group.element(Origin::path(file).line(place.line)),
        };
    }
    let notes = error.notes.iter().map(|note| Level::NOTE.no_name().message(plain(note)));
    Renderer::styled().render(&[group.elements(notes)])
}

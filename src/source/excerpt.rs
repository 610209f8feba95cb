//! A line of a template, for an error to point at.

use std::ops::Range;

use bstr::ByteSlice;

use crate::error::{Place, line_at};

const WIDEST: usize = 400;

pub fn place(file: &str, source: &[u8], span: Range<usize>) -> Place {
    let at = span.start.min(source.len());
    let start = source[..at].rfind_byte(b'\n').map_or(0, |newline| newline + 1);
    let end = source[at..].find_byte(b'\n').map_or(source.len(), |newline| at + newline);
    let mut line = source[start..end].trim_end().to_vec();
    if has_secret(source) {
        mask(&mut line);
    }
    let line = String::from_utf8(line).ok().filter(|line| line.len() <= WIDEST);
    let excerpt = line.map(|line| {
        let within = |offset: usize| line.floor_char_boundary(offset - start);
        let marked = within(at)..within(span.end.max(at));
        (line, marked)
    });
    Place { file: file.to_owned(), line: line_at(source, at), excerpt }
}

pub fn whole_line(file: &str, source: &[u8], line: usize) -> Place {
    let mut starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', source).map(|newline| newline + 1));
    let start = starts.nth(line - 1).unwrap_or(source.len());
    let text = &source[start..starts.next().unwrap_or(source.len())];
    place(
        file,
        source,
        start + text.len() - text.trim_ascii_start().len().max(text.len().min(1))..start + text.len(),
    )
}

/// A file of CRDs has a hundred thousand lines, so only those with the word in them are looked at.
fn has_secret(source: &[u8]) -> bool {
    let mut end = 0;
    for at in source.find_iter("Secret") {
        if at >= end {
            let start = source[..at].rfind_byte(b'\n').map_or(0, |newline| newline + 1);
            end = source[at..].find_byte(b'\n').map_or(source.len(), |newline| at + newline);
            if declares_secret(&source[start..end]) {
                return true;
            }
        }
    }
    false
}

fn declares_secret(line: &[u8]) -> bool {
    line.split_once_str("kind").is_some_and(|(_, rest)| {
        rest.trim_start_with(|character| "\"': ".contains(character)).starts_with(b"Secret")
    })
}

/// A Secret's template may spell out its content, so only a leading key and the actions stay.
fn mask(line: &mut [u8]) {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b" -._/".contains(byte);
    let name = line.iter().take_while(|byte| is_name(byte)).count();
    let mut at = if matches!(&line[name..], [b':'] | [b':', b' ', ..]) { name + 1 } else { 0 };
    let (mut in_action, mut quote) = (false, None);
    while at < line.len() {
        let follows_word = line[..at].last().is_some_and(u8::is_ascii_alphanumeric);
        match (quote, &line[at..]) {
            (None, [b'{', b'{', ..] | [b'}', b'}', ..]) => {
                in_action = line[at] == b'{';
                at += 1;
            }
            // An apostrophe in a comment opens no string.
            (None, [b'\'', ..]) if in_action && follows_word => {}
            (None, [mark @ (b'"' | b'\'' | b'`'), ..]) if in_action => quote = Some(*mark),
            (None, _) if in_action => {}
            // An escaped quote does not end its string.
            (Some(b'"' | b'\''), [b'\\', _, ..]) => {
                line[at..at + 2].fill(b'*');
                at += 1;
            }
            (Some(opening), [mark, ..]) if *mark == opening => quote = None,
            (_, [b' ', ..]) => {}
            _ => line[at] = b'*',
        }
        at += 1;
    }
}

//! The tokens inside `{{ }}`.

use std::sync::LazyLock;

use bstr::ByteSlice;
use memchr::memmem::Finder;

use crate::yaml::parse_go_int;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Token {
    /// `}}`, and whether it trims the text after it.
    Close {
        trims: bool,
    },
    Word,
    Variable,
    /// One or more of `.name`.
    Fields,
    Dot,
    Number,
    Character,
    Quoted,
    Raw,
    Declare,
    Assign,
    Comma,
    Pipe,
    LeftParen,
    RightParen,
}

#[derive(Clone, Copy)]
pub struct Lexeme {
    pub token: Token,
    pub start: usize,
    pub end: usize,
    pub after_space: bool,
}

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Where the next `{{` is.
#[inline(always)]
pub fn find_opening(text: &[u8]) -> Option<usize> {
    static OPENING: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(b"{{"));
    // Most actions follow closely on another, so a look at eight bytes at a time is over before a search has begun.
    for (index, chunk) in text.as_chunks::<8>().0.iter().take(4).enumerate() {
        let others = u64::from_le_bytes(*chunk) ^ u64::from_le_bytes([b'{'; 8]);
        let braces =
            others.wrapping_sub(u64::from_le_bytes([1; 8])) & !others & u64::from_le_bytes([0x80; 8]);
        if braces != 0 {
            let first = 8 * index + braces.trailing_zeros() as usize / 8;
            if text.get(first + 1) == Some(&b'{') {
                return Some(first);
            }
            break;
        }
    }
    OPENING.find(text)
}

/// The token at or after `from`, or where and why there is none.
#[inline(always)]
pub fn next(source: &[u8], from: usize) -> Result<Lexeme, (usize, &'static str)> {
    let start = from + source[from..].iter().take_while(|byte| is_space(**byte)).count();
    let after_space = start > from;
    let rest = &source[start..];
    let (token, length) = match rest {
        [] => return Err((start, "unclosed action: `}}` is missing")),
        [b'}', b'}', ..] => (Token::Close { trims: false }, 2),
        [b'-', b'}', b'}', ..] if after_space => (Token::Close { trims: true }, 3),
        [b':', b'=', ..] => (Token::Declare, 2),
        [b'=', ..] => (Token::Assign, 1),
        [b',', ..] => (Token::Comma, 1),
        [b'|', ..] => (Token::Pipe, 1),
        [b'(', ..] => (Token::LeftParen, 1),
        [b')', ..] => (Token::RightParen, 1),
        [b'"', ..] => (Token::Quoted, quoted(rest).ok_or((start, "unterminated quoted string"))?),
        [b'\'', ..] => (Token::Character, quoted(rest).ok_or((start, "unterminated character constant"))?),
        [b'`', body @ ..] => {
            (Token::Raw, body.find_byte(b'`').ok_or((start, "unterminated raw string"))? + 2)
        }
        [b'$', name @ ..] => (Token::Variable, 1 + word(name)),
        [b'.', b'0'..=b'9', ..] | [b'0'..=b'9' | b'+' | b'-', ..] => (Token::Number, number(rest)),
        [b'.', ..] => match fields(rest) {
            0 => (Token::Dot, 1),
            length => (Token::Fields, length),
        },
        _ => match word(rest) {
            0 => return Err((start, "unexpected character in an action")),
            length => (Token::Word, length),
        },
    };
    let end = start + length;
    let is_name = matches!(token, Token::Word | Token::Variable | Token::Fields | Token::Dot);
    let ends_well = |byte: &u8| {
        is_space(*byte)
            || matches!(byte, b'.' | b',' | b'|' | b':' | b'(' | b')')
            || source[end..].starts_with(b"}}")
    };
    if is_name && !source.get(end).is_none_or(ends_well) {
        return Err((end, "bad character in a name; `index` reaches keys such as \"a-b\""));
    }
    Ok(Lexeme { token, start, end, after_space })
}

#[inline(always)]
pub fn ascii_word(text: &[u8]) -> usize {
    const IN_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    text.iter().position(|byte| !IN_WORD[*byte as usize]).unwrap_or(text.len())
}

#[inline(always)]
fn word(text: &[u8]) -> usize {
    let ascii = ascii_word(text);
    if text.get(ascii).is_none_or(u8::is_ascii) {
        return ascii;
    }
    unicode_word(text)
}

#[cold]
fn unicode_word(text: &[u8]) -> usize {
    let stop =
        text.char_indices().find(|(_, _, character)| !character.is_alphanumeric() && *character != '_');
    stop.map_or(text.len(), |(at, _, _)| at)
}

fn fields(text: &[u8]) -> usize {
    let mut length = 0;
    while let [b'.', name @ ..] = &text[length..] {
        match word(name) {
            size if size > 0 && !name[0].is_ascii_digit() => length += 1 + size,
            _ => break,
        }
    }
    length
}

fn number(text: &[u8]) -> usize {
    let continues = |at: &usize| match text[*at] {
        b'+' | b'-' => matches!(text[at - 1], b'e' | b'E' | b'p' | b'P'),
        byte => byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.',
    };
    1 + (1..text.len()).take_while(continues).count()
}

/// The length of the quoted string or character that a text starts with, quotes included.
pub fn quoted(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match *text.get(at)? {
            b'\n' => return None,
            b'\\' if text.get(at + 1) != Some(&b'\n') => at += 2,
            byte if byte == text[0] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// The bytes that a string or a character stands for. `literal` includes its quotes.
pub fn unquote(literal: &[u8]) -> Option<Vec<u8>> {
    let (quote, mut rest) = (literal[0], &literal[1..literal.len() - 1]);
    let mut out = Vec::with_capacity(rest.len());
    while let Some(at) = rest.find_byte(b'\\') {
        out.extend_from_slice(&rest[..at]);
        let escape = *rest.get(at + 1)?;
        let (digits, radix) = match escape {
            b'x' => (at + 2..at + 4, 16),
            b'u' => (at + 2..at + 6, 16),
            b'U' => (at + 2..at + 10, 16),
            b'0'..=b'7' => (at + 1..at + 4, 8),
            _ => {
                let named = b"abfnrtv\\".find_byte(escape).map(|index| b"\x07\x08\x0c\n\r\t\x0b\\"[index]);
                out.push(named.or((escape == quote).then_some(quote))?);
                rest = &rest[at + 2..];
                continue;
            }
        };
        let code = (rest.get(digits.clone())?.iter())
            .try_fold(0u32, |code, digit| Some(code * radix + char::from(*digit).to_digit(radix)?))?;
        match escape {
            b'u' | b'U' => out.extend_from_slice(char::from_u32(code)?.encode_utf8(&mut [0; 4]).as_bytes()),
            _ => out.push(code.try_into().ok()?),
        }
        rest = &rest[digits.end..];
    }
    out.extend_from_slice(rest);
    Some(out)
}

pub enum Number {
    Int(i64),
    Float(f64),
    /// Valid syntax, but too large for an `int`.
    Overflow,
}

pub fn parse_number(text: &[u8]) -> Option<Number> {
    let digit = |byte: &u8| i64::from(byte - b'0');
    match text {
        [ones @ b'0'..=b'9'] => Some(Number::Int(digit(ones))),
        [tens @ b'1'..=b'9', ones @ b'0'..=b'9'] => Some(Number::Int(10 * digit(tens) + digit(ones))),
        _ => parse_long_number(text.to_str().ok()?),
    }
}

fn parse_long_number(text: &str) -> Option<Number> {
    match parse_go_int(text) {
        Some(whole) if let Ok(int) = i64::try_from(whole) => Some(Number::Int(int)),
        Some(whole) => u64::try_from(whole).is_ok().then_some(Number::Overflow),
        None if text.contains(['x', 'X']) => {
            hex_float(&text.to_lowercase().replace('_', "")).map(Number::Float)
        }
        None if text.contains(['.', 'e', 'E']) => {
            text.replace('_', "").parse().ok().filter(|value: &f64| value.is_finite()).map(Number::Float)
        }
        None => None,
    }
}

/// `0x1.8p10`.
fn hex_float(text: &str) -> Option<f64> {
    let (sign, rest) = text.split_once("0x").filter(|(sign, _)| matches!(*sign, "" | "+" | "-"))?;
    let (digits, exponent) = rest.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = i128::from_str_radix(&[sign, whole, fraction].concat(), 16).ok()? as f64;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?;
    Some(mantissa * 2f64.powi(exponent)).filter(|value| value.is_finite())
}

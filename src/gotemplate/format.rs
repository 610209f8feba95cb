//! Go's `fmt`: `%v` and its relatives.

use std::io::Write;

use bstr::{ByteSlice, ByteVec};

use super::context::check_size;
use super::{IntType, Str, Value, Walk};
use crate::yaml::format_float;

const LARGEST_WIDTH: usize = 1_000_000;

#[derive(Clone, Copy, Default, PartialEq)]
struct Spec {
    verb: char,
    left: bool,
    plus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    width: Option<usize>,
    precision: Option<usize>,
}

impl Spec {
    fn of(verb: char) -> Self {
        Self { verb, ..Self::default() }
    }
}

/// `%v`.
pub fn print(out: &mut Vec<u8>, value: &Value) -> Result<(), String> {
    argument(out, value, Spec::of('v'))
}

/// A value as Sprig turns it into a string.
pub fn text_of(value: &Value) -> Result<Str, String> {
    if let Some(text) = value.content()? {
        return Ok(text.clone());
    }
    let mut out = Vec::new();
    print(&mut out, value)?;
    Ok(out.into())
}

/// `fmt.Sprint`, which puts a space between two operands where neither is a string.
pub fn sprint(values: &[Value]) -> Result<Vec<u8>, String> {
    print_all(values, |first, second| first.as_str().is_none() && second.as_str().is_none())
}

/// `fmt.Sprintln`, which puts a space between any two operands.
pub fn sprintln(values: &[Value]) -> Result<Vec<u8>, String> {
    let mut out = print_all(values, |_, _| true)?;
    out.push(b'\n');
    Ok(out)
}

fn print_all(values: &[Value], is_spaced: fn(&Value, &Value) -> bool) -> Result<Vec<u8>, String> {
    let mut out = Vec::new();
    for (index, value) in values.iter().enumerate() {
        if index > 0 && is_spaced(&values[index - 1], value) {
            out.push(b' ');
        }
        print(&mut out, value)?;
        check_size(out.len())?;
    }
    Ok(out)
}

pub fn sprintf(format: &[u8], values: &[Value]) -> Result<Vec<u8>, String> {
    let mut printer = Printf {
        out: Vec::with_capacity(format.len() + 48),
        rest: format,
        values,
        next: 0,
        reordered: false,
    };
    while let Some(percent) = printer.rest.find_byte(b'%') {
        printer.out.extend_from_slice(&printer.rest[..percent]);
        printer.rest = &printer.rest[percent + 1..];
        printer.directive()?;
        check_size(printer.out.len())?;
    }
    let Printf { mut out, rest, next, reordered, .. } = printer;
    out.extend_from_slice(rest);
    if !reordered && next < values.len() {
        for (index, value) in values[next..].iter().enumerate() {
            out.push_str(if index == 0 { "%!(EXTRA " } else { ", " });
            typed(&mut out, value, Spec::of('v'))?;
        }
        out.push(b')');
    }
    Ok(out)
}

struct Printf<'a> {
    out: Vec<u8>,
    rest: &'a [u8],
    values: &'a [Value],
    next: usize,
    reordered: bool,
}

impl Printf<'_> {
    fn take(&mut self, byte: u8) -> bool {
        let Some(rest) = self.rest.strip_prefix(&[byte]) else { return false };
        self.rest = rest;
        true
    }

    fn digits(&mut self) -> Option<usize> {
        let (digits, rest) =
            self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        self.rest = rest;
        digits.to_str().ok()?.parse().ok().filter(|number| *number <= LARGEST_WIDTH)
    }

    /// Follows `[n]`, and tells whether it names an argument.
    fn index(&mut self) -> bool {
        if !self.take(b'[') {
            return true;
        }
        self.reordered = true;
        let Some((number, rest)) = self.rest.split_once_str("]") else { return false };
        self.rest = rest;
        match number.to_str_lossy().parse::<usize>() {
            Ok(number) if (1..=self.values.len()).contains(&number) => {
                self.next = number - 1;
                true
            }
            _ => false,
        }
    }

    /// A width or a precision that is written `*`, and so comes from the next argument.
    fn star(&mut self, complaint: &str) -> Option<i64> {
        let value = self.values.get(self.next);
        self.next += usize::from(value.is_some());
        match value {
            Some(Value::Int(number, _)) if number.unsigned_abs() <= LARGEST_WIDTH as u64 => Some(*number),
            _ => {
                self.out.push_str(complaint);
                None
            }
        }
    }

    fn directive(&mut self) -> Result<(), String> {
        let mut spec = Spec::default();
        self.reordered = false;
        while let Some(flag) = self.rest.first() {
            match flag {
                b'-' => spec.left = true,
                b'+' => spec.plus = true,
                b'#' => spec.sharp = true,
                b' ' => spec.space = true,
                b'0' => spec.zero = true,
                _ => break,
            }
            self.rest = &self.rest[1..];
        }
        let mut good_index = self.index();
        if self.take(b'*') {
            let width = self.star("%!(BADWIDTH)");
            spec.left |= width.is_some_and(i64::is_negative);
            spec.width = width.map(|width| width.unsigned_abs() as usize);
        } else {
            spec.width = self.digits();
        }
        if self.rest.len() > 1 && self.take(b'.') {
            good_index &= self.index();
            spec.precision = match self.take(b'*') {
                true => self.star("%!(BADPREC)").and_then(|precision| precision.try_into().ok()),
                false => self.digits().or(Some(0)),
            };
        }
        good_index &= self.index();
        let (verb, size) = bstr::decode_utf8(self.rest);
        self.rest = &self.rest[size..];
        spec.verb = verb.unwrap_or(char::REPLACEMENT_CHARACTER);
        spec.zero &= !spec.left;
        match self.values.get(self.next) {
            _ if size == 0 => self.out.push_str("%!(NOVERB)"),
            _ if spec.verb == '%' => self.out.push(b'%'),
            _ if !good_index => self.out.push_str(format!("%!{}(BADINDEX)", spec.verb)),
            None => self.out.push_str(format!("%!{}(MISSING)", spec.verb)),
            Some(value) => {
                self.next += 1;
                argument(&mut self.out, value, spec)?;
            }
        }
        Ok(())
    }
}

fn argument(out: &mut Vec<u8>, value: &Value, spec: Spec) -> Result<(), String> {
    match spec.verb {
        'T' => string(out, value.type_name().as_bytes(), Spec { verb: 's', ..spec }),
        'v' if value.is_nil() => pad(out, b"<nil>", spec),
        _ if value.is_nil() => bad_verb(out, value, spec)?,
        _ => part(out, value, spec, &mut Walk::default())?,
    }
    Ok(())
}

fn typed(out: &mut Vec<u8>, value: &Value, spec: Spec) -> Result<(), String> {
    out.push_str(value.type_name());
    if value.is_nil() {
        return Ok(());
    }
    out.push(b'=');
    argument(out, value, Spec { verb: 'v', sharp: false, ..spec })
}

fn bad_verb(out: &mut Vec<u8>, value: &Value, spec: Spec) -> Result<(), String> {
    out.push_str(format!("%!{}(", spec.verb));
    typed(out, value, spec)?;
    out.push(b')');
    Ok(())
}

fn part(out: &mut Vec<u8>, value: &Value, spec: Spec, walk: &mut Walk) -> Result<(), String> {
    let go_syntax = spec.sharp && spec.verb == 'v';
    crate::limits::spend(1)?;
    let takes_text = matches!(spec.verb, 'v' | 's' | 'q' | 'x' | 'X');
    match value {
        Value::Missing | Value::Nil => out.push_str(if go_syntax { "interface {}(nil)" } else { "<nil>" }),
        Value::Bool(truth) if matches!(spec.verb, 'v' | 't') => pad(out, truth.to_string().as_bytes(), spec),
        Value::Int(number, of) if "vdboOxXcqU".contains(spec.verb) => integer(out, *number, *of, spec),
        Value::Float(number) if "veEfFgGxX".contains(spec.verb) => float(out, *number, spec),
        Value::Str(text) if takes_text => string(out, text, spec),
        Value::Bytes(bytes) if takes_text && spec.verb != 'v' => string(out, bytes.read()?, spec),
        Value::Bytes(bytes) if spec == Spec::of('v') => {
            // Charts print their whole context, `.Files` and all, to see if it holds a template.
            decimal_bytes(out, bytes.read()?);
        }
        Value::Bytes(bytes) => {
            let numbers =
                Value::list(bytes.read()?.iter().map(|byte| Value::Int((*byte).into(), IntType::Uint8)));
            part(out, &numbers, spec, walk)?;
        }
        Value::NilOf(of) if go_syntax => out.push_str(format!("{}(nil)", of.name)),
        Value::Record(record) if takes_text && let Some(display) = record.of.display => {
            string(out, display(record).as_bytes(), spec);
        }
        Value::List(..) | Value::Map(..) | Value::NilOf(_) | Value::Record(_) => {
            walk.visit(|walk| collection(out, value, spec, walk))?;
        }
        _ => bad_verb(out, value, spec)?,
    }
    check_size(out.len())
}

fn decimal_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    /// The digits of each byte and a space, and how long that is.
    const SPELLINGS: [([u8; 4], u32); 256] = {
        let (mut table, mut index) = ([([0; 4], 0); 256], 0);
        while index < 256 {
            let byte = index as u8;
            let spaced =
                u32::from_le_bytes([b'0' + byte / 100, b'0' + byte / 10 % 10, b'0' + byte % 10, b' ']);
            let zeros = (byte < 100) as u32 + (byte < 10) as u32;
            table[index] = ((spaced >> (8 * zeros)).to_le_bytes(), 4 - zeros);
            index += 1;
        }
        table
    };
    out.push(b'[');
    let mut end = out.len();
    out.resize(end + 4 * bytes.len() + 4, 0);
    let room = &mut out[..];
    for byte in bytes {
        let (spelling, length) = SPELLINGS[usize::from(*byte)];
        room[end..end + 4].copy_from_slice(&spelling);
        end += length as usize;
    }
    out.truncate(end - usize::from(!bytes.is_empty()));
    out.push(b']');
}

fn collection(out: &mut Vec<u8>, value: &Value, spec: Spec, walk: &mut Walk) -> Result<(), String> {
    let go_syntax = spec.sharp && spec.verb == 'v';
    let (open, separator, close) = match value.kind() {
        _ if go_syntax => (format!("{}{{", value.type_name()), ", ", b'}'),
        "map" => ("map[".to_owned(), " ", b']'),
        "slice" => ("[".to_owned(), " ", b']'),
        "ptr" => ("&{".to_owned(), " ", b'}'),
        _ => ("{".to_owned(), " ", b'}'),
    };
    out.push_str(open);
    let separate = |out: &mut Vec<u8>, index: usize| out.push_str(if index > 0 { separator } else { "" });
    match value {
        Value::Map(map, _) => {
            for (index, (key, item)) in map.entries().iter().enumerate() {
                separate(out, index);
                part(out, &key.clone().into(), spec, walk)?;
                out.push(b':');
                part(out, item, spec, walk)?;
            }
        }
        Value::Record(record) => {
            for (index, field) in record.fields.iter().enumerate() {
                separate(out, index);
                if spec.verb == 'v' && (spec.plus || spec.sharp) {
                    out.push_str(format!("{}:", field.name));
                }
                part(out, &field.value, spec, walk)?;
            }
        }
        _ => {
            for (index, item) in value.as_list().unwrap_or_default().iter().enumerate() {
                separate(out, index);
                part(out, item, spec, walk)?;
            }
        }
    }
    out.push(close);
    Ok(())
}

fn pad(out: &mut Vec<u8>, text: &[u8], spec: Spec) {
    let missing = spec.width.map_or(0, |width| width.saturating_sub(text.chars().count()));
    let filler = std::iter::repeat_n(if spec.zero { b'0' } else { b' ' }, missing);
    if spec.left {
        out.extend(text.iter().copied().chain(filler));
    } else {
        out.extend(filler);
        out.extend_from_slice(text);
    }
}

fn string(out: &mut Vec<u8>, text: &[u8], spec: Spec) {
    if matches!(spec.verb, 'x' | 'X') {
        let bytes = text.iter().take(spec.precision.unwrap_or(usize::MAX)).enumerate();
        let prefix = |index: usize| if spec.sharp && (index == 0 || spec.space) { "0x" } else { "" };
        let pairs: Vec<String> = bytes.map(|(index, byte)| format!("{}{byte:02x}", prefix(index))).collect();
        let hex = pairs.join(if spec.space { " " } else { "" });
        return pad(out, if spec.verb == 'X' { hex.to_uppercase() } else { hex }.as_bytes(), spec);
    }
    let cut = spec
        .precision
        .and_then(|count| text.char_indices().nth(count))
        .map_or(text, |(at, _, _)| &text[..at]);
    let fits_backquotes = || {
        cut.is_utf8() && cut.iter().all(|byte| *byte == b'\t' || !(byte.is_ascii_control() || *byte == b'`'))
    };
    match spec.verb {
        'q' if spec.sharp && fits_backquotes() => pad(out, &[b"`", cut, b"`"].concat(), spec),
        'q' => pad(out, &quote_with(cut, b'"', spec), spec),
        'v' if spec.sharp => pad(out, &quote(cut), spec),
        _ => pad(out, cut, spec),
    }
}

/// `unicode.IsPrint`. Rust's `Debug` keeps the same table, but also escapes marks at the start of a text.
pub fn is_printable(character: char) -> bool {
    matches!(character, ' '..='~')
        || (!character.is_ascii() && format!("a{character}").escape_debug().count() == 2)
}

/// `strconv.Quote`.
pub fn quote(text: &[u8]) -> Vec<u8> {
    quote_with(text, b'"', Spec::of('q'))
}

/// `%q`, between two of `mark`. `%+q` escapes all that is not ASCII.
fn quote_with(text: &[u8], mark: u8, spec: Spec) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len() + 2);
    out.push(mark);
    for (start, end, character) in text.char_indices() {
        let bytes = &text[start..end];
        let _ = match character {
            _ if bytes == [mark] || character == '\\' => write!(out, "\\{character}"),
            ' '..='~' => out.write_all(bytes),
            '\x07'..='\r' => out.write_all(&[b'\\', b"abtnvfr"[character as usize - 7]]),
            _ if character.is_ascii() || !bytes.is_utf8() => {
                bytes.iter().try_for_each(|byte| write!(out, "\\x{byte:02x}"))
            }
            _ if !spec.plus && is_printable(character) => out.write_all(bytes),
            ..='\u{ffff}' => write!(out, "\\u{:04x}", character as u32),
            _ => write!(out, "\\U{:08x}", character as u32),
        };
    }
    out.push(mark);
    out
}

fn sign(negative: bool, spec: Spec) -> &'static str {
    match spec {
        _ if negative => "-",
        Spec { plus: true, verb, .. } if verb != 'v' => "+",
        Spec { space: true, .. } => " ",
        _ => "",
    }
}

fn integer(out: &mut Vec<u8>, number: i64, of: IntType, spec: Spec) {
    let negative = number < 0 && of != IntType::Uint64;
    let magnitude = if negative { number.unsigned_abs() } else { number as u64 };
    let character =
        u32::try_from(number).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER);
    let (digits, prefix) = match spec.verb {
        'c' => return pad(out, character.to_string().as_bytes(), spec),
        'q' => return pad(out, &quote_with(character.to_string().as_bytes(), b'\'', spec), spec),
        'U' => return pad(out, format!("U+{number:04X}").as_bytes(), Spec { zero: false, ..spec }),
        'b' => (format!("{magnitude:b}"), "0b"),
        'o' => (format!("{magnitude:o}"), "0"),
        'O' => (format!("{magnitude:o}"), "0o"),
        'x' => (format!("{magnitude:x}"), "0x"),
        'X' => (format!("{magnitude:X}"), "0X"),
        _ => (magnitude.to_string(), ""),
    };
    let sign = sign(negative, spec);
    let least = match (spec.precision, spec.width) {
        (Some(0), _) if magnitude == 0 => return pad(out, b"", Spec { zero: false, ..spec }),
        (Some(precision), _) => precision,
        (None, Some(width)) if spec.zero => width.saturating_sub(sign.len()),
        _ => 0,
    };
    let digits = "0".repeat(least.saturating_sub(digits.len())) + &digits;
    let shown = spec.verb == 'O' || (spec.sharp && !(spec.verb == 'o' && digits.starts_with('0')));
    let text = [sign, if shown { prefix } else { "" }, &digits].concat();
    pad(out, text.as_bytes(), Spec { zero: false, ..spec });
}

fn float(out: &mut Vec<u8>, number: f64, spec: Spec) {
    let (size, mut sign) = (number.abs(), sign(number.is_sign_negative() && !number.is_nan(), spec));
    if !number.is_finite() {
        if number.is_infinite() && sign.is_empty() {
            sign = "+";
        }
        let text = [sign, if number.is_nan() { "NaN" } else { "Inf" }].concat();
        return pad(out, text.as_bytes(), Spec { zero: false, ..spec });
    }
    // Rust's formatter panics at a huge precision, and a float has fewer decimals than this.
    let precision = spec.precision.map(|precision| precision.min(1100));
    let digits = match (spec.verb.to_ascii_lowercase(), precision) {
        ('x', _) => hexadecimal(size),
        ('f', _) => format!("{size:.*}", precision.unwrap_or(6)),
        ('e', _) => {
            let (mantissa, exponent) = scientific(size, precision.unwrap_or(6));
            format!("{mantissa}e{exponent:+03}")
        }
        (_, None) => format_float(size, 6),
        (_, Some(precision)) => significant(size, precision.max(1)),
    };
    let digits = if spec.verb.is_ascii_uppercase() { digits.to_uppercase() } else { digits };
    if spec.zero {
        out.push_str(sign);
        pad(
            out,
            digits.as_bytes(),
            Spec { width: spec.width.map(|width| width.saturating_sub(sign.len())), ..spec },
        );
    } else {
        pad(out, [sign, &digits].concat().as_bytes(), spec);
    }
}

fn scientific(size: f64, decimals: usize) -> (String, i32) {
    let text = format!("{size:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or_default())
}

/// `%g` with a precision.
fn significant(size: f64, count: usize) -> String {
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    match scientific(size, count - 1) {
        (mantissa, exponent) if exponent < -4 || exponent >= count as i32 => {
            format!("{}e{exponent:+03}", trim(&mantissa))
        }
        (_, exponent) => trim(&format!("{size:.*}", (count as i32 - 1 - exponent) as usize)),
    }
}

fn hexadecimal(size: f64) -> String {
    if size == 0.0 {
        return "0x0p+00".to_owned();
    }
    let fraction = format!(".{:013x}", size.to_bits() & ((1 << 52) - 1));
    format!(
        "0x1{}p{:+03}",
        fraction.trim_end_matches('0').trim_end_matches('.'),
        (size.to_bits() >> 52) as i64 - 1023
    )
}

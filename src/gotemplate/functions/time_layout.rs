//! Go's layouts of times (`2006-01-02 15:04:05`) and its durations (`1h30m`).

use jiff::ZonedDateTime;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::TimeZone;

/// Each part of the reference time, longest first, with its `strftime` directive.
const PARTS: &[(&str, &str)] = &[
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("2006", "%Y"),
    ("_2006", "_%Y"),
    ("002", "%j"),
    ("__2", "%_j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("_2", "%e"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-07:00:00", "%::z"),
    ("-07:00", "%:z"),
    ("-0700", "%z"),
    ("-07", "%:::z"),
    ("Z07:00:00", "%::z"),
    ("Z07:00", "%:z"),
    ("Z0700", "%z"),
    ("Z07", "%:::z"),
];

enum Part<'a> {
    Text(char),
    Directive(&'static str),
    /// An offset that is `Z` in UTC.
    ZuluOr(&'static str),
    /// `.000` or `.999`.
    Fraction(&'a str),
}

fn parts(mut layout: &str) -> impl Iterator<Item = Part<'_>> {
    std::iter::from_fn(move || {
        let first = layout.chars().next()?;
        let after = &layout[first.len_utf8()..];
        let digits = &after[..after.bytes().take_while(u8::is_ascii_digit).count()];
        let is_fraction = matches!(first, '.' | ',')
            && !digits.is_empty()
            && ['0', '9'].iter().any(|digit| digits.trim_matches(*digit).is_empty());
        let named = PARTS.iter().find(|(name, _)| {
            layout
                .strip_prefix(name)
                .is_some_and(|rest| !matches!(*name, "Jan" | "Mon") || !rest.starts_with(char::is_lowercase))
        });
        let (part, length) = match named {
            _ if is_fraction => (Part::Fraction(&layout[..=digits.len()]), digits.len() + 1),
            Some((name, directive)) if first == 'Z' => (Part::ZuluOr(directive), name.len()),
            Some((name, directive)) => (Part::Directive(directive), name.len()),
            None => (Part::Text(first), first.len_utf8()),
        };
        layout = &layout[length..];
        Some(part)
    })
}

pub fn format(layout: &str, time: &ZonedDateTime) -> String {
    let write = |part| match part {
        Part::Text(character) => character.to_string(),
        Part::ZuluOr(_) if time.offset().is_zero() => "Z".to_owned(),
        Part::Directive("%y") => format!("{:02}", time.year().rem_euclid(100)),
        Part::Directive(directive) | Part::ZuluOr(directive) => {
            strtime::format(directive, time).unwrap_or_default()
        }
        Part::Fraction(shape) => {
            let text = format!("{}{:09}", &shape[..1], time.subsec_nanosecond());
            let text = &text[..shape.len().min(10)];
            if shape.ends_with('9') { text.trim_end_matches('0').trim_end_matches(['.', ',']) } else { text }
                .to_owned()
        }
    };
    parts(layout).map(write).collect()
}

/// A time that gives no offset is in UTC.
pub fn parse(layout: &str, text: &str) -> Option<ZonedDateTime> {
    let mut directives = String::new();
    for part in parts(layout) {
        match part {
            Part::Text('%') => directives.push_str("%%"),
            Part::Text(character) => directives.push(character),
            Part::ZuluOr(_) if text.ends_with('Z') => directives.push('Z'),
            Part::Directive("%Z") => {
                let is_zone =
                    |word: &&str| word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
                directives.push_str(text.split(' ').find(is_zone)?);
            }
            // Go takes a fraction after the seconds whether the layout has one or not.
            Part::Directive("%S" | "%-S") => directives.push_str("%S%.f"),
            Part::Directive(directive) | Part::ZuluOr(directive) => directives.push_str(directive),
            Part::Fraction(_) => {}
        }
    }
    let found = BrokenDownTime::parse(directives, text).ok()?;
    let date = jiff::civil::Date::new(
        found.year().unwrap_or(0),
        found.month().unwrap_or(1),
        found.day().unwrap_or(1),
    )
    .ok()?;
    let zone = found.offset().map_or(TimeZone::UTC, TimeZone::fixed);
    date.to_datetime(found.to_time().ok()?).to_zoned_datetime(zone).ok()
}

pub const SECOND: i64 = 1_000_000_000;
const UNITS: [(&str, i64); 8] = [
    ("h", 3600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1000),
    ("µs", 1000),
    ("μs", 1000),
    ("ns", 1),
];

/// In nanoseconds.
pub fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let (mut total, is_numeric) = (0i64, |character: char| character.is_ascii_digit() || character == '.');
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let size = UNITS.iter().find(|(name, _)| *name == unit)?.1;
        let nanoseconds = match number.parse::<i64>() {
            Ok(whole) => whole.checked_mul(size)?,
            Err(_) => (number.parse::<f64>().ok()? * size as f64) as i64,
        };
        total = total.checked_add(nanoseconds)?;
        rest = after;
        if rest.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
    }
}

pub fn format_seconds(seconds: i64) -> String {
    let (sign, size) = (if seconds < 0 { "-" } else { "" }, seconds.unsigned_abs());
    match (size / 3600, size / 60 % 60, size % 60) {
        (0, 0, seconds) => format!("{sign}{seconds}s"),
        (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
    }
}

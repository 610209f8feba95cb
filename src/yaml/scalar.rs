//! What an unquoted scalar means to Helm, and how Go writes numbers.

use super::Node;

/// The value of an unquoted scalar, or `None` where it is a string.
pub fn resolve(text: &str) -> Option<Node<'static>> {
    match text.as_bytes().first() {
        None => Some(Node::Null),
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => number(text),
        Some(_) if text.len() > 5 => None,
        Some(_) => match text {
            "~" | "null" | "Null" | "NULL" => Some(Node::Null),
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
                Some(Node::Bool(true))
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
                Some(Node::Bool(false))
            }
            _ => None,
        },
    }
}

fn number(text: &str) -> Option<Node<'static>> {
    match text {
        ".nan" | ".NaN" | ".NAN" => return Some(Node::Float(f64::NAN)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => return Some(Node::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => return Some(Node::Float(f64::NEG_INFINITY)),
        _ => {}
    }
    if !text.bytes().all(|byte| byte.is_ascii_hexdigit() || b"+-._xXoO".contains(&byte)) {
        return None;
    }
    let digits = if text.starts_with('.') { text.to_owned() } else { text.replace('_', "") };
    match parse_go_int(&digits) {
        Some(whole) if let Ok(int) = i64::try_from(whole) => Some(Node::Int(int)),
        Some(whole) if u64::try_from(whole).is_ok() && !digits.starts_with('+') => {
            Some(Node::Big(whole as u64))
        }
        _ => digits.parse::<f64>().ok().filter(|value| value.is_finite()).map(Node::Float),
    }
}

/// An integer as Go's source writes it: a sign, then `0x`, `0o`, `0b`, a leading `0` for octal, or decimal.
pub fn parse_go_int(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-'])
        || unsigned.starts_with('_')
        || digits.ends_with('_')
        || digits.contains("__")
    {
        return None;
    }
    let magnitude = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// The shortest digits of a finite float, with an exponent from `10^large` up and below `1e-4`.
pub fn format_float(value: f64, large: i32) -> String {
    if value.fract() == 0.0 && (1.0..1e6).contains(&value) && large >= 6 {
        return itoa::Buffer::new().format(value as u32).to_owned();
    }
    let scientific = format!("{value:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    match exponent.parse::<i32>().unwrap_or_default() {
        exponent if (-4..large).contains(&exponent) => value.to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}

/// Whether some YAML 1.1 reader would take this string, unquoted, for something else.
pub fn needs_quotes(text: &str) -> bool {
    resolve(text).is_some() || is_sexagesimal(text) || is_timestamp(text)
}

fn is_sexagesimal(text: &str) -> bool {
    let text = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let Some((first, rest)) = whole.split_once(':') else { return false };
    let sixtieth = |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    digits(first) && digits(fraction) && rest.split(':').all(sixtieth)
}

pub fn is_timestamp(text: &str) -> bool {
    if text.as_bytes().get(4) != Some(&b'-') || !text.as_bytes()[..4].iter().all(u8::is_ascii_digit) {
        return false;
    }
    let (date, time) = text.split_at(text.find(['T', 't', ' ']).unwrap_or(text.len()));
    let is_date = short_numbers(&date[5..], '-').is_some_and(|[month, day]| {
        jiff::civil::Date::new(date[..4].parse().unwrap_or_default(), month, day).is_ok()
    });
    let clock = match time.as_bytes().first() {
        None => return is_date,
        Some(b' ') => time.trim_start_matches(' '),
        Some(_) => match time[1..].rsplit_once(['+', '-']) {
            Some((clock, zone)) if zone.len() == 5 && short_numbers::<2>(zone, ':').is_some() => clock,
            _ => time[1..].strip_suffix('Z').unwrap_or_default(),
        },
    };
    let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, "0"));
    is_date
        && !fraction.is_empty()
        && fraction.bytes().all(|byte| byte.is_ascii_digit())
        && short_numbers(clock, ':')
            .is_some_and(|[hour, minute, second]| hour < 24 && minute < 60 && second < 60)
}

fn short_numbers<const COUNT: usize>(text: &str, separator: char) -> Option<[i8; COUNT]> {
    let short = |part: &str| (part.len() <= 2 && !part.starts_with(['+', '-'])).then(|| part.parse().ok())?;
    text.split(separator).map(short).collect::<Option<Vec<i8>>>()?.try_into().ok()
}

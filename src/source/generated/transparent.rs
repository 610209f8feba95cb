//! Tells the calls that leave a generated value as it is for every draw, not only for the stand-ins.

use crate::secrets::recipe::{Expr, Generator, Step};

/// A set of ASCII characters.
#[derive(Clone, Copy, PartialEq)]
struct Characters(u128);

const NONE: Characters = Characters(0);
/// Any text of any length.
const ANYTHING: Characters = Characters(u128::MAX);
const DIGITS: Characters = Characters::between(b'0', b'9');
const LOWER: Characters = Characters::between(b'a', b'z');
const UPPER: Characters = Characters::between(b'A', b'Z');
const HEX: Characters = DIGITS.and(Characters::between(b'a', b'f'));
const ALPHANUMERIC: Characters = DIGITS.and(LOWER).and(UPPER);
const BASE64: Characters = ALPHANUMERIC.and(Characters::of(b"+/="));
const PRINTABLE: Characters = Characters::between(b' ', b'~');
/// What some quoting or serialising function writes otherwise, or puts quotes around.
const ESCAPED: Characters = Characters::of(b"\"\\<>&'#:*!|%@`{}[],? \t\n");

impl Characters {
    const fn between(first: u8, last: u8) -> Self {
        Self((1 << (last + 1)) - (1 << first))
    }

    const fn of(mut characters: &[u8]) -> Self {
        let mut set = 0;
        while let [first, rest @ ..] = characters {
            (set, characters) = (set | 1 << (*first & 0x7f), rest);
        }
        Self(set)
    }

    const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

pub fn serialises(function: &str) -> bool {
    function.ends_with("Json") || function.contains("Yaml")
}

/// Whether a call passes on each varying part of its arguments unchanged, whatever is drawn.
pub fn is_transparent(function: &str, arguments: &[Expr], steps: &[Step]) -> bool {
    let drawn = union(arguments, steps);
    let first = if let Some(Expr::Text(text)) = arguments.first() { text.as_str() } else { "" };
    let changed = match function {
        "printf" if first.contains("%q") => ESCAPED,
        "print" | "printf" | "println" | "cat" | "join" | "toString" | "toStrings" | "squote" | "first"
        | "last" | "uniq" | "without" | "compact" => NONE,
        "index" if arguments[1..].iter().all(|key| matches!(key, Expr::Int(_) | Expr::Text(_))) => NONE,
        "indent" | "nindent" => Characters::of(b"\n"),
        "quote" | "html" => ESCAPED,
        _ if serialises(function) => ESCAPED,
        "urlquery" => ANYTHING.without(ALPHANUMERIC).without(Characters::of(b"-_.~")),
        "trim" | "nospace" => Characters::of(b" \t\r\n"),
        "trimAll" | "trimPrefix" | "trimSuffix" | "replace" | "splitList" | "split" if !first.is_empty() => {
            Characters::of(first.as_bytes())
        }
        // These go by the length, which all draws share unless they can be any text.
        "trunc" | "substr" | "abbrev" | "repeat" if matches!(arguments[0], Expr::Int(_)) => {
            Characters::of(b"\0")
        }
        "lower" => UPPER,
        "upper" => LOWER,
        _ => ANYTHING,
    };
    !drawn.meets(changed)
}

fn union(exprs: &[Expr], steps: &[Step]) -> Characters {
    exprs.iter().fold(NONE, |set, expr| set.and(drawn(expr, steps)))
}

/// The characters that may differ between two draws of a value. Those that are always there, every run shows.
fn drawn(expr: &Expr, steps: &[Step]) -> Characters {
    match expr {
        Expr::Output(step, _) => of_generator(steps[*step].generator),
        Expr::Call(function, arguments) => of_call(function, arguments, steps),
        Expr::Unknown => ANYTHING,
        other => union(other.parts(), steps),
    }
}

fn of_generator(generator: Generator) -> Characters {
    match generator {
        Generator::RandAlphaNum | Generator::Now => ALPHANUMERIC,
        Generator::RandAlpha => LOWER.and(UPPER),
        Generator::RandNumeric => DIGITS,
        Generator::RandAscii | Generator::Shuffle => PRINTABLE,
        Generator::Uuid => HEX,
        Generator::Bcrypt | Generator::Htpasswd => ALPHANUMERIC.and(Characters::of(b"./")),
        Generator::RandInt | Generator::SecretKey => ANYTHING,
        _ => BASE64,
    }
}

fn of_call(function: &str, arguments: &[Expr], steps: &[Step]) -> Characters {
    match function {
        "b64enc" => return BASE64,
        "b32enc" => return UPPER.and(DIGITS),
        "sha1sum" | "sha256sum" | "sha512sum" => return HEX,
        _ => {}
    }
    let inner = union(arguments, steps);
    match function {
        _ if inner == ANYTHING => ANYTHING,
        "lower" => inner.without(UPPER).and(LOWER),
        "upper" => inner.without(LOWER).and(UPPER),
        "date" | "dateInZone" | "htmlDate" | "unixEpoch" | "Format" => ALPHANUMERIC,
        "dict" | "mustFromJson" | "trunc" | "substr" | "indent" | "nindent" | "squote" => inner,
        "trim" | "quote" if !inner.meets(ESCAPED) => inner,
        _ => ANYTHING,
    }
}

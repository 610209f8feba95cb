//! Versions and version ranges as Helm reads them: `v1.2`, `>=1.19-0 <2`, `1.2 - 1.4 || ^2.x`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Version {
    pub numbers: [u64; 3],
    pub prerelease: String,
    pub metadata: String,
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text, Wildcards::Refused)
            .map(|(version, _)| version)
            .ok_or_else(|| "invalid semantic version".to_owned())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Wildcards {
    Allowed,
    Refused,
}

/// The version, and how many of its numbers are given before a wildcard or the end.
fn parse(text: &str, wildcards: Wildcards) -> Option<(Version, usize)> {
    fn suffix(text: &str, mark: char) -> Option<(&str, &str)> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        text.split_once(mark)
            .map_or(Some((text, "")), |(head, tail)| tail.split('.').all(is_word).then_some((head, tail)))
    }
    let (text, metadata) = suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
    let (text, prerelease) = suffix(text, '-')?;
    if prerelease.split('.').any(|word| word.len() > 1 && word.starts_with('0') && is_number(word)) {
        return None;
    }
    let (mut numbers, mut given) = ([0; 3], 0);
    for (index, part) in text.split('.').enumerate() {
        let number = numbers.get_mut(index)?;
        if !(wildcards == Wildcards::Allowed && matches!(part, "x" | "X" | "*")) {
            let parsed = part.parse().ok().filter(|_| is_number(part))?;
            if given == index {
                (*number, given) = (parsed, index + 1);
            }
        }
    }
    Some((Version { numbers, prerelease: prerelease.to_owned(), metadata: metadata.to_owned() }, given))
}

fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

impl Version {
    pub fn precedence(&self, other: &Version) -> Ordering {
        // Numbers come before words, and a release after its prereleases.
        fn rank(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version.prerelease.split('.').map(|word| word.parse().map_err(|_| word))
        }
        (self.numbers.cmp(&other.numbers))
            .then(self.prerelease.is_empty().cmp(&other.prerelease.is_empty()))
            .then_with(|| rank(self).cmp(rank(other)))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(formatter, "{major}.{minor}.{patch}")?;
        for (mark, text) in [('-', &self.prerelease), ('+', &self.metadata)] {
            if !text.is_empty() {
                write!(formatter, "{mark}{text}")?;
            }
        }
        Ok(())
    }
}

/// Alternatives, each a list of bounds that must all hold.
#[derive(Debug)]
pub struct Constraint(Vec<Vec<Bound>>);

#[derive(Debug)]
struct Bound {
    operator: Operator,
    version: Version,
    /// How many of the version's numbers are given before a wildcard or the end.
    given: usize,
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    Below,
    AtLeast,
    AtMost,
    Tilde,
    Caret,
}

/// Longest first, as the first that fits is taken.
const OPERATORS: [(&str, Operator); 12] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    ("=", Operator::Equal),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
    ("", Operator::Equal),
];

impl FromStr for Constraint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split("||")
            .map(bounds)
            .collect::<Option<_>>()
            .map(Self)
            .ok_or_else(|| "improper version constraint".to_owned())
    }
}

fn bounds(text: &str) -> Option<Vec<Bound>> {
    let (mut bounds, mut rest, mut ends_range) = (Vec::new(), text.trim_start(), false);
    loop {
        let (sign, mut operator) = OPERATORS.into_iter().find(|(sign, _)| rest.starts_with(sign))?;
        rest = rest[sign.len()..].trim_start();
        let (word, after) =
            rest.split_at(rest.find(|end: char| end == ',' || end.is_whitespace()).unwrap_or(rest.len()));
        let (version, given) = parse(word, Wildcards::Allowed)?;
        rest = after.trim_start();
        // Neither end of a range such as `1.2 - 1.4` may have a sign.
        if std::mem::take(&mut ends_range) {
            operator = sign.is_empty().then_some(Operator::AtMost)?;
        } else if let Some(upper) =
            rest.strip_prefix('-').filter(|upper| upper.starts_with(char::is_whitespace))
        {
            (operator, rest, ends_range) = (sign.is_empty().then_some(Operator::AtLeast)?, upper, true);
        }
        bounds.push(Bound { operator, version, given });
        if rest.is_empty() {
            return Some(bounds);
        }
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
}

impl Constraint {
    /// A prerelease passes only an alternative that names one.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            (version.prerelease.is_empty() || bounds.iter().any(|bound| !bound.version.prerelease.is_empty()))
                && bounds.iter().all(|bound| bound.allows(version))
        })
    }
}

impl Bound {
    fn allows(&self, version: &Version) -> bool {
        use Operator::{Above, AtLeast, AtMost, Below, Caret, Equal, NotEqual, Tilde};
        let order = version.precedence(&self.version);
        let leading = |count: usize| version.numbers[..count].cmp(&self.version.numbers[..count]);
        let first_nonzero = self.version.numbers.iter().position(|number| *number > 0);
        match (self.operator, self.given) {
            (Equal, 3) => order.is_eq(),
            (Tilde, 3) if first_nonzero.is_none() => order.is_ge(),
            (Equal | Tilde, given) => order.is_ge() && leading(given.min(2)).is_eq(),
            (Caret, 0) => order.is_ge() && leading(3).is_eq(),
            (Caret, given) => {
                order.is_ge() && leading(first_nonzero.map_or(given, |place| place + 1)).is_eq()
            }
            (NotEqual, 1) => leading(1).is_ne(),
            (NotEqual, 2) => leading(2).is_ne() || version.prerelease != self.version.prerelease,
            (NotEqual, _) => order.is_ne(),
            (Above, given @ (1 | 2)) => leading(given).is_gt(),
            (Above, _) => order.is_gt(),
            (Below, _) => order.is_lt(),
            (AtLeast, _) => order.is_ge(),
            (AtMost, 3) => order.is_le(),
            (AtMost, 1) => leading(1).is_le(),
            (AtMost, _) => leading(2).is_le(),
        }
    }
}

//! `semver` and `semverCompare`.

use super::{Args, Function, Outcome, Pace, reads};
use crate::gotemplate::{Field, GoType, IntType, Record, Value};
use crate::semver::{Constraint, Version};

pub const TABLE: &[Function] = &[
    reads("semver", "s", |_, a| Ok(value(&VERSION, &a.text(0).parse()?, &a.text(0)))).at(Pace::Parsing),
    reads("semverCompare", "ss", |_, a| {
        Ok(a.text(0).parse::<Constraint>()?.allows(&a.text(1).parse()?).into())
    })
    .at(Pace::Parsing),
];

pub static VERSION: GoType = version_type("*semver.Version");
static INCREMENTED: GoType = version_type("semver.Version");

const fn version_type(name: &'static str) -> GoType {
    GoType { display: Some(display), marshal: Some(display), ..GoType::new(name, &METHODS) }
}

static METHODS: [Function; 16] = [
    reads("Major", "a", |_, a| Ok(Value::Int(version(a, 0)?.numbers[0] as i64, IntType::Uint64))),
    reads("Minor", "a", |_, a| Ok(Value::Int(version(a, 0)?.numbers[1] as i64, IntType::Uint64))),
    reads("Patch", "a", |_, a| Ok(Value::Int(version(a, 0)?.numbers[2] as i64, IntType::Uint64))),
    reads("Prerelease", "a", |_, a| Ok(version(a, 0)?.prerelease.into())),
    reads("Metadata", "a", |_, a| Ok(version(a, 0)?.metadata.into())),
    reads("Original", "a", |_, a| Ok(a.record(0)?.fields[1].value.clone())),
    reads("String", "a", |_, a| Ok(display(a.record(0)?).into())),
    reads("Compare", "av", |_, a| Ok(Value::int(compare(a)? as i64))),
    reads("Equal", "av", |_, a| Ok(compare(a)?.is_eq().into())),
    reads("LessThan", "av", |_, a| Ok(compare(a)?.is_lt().into())),
    reads("LessThanEqual", "av", |_, a| Ok(compare(a)?.is_le().into())),
    reads("GreaterThan", "av", |_, a| Ok(compare(a)?.is_gt().into())),
    reads("GreaterThanEqual", "av", |_, a| Ok(compare(a)?.is_ge().into())),
    reads("IncMajor", "a", |_, a| increment(a, 0)),
    reads("IncMinor", "a", |_, a| increment(a, 1)),
    reads("IncPatch", "a", |_, a| increment(a, 2)),
];

fn value(of: &'static GoType, version: &Version, original: &str) -> Value {
    Value::record(of, vec![Field::new("canonical", version.to_string()), Field::new("original", original)])
}

fn display(record: &Record) -> String {
    record.text("canonical")
}

fn version(a: Args<'_>, index: usize) -> Result<Version, String> {
    display(a.record(index)?).parse()
}

fn compare(a: Args<'_>) -> Result<std::cmp::Ordering, String> {
    Ok(version(a, 0)?.precedence(&version(a, 1)?))
}

fn increment(a: Args<'_>, place: usize) -> Outcome {
    let Version { mut numbers, prerelease, .. } = version(a, 0)?;
    // The next patch after a prerelease is its own release.
    if place < 2 || prerelease.is_empty() {
        numbers[place] = numbers[place].saturating_add(1);
        numbers[place + 1..].fill(0);
    }
    let next = Version { numbers, ..Version::default() };
    let had_prefix = a.record(0)?.fields[1].value.as_str().is_some_and(|text| text.starts_with(b"v"));
    Ok(value(&INCREMENTED, &next, &format!("{}{next}", if had_prefix { "v" } else { "" })))
}

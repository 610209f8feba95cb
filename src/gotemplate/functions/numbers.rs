//! Arithmetic. Anything that is not a number counts as 0, as in Sprig.

use rust_decimal::{Decimal, RoundingStrategy};

use super::lists::check_length;
use super::{Args, Function, Outcome, reads};
use crate::gotemplate::{Value, text_of, types};
use crate::yaml::parse_go_int;

pub const TABLE: &[Function] = &[
    reads("int", "a", |_, a| Ok(Value::int(to_int(&a[0])))),
    reads("int64", "a", |_, a| Ok(Value::int64(to_int(&a[0])))),
    reads("float64", "a", |_, a| Ok(to_float(&a[0]).into())),
    reads("atoi", "s", |_, a| {
        Ok(Value::int(
            a.text(0).parse::<i128>().map_or(0, |whole| whole.clamp(i64::MIN.into(), i64::MAX.into()) as i64),
        ))
    }),
    reads("toDecimal", "a", |_, a| {
        Ok(Value::int64(i64::from_str_radix(&text_of(&a[0])?.text(), 8).unwrap_or(0)))
    }),
    reads("add1", "a", |_, a| Ok(Value::int64(to_int(&a[0]).wrapping_add(1)))),
    reads("add", "a*", |_, a| whole(a, i64::wrapping_add)),
    reads("sub", "aa", |_, a| whole(a, i64::wrapping_sub)),
    reads("mul", "aa*", |_, a| whole(a, i64::wrapping_mul)),
    reads("div", "aa", |_, a| divide(a, i64::wrapping_div)),
    reads("mod", "aa", |_, a| divide(a, i64::wrapping_rem)),
    reads("max", "aa*", |_, a| whole(a, i64::max)),
    reads("min", "aa*", |_, a| whole(a, i64::min)),
    reads("maxf", "aa*", |_, a| Ok(a.0.iter().map(to_float).fold(f64::NEG_INFINITY, f64::max).into())),
    reads("minf", "aa*", |_, a| Ok(a.0.iter().map(to_float).fold(f64::INFINITY, f64::min).into())),
    reads("add1f", "a", |_, a| decimal(&[a[0].clone(), Value::int(1)], Decimal::checked_add, |a, b| a + b)),
    reads("addf", "a*", |_, a| decimal(a.0, Decimal::checked_add, |a, b| a + b)),
    reads("subf", "aa*", |_, a| decimal(a.0, Decimal::checked_sub, |a, b| a - b)),
    reads("mulf", "aa*", |_, a| decimal(a.0, Decimal::checked_mul, |a, b| a * b)),
    reads("divf", "aa*", |_, a| {
        let rounded =
            |exact: Decimal| exact.round_dp_with_strategy(16, RoundingStrategy::MidpointAwayFromZero);
        decimal(a.0, |a, b| a.checked_div(b).map(rounded), |a, b| a / b)
    }),
    reads("floor", "a", |_, a| Ok(to_float(&a[0]).floor().into())),
    reads("ceil", "a", |_, a| Ok(to_float(&a[0]).ceil().into())),
    reads("round", "aif*", |_, a| {
        let scale = 10f64.powf(a.int(1) as f64);
        let scaled = to_float(&a[0]) * scale;
        let goes_up = scaled.fract() >= a.0.get(2).map_or(0.5, to_float);
        Ok((if goes_up { scaled.ceil() } else { scaled.floor() } / scale).into())
    }),
    reads("until", "i", |_, a| Ok(ints(steps(0, a.int(0), if a.int(0) < 0 { -1 } else { 1 })?))),
    reads("untilStep", "iii", |_, a| Ok(ints(steps(a.int(0), a.int(1), a.int(2))?))),
    reads("seq", "i*", |_, a| sequence(a)),
];

pub fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(number, _) => *number,
        Value::Float(number) if number.abs() < 2f64.powi(63) => *number as i64,
        // What Go gives on x86-64 for a float that does not fit.
        Value::Float(_) => i64::MIN,
        Value::Bool(truth) => i64::from(*truth),
        Value::Record(record) => record.get("number").map_or(0, to_int),
        Value::Str(text) => {
            let text = text.text();
            let zero_fraction = text
                .rsplit_once('.')
                .filter(|(_, zeros)| !zeros.is_empty() && zeros.bytes().all(|digit| digit == b'0'));
            parse_go_int(zero_fraction.map_or(&text, |(whole, _)| whole))
                .and_then(|whole| whole.try_into().ok())
                .unwrap_or(0)
        }
        _ => 0,
    }
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Str(text) => text.text().parse().unwrap_or(0.0),
        other => to_int(other) as f64,
    }
}

fn whole(a: Args<'_>, combine: fn(i64, i64) -> i64) -> Outcome {
    Ok(Value::int64(a.0.iter().map(to_int).reduce(combine).unwrap_or(0)))
}

fn divide(a: Args<'_>, combine: fn(i64, i64) -> i64) -> Outcome {
    if to_int(&a[1]) == 0 { Err("division by zero".to_owned()) } else { whole(a, combine) }
}

/// Sprig computes in decimal, so that `addf 0.1 0.2` is 0.3. Past 28 digits, floats must do.
fn decimal(
    values: &[Value],
    exact: impl Fn(Decimal, Decimal) -> Option<Decimal>,
    rough: fn(f64, f64) -> f64,
) -> Outcome {
    crate::limits::spend(8 * values.len())?;
    let floats = || values.iter().map(to_float);
    let decimals = floats().map(|number| Decimal::from_str_exact(&number.to_string()).ok());
    let result = decimals
        .reduce(|a, b| exact(a?, b?))
        .flatten()
        .and_then(|result| result.normalize().to_string().parse().ok());
    match result.or_else(|| floats().reduce(rough)).unwrap_or(0.0) {
        result if result.is_finite() && floats().all(f64::is_finite) => Ok(result.into()),
        _ => Err("division by zero, or a number that is not finite".to_owned()),
    }
}

fn steps(start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64>, String> {
    let towards = if stop < start { step < 0 } else { step > 0 };
    let count = if towards { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    check_length(count as usize)?;
    Ok((0..count as i64).map(move |turn| start.wrapping_add(turn.wrapping_mul(step))))
}

fn ints(numbers: impl Iterator<Item = i64>) -> Value {
    Value::list_of(&types::INTS, numbers.map(Value::int))
}

fn sequence(a: Args<'_>) -> Outcome {
    let (start, step, end) = match a.0.len() {
        1 => (1, None, a.int(0)),
        2 => (a.int(0), None, a.int(1)),
        3 => (a.int(0), Some(a.int(1)), a.int(2)),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(start, end.wrapping_add(direction), step.unwrap_or(direction))?;
    crate::limits::spend(2 * numbers.size_hint().0)?;
    Ok(numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(" ").into())
}

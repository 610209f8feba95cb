//! Dates. The local zone is UTC, so that a render is the same on every machine.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::time_layout::{self, SECOND};
use super::{Args, Function, Outcome, Pace, generates, reads};
use crate::gotemplate::{Context, Field, GoType, Record, Value};

pub const TABLE: &[Function] = &[
    generates("now", "", |_, _| Ok(time_value(Timestamp::now()))),
    reads("date", "sa", |context, a| in_zone(context, &a.text(0), &a[1], "UTC")).at(Pace::Parsing),
    reads("dateInZone", "sas", |context, a| in_zone(context, &a.text(0), &a[1], &a.text(2)))
        .at(Pace::Parsing),
    reads("htmlDate", "a", |context, a| in_zone(context, "2006-01-02", &a[0], "UTC")),
    reads("htmlDateInZone", "as", |context, a| in_zone(context, "2006-01-02", &a[0], &a.text(1))),
    reads("unixEpoch", "t", |_, a| Ok(time(a, 0)?.timestamp().as_second().to_string().into())),
    reads("dateModify", "st", |_, a| Ok(modify(a).unwrap_or_else(|_| a[1].clone()))).at(Pace::Parsing),
    reads("mustDateModify", "st", |_, a| modify(a)),
    reads("toDate", "ss", |_, a| Ok(parse(a).unwrap_or_else(|_| time_value(YEAR_ONE)))).at(Pace::Parsing),
    reads("mustToDate", "ss", |_, a| parse(a)).at(Pace::Parsing),
    reads("ago", "a", |context, a| {
        Ok(time_layout::format_seconds(age(context, &a[0])?.as_secs_f64().round() as i64).into())
    }),
    reads("duration", "a", |_, a| {
        let seconds = match &a[0] {
            Value::Str(text) => text.text().parse().unwrap_or(0),
            other => int64(other),
        };
        Ok(time_layout::format_seconds(seconds).into())
    }),
    reads("durationRound", "a", round_duration),
];

const YEAR_ONE: Timestamp = Timestamp::constant(-62_135_596_800, 0);

pub static TIME: GoType = GoType {
    name: "time.Time",
    methods: &METHODS,
    in_action: None,
    display: Some(|record| time_layout::format("2006-01-02 15:04:05.999999999 -0700 MST", &zoned(record))),
    marshal: Some(|record| time_layout::format("2006-01-02T15:04:05.999999999Z07:00", &zoned(record))),
};

/// `time.Month` and `time.Weekday` are numbers that print as names.
static NAMED: GoType = GoType { display: Some(name_of), ..GoType::new("time.Month", &NAMED_METHODS) };
static NAMED_METHODS: [Function; 1] = [reads("String", "a", |_, a| Ok(name_of(a.record(0)?).into()))];

static METHODS: [Function; 23] = [
    reads("Format", "ts", |_, a| Ok(time_layout::format(&a.text(1), &time(a, 0)?).into())),
    reads("String", "t", |_, a| Ok(crate::gotemplate::text_of(&a[0])?.into())),
    reads("UTC", "t", |_, a| Ok(time_value(time(a, 0)?.timestamp()))),
    reads("Local", "t", |_, a| Ok(time_value(time(a, 0)?.timestamp()))),
    reads("Unix", "t", |_, a| Ok(Value::int64(time(a, 0)?.timestamp().as_second()))),
    reads("UnixMilli", "t", |_, a| Ok(Value::int64(time(a, 0)?.timestamp().as_millisecond()))),
    reads("UnixMicro", "t", |_, a| Ok(Value::int64(time(a, 0)?.timestamp().as_microsecond()))),
    reads("UnixNano", "t", |_, a| Ok(Value::int64(time(a, 0)?.timestamp().as_nanosecond() as i64))),
    reads("Year", "t", |_, a| Ok(Value::int(time(a, 0)?.year().into()))),
    reads("Month", "t", |_, a| named(a, "January", time(a, 0)?.month())),
    reads("Weekday", "t", |_, a| named(a, "Monday", time(a, 0)?.weekday().to_sunday_zero_offset())),
    reads("Day", "t", |_, a| Ok(Value::int(time(a, 0)?.day().into()))),
    reads("YearDay", "t", |_, a| Ok(Value::int(time(a, 0)?.day_of_year().into()))),
    reads("Hour", "t", |_, a| Ok(Value::int(time(a, 0)?.hour().into()))),
    reads("Minute", "t", |_, a| Ok(Value::int(time(a, 0)?.minute().into()))),
    reads("Second", "t", |_, a| Ok(Value::int(time(a, 0)?.second().into()))),
    reads("Nanosecond", "t", |_, a| Ok(Value::int(time(a, 0)?.subsec_nanosecond().into()))),
    reads("IsZero", "t", |_, a| Ok((time(a, 0)?.timestamp() == YEAR_ONE).into())),
    reads("Before", "tt", |_, a| Ok((time(a, 0)? < time(a, 1)?).into())),
    reads("After", "tt", |_, a| Ok((time(a, 0)? > time(a, 1)?).into())),
    reads("Equal", "tt", |_, a| Ok((time(a, 0)? == time(a, 1)?).into())),
    reads("Add", "ti", |_, a| shifted(&time(a, 0)?, a.int(1))),
    reads("AddDate", "tiii", |_, a| add_date(a).map_err(|error| error.to_string())),
];

pub fn time_value(instant: Timestamp) -> Value {
    record(instant, Offset::UTC)
}

fn record(instant: Timestamp, offset: Offset) -> Value {
    let parts = [
        ("seconds", instant.as_second()),
        ("nanoseconds", instant.subsec_nanosecond().into()),
        ("offset", offset.seconds().into()),
    ];
    Value::record(&TIME, parts.map(|(name, number)| Field::new(name, Value::int64(number))).into())
}

fn int64(value: &Value) -> i64 {
    if let Value::Int(number, crate::gotemplate::IntType::Int64) = value { *number } else { 0 }
}

fn zoned(record: &Record) -> ZonedDateTime {
    let part = |index: usize| int64(&record.fields[index].value);
    let zone = TimeZone::fixed(Offset::from_seconds(part(2) as i32).unwrap_or(Offset::UTC));
    Timestamp::new(part(0), part(1) as i32).unwrap_or_default().to_zoned_datetime(zone)
}

fn time(a: Args<'_>, index: usize) -> Result<ZonedDateTime, String> {
    a.record(index).map(zoned)
}

fn named(a: Args<'_>, layout: &str, number: i8) -> Outcome {
    let name = time_layout::format(layout, &time(a, 0)?);
    Ok(Value::record(&NAMED, vec![Field::new("name", name), Field::new("number", Value::int(number.into()))]))
}

fn name_of(record: &Record) -> String {
    record.text("name")
}

/// Anything but a time or a whole number means now.
fn instant(context: &mut Context<'_>, value: &Value) -> Result<Timestamp, String> {
    match value {
        Value::Record(record) if record.of.is(&TIME) => Ok(zoned(record).timestamp()),
        Value::Int(seconds, _) => Timestamp::from_second(*seconds).map_err(|error| error.to_string()),
        _ => {
            let now = super::find(b"now").ok_or("no clock")?.call(context, &[])?;
            instant(context, &now)
        }
    }
}

fn age(context: &mut Context<'_>, value: &Value) -> Result<SignedDuration, String> {
    let elapsed = instant(context, &Value::Nil)?.duration_since(instant(context, value)?);
    Ok(elapsed.clamp(SignedDuration::from_nanos(i64::MIN), SignedDuration::from_nanos(i64::MAX)))
}

fn in_zone(context: &mut Context<'_>, layout: &str, value: &Value, zone: &str) -> Outcome {
    let zone = if matches!(zone, "UTC" | "Local" | "") {
        TimeZone::UTC
    } else {
        TimeZone::get(zone).unwrap_or(TimeZone::UTC)
    };
    Ok(time_layout::format(layout, &instant(context, value)?.to_zoned_datetime(zone)).into())
}

fn shifted(time: &ZonedDateTime, nanoseconds: i64) -> Outcome {
    let instant = time.timestamp().checked_add(SignedDuration::from_nanos(nanoseconds));
    Ok(record(instant.map_err(|error| error.to_string())?, time.offset()))
}

fn modify(a: Args<'_>) -> Outcome {
    shifted(&time(a, 1)?, time_layout::parse_duration(&a.text(0)).ok_or("this is not a duration")?)
}

/// Days past the end of a month spill into the next.
fn add_date(a: Args<'_>) -> Result<Value, Box<dyn std::error::Error>> {
    let time = time(a, 0)?;
    let month = time
        .first_of_month()?
        .checked_add(jiff::Span::new().try_months(a.int(1).saturating_mul(12).saturating_add(a.int(2)))?)?;
    let day =
        month.checked_add(jiff::Span::new().try_days(a.int(3).saturating_add(i64::from(time.day()) - 1))?)?;
    Ok(record(day.timestamp(), day.offset()))
}

fn parse(a: Args<'_>) -> Outcome {
    let time = time_layout::parse(&a.text(0), &a.text(1)).ok_or("the date does not fit its layout")?;
    Ok(record(time.timestamp(), time.offset()))
}

fn round_duration(context: &mut Context<'_>, a: Args<'_>) -> Outcome {
    const DAY: u64 = 86_400;
    let nanoseconds = match &a[0] {
        Value::Str(text) => time_layout::parse_duration(&text.text()).unwrap_or(0),
        Value::Record(record) if record.of.is(&TIME) => age(context, &a[0])?.as_nanos() as i64,
        other => int64(other),
    };
    let units = [("y", 365 * DAY), ("mo", 30 * DAY), ("d", DAY), ("h", 3600), ("m", 60), ("s", 1)];
    for (name, seconds) in units {
        let size = seconds * SECOND as u64;
        if nanoseconds.unsigned_abs() > size {
            return Ok(format!("{}{name}", nanoseconds.unsigned_abs() / size).into());
        }
    }
    Ok("0s".into())
}

//! Dates, times and intervals from numbers.

use crate::expr::prelude::*;
use crate::types::datetime::calendar::days_in_month;
use crate::types::datetime::{MICROS_PER_MINUTE, MICROS_PER_SECOND, out_of_range};
use crate::types::{Date, Interval, Time, TimeZone, Timestamp};

pub(in crate::expr::functions) static FUNCTIONS: &[Function] = &[
    scalar("make_date", &[INT4, INT4, INT4], DATE, |call| ok(date(call)?)).partial(),
    scalar("make_time", &[INT4, INT4, FLOAT8], TIME, |call| ok(time(call, 0)?)).partial(),
    scalar("make_timestamp", &[INT4, INT4, INT4, INT4, INT4, FLOAT8], TIMESTAMP, |call| {
        timestamp(call).map(Datum::Timestamp)
    })
    .partial(),
    scalar("make_timestamptz", &[INT4, INT4, INT4, INT4, INT4, FLOAT8], TIMESTAMPTZ, |call| {
        call.zone().to_utc(timestamp(call)?).map(Datum::Timestamptz)
    })
    .partial()
    .zoned(),
    scalar(
        "make_timestamptz",
        &[INT4, INT4, INT4, INT4, INT4, FLOAT8, TEXT],
        TIMESTAMPTZ,
        |call| {
            TimeZone::lookup_iso(call.text(6)?)?.to_utc(timestamp(call)?).map(Datum::Timestamptz)
        },
    )
    .partial(),
    scalar("make_interval", &[INT4, INT4, INT4, INT4, INT4, INT4, FLOAT8], INTERVAL, make_interval)
        .named(&[
            ("years", "0"),
            ("months", "0"),
            ("weeks", "0"),
            ("days", "0"),
            ("hours", "0"),
            ("mins", "0"),
            ("secs", "0"),
        ]),
    scalar("to_timestamp", &[FLOAT8], TIMESTAMPTZ, from_unix_time),
];

/// A negative year is BC.
fn date(call: &Call) -> Result<Date> {
    let (given_year, month, day) = (call.integer(0)?, call.integer(1)?, call.integer(2)?);
    let year = given_year + i64::from(given_year < 0);
    let exists = given_year != 0
        && (1..=12).contains(&month)
        && (1..=days_in_month(year, month)).contains(&day);
    Date::from_ymd(year, month, day).filter(|_| exists).ok_or_else(|| {
        let what = if exists { "date" } else { "date field value" };
        sql_error!(DatetimeFieldOverflow, "{what} out of range: {year}-{month:02}-{day:02}")
    })
}

fn time(call: &Call, first: usize) -> Result<Time> {
    let (hour, minute) = (call.integer(first)?, call.integer(first + 1)?);
    let seconds = call.float8(first + 2)?;
    let time = Time::from_clock(hour, minute, to_micros(seconds) as i64);
    time.filter(|_| seconds <= 60.0).ok_or_else(|| {
        let clock = format!("{hour}:{minute:02}:{seconds:02}");
        sql_error!(DatetimeFieldOverflow, "time field value out of range: {clock}")
    })
}

fn timestamp(call: &Call) -> Result<Timestamp> {
    Timestamp::from_parts(date(call)?, time(call, 3)?.0)
}

fn to_micros(seconds: f64) -> f64 {
    (seconds * MICROS_PER_SECOND as f64).round_ties_even()
}

fn make_interval(call: &Call) -> Result<Datum> {
    let count = |index| i128::from(call.arg(index).as_i64().unwrap_or(0));
    let micros = to_micros(call.arg(6).as_f64().unwrap_or(0.0));
    if micros.is_nan() {
        return Err(out_of_range("interval"));
    }
    let minutes = count(4) * 60 + count(5);
    let micros = (minutes * i128::from(MICROS_PER_MINUTE)).saturating_add(micros as i128);
    ok(Interval::new(count(0) * 12 + count(1), count(2) * 7 + count(3), micros)?)
}

fn from_unix_time(call: &Call) -> Result<Datum> {
    Ok(Datum::Timestamptz(match call.float8(0)? {
        f64::INFINITY => Timestamp::INFINITY,
        f64::NEG_INFINITY => Timestamp::NEG_INFINITY,
        seconds if seconds.is_nan() => bail!(DatetimeFieldOverflow, "timestamp cannot be NaN"),
        seconds => {
            let epoch = (Timestamp::UNIX_EPOCH.0 / MICROS_PER_SECOND) as f64;
            Timestamp::from_micros(to_micros(seconds + epoch) as i128)?
        }
    }))
}

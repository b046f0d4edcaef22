//! Arithmetic, and `AT TIME ZONE`.

use super::{like, zone_of};
use crate::expr::prelude::*;
use crate::types::datetime::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::types::{Date, Interval, Time, TimeZone, Timestamp};

pub(in crate::expr::functions) static FUNCTIONS: &[Function] = &[
    scalar("+", &[DATE, INT4], DATE, |call| ok(call.date(0)?.add_days(call.integer(1)?)?)),
    scalar("+", &[INT4, DATE], DATE, |call| ok(call.date(1)?.add_days(call.integer(0)?)?)),
    scalar("-", &[DATE, INT4], DATE, |call| ok(call.date(0)?.add_days(-call.integer(1)?)?)),
    scalar("-", &[DATE, DATE], INT4, days_between).time_difference(),
    scalar("+", &[DATE, TIME], TIMESTAMP, |call| combine(call.date(0)?, call.time(1)?)),
    scalar("+", &[TIME, DATE], TIMESTAMP, |call| combine(call.date(1)?, call.time(0)?)),
    scalar("+", &[DATE, INTERVAL], TIMESTAMP, plus_interval),
    scalar("+", &[INTERVAL, DATE], TIMESTAMP, interval_plus),
    scalar("-", &[DATE, INTERVAL], TIMESTAMP, minus_interval),
    scalar("+", &[TIME, INTERVAL], TIME, plus_interval).infallible(),
    scalar("+", &[INTERVAL, TIME], TIME, interval_plus).infallible(),
    scalar("-", &[TIME, INTERVAL], TIME, |call| {
        ok(call.time(0)?.add_micros(-(call.interval(1)?.micros % MICROS_PER_DAY)))
    })
    .infallible(),
    scalar("-", &[TIME, TIME], INTERVAL, |call| {
        ok(Interval::from_micros(call.time(0)?.0 - call.time(1)?.0))
    })
    .infallible(),
    scalar("+", &[TIMESTAMP, INTERVAL], TIMESTAMP, plus_interval).shifts_time(),
    scalar("+", &[INTERVAL, TIMESTAMP], TIMESTAMP, interval_plus).shifts_time(),
    scalar("-", &[TIMESTAMP, INTERVAL], TIMESTAMP, minus_interval).shifts_time(),
    scalar("-", &[TIMESTAMP, TIMESTAMP], INTERVAL, time_between).time_difference(),
    scalar("+", &[TIMESTAMPTZ, INTERVAL], TIMESTAMPTZ, plus_interval).zoned().shifts_time(),
    scalar("+", &[INTERVAL, TIMESTAMPTZ], TIMESTAMPTZ, interval_plus).zoned().shifts_time(),
    scalar("-", &[TIMESTAMPTZ, INTERVAL], TIMESTAMPTZ, minus_interval).zoned().shifts_time(),
    scalar("-", &[TIMESTAMPTZ, TIMESTAMPTZ], INTERVAL, time_between).time_difference(),
    scalar("+", &[INTERVAL, INTERVAL], INTERVAL, |call| {
        ok(call.interval(0)?.add(&call.interval(1)?)?)
    }),
    scalar("-", &[INTERVAL, INTERVAL], INTERVAL, |call| {
        ok(call.interval(0)?.sub(&call.interval(1)?)?)
    }),
    scalar("-", &[INTERVAL], INTERVAL, |call| ok(call.interval(0)?.neg()?)),
    scalar("*", &[INTERVAL, FLOAT8], INTERVAL, |call| {
        ok(call.interval(0)?.mul(call.float8(1)?)?)
    }),
    scalar("*", &[FLOAT8, INTERVAL], INTERVAL, |call| {
        ok(call.interval(1)?.mul(call.float8(0)?)?)
    }),
    scalar("/", &[INTERVAL, FLOAT8], INTERVAL, |call| {
        ok(call.interval(0)?.div(call.float8(1)?)?)
    })
    .divides(),
    scalar("timezone", &[TEXT, TIMESTAMP], TIMESTAMPTZ, at_time_zone).shifts_time(),
    scalar("timezone", &[TEXT, TIMESTAMPTZ], TIMESTAMP, at_time_zone).shifts_time(),
    scalar("timezone", &[INTERVAL, TIMESTAMP], TIMESTAMPTZ, at_offset).shifts_time(),
    scalar("timezone", &[INTERVAL, TIMESTAMPTZ], TIMESTAMP, at_offset).shifts_time(),
    scalar("freshet_add_span", &[TIMESTAMP, INTERVAL, INT4], TIMESTAMP, add_span),
    scalar("freshet_add_span", &[TIMESTAMPTZ, INTERVAL, INT4], TIMESTAMPTZ, add_span),
];

fn days_between(call: &Call) -> Result<Datum> {
    let (a, b) = (call.date(0)?, call.date(1)?);
    if !a.is_finite() || !b.is_finite() {
        bail!(DatetimeFieldOverflow, "cannot subtract infinite dates");
    }
    ok(a.0 - b.0)
}

fn time_between(call: &Call) -> Result<Datum> {
    ok(call.timestamp(0)?.since(call.timestamp(1)?)?)
}

/// Moves a timestamp by a multiple of an interval's span, so that a view can solve
/// `now() - at > ttl` for `now()`. It fails only where that subtraction would.
fn add_span(call: &Call) -> Result<Datum> {
    let start = call.timestamp(0)?;
    start.since(start)?;
    let micros = call.interval(1)?.span() * i128::from(call.integer(2)?);
    let beyond = if micros < 0 { Timestamp::NEG_INFINITY } else { Timestamp::INFINITY };
    Ok(like(call.arg(0), start.add_micros(micros).unwrap_or(beyond)))
}

fn combine(date: Date, time: Time) -> Result<Datum> {
    date.to_timestamp()?.add_micros(time.0.into()).map(Datum::Timestamp)
}

fn plus_interval(call: &Call) -> Result<Datum> {
    shift(call, 0, call.interval(1)?)
}

fn interval_plus(call: &Call) -> Result<Datum> {
    shift(call, 1, call.interval(0)?)
}

fn minus_interval(call: &Call) -> Result<Datum> {
    shift(call, 0, call.interval(1)?.neg()?)
}

/// Moves the date, time or timestamp that is argument `index`.
pub(super) fn shift(call: &Call, index: usize, interval: Interval) -> Result<Datum> {
    let start = match call.arg(index) {
        Datum::Time(time) => return ok(time.add_micros(interval.micros)),
        Datum::Date(date) => date.to_timestamp()?,
        _ => call.timestamp(index)?,
    };
    Ok(like(call.arg(index), start.add_interval_in(interval, zone_of(call, index))?))
}

fn at_time_zone(call: &Call) -> Result<Datum> {
    let zone = TimeZone::lookup(call.text(0)?)?;
    match call.arg(1) {
        Datum::Timestamptz(instant) => zone.to_local(*instant).map(Datum::Timestamp),
        _ => zone.to_utc(call.timestamp(1)?).map(Datum::Timestamptz),
    }
}

/// The seconds east of UTC that the interval of `AT TIME ZONE` stands for.
pub(super) fn offset_seconds(call: &Call) -> Result<i64> {
    let offset = call.interval(0)?;
    if offset.months != 0 || offset.days != 0 {
        let text = call.arg(0).to_text(call.zone());
        bail!(
            InvalidParameterValue,
            "interval time zone \"{text}\" must not include months or days"
        );
    }
    Ok(offset.micros / MICROS_PER_SECOND)
}

fn at_offset(call: &Call) -> Result<Datum> {
    let east = i128::from(offset_seconds(call)? * MICROS_PER_SECOND);
    match call.arg(1) {
        Datum::Timestamptz(instant) => instant.add_micros(east).map(Datum::Timestamp),
        _ => call.timestamp(1)?.add_micros(-east).map(Datum::Timestamptz),
    }
}

//! What lies between two times: `age`, `OVERLAPS` and `generate_series`; and tidying intervals.

use std::iter;

use super::clock::local_now;
use super::operators::shift;
use super::{like, zone_of};
use crate::expr::prelude::*;
use crate::types::datetime::calendar::days_in_month;
use crate::types::datetime::{MICROS_PER_DAY, out_of_range};
use crate::types::{Interval, Timestamp};

pub(in crate::expr::functions) static FUNCTIONS: &[Function] = &[
    scalar("age", &[TIMESTAMP, TIMESTAMP], INTERVAL, age),
    scalar("age", &[TIMESTAMPTZ, TIMESTAMPTZ], INTERVAL, age).zoned(),
    scalar("age", &[TIMESTAMP], INTERVAL, age_today).clock(),
    scalar("age", &[TIMESTAMPTZ], INTERVAL, age_today).clock(),
    scalar("justify_days", &[INTERVAL], INTERVAL, |call| ok(call.interval(0)?.justify_days()?)),
    scalar("justify_hours", &[INTERVAL], INTERVAL, |call| ok(call.interval(0)?.justify_hours()?)),
    scalar("justify_interval", &[INTERVAL], INTERVAL, |call| ok(call.interval(0)?.justify()?)),
    overlaps_of(&[TIME, TIME, TIME, TIME]),
    overlaps_of(&[TIME, TIME, TIME, INTERVAL]),
    overlaps_of(&[TIME, INTERVAL, TIME, TIME]),
    overlaps_of(&[TIME, INTERVAL, TIME, INTERVAL]),
    overlaps_of(&[TIMETZ, TIMETZ, TIMETZ, TIMETZ]),
    overlaps_of(&[TIMESTAMP, TIMESTAMP, TIMESTAMP, TIMESTAMP]),
    overlaps_of(&[TIMESTAMP, TIMESTAMP, TIMESTAMP, INTERVAL]),
    overlaps_of(&[TIMESTAMP, INTERVAL, TIMESTAMP, TIMESTAMP]),
    overlaps_of(&[TIMESTAMP, INTERVAL, TIMESTAMP, INTERVAL]),
    overlaps_of(&[TIMESTAMPTZ, TIMESTAMPTZ, TIMESTAMPTZ, TIMESTAMPTZ]),
    overlaps_of(&[TIMESTAMPTZ, TIMESTAMPTZ, TIMESTAMPTZ, INTERVAL]).zoned(),
    overlaps_of(&[TIMESTAMPTZ, INTERVAL, TIMESTAMPTZ, TIMESTAMPTZ]).zoned(),
    overlaps_of(&[TIMESTAMPTZ, INTERVAL, TIMESTAMPTZ, INTERVAL]).zoned(),
    set("generate_series", &[TIMESTAMP, TIMESTAMP, INTERVAL], &[TIMESTAMP], series),
    set("generate_series", &[TIMESTAMPTZ, TIMESTAMPTZ, INTERVAL], &[TIMESTAMPTZ], series).zoned(),
];

fn wall_clock(call: &Call, index: usize) -> Result<Timestamp> {
    zone_of(call, index).to_local(call.timestamp(index)?)
}

fn age(call: &Call) -> Result<Datum> {
    ok(calendar_difference(wall_clock(call, 0)?, wall_clock(call, 1)?)?)
}

fn age_today(call: &Call) -> Result<Datum> {
    ok(calendar_difference(local_now(call)?.date().to_timestamp()?, wall_clock(call, 0)?)?)
}

/// Subtracts field by field. A borrowed month is as long as the earlier timestamp's month.
fn calendar_difference(end: Timestamp, start: Timestamp) -> Result<Interval> {
    if !end.is_finite() || !start.is_finite() {
        return Err(out_of_range("timestamp"));
    }
    if end < start {
        return calendar_difference(start, end)?.neg();
    }
    let ((end_year, end_month, end_day), (year, month, day)) =
        (end.date().ymd(), start.date().ymd());
    let micros = end.time().0 - start.time().0;
    let days = end_day - day - i64::from(micros < 0);
    let months = (end_year - year) * 12 + end_month - month - i64::from(days < 0);
    let days = if days < 0 { days + days_in_month(year, month) } else { days };
    Interval::new(months.into(), days.into(), micros.rem_euclid(MICROS_PER_DAY).into())
}

const fn overlaps_of(params: &'static [Param]) -> Function {
    scalar("overlaps", params, BOOL, overlaps).takes_nulls()
}

/// A period holds its start but not its end. One with a single known bound may still be seen to
/// overlap, but never not to.
fn overlaps(call: &Call) -> Result<Datum> {
    let (mut first, mut second) = (period(call, 0)?, period(call, 2)?);
    if first.0.compare(&second.0).is_gt() {
        std::mem::swap(&mut first, &mut second);
    }
    let are_ends_known = !first.1.is_null() && !second.1.is_null();
    Ok(if second.0.is_null() {
        Datum::Null
    } else if first.0 == second.0 {
        are_ends_known.then_some(true).into()
    } else if !first.1.is_null() && second.0.compare(&first.1).is_lt() {
        true.into()
    } else {
        are_ends_known.then_some(false).into()
    })
}

/// The two bounds in order, NULL last.
fn period(call: &Call, index: usize) -> Result<(Datum, Datum)> {
    let start = call.arg(index).clone();
    let end = match call.arg(index + 1) {
        Datum::Interval(_) if start.is_null() => Datum::Null,
        Datum::Interval(length) => shift(call, index, *length)?,
        end => end.clone(),
    };
    Ok(if start.compare(&end).is_gt() { (end, start) } else { (start, end) })
}

fn series(call: &Call) -> Result<Rows> {
    let (start, stop, step) = (call.timestamp(0)?, call.timestamp(1)?, call.interval(2)?);
    let beyond = step.span().cmp(&0);
    if beyond.is_eq() {
        bail!(InvalidParameterValue, "step size cannot equal zero");
    }
    let (model, zone) = (call.arg(0).clone(), zone_of(call, 0).clone());
    let next =
        move |last: &Result<Timestamp>| Some(last.as_ref().ok()?.add_interval_in(step, &zone));
    let values = iter::successors(Some(Ok(start)), next)
        .take_while(move |value| !matches!(value, Ok(value) if value.cmp(&stop) == beyond));
    Ok(Box::new(values.map(move |value| Ok(vec![like(&model, value?)]))))
}

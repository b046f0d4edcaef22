//! Arithmetic on `time with time zone`, and its `AT TIME ZONE`.

use super::operators::offset_seconds;
use crate::expr::Expr;
use crate::expr::cast::present;
use crate::expr::prelude::*;
use crate::types::datetime::MICROS_PER_DAY;
use crate::types::{Date, TimeZone, Timetz};

pub(in crate::expr::functions) static FUNCTIONS: &[Function] = &[
    scalar("+", &[TIMETZ, INTERVAL], TIMETZ, |call| {
        shifted(call.timetz(0)?, call.interval(1)?.micros)
    })
    .infallible(),
    scalar("+", &[INTERVAL, TIMETZ], TIMETZ, |call| {
        shifted(call.timetz(1)?, call.interval(0)?.micros)
    })
    .infallible(),
    scalar("-", &[TIMETZ, INTERVAL], TIMETZ, |call| {
        shifted(call.timetz(0)?, -(call.interval(1)?.micros % MICROS_PER_DAY))
    })
    .infallible(),
    scalar("+", &[DATE, TIMETZ], TIMESTAMPTZ, |call| combine(call.date(0)?, call.timetz(1)?)),
    scalar("+", &[TIMETZ, DATE], TIMESTAMPTZ, |call| combine(call.date(1)?, call.timetz(0)?)),
    scalar("timezone", &[TEXT, TIMETZ], TIMETZ, |call| {
        let offset = TimeZone::lookup(call.text(0)?)?.offset_at(present(call.env));
        ok(call.timetz(1)?.with_offset(offset))
    })
    .stable_unless(names_fixed_zone),
    scalar("timezone", &[INTERVAL, TIMETZ], TIMETZ, |call| {
        let Ok(offset) = offset_seconds(call)?.try_into() else {
            bail!(InvalidTimeZoneDisplacementValue, "time zone displacement out of range");
        };
        ok(call.timetz(1)?.with_offset(offset))
    }),
];

fn shifted(start: Timetz, micros: i64) -> Result<Datum> {
    ok(Timetz { time: start.time.add_micros(micros), ..start })
}

fn combine(date: Date, time: Timetz) -> Result<Datum> {
    date.to_timestamp()?.add_micros(time.utc_micros().into()).map(Datum::Timestamptz)
}

/// Any other zone's offset depends on the day on which the call runs.
fn names_fixed_zone(args: &[Expr]) -> bool {
    let name = args[0].as_literal().and_then(Datum::as_str);
    name.is_some_and(|name| TimeZone::lookup(name).is_ok_and(|zone| zone.is_fixed()))
}

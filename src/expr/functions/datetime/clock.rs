//! The current time. `now` and the SQL keywords all give the start of the transaction.

use crate::expr::functions::format::format_timestamp;
use crate::expr::prelude::*;
use crate::types::{Timestamp, Timetz, Typmod};

pub(in crate::expr::functions) static FUNCTIONS: &[Function] = &[
    scalar("now", &[], TIMESTAMPTZ, now).clock(),
    scalar("transaction_timestamp", &[], TIMESTAMPTZ, now).clock(),
    scalar("current_timestamp", &[INT4], TIMESTAMPTZ, |call| rounded(call, now(call)?))
        .optional(1)
        .typmod_from(TypmodSource::Precision)
        .clock(),
    scalar("current_date", &[], DATE, |call| ok(local_now(call)?.date())).clock(),
    scalar("current_time", &[INT4], TIMETZ, |call| {
        rounded(call, Timetz::at(call.session()?.transaction_time(), call.zone())?.into())
    })
    .optional(1)
    .typmod_from(TypmodSource::Precision)
    .clock(),
    scalar("localtime", &[INT4], TIME, |call| rounded(call, local_now(call)?.time().into()))
        .optional(1)
        .typmod_from(TypmodSource::Precision)
        .clock(),
    scalar("localtimestamp", &[INT4], TIMESTAMP, |call| {
        rounded(call, Datum::Timestamp(local_now(call)?))
    })
    .optional(1)
    .typmod_from(TypmodSource::Precision)
    .clock(),
    scalar("statement_timestamp", &[], TIMESTAMPTZ, |call| {
        Ok(Datum::Timestamptz(call.session()?.statement_time()))
    })
    .clock(),
    // In a view's plan, it is any time at which its arguments have their present values.
    scalar("freshet_instant", &[ANY], TIMESTAMPTZ, now).variadic().takes_nulls().clock(),
    scalar("clock_timestamp", &[], TIMESTAMPTZ, |_| Ok(Datum::Timestamptz(Timestamp::now())))
        .volatile(),
    scalar("timeofday", &[], TEXT, |call| {
        format_timestamp(Timestamp::now(), Some(call.zone()), "Dy Mon DD HH24:MI:SS.US YYYY TZ")
    })
    .volatile(),
];

fn now(call: &Call) -> Result<Datum> {
    Ok(Datum::Timestamptz(call.session()?.transaction_time()))
}

pub(super) fn local_now(call: &Call) -> Result<Timestamp> {
    call.zone().to_local(call.session()?.transaction_time())
}

/// Keeps as many digits of the seconds as the optional argument asks for.
fn rounded(call: &Call, value: Datum) -> Result<Datum> {
    let digits = call.optional(0, Call::integer)?;
    Typmod::new(DataType::Timestamp, digits.as_slice())?.apply(value, true)
}

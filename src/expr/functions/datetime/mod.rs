//! Functions and operators on dates, times and intervals.
//!
//! A `timestamp` behaves as a `timestamptz` in UTC, so one body serves both types:
//! [`zone_of`] gives the zone in which to read an argument, and [`like`] the type of the result.

pub(super) mod clock;
pub(super) mod construct;
pub(super) mod extract;
pub(super) mod operators;
pub(super) mod period;
pub(super) mod timetz;
pub(super) mod truncate;

use std::borrow::Cow;

use crate::error::Error;
use crate::expr::Expr;
use crate::expr::prelude::*;
use crate::types::{TimeZone, Timestamp};

fn zone_of<'a>(call: &Call<'a>, index: usize) -> &'a TimeZone {
    static UTC: TimeZone = TimeZone::utc();
    if matches!(call.arg(index), Datum::Timestamptz(_)) { call.zone() } else { &UTC }
}

/// `timestamp`, with a time zone if `model` has one.
fn like(model: &Datum, timestamp: Timestamp) -> Datum {
    match model {
        Datum::Timestamptz(_) => Datum::Timestamptz(timestamp),
        _ => Datum::Timestamp(timestamp),
    }
}

/// The first argument of `extract` or `date_trunc`.
fn unit_name<'a>(call: &Call<'a>) -> Result<Cow<'a, str>> {
    let name = call.text(0)?;
    let is_lower = !name.bytes().any(|byte| byte.is_ascii_uppercase());
    Ok(if is_lower { name.into() } else { name.to_ascii_lowercase().into() })
}

/// That argument while a call is planned, if it is a literal.
fn literal_unit_name(args: &[Expr]) -> Option<String> {
    Some(args[0].as_literal()?.as_str()?.to_ascii_lowercase())
}

fn unknown_unit(name: &str, ty: DataType) -> Error {
    sql_error!(InvalidParameterValue, "unit \"{name}\" not recognized for type {ty}")
}

fn unsupported_unit(name: &str, ty: DataType) -> Error {
    sql_error!(FeatureNotSupported, "unit \"{name}\" not supported for type {ty}")
}

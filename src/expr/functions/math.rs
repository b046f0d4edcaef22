//! Rounding, powers and logarithms of `double precision` values.

use crate::expr::cast::{check_float, fit_integer};
use crate::expr::prelude::*;

pub(super) static FUNCTIONS: &[Function] = &[
    unary("round", |call| ok(call.float8(0)?.round_ties_even())).infallible(),
    unary("trunc", |call| ok(call.float8(0)?.trunc())).infallible(),
    unary("floor", |call| ok(call.float8(0)?.floor())).infallible(),
    unary("ceil", |call| ok(call.float8(0)?.ceil())).infallible(),
    unary("ceiling", |call| ok(call.float8(0)?.ceil())).infallible(),
    unary("sign", sign).infallible(),
    unary("sqrt", sqrt).partial(),
    unary("|/", sqrt).partial(),
    unary("cbrt", |call| ok(call.float8(0)?.cbrt())).infallible(),
    unary("||/", |call| ok(call.float8(0)?.cbrt())).infallible(),
    unary("exp", exp),
    unary("ln", |call| logarithm(call, f64::ln)).partial(),
    unary("log", |call| logarithm(call, f64::log10)).partial(),
    unary("log10", |call| logarithm(call, f64::log10)).partial(),
    scalar("^", &[FLOAT8, FLOAT8], FLOAT8, power).partial(),
    scalar("pow", &[FLOAT8, FLOAT8], FLOAT8, power).partial(),
    scalar("power", &[FLOAT8, FLOAT8], FLOAT8, power).partial(),
    scalar("width_bucket", &[FLOAT8, FLOAT8, FLOAT8, INT4], INT4, width_bucket).partial(),
];

pub(super) const fn unary(name: &'static str, body: ScalarBody) -> Function {
    scalar(name, &[FLOAT8], FLOAT8, body)
}

fn sign(call: &Call) -> Result<Datum> {
    let value = call.float8(0)?;
    ok(if value == 0.0 || value.is_nan() { 0.0 } else { value.signum() })
}

fn sqrt(call: &Call) -> Result<Datum> {
    let value = call.float8(0)?;
    if value < 0.0 {
        bail!(InvalidArgumentForPowerFunction, "cannot take square root of a negative number");
    }
    ok(value.sqrt())
}

fn exp(call: &Call) -> Result<Datum> {
    let value = call.float8(0)?;
    ok(check_float(value.exp(), value.is_infinite(), value.is_infinite())?)
}

fn logarithm(call: &Call, log: fn(f64) -> f64) -> Result<Datum> {
    match call.float8(0)? {
        0.0 => bail!(InvalidArgumentForLogarithm, "cannot take logarithm of zero"),
        ..0.0 => bail!(InvalidArgumentForLogarithm, "cannot take logarithm of a negative number"),
        value => ok(log(value)),
    }
}

fn power(call: &Call) -> Result<Datum> {
    let (base, exponent) = (call.float8(0)?, call.float8(1)?);
    if base == 0.0 && exponent < 0.0 {
        bail!(InvalidArgumentForPowerFunction, "zero raised to a negative power is undefined");
    }
    if base < 0.0 && exponent.is_finite() && exponent.fract() != 0.0 {
        bail!(
            InvalidArgumentForPowerFunction,
            "a negative number raised to a non-integer power yields a complex result"
        );
    }
    let is_limit = base.is_infinite() || exponent.is_infinite();
    ok(check_float(base.powf(exponent), is_limit, is_limit || base == 0.0)?)
}

fn check_buckets(count: i32, [value, low, high]: [&Datum; 3]) -> Result<()> {
    let as_float = |datum: &Datum| match datum {
        Datum::Numeric(number) if !number.is_finite() => number.to_f64(),
        other => other.as_f64().unwrap_or_default(),
    };
    let problem = if count <= 0 {
        "count must be greater than zero"
    } else if [value, low, high].into_iter().any(|datum| as_float(datum).is_nan()) {
        "operand, lower bound, and upper bound cannot be NaN"
    } else if as_float(low).is_infinite() || as_float(high).is_infinite() {
        "lower and upper bounds must be finite"
    } else if low.compare(high).is_eq() {
        "lower bound cannot equal upper bound"
    } else {
        return Ok(());
    };
    bail!(InvalidArgumentForWidthBucketFunction, "{problem}")
}

/// The bucket of `(value, low, high, count)`. `place` counts the whole buckets before a value that
/// lies within the bounds, which may be in either order.
pub(super) fn bucket(call: &Call, place: impl Fn(i32) -> Result<i64>) -> Result<Datum> {
    let (value, low, high, count) = (call.arg(0), call.arg(1), call.arg(2), call.int4(3)?);
    check_buckets(count, [value, low, high])?;
    let backward = low.compare(high);
    let bucket = if value.compare(low) == backward {
        0
    } else if value.compare(high) != backward {
        i64::from(count) + 1
    } else {
        place(count)?.saturating_add(1)
    };
    fit_integer(bucket, DataType::Int4)
}

fn width_bucket(call: &Call) -> Result<Datum> {
    let (value, low, high) = (call.float8(0)?, call.float8(1)?, call.float8(2)?);
    bucket(call, |count| Ok((f64::from(count) * (value - low) / (high - low)) as i64))
}

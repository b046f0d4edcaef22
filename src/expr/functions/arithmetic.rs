//! Arithmetic on integers and floats.
//!
//! Each operation is written once, for `i64` or for `f64`, and its result is then fitted to the
//! declared type. That loses nothing: a double has more than twice the digits of a `real`, so
//! rounding twice gives what rounding once would.

use num_integer::Integer;

use crate::error::Error;
use crate::expr::cast::{check_float, fit_integer, narrow_float, out_of_range};
use crate::expr::prelude::*;
use crate::types::DataType::{Int2, Int4, Int8};

/// Defines an operator for each pair of integer types. Its result has the wider type.
macro_rules! integer_operators {
    ($($name:literal $(.$mark:ident())? => $operation:expr,)+) => {&[$(
        scalar($name, &[INT2, INT2], INT2, |call| integers(call, Int2, $operation))$(.$mark())?,
        scalar($name, &[INT2, INT4], INT4, |call| integers(call, Int4, $operation))$(.$mark())?,
        scalar($name, &[INT4, INT2], INT4, |call| integers(call, Int4, $operation))$(.$mark())?,
        scalar($name, &[INT4, INT4], INT4, |call| integers(call, Int4, $operation))$(.$mark())?,
        scalar($name, &[INT2, INT8], INT8, |call| integers(call, Int8, $operation))$(.$mark())?,
        scalar($name, &[INT4, INT8], INT8, |call| integers(call, Int8, $operation))$(.$mark())?,
        scalar($name, &[INT8, INT2], INT8, |call| integers(call, Int8, $operation))$(.$mark())?,
        scalar($name, &[INT8, INT4], INT8, |call| integers(call, Int8, $operation))$(.$mark())?,
        scalar($name, &[INT8, INT8], INT8, |call| integers(call, Int8, $operation))$(.$mark())?,
    )+]};
}

macro_rules! float_operators {
    ($($name:literal $(.$mark:ident())? => $operation:expr,)+) => {&[$(
        scalar($name, &[FLOAT4, FLOAT4], FLOAT4, |call| {
            narrow_float($operation(call.float4(0)?.into(), call.float4(1)?.into())?)
        })$(.$mark())?,
        scalar($name, &[FLOAT4, FLOAT8], FLOAT8, |call| {
            ok($operation(call.float4(0)?.into(), call.float8(1)?)?)
        })$(.$mark())?,
        scalar($name, &[FLOAT8, FLOAT4], FLOAT8, |call| {
            ok($operation(call.float8(0)?, call.float4(1)?.into())?)
        })$(.$mark())?,
        scalar($name, &[FLOAT8, FLOAT8], FLOAT8, |call| {
            ok($operation(call.float8(0)?, call.float8(1)?)?)
        })$(.$mark())?,
    )+]};
}

pub(super) static INTEGER_OPERATORS: &[Function] = integer_operators! {
    "+" => |a, b| Ok(a.checked_add(b)),
    "-" => |a, b| Ok(a.checked_sub(b)),
    "*" => |a, b| Ok(a.checked_mul(b)),
    "/".divides() => |a, b| Ok(a.checked_div(divisor(b)?)),
};

pub(super) static FLOAT_OPERATORS: &[Function] = float_operators! {
    "+" => add_floats,
    "-" => subtract_floats,
    "*" => multiply_floats,
    "/".divides() => divide_floats,
};

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("%", &[INT2, INT2], INT2, remainder).divides(),
    scalar("%", &[INT4, INT4], INT4, remainder).divides(),
    scalar("%", &[INT8, INT8], INT8, remainder).divides(),
    scalar("mod", &[INT2, INT2], INT2, remainder).divides(),
    scalar("mod", &[INT4, INT4], INT4, remainder).divides(),
    scalar("mod", &[INT8, INT8], INT8, remainder).divides(),
    scalar("gcd", &[INT4, INT4], INT4, gcd),
    scalar("gcd", &[INT8, INT8], INT8, gcd),
    scalar("lcm", &[INT4, INT4], INT4, lcm),
    scalar("lcm", &[INT8, INT8], INT8, lcm),
    scalar("+", &[INT2], INT2, identity).infallible(),
    scalar("+", &[INT4], INT4, identity).infallible(),
    scalar("+", &[INT8], INT8, identity).infallible(),
    scalar("+", &[FLOAT4], FLOAT4, identity).infallible(),
    scalar("+", &[FLOAT8], FLOAT8, identity).infallible(),
    scalar("+", &[NUMERIC], NUMERIC, identity).infallible(),
    scalar("-", &[INT2], INT2, |call| integer(call, i64::checked_neg)),
    scalar("-", &[INT4], INT4, |call| integer(call, i64::checked_neg)),
    scalar("-", &[INT8], INT8, |call| integer(call, i64::checked_neg)),
    scalar("-", &[FLOAT4], FLOAT4, |call| ok(-call.float4(0)?)).infallible(),
    scalar("-", &[FLOAT8], FLOAT8, |call| ok(-call.float8(0)?)).infallible(),
    scalar("abs", &[INT2], INT2, abs),
    scalar("abs", &[INT4], INT4, abs),
    scalar("abs", &[INT8], INT8, abs),
    scalar("abs", &[FLOAT4], FLOAT4, abs).infallible(),
    scalar("abs", &[FLOAT8], FLOAT8, abs).infallible(),
    scalar("abs", &[NUMERIC], NUMERIC, abs).infallible(),
    scalar("@", &[INT2], INT2, abs),
    scalar("@", &[INT4], INT4, abs),
    scalar("@", &[INT8], INT8, abs),
    scalar("@", &[FLOAT4], FLOAT4, abs).infallible(),
    scalar("@", &[FLOAT8], FLOAT8, abs).infallible(),
    scalar("@", &[NUMERIC], NUMERIC, abs).infallible(),
];

/// `operation` gives `None` on overflow.
#[inline]
fn integers(
    call: &Call,
    ty: DataType,
    operation: impl Fn(i64, i64) -> Result<Option<i64>>,
) -> Result<Datum> {
    let result = operation(call.integer(0)?, call.integer(1)?)?;
    fit_integer(result.ok_or_else(|| out_of_range(ty))?, ty)
}

fn integer(call: &Call, operation: impl Fn(i64) -> Option<i64>) -> Result<Datum> {
    let ty = call.arg_type(0);
    fit_integer(operation(call.integer(0)?).ok_or_else(|| out_of_range(ty))?, ty)
}

fn division_by_zero() -> Error {
    sql_error!(DivisionByZero, "division by zero")
}

fn divisor(value: i64) -> Result<i64> {
    if value == 0 { Err(division_by_zero()) } else { Ok(value) }
}

fn identity(call: &Call) -> Result<Datum> {
    Ok(call.arg(0).clone())
}

fn abs(call: &Call) -> Result<Datum> {
    match call.arg(0) {
        Datum::Float4(value) => ok(value.abs()),
        Datum::Float8(value) => ok(value.abs()),
        Datum::Numeric(value) => ok(value.abs()),
        _ => integer(call, i64::checked_abs),
    }
}

fn remainder(call: &Call) -> Result<Datum> {
    integers(call, call.arg_type(0), |a, b| Ok(Some(a.wrapping_rem(divisor(b)?))))
}

fn gcd(call: &Call) -> Result<Datum> {
    integers(call, call.arg_type(0), |a, b| Ok(i128::from(a).gcd(&b.into()).try_into().ok()))
}

fn lcm(call: &Call) -> Result<Datum> {
    integers(call, call.arg_type(0), |a, b| Ok(i128::from(a).lcm(&b.into()).try_into().ok()))
}

fn add_floats(a: f64, b: f64) -> Result<f64> {
    check_float(a + b, a.is_infinite() || b.is_infinite(), true)
}

fn subtract_floats(a: f64, b: f64) -> Result<f64> {
    add_floats(a, -b)
}

pub(super) fn multiply_floats(a: f64, b: f64) -> Result<f64> {
    check_float(a * b, a.is_infinite() || b.is_infinite(), a == 0.0 || b == 0.0)
}

pub(super) fn divide_floats(a: f64, b: f64) -> Result<f64> {
    if b == 0.0 && !a.is_nan() {
        return Err(division_by_zero());
    }
    check_float(a / b, a.is_infinite(), a == 0.0 || b.is_infinite())
}

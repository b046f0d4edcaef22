//! Operators and functions of `numeric`. The arithmetic itself is [`Numeric`]'s.

use num_bigint::BigInt;
use num_integer::Integer;

use super::math::bucket;
use crate::expr::prelude::*;
use crate::types::Numeric;
use crate::types::ShortOperator::{Add, Multiply, Subtract};

/// The factorial of anything greater has too many digits.
const MAX_FACTORIAL: i64 = 32_177;

pub(super) static FUNCTIONS: &[Function] = &[
    binary("+", |call| ok(call.numeric(0)?.add(call.numeric(1)?)?)).with_short_form(Add),
    binary("-", |call| ok(call.numeric(0)?.sub(call.numeric(1)?)?)).with_short_form(Subtract),
    binary("*", |call| ok(call.numeric(0)?.mul(call.numeric(1)?)?)).with_short_form(Multiply),
    binary("/", |call| ok(call.numeric(0)?.div(call.numeric(1)?)?)).divides(),
    binary("%", |call| ok(call.numeric(0)?.rem(call.numeric(1)?)?)).divides(),
    binary("mod", |call| ok(call.numeric(0)?.rem(call.numeric(1)?)?)).divides(),
    binary("div", |call| ok(call.numeric(0)?.div_trunc(call.numeric(1)?)?)).divides(),
    binary("^", power).partial(),
    binary("pow", power).partial(),
    binary("power", power).partial(),
    binary("log", |call| ok(call.numeric(1)?.log(call.numeric(0)?)?)).partial(),
    binary("gcd", |call| ok(gcd(call.numeric(0)?, call.numeric(1)?))),
    binary("lcm", lcm),
    unary("-", |call| ok(call.numeric(0)?.neg())).infallible(),
    unary("sign", sign).infallible(),
    unary("floor", |call| ok(call.numeric(0)?.floor())).infallible(),
    unary("ceil", |call| ok(call.numeric(0)?.ceil())).infallible(),
    unary("ceiling", |call| ok(call.numeric(0)?.ceil())).infallible(),
    unary("round", |call| ok(call.numeric(0)?.round(0))).infallible(),
    unary("trunc", |call| ok(call.numeric(0)?.trunc(0))).infallible(),
    scalar("round", &[NUMERIC, INT4], NUMERIC, |call| ok(call.numeric(0)?.round(call.int4(1)?))),
    scalar("trunc", &[NUMERIC, INT4], NUMERIC, |call| ok(call.numeric(0)?.trunc(call.int4(1)?))),
    unary("sqrt", |call| ok(call.numeric(0)?.sqrt()?)).partial(),
    unary("exp", |call| ok(call.numeric(0)?.exp()?)),
    unary("ln", |call| ok(call.numeric(0)?.ln()?)).partial(),
    unary("log", log10).partial(),
    unary("log10", log10).partial(),
    unary("trim_scale", |call| ok(call.numeric(0)?.trim_scale())).infallible(),
    scalar("scale", &[NUMERIC], INT4, |call| scale(call.numeric(0)?)),
    scalar("min_scale", &[NUMERIC], INT4, |call| scale(&call.numeric(0)?.trim_scale())),
    scalar("factorial", &[INT8], NUMERIC, factorial).partial(),
    scalar("width_bucket", &[NUMERIC, NUMERIC, NUMERIC, INT4], INT4, width_bucket).partial(),
];

const fn unary(name: &'static str, body: ScalarBody) -> Function {
    scalar(name, &[NUMERIC], NUMERIC, body)
}

const fn binary(name: &'static str, body: ScalarBody) -> Function {
    scalar(name, &[NUMERIC, NUMERIC], NUMERIC, body)
}

fn power(call: &Call) -> Result<Datum> {
    ok(call.numeric(0)?.pow(call.numeric(1)?)?)
}

fn log10(call: &Call) -> Result<Datum> {
    ok(call.numeric(0)?.log(&Numeric::new(10, 0))?)
}

fn sign(call: &Call) -> Result<Datum> {
    let number = call.numeric(0)?;
    ok(if number.is_nan() { Numeric::NAN } else { Numeric::new(number.signum().into(), 0) })
}

fn scale(number: &Numeric) -> Result<Datum> {
    ok(number.is_finite().then(|| number.scale().cast_signed()))
}

fn gcd(a: &Numeric, b: &Numeric) -> Numeric {
    let (Some(a), Some(b)) = (a.to_big(), b.to_big()) else { return Numeric::NAN };
    let scale = a.1.max(b.1);
    let align = |(digits, own): (BigInt, u32)| digits * BigInt::from(10).pow(scale - own);
    Numeric::from_big(align(a).gcd(&align(b)), scale)
}

fn lcm(call: &Call) -> Result<Datum> {
    let (a, b) = (call.numeric(0)?, call.numeric(1)?);
    let divisor = gcd(a, b);
    if divisor.is_zero() {
        return ok(divisor);
    }
    ok(a.div_trunc(&divisor)?.mul(b)?.abs().round(divisor.scale().cast_signed()))
}

fn factorial(call: &Call) -> Result<Datum> {
    match call.int8(0)? {
        ..0 => bail!(NumericValueOutOfRange, "factorial of a negative number is undefined"),
        last @ 0..=MAX_FACTORIAL => ok(Numeric::from_big((2..=last).product(), 0)),
        _ => bail!(NumericValueOutOfRange, "value overflows numeric format"),
    }
}

fn width_bucket(call: &Call) -> Result<Datum> {
    let (value, low, high) = (call.numeric(0)?, call.numeric(1)?, call.numeric(2)?);
    bucket(call, |count| {
        let scaled = value.sub(low)?.mul(&Numeric::new(count.into(), 0))?;
        scaled.div_trunc(&high.sub(low)?)?.to_integer(DataType::Int4)
    })
}

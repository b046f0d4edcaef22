//! Trigonometric and hyperbolic functions. Those in degrees are exact at the well-known angles.

use std::f64::consts::{LN_2, PI};

use super::arithmetic::{divide_floats, multiply_floats};
use super::math::unary;
use crate::expr::prelude::*;

const RADIANS_PER_DEGREE: f64 = PI / 180.0;
/// Beyond this, adding 1 to a square changes nothing.
const HUGE: f64 = (1 << 28) as f64;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("pi", &[], FLOAT8, |_| ok(PI)).infallible(),
    unary("degrees", |call| ok(divide_floats(call.float8(0)?, RADIANS_PER_DEGREE)?)),
    unary("radians", |call| ok(multiply_floats(call.float8(0)?, RADIANS_PER_DEGREE)?)),
    unary("sin", |call| within(call, f64::MAX, f64::sin)),
    unary("cos", |call| within(call, f64::MAX, f64::cos)),
    unary("tan", |call| within(call, f64::MAX, f64::tan)),
    unary("cot", |call| within(call, f64::MAX, |angle| angle.tan().recip())),
    unary("asin", |call| within(call, 1.0, f64::asin)).partial(),
    unary("acos", |call| within(call, 1.0, f64::acos)).partial(),
    unary("atan", |call| ok(call.float8(0)?.atan())),
    scalar("atan2", &[FLOAT8, FLOAT8], FLOAT8, |call| ok(call.float8(0)?.atan2(call.float8(1)?))),
    unary("sind", |call| within(call, f64::MAX, sind)),
    unary("cosd", |call| within(call, f64::MAX, cosd)),
    unary("tand", |call| within(call, f64::MAX, |angle| slope(sind(angle), cosd(angle)))),
    unary("cotd", |call| within(call, f64::MAX, |angle| slope(cosd(angle), sind(angle)))),
    unary("asind", |call| within(call, 1.0, asind)),
    unary("acosd", |call| within(call, 1.0, acosd)),
    unary("atand", |call| ok(arctangent_degrees(call.float8(0)?.atan()))),
    scalar("atan2d", &[FLOAT8, FLOAT8], FLOAT8, |call| {
        ok(arctangent_degrees(call.float8(0)?.atan2(call.float8(1)?)))
    }),
    unary("sinh", |call| ok(call.float8(0)?.sinh())),
    unary("cosh", |call| ok(call.float8(0)?.cosh())),
    unary("tanh", |call| ok(call.float8(0)?.tanh())),
    unary("asinh", |call| ok(asinh(call.float8(0)?))),
    unary("acosh", |call| {
        let value = call.float8(0)?;
        in_domain(value < 1.0, acosh(value))
    }),
    unary("atanh", |call| within(call, 1.0, |value| value.abs().atanh().copysign(value))),
];

fn within(call: &Call, limit: f64, function: impl Fn(f64) -> f64) -> Result<Datum> {
    let value = call.float8(0)?;
    in_domain(value.abs() > limit, function(value))
}

fn in_domain(is_outside: bool, result: f64) -> Result<Datum> {
    if is_outside {
        bail!(NumericValueOutOfRange, "input is out of range");
    }
    ok(result)
}

/// The sine of 0 to 30 degrees, scaled so that it ends at exactly one half.
fn low_sine(angle: f64) -> f64 {
    (angle * RADIANS_PER_DEGREE).sin() / (30.0 * RADIANS_PER_DEGREE).sin() / 2.0
}

/// The cosine of 0 to 60 degrees, scaled likewise.
fn low_cosine(angle: f64) -> f64 {
    let versine = |angle: f64| 1.0 - (angle * RADIANS_PER_DEGREE).cos();
    1.0 - versine(angle) / versine(60.0) / 2.0
}

/// The angle of 0 to 90 degrees with the same sine and cosine, but for whether each is negated.
fn first_quadrant(angle: f64) -> (f64, bool, bool) {
    let turn = (angle % 360.0).abs();
    let half = if turn > 180.0 { 360.0 - turn } else { turn };
    let quarter = if half > 90.0 { 180.0 - half } else { half };
    (quarter, (angle % 360.0 < 0.0) != (turn > 180.0), half > 90.0)
}

fn sind(angle: f64) -> f64 {
    let (angle, is_negated, _) = first_quadrant(angle);
    let sine = if angle <= 30.0 { low_sine(angle) } else { low_cosine(90.0 - angle) };
    if is_negated { -sine } else { sine }
}

fn cosd(angle: f64) -> f64 {
    let (angle, _, is_negated) = first_quadrant(angle);
    let cosine = if angle <= 60.0 { low_cosine(angle) } else { low_sine(90.0 - angle) };
    if is_negated { -cosine } else { cosine }
}

/// Adding zero turns a negative zero into a plain one.
fn slope(rise: f64, run: f64) -> f64 {
    rise / run + 0.0
}

fn asind(sine: f64) -> f64 {
    let size = sine.abs();
    let angle = if size <= 0.5 { low_arcsine(size) } else { 90.0 - low_arccosine(size) };
    angle.copysign(sine)
}

fn acosd(cosine: f64) -> f64 {
    if cosine > 0.5 { low_arccosine(cosine) } else { 90.0 - asind(cosine) }
}

fn low_arcsine(sine: f64) -> f64 {
    sine.asin() / 0.5f64.asin() * 30.0
}

fn low_arccosine(cosine: f64) -> f64 {
    cosine.acos() / 0.5f64.acos() * 60.0
}

fn arctangent_degrees(radians: f64) -> f64 {
    radians / 1f64.atan() * 45.0
}

/// The standard library's `asinh` and `acosh` overflow on the way, and lose the last digit.
fn asinh(value: f64) -> f64 {
    let (size, square) = (value.abs(), value * value);
    let result = match size {
        HUGE.. => size.ln() + LN_2,
        ..=2.0 => (size + square / (1.0 + (1.0 + square).sqrt())).ln_1p(),
        _ => (2.0 * size + (size + (square + 1.0).sqrt()).recip()).ln(),
    };
    result.copysign(value)
}

fn acosh(value: f64) -> f64 {
    let excess = value - 1.0;
    match value {
        HUGE.. => value.ln() + LN_2,
        ..=2.0 => (excess + (2.0 * excess + excess * excess).sqrt()).ln_1p(),
        _ => (2.0 * value - (value + (value * value - 1.0).sqrt()).recip()).ln(),
    }
}

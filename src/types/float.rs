//! Floats as text.

use std::fmt::LowerExp;
use std::str::FromStr;

use num_bigint::BigInt;
use num_traits::FromPrimitive;

use super::DataType;
use super::text::{invalid_syntax, trim_space};
use crate::error::{Result, bail};

pub trait Float: Copy + PartialEq + Into<f64> + FromStr + LowerExp + ryu::Float {
    const TYPE: DataType;
    /// The power of ten from which a value is written with an exponent.
    const EXPONENT_FROM: i32;
    /// From here on, the points halfway between floats are integers.
    const SPARSE_FROM: f64;

    fn neighbors(self) -> [f64; 2];
}

impl Float for f32 {
    const TYPE: DataType = DataType::Float4;
    const EXPONENT_FROM: i32 = 6;
    const SPARSE_FROM: f64 = (1u64 << f32::MANTISSA_DIGITS) as f64;

    fn neighbors(self) -> [f64; 2] {
        [self.next_down().into(), self.next_up().into()]
    }
}

impl Float for f64 {
    const TYPE: DataType = DataType::Float8;
    const EXPONENT_FROM: i32 = 15;
    const SPARSE_FROM: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

    fn neighbors(self) -> [f64; 2] {
        [self.next_down(), self.next_up()]
    }
}

pub fn parse<F: Float>(text: &str) -> Result<F> {
    let trimmed = trim_space(text);
    let value: F = trimmed.parse().map_err(|_| invalid_syntax(F::TYPE, text))?;
    let wide: f64 = value.into();
    let mut mantissa = trimmed.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if (wide == 0.0 || wide.is_infinite()) && mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
        bail!(NumericValueOutOfRange, "\"{trimmed}\" is out of range for type {}", F::TYPE);
    }
    Ok(value)
}

/// Writes the fewest digits that read back as `value`.
pub fn write<F: Float>(value: F, out: &mut Vec<u8>) {
    let wide: f64 = value.into();
    if wide.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    out.extend(wide.is_sign_negative().then_some(b'-'));
    if wide.is_infinite() || wide == 0.0 {
        return out.extend_from_slice(if wide == 0.0 { b"0" } else { b"Infinity" });
    }
    let (coefficient, power) = shortest(value);
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(coefficient).as_bytes();
    let exponent = digits.len() as i32 - 1 + power;
    let zeros = |count: i32| std::iter::repeat_n(b'0', count as usize);
    if !(-4..F::EXPONENT_FROM).contains(&exponent) {
        write_with_point(digits, 1, out);
        out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
        super::datetime::write_padded(exponent.into(), 2, out);
    } else if exponent < 0 {
        out.extend_from_slice(b"0.");
        out.extend(zeros(-exponent - 1));
        out.extend_from_slice(digits);
    } else {
        write_with_point(digits, exponent as usize + 1, out);
        out.extend(zeros(power.max(0)));
    }
}

fn write_with_point(digits: &[u8], point: usize, out: &mut Vec<u8>) {
    let (whole, fraction) = digits.split_at(point.min(digits.len()));
    out.extend_from_slice(whole);
    out.extend((!fraction.is_empty()).then_some(b'.'));
    out.extend_from_slice(fraction);
}

/// The magnitude as `coefficient * 10^power`.
///
/// PostgreSQL never prints a number that lies exactly halfway between two floats, although it
/// would read back correctly. So 1e23 comes out as 9.999999999999999e+22.
fn shortest<F: Float>(value: F) -> (u64, i32) {
    let decimal = decompose(ryu::Buffer::new().format_finite(value));
    if value.into().abs() < F::SPARSE_FROM || !is_halfway(value, decimal) {
        return decimal;
    }
    let longer = (1..17).map(|digits| format!("{value:.digits$e}"));
    let mut exact = longer.filter(|text| text.parse().ok() == Some(value)).map(|t| decompose(&t));
    exact.find(|decimal| !is_halfway(value, *decimal)).unwrap_or(decimal)
}

fn is_halfway<F: Float>(value: F, (coefficient, power): (u64, i32)) -> bool {
    let exact = |float: f64| BigInt::from_f64(float.abs()).unwrap_or_default();
    let doubled = BigInt::from(10).pow(power.max(0) as u32) * coefficient * 2;
    value.neighbors().into_iter().any(|neighbor| exact(neighbor) + exact(value.into()) == doubled)
}

/// Reads Rust's spelling of a finite float other than zero.
fn decompose(text: &str) -> (u64, i32) {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let fraction_digits = mantissa.find('.').map_or(0, |point| mantissa.len() - point - 1);
    let mut power = exponent.parse().unwrap_or(0) - fraction_digits as i32;
    let digits = mantissa.bytes().filter(u8::is_ascii_digit);
    let mut coefficient = digits.fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
    while coefficient >= 10 && coefficient.is_multiple_of(10) {
        coefficient /= 10;
        power += 1;
    }
    (coefficient, power)
}

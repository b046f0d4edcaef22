//! Numerics to and from text, integers, floats and the protocol's base-10000 form.

use std::fmt::{self, Write as _};

use num_bigint::BigInt;

use super::{MAX_INTEGER_DIGITS, MAX_SCALE, Numeric, Repr, big_power, overflow, shift_small};
use crate::error::{Result, bail, sql_error};
use crate::types::DataType;
use crate::types::text::{invalid_syntax, trim_space};

const SIGN_POSITIVE: u16 = 0x0000;
const SIGN_NEGATIVE: u16 = 0x4000;
const SIGN_NAN: u16 = 0xC000;
const SIGN_INFINITY: u16 = 0xD000;
const SIGN_NEG_INFINITY: u16 = 0xF000;

impl Numeric {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = || invalid_syntax(DataType::Numeric, text);
        let trimmed = trim_space(text);
        let is_negative = trimmed.starts_with('-');
        let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return match unsigned.to_ascii_lowercase().as_str() {
                "nan" if unsigned == trimmed => Ok(Self::NAN),
                "inf" | "infinity" => Ok(Self::infinity_of_sign(if is_negative { -1 } else { 1 })),
                _ => Err(invalid()),
            };
        }
        let exponent: i64 = match rest.strip_prefix(['e', 'E']) {
            Some(exponent) => exponent.parse().map_err(|_| invalid())?,
            None if rest.is_empty() => 0,
            None => return Err(invalid()),
        };
        let scale = (fraction.len() as i64).saturating_sub(exponent);
        Self::from_digits(is_negative, whole.bytes().chain(fraction.bytes()), scale)
    }

    /// From ASCII digits. A negative scale stands for zeros after them.
    fn from_digits(
        is_negative: bool,
        digits: impl Iterator<Item = u8> + Clone,
        scale: i64,
    ) -> Result<Self> {
        let digits = digits.map(|digit| digit - b'0').skip_while(|digit| *digit == 0);
        let count = digits.clone().count() as i64;
        let scale = if count == 0 { scale.max(0) } else { scale };
        if scale > i64::from(MAX_SCALE) || count.saturating_sub(scale) > MAX_INTEGER_DIGITS {
            return Err(overflow());
        }
        let (zeros, scale) = ((-scale).max(0) as u32, scale.max(0) as u32);
        if count <= 38 {
            let small = digits.clone().fold(0, |sum, digit| sum * 10 + i128::from(digit));
            if let Some(small) = shift_small(small, zeros) {
                return Ok(Self::new(if is_negative { -small } else { small }, scale));
            }
        }
        let sign = if is_negative { num_bigint::Sign::Minus } else { num_bigint::Sign::Plus };
        let big = BigInt::from_radix_be(sign, &digits.collect::<Vec<_>>(), 10).unwrap_or_default();
        Ok(Self::from_big(big * big_power(zeros), scale))
    }

    /// Calls `read` with the decimal digits of the coefficient's magnitude.
    pub fn with_digits<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        match &self.0 {
            Repr::Small(small, _) => match u64::try_from(small.unsigned_abs()) {
                Ok(narrow) => read(itoa::Buffer::new().format(narrow)),
                Err(_) => read(itoa::Buffer::new().format(small.unsigned_abs())),
            },
            Repr::Big(big, _) => read(&big.magnitude().to_string()),
            _ => read("0"),
        }
    }

    /// Keeps the 15 digits that a `double precision` is sure of.
    pub fn from_f64(value: f64) -> Self {
        Self::from_float(value, f64::DIGITS)
    }

    pub fn from_f32(value: f32) -> Self {
        Self::from_float(value.into(), f32::DIGITS)
    }

    fn from_float(value: f64, digits: u32) -> Self {
        let text = format!("{value:.*e}", digits as usize - 1);
        Self::parse(&text).map_or(Self::NAN, |exact| exact.trim_scale())
    }

    /// The nearest float, which is infinite or zero if the value is out of range.
    pub fn to_f64(&self) -> f64 {
        match self.0 {
            // Both operands are exact, so the quotient is correctly rounded.
            Repr::Small(small, scale @ ..=18) if small.unsigned_abs() < 1 << 53 => {
                small as i64 as f64 / 10i64.pow(scale) as f64
            }
            _ => self.to_string().parse().unwrap_or(f64::NAN),
        }
    }

    /// The nearest integer, if it fits.
    pub fn to_i64(&self) -> Option<i64> {
        self.round(0).to_small()?.0.try_into().ok()
    }

    /// The nearest integer, with the errors of a cast to `ty`.
    pub fn to_integer<T: TryFrom<i64>>(&self, ty: DataType) -> Result<T> {
        if !self.is_finite() {
            let what = if self.is_nan() { "NaN" } else { "infinity" };
            bail!(FeatureNotSupported, "cannot convert {what} to {ty}");
        }
        let integer = self.to_i64().and_then(|wide| wide.try_into().ok());
        integer.ok_or_else(|| sql_error!(NumericValueOutOfRange, "{ty} out of range"))
    }

    /// Four words (digit count, weight, sign, scale), then the digits in base 10000.
    pub(in crate::types) fn write_binary(&self, out: &mut Vec<u8>) {
        let (sign, scale) = match self.0 {
            Repr::NaN => (SIGN_NAN, 0),
            Repr::Infinity => (SIGN_INFINITY, 32),
            Repr::NegInfinity => (SIGN_NEG_INFINITY, 32),
            _ if self.is_negative() => (SIGN_NEGATIVE, self.scale()),
            _ => (SIGN_POSITIVE, self.scale()),
        };
        let groups: Vec<u16> = self.with_digits(|digits| {
            let padding = "0".repeat(3 - self.exponent().rem_euclid(4) as usize);
            let significant = digits.trim_end_matches('0');
            let padded = if significant.is_empty() { String::new() } else { padding + significant };
            let group = |chunk: &[u8]| {
                let digits = chunk.iter().chain(b"000").take(4);
                digits.fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0'))
            };
            padded.as_bytes().chunks(4).map(group).collect()
        });
        let header = [groups.len() as u16, self.leading().0 as u16, sign, scale as u16];
        out.extend(header.iter().chain(&groups).flat_map(|word| word.to_be_bytes()));
    }

    pub(in crate::types) fn from_binary(bytes: &[u8]) -> Result<Self> {
        let invalid = |part| {
            sql_error!(InvalidBinaryRepresentation, "invalid {part} in external \"numeric\" value")
        };
        let (words, odd_byte) = bytes.as_chunks();
        let words: Vec<u16> = words.iter().copied().map(u16::from_be_bytes).collect();
        let [count, weight, sign, scale, ref groups @ ..] = words[..] else {
            return Err(invalid("length"));
        };
        if usize::from(count) != groups.len() || !odd_byte.is_empty() {
            return Err(invalid("length"));
        }
        match sign {
            SIGN_NAN => return Ok(Self::NAN),
            SIGN_INFINITY => return Ok(Self::INFINITY),
            SIGN_NEG_INFINITY => return Ok(Self::NEG_INFINITY),
            SIGN_POSITIVE | SIGN_NEGATIVE => {}
            _ => return Err(invalid("sign")),
        }
        if u32::from(scale) > MAX_SCALE {
            return Err(invalid("scale"));
        }
        if groups.iter().any(|group| *group > 9999) {
            return Err(invalid("digit"));
        }
        let digits = groups
            .iter()
            .flat_map(|group| [1000, 100, 10, 1].map(|unit| b'0' + (group / unit % 10) as u8));
        // Digits past the declared scale are dropped.
        let whole_digits = (i64::from(weight as i16) + 1) * 4;
        let kept = (whole_digits + i64::from(scale)).max(0) as usize;
        let digits = digits.chain(std::iter::repeat(b'0')).take(kept);
        Self::from_digits(sign == SIGN_NEGATIVE, digits, scale.into())
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

impl fmt::Display for Numeric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_negative() {
            formatter.write_char('-')?;
        }
        if !self.is_finite() {
            return formatter.write_str(if self.is_nan() { "NaN" } else { "Infinity" });
        }
        let scale = self.scale() as usize;
        self.with_digits(|digits| {
            let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
            formatter.write_str(if whole.is_empty() { "0" } else { whole })?;
            if scale > 0 {
                formatter.write_char('.')?;
                (fraction.len()..scale).try_for_each(|_| formatter.write_char('0'))?;
            }
            formatter.write_str(fraction)
        })
    }
}

macro_rules! from_integers {
    ($($integer:ty),+) => {$(
        impl From<$integer> for Numeric {
            fn from(value: $integer) -> Self {
                Self::new(value.into(), 0)
            }
        }
    )+};
}

from_integers!(i16, i32, i64, i128, u32, u64);

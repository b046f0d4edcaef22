//! Exact decimal numbers of any precision.
//!
//! A finite value is `coefficient / 10^scale`. The scale belongs to the value: 1.50 is (150, 2)
//! and prints as such. A coefficient that fits an `i128` is always held in one, so everyday
//! arithmetic does not allocate, and each value has a single representation.

mod arithmetic;
mod convert;
mod short;
mod transcendental;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};

pub use short::{ShortNumeric, ShortOperator};

use crate::error::{Error, Result, sql_error};
use crate::limits::{MAX_INTEGER_DIGITS, MAX_SCALE};

/// An inexact result has at least this many significant digits...
const MIN_SIGNIFICANT_DIGITS: i64 = 16;
/// ...and at most this scale.
const MAX_INEXACT_SCALE: i64 = 1000;

/// `Eq` and `Hash` tell 1.0 from 1.00; [`Numeric::compare`] does not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Numeric(Repr);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Repr {
    Small(i128, u32),
    Big(Arc<BigInt>, u32),
    NegInfinity,
    Infinity,
    NaN,
}

impl Numeric {
    pub const ZERO: Self = Self::new(0, 0);
    pub const ONE: Self = Self::new(1, 0);
    pub const NAN: Self = Self(Repr::NaN);
    pub const INFINITY: Self = Self(Repr::Infinity);
    pub const NEG_INFINITY: Self = Self(Repr::NegInfinity);

    /// `coefficient / 10^scale`.
    #[inline]
    pub const fn new(coefficient: i128, scale: u32) -> Self {
        Self(Repr::Small(coefficient, scale))
    }

    pub fn from_big(coefficient: BigInt, scale: u32) -> Self {
        match coefficient.to_i128() {
            Some(small) => Self::new(small, scale),
            None => Self(Repr::Big(Arc::new(coefficient), scale)),
        }
    }

    /// The coefficient and the scale, if the coefficient is a machine integer.
    #[inline]
    pub fn to_small(&self) -> Option<(i128, u32)> {
        match self.0 {
            Repr::Small(coefficient, scale) => Some((coefficient, scale)),
            _ => None,
        }
    }

    /// The coefficient and the scale of a finite value.
    pub fn to_big(&self) -> Option<(BigInt, u32)> {
        self.is_finite().then(|| (self.coefficient().into_owned(), self.scale()))
    }

    /// The digits after the point; 0 unless finite.
    #[inline]
    pub fn scale(&self) -> u32 {
        match self.0 {
            Repr::Small(_, scale) | Repr::Big(_, scale) => scale,
            _ => 0,
        }
    }

    pub fn is_nan(&self) -> bool {
        matches!(self.0, Repr::NaN)
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, Repr::Infinity | Repr::NegInfinity)
    }

    pub fn is_finite(&self) -> bool {
        matches!(self.0, Repr::Small(..) | Repr::Big(..))
    }

    pub fn is_zero(&self) -> bool {
        matches!(self.0, Repr::Small(0, _))
    }

    pub fn is_negative(&self) -> bool {
        self.signum() < 0
    }

    /// -1, 0 or 1; 0 for NaN.
    pub fn signum(&self) -> i32 {
        match &self.0 {
            Repr::Small(coefficient, _) => i128::signum(*coefficient) as i32,
            Repr::Big(coefficient, _) if coefficient.is_negative() => -1,
            Repr::NegInfinity => -1,
            Repr::Big(..) | Repr::Infinity => 1,
            Repr::NaN => 0,
        }
    }

    /// SQL's order, in which NaN is above infinity and equal to itself.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        self.align_small(other).map_or_else(|| self.compare_slowly(other), |(a, b, _)| a.cmp(&b))
    }

    fn compare_slowly(&self, other: &Self) -> Ordering {
        let rank = |value: &Self| match value.0 {
            Repr::NegInfinity => -2,
            Repr::Infinity => 2,
            Repr::NaN => 3,
            _ => value.signum(),
        };
        rank(self).cmp(&rank(other)).then_with(|| {
            let (a, b, _) = self.align_big(other);
            a.cmp(&b)
        })
    }

    /// The power of ten of the first significant digit: 2 for 123.4, -2 for 0.05, and 0 for zero.
    pub fn exponent(&self) -> i64 {
        let digits = match &self.0 {
            Repr::Small(coefficient, _) if *coefficient != 0 => {
                i64::from(coefficient.unsigned_abs().ilog10()) + 1
            }
            Repr::Big(coefficient, _) => coefficient.magnitude().to_string().len() as i64,
            _ => return 0,
        };
        digits - 1 - i64::from(self.scale())
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match &self.0 {
            Repr::Big(coefficient, _) => coefficient.bits() as usize / 8,
            _ => 0,
        }
    }

    /// About the length of its text.
    pub fn printed_bytes(&self) -> usize {
        size_of::<u64>() + (3 * self.heap_bytes()).max(self.scale() as usize)
    }

    /// 0 unless finite.
    fn coefficient(&self) -> Cow<'_, BigInt> {
        match &self.0 {
            Repr::Small(coefficient, _) => Cow::Owned((*coefficient).into()),
            Repr::Big(coefficient, _) => Cow::Borrowed(coefficient),
            _ => Cow::Owned(BigInt::ZERO),
        }
    }

    /// Both coefficients at the greater scale, if they are machine integers there.
    #[inline]
    fn align_small(&self, other: &Self) -> Option<(i128, i128, u32)> {
        let ((a, a_scale), (b, b_scale)) = (self.to_small()?, other.to_small()?);
        match a_scale.cmp(&b_scale) {
            Ordering::Equal => Some((a, b, a_scale)),
            Ordering::Less => Some((shift_small(a, b_scale - a_scale)?, b, b_scale)),
            Ordering::Greater => Some((a, shift_small(b, a_scale - b_scale)?, a_scale)),
        }
    }

    fn align_big(&self, other: &Self) -> (BigInt, BigInt, u32) {
        let scale = self.scale().max(other.scale());
        let at_scale = |value: &Self| &*value.coefficient() * big_power(scale - value.scale());
        (at_scale(self), at_scale(other), scale)
    }

    /// Refuses a result with too many digits before the point.
    fn within_limits(self) -> Result<Self> {
        // Counting decimal digits is slow, and each takes more than three bits.
        let is_huge =
            matches!(&self.0, Repr::Big(big, _) if big.bits() as i64 > 3 * MAX_INTEGER_DIGITS);
        if is_huge && self.exponent() >= MAX_INTEGER_DIGITS { Err(overflow()) } else { Ok(self) }
    }

    fn infinity_of_sign(sign: i32) -> Self {
        match sign.cmp(&0) {
            Ordering::Less => Self::NEG_INFINITY,
            Ordering::Equal => Self::NAN,
            Ordering::Greater => Self::INFINITY,
        }
    }
}

impl Default for Numeric {
    fn default() -> Self {
        Self::ZERO
    }
}

#[inline]
fn small_power(exponent: u32) -> Option<i128> {
    static POWERS: [i128; 39] = {
        let mut powers = [1; 39];
        let mut index = 1;
        while index < powers.len() {
            powers[index] = powers[index - 1] * 10;
            index += 1;
        }
        powers
    };
    POWERS.get(exponent as usize).copied()
}

#[inline]
fn shift_small(coefficient: i128, digits: u32) -> Option<i128> {
    small_product(coefficient, small_power(digits)?)
}

/// Factors of 64 bits cannot overflow, and take one instruction where a checked product takes many.
#[inline]
fn small_product(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

fn big_power(exponent: u32) -> BigInt {
    small_power(exponent).map_or_else(|| BigInt::from(10).pow(exponent), BigInt::from)
}

fn overflow() -> Error {
    sql_error!(NumericValueOutOfRange, "value overflows numeric format")
}

/// The scale for an inexact result whose first digit is at `10^exponent`.
fn inexact_scale(exponent: i64, input_scale: u32) -> u32 {
    (MIN_SIGNIFICANT_DIGITS - exponent).max(input_scale.into()).min(MAX_INEXACT_SCALE) as u32
}

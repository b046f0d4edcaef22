//! Sums and products that never round and never overflow.
//!
//! A finite `numeric` is an integer over a power of ten, and a finite float is an integer over a
//! power of two. Both kinds of fraction are closed under `+` and `×`, so one type serves for both.
//! What is not finite is counted beside it, in [`NonFinite`].

use std::borrow::Cow;

use num_bigint::BigInt;
use num_traits::{Float, Signed, ToPrimitive};

use super::saved::{Loader, Saver};
use crate::error::Result;

/// `digits / RADIX^scale`.
#[derive(Clone, Default)]
pub struct Exact<const RADIX: u8> {
    digits: Digits,
    scale: i32,
}

#[derive(Clone)]
enum Digits {
    Small(i128),
    /// Used only for a number that does not fit the other variant.
    Big(BigInt),
}

impl Default for Digits {
    fn default() -> Self {
        Self::Small(0)
    }
}

impl From<BigInt> for Digits {
    fn from(value: BigInt) -> Self {
        value.to_i128().map_or(Self::Big(value), Self::Small)
    }
}

impl Digits {
    fn to_big(&self) -> Cow<'_, BigInt> {
        match self {
            Self::Small(value) => Cow::Owned((*value).into()),
            Self::Big(value) => Cow::Borrowed(value),
        }
    }

    #[inline]
    fn combine(
        &self,
        other: &Self,
        small: impl Fn(i128, i128) -> Option<i128>,
        big: fn(&BigInt, &BigInt) -> BigInt,
    ) -> Self {
        match (self, other) {
            (Self::Small(a), Self::Small(b)) if let Some(result) = small(*a, *b) => {
                Self::Small(result)
            }
            _ => big(&self.to_big(), &other.to_big()).into(),
        }
    }

    #[inline]
    fn plus(&self, other: &Self) -> Self {
        self.combine(other, i128::checked_add, |a, b| a + b)
    }

    fn times(&self, other: &Self) -> Self {
        self.combine(other, i128::checked_mul, |a, b| a * b)
    }
}

impl<const RADIX: u8> From<i64> for Exact<RADIX> {
    fn from(value: i64) -> Self {
        Self::small(value.into(), 0)
    }
}

impl<const RADIX: u8> Exact<RADIX> {
    pub fn small(digits: i128, scale: i32) -> Self {
        Self { digits: Digits::Small(digits), scale }
    }

    pub fn big(digits: BigInt, scale: i32) -> Self {
        Self { digits: digits.into(), scale }
    }

    /// Adds `count` copies of `value`.
    #[inline]
    pub fn add(&mut self, value: &Self, count: i64) {
        if count == 1 && value.scale == self.scale {
            self.digits = self.digits.plus(&value.digits);
        } else if count == 1 && value.scale > self.scale && self.is_zero() {
            self.clone_from(value);
        } else {
            let scale = self.scale.max(value.scale);
            let addend = value.digits_at(scale).times(&Digits::Small(count.into()));
            *self = Self { digits: self.digits_at(scale).plus(&addend), scale };
        }
    }

    /// Adds in place a value of the same scale, or returns false if that takes more than a machine
    /// addition.
    #[inline]
    pub fn try_add_small(&mut self, digits: i128, scale: i32) -> bool {
        let Digits::Small(own) = &mut self.digits else { return false };
        own.checked_add(digits).filter(|_| scale == self.scale).map(|sum| *own = sum).is_some()
    }

    pub fn times(&self, other: &Self) -> Self {
        Self { digits: self.digits.times(&other.digits), scale: self.scale + other.scale }
    }

    /// `n·Σxy − Σx·Σy`, which is `n²` times a covariance. Rounded sums would lose every digit
    /// of it to cancellation.
    pub fn scatter(count: i64, products: &Self, x: &Self, y: &Self) -> Self {
        let mut scatter = products.times(&count.into());
        scatter.add(&x.times(y), -1);
        scatter
    }

    pub fn scale(&self) -> i32 {
        self.scale
    }

    pub fn is_zero(&self) -> bool {
        matches!(self.digits, Digits::Small(0))
    }

    /// Truncates if `scale` is too small for the value.
    fn digits_at(&self, scale: i32) -> Digits {
        let shift = scale.abs_diff(self.scale);
        if shift == 0 {
            return self.digits.clone();
        }
        let power = i128::from(RADIX).checked_pow(shift);
        let power = power.map_or_else(|| BigInt::from(RADIX).pow(shift).into(), Digits::Small);
        if scale >= self.scale {
            self.digits.times(&power)
        } else {
            self.digits.combine(&power, i128::checked_div, |a, b| a / b)
        }
    }

    /// Drops the digits beyond `scale`, which the caller knows to be zeros.
    pub fn with_scale(&self, scale: i32) -> Self {
        Self { digits: self.digits_at(scale), scale }
    }

    pub fn small_digits(&self) -> Option<i128> {
        match self.digits {
            Digits::Small(digits) => Some(digits),
            Digits::Big(_) => None,
        }
    }

    pub fn big_digits(&self) -> BigInt {
        self.digits.to_big().into_owned()
    }

    /// The lowest bit of the first number tells which form the digits take.
    pub fn save(&self, saver: &mut Saver) {
        let head = i64::from(self.scale) << 1;
        match &self.digits {
            Digits::Small(digits) => saver.small(head).wide(*digits),
            Digits::Big(digits) => saver.small(head | 1).big(digits),
        };
    }

    pub fn load(loader: &mut Loader) -> Result<Self> {
        let head = loader.scale()?;
        let digits =
            if head & 1 == 0 { Digits::Small(loader.wide()?) } else { loader.big()?.into() };
        Ok(Self { digits, scale: head >> 1 })
    }
}

impl Exact<2> {
    /// `value` must be finite.
    pub fn from_float(value: f64) -> Self {
        let (mantissa, exponent, sign) = value.integer_decode();
        Self::small(i128::from(mantissa) * i128::from(sign), -i32::from(exponent)).reduced()
    }

    /// The same number without trailing zero bits.
    pub fn reduced(&self) -> Self {
        match &self.digits {
            Digits::Small(0) => Self::default(),
            Digits::Small(digits) => {
                let zeros = digits.trailing_zeros();
                Self::small(digits >> zeros, self.scale - zeros as i32)
            }
            Digits::Big(digits) => {
                let zeros = digits.trailing_zeros().unwrap_or(0);
                Self::big(digits >> zeros, self.scale - zeros as i32)
            }
        }
    }

    /// The quotient by a positive `divisor`, to more bits than a float keeps. The last bit says
    /// whether anything was cut off, so that rounding it gives what rounding the truth would.
    pub fn over(&self, divisor: i64) -> Self {
        const EXTRA_BITS: i32 = 128;
        let dividend: BigInt = self.big_digits() << EXTRA_BITS;
        let quotient: BigInt = ((&dividend / divisor) << 1u8) + (dividend % divisor).signum();
        Self::big(quotient, self.scale + EXTRA_BITS + 1)
    }

    /// Rounds once, to the precision at which `round` converts an integer.
    pub fn to_float(&self, round: fn(i128) -> f64) -> f64 {
        let Self { digits, scale } = self.reduced();
        let (top, dropped) = match digits {
            Digits::Small(digits) => (digits, 0),
            Digits::Big(digits) => {
                // The number is odd, so something is always cut off.
                let dropped = digits.bits() as i32 - 100;
                ((digits >> dropped).to_i128().unwrap_or_default() | 1, dropped)
            }
        };
        // The power of two is applied in three parts, because as a whole it may be beyond a float's
        // range.
        let exponent = (dropped - scale).clamp(-3000, 3000);
        let third = 2f64.powi(exponent / 3);
        round(top) * third * third * 2f64.powi(exponent - exponent / 3 * 2)
    }
}

/// How many NaNs and infinities are among the inputs.
#[derive(Default)]
pub struct NonFinite {
    nans: i64,
    positive: i64,
    negative: i64,
}

impl NonFinite {
    pub fn add(&mut self, value: f64, count: i64) {
        match value {
            f64::INFINITY => self.positive += count,
            f64::NEG_INFINITY => self.negative += count,
            _ => self.nans += count,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.nans += other.nans;
        self.positive += other.positive;
        self.negative += other.negative;
    }

    /// The sum of all the inputs, unless they are all finite.
    pub fn sum(&self) -> Option<f64> {
        match (self.nans, self.positive, self.negative) {
            (0, 0, 0) => None,
            (0, _, 0) => Some(f64::INFINITY),
            (0, 0, _) => Some(f64::NEG_INFINITY),
            _ => Some(f64::NAN),
        }
    }

    pub fn save(&self, saver: &mut Saver) {
        saver.small(self.nans).small(self.positive).small(self.negative);
    }

    pub fn load(loader: &mut Loader) -> Result<Self> {
        Ok(Self { nans: loader.small()?, positive: loader.small()?, negative: loader.small()? })
    }
}

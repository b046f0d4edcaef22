//! The four operations, and rounding.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::Signed;

use super::{
    MAX_INTEGER_DIGITS, MAX_SCALE, Numeric, Repr, big_power, inexact_scale, shift_small,
    small_power, small_product,
};
use crate::error::{Result, bail};

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    HalfAwayFromZero,
    TowardZero,
    Down,
    Up,
}

impl Rounding {
    pub(super) fn divide<T: Integer + Signed + Clone>(self, dividend: &T, divisor: &T) -> T {
        let (quotient, remainder) = dividend.div_rem(divisor);
        let sign = remainder.signum() * divisor.signum();
        let moves_away = match self {
            Self::HalfAwayFromZero => remainder.abs() >= divisor.abs() - remainder.abs(),
            Self::TowardZero => false,
            Self::Down => sign.is_negative(),
            Self::Up => sign.is_positive(),
        };
        if moves_away { quotient + sign } else { quotient }
    }
}

impl Numeric {
    #[inline]
    pub fn add(&self, other: &Self) -> Result<Self> {
        if let Some((a, b, scale)) = self.align_small(other)
            && let Some(sum) = a.checked_add(b)
        {
            return Ok(Self::new(sum, scale));
        }
        self.add_slowly(other)
    }

    fn add_slowly(&self, other: &Self) -> Result<Self> {
        match (self.is_finite(), other.is_finite()) {
            (true, true) => {
                let (a, b, scale) = self.align_big(other);
                Self::from_big(a + b, scale).within_limits()
            }
            (true, false) => Ok(other.clone()),
            (false, false) if self != other => Ok(Self::NAN),
            (false, _) => Ok(self.clone()),
        }
    }

    pub fn sub(&self, other: &Self) -> Result<Self> {
        self.add(&other.neg())
    }

    pub fn mul(&self, other: &Self) -> Result<Self> {
        let scale = self.scale() + other.scale();
        if let (Repr::Small(a, _), Repr::Small(b, _)) = (&self.0, &other.0)
            && let Some(product) = small_product(*a, *b)
            && scale <= MAX_SCALE
        {
            return Ok(Self::new(product, scale));
        }
        if !self.is_finite() || !other.is_finite() {
            return Ok(Self::infinity_of_sign(self.signum() * other.signum()));
        }
        let product = Self::from_big(&*self.coefficient() * &*other.coefficient(), scale);
        product.round(scale as i32).within_limits()
    }

    pub fn div(&self, divisor: &Self) -> Result<Self> {
        self.divide(divisor, self.quotient_scale(divisor), Rounding::HalfAwayFromZero)
    }

    /// The quotient, rounded to `scale`.
    pub fn div_to_scale(&self, divisor: &Self, scale: u32) -> Result<Self> {
        self.divide(divisor, scale, Rounding::HalfAwayFromZero)
    }

    /// The whole part of the quotient: SQL's `div`.
    pub fn div_trunc(&self, divisor: &Self) -> Result<Self> {
        self.divide(divisor, 0, Rounding::TowardZero)
    }

    pub fn rem(&self, divisor: &Self) -> Result<Self> {
        if self.is_finite() && divisor.is_infinite() {
            return Ok(self.clone());
        }
        self.sub(&self.div_trunc(divisor)?.mul(divisor)?)
    }

    pub fn neg(&self) -> Self {
        match self.0 {
            Repr::Small(coefficient, scale) if coefficient != i128::MIN => {
                Self::new(-coefficient, scale)
            }
            Repr::Small(_, scale) | Repr::Big(_, scale) => {
                Self::from_big(-&*self.coefficient(), scale)
            }
            _ => Self::infinity_of_sign(-self.signum()),
        }
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { self.neg() } else { self.clone() }
    }

    /// Rounds or pads to `scale`. A negative scale rounds to tens, hundreds and so on.
    pub fn round(&self, scale: i32) -> Self {
        self.rescale(scale, Rounding::HalfAwayFromZero)
    }

    pub fn trunc(&self, scale: i32) -> Self {
        self.rescale(scale, Rounding::TowardZero)
    }

    pub fn floor(&self) -> Self {
        self.rescale(0, Rounding::Down)
    }

    pub fn ceil(&self) -> Self {
        self.rescale(0, Rounding::Up)
    }

    /// The same number without trailing zeros after the point.
    pub fn trim_scale(&self) -> Self {
        if self.is_zero() {
            return Self::ZERO;
        }
        let zeros = self.with_digits(|digits| digits.len() - digits.trim_end_matches('0').len());
        self.trunc(self.scale().saturating_sub(zeros as u32) as i32)
    }

    pub(super) fn is_integral(&self) -> bool {
        self.trunc(0).compare(self).is_eq()
    }

    fn rescale(&self, scale: i32, rounding: Rounding) -> Self {
        let scale = scale.clamp(-MAX_INTEGER_DIGITS as i32 - 1, MAX_SCALE as i32);
        if !self.is_finite() || scale == self.scale() as i32 {
            return self.clone();
        }
        let dropped = (self.scale() as i32 - scale).max(0) as u32;
        let kept_scale = scale.max(0) as u32;
        let appended = kept_scale + dropped - self.scale();
        if let Repr::Small(coefficient, _) = self.0
            && let Some(divisor) = small_power(dropped)
            && let Some(result) = shift_small(rounding.divide(&coefficient, &divisor), appended)
        {
            return Self::new(result, kept_scale);
        }
        let kept: BigInt = rounding.divide(&*self.coefficient(), &big_power(dropped));
        Self::from_big(kept * big_power(appended), kept_scale)
    }

    fn divide(&self, divisor: &Self, scale: u32, rounding: Rounding) -> Result<Self> {
        if self.is_nan() || divisor.is_nan() {
            return Ok(Self::NAN);
        }
        if divisor.is_zero() {
            bail!(DivisionByZero, "division by zero");
        }
        match (self.is_finite(), divisor.is_finite()) {
            (true, true) => {}
            (true, false) => return Ok(Self::ZERO),
            (false, true) => return Ok(Self::infinity_of_sign(self.signum() * divisor.signum())),
            (false, false) => return Ok(Self::NAN),
        }
        let a_shift = (scale + divisor.scale()).saturating_sub(self.scale());
        let b_shift = self.scale().saturating_sub(scale + divisor.scale());
        if let (Repr::Small(a, _), Repr::Small(b, _)) = (&self.0, &divisor.0)
            && let (Some(a), Some(b)) = (shift_small(*a, a_shift), shift_small(*b, b_shift))
            && a.min(b) != i128::MIN
        {
            return Ok(Self::new(rounding.divide(&a, &b), scale));
        }
        let a = &*self.coefficient() * big_power(a_shift);
        let b = &*divisor.coefficient() * big_power(b_shift);
        Self::from_big(rounding.divide(&a, &b), scale).within_limits()
    }

    /// PostgreSQL sizes a quotient from the leading base-10000 digits of the operands, which is
    /// why 1/3 has twenty digits after the point and 4/3 has sixteen.
    fn quotient_scale(&self, divisor: &Self) -> u32 {
        let ((a_weight, a_first), (b_weight, b_first)) = (self.leading(), divisor.leading());
        let weight = a_weight - b_weight - i64::from(a_first <= b_first);
        inexact_scale(weight * 4, self.scale().max(divisor.scale()))
    }

    /// The weight and the value of the first digit in base 10000.
    pub(super) fn leading(&self) -> (i64, u32) {
        self.with_digits(|digits| {
            if digits == "0" {
                return (0, 0);
            }
            let exponent = digits.len() as i64 - 1 - i64::from(self.scale());
            let padded = digits.bytes().chain([b'0'; 3]).take(exponent.rem_euclid(4) as usize + 1);
            let first = padded.fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
            (exponent.div_euclid(4), first)
        })
    }
}

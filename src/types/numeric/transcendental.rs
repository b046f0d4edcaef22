//! Roots, logarithms and powers.
//!
//! Each function first picks the scale that PostgreSQL would give its result. It then works in
//! fixed point, on big integers with spare digits, and rounds once.

use std::f64::consts::{LN_10, LOG10_E};

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

use super::arithmetic::Rounding;
use super::{MAX_INEXACT_SCALE, MAX_INTEGER_DIGITS, Numeric, big_power, inexact_scale, overflow};
use crate::error::{Result, bail};

/// Digits carried beyond those of the result.
const GUARD_DIGITS: u32 = 24;
/// `exp` overflows from here on.
const MAX_EXP_ARGUMENT: f64 = 6000.0;
/// An integer power is computed exactly while the exact result has at most this many bits.
const MAX_EXACT_POWER_BITS: u64 = 1 << 20;

impl Numeric {
    pub fn sqrt(&self) -> Result<Self> {
        if self.is_negative() {
            bail!(InvalidArgumentForPowerFunction, "cannot take square root of a negative number");
        }
        if !self.is_finite() {
            return Ok(self.clone());
        }
        let scale = inexact_scale((self.leading().0 + 1) * 2 - 1, self.scale());
        let working = scale.max(self.scale()) + 1;
        Ok(Self::from_big(self.fixed(2 * working).sqrt(), working).round(scale as i32))
    }

    pub fn exp(&self) -> Result<Self> {
        if !self.is_finite() {
            return Ok(if self.is_negative() { Self::ZERO } else { self.clone() });
        }
        let exponent = (self.to_f64() * LOG10_E).clamp(-2000.0, 2000.0);
        self.exp_to_scale(inexact_scale(exponent as i64, self.scale()))
    }

    pub fn ln(&self) -> Result<Self> {
        self.check_logarithm()?;
        if !self.is_finite() {
            return Ok(self.clone());
        }
        let scale = inexact_scale(self.ln_exponent()?, self.scale());
        Ok(self.ln_near(scale).round(scale as i32))
    }

    pub fn log(&self, base: &Self) -> Result<Self> {
        if self.is_nan() || base.is_nan() {
            return Ok(Self::NAN);
        }
        base.check_logarithm()?;
        self.check_logarithm()?;
        if self.is_infinite() || base.is_infinite() {
            return self.div(base);
        }
        let base_exponent = base.ln_exponent()?;
        let exponent = self.ln_exponent()? - base_exponent;
        let scale = inexact_scale(exponent, self.scale().max(base.scale()));
        let working = scale + (exponent.max(0) + (-base_exponent).max(0)) as u32;
        self.ln_near(working).div_to_scale(&base.ln_near(working), scale)
    }

    pub fn pow(&self, exponent: &Self) -> Result<Self> {
        if self.is_zero() && exponent.is_negative() {
            bail!(InvalidArgumentForPowerFunction, "zero raised to a negative power is undefined");
        }
        if self.is_negative() && !exponent.is_integral() {
            bail!(
                InvalidArgumentForPowerFunction,
                "a negative number raised to a non-integer power yields a complex result"
            );
        }
        let magnitude = if !self.is_finite() || !exponent.is_finite() {
            self.pow_at_limit(exponent)
        } else if exponent.is_integral()
            && let Some(integer) = exponent.to_i64().and_then(|wide| i32::try_from(wide).ok())
        {
            self.abs().pow_integer(integer)?
        } else {
            self.abs().pow_real(exponent)?
        };
        let is_odd = self.is_negative() && exponent.fixed(0).is_odd();
        Ok(if is_odd { magnitude.neg() } else { magnitude })
    }

    /// The magnitude of a power with an operand that is NaN or infinite.
    fn pow_at_limit(&self, exponent: &Self) -> Self {
        let to_one = self.abs().compare(&Self::ONE);
        if exponent.is_zero() || self.compare(&Self::ONE).is_eq() {
            Self::ONE
        } else if self.is_nan() || exponent.is_nan() {
            Self::NAN
        } else if to_one.is_eq() {
            Self::ONE
        } else if to_one.is_gt() == exponent.is_negative() {
            Self::ZERO
        } else {
            Self::INFINITY
        }
    }

    fn pow_integer(&self, exponent: i32) -> Result<Self> {
        let scale = inexact_scale(0, self.scale());
        if exponent == 0 || self.is_zero() {
            return Ok(Self::from(i32::from(exponent == 0)).round(scale as i32));
        }
        let result_exponent = self.log10_estimate() * f64::from(exponent);
        if result_exponent > MAX_INTEGER_DIGITS as f64 {
            return Err(overflow());
        }
        if result_exponent + 2.0 < -f64::from(scale) {
            return Ok(Self::new(0, scale));
        }
        let (base, count) = (self.trim_scale(), exponent.unsigned_abs());
        let bits = base.coefficient().bits().max(4 * u64::from(base.scale())) - 1;
        if bits * u64::from(count) <= MAX_EXACT_POWER_BITS {
            let power = Self::from_big(base.coefficient().pow(count), base.scale() * count);
            let (above, below) = if exponent > 0 { (power, Self::ONE) } else { (Self::ONE, power) };
            return above.div_to_scale(&below, scale);
        }
        // Square and multiply, keeping only the digits that can reach the result.
        let working = scale + result_exponent.max(0.0) as u32 + GUARD_DIGITS;
        let one = big_power(working);
        let base = if exponent > 0 { base } else { Self::ONE.div_to_scale(&base, working)? };
        let (base, mut power) = (base.fixed(working), one.clone());
        for bit in (0..=count.ilog2()).rev() {
            power = &power * &power / &one;
            if (count >> bit) & 1 == 1 {
                power = power * &base / &one;
            }
        }
        Self::from_big(power, working).round(scale as i32).within_limits()
    }

    fn pow_real(&self, exponent: &Self) -> Result<Self> {
        if self.is_zero() {
            return Ok(Self::ZERO.round(16));
        }
        let ln_scale = (8 - self.ln_exponent()?).max(0);
        let estimate = self.ln_near(ln_scale as u32).round(ln_scale as i32).mul(exponent)?;
        let estimate = estimate.round(ln_scale as i32).to_f64();
        if estimate.abs() > MAX_EXP_ARGUMENT + 20.0 {
            let zero = Self::new(0, MAX_INEXACT_SCALE as u32);
            return if estimate > 0.0 { Err(overflow()) } else { Ok(zero) };
        }
        let result_exponent = (estimate * LOG10_E) as i64;
        let scale = inexact_scale(result_exponent, self.scale().max(exponent.scale()));
        let extra = result_exponent.max(0) + exponent.exponent().clamp(0, self.scale().into()) + 4;
        self.ln_near(scale + extra as u32).mul(exponent)?.exp_to_scale(scale)
    }

    fn check_logarithm(&self) -> Result<()> {
        if self.is_zero() || self.is_negative() {
            let what = if self.is_zero() { "zero" } else { "a negative number" };
            bail!(InvalidArgumentForLogarithm, "cannot take logarithm of {what}");
        }
        Ok(())
    }

    /// The value times `10^scale`, as an integer.
    fn fixed(&self, scale: u32) -> BigInt {
        let shifted = &*self.coefficient() * big_power(scale);
        Rounding::HalfAwayFromZero.divide(&shifted, &big_power(self.scale()))
    }

    fn log10_estimate(&self) -> f64 {
        let mantissa = self.with_digits(|digits| format!("0.{digits:.17}").parse().unwrap_or(1.0));
        f64::log10(mantissa) + (self.exponent() + 1) as f64
    }

    /// About the power of ten of the logarithm's first digit.
    fn ln_exponent(&self) -> Result<i64> {
        let from_one = self.sub(&Self::ONE)?.abs();
        if from_one.compare(&Self::new(1, 1)).is_le() {
            return Ok(from_one.exponent());
        }
        Ok((self.log10_estimate() * LN_10).abs().log10() as i64)
    }

    /// The logarithm, right to `scale` and with guard digits after that.
    fn ln_near(&self, scale: u32) -> Self {
        let working = scale + GUARD_DIGITS;
        let one = big_power(working);
        // ln(m * 10^e) = ln(m) + e * ln(10), where 1 <= m < 10.
        let exponent = self.exponent();
        let mantissa_scale = (i64::from(self.scale()) + exponent) as u32;
        let mantissa = &*self.coefficient() * &one / big_power(mantissa_scale);
        let tens = if exponent == 0 { BigInt::ZERO } else { ln_fixed(&one * 10, &one) * exponent };
        Self::from_big(ln_fixed(mantissa, &one) + tens, working)
    }

    fn exp_to_scale(&self, scale: u32) -> Result<Self> {
        let estimate = self.to_f64();
        if estimate.abs() >= MAX_EXP_ARGUMENT {
            return if estimate > 0.0 { Err(overflow()) } else { Ok(Self::new(0, scale)) };
        }
        let working = scale + (estimate * LOG10_E).max(0.0) as u32 + GUARD_DIGITS;
        let power = exp_fixed(self.fixed(working), &big_power(working));
        Ok(Self::from_big(power, working).round(scale as i32))
    }
}

/// Takes square roots until `x` is near 1, where ln(x) = 2 * atanh((x - 1) / (x + 1)) converges
/// quickly. `x` is at least 1.
fn ln_fixed(mut x: BigInt, one: &BigInt) -> BigInt {
    const ROOTS: u32 = 10;
    for _ in 0..ROOTS {
        x = (x * one).sqrt();
    }
    let mut power = (&x - one) * one / (&x + one);
    let square = &power * &power / one;
    let (mut sum, mut odd) = (BigInt::ZERO, 1u32);
    while !power.is_zero() {
        sum += &power / odd;
        power = power * &square / one;
        odd += 2;
    }
    sum << (ROOTS + 1)
}

/// Halves `x` until Taylor's series converges quickly, then squares the sum back.
fn exp_fixed(x: BigInt, one: &BigInt) -> BigInt {
    let halvings = (x.abs() / one).to_u32().map_or(0, |whole| (whole + 1).ilog2()) + 8;
    let x: BigInt = x / (1u64 << halvings);
    let (mut sum, mut term, mut index) = (BigInt::ZERO, one.clone(), 1u32);
    while !term.is_zero() {
        sum += &term;
        term = term * &x / one / index;
        index += 1;
    }
    (0..halvings).fold(sum, |power, _| &power * &power / one)
}

//! Sums and products of numerics that fit in two registers, as prices and quantities do.

use super::{MAX_SCALE, Numeric, small_power};

/// `coefficient / 10^scale`.
#[derive(Clone, Copy)]
pub struct ShortNumeric {
    coefficient: i64,
    scale: u32,
}

#[derive(Clone, Copy)]
pub enum ShortOperator {
    Add,
    Subtract,
    Multiply,
}

impl ShortOperator {
    /// Gives what the operator of [`Numeric`] gives, or None if that may not be short.
    #[inline]
    pub fn apply(self, a: ShortNumeric, b: ShortNumeric) -> Option<ShortNumeric> {
        let common = a.scale.max(b.scale);
        let (coefficient, scale) = match self {
            Self::Add => (a.at_scale(common)?.checked_add(b.at_scale(common)?)?, common),
            Self::Subtract => (a.at_scale(common)?.checked_sub(b.at_scale(common)?)?, common),
            Self::Multiply => (a.coefficient.checked_mul(b.coefficient)?, a.scale + b.scale),
        };
        (scale <= MAX_SCALE).then_some(ShortNumeric { coefficient, scale })
    }
}

impl ShortNumeric {
    #[inline]
    fn at_scale(self, scale: u32) -> Option<i64> {
        if scale == self.scale {
            return Some(self.coefficient);
        }
        self.coefficient.checked_mul(small_power(scale - self.scale)?.try_into().ok()?)
    }
}

impl Numeric {
    #[inline]
    pub fn to_short(&self) -> Option<ShortNumeric> {
        let (coefficient, scale) = self.to_small()?;
        Some(ShortNumeric { coefficient: coefficient.try_into().ok()?, scale })
    }
}

impl From<ShortNumeric> for Numeric {
    #[inline]
    fn from(short: ShortNumeric) -> Self {
        Self::new(short.coefficient.into(), short.scale)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_result_is_that_of_the_general_operator() {
        let coefficients = [0, 1, -7, 150, 3_037_000_500, i64::MAX, i64::MIN];
        let scales = [0, 2, 18, 19, MAX_SCALE];
        let numbers = coefficients.map(|it| scales.map(|scale| Numeric::new(it.into(), scale)));
        let (numbers, mut short_results) = (numbers.concat(), 0);
        for (a, b) in numbers.iter().flat_map(|a| numbers.iter().map(move |b| (a, b))) {
            let general = [
                (ShortOperator::Add, Numeric::add(a, b)),
                (ShortOperator::Subtract, Numeric::sub(a, b)),
                (ShortOperator::Multiply, Numeric::mul(a, b)),
            ];
            for (operator, general) in general {
                if let Some(short) = operator.apply(a.to_short().unwrap(), b.to_short().unwrap()) {
                    assert_eq!(Ok(short.into()), general);
                    short_results += 1;
                }
            }
        }
        assert!(short_results > 1000);
    }
}

//! Aggregates of floats, rounded step by step as PostgreSQL rounds them.
//!
//! Every statistic is a function of six [`Moments`]. Here they are kept by the updating formula
//! of Youngs and Cramer; [`ExactFloats`](super::exact_float::ExactFloats) arrives at the same six
//! without rounding.

use super::saved::damaged;
use crate::error::{Result, bail};
use crate::types::{Datum, Row};

#[derive(Clone, Copy)]
pub enum FloatAggregate {
    /// Adds in single precision.
    RealSum,
    Sum,
    Average,
    OfOne(Statistic),
    /// The arguments are `y`, then `x`.
    OfTwo(Statistic),
}

/// Computes a statistic from the moments. It is called only if the group has an input.
pub type Statistic = fn(&Moments) -> Option<f64>;

#[derive(Default)]
pub struct Moments {
    pub n: f64,
    pub sum_x: f64,
    pub sum_y: f64,
    /// The sums of the products of deviations from the means.
    pub xx: f64,
    pub yy: f64,
    pub xy: f64,
}

impl Moments {
    /// Divides by the degrees of freedom of a sample.
    pub fn per_sample(&self, sum: f64) -> Option<f64> {
        (self.n > 1.0).then(|| sum / (self.n - 1.0))
    }

    pub fn slope(&self) -> Option<f64> {
        (self.xx != 0.0).then(|| self.xy / self.xx)
    }

    pub fn intercept(&self) -> Option<f64> {
        (self.xx != 0.0).then(|| (self.sum_y - self.sum_x * self.xy / self.xx) / self.n)
    }

    pub fn correlation(&self) -> Option<f64> {
        (self.xx != 0.0 && self.yy != 0.0).then(|| self.xy / (self.xx * self.yy).sqrt())
    }

    pub fn r_squared(&self) -> Option<f64> {
        let ratio = if self.yy == 0.0 { 1.0 } else { self.xy * self.xy / (self.xx * self.yy) };
        (self.xx != 0.0).then_some(ratio)
    }
}

impl FloatAggregate {
    /// `(x, y)`, unless one is NULL. An aggregate of one argument has zero for `y`.
    #[inline]
    pub(super) fn point(args: &[Datum]) -> Option<(f64, f64)> {
        match *args {
            [Datum::Float4(x)] => Some((x.into(), 0.0)),
            [Datum::Float8(x)] => Some((x, 0.0)),
            [Datum::Float8(y), Datum::Float8(x)] => Some((x, y)),
            _ => None,
        }
    }

    pub(super) fn finish(self, moments: &Moments) -> Datum {
        match self {
            _ if moments.n == 0.0 => Datum::Null,
            Self::RealSum => Datum::Float4(moments.sum_x as f32),
            Self::Sum => Datum::Float8(moments.sum_x),
            Self::Average => Datum::Float8(moments.sum_x / moments.n),
            Self::OfOne(statistic) | Self::OfTwo(statistic) => statistic(moments).into(),
        }
    }
}

pub struct RoundedFloats {
    aggregate: FloatAggregate,
    moments: Moments,
}

impl RoundedFloats {
    pub fn new(aggregate: FloatAggregate) -> Self {
        // Negative zero is the true identity of addition: the sum of it alone is itself.
        let is_sum = matches!(aggregate, FloatAggregate::RealSum | FloatAggregate::Sum);
        let sum_x = if is_sum { -0.0 } else { 0.0 };
        Self { aggregate, moments: Moments { sum_x, ..Moments::default() } }
    }

    pub fn add(&mut self, args: &[Datum]) -> Result<()> {
        let Some((x, y)) = FloatAggregate::point(args) else { return Ok(()) };
        let moments = &mut self.moments;
        let is_x_finite = x.is_finite() && moments.sum_x.is_finite();
        let is_y_finite = y.is_finite() && moments.sum_y.is_finite();
        let earlier = moments.n;
        moments.n += 1.0;
        let sum_x = match self.aggregate {
            FloatAggregate::RealSum => (moments.sum_x as f32 + x as f32).into(),
            _ => moments.sum_x + x,
        };
        moments.sum_x = if is_x_finite { finite(sum_x)? } else { sum_x };

        // The first deviation is zero, so any weight but zero will do.
        let weight = (moments.n * earlier).max(1.0);
        let dx = x * moments.n - moments.sum_x;
        let grow =
            |sum: f64, step, is_finite| if is_finite { finite(sum + step) } else { Ok(f64::NAN) };
        match self.aggregate {
            FloatAggregate::OfOne(_) => {
                moments.xx = grow(moments.xx, dx * dx / weight, is_x_finite)?
            }
            FloatAggregate::OfTwo(_) => {
                let sum_y = moments.sum_y + y;
                moments.sum_y = if is_y_finite { finite(sum_y)? } else { sum_y };
                let (dy, factor) = (y * moments.n - moments.sum_y, 1.0 / weight);
                moments.xx = grow(moments.xx, dx * dx * factor, is_x_finite)?;
                moments.yy = grow(moments.yy, dy * dy * factor, is_y_finite)?;
                moments.xy = grow(moments.xy, dx * dy * factor, is_x_finite && is_y_finite)?;
            }
            FloatAggregate::RealSum | FloatAggregate::Sum | FloatAggregate::Average => {}
        }
        Ok(())
    }

    pub fn value(&self) -> Datum {
        self.aggregate.finish(&self.moments)
    }

    /// Appends the moments that the aggregate uses.
    pub fn save(&self, saved: &mut Row) {
        let Moments { n, sum_x, sum_y, xx, yy, xy } = self.moments;
        let (n, used) = match self.aggregate {
            // A sum needs to know only whether it has an input.
            FloatAggregate::RealSum | FloatAggregate::Sum => (n.min(1.0), 2),
            FloatAggregate::Average => (n, 2),
            FloatAggregate::OfOne(_) => (n, 3),
            FloatAggregate::OfTwo(_) => (n, 6),
        };
        saved.extend([n, sum_x, xx, sum_y, yy, xy].into_iter().take(used).map(Datum::Float8));
    }

    pub fn load(&mut self, saved: &[Datum]) -> Result<()> {
        let Moments { n, sum_x, sum_y, xx, yy, xy } = &mut self.moments;
        for (moment, saved) in [n, sum_x, xx, sum_y, yy, xy].into_iter().zip(saved) {
            *moment = saved.as_f64().ok_or_else(damaged)?;
        }
        Ok(())
    }
}

/// Checks a result that came of finite inputs.
#[inline]
pub(super) fn finite(value: f64) -> Result<f64> {
    if value.is_infinite() {
        bail!(NumericValueOutOfRange, "value out of range: overflow");
    }
    Ok(value)
}

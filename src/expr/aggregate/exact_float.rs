//! Aggregates of floats that retract exactly.
//!
//! In floating point, `(1 + 1e38) − 1e38` is 0, and a NaN can never be subtracted again. So a
//! view keeps Σx, Σx² and Σxy as [`Exact`] fractions, counts what is not finite, and rounds only
//! to give a result.

use super::Retractable;
use super::exact::{Exact, NonFinite};
use super::float::{FloatAggregate, Moments, finite};
use super::saved::{Loader, Saver};
use crate::error::Result;
use crate::types::Datum;

pub struct ExactFloats {
    aggregate: FloatAggregate,
    count: i64,
    negative_zeros: i64,
    x: Variable,
    y: Variable,
    products: Exact<2>,
}

#[derive(Default)]
struct Variable {
    sum: Exact<2>,
    squares: Exact<2>,
    non_finite: NonFinite,
}

impl ExactFloats {
    pub fn new(aggregate: FloatAggregate) -> Self {
        let (x, y, products) = Default::default();
        Self { aggregate, count: 0, negative_zeros: 0, x, y, products }
    }

    fn has_squares(&self) -> bool {
        matches!(self.aggregate, FloatAggregate::OfOne(_) | FloatAggregate::OfTwo(_))
    }

    fn has_y(&self) -> bool {
        matches!(self.aggregate, FloatAggregate::OfTwo(_))
    }

    /// The sum of the products of two variables' deviations from their means.
    fn deviations(&self, products: &Exact<2>, a: &Variable, b: &Variable) -> Result<f64> {
        if a.non_finite.sum().or(b.non_finite.sum()).is_some() {
            return Ok(f64::NAN);
        }
        let scatter = Exact::scatter(self.count, products, &a.sum, &b.sum).reduced();
        finite(scatter.over(self.count).to_float(to_double))
    }
}

impl Retractable for ExactFloats {
    fn update(&mut self, args: &[Datum], count: i64) {
        let Some((x, y)) = FloatAggregate::point(args) else { return };
        self.count += count;
        if x == 0.0 && x.is_sign_negative() {
            self.negative_zeros += count;
        }
        let x = self.x.add(x, count, self.has_squares());
        if self.has_y() {
            let y = self.y.add(y, count, true);
            self.products.add(&x.times(&y), count);
        }
    }

    fn value(&self) -> Result<Datum> {
        if self.count <= 0 {
            return Ok(Datum::Null);
        }
        let Self { x, y, .. } = self;
        let sum_x = match self.aggregate {
            FloatAggregate::RealSum | FloatAggregate::Sum if self.negative_zeros == self.count => {
                -0.0
            }
            FloatAggregate::RealSum => {
                let sum = x.sum(|digits| (digits as f32).into())?;
                if sum.is_finite() { finite((sum as f32).into())? } else { sum }
            }
            _ => x.sum(to_double)?,
        };
        let mut moments = Moments { n: self.count as f64, sum_x, ..Moments::default() };
        if self.has_squares() {
            moments.xx = self.deviations(&x.squares, x, x)?;
        }
        if self.has_y() {
            moments.sum_y = y.sum(to_double)?;
            moments.yy = self.deviations(&y.squares, y, y)?;
            moments.xy = self.deviations(&self.products, x, y)?;
        }
        Ok(self.aggregate.finish(&moments))
    }

    fn save(&self) -> Datum {
        Saver::datum(|saver| {
            self.x.save(saver.small(self.count).small(self.negative_zeros));
            if self.has_y() {
                self.y.save(saver);
                self.products.reduced().save(saver);
            }
        })
    }

    fn load(&mut self, saved: &Datum) -> Result<()> {
        let loader = &mut Loader::new(saved)?;
        (self.count, self.negative_zeros) = (loader.small()?, loader.small()?);
        self.x = Variable::load(loader)?;
        if self.has_y() {
            (self.y, self.products) = (Variable::load(loader)?, Exact::load(loader)?);
        }
        Ok(())
    }

    fn merge(&mut self, saved: &Datum) -> Result<()> {
        let mut other = Self::new(self.aggregate);
        other.load(saved)?;
        self.count += other.count;
        self.negative_zeros += other.negative_zeros;
        for (own, other) in [(&mut self.x, other.x), (&mut self.y, other.y)] {
            own.sum.add(&other.sum, 1);
            own.squares.add(&other.squares, 1);
            own.non_finite.merge(&other.non_finite);
        }
        self.products.add(&other.products, 1);
        Ok(())
    }
}

impl Variable {
    /// Returns the value's part in a product, which is zero if it is not finite.
    fn add(&mut self, value: f64, count: i64, with_square: bool) -> Exact<2> {
        if !value.is_finite() {
            self.non_finite.add(value, count);
            return Exact::default();
        }
        let value = Exact::from_float(value);
        self.sum.add(&value, count);
        if with_square {
            self.squares.add(&value.times(&value), count);
        }
        value
    }

    fn sum(&self, round: fn(i128) -> f64) -> Result<f64> {
        self.non_finite.sum().map_or_else(|| finite(self.sum.to_float(round)), Ok)
    }

    fn save(&self, saver: &mut Saver) {
        self.sum.reduced().save(saver);
        self.squares.reduced().save(saver);
        self.non_finite.save(saver);
    }

    fn load(loader: &mut Loader) -> Result<Self> {
        let (sum, squares) = (Exact::load(loader)?, Exact::load(loader)?);
        Ok(Self { sum, squares, non_finite: NonFinite::load(loader)? })
    }
}

fn to_double(digits: i128) -> f64 {
    digits as f64
}

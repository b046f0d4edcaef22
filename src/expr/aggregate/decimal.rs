//! Sums, averages and variances whose result is `numeric`.
//!
//! A sum prints with as many decimals as the longest of its inputs: `1.5 + 2.250` is `3.750`.
//! For the scale to fall again when `2.250` is deleted, the state counts its inputs by scale.

use num_bigint::BigInt;
use smallvec::SmallVec;

use super::exact::{Exact, NonFinite};
use super::saved::{Loader, Saver};
use super::{Dependence, Retractable};
use crate::error::Result;
use crate::types::{Datum, Numeric};

#[derive(Clone, Copy)]
pub enum DecimalAggregate {
    Sum,
    Average,
    Spread { is_sample: bool, is_root: bool },
}

pub struct Decimals {
    aggregate: DecimalAggregate,
    count: i64,
    /// Each scale that a finite input has, in order, with the number of such inputs.
    scales: SmallVec<[(i32, i64); 1]>,
    sum: Exact<10>,
    squares: Exact<10>,
    non_finite: NonFinite,
}

impl Decimals {
    pub fn start(aggregate: DecimalAggregate) -> Box<dyn Retractable> {
        Box::new(Self::new(aggregate))
    }

    fn new(aggregate: DecimalAggregate) -> Self {
        let (scales, sum, squares, non_finite) = Default::default();
        Self { aggregate, count: 0, scales, sum, squares, non_finite }
    }

    fn has_squares(&self) -> bool {
        matches!(self.aggregate, DecimalAggregate::Spread { .. })
    }

    #[inline]
    fn count_scale(&mut self, scale: i32, count: i64) {
        match self.scales.binary_search_by_key(&scale, |&(scale, _)| scale) {
            Ok(at) if self.scales[at].1 == -count => drop(self.scales.remove(at)),
            Ok(at) => self.scales[at].1 += count,
            Err(_) if count == 0 => {}
            Err(at) => self.scales.insert(at, (scale, count)),
        }
    }

    #[inline]
    fn add(&mut self, value: &Exact<10>, count: i64) {
        self.count_scale(value.scale(), count);
        self.sum.add(value, count);
        if self.has_squares() {
            self.squares.add(&value.times(value), count);
        }
    }

    /// Adds a value if it has the one scale of all earlier inputs, as those of a column usually do.
    #[inline]
    fn try_add_alike(&mut self, value: &Datum) -> bool {
        if let Datum::Numeric(number) = value
            && let Some((digits, scale)) = number.to_small()
            && !self.has_squares()
            && let [(known, count @ 1..)] = &mut self.scales[..]
            && *known == scale as i32
            && self.sum.try_add_small(digits, *known)
        {
            *count += 1;
            self.count += 1;
            return true;
        }
        false
    }

    fn scale(&self) -> i32 {
        self.scales.last().map_or(0, |&(scale, _)| scale)
    }

    fn total(&self) -> Result<Numeric> {
        match self.non_finite.sum() {
            Some(sum) => Ok(Numeric::from_f64(sum)),
            // Addition is what refuses a number with too many digits.
            None => to_numeric(&self.sum.with_scale(self.scale())).add(&Numeric::ZERO),
        }
    }

    fn write(&self, saver: &mut Saver) {
        self.non_finite.save(saver.small(self.count));
        self.sum.save(saver);
        if self.has_squares() {
            self.squares.save(saver);
        }
        for &(scale, count) in &self.scales {
            saver.small(scale.into()).small(count);
        }
    }

    fn read(&mut self, loader: &mut Loader) -> Result<()> {
        (self.count, self.non_finite) = (loader.small()?, NonFinite::load(loader)?);
        self.sum = Exact::load(loader)?;
        if self.has_squares() {
            self.squares = Exact::load(loader)?;
        }
        self.scales.clear();
        while !loader.is_finished() {
            self.scales.push((loader.scale()?, loader.small()?));
        }
        Ok(())
    }

    fn spread(&self, is_sample: bool, is_root: bool) -> Result<Option<Numeric>> {
        let freedom = self.count - i64::from(is_sample);
        if freedom == 0 {
            return Ok(None);
        }
        if self.non_finite.sum().is_some() {
            return Ok(Some(Numeric::NAN));
        }
        let scatter = Exact::scatter(self.count, &self.squares, &self.sum, &self.sum);
        if scatter.is_zero() {
            return Ok(Some(Numeric::ZERO));
        }
        let divisor = Numeric::new(i128::from(self.count) * i128::from(freedom), 0);
        let variance = to_numeric(&scatter.with_scale(2 * self.scale())).div(&divisor)?;
        match to_exact(&variance) {
            Some(variance) if is_root => Ok(Some(to_numeric(&square_root(&variance)))),
            _ => Ok(Some(variance)),
        }
    }
}

impl Retractable for Decimals {
    fn update(&mut self, args: &[Datum], count: i64) {
        if count == 1 && self.try_add_alike(&args[0]) {
            return;
        }
        match &args[0] {
            Datum::Numeric(value) => match to_exact(value) {
                Some(value) => self.add(&value, count),
                None => self.non_finite.add(value.to_f64(), count),
            },
            other => match other.as_i64() {
                Some(integer) => self.add(&integer.into(), count),
                None => return,
            },
        }
        self.count += count;
    }

    fn value(&self) -> Result<Datum> {
        Ok(match self.aggregate {
            _ if self.count <= 0 => Datum::Null,
            DecimalAggregate::Sum => self.total()?.into(),
            DecimalAggregate::Average => self.total()?.div(&self.count.into())?.into(),
            DecimalAggregate::Spread { is_sample, is_root } => {
                self.spread(is_sample, is_root)?.into()
            }
        })
    }

    fn save(&self) -> Datum {
        Saver::datum(|saver| self.write(saver))
    }

    fn load(&mut self, saved: &Datum) -> Result<()> {
        self.read(&mut Loader::new(saved)?)
    }

    fn encode(&self, out: &mut Vec<u8>) {
        Saver::encode(out, |saver| self.write(saver));
    }

    fn decode(&mut self, input: &mut &[u8]) -> Result<()> {
        self.read(&mut Loader::take(input)?)
    }

    fn dependence(&self) -> Dependence {
        if self.has_squares() { Dependence::Values } else { Dependence::CountAndSum }
    }

    fn merge(&mut self, saved: &Datum) -> Result<()> {
        let mut other = Self::new(self.aggregate);
        other.load(saved)?;
        self.count += other.count;
        self.non_finite.merge(&other.non_finite);
        self.sum.add(&other.sum, 1);
        self.squares.add(&other.squares, 1);
        other.scales.into_iter().for_each(|(scale, count)| self.count_scale(scale, count));
        Ok(())
    }

    fn condense(&mut self) {
        self.scales = self.scales.last().map(|&(scale, _)| (scale, 1)).into_iter().collect();
        if matches!(self.aggregate, DecimalAggregate::Sum) {
            self.count = self.count.min(1);
        }
    }
}

/// Rounded to the scale of its argument, which is positive.
fn square_root(value: &Exact<10>) -> Exact<10> {
    let with_guard_digit: BigInt = value.with_scale(2 * value.scale() + 2).big_digits().sqrt();
    Exact::big((with_guard_digit + 5) / 10, value.scale())
}

#[inline]
fn to_exact(value: &Numeric) -> Option<Exact<10>> {
    match value.to_small() {
        Some((digits, scale)) => Some(Exact::small(digits, scale as i32)),
        None => value.to_big().map(|(digits, scale)| Exact::big(digits, scale as i32)),
    }
}

fn to_numeric(value: &Exact<10>) -> Numeric {
    let scale = value.scale() as u32;
    match value.small_digits() {
        Some(digits) => Numeric::new(digits, scale),
        None => Numeric::from_big(value.big_digits(), scale),
    }
}

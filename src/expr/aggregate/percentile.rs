//! `percentile_cont` and `percentile_disc`.
//!
//! They ask for their inputs by rank, so a view can answer without reading the whole group.

use super::{AggregateBody, AggregateCall, Inputs, ordered_set};
use crate::error::{Error, Result, bail};
use crate::types::Datum;

#[derive(Clone, Copy)]
pub enum Percentile {
    Continuous,
    Discrete,
}

/// Given the number of one of the call's fractions and a rank, it returns the input that has so
/// many others before it.
type ByRank<'a> = &'a mut dyn FnMut(usize, usize) -> Result<Datum>;

impl AggregateCall {
    /// Whether this is a percentile whose fractions are the same for every group.
    pub fn is_fixed_percentile(&self) -> bool {
        matches!(self.body(), AggregateBody::Percentile(_)) && self.args[0].as_literal().is_some()
    }

    /// Computes a [fixed percentile](Self::is_fixed_percentile) of `count` inputs that are not
    /// NULL. `by_rank` ranks them in ascending order, whatever the call's order is.
    pub fn percentiles(&self, count: usize, by_rank: ByRank<'_>) -> Result<Datum> {
        let (AggregateBody::Percentile(kind), Some(fractions), [key]) =
            (self.body(), self.args[0].as_literal(), &self.order_by[..])
        else {
            return Err(Error::internal("not a percentile with constant fractions"));
        };
        kind.at(fractions, count, &mut |fraction, rank| {
            by_rank(fraction, if key.order.descending { count - 1 - rank } else { rank })
        })
    }
}

impl Percentile {
    pub(super) fn over(self, inputs: &Inputs) -> Result<Datum> {
        let values = ordered_set::values(inputs);
        self.at(&inputs.direct[0], values.len(), &mut |_, rank| Ok(values[rank].clone()))
    }

    /// Picks the result for a fraction, or for each in an array of them, if there are any values.
    fn at(self, fractions: &Datum, count: usize, by_rank: ByRank<'_>) -> Result<Datum> {
        let mut percentile = |(number, fraction): (usize, &Datum)| match *fraction {
            Datum::Float8(fraction) if !(0.0..=1.0).contains(&fraction) => {
                bail!(NumericValueOutOfRange, "percentile value {fraction} is not between 0 and 1")
            }
            Datum::Float8(fraction) if count > 0 => {
                self.pick(fraction, count, |rank| by_rank(number, rank.min(count - 1)))
            }
            _ => Ok(Datum::Null),
        };
        match fractions {
            Datum::Array(array) if count > 0 => {
                let items =
                    array.items.iter().enumerate().map(percentile).collect::<Result<_>>()?;
                Ok(array.with_items(items).into())
            }
            fraction => percentile((0, fraction)),
        }
    }

    fn pick(
        self,
        fraction: f64,
        count: usize,
        mut value: impl FnMut(usize) -> Result<Datum>,
    ) -> Result<Datum> {
        if matches!(self, Self::Discrete) {
            return value(((fraction * count as f64).ceil() as usize).saturating_sub(1));
        }
        let place = fraction * (count - 1) as f64;
        let low = value(place.floor() as usize)?;
        if place.fract() == 0.0 {
            return Ok(low);
        }
        match (low, value(place.ceil() as usize)?) {
            (Datum::Float8(low), Datum::Float8(high)) => {
                Ok((low + place.fract() * (high - low)).into())
            }
            (Datum::Interval(low), Datum::Interval(high)) => {
                high.sub(&low)?.mul(place.fract())?.add(&low).map(Datum::Interval)
            }
            _ => Err(Error::internal("percentile_cont cannot interpolate its input")),
        }
    }
}

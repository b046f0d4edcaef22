//! Aggregates written with WITHIN GROUP: percentiles, the mode, and the rank that a hypothetical
//! row would have.

use std::cmp::Ordering;
use std::sync::Arc;

use super::Inputs;
use crate::error::{Error, Result, bail};
use crate::types::{Array, Datum};

/// The first of the most frequent values.
pub fn mode(inputs: &Inputs) -> Result<Datum> {
    let values = values(inputs);
    let runs = values.chunk_by(|a, b| a.compare(b).is_eq());
    Ok(runs.rev().max_by_key(|run| run.len()).map(|run| run[0].clone()).into())
}

pub fn percentile_disc(inputs: &Inputs) -> Result<Datum> {
    percentiles(inputs, |values, fraction| {
        let rank = (fraction * values.len() as f64).ceil() as usize;
        Ok(values[rank.saturating_sub(1)].clone())
    })
}

pub fn percentile_cont(inputs: &Inputs) -> Result<Datum> {
    percentiles(inputs, |values, fraction| {
        let place = fraction * (values.len() - 1) as f64;
        match (values[place.floor() as usize], values[place.ceil() as usize]) {
            (exact, _) if place.fract() == 0.0 => Ok(exact.clone()),
            (Datum::Float8(low), Datum::Float8(high)) => {
                Ok((low + place.fract() * (high - low)).into())
            }
            (Datum::Interval(low), Datum::Interval(high)) => {
                high.sub(low)?.mul(place.fract())?.add(low).map(Datum::Interval)
            }
            _ => Err(Error::internal("percentile_cont cannot interpolate its input")),
        }
    })
}

/// Calls `pick` for the fraction, or for each in an array of them, if there are any values.
fn percentiles(inputs: &Inputs, pick: fn(&[&Datum], f64) -> Result<Datum>) -> Result<Datum> {
    let values = values(inputs);
    let percentile = |fraction: &Datum| match *fraction {
        Datum::Float8(fraction) if !(0.0..=1.0).contains(&fraction) => {
            bail!(NumericValueOutOfRange, "percentile value {fraction} is not between 0 and 1")
        }
        Datum::Float8(fraction) if !values.is_empty() => pick(&values, fraction),
        _ => Ok(Datum::Null),
    };
    match &inputs.direct[0] {
        Datum::Array(fractions) if !values.is_empty() => {
            let items = fractions.items.iter().map(percentile).collect::<Result<_>>()?;
            Ok(Datum::Array(Arc::new(Array { items, ..**fractions })))
        }
        fraction => percentile(fraction),
    }
}

fn values<'a>(inputs: &Inputs<'a>) -> Vec<&'a Datum> {
    inputs.rows.iter().map(|args| &args[0]).filter(|value| !value.is_null()).collect()
}

pub fn rank(inputs: &Inputs) -> Result<Datum> {
    Ok(Datum::Int8(rows_ahead(inputs, Ordering::is_lt).len() as i64 + 1))
}

pub fn dense_rank(inputs: &Inputs) -> Result<Datum> {
    let peers = rows_ahead(inputs, Ordering::is_lt).chunk_by(|a, b| compare(inputs, a, b).is_eq());
    Ok(Datum::Int8(peers.count() as i64 + 1))
}

pub fn percent_rank(inputs: &Inputs) -> Result<Datum> {
    let ahead = rows_ahead(inputs, Ordering::is_lt).len();
    Ok(Datum::Float8(ahead as f64 / inputs.rows.len().max(1) as f64))
}

pub fn cume_dist(inputs: &Inputs) -> Result<Datum> {
    let ahead = rows_ahead(inputs, Ordering::is_le).len();
    Ok(Datum::Float8((ahead + 1) as f64 / (inputs.rows.len() + 1) as f64))
}

/// The rows that sort ahead of the hypothetical one.
fn rows_ahead<'a>(inputs: &Inputs<'a>, is_ahead: fn(Ordering) -> bool) -> &'a [&'a [Datum]] {
    let count = inputs.rows.partition_point(|row| is_ahead(compare(inputs, row, inputs.direct)));
    &inputs.rows[..count]
}

fn compare(inputs: &Inputs, a: &[Datum], b: &[Datum]) -> Ordering {
    let pairs = inputs.order_by.iter().zip(a.iter().zip(b));
    let mut orders = pairs.map(|(key, (a, b))| key.order.compare(a, b));
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

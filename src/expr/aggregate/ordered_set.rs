//! Aggregates written with WITHIN GROUP: the mode, and the rank that a hypothetical row would have.

use std::cmp::Ordering;

use super::Inputs;
use crate::error::Result;
use crate::types::Datum;

/// The first of the most frequent values.
pub fn mode(inputs: &Inputs) -> Result<Datum> {
    let values = values(inputs);
    let runs = values.chunk_by(|a, b| a.compare(b).is_eq());
    Ok(runs.rev().max_by_key(|run| run.len()).map(|run| run[0].clone()).into())
}

pub fn values<'a>(inputs: &Inputs<'a>) -> Vec<&'a Datum> {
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

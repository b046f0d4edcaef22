//! Aggregates that string their inputs together.

use super::Inputs;
use crate::error::Result;
use crate::types::{Array, Datum};

pub fn array(inputs: &Inputs) -> Result<Datum> {
    let items: Vec<_> = inputs.rows.iter().map(|args| args[0].clone()).collect();
    Ok(if items.is_empty() { Datum::Null } else { Datum::array(items) })
}

pub fn array_of_arrays(inputs: &Inputs) -> Result<Datum> {
    match inputs.rows {
        [] => Ok(Datum::Null),
        rows => Array::accumulate(rows.iter().map(|args| &args[0])).map(Datum::from),
    }
}

pub fn text(inputs: &Inputs) -> Result<Datum> {
    Ok(pieces(inputs, Datum::as_str).map(|pieces| pieces.concat()).into())
}

pub fn bytes(inputs: &Inputs) -> Result<Datum> {
    let pieces = pieces(inputs, Datum::as_bytes);
    Ok(pieces.map_or(Datum::Null, |pieces| Datum::Bytea(pieces.concat().into())))
}

/// The values that are not NULL, each but the first after its own row's delimiter.
fn pieces<'a, T: ?Sized>(
    inputs: &Inputs<'a>,
    read: fn(&Datum) -> Option<&T>,
) -> Option<Vec<&'a T>> {
    let mut pieces = Vec::new();
    for args in inputs.rows {
        if let Some(value) = read(&args[0]) {
            pieces.extend(read(&args[1]).filter(|_| !pieces.is_empty()));
            pieces.push(value);
        }
    }
    (!pieces.is_empty()).then_some(pieces)
}

//! The keys by which a view's plan joins on something other than plain equalities.

use sha2::{Digest, Sha256};

use crate::expr::prelude::*;
use crate::types::{WidthClass, key, row};

const BYTEA_ARRAY: Param = Param::Exact(DataType::Array(&DataType::Bytea));

/// The difference of two `real`s is rounded to about this share of itself.
const DISTANCE_ROUNDING: f64 = 1e-6;
/// A position is rounded to well within this share of itself.
const POSITION_ROUNDING: f64 = 1e-14;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("freshet_keys", &[BOOL, ANY], BYTEA_ARRAY, keys).variadic().infallible(),
    set("freshet_each_key", &[BOOL, BYTEA_ARRAY], &[BYTEA, INT4, INT8], each_key)
        .columns(&["key", "list", "weight"])
        .variadic()
        .takes_nulls(),
    scalar("freshet_identity", &[ANY], BYTEA, identity).variadic().takes_nulls().infallible(),
    scalar("freshet_position", &[ANY], FLOAT8, |call| ok(call.arg(0).position())).infallible(),
    scalar("freshet_limit", &[ANY, ANY, FLOAT8, BOOL], FLOAT8, limit).infallible(),
    scalar("freshet_range_key", &[ANY, ANY], BYTEA, range_key).takes_nulls().infallible(),
];

/// Encodes the arguments after the first as one key. If the first is true, the second is an array,
/// and each of its distinct elements gives a key.
fn keys(call: &Call) -> Result<Datum> {
    let firsts = if call.arg(0) == &Datum::Bool(true) {
        &call.array(1)?.items[..]
    } else {
        std::slice::from_ref(call.arg(1))
    };
    let encode = |first| {
        let mut bytes = Vec::new();
        key::encode_all([first].into_iter().chain(call.args[2..].iter().copied()), &mut bytes);
        bytes
    };
    let mut keys: Vec<_> = firsts.iter().filter(|first| !first.is_null()).map(encode).collect();
    keys.sort_unstable();
    keys.dedup();
    Ok(Datum::array(keys.into_iter().map(|key| Datum::Bytea(key.into())).collect()))
}

/// Gives each key of several lists, with the number of its list and a weight of -1. If the first
/// argument is true, one more row has no key, and makes the weights add up to zero.
fn each_key(call: &Call) -> Result<Rows> {
    let mut rows = Vec::new();
    for (number, list) in (0..).zip(&call.args[1..]) {
        let Datum::Array(keys) = list else { continue };
        let row = |key: &Datum| vec![key.clone(), Datum::Int4(number), Datum::Int8(-1)];
        rows.extend(keys.items.iter().map(row));
    }
    if call.arg(0) == &Datum::Bool(true) {
        rows.push(vec![Datum::Null, Datum::Null, Datum::Int8(rows.len() as i64)]);
    }
    Ok(Box::new(rows.into_iter().map(Ok)))
}

/// A digest that only identical arguments share, so it tells 1.0 from 1.00.
fn identity(call: &Call) -> Result<Datum> {
    let mut bytes = Vec::new();
    call.args.iter().for_each(|arg| row::put_value(arg, &mut bytes));
    Ok(Datum::Bytea(Sha256::digest(bytes)[..16].into()))
}

/// The position of a value plus a multiple of a distance. It errs upward if the last argument is
/// true, and otherwise downward, by more than any rounding.
fn limit(call: &Call) -> Result<Datum> {
    let [value, distance] = [0, 1].map(|at| call.arg(at).position().unwrap_or_default());
    let distance = distance * call.float8(2)?;
    let outward = if call.arg(3) == &Datum::Bool(true) { 1.0 } else { -1.0 };
    let slack = value.abs() * POSITION_ROUNDING + distance.abs() * DISTANCE_ROUNDING;
    let limit = value + distance + outward * (slack + f64::MIN_POSITIVE);
    ok(if limit.is_finite() { limit } else { outward * f64::INFINITY })
}

/// The key of the range between two values. NULL leaves an end open.
fn range_key(call: &Call) -> Result<Datum> {
    let start = call.arg(0).position().unwrap_or(f64::NEG_INFINITY);
    let end = call.arg(1).position().unwrap_or(f64::INFINITY);
    Ok(WidthClass::of(start, end).key(start))
}

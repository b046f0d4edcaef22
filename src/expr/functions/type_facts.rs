//! What `information_schema` says of a type with a modifier.

use crate::expr::prelude::*;
use crate::types::Typmod;

/// UTF-8's longest character.
const CHARACTER_BYTES: i32 = 4;
const MAX_TEXT_BYTES: i32 = 1 << 30;

macro_rules! fact {
    ($name:literal, $returns:expr, $body:expr) => {
        scalar($name, &[OID, INT4], $returns, |call| {
            let typmod = Typmod(call.int4(1)?);
            ok(DataType::from_oid(call.oid(0)?).and_then(|ty| $body(ty, typmod)))
        })
        .infallible()
    };
}

pub(super) static FUNCTIONS: &[Function] = &[
    fact!("_pg_char_max_length", INT4, max_length),
    fact!("_pg_char_octet_length", INT4, octet_length),
    fact!("_pg_numeric_precision", INT4, precision),
    fact!("_pg_numeric_precision_radix", INT4, radix),
    fact!("_pg_numeric_scale", INT4, scale),
    fact!("_pg_datetime_precision", INT4, second_digits),
    fact!("_pg_interval_type", TEXT, interval_fields),
];

fn max_length(ty: DataType, typmod: Typmod) -> Option<i32> {
    let has_length = matches!(ty, DataType::Varchar | DataType::Bpchar);
    typmod.max_length().filter(|_| has_length)?.try_into().ok()
}

fn octet_length(ty: DataType, typmod: Typmod) -> Option<i32> {
    let bytes =
        max_length(ty, typmod).map_or(MAX_TEXT_BYTES, |it| it.saturating_mul(CHARACTER_BYTES));
    matches!(ty, DataType::Text | DataType::Varchar | DataType::Bpchar).then_some(bytes)
}

fn precision(ty: DataType, typmod: Typmod) -> Option<i32> {
    match ty {
        DataType::Numeric => Some(typmod.precision_and_scale()?.0),
        DataType::Float4 => Some(f32::MANTISSA_DIGITS.cast_signed()),
        DataType::Float8 => Some(f64::MANTISSA_DIGITS.cast_signed()),
        _ => ty.is_integer().then(|| 8 * i32::from(ty.length())),
    }
}

fn radix(ty: DataType, typmod: Typmod) -> Option<i32> {
    if ty == DataType::Numeric { Some(10) } else { precision(ty, typmod).map(|_| 2) }
}

fn scale(ty: DataType, typmod: Typmod) -> Option<i32> {
    match ty {
        DataType::Numeric => Some(typmod.precision_and_scale()?.1),
        _ => ty.is_integer().then_some(0),
    }
}

/// The low half of a modifier holds the digits, and is all ones if there are none.
fn second_digits(ty: DataType, typmod: Typmod) -> Option<i32> {
    use DataType::{Date, Interval, Time, Timestamp, Timestamptz, Timetz};
    match ty {
        Date => Some(0),
        Time | Timetz | Timestamp | Timestamptz | Interval => Some((typmod.0 & 0xFFFF).min(6)),
        _ => None,
    }
}

fn interval_fields(ty: DataType, typmod: Typmod) -> Option<String> {
    Some(typmod.format(ty).strip_prefix("interval ")?.to_ascii_uppercase())
        .filter(|_| ty == DataType::Interval)
}

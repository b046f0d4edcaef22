//! What the builders of both types agree on: how SQL values become strings, keys and members.

use smol_str::{SmolStr, format_smolstr};

use crate::expr::functions::array::wrong_subscript_count;
use crate::expr::prelude::*;
use crate::types::{RecordValue, TimeZone};

/// Whether JSON has a number for the value. It has none for NaN or infinity.
pub fn is_number(value: &Datum) -> bool {
    match value {
        Datum::Int2(_) | Datum::Int4(_) | Datum::Int8(_) => true,
        Datum::Numeric(value) => value.is_finite(),
        _ => value.as_f64().is_some_and(f64::is_finite),
    }
}

/// A scalar's usual text, except that booleans are spelled out and dates follow ISO 8601.
pub fn text(value: &Datum, zone: &TimeZone) -> SmolStr {
    match value {
        Datum::Text(text) | Datum::Bpchar(text) => text.clone(),
        Datum::Bool(value) => format_smolstr!("{value}"),
        Datum::Date(_) => value.to_text(&TimeZone::utc()).into(),
        Datum::Timestamp(_) | Datum::Timestamptz(_) => {
            let text = value.to_text(&zone.unstyled());
            let Some((date, rest)) = text.split_once(' ') else { return text.into() };
            let (time, era) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
            let offset = time.split_once(['+', '-']);
            let minutes =
                if offset.is_some_and(|(_, offset)| offset.len() == 2) { ":00" } else { "" };
            format_smolstr!("{date}T{time}{minutes}{era}")
        }
        _ => value.to_text(zone).into(),
    }
}

pub fn key(value: &Datum, zone: &TimeZone) -> Result<SmolStr> {
    match value {
        Datum::Null => bail!(InvalidParameterValue, "field name must not be null"),
        Datum::Array(_) | Datum::Record(_) | Datum::Json(_) | Datum::Jsonb(_) => {
            bail!(InvalidParameterValue, "key value must be scalar, not array, composite, or json")
        }
        _ => Ok(text(value, zone)),
    }
}

/// The keys and values from which an object is built.
pub type Pairs<'a> = Vec<(&'a Datum, &'a Datum)>;

/// Pairs up arguments that alternate between keys and values.
pub fn argument_pairs<'a>(call: &Call<'a>) -> Result<Pairs<'a>> {
    call.check_size_of_args()?;
    let (pairs, []) = call.args.as_chunks() else {
        bail!(InvalidParameterValue, "argument list must have even number of elements");
    };
    Ok(pairs.iter().map(|&[key, value]| (key, value)).collect())
}

/// Makes pairs from one array that alternates between keys and values or has two columns, or from
/// an array of keys and an array of values.
pub fn array_pairs<'a>(call: &Call<'a>) -> Result<Pairs<'a>> {
    let (first, dimensions) = (&call.array(0)?.items, call.array(0)?.dimensions());
    match (&dimensions[..], call.optional(1, Call::array)?) {
        ([] | [_], None) => {}
        ([_, row], None) if row.length == 2 => {}
        ([_, _], None) => bail!(ArraySubscriptError, "array must have two columns"),
        ([] | [_], Some(values)) if !values.is_multidimensional() => {}
        _ => return Err(wrong_subscript_count()),
    }
    let pairs: Pairs = match (call.arg(1), first.as_chunks()) {
        (Datum::Array(values), _) if values.items.len() == first.len() => {
            first.iter().zip(&values.items).collect()
        }
        (Datum::Array(_), _) => bail!(ArraySubscriptError, "mismatched array dimensions"),
        (_, (pairs, [])) => pairs.iter().map(|[key, value]| (key, value)).collect(),
        _ => bail!(ArraySubscriptError, "array must have even number of elements"),
    };
    if pairs.iter().any(|(key, _)| key.is_null()) {
        bail!(NullValueNotAllowed, "null value not allowed for object key");
    }
    Ok(pairs)
}

/// Fields without names are called `f1`, `f2` and so on.
pub fn fields(record: &RecordValue) -> impl Iterator<Item = (SmolStr, &Datum)> {
    record.fields.iter().enumerate().map(|(index, value)| {
        let name = record.names.as_ref().and_then(|names| names.get(index).cloned());
        (name.unwrap_or_else(|| format_smolstr!("f{}", index + 1)), value)
    })
}

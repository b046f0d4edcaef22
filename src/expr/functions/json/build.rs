//! SQL values as `jsonb`.

use super::{document, scalars};
use crate::expr::aggregate::AggregateBody::Collect;
use crate::expr::aggregate::aggregate;
use crate::expr::prelude::*;
use crate::types::{Jsonb, Numeric, Subarray, TimeZone};

pub static FUNCTIONS: &[Function] = &[
    scalar("to_jsonb", &[ANY_ELEMENT], JSONB, |call| document(convert(call.arg(0), call.zone())?))
        .zoned(),
    builder("jsonb_build_array", |call| {
        call.check_size_of_args()?;
        document(array(call.args.iter().copied(), call.zone())?)
    }),
    builder("jsonb_build_object", |call| object(scalars::argument_pairs(call)?, call.zone())),
    scalar("jsonb_object", &[TEXT_ARRAY, TEXT_ARRAY], JSONB, |call| {
        object(scalars::array_pairs(call)?, call.zone())
    })
    .optional(1),
    aggregate(
        "jsonb_agg",
        &[ANY_ELEMENT],
        JSONB,
        Collect(|inputs| match inputs.rows {
            [] => Ok(Datum::Null),
            rows => document(array(rows.iter().map(|args| &args[0]), inputs.zone)?),
        }),
    )
    .zoned(),
    aggregate(
        "jsonb_object_agg",
        &[ANY, ANY],
        JSONB,
        Collect(|inputs| match inputs.rows {
            [] => Ok(Datum::Null),
            rows => object(rows.iter().map(|args| (&args[0], &args[1])).collect(), inputs.zone),
        }),
    )
    .partial()
    .zoned(),
];

const fn builder(name: &'static str, body: fn(&Call) -> Result<Datum>) -> Function {
    scalar(name, &[ANY], JSONB, body).variadic().optional(1).takes_nulls().zoned()
}

fn convert(value: &Datum, zone: &TimeZone) -> Result<Jsonb> {
    Ok(match value {
        Datum::Null => Jsonb::Null,
        Datum::Bool(value) => Jsonb::Bool(*value),
        Datum::Json(text) => Jsonb::parse(text)?,
        Datum::Jsonb(value) => Jsonb::clone(value),
        Datum::Array(value) => nested(value.whole(), zone)?,
        Datum::Record(record) => {
            let members =
                scalars::fields(record).map(|(name, value)| Ok((name, convert(value, zone)?)));
            Jsonb::object(members.collect::<Result<_>>()?)
        }
        _ if !scalars::is_number(value) => Jsonb::String(scalars::text(value, zone)),
        Datum::Numeric(value) => Jsonb::Number(value.clone()),
        _ if let Some(integer) = value.as_i64() => Jsonb::Number(integer.into()),
        // Through text, since a cast would keep fewer of a float's digits.
        _ => Jsonb::Number(Numeric::parse(&value.to_text(zone))?),
    })
}

fn array<'a>(items: impl Iterator<Item = &'a Datum>, zone: &TimeZone) -> Result<Jsonb> {
    items.map(|item| convert(item, zone)).collect::<Result<_>>().map(Jsonb::Array)
}

fn nested(value: Subarray, zone: &TimeZone) -> Result<Jsonb> {
    match value.parts() {
        Some(parts) => {
            parts.map(|part| nested(part, zone)).collect::<Result<_>>().map(Jsonb::Array)
        }
        None => array(value.items.iter(), zone),
    }
}

fn object(pairs: scalars::Pairs, zone: &TimeZone) -> Result<Datum> {
    let member = |(key, value)| Ok((scalars::key(key, zone)?, convert(value, zone)?));
    document(Jsonb::object(pairs.into_iter().map(member).collect::<Result<_>>()?))
}

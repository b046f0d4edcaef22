//! The functions that are named after the range types and the multirange types, and build them.

use super::ranges;
use crate::expr::prelude::*;
use crate::types::{Cut, RangeKind, RangeValue, Span};

macro_rules! constructors {
    ($($kind:ident $bound:ident $range:literal $multirange:literal,)+) => {&[
        $(
            builder($range, &[$bound, $bound], RangeKind::$kind, |call| {
                range(call, RangeKind::$kind)
            }),
            builder($range, &[$bound, $bound, TEXT], RangeKind::$kind, |call| {
                range(call, RangeKind::$kind)
            }),
            scalar(
                $multirange,
                &[Param::Exact(DataType::Range(RangeKind::$kind))],
                Param::Exact(DataType::Multirange(RangeKind::$kind)),
                |call| multirange(call, RangeKind::$kind),
            )
            .variadic()
            .optional(1)
            .takes_nulls(),
        )+
        scalar("multirange", &[ANY_RANGE], ANY_MULTIRANGE, |call| {
            multirange(call, call.range(0)?.kind)
        })
        .infallible(),
    ]};
}

pub(in crate::expr::functions) static FUNCTIONS: &[Function] = constructors! {
    Int4 INT4 "int4range" "int4multirange",
    Int8 INT8 "int8range" "int8multirange",
    Numeric NUMERIC "numrange" "nummultirange",
    Timestamp TIMESTAMP "tsrange" "tsmultirange",
    Timestamptz TIMESTAMPTZ "tstzrange" "tstzmultirange",
    Date DATE "daterange" "datemultirange",
};

const fn builder(
    name: &'static str,
    params: &'static [Param],
    kind: RangeKind,
    body: ScalarBody,
) -> Function {
    scalar(name, params, Param::Exact(DataType::Range(kind)), body).takes_nulls().partial()
}

/// A NULL bound leaves its side open.
fn range(call: &Call, kind: RangeKind) -> Result<Datum> {
    let brackets = match call.args.get(2) {
        None => "[)",
        Some(Datum::Null) => {
            bail!(DataException, "range constructor flags argument must not be null")
        }
        Some(_) => call.text(2)?,
    };
    let &[opening @ (b'[' | b'('), closing @ (b']' | b')')] = brackets.as_bytes() else {
        return Err(sql_error!(SyntaxError, "invalid range bound flags")
            .with_hint("Valid values are \"[]\", \"[)\", \"(]\", and \"()\"."));
    };
    let start = Cut::lower(call.arg(0).clone(), opening == b'[');
    let end = Cut::upper(call.arg(1).clone(), closing == b']');
    ok(RangeValue::single(kind, Span::checked(start, end)?))
}

fn multirange(call: &Call, kind: RangeKind) -> Result<Datum> {
    match call.args {
        [Datum::Null] => Ok(Datum::Null),
        args if args.iter().any(|arg| arg.is_null()) => {
            bail!(NullValueNotAllowed, "multirange values cannot contain null members")
        }
        args => {
            let spans = ranges(args.iter().copied()).flat_map(|range| range.spans.iter().cloned());
            ok(RangeValue::multi(kind, spans)?)
        }
    }
}

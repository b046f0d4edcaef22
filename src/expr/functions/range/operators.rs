//! The operators on ranges and multiranges.

use super::property;
use crate::expr::prelude::*;
use crate::types::{Cut, RangeValue, Spans};

macro_rules! tests {
    ($($left:ident $right:ident),+; with_element: $($any:ident)+) => {&[
        $(
            property("@>", &[$left, $right], |call| ok(call.range(0)?.contains(call.range(1)?))),
            property("<@", &[$left, $right], |call| ok(call.range(1)?.contains(call.range(0)?))),
            property("&&", &[$left, $right], |call| ok(call.range(0)?.overlaps(call.range(1)?))),
            property("<<", &[$left, $right], |call| {
                ok(is_at_most(call.range(0)?.end(), call.range(1)?.start()))
            }),
            property(">>", &[$left, $right], |call| {
                ok(is_at_most(call.range(1)?.end(), call.range(0)?.start()))
            }),
            property("&<", &[$left, $right], |call| {
                ok(is_at_most(call.range(0)?.end(), call.range(1)?.end()))
            }),
            property("&>", &[$left, $right], |call| {
                ok(is_at_most(call.range(1)?.start(), call.range(0)?.start()))
            }),
            property("-|-", &[$left, $right], are_adjacent),
        )+
        $(
            property("@>", &[$any, ANY_ELEMENT], |call| {
                ok(call.range(0)?.contains_value(call.arg(1)))
            }),
            property("<@", &[ANY_ELEMENT, $any], |call| {
                ok(call.range(1)?.contains_value(call.arg(0)))
            }),
        )+
    ]};
}

pub(in crate::expr::functions) static TESTS: &[Function] = tests! {
    ANY_RANGE ANY_RANGE,
    ANY_RANGE ANY_MULTIRANGE,
    ANY_MULTIRANGE ANY_RANGE,
    ANY_MULTIRANGE ANY_MULTIRANGE;
    with_element: ANY_RANGE ANY_MULTIRANGE
};

pub(in crate::expr::functions) static COMBINATIONS: &[Function] = &[
    scalar("+", &[ANY_RANGE, ANY_RANGE], ANY_RANGE, union).partial(),
    scalar("-", &[ANY_RANGE, ANY_RANGE], ANY_RANGE, difference).partial(),
    scalar("*", &[ANY_RANGE, ANY_RANGE], ANY_RANGE, intersection).infallible(),
    scalar("+", &[ANY_MULTIRANGE, ANY_MULTIRANGE], ANY_MULTIRANGE, union),
    scalar("-", &[ANY_MULTIRANGE, ANY_MULTIRANGE], ANY_MULTIRANGE, difference),
    scalar("*", &[ANY_MULTIRANGE, ANY_MULTIRANGE], ANY_MULTIRANGE, intersection),
];

/// An empty range has no cuts, and lies on neither side of anything.
fn is_at_most(low: Option<&Cut>, high: Option<&Cut>) -> bool {
    low.zip(high).is_some_and(|(low, high)| low.compare(high).is_le())
}

fn are_adjacent(call: &Call) -> Result<Datum> {
    let leads_into = |first: &RangeValue, second: &RangeValue| {
        first.end().zip(second.start()).is_some_and(|(end, start)| end.compare(start).is_eq())
    };
    let (a, b) = (call.range(0)?, call.range(1)?);
    ok(leads_into(a, b) || leads_into(b, a))
}

fn union(call: &Call) -> Result<Datum> {
    combine(call, "union", RangeValue::union)
}

fn difference(call: &Call) -> Result<Datum> {
    combine(call, "difference", RangeValue::difference)
}

fn intersection(call: &Call) -> Result<Datum> {
    combine(call, "intersection", RangeValue::intersection)
}

fn combine(
    call: &Call,
    noun: &str,
    operation: fn(&RangeValue, &RangeValue) -> Spans,
) -> Result<Datum> {
    call.check_size_of_args()?;
    let left = call.range(0)?;
    let spans = operation(left, call.range(1)?);
    if !left.is_multi && spans.len() > 1 {
        bail!(DataException, "result of range {noun} would not be contiguous");
    }
    ok(RangeValue { spans, ..*left })
}

//! Functions, operators and aggregates on ranges and multiranges. Both are one kind of value, so
//! one body serves both.

pub(super) mod construct;
pub(super) mod operators;

use crate::expr::aggregate::AggregateBody::Collect;
use crate::expr::aggregate::{Inputs, aggregate};
use crate::expr::prelude::*;
use crate::types::{Cut, RangeValue, Span};

macro_rules! for_both {
    ($($any:ident)+) => {&[
        $(
            scalar("lower", &[$any], ANY_ELEMENT, |call| bound(call.range(0)?.start()))
                .infallible(),
            scalar("upper", &[$any], ANY_ELEMENT, |call| bound(call.range(0)?.end()))
                .infallible(),
            property("isempty", &[$any], |call| ok(call.range(0)?.spans.is_empty())),
            property("lower_inc", &[$any], |call| {
                ok(call.range(0)?.spans.first().is_some_and(Span::includes_start))
            }),
            property("upper_inc", &[$any], |call| {
                ok(call.range(0)?.spans.last().is_some_and(Span::includes_end))
            }),
            property("lower_inf", &[$any], |call| {
                ok(call.range(0)?.start() == Some(&Cut::BelowAll))
            }),
            property("upper_inf", &[$any], |call| ok(call.range(0)?.end() == Some(&Cut::AboveAll))),
            aggregate("range_agg", &[$any], ANY_MULTIRANGE, Collect(union_of_all)),
            aggregate("range_intersect_agg", &[$any], $any, Collect(intersection_of_all)),
        )+
        scalar("range_merge", &[ANY_RANGE, ANY_RANGE], ANY_RANGE, |call| {
            ok(call.range(0)?.hull(call.range(1)?))
        })
        .infallible(),
        scalar("range_merge", &[ANY_MULTIRANGE], ANY_RANGE, |call| {
            ok(call.range(0)?.hull(call.range(0)?))
        })
        .infallible(),
        set("unnest", &[ANY_MULTIRANGE], &[ANY_RANGE], unnest).infallible(),
    ]};
}

pub(super) static FUNCTIONS: &[Function] = for_both!(ANY_RANGE ANY_MULTIRANGE);

const fn property(name: &'static str, params: &'static [Param], body: ScalarBody) -> Function {
    scalar(name, params, BOOL, body).infallible()
}

fn bound(cut: Option<&Cut>) -> Result<Datum> {
    ok(cut.and_then(Cut::value).cloned())
}

fn unnest(call: &Call) -> Result<Rows> {
    let RangeValue { kind, spans, .. } = call.range(0)?.clone();
    column_of(spans.into_iter().map(move |span| Datum::from(RangeValue::single(kind, Some(span)))))
}

/// The ranges among some values, which leaves out the NULLs.
fn ranges<'a>(values: impl Iterator<Item = &'a Datum>) -> impl Iterator<Item = &'a RangeValue> {
    values.filter_map(|value| if let Datum::Range(range) = value { Some(&**range) } else { None })
}

fn union_of_all(inputs: &Inputs) -> Result<Datum> {
    let mut all = ranges(inputs.rows.iter().map(|args| &args[0])).peekable();
    let Some(kind) = all.peek().map(|first| first.kind) else { return Ok(Datum::Null) };
    ok(RangeValue::multi(kind, all.flat_map(|range| range.spans.iter().cloned()))?)
}

fn intersection_of_all(inputs: &Inputs) -> Result<Datum> {
    let mut all = ranges(inputs.rows.iter().map(|args| &args[0]));
    let Some(mut common) = all.next().cloned() else { return Ok(Datum::Null) };
    all.for_each(|next| common.spans = common.intersection(next));
    ok(common)
}

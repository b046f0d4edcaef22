//! Recognizes the *plain comparisons* with the clock: `value op bound`, where only the value reads
//! the row and only the bound reads the clock. Other comparisons are solved into that form where
//! the result is exactly the same.

use super::{is_reading, reads_clock};
use crate::error::Result;
use crate::expr::{CompareOp, Expr, ExprKind, Volatility};
use crate::plan::exprs::{choose, size, take};
use crate::types::datetime::MICROS_PER_SECOND;
use crate::types::{DataType, Datum, Interval, Numeric};

/// A comparison with COALESCE is split only up to this size, because splitting doubles it.
const MAX_SPLIT_SIZE: usize = 64;

#[derive(PartialEq)]
pub struct Comparison {
    pub value: Expr,
    pub op: CompareOp,
    pub bound: Expr,
}

/// The comparison's value may itself read the clock.
pub fn as_comparison(expr: &Expr) -> Option<Comparison> {
    let comparison = |value: &Expr, op, bound: &Expr| Comparison {
        value: value.clone(),
        op,
        bound: bound.clone(),
    };
    if expr.ty == DataType::Bool && is_reading(expr) {
        return Some(comparison(&Expr::boolean(true), CompareOp::Eq, expr));
    }
    both_ways(expr).find_map(|(left, op, right)| match op {
        CompareOp::NotDistinct => None,
        _ if is_reading(right) => Some(comparison(left, op, right)),
        _ => solved(left, op, right).or_else(|| solved_in_seconds(left, op, right)),
    })
}

/// Rewrites the forms in which the clock is not an operand of its own.
pub fn normalize(expr: &mut Expr) -> Result<()> {
    expr.children_mut().try_for_each(normalize)?;
    if let Some(split) = split_coalesce(expr) {
        *expr = split;
    }
    // `age(born)` is `age(current_date, born)`.
    if let ExprKind::Call { function, args } = &mut expr.kind
        && function.volatility == Volatility::Clock
        && let [time] = &mut args[..]
        && matches!(time.ty, DataType::Timestamp | DataType::Timestamptz)
    {
        let today = Expr::call("current_date", Vec::new())?.cast(time.ty);
        *expr = Expr::call(function.name, vec![today, take(time)])?;
    }
    Ok(())
}

/// A comparison as it is written, and then with its operands swapped.
fn both_ways(expr: &Expr) -> impl Iterator<Item = (&Expr, CompareOp, &Expr)> {
    let ways = match &expr.kind {
        ExprKind::Compare { op, left, right } => {
            Some([(&**left, *op, &**right), (&**right, op.mirrored(), &**left)])
        }
        _ => None,
    };
    ways.into_iter().flatten()
}

/// Rewrites `coalesce(quit, now()) > x` as a choice between `now() > x` and `quit > x`.
fn split_coalesce(expr: &Expr) -> Option<Expr> {
    both_ways(expr).find_map(|(left, op, right)| {
        let ExprKind::Coalesce(values) = &left.kind else { return None };
        let [value, reading] = &values[..] else { return None };
        let compare = |left: &Expr| Expr::compare(op, left.clone(), right.clone());
        (!reads_clock(value) && is_reading(reading) && size(expr) <= MAX_SPLIT_SIZE)
            .then(|| choose(value.clone().is_null(), compare(reading), compare(value)))
    })
}

/// Rewrites `now() - at < distance` as `at > now() - distance`, and likewise for `at - now()` and
/// for dates. A distance that comes from the row goes to the row's side instead.
fn solved(difference: &Expr, op: CompareOp, distance: &Expr) -> Option<Comparison> {
    let ExprKind::Call { function, args } = &difference.kind else { return None };
    let [first, second] = args.as_slice() else { return None };
    let ways = [(first, op, second, ("+", -1)), (second, op.mirrored(), first, ("-", 1))];
    let (value, op, clock, (shift, sign)) =
        ways.into_iter().find(|way| function.is_time_difference && is_reading(way.2))?;
    let distance = match (first.ty, distance.as_literal()) {
        (DataType::Date, Some(Datum::Int4(_))) => distance.clone(),
        (DataType::Date, _) => return None,
        // Intervals compare by their spans, while adding a day or a month follows the calendar.
        (_, Some(Datum::Interval(interval))) => interval_of(interval.span().try_into().ok()?),
        _ => {
            let sign = Expr::literal(Datum::Int4(sign), DataType::Int4);
            let value = Expr::call("freshet_add_span", vec![value.clone(), distance.clone(), sign]);
            return Some(Comparison { value: value.ok()?, op, bound: clock.clone() });
        }
    };
    let bound = Expr::call(shift, vec![clock.clone(), distance]).ok()?;
    Some(Comparison { value: value.clone(), op, bound })
}

/// Solves `extract(epoch FROM now() - at) < 60` as `now() - at < '60 seconds'`.
fn solved_in_seconds(seconds: &Expr, op: CompareOp, distance: &Expr) -> Option<Comparison> {
    let Datum::Numeric(distance) = distance.as_literal()? else { return None };
    let difference = seconds.children().last().filter(|it| it.ty == DataType::Interval)?;
    let epoch = Expr::literal(Datum::text("epoch"), DataType::Text);
    if *seconds != Expr::call("extract", vec![epoch, difference.clone()]).ok()? {
        return None;
    }
    let exact = distance.mul(&MICROS_PER_SECOND.into()).ok()?;
    let micros = exact.to_i64().filter(|micros| exact.compare(&Numeric::from(*micros)).is_eq())?;
    solved(difference, op, &interval_of(micros))
}

fn interval_of(micros: i64) -> Expr {
    Expr::literal(Interval::from_micros(micros).into(), DataType::Interval)
}

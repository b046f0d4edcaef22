//! Fragments that compare rows with the clock.
//!
//! Each comparison `value op bound`, in which only the value reads the row and only the bound reads
//! the clock, is made by an operator that appends its verdict to the row. What is left of the
//! expression reads that column, and no longer depends on the time.

use super::ordered::rows_table;
use super::{Cutter, Inputs, Stream};
use crate::error::Result;
use crate::expr::{CompareOp, Expr, ExprKind, Volatility};
use crate::plan::exprs::only_if;
use crate::plan::fragment::admit::admit_expr;
use crate::plan::fragment::{DraftTable, OperatorPlan, TemporalPlan};
use crate::plan::{guards, reads_columns};
use crate::types::{DataType, Datum, Interval, Typmod};

#[derive(PartialEq)]
struct Comparison {
    value: Expr,
    op: CompareOp,
    bound: Expr,
}

impl Cutter<'_> {
    /// Replaces each comparison with the clock in `exprs` by a new column of the stream, and
    /// refuses any other use of the clock.
    pub(super) fn read_clock(&mut self, mut stream: Stream, exprs: &mut [Expr]) -> Result<Stream> {
        let (width, mut comparisons) = (stream.types.len(), Vec::new());
        for expr in exprs {
            extract(expr, &mut Vec::new(), width, &mut comparisons)?;
            admit_expr(expr, Volatility::Zoned)?;
        }
        for comparison in comparisons {
            stream = self.temporal(stream, comparison)?;
        }
        Ok(stream)
    }

    /// Adds the operator that appends the comparison's result to each row.
    fn temporal(&mut self, stream: Stream, comparison: Comparison) -> Result<Stream> {
        let Comparison { value, op, bound } = comparison;
        let bound = over_time(bound)?;
        [&value, &bound].into_iter().try_for_each(|expr| admit_expr(expr, Volatility::Zoned))?;

        let width = stream.types.len();
        let columns = stream.types.iter().enumerate().map(|(at, ty)| Expr::column(at, *ty));
        let mut inputs = Inputs { exprs: columns.collect() };
        let plan = OperatorPlan::Temporal(TemporalPlan { column: inputs.add(value), op, bound });
        let mut types = inputs.types();
        let clock = DraftTable::new("clock", &[], &[("time", DataType::Timestamptz)]);
        let tables = vec![rows_table(&types), clock];
        let output: Vec<_> = (0..width).chain([types.len()]).collect();
        types.push(DataType::Bool);
        let stream = self.project(stream, inputs.exprs);
        let stream = self.operator(plan, vec![(stream, &[])], tables, types, None);
        Ok(self.select(stream, &output))
    }
}

pub(super) fn reads_clock(expr: &Expr) -> bool {
    expr.volatility() == Volatility::Clock
}

/// Moves the comparisons in `expr` to `found`, whose verdicts will be the columns from `width` on.
fn extract(
    expr: &mut Expr,
    guards: &mut Vec<Expr>,
    width: usize,
    found: &mut Vec<Comparison>,
) -> Result<()> {
    if !reads_clock(expr) {
        return Ok(());
    }
    let Some(Comparison { mut value, op, bound }) = as_comparison(expr) else {
        let extract = |child: &mut Expr, guards: &mut _| extract(child, guards, width, found);
        return guards::for_each_child(expr, guards, extract);
    };
    extract(&mut value, guards, width, found)?;
    if let Some(guard) = guards::all(guards.iter()).filter(|_| value.can_fail()) {
        value = only_if(guard, value);
    }
    let comparison = Comparison { value, op, bound };
    let index = found.iter().position(|known| *known == comparison).unwrap_or_else(|| {
        found.push(comparison);
        found.len() - 1
    });
    *expr = Expr::column(width + index, DataType::Bool);
    Ok(())
}

fn is_bound(expr: &Expr) -> bool {
    reads_clock(expr) && !reads_columns(expr)
}

fn as_comparison(expr: &Expr) -> Option<Comparison> {
    let comparison = |value: &Expr, op, bound: &Expr| Comparison {
        value: value.clone(),
        op,
        bound: bound.clone(),
    };
    if expr.ty == DataType::Bool && is_bound(expr) {
        return Some(comparison(&Expr::boolean(true), CompareOp::Eq, expr));
    }
    let ExprKind::Compare { op, left, right } = &expr.kind else { return None };
    let mut ways = [(left, *op, right), (right, op.mirrored(), left)].into_iter();
    ways.find_map(|(left, op, right)| match op {
        CompareOp::NotDistinct => None,
        _ if is_bound(right) => Some(comparison(left, op, right)),
        _ => solved(left, op, right),
    })
}

/// Rewrites `now() - at < distance` as `at > now() - distance`, and likewise for `at - now()` and
/// for dates.
fn solved(difference: &Expr, op: CompareOp, distance: &Expr) -> Option<Comparison> {
    let ExprKind::Call { function, args } = &difference.kind else { return None };
    let [first, second] = args.as_slice() else { return None };
    let distance = match (first.ty, distance.as_literal()?) {
        _ if !function.is_time_difference => return None,
        (DataType::Date, Datum::Int4(_)) => distance.clone(),
        // Intervals compare by their spans, while adding a day or a month follows the calendar.
        (DataType::Timestamp | DataType::Timestamptz, Datum::Interval(interval)) => {
            let span = Interval::from_micros(interval.span().try_into().ok()?);
            Expr::literal(span.into(), DataType::Interval)
        }
        _ => return None,
    };
    let ways = [(first, op, second, "+"), (second, op.mirrored(), first, "-")];
    let (value, op, clock, shift) = ways.into_iter().find(|way| is_bound(way.2))?;
    let bound = Expr::call(shift, vec![clock.clone(), distance]).ok()?;
    Some(Comparison { value: value.clone(), op, bound })
}

/// Makes a bound read the time from column 0.
fn over_time(mut bound: Expr) -> Result<Expr> {
    let mut outcome = Ok(());
    bound.rewrite(&mut |node| {
        let ExprKind::Call { function, args } = &node.kind else { return };
        let digits = args.iter().map(|arg| arg.as_literal()?.as_i64()).collect::<Option<Vec<_>>>();
        let Some(digits) = digits.filter(|_| function.volatility == Volatility::Clock) else {
            return;
        };
        match Typmod::new(node.ty, &digits) {
            Ok(typmod) => {
                let arg = Box::new(Expr::column(0, DataType::Timestamptz));
                node.kind = ExprKind::Cast { arg, typmod, is_explicit: true };
            }
            Err(error) => outcome = Err(error),
        }
    });
    outcome.map(|()| bound)
}

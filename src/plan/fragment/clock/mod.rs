//! Makes the clock an input of a view, wherever the view does more than compare a row with it.
//!
//! A node such as `Project(current_date - joined)` has its input joined with the *clock row*, whose
//! one column is the time, and reads that column in place of the clock:
//!
//! ```text
//! Project(time::date - joined)
//!   Join
//!     Scan member
//!     Values(freshet_instant(current_date))
//! ```
//!
//! The arguments of `freshet_instant` are the node's *readings*: its largest expressions that read
//! the clock and no column. The clock row is replaced only when a reading changes. Until then its
//! time is as good as the present, so the join recomputes its rows no more often than it must. The
//! readings stay in the node, where they fail only for the rows that reach them.
//!
//! A plain [`comparison`] stays as it is, because the temporal operator touches only the rows whose
//! verdict changes.

mod comparison;
mod notice;
mod schedule;

pub(super) use comparison::{Comparison, as_comparison};
pub use notice::costly_clock;
pub use schedule::Schedule;

use super::{Head, JobGraph, OperatorPlan};
use crate::error::Result;
use crate::expr::{Expr, ExprKind, Volatility};
use crate::plan::exprs::{filtered, is_on_side, substitute, take};
use crate::plan::{Join, JoinKind, Plan, Side, reads_columns};
use crate::types::{DataType, Datum, Typmod};

const INSTANT: &str = "freshet_instant";

/// Rewrites an optimized plan so that it reads the clock only in clock rows and in comparisons.
pub fn join_with_clock(plan: &mut Plan) -> Result<()> {
    if let Plan::Values { rows, .. } = plan
        && rows.iter().flatten().any(reads_clock)
    {
        let mut rows: Vec<_> = rows.drain(..).map(|row| Plan::unit().project(row)).collect();
        *plan = if rows.len() == 1 { rows.remove(0) } else { Plan::Union(rows) };
    }
    plan.inputs_mut().into_iter().try_for_each(join_with_clock)?;
    if !plan.exprs().into_iter().any(reads_clock) {
        return Ok(());
    }
    plan.exprs_mut().into_iter().try_for_each(comparison::normalize)?;
    let (mut columns, width) = (plan.column_exprs(), plan.width());
    let place = match plan {
        Plan::Join(join) => {
            columns = extend_sides(join, columns)?;
            width
        }
        Plan::Filter { input, predicate } => {
            filter_early(input, predicate);
            extend_input(plan)?
        }
        _ => extend_input(plan)?,
    };
    if plan.width() > width {
        columns.iter_mut().skip(place).for_each(|column| column.map_columns(&|at| at + 1));
        *plan = plan.take().project(columns);
    }
    Ok(())
}

/// The readings of a clock row, over the time as column 0, or `None` for any other plan.
pub(super) fn readings_of(plan: &Plan) -> Option<Result<Vec<Expr>>> {
    let Plan::Values { rows, .. } = plan else { return None };
    match &rows.first()?.first()?.kind {
        ExprKind::Call { function, args } if function.name == INSTANT => {
            Some(args.iter().map(|reading| over_time(reading.clone(), 0)).collect())
        }
        _ => None,
    }
}

/// Makes a job's comparisons read the time in whole seconds if a clock row of the job does.
/// Otherwise `at <= now()` could let a row through for which `now() - at` is still negative.
pub(super) fn synchronize(graph: &mut JobGraph) -> Result<()> {
    let counts_seconds = graph.fragments.iter().any(|fragment| match &fragment.plan.head {
        Head::Operator(OperatorPlan::Clock(plan)) => Schedule::of(&plan.readings).counts_seconds(),
        _ => false,
    });
    for fragment in graph.fragments.iter_mut().filter(|_| counts_seconds) {
        if let Head::Operator(OperatorPlan::Temporal(plan)) = &mut fragment.plan.head
            && Schedule::of(std::slice::from_ref(&plan.bound)).counts_seconds()
        {
            let unit = Expr::literal(Datum::text("second"), DataType::Text);
            let time = Expr::call("date_trunc", vec![unit, time_column(0)])?;
            plan.bound = substitute(take(&mut plan.bound), &[time]);
        }
    }
    Ok(())
}

pub(super) fn reads_clock(expr: &Expr) -> bool {
    expr.volatility() == Volatility::Clock
}

/// Whether the expression reads the clock and no column.
fn is_reading(expr: &Expr) -> bool {
    reads_clock(expr) && !reads_columns(expr)
}

/// Makes a reading take the time from a column.
pub(super) fn over_time(mut reading: Expr, column: usize) -> Result<Expr> {
    let mut outcome = Ok(());
    reading.rewrite(&mut |node| {
        let ExprKind::Call { function, args } = &node.kind else { return };
        let digits = args.iter().map(|arg| arg.as_literal()?.as_i64()).collect::<Option<Vec<_>>>();
        let Some(digits) = digits.filter(|_| function.volatility == Volatility::Clock) else {
            return;
        };
        match Typmod::new(node.ty, &digits) {
            Ok(typmod) => {
                let arg = Box::new(time_column(column));
                node.kind = ExprKind::Cast { arg, typmod, is_explicit: true };
            }
            Err(error) => outcome = Err(error),
        }
    });
    outcome.map(|()| reading)
}

fn time_column(column: usize) -> Expr {
    Expr::column(column, DataType::Timestamptz)
}

/// Whether the expression reads the clock outside of plain comparisons.
fn needs_clock_row(expr: &Expr) -> bool {
    reads_clock(expr)
        && match as_comparison(expr) {
            Some(comparison) => needs_clock_row(&comparison.value),
            None => is_reading(expr) || expr.children().any(needs_clock_row),
        }
}

/// The readings that are to come from one clock row, and the column in which its time will be.
struct ClockRow {
    column: usize,
    readings: Vec<Expr>,
}

impl ClockRow {
    fn at(column: usize) -> Self {
        Self { column, readings: Vec::new() }
    }

    /// Makes `expr` read this row in place of the clock, except in the plain comparisons that pass
    /// `may_stay`.
    fn serve(&mut self, expr: &mut Expr, may_stay: &impl Fn(&Expr) -> bool) -> Result<()> {
        let is_plain = || as_comparison(expr).is_some() && !needs_clock_row(expr);
        if !reads_clock(expr) || (is_plain() && may_stay(expr)) {
            return Ok(());
        }
        if !is_reading(expr) {
            return expr.children_mut().try_for_each(|child| self.serve(child, may_stay));
        }
        if !self.readings.contains(expr) {
            self.readings.push(expr.clone());
        }
        *expr = over_time(take(expr), self.column)?;
        Ok(())
    }

    /// Appends the time to the rows of `input`, if anything reads it.
    fn append_to(self, input: &mut Plan) -> Result<()> {
        if self.readings.is_empty() {
            return Ok(());
        }
        let rows = vec![vec![Expr::call(INSTANT, self.readings)?]];
        let clock = Plan::Values { rows, types: vec![DataType::Timestamptz] };
        *input = match input.take() {
            input if input == Plan::unit() => clock,
            input => Plan::join(JoinKind::Inner, input, clock, None),
        };
        Ok(())
    }
}

/// Gives the time to a node that has one input, and returns the column at which it was added.
fn extend_input(node: &mut Plan) -> Result<usize> {
    let mut clock = ClockRow::at(node.inputs()[0].width());
    let column = clock.column;
    if let Plan::Window { partition, calls, .. } = node {
        // An offset cannot differ between the rows of a partition, so the time becomes a key.
        let frames = calls.iter_mut().map(|call| &mut call.frame);
        let offsets = frames.flat_map(|frame| [frame.start.offset_mut(), frame.end.offset_mut()]);
        offsets.flatten().try_for_each(|offset| clock.serve(offset, &|_| false))?;
        partition.extend((!clock.readings.is_empty()).then(|| time_column(column)));
    }
    node.exprs_mut().into_iter().try_for_each(|expr| clock.serve(expr, &|_| true))?;
    clock.append_to(node.inputs_mut()[0]).map(|()| column)
}

/// Moves the terms that need no clock row to a filter of their own, so that the rows which they
/// reject are neither stored nor recomputed. A term that can fail stays behind its guards.
fn filter_early(input: &mut Plan, predicate: &mut Expr) {
    if !needs_clock_row(predicate) {
        return;
    }
    let (mut early, mut late) = (Vec::new(), Vec::new());
    for term in take(predicate).into_conjuncts() {
        let is_guarded = !late.is_empty() && term.can_fail() && !reads_clock(&term);
        if is_guarded || needs_clock_row(&term) { late.push(term) } else { early.push(term) }
    }
    *input = filtered(input.take(), early);
    *predicate = Expr::and(late);
}

/// Gives the time to the sides of a join. `columns` are the join's columns, and are returned as
/// they lie afterwards.
fn extend_sides(join: &mut Join, mut columns: Vec<Expr>) -> Result<Vec<Expr>> {
    let width = join.left.width();
    let (mut left, mut right) = (ClockRow::at(width), ClockRow::at(join.right.width()));
    for key in &mut join.keys {
        left.serve(&mut key.left, &|_| true)?;
        right.serve(&mut key.right, &|_| true)?;
    }
    if let Some(condition) = &mut join.condition {
        // Until it is known whether the left side grows, its time is the column after the right's.
        let right_time = width + right.column;
        let side = if first_column_beside_clock(condition) < Some(width) {
            left.column = right_time + 1;
            &mut left
        } else {
            right.column = right_time;
            &mut right
        };
        // A comparison that reads both sides can only be made after the join, as a filter.
        let is_inner = join.kind == JoinKind::Inner;
        let is_on = |expr: &Expr, side| is_on_side(expr, side, width);
        side.serve(condition, &|it| is_inner || is_on(it, Side::Left) || is_on(it, Side::Right))?;
        columns.push(take(condition));
    }
    if !left.readings.is_empty() {
        let left_time = width + join.right.width() + 1;
        let moved = |at| if at == left_time { width } else { at + usize::from(at >= width) };
        columns.iter_mut().for_each(|column| column.map_columns(&moved));
    }
    join.condition = join.condition.take().and_then(|_| columns.pop());
    left.append_to(&mut join.left)?;
    right.append_to(&mut join.right)?;
    Ok(columns)
}

/// A column that is computed with the clock. If the time comes from that column's side of a join,
/// `a.at > now() - b.ttl` is still a bound on one side by the other.
fn first_column_beside_clock(expr: &Expr) -> Option<usize> {
    let inner =
        expr.children().filter(|it| needs_clock_row(it)).find_map(first_column_beside_clock);
    inner.or_else(|| expr.columns().first().copied())
}

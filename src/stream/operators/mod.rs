//! The incremental operators.
//!
//! Each one turns a piece's changes to its inputs into the changes to its output. They share a
//! method: sort or hash the changes by key, visit each key's state once, and emit the difference
//! between what the key gave before and what it gives now. The output goes to the vnode of that
//! key, so a row is always retracted where it was added.
//!
//! A row that makes an expression fail yields an error with the row's count. Expressions in views
//! are deterministic, so the row's retraction fails alike and takes the error back.

mod aggregate;
mod arranged;
mod clock;
mod counted_row;
mod join;
mod round_limit;
mod running;
mod temporal;
#[cfg(test)]
mod tests;
mod top_n;
mod unique;
mod window;

use super::{Cause, Change, Operator, TurnContext};
use crate::catalog::Vnode;
use crate::error::{Error, Result, bail};
use crate::expr::Expr;
use crate::plan::fragment::OperatorPlan;
use crate::types::Row;
pub(super) use aggregate::combiner;

/// The only vnode of a fragment whose distribution is `Single`.
const ONLY_VNODE: Vnode = Vnode(0);

/// The most rows that a set-returning function, a recomputed group or a window's partition may
/// have, with each duplicate counted.
const MAX_UNFOLDED_ROWS: i64 = 50_000_000;

pub fn build(plan: &OperatorPlan) -> Box<dyn Operator> {
    match plan.clone() {
        OperatorPlan::Values(rows) => Box::new(ValuesOperator(rows)),
        OperatorPlan::RoundLimit { column } => Box::new(round_limit::RoundLimit { column }),
        OperatorPlan::Merge => Box::new(MergeOperator),
        OperatorPlan::Unique(plan) => Box::new(unique::UniqueOperator(plan)),
        OperatorPlan::Aggregate(plan) => Box::new(aggregate::AggregateOperator(plan)),
        OperatorPlan::Join(plan) => Box::new(join::JoinOperator::new(*plan)),
        OperatorPlan::TopN(plan) => Box::new(top_n::TopNOperator(plan)),
        OperatorPlan::Window(plan) => Box::new(window::WindowOperator::new(plan)),
        OperatorPlan::Clock(plan) => Box::new(clock::ClockOperator::new(&plan)),
        OperatorPlan::Running(plan) => Box::new(running::RunningOperator(plan)),
        OperatorPlan::Temporal(plan) => Box::new(temporal::TemporalOperator(plan)),
    }
}

struct ValuesOperator(Vec<Vec<Expr>>);

impl Operator for ValuesOperator {
    fn start(&self, context: &mut TurnContext<'_>) -> Result<()> {
        for (index, exprs) in self.0.iter().enumerate() {
            let row: Result<Row> = exprs.iter().map(|expr| expr.eval(&[], context.env)).collect();
            emit_or_fail(row, Cause::Constant(index), ONLY_VNODE, 1, context);
        }
        Ok(())
    }

    fn apply(&self, _inputs: Vec<Vec<Change>>, _context: &mut TurnContext<'_>) -> Result<()> {
        Ok(())
    }
}

struct MergeOperator;

impl Operator for MergeOperator {
    fn apply(&self, inputs: Vec<Vec<Change>>, context: &mut TurnContext<'_>) -> Result<()> {
        for Change { vnode, row, count } in only_input(inputs) {
            context.emit(vnode, &row, count);
        }
        Ok(())
    }
}

fn only_input(inputs: Vec<Vec<Change>>) -> Vec<Change> {
    inputs.into_iter().next().expect("the operator has an input port")
}

/// The error of an operator that has been planned without the state to handle a retraction.
#[cold]
fn unexpected_retraction() -> Error {
    Error::internal("a row was retracted from an append-only stream")
}

fn emit_or_fail(
    row: Result<Row>,
    cause: Cause<'_>,
    vnode: Vnode,
    count: i64,
    context: &mut TurnContext<'_>,
) {
    match row {
        Ok(row) => context.emit(vnode, &row, count),
        Err(error) => context.fail(error, cause, count),
    }
}

/// Separates two kinds of error. The outer one is a disk error from a spool, which ends the step.
/// The inner one is an expression's error, which the view stores as a result.
fn unless_of_disk<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.is_of_disk() => Err(error),
        outcome => Ok(outcome),
    }
}

pub(super) fn check_unfolded(rows: i64, what: &str) -> Result<()> {
    if rows > MAX_UNFOLDED_ROWS {
        bail!(ProgramLimitExceeded, "{what} in a view has more than {MAX_UNFOLDED_ROWS} rows");
    }
    Ok(())
}

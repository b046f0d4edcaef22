//! Fragments that read the clock: clock rows, and comparisons of rows with the clock.
//!
//! Each comparison `value op bound`, in which only the value reads the row and only the bound reads
//! the clock, is made by an operator that appends its verdict to the row. What is left of the
//! expression reads that column, and no longer depends on the time.

use super::ordered::rows_table;
use super::{Cutter, Inputs, Stream};
use crate::error::Result;
use crate::expr::{Expr, Volatility};
use crate::plan::exprs::only_if;
use crate::plan::fragment::admit::admit_expr;
use crate::plan::fragment::clock::{Comparison, as_comparison, over_time, reads_clock};
use crate::plan::fragment::{ClockPlan, DraftTable, OperatorPlan, TemporalPlan};
use crate::plan::guards;
use crate::types::DataType;

impl Cutter<'_> {
    pub(super) fn clock(&mut self, readings: Vec<Expr>, wanted: &[usize]) -> Result<Stream> {
        readings.iter().try_for_each(|reading| admit_expr(reading, Volatility::Zoned))?;
        let (plan, types) =
            (OperatorPlan::Clock(ClockPlan { readings }), vec![DataType::Timestamptz]);
        let stream = self.operator(plan, Vec::new(), vec![clock_table()], types, None);
        Ok(self.select(stream, wanted))
    }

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
        let bound = over_time(bound, 0)?;
        [&value, &bound].into_iter().try_for_each(|expr| admit_expr(expr, Volatility::Zoned))?;

        let width = stream.types.len();
        let columns = stream.types.iter().enumerate().map(|(at, ty)| Expr::column(at, *ty));
        let mut inputs = Inputs { exprs: columns.collect() };
        let plan = OperatorPlan::Temporal(TemporalPlan { column: inputs.add(value), op, bound });
        let mut types = inputs.types();
        let tables = vec![rows_table(&types), clock_table()];
        let output: Vec<_> = (0..width).chain([types.len()]).collect();
        types.push(DataType::Bool);
        let stream = self.project(stream, inputs.exprs);
        let stream = self.operator(plan, vec![(stream, &[])], tables, types, None);
        Ok(self.select(stream, &output))
    }
}

fn clock_table() -> DraftTable {
    DraftTable::new("clock", &[], &[("time", DataType::Timestamptz)])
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

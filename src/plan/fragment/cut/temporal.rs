//! The fragment of a filter that reads the clock.

use super::ordered::rows_table;
use super::{Cutter, Inputs, Stream};
use crate::error::Result;
use crate::expr::{CompareOp, Expr, ExprKind, Volatility};
use crate::plan::fragment::admit::admit_expr;
use crate::plan::fragment::{DraftTable, OperatorPlan, TemporalFilterPlan, choose, mirrored};
use crate::types::DataType;

impl Cutter<'_> {
    /// Accepts `value op bound`, in which only the value reads the row and only the bound reads
    /// the clock, perhaps with OR and terms that do not read the clock. The stream keeps its
    /// columns, and may gain more.
    pub(super) fn temporal_filter(&mut self, stream: Stream, term: &Expr) -> Result<Stream> {
        let (temporal, steady): (Vec<_>, Vec<_>) =
            term.clone().into_disjuncts().into_iter().partition(reads_clock);
        let (mut value, op, mut bound) = separate(Expr::or(temporal));
        bound.rewrite(&mut |node| {
            if matches!(&node.kind, ExprKind::Call { args, .. } if args.is_empty())
                && reads_clock(node)
            {
                *node = Expr::column(0, DataType::Timestamptz).cast(node.ty);
            }
        });
        [&value, &bound].into_iter().try_for_each(|expr| admit_expr(expr, Volatility::Zoned))?;

        let columns = stream.types.iter().enumerate().map(|(at, ty)| Expr::column(at, *ty));
        let mut inputs = Inputs { exprs: columns.collect() };
        let mut exempt = None;
        if !steady.is_empty() {
            let is_exempt = Expr::or(steady);
            if value.can_fail() {
                let null = Expr::null(value.ty);
                value = choose(is_exempt.clone(), null, value);
            }
            exempt = Some(inputs.add(is_exempt));
        }
        let plan = TemporalFilterPlan { column: inputs.add(value), op, bound, exempt };
        let types = inputs.types();
        let clock = DraftTable::new("clock", &[], &[("time", DataType::Timestamptz)]);
        let tables = vec![rows_table(&types), clock];
        let stream = self.project(stream, inputs.exprs);
        Ok(self.operator(
            OperatorPlan::TemporalFilter(plan),
            vec![(stream, &[])],
            tables,
            types,
            None,
        ))
    }
}

fn reads_clock(expr: &Expr) -> bool {
    expr.volatility() == Volatility::Clock
}

/// Splits a term into `value op bound`. If it cannot be split, the value still reads the clock.
fn separate(term: Expr) -> (Expr, CompareOp, Expr) {
    let is_bound = |expr: &Expr| expr.columns().is_empty();
    if is_bound(&term) {
        return (Expr::boolean(true), CompareOp::Eq, term);
    }
    match term.kind {
        ExprKind::Compare { op, left, right }
            if op != CompareOp::NotDistinct && is_bound(&right) =>
        {
            (*left, op, *right)
        }
        ExprKind::Compare { op, left, right }
            if op != CompareOp::NotDistinct && is_bound(&left) =>
        {
            (*right, mirrored(op), *left)
        }
        _ => (term, CompareOp::Eq, Expr::boolean(true)),
    }
}

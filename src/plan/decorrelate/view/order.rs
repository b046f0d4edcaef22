//! Order and row counts, in the form that a view needs.
//!
//! A view's changes have no order, so a `Sort` means nothing by itself. But `array_agg` or LIMIT
//! over a sorted subquery depend on the order of their input, so they are given the sort keys as
//! their own ORDER BY.

use super::{Decorrelator, has_subquery};
use crate::error::Result;
use crate::expr::{CompareOp, Expr, ExprKind, Frame, SortKey, Upkeep, Volatility, WindowCall};
use crate::plan::exprs::{aggregate_call, int8};
use crate::plan::{Plan, reads_outer};
use crate::types::{DataType, Datum, SortOrder};

impl Decorrelator<'_> {
    /// Copies the input's order into a node that depends on it, and turns a top-n's OFFSET and
    /// LIMIT into literals.
    pub(super) fn settle_order(&self, mut node: Plan) -> Result<Plan> {
        match &mut node {
            Plan::Aggregate { input, calls, .. } => {
                let mut unordered = calls
                    .iter_mut()
                    .filter(|call| {
                        call.order_by.is_empty()
                            && !call.distinct
                            && matches!(call.upkeep(), Upkeep::Recompute)
                    })
                    .peekable();
                if unordered.peek().is_some() {
                    let order = expose_order(input);
                    unordered.for_each(|call| call.order_by = order.clone());
                }
            }
            Plan::TopN { input, order, offset, limit, .. } => {
                let mut is_constant = true;
                for (count, clause) in [(offset, "OFFSET"), (limit, "LIMIT")] {
                    let Some(expr) = count else { continue };
                    let clause = Expr::literal(Datum::text(clause), DataType::Text);
                    *expr = Expr::call("freshet_row_count", vec![expr.clone(), clause])?;
                    if reads_outer(expr)
                        || has_subquery(expr)
                        || expr.volatility() > Volatility::Zoned
                    {
                        is_constant = false;
                    } else {
                        *count = expr.eval(&[], &self.env)?.as_i64().map(int8);
                    }
                }
                let columns = input.column_exprs();
                if order.is_empty() {
                    *order = expose_order(input);
                }
                if !is_constant {
                    return Ok(by_rank(node)?.project(columns));
                }
                if node.width() > columns.len() {
                    return Ok(node.project(columns));
                }
            }
            _ => {}
        }
        Ok(node)
    }
}

/// The order in which a query would give the plan's rows, if it has one. The plan may gain
/// trailing columns.
pub fn expose_order(plan: &mut Plan) -> Vec<SortKey> {
    match plan {
        Plan::Sort { order, .. } => order.clone(),
        Plan::TopN { partition, order, .. } if partition.is_empty() => order.clone(),
        Plan::Filter { input, .. } => expose_order(input),
        Plan::Project { input, exprs } => {
            let mut order = expose_order(input);
            for key in &mut order {
                let column = Expr::column(exprs.len(), key.expr.ty);
                exprs.push(std::mem::replace(&mut key.expr, column));
            }
            order
        }
        Plan::Expand { input, ordinality, .. } if **input == Plan::unit() => {
            *ordinality = true;
            let expr = Expr::column(plan.width() - 1, DataType::Int8);
            vec![SortKey { expr, order: SortOrder::default() }]
        }
        _ => Vec::new(),
    }
}

/// Rewrites a top-n whose OFFSET or LIMIT is not constant as a filter on `row_number()` and
/// `rank()`, which become two more columns.
fn by_rank(node: Plan) -> Result<Plan> {
    let Plan::TopN { input, partition, order, offset, limit, with_ties } = node else {
        return Ok(node);
    };
    let call = |name| {
        let function = aggregate_call(name, Vec::new())?.function;
        Ok(WindowCall {
            function,
            args: Vec::new(),
            filter: None,
            frame: Frame::default(),
            ty: DataType::Int8,
        })
    };
    let calls = ["row_number", "rank"].into_iter().map(call).collect::<Result<_>>()?;
    let [number, rank] = [0, 1].map(|at| Expr::column(input.width() + at, DataType::Int8));
    let or = |count: Option<Expr>, absent| {
        let values = count.into_iter().chain([int8(absent)]).collect();
        Expr { kind: ExprKind::Coalesce(values), ty: DataType::Int8 }
    };
    let (offset, limit) = (or(offset, 0), or(limit, i64::MAX));
    let place =
        Expr::call("-", vec![if with_ties { rank } else { number.clone() }, offset.clone()])?;
    let terms = vec![
        Expr::compare(CompareOp::Gt, number, offset),
        Expr::compare(CompareOp::Gt, limit.clone(), int8(0)),
        Expr::compare(CompareOp::LtEq, place, limit),
    ];
    Ok(Plan::Window { input, partition, order, calls }.filter(Expr::and(terms)))
}

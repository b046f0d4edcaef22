//! Turns a filter on `row_number()` or `rank()` into a top-n.
//!
//! A change moves the ranks of all later rows. When only the first few ranks are wanted, a top-n
//! beneath the window keeps the partition that small, or replaces the window altogether.

use crate::expr::WindowBody::{DenseRank, Rank, RowNumber};
use crate::expr::{Body, CompareOp, Expr, ExprKind};
use crate::plan::Plan;
use crate::plan::exprs::int8;

/// Says whether the plan has changed.
pub fn limit_ranked_rows(plan: &mut Plan) -> bool {
    let mut has_changed = false;
    plan.rewrite(&mut |node| has_changed |= limit_node(node).is_some());
    has_changed
}

fn limit_node(node: &mut Plan) -> Option<()> {
    let Plan::Filter { input: window, predicate } = node else { return None };
    let Plan::Window { input, partition, order, calls } = window.as_mut() else { return None };
    // Only ranks have the same values over a partition's first rows as over all its rows.
    let mut bodies = calls.iter().map(|call| call.function.body);
    if !bodies.all(|body| matches!(body, Body::Window(RowNumber | Rank | DenseRank))) {
        return None;
    }
    let width = input.width();
    let mut terms = predicate.clone().into_conjuncts();
    let (index, with_ties, limit, is_implied) =
        terms.iter().enumerate().find_map(|(index, term)| {
            let (column, limit, is_implied) = upper_bound(term)?;
            let with_ties = match calls.get(column.checked_sub(width)?)?.function.body {
                Body::Window(RowNumber) => false,
                Body::Window(Rank) => true,
                _ => return None,
            };
            Some((index, with_ties, limit, is_implied))
        })?;
    **input = Plan::TopN {
        input: Box::new(input.take()),
        partition: partition.clone(),
        order: order.clone(),
        offset: None,
        limit: Some(int8(limit.max(0))),
        with_ties,
    };
    if is_implied {
        terms.remove(index);
        *predicate = Expr::and(terms);
    }
    Some(())
}

/// For a term such as `rank <= 3`, gives the column, the greatest rank that the term accepts, and
/// whether it accepts every smaller rank too.
fn upper_bound(term: &Expr) -> Option<(usize, i64, bool)> {
    let ExprKind::Compare { op, left, right } = &term.kind else { return None };
    let (column, value, op) = match (&left.kind, &right.kind) {
        (ExprKind::Column(column), ExprKind::Literal(value)) => (*column, value, *op),
        (ExprKind::Literal(value), ExprKind::Column(column)) => (*column, value, op.mirrored()),
        _ => return None,
    };
    let value = value.as_i64()?;
    match op {
        CompareOp::LtEq => Some((column, value, true)),
        CompareOp::Lt => Some((column, value.saturating_sub(1), true)),
        CompareOp::Eq => Some((column, value, value == 1)),
        _ => None,
    }
}

//! Moving expressions between operators.

use std::mem;

use crate::expr::{Expr, ExprKind};
use crate::plan::{Plan, Side};

/// Putting one expression into another can double it at each step, so it stops at this many nodes.
pub const MAX_INLINED_SIZE: usize = 4096;

pub fn take(expr: &mut Expr) -> Expr {
    mem::replace(expr, Expr::boolean(true))
}

pub fn size(expr: &Expr) -> usize {
    1 + expr.children().map(size).sum::<usize>()
}

/// Replaces each column by the expression that computes it.
pub fn substitute(mut expr: Expr, columns: &[Expr]) -> Expr {
    expr.rewrite(&mut |node| {
        if let ExprKind::Column(index) = node.kind {
            *node = columns[index].clone();
        }
    });
    expr
}

/// Whether [`substitute`] would leave `expr` at a reasonable size.
pub fn can_substitute(expr: &Expr, columns: &[Expr]) -> bool {
    let mut added = 0;
    expr.visit(&mut |node| {
        if let ExprKind::Column(index) = node.kind {
            added += size(&columns[index]) - 1;
        }
    });
    added <= MAX_INLINED_SIZE
}

/// Whether every column that `expr` reads passes `test`.
pub fn reads_only(expr: &Expr, test: impl Fn(usize) -> bool) -> bool {
    !expr.any(&|node| matches!(node.kind, ExprKind::Column(index) if !test(index)))
}

/// Whether an expression over a join's row reads no column of the other side.
pub fn is_on_side(expr: &Expr, side: Side, left_width: usize) -> bool {
    reads_only(expr, |column| (column < left_width) == (side == Side::Left))
}

/// From a join's row to the row of one side.
pub fn onto_side(mut expr: Expr, side: Side, left_width: usize) -> Expr {
    if side == Side::Right {
        expr.map_columns(&|column| column - left_width);
    }
    expr
}

pub fn shifted(mut expr: Expr, by: usize) -> Expr {
    expr.map_columns(&|column| column + by);
    expr
}

/// The AND of the terms. Those that cannot fail come first, so that they guard the others, and then
/// the cheap before the costly, which is PostgreSQL's order.
pub fn conjunction(mut terms: Vec<Expr>) -> Option<Expr> {
    terms.sort_by_cached_key(|term| (term.can_fail(), cost(term)));
    (!terms.is_empty()).then(|| Expr::and(terms))
}

pub fn filtered(plan: Plan, terms: Vec<Expr>) -> Plan {
    match conjunction(terms) {
        Some(predicate) => plan.filter(predicate),
        None => plan,
    }
}

pub fn terms_of(condition: Option<Expr>) -> Vec<Expr> {
    condition.map_or_else(Vec::new, Expr::into_conjuncts)
}

/// In calls of an operator.
fn cost(expr: &Expr) -> usize {
    let own = match expr.kind {
        ExprKind::Subquery { .. } => 1000,
        ExprKind::Call { .. }
        | ExprKind::Cast { .. }
        | ExprKind::Compare { .. }
        | ExprKind::Quantified { .. } => 1,
        _ => 0,
    };
    own + expr.children().map(cost).sum::<usize>()
}

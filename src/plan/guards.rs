//! The conditions under which a part of an expression is evaluated at all.
//!
//! A query may rely on CASE, AND, OR or COALESCE to avoid an error. A part that a view computes
//! ahead of the rest must then be computed only for the rows that pass its guards.

use super::exprs::choose;
use crate::error::Result;
use crate::expr::{CompareOp, Expr, ExprKind};

/// Calls `f` on each child in the order of evaluation, with that child's guards added to `guards`.
/// A child's guards are built from the earlier children, after `f` has rewritten them.
pub fn for_each_child(
    expr: &mut Expr,
    guards: &mut Vec<Expr>,
    mut f: impl FnMut(&mut Expr, &mut Vec<Expr>) -> Result<()>,
) -> Result<()> {
    let depth = guards.len();
    let is_not = |term: &Expr, value| {
        Expr::compare(CompareOp::NotDistinct, term.clone(), Expr::boolean(value)).negated()
    };
    // A term that is false ends an AND, and one that is true an OR.
    let decisive = matches!(expr.kind, ExprKind::Or(_));
    match &mut expr.kind {
        ExprKind::Case { branches, otherwise } => {
            for (condition, result) in branches {
                f(condition, guards)?;
                guards.push(condition.clone());
                f(result, guards)?;
                guards.pop();
                guards.push(is_not(condition, true));
            }
            f(otherwise, guards)?;
        }
        ExprKind::And(terms) | ExprKind::Or(terms) => {
            for term in terms {
                f(term, guards)?;
                guards.push(is_not(term, decisive));
            }
        }
        ExprKind::Coalesce(values) => {
            for value in values {
                f(value, guards)?;
                guards.push(value.clone().is_null());
            }
        }
        _ => expr.children_mut().try_for_each(|child| f(child, guards))?,
    }
    guards.truncate(depth);
    Ok(())
}

/// Builds a condition that holds if all the guards do. Unlike AND, it evaluates no guard after one
/// that is NULL.
pub fn all<'a>(guards: impl DoubleEndedIterator<Item = &'a Expr>) -> Option<Expr> {
    guards.rev().cloned().reduce(|inner, outer| choose(outer, inner, Expr::boolean(false)))
}

//! Turns subqueries into joins.
//!
//! A correlated plan is a function of its `Outer` values. [`lift`] makes a relation of it, by
//! moving the predicates that read those values up and out, into the condition of a join with the
//! outer rows:
//!
//! ```text
//! SELECT (SELECT count(*) FROM b WHERE b.k = a.k) FROM a
//! SELECT coalesce(g.n, 0) FROM a LEFT JOIN (SELECT k, count(*) n FROM b GROUP BY k) g ON g.k = a.k
//! ```
//!
//! Queries and views share that rewrite, and differ in when they apply it:
//!
//! - A [`query`] can also run a subquery for each row, so it takes a join only where the join is
//!   cheap and raises no new error.
//! - A [`view`] has no such choice. It joins every subquery, and evaluates what cannot be lifted
//!   over the distinct outer values.

mod lift;
mod query;
mod view;

pub use query::for_query;
pub use view::for_view;

use super::exprs::{can_substitute, substitute};
use super::{JoinKind, Plan, as_column};
use crate::expr::{AggregateCall, Env, Expr, ExprKind};

/// Splits a term of a filter into the kind of join that could replace it, and what it tests.
fn as_join_test(term: &Expr) -> (JoinKind, &Expr) {
    match &term.kind {
        ExprKind::Not(tested) => (JoinKind::Anti, tested),
        _ => (JoinKind::Semi, term),
    }
}

/// Gives a scalar subquery's value as an expression over the plan below its projections, and that
/// plan.
fn scalar_value(mut plan: &Plan) -> (Expr, &Plan) {
    let mut value = plan.column_exprs().swap_remove(0);
    while let Plan::Project { input, exprs } = plan
        && let Some(below) = inlined(&value, exprs)
    {
        (value, plan) = (below, &**input);
    }
    (value, plan)
}

/// Rewrites `expr` to compute `columns` itself, unless that would make it too large.
fn inlined(expr: &Expr, columns: &[Expr]) -> Option<Expr> {
    let fits = as_column(expr).is_some() || can_substitute(expr, columns);
    fits.then(|| substitute(expr.clone(), columns))
}

/// Moves a subquery's expression into the outer query, where `columns` stand for its columns and
/// `args` for its `Outer` values.
fn move_out(mut expr: Expr, columns: &[Expr], args: &[Expr]) -> Expr {
    expr.rewrite(&mut |node| match node.kind {
        ExprKind::Column(at) => *node = columns[at].clone(),
        ExprKind::Outer(index) => *node = args[index].clone(),
        _ => {}
    });
    expr
}

/// Moves an expression `shift` columns to the right, and puts `args` in place of its `Outer`
/// values.
fn rebind(mut expr: Expr, shift: usize, args: &[Expr]) -> Expr {
    expr.rewrite(&mut |node| match node.kind {
        ExprKind::Column(at) => node.kind = ExprKind::Column(at + shift),
        ExprKind::Outer(index) => *node = args[index].clone(),
        _ => {}
    });
    expr
}

/// Replaces the NULL that an outer join gives for a missing group by the call's result for no rows,
/// such as the 0 of `count`. This is safe because a call that has such a result never gives NULL.
fn or_empty(value: Expr, call: &AggregateCall, env: &dyn Env) -> Expr {
    match call.start().finish(call, env) {
        Ok(empty) if !empty.is_null() => {
            let ty = value.ty;
            Expr { kind: ExprKind::Coalesce(vec![value, Expr::literal(empty, ty)]), ty }
        }
        _ => value,
    }
}

fn can_fail(plan: &Plan) -> bool {
    plan.any_expr(Expr::can_fail)
}

//! Merges two projections in a row into one, and removes a projection that changes nothing.

use super::Context;
use crate::expr::{Expr, ExprKind};
use crate::plan::exprs::{substitute, take};
use crate::plan::{Plan, as_column};

pub fn rewrite(plan: &mut Plan, context: &Context) {
    plan.rewrite(&mut |node| {
        let Plan::Project { input, exprs } = node else { return };
        if let Plan::Project { input: below, exprs: inner } = &mut **input
            && can_merge(exprs, inner, context)
        {
            exprs.iter_mut().for_each(|expr| *expr = substitute(take(expr), inner));
            **input = below.take();
        }
        let is_in_place = |(position, expr): (usize, &Expr)| as_column(expr) == Some(position);
        // The projection above a write is its RETURNING clause, so it must stay.
        if !matches!(**input, Plan::Write(_))
            && exprs.iter().enumerate().all(is_in_place)
            && exprs.iter().map(|expr| expr.ty).eq(input.types())
        {
            *node = input.take();
        }
    });
}

/// Merging must not compute an expression twice, nor skip a volatile one.
fn can_merge(outer: &[Expr], inner: &[Expr], context: &Context) -> bool {
    let mut uses = vec![0; inner.len()];
    for expr in outer {
        expr.visit(&mut |node| {
            if let ExprKind::Column(column) = node.kind {
                uses[column] += 1;
            }
        });
    }
    let is_free = |expr: &Expr| expr.children().next().is_none();
    inner
        .iter()
        .zip(uses)
        .all(|(expr, uses)| (uses <= 1 || is_free(expr)) && !context.is_volatile(expr))
}

//! An aggregate subquery that is correlated by equalities becomes one grouping and a left join:
//!
//! ```text
//! SELECT (SELECT count(*) FROM b WHERE b.k = a.k) FROM a
//! SELECT coalesce(g.n, 0) FROM a LEFT JOIN (SELECT k, count(*) n FROM b GROUP BY k) g ON g.k = a.k
//! ```

use std::slice;

use super::correlation::{self, Correlation, lifted};
use super::exprs::{can_substitute, substitute};
use super::{Context, fold, semi_joins};
use crate::expr::{AggregateCall, CompareOp, Expr, ExprKind};
use crate::plan::{JoinKind, Plan, SubqueryKind, correlated_equality, reads_columns, reads_outer};

pub fn rewrite(plan: &mut Plan, context: &Context) {
    if context.subqueries.is_empty() {
        return;
    }
    plan.rewrite(&mut |node| match node {
        Plan::Project { input, exprs } => unnest(input, exprs, context),
        Plan::Filter { input, predicate } => {
            let columns = input.column_exprs();
            unnest(input, slice::from_mut(predicate), context);
            if input.width() > columns.len() {
                *node = node.take().project(columns);
            }
        }
        _ => {}
    });
}

fn unnest(input: &mut Plan, exprs: &mut [Expr], context: &Context) {
    for expr in exprs {
        expr.rewrite(&mut |call| {
            if let ExprKind::Subquery { id, args } = &call.kind
                && !context.is_volatile(call)
                && let Some(grouped) = Grouped::of(*id, args, input.width(), context)
            {
                *input = Plan::join(JoinKind::Left, input.take(), grouped.plan, Some(grouped.on));
                *call = grouped.value;
            }
        });
    }
}

/// The right side of the join, its condition, and what stands for the subquery.
struct Grouped {
    plan: Plan,
    on: Expr,
    value: Expr,
}

impl Grouped {
    fn of(id: usize, args: &[Expr], left_width: usize, context: &Context) -> Option<Self> {
        let subquery = &context.subqueries[id];
        if subquery.kind != SubqueryKind::Scalar
            || args.is_empty()
            || args.iter().any(Expr::can_fail)
        {
            return None;
        }
        let (value, input, calls) = as_aggregate(&subquery.plan)?;
        let split = Correlation::of(input.clone(), context)?;

        let (mut keys, mut on) = (Vec::new(), Vec::new());
        for condition in &split.conditions {
            let (inner, outer) =
                correlated_equality(condition).filter(|_| !condition.can_fail())?;
            let outer = Some(lifted(outer.clone(), args, 0)).filter(reads_columns)?;
            on.push(Expr::compare(
                CompareOp::Eq,
                outer,
                Expr::column(left_width + keys.len(), inner.ty),
            ));
            keys.push(inner.clone());
        }
        let mut calls = calls.to_vec();
        for expr in calls.iter_mut().flat_map(AggregateCall::exprs_mut) {
            *expr = split.over_plan(vec![expr.clone()])?.pop().filter(|expr| !reads_outer(expr))?;
        }
        let results =
            calls.iter().zip(keys.len()..).map(|(call, column)| result(call, column, context));
        let value = substitute(value, &results.collect::<Option<Vec<_>>>()?);

        let mut plan = Plan::Aggregate { input: Box::new(split.plan), keys, calls };
        if on.is_empty() || correlation::can_fail(&plan) {
            return None;
        }
        semi_joins::rewrite(&mut plan, context);
        let value = fold::folded(lifted(value, args, left_width), context);
        Some(Self { plan, on: Expr::and(on), value })
    }
}

/// For projections over an aggregate without keys: the first output as an expression over the
/// calls, the aggregate's input, and the calls.
fn as_aggregate(mut plan: &Plan) -> Option<(Expr, &Plan, &[AggregateCall])> {
    let mut value = plan.column_exprs().into_iter().next()?;
    loop {
        match plan {
            Plan::Project { input, exprs } if can_substitute(&value, exprs) => {
                value = substitute(value, exprs);
                plan = input;
            }
            Plan::Aggregate { input, keys, calls } if keys.is_empty() => {
                return Some((value, input, calls));
            }
            _ => return None,
        }
    }
}

/// The call's column, or its value over no rows where the join found no group. An aggregate that
/// has such a value, like count, is never NULL.
fn result(call: &AggregateCall, column: usize, context: &Context) -> Option<Expr> {
    let column = Expr::column(column, call.ty);
    let empty = call.start().finish(call, &context.env).ok()?;
    if empty.is_null() {
        return Some(column);
    }
    Some(Expr {
        kind: ExprKind::Coalesce(vec![column, Expr::literal(empty, call.ty)]),
        ty: call.ty,
    })
}

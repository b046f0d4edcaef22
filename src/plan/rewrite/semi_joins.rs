//! `WHERE EXISTS` and `WHERE IN` become semi joins, and `WHERE NOT EXISTS` an anti join, if there is
//! an equality to hash on. `NOT IN` is no anti join, because of NULLs; the executor hashes it.

use super::Context;
use super::correlation::{self, Correlation, lifted};
use super::exprs::{filtered, take};
use crate::expr::{Expr, ExprKind};
use crate::plan::shapes::literal_count;
use crate::plan::{JoinKind, Plan, Subquery, SubqueryKind, correlated_equality, reads_columns};

pub fn rewrite(plan: &mut Plan, context: &Context) {
    if context.subqueries.is_empty() {
        return;
    }
    plan.rewrite(&mut |node| {
        let Plan::Filter { input, predicate } = node else { return };
        let (mut left, mut rest) = (input.take(), Vec::new());
        let width = left.width();
        for term in take(predicate).into_conjuncts() {
            match as_join(&term, width, context) {
                Some((kind, mut right, condition)) => {
                    rewrite(&mut right, context);
                    left = Plan::join(kind, left, right, Some(condition));
                }
                None => rest.push(term),
            }
        }
        *node = filtered(left, rest);
    });
}

fn as_join(term: &Expr, left_width: usize, context: &Context) -> Option<(JoinKind, Plan, Expr)> {
    let (join_kind, call) = match &term.kind {
        ExprKind::Not(inner) => (JoinKind::Anti, &**inner),
        _ => (JoinKind::Semi, term),
    };
    let ExprKind::Subquery { id, args } = &call.kind else { return None };
    if context.is_volatile(call) || !args.iter().any(reads_columns) {
        return None;
    }
    let Subquery { kind, plan } = &context.subqueries[*id];
    let Correlation { plan, conditions, .. } = match kind {
        SubqueryKind::Exists => Correlation::of(deciding_existence(plan).clone(), context)?,
        SubqueryKind::Any { test, .. } if join_kind == JoinKind::Semi => {
            let mut split = Correlation::of(plan.clone(), context)?;
            if !split.conditions.is_empty() && correlation::can_fail(&split.plan) {
                return None;
            }
            split.conditions.extend(split.over_plan(test.clone().into_conjuncts())?);
            split
        }
        _ => return None,
    };
    conditions.iter().find_map(correlated_equality)?;
    Some((join_kind, plan, lifted(Expr::and(conditions), args, left_width)))
}

/// Skips the operators that give a row exactly when their input does.
fn deciding_existence(plan: &Plan) -> &Plan {
    match plan {
        Plan::Project { input, .. } | Plan::Sort { input, .. } => deciding_existence(input),
        Plan::Aggregate { input, keys, .. } if !keys.is_empty() => deciding_existence(input),
        Plan::TopN { input, offset: None, limit: Some(limit), .. }
            if literal_count(limit).is_some_and(|limit| limit > 0) =>
        {
            deciding_existence(input)
        }
        _ => plan,
    }
}

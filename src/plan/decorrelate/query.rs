//! Chooses the subqueries that a one-shot query joins. The executor runs the others for each row.
//!
//! - `WHERE EXISTS` and `WHERE IN` become semi joins, and `WHERE NOT EXISTS` an anti join. `NOT IN`
//!   is no anti join, because of NULLs; the executor hashes it.
//! - A scalar subquery that aggregates becomes one grouping and a left join.
//!
//! Each needs an equality to hash on. A join also reads inner rows that no outer row asks for, so
//! an expression that could fail on them prevents it. The exception is EXISTS, which PostgreSQL
//! joins in any case.

use super::lift::{Lifted, lift, lift_as_keys};
use super::{as_join_test, can_fail, move_out, or_empty, rebind, scalar_value};
use crate::expr::{Env, Expr, ExprKind};
use crate::plan::exprs::{conjunction, take};
use crate::plan::shapes::literal_count;
use crate::plan::{JoinKind, Plan, Subquery, SubqueryKind, Volatiles, fold};
use crate::plan::{correlated_equality, reads_columns, reads_outer};

pub fn for_query(plan: &mut Plan, subqueries: &[Subquery], volatiles: &Volatiles, env: &dyn Env) {
    if !subqueries.is_empty() {
        SubqueryJoiner { subqueries, volatiles, env }.rewrite(plan);
    }
}

struct SubqueryJoiner<'a> {
    subqueries: &'a [Subquery],
    volatiles: &'a Volatiles,
    env: &'a dyn Env,
}

impl SubqueryJoiner<'_> {
    fn rewrite(&self, plan: &mut Plan) {
        plan.rewrite(&mut |node| match node {
            Plan::Filter { input, predicate } => *node = self.filter(input.take(), take(predicate)),
            Plan::Project { input, exprs } => {
                exprs.iter_mut().for_each(|expr| self.join_aggregates(expr, input));
            }
            _ => {}
        });
    }

    fn filter(&self, mut input: Plan, predicate: Expr) -> Plan {
        let (columns, mut rest) = (input.column_exprs(), Vec::new());
        for term in predicate.into_conjuncts() {
            let (kind, tested) = as_join_test(&term);
            match self.lift_test(kind, tested) {
                Some((lifted, args)) => input = lifted.join(kind, input, args).0,
                None => rest.push(term),
            }
        }
        let Some(mut predicate) = conjunction(rest) else { return input };
        self.join_aggregates(&mut predicate, &mut input);
        let plan = input.filter(predicate);
        if plan.width() > columns.len() { plan.project(columns) } else { plan }
    }

    /// The right side of the semi or anti join that can replace `tested`, and the subquery's
    /// arguments.
    fn lift_test<'e>(&self, kind: JoinKind, tested: &'e Expr) -> Option<(Lifted, &'e [Expr])> {
        let (subquery, args) = self.as_joinable(tested)?;
        let mut lifted = match &subquery.kind {
            SubqueryKind::Exists => self.lift(deciding_existence(&subquery.plan))?,
            SubqueryKind::Any { test, .. } if kind == JoinKind::Semi => {
                let lifted = self.lift(&subquery.plan)?;
                // An uncorrelated predicate is lifted only if it can fail.
                let may_fail = can_fail(&lifted.plan) || !lifted.predicates.iter().all(reads_outer);
                if may_fail && !lifted.predicates.is_empty() {
                    return None;
                }
                lifted.filter(test)?
            }
            _ => return None,
        };
        lifted.predicates.iter().find_map(correlated_equality)?;
        self.rewrite(&mut lifted.plan);
        Some((lifted, args))
    }

    /// Replaces the aggregating subqueries in `expr` by columns that are joined to `input`.
    fn join_aggregates(&self, expr: &mut Expr, input: &mut Plan) {
        expr.rewrite(&mut |call| {
            if let Some(value) = self.join_aggregate(call, input) {
                *call = value;
            }
        });
    }

    fn join_aggregate(&self, call: &Expr, input: &mut Plan) -> Option<Expr> {
        let (subquery, args) = self.as_joinable(call)?;
        if subquery.kind != SubqueryKind::Scalar || args.iter().any(Expr::can_fail) {
            return None;
        }
        let (value, aggregate) = scalar_value(&subquery.plan);
        let Plan::Aggregate { input: rows, keys, calls } = aggregate else { return None };
        if !keys.is_empty() || !is_simply_correlated(rows) {
            return None;
        }
        let lifted = lift_as_keys(&self.folded(aggregate), &Lifted::whole)?;
        let is_key = |predicate: &Expr| {
            let outer = correlated_equality(predicate).map(|(_, it)| rebind(it.clone(), 0, args));
            outer.is_some_and(|outer| reads_columns(&outer)) && !predicate.can_fail()
        };
        if lifted.predicates.is_empty()
            || !lifted.predicates.iter().all(is_key)
            || lifted.plan.is_correlated()
            || can_fail(&lifted.plan)
            || calls.iter().any(|call| call.start().finish(call, self.env).is_err())
        {
            return None;
        }
        let (plan, results) = lifted.join(JoinKind::Left, input.take(), args);
        *input = plan;
        let results: Vec<_> =
            results.into_iter().zip(calls).map(|(it, call)| or_empty(it, call, self.env)).collect();
        Some(fold::folded(move_out(value, &results, args), self.env))
    }

    /// The subquery that `call` runs and its arguments, unless it is volatile or the same for every
    /// row.
    fn as_joinable<'e>(&self, call: &'e Expr) -> Option<(&Subquery, &'e [Expr])> {
        let ExprKind::Subquery { id, args } = &call.kind else { return None };
        let is_joinable = args.iter().any(reads_columns) && !self.volatiles.in_expr(call);
        is_joinable.then(|| (&self.subqueries[*id], args.as_slice()))
    }

    fn lift(&self, plan: &Plan) -> Option<Lifted> {
        let lifted =
            is_simply_correlated(plan).then(|| lift(&self.folded(plan), &Lifted::whole))?;
        (!lifted.plan.is_correlated()).then_some(lifted)
    }

    /// Constants are folded first, so that `date '2024-01-01' + 1` does not count as able to fail.
    fn folded(&self, plan: &Plan) -> Plan {
        let mut plan = plan.clone();
        fold::leniently(&mut plan, self.env);
        plan
    }
}

/// Whether only the filters, projections and inner join at the top of `plan` read `Outer` values.
///
/// `lift` can pass more operators than these. But a join cannot look up rows below a top-n or a
/// window, so it would read the whole table where a few runs of the subquery read a few keys.
fn is_simply_correlated(plan: &Plan) -> bool {
    match plan {
        Plan::Project { input, .. } | Plan::Filter { input, .. } => is_simply_correlated(input),
        Plan::Join(join) if join.kind == JoinKind::Inner => {
            !join.left.is_correlated() && !join.right.is_correlated()
        }
        _ => !plan.is_correlated(),
    }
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

//! Keeps a subquery from raising errors for rows that no outer row asks for.
//!
//! A query runs a subquery only for the outer rows that reach it. A view keeps its result ready,
//! and so sees all its input. These rewrites concern [partial](Expr::is_partial) expressions, and
//! make them wait for an outer row.

use super::domain::Domain;
use super::has_subquery;
use crate::expr::Expr;
use crate::plan::exprs::{conjunction, only_if, take};
use crate::plan::shapes::equality;
use crate::plan::shared::SharedPlans;
use crate::plan::{JoinKind, Plan, reads_columns, reads_outer};
use crate::types::DataType;

/// Rewrites `key = outer AND text::int > 0` so that the second term repeats the first as its guard.
/// It then reads the outer row, and no rewrite can move it below the join with that row.
pub fn tie_to_outer_row(plan: &mut Plan) {
    plan.rewrite(&mut |node| {
        let condition = match node {
            Plan::Filter { predicate, .. } => Some(predicate),
            Plan::Join(join) => join.condition.as_mut(),
            Plan::Project { input, exprs } => return tie_to_inner_row(input, exprs),
            _ => None,
        };
        let Some(condition) = condition.filter(|it| it.is_partial()) else { return };
        let mut terms = take(condition).into_conjuncts();
        let guards = terms.iter().filter(|term| reads_outer(term) && !term.is_partial());
        if let Some(guard) = conjunction(guards.cloned().collect()) {
            for term in terms.iter_mut().filter(|term| term.is_partial() && !reads_outer(term)) {
                *term = only_if(guard.clone(), take(term));
            }
        }
        *condition = Expr::and(terms);
    });
}

/// Keeps a partial result behind the filter beneath it, even after a comparison of that result has
/// been merged with the filter. One that reads only outer values is made to read a column as well,
/// so that it is not computed for an outer row that finds no inner one.
fn tie_to_inner_row(input: &Plan, exprs: &mut [Expr]) {
    let mut guards = match input {
        Plan::Filter { predicate, .. } => predicate.clone().into_conjuncts(),
        _ => Vec::new(),
    };
    // The terms that cannot fail come first in any case.
    guards.retain(Expr::can_fail);
    for expr in exprs.iter_mut().filter(|expr| expr.is_partial()) {
        let column = input.column_exprs().pop().filter(|_| !reads_columns(expr));
        let exists = column.map(Expr::is_null).map(|it| Expr::or(vec![it.clone(), it.negated()]));
        if let Some(guard) = conjunction(guards.iter().cloned().chain(exists).collect()) {
            *expr = only_if(guard, take(expr));
        }
    }
}

/// A query tests the terms that are the same for every row, such as an uncorrelated EXISTS, before
/// it reads a row. This makes them the guard of the filter's partial terms. An equality is left
/// alone, because it may be a join's key.
pub fn test_gates_first(plan: &mut Plan) {
    plan.rewrite(&mut |node| {
        let Plan::Filter { predicate, .. } = node else { return };
        let mut terms = take(predicate).into_conjuncts();
        let is_gate = |term: &&Expr| has_subquery(term) && !reads_columns(term);
        if let Some(gate) = conjunction(terms.iter().filter(is_gate).cloned().collect()) {
            let is_key = |term: &Expr| {
                equality(term).is_some_and(|(a, b)| [a, b].into_iter().all(reads_columns))
            };
            for term in
                terms.iter_mut().filter(|it| it.is_partial() && reads_columns(it) && !is_key(it))
            {
                *term = only_if(gate.clone(), take(term));
            }
        }
        *predicate = Expr::and(terms);
    });
}

/// Holds back the rows that would make an uncorrelated subquery fail, for as long as its `domain`
/// is empty. Only those rows are stored.
pub fn put_off_errors(mut plan: &mut Plan, domain: &Domain<'_>, shared: &SharedPlans<'_>) {
    // The last projections are computed above the join with the outer rows.
    while let Plan::Project { input, .. } = plan {
        plan = input;
    }
    if plan.any_expr(Expr::is_partial) && !domain.varies() {
        plan.rewrite(&mut |node| hold_failing_rows(node, domain, shared));
    }
}

fn hold_failing_rows(node: &mut Plan, domain: &Domain<'_>, shared: &SharedPlans<'_>) {
    let is_held = |expr: &Expr| expr.is_partial() && reads_columns(expr);
    let failures: Vec<_> = node.exprs().into_iter().filter(|it| is_held(it)).cloned().collect();
    let mut columns = node.column_exprs();
    let [input] = &mut node.inputs_mut()[..] else { return };
    if failures.is_empty() {
        return;
    }
    let rows = shared.share(input.take());
    let fails = Expr::or(failures.into_iter().map(Expr::fails).collect());
    let (kept, width) = (rows.column_exprs(), rows.width());
    let sound = rows.clone().filter(fails.clone().negated());
    let sound = sound.project([kept, vec![Expr::boolean(true)]].concat());
    // The expressions read the added column, so no rewrite can move them below this join.
    **input = Plan::Union(vec![
        sound,
        Plan::join(JoinKind::Inner, rows.filter(fails), is_asked(domain), None),
    ]);
    let is_filter = matches!(node, Plan::Filter { .. });
    for expr in node.exprs_mut().into_iter().filter(|it| is_held(it)) {
        let may_run = Expr::column(width, DataType::Bool);
        *expr = match is_filter {
            // Unlike AND in a value, a filter's AND evaluates no term after one that is NULL.
            true => only_if(Expr::and(vec![may_run, take(expr)]), Expr::boolean(true)),
            false => only_if(may_run, take(expr)),
        };
    }
    if node.width() > columns.len() {
        columns.iter_mut().skip(width).for_each(|column| column.map_columns(&|at| at + 1));
        *node = node.take().project(columns);
    }
}

/// Gives the one row TRUE while the domain has rows.
fn is_asked(domain: &Domain<'_>) -> Plan {
    let keys = vec![Expr::boolean(true)];
    Plan::Aggregate { input: Box::new(domain.rows()), keys, calls: Vec::new() }
}

//! Rewrites that keep a plan's result and make it cheaper. Each runs once, in the order listed.
//!
//! Errors are part of the result. A rewrite may evaluate an expression on fewer rows than before.
//! If the expression can fail, a rewrite may evaluate it on more rows only where PostgreSQL does so
//! too.

mod early_aggregates;
mod hash_lookups;
mod implied;
mod join_keys;
mod join_lookups;
mod join_order;
mod key_edges;
mod key_lists;
mod lookups;
mod merge_projections;
mod ordered_reads;
mod partitions;
mod prune;
mod push_filters;
mod stored_deletes;
mod top_n;

pub(super) use early_aggregates::aggregate_early;

use super::{Facts, Plan, Query, Subquery, SubqueryKind, Volatiles, decorrelate, fold};
use crate::error::Result;
use crate::expr::{Expr, ExprKind, FoldingEnv};
use crate::types::TimeZone;

type Rewrite = fn(&mut Plan, &Context);

const FOR_ALL: &[Rewrite] = &[
    push_filters::rewrite,
    join_order::rewrite,
    join_keys::rewrite,
    prune::rewrite,
    merge_projections::rewrite,
    top_n::rewrite,
];

/// These rewrites choose how a query reaches its rows. A view needs none of them, because it
/// receives every change to its inputs.
const FOR_ONE_SHOT: &[Rewrite] = &[
    partitions::rewrite,
    key_lists::rewrite,
    lookups::rewrite,
    hash_lookups::rewrite,
    join_lookups::rewrite,
    ordered_reads::rewrite,
];

struct Context<'a> {
    facts: &'a dyn Facts,
    env: FoldingEnv,
    /// The subqueries as the binder made them. Decorrelation works on copies.
    subqueries: &'a [Subquery],
    volatiles: Volatiles,
    is_for_view: bool,
    /// Whether an expression with a subquery must stay where it is, like a volatile one.
    pins_subqueries: bool,
}

/// Optimizes a query that runs once. It raises the errors of constant expressions, as PostgreSQL
/// does while it plans. The result is valid in `zone`, and for as long as the indexes in `facts`
/// exist.
pub fn optimize(query: Query, facts: &dyn Facts, zone: &TimeZone) -> Result<Query> {
    let Query { mut root, subqueries, mut ctes } = query;
    let context = Context::new(facts, zone, &subqueries);
    // `reached` lists the old ids of the subqueries that are still called, and a position in it is
    // the new id. Optimizing one subquery may add others.
    let mut reached = Vec::new();
    for plan in ctes.iter_mut().chain([&mut root]) {
        context.optimize(plan, &mut reached)?;
    }
    stored_deletes::rewrite(&mut root);
    let mut kept = Vec::new();
    while let Some(&id) = reached.get(kept.len()) {
        let Subquery { mut kind, mut plan } = subqueries[id].clone();
        match &mut kind {
            SubqueryKind::Exists => plan = plan.project(Vec::new()),
            SubqueryKind::Any { test, .. } => renumber_subqueries(test, &mut reached),
            SubqueryKind::Scalar | SubqueryKind::Array => {}
        }
        context.optimize(&mut plan, &mut reached)?;
        kept.push(Subquery { kind, plan });
    }
    Ok(Query { root, subqueries: kept, ctes })
}

/// Drops the rows and columns of a view's query that nothing needs. Decorrelation then evaluates
/// subqueries only for the outer rows for which a query would.
pub(super) fn narrow_before_decorrelation(query: &mut Query, facts: &dyn Facts, zone: &TimeZone) {
    let is_lateral = |node: &Plan| matches!(node, Plan::Apply { .. });
    if query.subqueries.is_empty() && !query.plans().any(|plan| plan.any(&is_lateral)) {
        return;
    }
    let volatiles = Volatiles::new(&query.subqueries);
    let mut context = Context { volatiles, ..Context::new(facts, zone, &[]) };
    let mut narrow = |plan: &mut Plan, pushes_filters: bool| {
        fold::leniently(plan, &context.env);
        context.pins_subqueries = true;
        if pushes_filters {
            push_filters::rewrite(plan, &context);
        }
        context.pins_subqueries = false;
        prune::rewrite(plan, &context);
    };
    query.ctes.iter_mut().chain([&mut query.root]).for_each(|plan| narrow(plan, true));
    for Subquery { kind, plan } in &mut query.subqueries {
        if *kind == SubqueryKind::Exists {
            *plan = plan.take().project(Vec::new());
        }
        // A correlated filter is easiest to lift from where it stands, so it moves only if it has
        // something to guard.
        let unfolds = |node: &Plan| is_lateral(node) || matches!(node, Plan::Expand { .. });
        let pushes_filters = plan.any(&unfolds) || plan.any_expr(Expr::is_partial);
        narrow(plan, pushes_filters);
    }
}

/// Optimizes a view's plan, which must already be decorrelated. A constant expression that fails is
/// left in the plan, to fail when a row reaches it.
pub fn optimize_for_view(mut plan: Plan, facts: &dyn Facts, zone: &TimeZone) -> Result<Plan> {
    let context = Context { is_for_view: true, ..Context::new(facts, zone, &[]) };
    fold::leniently(&mut plan, &context.env);
    FOR_ALL.iter().for_each(|rewrite| rewrite(&mut plan, &context));
    Ok(plan)
}

impl<'a> Context<'a> {
    fn new(facts: &'a dyn Facts, zone: &TimeZone, subqueries: &'a [Subquery]) -> Self {
        let volatiles = Volatiles::new(subqueries);
        Self {
            facts,
            env: FoldingEnv::new(zone.clone()),
            subqueries,
            volatiles,
            is_for_view: false,
            pins_subqueries: false,
        }
    }

    fn optimize(&self, plan: &mut Plan, reached: &mut Vec<usize>) -> Result<()> {
        if fold::strictly(plan, &self.env).is_err() {
            // The error counts only if something reads that expression.
            prune::rewrite(plan, self);
            fold::strictly(plan, &self.env)?;
        }
        decorrelate::for_query(plan, self.subqueries, &self.volatiles, &self.env);
        FOR_ALL.iter().chain(FOR_ONE_SHOT).for_each(|rewrite| rewrite(plan, self));
        if !self.subqueries.is_empty() {
            plan.rewrite(&mut |node| {
                node.exprs_mut().into_iter().for_each(|expr| renumber_subqueries(expr, reached));
            });
        }
        Ok(())
    }

    fn is_volatile(&self, expr: &Expr) -> bool {
        let is_subquery = |node: &Expr| matches!(node.kind, ExprKind::Subquery { .. });
        self.volatiles.in_expr(expr) || (self.pins_subqueries && expr.any(&is_subquery))
    }
}

fn renumber_subqueries(expr: &mut Expr, reached: &mut Vec<usize>) {
    expr.rewrite(&mut |expr| {
        if let ExprKind::Subquery { id, .. } = &mut expr.kind {
            *id = reached.iter().position(|known| known == id).unwrap_or_else(|| {
                reached.push(*id);
                reached.len() - 1
            });
        }
    });
}

//! Rewrites a view's query into a plan without subqueries, LATERAL or WITH.
//!
//! Lifting gives the plan that one would write by hand, but not every operator lets a predicate
//! pass. For the rest, [`domain`] evaluates the subquery for all distinct outer values at once, by
//! carrying them through every operator as leading columns. That always works, but reads the outer
//! rows twice. Whatever is read twice becomes a shared plan, so a view's plan grows linearly with
//! its query.
//!
//! The innermost subqueries go first, and treat the `Outer` values of the enclosing ones as
//! constants.

mod as_of;
mod demand;
mod domain;
mod expression;
mod extension;
mod input_order;
mod order;
mod quantified;
mod recursion;

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Result, bail};
use crate::expr::{Expr, ExprKind, SortKey, ZoneEnv};
use crate::plan::rewrite::narrow_before_decorrelation;
use crate::plan::shared::SharedPlans;
use crate::plan::{Facts, Join, JoinKind, Plan, Query, Subquery};
use crate::types::TimeZone;
use domain::Domain;
use extension::Extension;

/// The most nodes that one part of a plan may have, not counting the shared plans that it reads.
const MAX_NODES: usize = 10_000;

/// Gives the root of the plan, and adds the subplans that it reads more than once to `shared`.
pub fn for_view(
    mut query: Query,
    shared: &SharedPlans<'_>,
    facts: &dyn Facts,
    zone: &TimeZone,
) -> Result<Plan> {
    query.plans_mut().for_each(demand::test_gates_first);
    narrow_before_decorrelation(&mut query, facts, zone);
    merge_equal_subqueries(&mut query);
    let Query { root, subqueries, ctes } = query;
    let (env, flat_ctes) = (ZoneEnv(zone.clone()), BTreeMap::new());
    Decorrelator { subqueries, ctes, flat_ctes, shared, facts, env }.flatten(root)
}

/// Gives equal subqueries one id, so that they are joined once. One pass is enough, because a
/// nested subquery has a lower id than the one that calls it.
fn merge_equal_subqueries(query: &mut Query) {
    let renumber = |plan: &mut Plan, firsts: &[usize]| {
        let renumber = &mut |expr: &mut Expr| {
            if let ExprKind::Subquery { id, .. } = &mut expr.kind {
                *id = firsts.get(*id).copied().unwrap_or(*id);
            }
        };
        plan.rewrite(&mut |node| {
            node.exprs_mut().into_iter().for_each(|expr| expr.rewrite(renumber))
        });
    };
    let mut firsts = Vec::new();
    for id in 0..query.subqueries.len() {
        renumber(&mut query.subqueries[id].plan, &firsts);
        let is_same = |other: &Subquery| *other == query.subqueries[id];
        firsts.push(query.subqueries[..id].iter().position(is_same).unwrap_or(id));
    }
    query.ctes.iter_mut().chain([&mut query.root]).for_each(|plan| renumber(plan, &firsts));
}

fn check_size(plan: &Plan) -> Result<()> {
    if plan.node_count() > MAX_NODES {
        bail!(ProgramLimitExceeded, "the view's plan has more than {MAX_NODES} operators");
    }
    Ok(())
}

struct Decorrelator<'a> {
    subqueries: Vec<Subquery>,
    ctes: Vec<Plan>,
    /// The WITH queries that have been flattened, each with the order of its rows. The sort keys
    /// read trailing columns.
    flat_ctes: BTreeMap<usize, (Plan, Vec<SortKey>)>,
    shared: &'a SharedPlans<'a>,
    facts: &'a dyn Facts,
    env: ZoneEnv,
}

impl Decorrelator<'_> {
    /// Rewrites `plan` to give the same rows without subqueries, `Apply`, `Cte` or `Sort`.
    fn flatten(&mut self, plan: Plan) -> Result<Plan> {
        let mut plan = self.settle_order(plan)?;
        let is_nested = plan.exprs().into_iter().any(has_subquery);
        match plan {
            Plan::Sort { input, .. } => self.flatten(*input),
            Plan::Cte { .. } | Plan::Recursive { .. } => {
                let columns = plan.column_exprs();
                // Exposing the order of these two replaces them by flattened plans.
                self.expose_order(&mut plan)?;
                self.flatten(plan.project(columns))
            }
            Plan::Apply { kind, left, right, args, condition } => {
                self.lateral(kind, *left, *right, args, condition)
            }
            Plan::Join(join) if is_nested => self.join_on_subquery(*join),
            Plan::Values { rows, .. } if is_nested => self.flatten(Plan::Union(
                rows.into_iter().map(|row| Plan::unit().project(row)).collect(),
            )),
            Plan::Filter { input, predicate } if is_nested => {
                let input = self.flatten(*input)?;
                self.filter(input, predicate)
            }
            _ => {
                for input in plan.inputs_mut() {
                    *input = self.flatten(input.take())?;
                }
                if is_nested { self.extend_input(plan) } else { Ok(plan) }
            }
        }
    }

    /// Flattens a plan that is about to be copied.
    fn flatten_shared(&mut self, plan: Plan) -> Result<Plan> {
        let plan = self.flatten(plan)?;
        Ok(self.shared.share(plan))
    }

    /// Gives a WITH query's rows, followed by the columns that their sort keys read, and those keys.
    fn with_query(&mut self, index: usize) -> Result<(Plan, Vec<SortKey>)> {
        if !self.flat_ctes.contains_key(&index) {
            let mut plan = self.ctes[index].take();
            let columns = plan.column_exprs();
            let order = self.expose_order(&mut plan)?;
            let order = input_order::append_keys(&mut plan, columns, order);
            let plan = self.flatten_shared(plan)?;
            self.flat_ctes.insert(index, (plan, order));
        }
        Ok(self.flat_ctes[&index].clone())
    }

    /// Joins the results of a node's subqueries to its one input, as further columns.
    fn extend_input(&mut self, mut node: Plan) -> Result<Plan> {
        let mut columns = node.column_exprs();
        let input = node.inputs_mut()[0].take();
        let width = input.width();
        let mut extension = Extension::new(input);
        for expr in node.exprs_mut() {
            self.replace_subqueries(expr, &mut Vec::new(), &mut extension)?;
        }
        let added = extension.plan.width() - width;
        *node.inputs_mut()[0] = extension.plan;
        if matches!(node, Plan::Project { .. } | Plan::Aggregate { .. }) {
            return Ok(node);
        }
        columns.iter_mut().skip(width).for_each(|column| column.map_columns(&|at| at + added));
        Ok(node.project(columns))
    }

    fn lateral(
        &mut self,
        kind: JoinKind,
        left: Plan,
        mut right: Plan,
        mut args: Vec<Expr>,
        condition: Option<Expr>,
    ) -> Result<Plan> {
        let left_columns = left.column_exprs();
        if let Some(mut condition) = condition {
            condition.rewrite(&mut |node| match node.kind {
                ExprKind::Column(at) if at >= left_columns.len() => {
                    node.kind = ExprKind::Column(at - left_columns.len());
                }
                ExprKind::Column(_) | ExprKind::Outer(_) => {
                    args.push(node.clone());
                    node.kind = ExprKind::Outer(args.len() - 1);
                }
                _ => {}
            });
            right = right.filter(condition);
        }
        let mut right = self.flatten(right)?;
        let mut extension = Extension::new(self.flatten(left)?);
        for arg in &mut args {
            self.replace_subqueries(arg, &mut Vec::new(), &mut extension)?;
        }

        let right_columns = if kind == JoinKind::Inner && is_row_by_row(&right) {
            // With no state to share, the outer rows themselves can serve as the domain.
            let (width, mut rows) = (extension.plan.width(), extension.plan.take());
            if right.any(&|node| matches!(node, Plan::Values { rows, .. } if rows.len() > 1)) {
                rows = self.shared.share(rows);
            }
            extension.plan = Domain::of_rows(rows, args, self.shared).evaluate(right, &self.env);
            extension.plan.column_exprs().split_off(width)
        } else {
            demand::tie_to_outer_row(&mut right);
            let site = self.site(args, &right, &mut Vec::new(), &mut extension)?;
            let lifted = site.lift(right, self);
            site.join(kind, lifted)?
        };
        check_size(&extension.plan)?;
        Ok(extension.plan.project([left_columns, right_columns].concat()))
    }

    fn join_on_subquery(&mut self, join: Join) -> Result<Plan> {
        let Join { kind, mut left, mut right, condition, .. } = join;
        if kind == JoinKind::Full {
            (left, right) = (self.flatten_shared(left)?, self.flatten_shared(right)?);
        }
        let plan = match kind {
            JoinKind::Inner => {
                Plan::join(kind, left, right, None).filter(Expr::and(Vec::from_iter(condition)))
            }
            JoinKind::Right => swapped(JoinKind::Left, left, right, condition),
            JoinKind::Full => {
                let padded = left.types().into_iter().map(Expr::null).chain(right.column_exprs());
                let padded = padded.collect();
                let unmatched =
                    swapped(JoinKind::Anti, left.clone(), right.clone(), condition.clone());
                let matched = Plan::join(JoinKind::Left, left, right, condition);
                Plan::Union(vec![matched, unmatched.project(padded)])
            }
            JoinKind::Left | JoinKind::Semi | JoinKind::Anti => {
                let args = outer_values(&right, self.shared);
                return self.lateral(kind, left, right, args, condition);
            }
        };
        self.flatten(plan)
    }
}

/// Joins `right` with `left`, by a condition that reads the columns of `left` first. Those also
/// come first in the result, if it has them.
fn swapped(kind: JoinKind, left: Plan, right: Plan, mut condition: Option<Expr>) -> Plan {
    let (left_width, right_width) = (left.width(), right.width());
    let swap = |at| if at < left_width { at + right_width } else { at - left_width };
    condition.iter_mut().for_each(|condition| condition.map_columns(&swap));
    let plan = Plan::join(kind, right, left, condition);
    let mut columns = plan.column_exprs();
    columns.rotate_left(right_width);
    plan.project(columns)
}

fn has_subquery(expr: &Expr) -> bool {
    expr.any(&|node| matches!(node.kind, ExprKind::Subquery { .. }))
}

/// Whether the plan computes its rows from its `Outer` values alone, and one at a time.
fn is_row_by_row(plan: &Plan) -> bool {
    let is_stateless = matches!(
        plan,
        Plan::Values { .. } | Plan::Project { .. } | Plan::Filter { .. } | Plan::Expand { .. }
    );
    is_stateless && plan.inputs().into_iter().all(is_row_by_row)
}

/// The arguments that pass the current scope's `Outer` values on to `plan` unchanged, for when it
/// becomes the right side of a lateral join.
fn outer_values(plan: &Plan, shared: &SharedPlans<'_>) -> Vec<Expr> {
    let (mut values, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![plan.clone()]);
    while let Some(mut plan) = pending.pop() {
        for expr in plan.exprs() {
            expr.visit(&mut |expr| {
                if let ExprKind::Outer(index) = expr.kind {
                    values.resize(values.len().max(index + 1), Expr::boolean(true));
                    values[index] = expr.clone();
                }
            });
        }
        match plan {
            Plan::Apply { left, .. } => pending.push(*left),
            Plan::Shared(scan) if scan.summary.is_correlated && seen.insert(scan.index) => {
                pending.push(shared.opened(&scan));
            }
            _ => pending.extend(plan.inputs_mut().into_iter().map(Plan::take)),
        }
    }
    values
}

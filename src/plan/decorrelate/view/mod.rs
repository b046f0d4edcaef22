//! Rewrites a view's query into one plan without subqueries, LATERAL or WITH.
//!
//! Lifting gives the plan that one would write by hand, but not every operator lets a predicate
//! pass. For the rest, [`domain`] evaluates the subquery for all distinct outer values at once, by
//! carrying them through every operator as leading columns. That always works, but reads the outer
//! rows twice.
//!
//! The innermost subqueries go first, and treat the `Outer` values of the enclosing ones as
//! constants.

mod domain;
mod expression;
mod extension;
mod order;
mod quantified;

use crate::error::{Result, bail};
use crate::expr::{Expr, ExprKind, ZoneEnv};
use crate::plan::{Facts, Join, JoinKind, Plan, Query, Subquery};
use crate::types::TimeZone;
use domain::Domain;
use extension::Extension;

/// Inlining and decorrelation copy plans, so nesting can make them grow exponentially.
const MAX_NODES: usize = 10_000;

pub fn for_view(mut query: Query, facts: &dyn Facts, zone: &TimeZone) -> Result<Plan> {
    let ctes = std::mem::take(&mut query.ctes);
    let mut budget = MAX_NODES;
    query.plans_mut().try_for_each(|plan| inline(plan, &ctes, &mut budget))?;
    merge_equal_subqueries(&mut query);
    let env = ZoneEnv(zone.clone());
    Decorrelator { subqueries: query.subqueries, facts, env }.flatten(query.root)
}

fn inline(plan: &mut Plan, ctes: &[Plan], budget: &mut usize) -> Result<()> {
    while let Plan::Cte { index, .. } = plan {
        *plan = ctes[*index].clone();
    }
    spend_node(budget)?;
    plan.inputs_mut().into_iter().try_for_each(|input| inline(input, ctes, budget))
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
    renumber(&mut query.root, &firsts);
}

fn check_size(plan: &Plan, budget: &mut usize) -> Result<()> {
    spend_node(budget)?;
    plan.inputs().into_iter().try_for_each(|input| check_size(input, budget))
}

fn spend_node(budget: &mut usize) -> Result<()> {
    if *budget == 0 {
        bail!(ProgramLimitExceeded, "the view's plan has more than {MAX_NODES} operators");
    }
    *budget -= 1;
    Ok(())
}

struct Decorrelator<'a> {
    subqueries: Vec<Subquery>,
    facts: &'a dyn Facts,
    env: ZoneEnv,
}

impl Decorrelator<'_> {
    /// Rewrites `plan` to give the same rows without subqueries, `Apply` or `Sort`.
    fn flatten(&mut self, plan: Plan) -> Result<Plan> {
        let mut plan = self.settle_order(plan)?;
        let is_nested = plan.exprs().into_iter().any(has_subquery);
        match plan {
            Plan::Sort { input, .. } => self.flatten(*input),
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
        let right = self.flatten(right)?;
        let mut extension = Extension::new(self.flatten(left)?);
        for arg in &mut args {
            self.replace_subqueries(arg, &mut Vec::new(), &mut extension)?;
        }

        let (plan, right_columns) = if kind == JoinKind::Inner && is_row_by_row(&right) {
            // With no state to share, the outer rows themselves can serve as the domain.
            let width = extension.plan.width();
            let plan = Domain::of_rows(extension.plan, args).evaluate(right, &self.env);
            let columns = plan.column_exprs().split_off(width);
            (plan, columns)
        } else {
            let lifted = Domain::of_values(&extension.plan, &args).lift(&right, &self.env);
            lifted.join(kind, extension.plan, &args)
        };
        check_size(&plan, &mut { MAX_NODES })?;
        Ok(plan.project([left_columns, right_columns].concat()))
    }

    fn join_on_subquery(&mut self, join: Join) -> Result<Plan> {
        let Join { kind, left, right, condition, .. } = join;
        let (left_width, right_width) = (left.width(), right.width());
        let swapped = |kind| {
            let mut condition = condition.clone();
            let swap = |at| if at < left_width { at + right_width } else { at - left_width };
            condition.iter_mut().for_each(|condition| condition.map_columns(&swap));
            Plan::join(kind, right.clone(), left.clone(), condition)
        };
        let plan = match kind {
            JoinKind::Inner => {
                Plan::join(kind, left, right, None).filter(Expr::and(Vec::from_iter(condition)))
            }
            JoinKind::Right => {
                let plan = swapped(JoinKind::Left);
                let mut columns = plan.column_exprs();
                columns.rotate_left(right_width);
                plan.project(columns)
            }
            JoinKind::Full => {
                let padded = left.types().into_iter().map(Expr::null).chain(right.column_exprs());
                let unmatched = swapped(JoinKind::Anti).project(padded.collect());
                Plan::Union(vec![Plan::join(JoinKind::Left, left, right, condition), unmatched])
            }
            JoinKind::Left | JoinKind::Semi | JoinKind::Anti => {
                let args = outer_values(&right);
                return self.lateral(kind, left, right, args, condition);
            }
        };
        self.flatten(plan)
    }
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
fn outer_values(plan: &Plan) -> Vec<Expr> {
    fn collect(plan: &Plan, values: &mut Vec<Expr>) {
        for expr in plan.exprs() {
            expr.visit(&mut |expr| {
                if let ExprKind::Outer(index) = expr.kind {
                    values.resize(values.len().max(index + 1), Expr::boolean(true));
                    values[index] = expr.clone();
                }
            });
        }
        match plan {
            Plan::Apply { left, .. } => collect(left, values),
            _ => plan.inputs().into_iter().for_each(|input| collect(input, values)),
        }
    }
    let mut values = Vec::new();
    collect(plan, &mut values);
    values
}

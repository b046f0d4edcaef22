//! Sorts the reads of materialized views that have an ORDER BY of their own.
//!
//! PostgreSQL stores such a view's rows in order, and people rely on reading them so. A scan gets a
//! sort only where its order would show: in the result, under a LIMIT, or in an aggregate such as
//! `array_agg`. Joins, other aggregates and queries with their own ORDER BY do not pay for it.

use crate::catalog::{Catalog, RelationKind};
use crate::expr::{AggregateCall, CompareOp, Expr, FunctionKind, SortKey, Upkeep};
use crate::plan::{ColumnId, Plan, Query, Scan, SubqueryKind, conjuncts, restriction};

pub fn sort_reads(query: &mut Query, catalog: &Catalog) {
    let mut sorter = Sorter { catalog, shown_ctes: vec![false; query.ctes.len()] };
    sorter.visit(&mut query.root, true);
    for subquery in &mut query.subqueries {
        sorter.visit(&mut subquery.plan, subquery.kind == SubqueryKind::Array);
    }
    // A WITH query is read only by later ones.
    for (index, plan) in query.ctes.iter_mut().enumerate().rev() {
        sorter.visit(plan, sorter.shown_ctes[index]);
    }
}

struct Sorter<'a> {
    catalog: &'a Catalog,
    /// For each WITH query, whether the order of its rows shows.
    shown_ctes: Vec<bool>,
}

impl Sorter<'_> {
    /// `is_shown` says whether the order of the plan's rows affects the result.
    fn visit(&mut self, plan: &mut Plan, is_shown: bool) {
        let shows_input = match plan {
            Plan::Scan(scan) if is_shown => {
                if let Some(sorted) = self.sorted(scan) {
                    *plan = sorted;
                }
                return;
            }
            Plan::Cte { index, .. } => return self.shown_ctes[*index] |= is_shown,
            Plan::Filter { input, predicate }
                if is_shown && self.reads_by_key(input, predicate) =>
            {
                false
            }
            Plan::Filter { .. }
            | Plan::Project { .. }
            | Plan::Expand { .. }
            | Plan::Lock { .. }
            | Plan::Union(_) => is_shown,
            Plan::TopN { order, .. } => order.is_empty(),
            Plan::Window { order, calls, .. } => {
                let numbers_rows =
                    calls.iter().any(|it| it.function.kind() == FunctionKind::Window);
                order.is_empty() && (is_shown || numbers_rows)
            }
            Plan::Aggregate { calls, .. } => calls.iter().any(lists_its_input),
            Plan::Write(_) => true,
            _ => false,
        };
        plan.inputs_mut().into_iter().for_each(|input| self.visit(input, shows_input));
    }

    /// Whether the filter leaves at most one row of a scan.
    fn reads_by_key(&self, input: &Plan, predicate: &Expr) -> bool {
        let Plan::Scan(scan) = input else { return false };
        let is_fixed = |id: &ColumnId| {
            let mut restrictions = conjuncts(predicate).iter().filter_map(restriction);
            restrictions
                .any(|it| it.op == CompareOp::Eq && !it.is_list && scan.columns[it.column].0 == *id)
        };
        let key = self.catalog.relation(scan.relation).and_then(|it| it.storage_key());
        key.is_some_and(|key| key.is_unique && key.columns.iter().all(|(id, _)| is_fixed(id)))
    }

    fn sorted(&self, scan: &Scan) -> Option<Plan> {
        let relation = self.catalog.relation(scan.relation)?;
        let RelationKind::MaterializedView(view) = &relation.kind else { return None };
        if view.order.is_empty() {
            return None;
        }
        let (mut wider, mut order) = (scan.clone(), Vec::new());
        for key in &view.order {
            let at = wider.columns.iter().position(|(id, _)| *id == key.id).unwrap_or_else(|| {
                wider.columns.push((key.id, self.catalog.current(key.ty)));
                wider.columns.len() - 1
            });
            order.push(SortKey { expr: Expr::column(at, wider.columns[at].1), order: key.order });
        }
        let sorted = Plan::Sort { input: Box::new(Plan::Scan(wider)), order };
        Some(sorted.project(Plan::Scan(scan.clone()).column_exprs()))
    }
}

fn lists_its_input(call: &AggregateCall) -> bool {
    call.function.kind() == FunctionKind::Aggregate
        && matches!(call.upkeep(), Upkeep::Recompute)
        && call.order_by.is_empty()
        && !call.distinct
}

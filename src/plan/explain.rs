//! A plan as the lines of EXPLAIN: one for each node, with its inputs indented below it.

use std::fmt::Display;
use std::ops::Bound;

use super::{Facts, Lookup, Plan, Query, Scan, SubqueryKind, WriteAction};
use crate::expr::{Expr, SortKey};

impl Query {
    pub fn explain(&self, facts: &dyn Facts) -> Vec<String> {
        let mut lines = Vec::new();
        self.root.explain(0, facts, &mut lines);
        for (index, plan) in self.ctes.iter().enumerate() {
            lines.push(format!("CTE {index}"));
            plan.explain(1, facts, &mut lines);
        }
        for (id, subquery) in self.subqueries.iter().enumerate() {
            lines.push(match &subquery.kind {
                SubqueryKind::Any { test, .. } => format!("Subquery {id}: Any {test}"),
                kind => format!("Subquery {id}: {kind:?}"),
            });
            subquery.plan.explain(1, facts, &mut lines);
        }
        lines
    }
}

impl Plan {
    fn explain(&self, depth: usize, facts: &dyn Facts, lines: &mut Vec<String>) {
        lines.push(format!("{}{}", "  ".repeat(depth), self.describe(facts)));
        self.inputs().into_iter().for_each(|input| input.explain(depth + 1, facts, lines));
    }

    fn describe(&self, facts: &dyn Facts) -> String {
        match self {
            Plan::Scan(scan) => describe_scan(scan, facts),
            Plan::Values { rows, .. } => format!("Values: {} rows", rows.len()),
            Plan::Filter { predicate, .. } => format!("Filter: {predicate}"),
            Plan::Project { exprs, .. } => format!("Project: {}", list(exprs)),
            Plan::Expand { calls, .. } => {
                format!("Expand: {}", list(calls.iter().map(|c| call(c.function.name, &c.args))))
            }
            Plan::Join(join) => {
                let keys = join.keys.iter().map(|key| format!("{} = {}", key.left, key.right));
                let method = if join.keys.is_empty() { "Nested Loop" } else { "Hash" };
                let (keys, condition) = (clause("on", keys), clause("where", &join.condition));
                let lookup = join.lookup.as_ref().map_or(String::new(), |lookup| {
                    let side = lookup.side.pick("left", "right");
                    format!(" (looks up the {side} side for up to {} rows)", lookup.max_rows)
                });
                format!("{method} {:?} Join{keys}{condition}{lookup}", join.kind)
            }
            Plan::Apply { kind, args, condition, .. } => {
                format!("{kind:?} Apply{}{}", clause("with", args), clause("where", condition))
            }
            Plan::Aggregate { keys, calls, .. } => {
                let calls = calls.iter().map(|c| call(c.function.name, &c.args));
                format!("Aggregate{}{}", clause("by", keys), clause("of", calls))
            }
            Plan::Window { partition, order, calls, .. } => {
                let calls = list(calls.iter().map(|c| call(c.function.name, &c.args)));
                format!("Window: {calls}{}{}", clause("per", partition), order_by(order))
            }
            Plan::Sort { order, .. } => format!("Sort{}", order_by(order)),
            Plan::TopN { partition, order, offset, limit, with_ties, .. } => format!(
                "TopN{}{}{}{}{}",
                clause("per", partition),
                order_by(order),
                clause("offset", offset),
                clause("limit", limit),
                if *with_ties { " with ties" } else { "" },
            ),
            Plan::Union(_) => "Union All".to_owned(),
            Plan::SetOp { kind, all, .. } => format!("{kind:?}{}", if *all { " All" } else { "" }),
            Plan::Cte { index, .. } => format!("Scan CTE {index}"),
            Plan::Shared(scan) => format!("Scan Shared Plan {}", scan.index),
            Plan::Recursive { id, distinct, .. } => {
                format!("Recursive Union{} {id}", if *distinct { "" } else { " All" })
            }
            Plan::WorkTable { id, .. } => format!("Scan Work Table {id}"),
            Plan::Lock { locators, .. } => {
                format!("Lock {}", list(locators.iter().map(|(id, _)| facts.relation(*id).name)))
            }
            Plan::Write(write) => {
                let verb = match write.action {
                    WriteAction::Insert { .. } => "Insert",
                    WriteAction::Update { .. } => "Update",
                    WriteAction::Delete => "Delete",
                };
                format!("{verb} {}", facts.relation(write.target.table).name)
            }
        }
    }
}

fn describe_scan(scan: &Scan, facts: &dyn Facts) -> String {
    let name = facts.relation(scan.relation).name;
    let Some(Lookup { index, prefixes, lower, upper }) = &scan.lookup else {
        return format!("Scan {name}");
    };
    let path = index.map_or("key".to_owned(), |id| format!("index {}", facts.relation(id).name));
    let prefixes = prefixes.iter().filter(|prefix| !prefix.is_empty());
    let bound = |bound: &Bound<Expr>, op: &str| match bound {
        Bound::Included(value) => format!(" {op}= {value}"),
        Bound::Excluded(value) => format!(" {op} {value}"),
        Bound::Unbounded => String::new(),
    };
    format!(
        "Lookup {name} by {path}{}{}{}",
        clause("at", prefixes.map(|prefix| call("", prefix))),
        bound(lower, ">"),
        bound(upper, "<"),
    )
}

fn order_by(order: &[SortKey]) -> String {
    let direction = |key: &SortKey| if key.order.descending { " DESC" } else { "" };
    clause("by", order.iter().map(|key| format!("{}{}", key.expr, direction(key))))
}

fn call(name: &str, args: &[Expr]) -> String {
    format!("{name}({})", list(args))
}

/// Formats ` word item, item`, or gives an empty string if there are no items.
pub(super) fn clause(word: &str, items: impl IntoIterator<Item = impl Display>) -> String {
    let items = list(items);
    if items.is_empty() { items } else { format!(" {word} {items}") }
}

pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

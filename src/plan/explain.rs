//! A plan as the lines of EXPLAIN: one for each node, with its inputs indented below it.

use std::fmt::Display;
use std::ops::Bound;

use super::{Facts, Lookup, Plan, Query, Scan, SubqueryKind, WriteAction};
use crate::expr::{Expr, SortKey};

impl Query {
    #[cfg(test)]
    pub fn explain(&self, facts: &dyn Facts) -> Vec<String> {
        self.explain_with(facts, &|_| String::new())
    }

    /// `note` gives what follows each node's description.
    pub fn explain_with(&self, facts: &dyn Facts, note: &dyn Fn(&Plan) -> String) -> Vec<String> {
        let mut lines = Vec::new();
        self.root.explain(0, facts, note, &mut lines);
        for (index, plan) in self.ctes.iter().enumerate() {
            lines.push(format!("CTE {index}"));
            plan.explain(1, facts, note, &mut lines);
        }
        for (id, subquery) in self.subqueries.iter().enumerate() {
            lines.push(match &subquery.kind {
                SubqueryKind::Any { test, .. } => format!("Subquery {id}: Any {test}"),
                kind => format!("Subquery {id}: {kind:?}"),
            });
            subquery.plan.explain(1, facts, note, &mut lines);
        }
        lines
    }
}

impl Plan {
    fn explain(
        &self,
        depth: usize,
        facts: &dyn Facts,
        note: &dyn Fn(&Plan) -> String,
        lines: &mut Vec<String>,
    ) {
        lines.push(format!("{}{}{}", "  ".repeat(depth), self.describe(facts), note(self)));
        self.inputs().into_iter().for_each(|input| input.explain(depth + 1, facts, note, lines));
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
                    WriteAction::Delete | WriteAction::DeleteStored => "Delete",
                };
                format!("{verb} {}", facts.relation(write.target.table).name)
            }
        }
    }
}

fn describe_scan(scan: &Scan, facts: &dyn Facts) -> String {
    let relation = facts.relation(scan.relation);
    let Some(lookup) = scan.lookup.as_deref() else { return format!("Scan {}", relation.name) };
    let ways = [lookup].into_iter().chain(&lookup.alternatives).map(|lookup| {
        let path = match lookup.index {
            None => "key".to_owned(),
            Some(column) if relation.is_computed() => format!("column {}", column.0 + 1),
            Some(id) => format!("index {}", facts.relation(id).name),
        };
        format!("by {path}{}", describe_range(lookup))
    });
    format!("Lookup {} {}", relation.name, ways.collect::<Vec<_>>().join(", or "))
}

/// Gives the keys and the bounds of a lookup, each after a space.
pub fn describe_range(lookup: &Lookup<Expr>) -> String {
    let prefixes = lookup.prefixes.iter().filter(|prefix| !prefix.is_empty());
    let bound = |bound: &Bound<Expr>, tail: &[Expr], op: &str| match bound {
        Bound::Included(value) if !tail.is_empty() => format!(" {op}= ({value}, {})", list(tail)),
        Bound::Included(value) => format!(" {op}= {value}"),
        Bound::Excluded(value) => format!(" {op} {value}"),
        Bound::Unbounded => String::new(),
    };
    format!(
        "{}{}{}{}{}",
        clause("at", prefixes.map(|prefix| call("", prefix))),
        bound(&lookup.lower, &lookup.lower_tail, ">"),
        bound(&lookup.upper, &lookup.upper_tail, "<"),
        lookup.pattern.as_ref().map_or(String::new(), |(test, it)| format!(" {} {it}", test.name)),
        if lookup.order.is_empty() { "" } else { " in order" },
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

//! Guesses at how many rows a plan gives.
//!
//! Relations know their exact row counts and their keys, and nothing about their values, so a
//! predicate's selectivity is a constant for its shape.

use std::collections::BTreeSet;

use super::shapes::{conjuncts, equality, literal_count, restriction};
use super::{Facts, Join, JoinKind, Plan};
use crate::expr::{CompareOp, Expr, ExprKind};

const EQUALITY: f64 = 0.05;
const IN_LIST: f64 = 0.15;
const OTHER_PREDICATE: f64 = 0.33;
/// The fraction of its left rows that a semi or an anti join is assumed to keep.
pub(super) const EXISTENCE: f64 = 0.5;
const GROUPS_PER_ROW: f64 = 0.2;
/// The number of rows assumed for a set-returning call, a WITH query or a recursion.
const UNKNOWN_ROWS: f64 = 100.0;

impl Plan {
    /// The estimate is never less than 1.
    pub fn estimate_rows(&self, facts: &dyn Facts) -> f64 {
        let rows = match self {
            Plan::Scan(scan) => facts.relation(scan.relation).rows as f64,
            Plan::Values { rows, .. } => rows.len() as f64,
            Plan::Filter { input, predicate } => filtered_rows(input, conjuncts(predicate), facts),
            Plan::Project { input, .. }
            | Plan::Window { input, .. }
            | Plan::Sort { input, .. }
            | Plan::Lock { input, .. }
            | Plan::Apply { left: input, .. }
            | Plan::SetOp { left: input, .. } => input.estimate_rows(facts),
            Plan::Expand { input, .. } => input.estimate_rows(facts) * UNKNOWN_ROWS,
            Plan::Join(join) => joined_rows(join, facts),
            Plan::Aggregate { keys, .. } if keys.is_empty() => 1.0,
            Plan::Aggregate { input, .. } => input.estimate_rows(facts) * GROUPS_PER_ROW,
            Plan::TopN { input, partition, limit, .. } => {
                let rows = input.estimate_rows(facts);
                let groups = if partition.is_empty() { 1.0 } else { rows * GROUPS_PER_ROW };
                let limit = limit.as_ref().and_then(literal_count);
                limit.map_or(rows, |limit| rows.min(groups * limit as f64))
            }
            Plan::Union(inputs) => inputs.iter().map(|input| input.estimate_rows(facts)).sum(),
            Plan::Cte { .. } | Plan::Recursive { .. } | Plan::WorkTable { .. } => UNKNOWN_ROWS,
            Plan::Shared(scan) => scan.summary.rows,
            Plan::Write(write) => write.input.estimate_rows(facts),
        };
        rows.max(1.0)
    }
}

fn filtered_rows(input: &Plan, terms: &[Expr], facts: &dyn Facts) -> f64 {
    let restrictions = terms.iter().filter_map(restriction);
    let fixed: BTreeSet<usize> = restrictions
        .filter(|it| it.op == CompareOp::Eq && !it.is_list)
        .map(|it| it.column)
        .collect();
    if !fixed.is_empty() && input.unique_keys(facts).iter().any(|key| key.is_subset(&fixed)) {
        return 1.0;
    }
    input.estimate_rows(facts) * terms.iter().map(selectivity).product::<f64>()
}

fn joined_rows(join: &Join, facts: &dyn Facts) -> f64 {
    let left = join.left.estimate_rows(facts);
    if !join.kind.gives_right() {
        return left * EXISTENCE;
    }
    let right = join.right.estimate_rows(facts);
    let terms = join.condition.as_ref().map_or(&[][..], conjuncts);
    let has_keys = !join.keys.is_empty() || terms.iter().any(|term| equality(term).is_some());
    match join.kind {
        JoinKind::Left if has_keys => left,
        _ if has_keys => left.max(right),
        _ => left * right * terms.iter().map(selectivity).product::<f64>(),
    }
}

/// The fraction of rows for which a predicate is assumed to hold.
pub(super) fn selectivity(predicate: &Expr) -> f64 {
    match &predicate.kind {
        ExprKind::And(terms) => terms.iter().map(selectivity).product(),
        ExprKind::Or(terms) => 1.0 - terms.iter().map(|it| 1.0 - selectivity(it)).product::<f64>(),
        ExprKind::Not(inner) => 1.0 - selectivity(inner),
        ExprKind::Compare { op: CompareOp::Eq | CompareOp::NotDistinct, .. }
        | ExprKind::IsNull(_) => EQUALITY,
        ExprKind::Compare { op: CompareOp::NotEq, .. } => 1.0 - EQUALITY,
        // Such an operator is the negation of a pattern match, as NOT LIKE is.
        ExprKind::Call { function, .. } if function.name.starts_with("!~") => 1.0 - IN_LIST,
        ExprKind::Quantified { all: false, .. } | ExprKind::Call { .. } => IN_LIST,
        _ => OTHER_PREDICATE,
    }
}

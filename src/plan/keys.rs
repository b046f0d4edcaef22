//! The sets of columns on which no two rows of a plan agree.
//!
//! These unique keys come from storage keys, from grouping and from `row_number()`. They never come
//! from indexes, because a view's state is laid out by its unique keys and an index may be dropped.
//! NULLs count as equal, as in GROUP BY.

use std::collections::BTreeSet;

use super::shapes::{as_column, literal_count};
use super::{ColumnId, Facts, Join, JoinKind, Plan, Scan, SetOpKind};
use crate::expr::{Body, Expr, WindowBody, WindowCall};

type Key = BTreeSet<usize>;

/// Joins multiply keys, so only the shortest few are kept.
const MAX_KEYS: usize = 8;

impl Plan {
    /// The known unique keys, shortest first. An empty set means at most one row.
    pub fn unique_keys(&self, facts: &dyn Facts) -> Vec<BTreeSet<usize>> {
        minimal(match self {
            Plan::Scan(scan) => scan_keys(scan, facts),
            Plan::Values { rows, .. } if rows.len() <= 1 => vec![Key::new()],
            Plan::Project { input, exprs } => carried(input.unique_keys(facts), exprs),
            Plan::Filter { input, .. } | Plan::Sort { input, .. } | Plan::Lock { input, .. } => {
                input.unique_keys(facts)
            }
            Plan::Window { input, partition, calls, .. } => {
                let mut found = input.unique_keys(facts);
                let numbers = |call: &WindowCall| {
                    matches!(call.function.body, Body::Window(WindowBody::RowNumber))
                };
                // A row keeps its input's key while its number changes, so that key is the better one.
                if let Some(at) = calls.iter().position(numbers).filter(|_| found.is_empty()) {
                    let columns = partition.iter().map(as_column).chain([Some(input.width() + at)]);
                    found.extend(columns.collect::<Option<Key>>());
                }
                found
            }
            Plan::Expand { input, ordinality: true, .. } => {
                let ordinal = Key::from([self.width() - 1]);
                input.unique_keys(facts).iter().map(|key| key | &ordinal).collect()
            }
            Plan::Join(join) => join_keys(join, facts),
            Plan::Aggregate { input, keys, .. } => {
                let mut found = carried(input.unique_keys(facts), keys);
                found.push((0..keys.len()).collect());
                found
            }
            Plan::TopN { input, partition, limit, with_ties, .. } => {
                let mut found = input.unique_keys(facts);
                if !with_ties && limit.as_ref().and_then(literal_count).is_some_and(|n| n <= 1) {
                    found.extend(partition.iter().map(as_column).collect::<Option<Key>>());
                }
                found
            }
            Plan::SetOp { all: false, .. } => vec![(0..self.width()).collect()],
            Plan::Recursive { distinct: true, round, .. } => {
                vec![(0..self.width()).filter(|column| Some(*column) != *round).collect()]
            }
            Plan::Shared(scan) => {
                let position = |column| scan.columns.iter().position(|read| read == column);
                let keys = scan.summary.keys.iter();
                keys.filter_map(|key| key.iter().map(position).collect()).collect()
            }
            Plan::SetOp { kind: SetOpKind::Except, left, .. } => left.unique_keys(facts),
            _ => Vec::new(),
        })
    }
}

fn scan_keys(scan: &Scan, facts: &dyn Facts) -> Vec<Key> {
    let position = |id| scan.columns.iter().position(|(column, _)| *column == id);
    let stored = facts.relation(scan.relation).key.filter(|key| key.is_unique);
    let stored = stored.and_then(|key| key.columns.iter().map(|(id, _)| position(*id)).collect());
    stored.into_iter().chain(position(ColumnId::LOCATOR).map(|at| Key::from([at]))).collect()
}

/// The keys that survive a projection to `exprs`, with their columns renumbered to match.
fn carried(keys: Vec<Key>, exprs: &[Expr]) -> Vec<Key> {
    let position = |column: &usize| exprs.iter().position(|expr| as_column(expr) == Some(*column));
    keys.iter().filter_map(|key| key.iter().map(position).collect()).collect()
}

fn join_keys(join: &Join, facts: &dyn Facts) -> Vec<Key> {
    let left = join.left.unique_keys(facts);
    // A full join can give the same row of NULLs from both sides.
    match join.kind {
        JoinKind::Semi | JoinKind::Anti => return left,
        JoinKind::Full => return Vec::new(),
        JoinKind::Inner | JoinKind::Left | JoinKind::Right => {}
    }
    let right = join.right.unique_keys(facts);
    let covers = |keys: &[Key], equated: Key| keys.iter().any(|key| key.is_subset(&equated));
    let left_matches_once =
        covers(&right, join.keys.iter().filter_map(|key| as_column(&key.right)).collect());
    let right_matches_once =
        covers(&left, join.keys.iter().filter_map(|key| as_column(&key.left)).collect());

    let width = join.left.width();
    let right: Vec<Key> = right.iter().map(|key| key.iter().map(|c| c + width).collect()).collect();
    let mut found: Vec<Key> = left.iter().flat_map(|l| right.iter().map(move |r| l | r)).collect();
    if left_matches_once && join.kind != JoinKind::Right {
        found.extend(left);
    }
    if right_matches_once && join.kind != JoinKind::Left {
        found.extend(right);
    }
    found
}

fn minimal(mut keys: Vec<Key>) -> Vec<Key> {
    keys.sort_by_key(Key::len);
    let mut kept: Vec<Key> = Vec::new();
    for key in keys {
        if kept.len() < MAX_KEYS && !kept.iter().any(|shorter| shorter.is_subset(&key)) {
            kept.push(key);
        }
    }
    kept
}

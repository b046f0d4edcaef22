//! Offers a join a way to look up the rows of one side by the keys of the other. The executor takes
//! it if that other side turns out to be small.

use std::collections::BTreeMap;

use super::Context;
use super::lookups::{AccessPath, SEEK_COST_ROWS};
use crate::plan::{Join, JoinLookup, Plan, Side};

/// A guess at how many rows share a value of an index that is not unique.
const ROWS_PER_KEY: u64 = 8;
/// The limit on the other side's rows, which the executor holds in memory while it counts them.
const MAX_ROWS: u64 = 100_000;
/// The same for a system table, whose size is not known.
const MAX_ROWS_IF_COMPUTED: u64 = 1000;

pub fn rewrite(plan: &mut Plan, context: &Context) {
    plan.rewrite(&mut |node| {
        let Plan::Join(join) = node else { return };
        let lookups = [Side::Left, Side::Right].map(|side| {
            lookup_into(join, (side, None), context)
                .or_else(|| lookups_into_union(join, side, context))
        });
        // Prefer the lookup that avoids the larger scan.
        let best = lookups.into_iter().flatten().max_by_key(|(scanned_rows, _)| *scanned_rows);
        join.lookup = best.map(|(_, lookup)| lookup);
    });
}

/// Combines the lookups into the branches of a union. A branch that has none is scanned.
fn lookups_into_union(join: &Join, side: Side, context: &Context) -> Option<(u64, JoinLookup)> {
    let mut width = 0;
    join.input(side).visit(&mut |node| {
        if let Plan::Union(inputs) = node {
            width = width.max(inputs.len());
        }
    });
    let found = (0..width).filter_map(|branch| lookup_into(join, (side, Some(branch)), context));
    // The size of a system table is not known, and stands here as 0 or 1.
    let (rows, mut branches): (Vec<u64>, Vec<_>) = found.filter(|(rows, _)| *rows > 1).unzip();
    // Each branch looks up all the keys, and has its own copy of them.
    let mean = branches.iter().map(|it| it.max_rows).sum::<usize>().checked_div(branches.len())?;
    let (max_rows, last) = (mean.min(MAX_ROWS as usize / branches.len()), branches.pop()?);
    Some((rows.iter().sum(), JoinLookup { max_rows, branches, ..last }))
}

/// The best lookup into one side, or into one branch of a union there, and the number of rows in the
/// relation that it looks into.
fn lookup_into(
    join: &Join,
    (side, branch): (Side, Option<usize>),
    context: &Context,
) -> Option<(u64, JoinLookup)> {
    if join.kind.keeps_unmatched(side) {
        return None;
    }
    // The join keys that are columns of a scan, by the path to that scan.
    let mut scans = BTreeMap::new();
    for (number, key) in join.keys.iter().enumerate().filter(|(_, key)| !key.nulls_match) {
        let mut path = Vec::new();
        if let Some((scan, column)) =
            join.input(side).origin_in_branch(key.expr(side), &mut path, branch)
        {
            let (_, keys) = scans.entry(path).or_insert((scan, Vec::new()));
            keys.push((scan.columns[column].0, number));
        }
    }
    let mut lookups = Vec::new();
    for (path, (scan, keys)) in scans {
        let relation = context.facts.relation(scan.relation);
        for access in AccessPath::all(&relation) {
            let key_for = |(id, _): &_| keys.iter().find(|(column, _)| column == id);
            let keys: Vec<usize> =
                access.columns.iter().map_while(key_for).map(|it| it.1).collect();
            let found = if access.finds_one_row(keys.len()) { 1 } else { ROWS_PER_KEY };
            let seeks = access.seeks(keys.len()) + access.index.map_or(0, |_| found);
            let max_rows = (relation.rows / (seeks * SEEK_COST_ROWS)).min(MAX_ROWS) as usize;
            let (scanned_rows, max_rows) = if relation.is_computed() {
                // A side that has a lookup already is probably the small one.
                let is_narrowed =
                    |node: &Plan| matches!(node, Plan::Scan(it) if it.lookup.is_some());
                (u64::from(!join.input(side).any(&is_narrowed)), MAX_ROWS_IF_COMPUTED as usize)
            } else {
                (relation.rows, max_rows)
            };
            if !keys.is_empty() && max_rows > 0 {
                let (path, index) = (path.clone(), access.index);
                lookups.push((
                    scanned_rows,
                    JoinLookup { side, path, index, keys, max_rows, branches: Vec::new() },
                ));
            }
        }
    }
    lookups.into_iter().max_by_key(|(_, lookup)| (lookup.max_rows, lookup.keys.len()))
}

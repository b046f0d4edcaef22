//! Plans a lookup join, which reads its right side from a table and does not store it.

use super::{Cutter, Inputs, Stream};
use crate::plan::exprs::conjunction;
use crate::plan::fragment::{Head, TableLookup, TableSide};
use crate::plan::{Join, JoinKind, Side};

impl Cutter<'_> {
    /// Chooses the side to look up, if either can be. It then makes that the right side, puts the
    /// keys that the table is stored by first, and renumbers the `wanted` columns to match.
    pub(super) fn table_side(&self, join: &mut Join, wanted: &mut [usize]) -> Option<TableSide> {
        let [left, right] = [Side::Left, Side::Right].map(|it| TableSide::of(join, it, self.facts));
        let rows = |side| join.input(side).estimate_rows(self.facts);
        // The side that is left over must be stored, so it should be the smaller one.
        let left = left.filter(|_| right.is_none() || rows(Side::Left) > rows(Side::Right));
        if left.is_some() {
            swap_sides(join, wanted);
        }
        let table = left.or(right)?;
        let others = (0..join.keys.len()).filter(|at| !table.keys.contains(at));
        let order = table.keys.iter().copied().chain(others);
        join.keys = order.map(|at| join.keys[at].clone()).collect();
        Some(table)
    }

    /// Returns how to compute `inputs` from the table's rows, or None if one of them can fail.
    pub(super) fn lookup(&self, table: TableSide, inputs: &Inputs) -> Option<TableLookup> {
        let row = inputs.exprs.iter().map(|expr| table.over_scan(expr));
        let (mut row, mut read) = (row.collect::<Option<Vec<_>>>()?, Inputs::default());
        let mut filter = conjunction(table.filter);
        row.iter_mut().chain(&mut filter).for_each(|expr| read.add_columns_of(expr));
        let facts = self.facts.relation(table.scan.relation);
        let columns = read.exprs.iter().flat_map(|column| column.columns()).map(|at| {
            let id = table.scan.columns[at].0;
            (id, facts.missing.get(usize::from(id.0)).cloned().unwrap_or_default())
        });
        Some(TableLookup {
            table: table.scan.relation,
            columns: columns.collect(),
            vnode_count: facts.key?.vnode_count,
            key_columns: table.keys.len(),
            is_whole_key: table.is_whole_key,
            filter,
            row,
            is_append_only: false,
        })
    }

    /// Spares the scan behind the right side of a lookup join its backfill.
    pub(super) fn mark_looked_up(&mut self, right: &Stream) {
        match &mut self.fragments[right.branches[0].fragment].plan.head {
            Head::Scan(scan) => scan.is_looked_up = true,
            Head::Operator(_) => unreachable!("a table's side is cut into one scan"),
        }
    }
}

fn swap_sides(join: &mut Join, wanted: &mut [usize]) {
    let (left, right) = (join.left.width(), join.right.width());
    let moved = |column: usize| if column < left { column + right } else { column - left };
    std::mem::swap(&mut join.left, &mut join.right);
    join.keys.iter_mut().for_each(|key| std::mem::swap(&mut key.left, &mut key.right));
    join.condition.iter_mut().for_each(|condition| condition.map_columns(&moved));
    wanted.iter_mut().for_each(|column| *column = moved(*column));
    if join.kind == JoinKind::Right {
        join.kind = JoinKind::Left;
    }
}

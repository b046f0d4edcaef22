//! The grace hash join, for when neither side fits in memory.
//!
//! Both sides are spilled to hash partitions, and each pair of partitions is joined alone, with the
//! smaller one built. If that one still does not fit, the pair is partitioned again.
//!
//! Partitioning cannot split the rows of one key, or those of a join without keys. Such a pair is
//! joined by a block nested loop: the built partition is loaded one table at a time, and the other
//! partition probes each table in turn.

use std::cell::Cell;
use std::rc::Rc;
use std::{iter, mem};

use super::JoinInput;
use super::probe::{self, ProbeInput, ProbingRow, tracks_matches};
use super::table::{JoinTable, encode_key};
use crate::batch::keys::KeyedRow;
use crate::batch::partitions::HashPartitions;
use crate::batch::scope::Scope;
use crate::batch::spilled::{BLOCK_BYTES, SpillReader, SpillWriter, SpilledRows};
use crate::batch::{Rows, flatten, no_rows};
use crate::error::Result;
use crate::plan::{Join, Side};
use crate::types::Row;

/// The pairs in this file hold the left side first.
fn index(side: Side) -> usize {
    side.pick(0, 1)
}

/// `inputs` may be in either order.
pub fn rows<'q>(scope: Scope<'q>, join: &'q Join, mut inputs: [JoinInput; 2]) -> Result<Rows<'q>> {
    let mut partitions = [(); 2].map(|()| HashPartitions::new(&scope, 0));
    // Rows with a NULL key match nothing, and would crowd one partition, so they skip the join.
    let mut unmatched = SpillWriter::new(&Rc::new(scope.run_file()), BLOCK_BYTES);
    let (mut key, padded_width) = (Vec::new(), probe::padded_width(join));
    let mut spill = |side: Side, row: Row| -> Result<()> {
        scope.tick()?;
        if encode_key(&scope, join, side, &row, &mut key)? {
            partitions[index(side)].push(&KeyedRow::new(&key, row))?;
        } else if join.kind.keeps_unmatched(side) {
            unmatched.push(&KeyedRow::new(&[], probe::padded(row, side, padded_width)))?;
        }
        Ok(())
    };
    // Both buffers go first, so that the operators below can use their memory.
    for input in &mut inputs {
        mem::take(&mut input.buffer).into_iter().try_for_each(|row| spill(input.side, row))?;
        input.memory.release();
    }
    for input in inputs {
        let side = input.side;
        input.into_rows().try_for_each(|row| spill(side, row?))?;
    }
    let unmatched = unmatched.finish()?.read_without_keys(&scope);
    Ok(Box::new(join_partitions(&scope, join, partitions, 0)?.chain(unmatched)))
}

fn join_partitions<'q>(
    scope: &Scope<'q>,
    join: &'q Join,
    [left, right]: [HashPartitions; 2],
    depth: u64,
) -> Result<Rows<'q>> {
    let (scope, left, right) = (scope.clone(), left.finish()?, right.finish()?);
    let total_bytes: [usize; 2] =
        [&left, &right].map(|side| side.iter().map(|partition| partition.held_bytes).sum());
    Ok(flatten(left.into_iter().zip(right).map(move |(left, right)| {
        let side = if left.held_bytes < right.held_bytes { Side::Left } else { Side::Right };
        let pair = [left, right];
        let (built, probing) = (&pair[index(side)], &pair[index(side.other())]);
        if built.count == 0 && !join.kind.keeps_unmatched(side.other()) {
            return Ok(no_rows());
        }
        let mut unbuilt = built.clone().read(&scope);
        let table = JoinTable::load(&scope, side, &mut unbuilt)?;
        // A partition that got most of its side is dominated by one key, which no hash can split.
        if unbuilt.has_ended() || built.held_bytes > total_bytes[index(side)] / 2 {
            return probe_each_table(scope.clone(), join, table, unbuilt, probing.clone());
        }
        drop(table);
        let mut partitions = [(); 2].map(|()| HashPartitions::new(&scope, depth + 1));
        for (rows, partitions) in pair.into_iter().zip(&mut partitions) {
            rows.read(&scope).try_for_each(|keyed| partitions.push(&keyed?))?;
        }
        join_partitions(&scope, join, partitions, depth + 1)
    })))
}

/// Joins `probing` with the `first` table, and then with each table that `unbuilt` still fills.
fn probe_each_table<'q>(
    scope: Scope<'q>,
    join: &'q Join,
    first: JoinTable,
    mut unbuilt: SpillReader<'q>,
    probing: SpilledRows,
) -> Result<Rows<'q>> {
    let (side, mut memory) = (first.side, scope.reserve());
    let is_tracked = !unbuilt.has_ended() && tracks_matches(join.kind, side.other());
    let words = if is_tracked { probing.count.div_ceil(64) } else { 0 };
    memory.hold_bytes(words * size_of::<u64>())?;
    let matched: Rc<[Cell<u64>]> = iter::repeat_n(Cell::new(0), words).collect();
    let mut first = Some(first);
    Ok(flatten(iter::from_fn(move || {
        let _held = &memory;
        let table = match first.take() {
            Some(table) => Ok(table),
            None if unbuilt.has_ended() => return None,
            None => JoinTable::load(&scope, side, &mut unbuilt),
        };
        let input = SpilledProbeInput {
            rows: probing.clone().read(&scope),
            rows_read: 0,
            matched: matched.clone(),
            is_last_table: unbuilt.has_ended(),
        };
        Some(table.map(|table| probe::rows(scope.clone(), join, Rc::new(table), input)))
    })))
}

/// One pass over a probing partition.
struct SpilledProbeInput<'q> {
    rows: SpillReader<'q>,
    rows_read: usize,
    /// A bit for each row tells whether it has had a match in any table. The bitmap is empty if
    /// there is only one table, or if the kind of join does not depend on it.
    matched: Rc<[Cell<u64>]>,
    is_last_table: bool,
}

impl SpilledProbeInput<'_> {
    /// Returns the word and the mask of the current row's bit.
    fn bit(&self) -> Option<(&Cell<u64>, u64)> {
        let position = self.rows_read - 1;
        self.matched.get(position / 64).map(|word| (word, 1 << (position % 64)))
    }
}

impl ProbeInput for SpilledProbeInput<'_> {
    fn next_row(
        &mut self,
        _: &Scope,
        join: &Join,
        table: &JoinTable,
    ) -> Result<Option<ProbingRow>> {
        while let Some(KeyedRow { key, row, .. }) = self.rows.next().transpose()? {
            self.rows_read += 1;
            let has_match = self.bit().is_some_and(|(word, mask)| word.get() & mask != 0);
            // In a semi or anti join, a left row's first match has decided its fate.
            if !has_match || join.kind.gives_right() {
                let may_be_unmatched = self.is_last_table && !has_match;
                return Ok(Some(ProbingRow {
                    row,
                    candidate: table.first(&key),
                    may_be_unmatched,
                }));
            }
        }
        Ok(None)
    }

    fn note_match(&mut self) {
        if let Some((word, mask)) = self.bit() {
            word.set(word.get() | mask);
        }
    }
}

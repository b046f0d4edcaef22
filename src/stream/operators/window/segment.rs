//! A segment is a range of one partition's rows, both before and after a piece's changes.

use std::cmp::Ordering;

use super::ROWS;
use super::margin::Margin;
use crate::catalog::Vnode;
use crate::error::Result;
use crate::expr::Spool;
use crate::format::prefix_end;
use crate::spill::SpoolFile;
use crate::storage::Direction;
use crate::stream::OperatorState;
use crate::stream::operators::arranged::{Arranged, NetChange, encode_columns};
use crate::stream::operators::check_unfolded;
use crate::stream::operators::counted_row::{CountedRow, checked_copies};
use crate::types::Datum;

pub struct Segment<'d> {
    /// The rows before the changes and the rows after them. A duplicate row is repeated.
    pub versions: [Spool<'d>; 2],
    /// Two numbers for each distinct row: its copies before the changes, and after them.
    copies: Spool<'d>,
    pub is_changed: bool,
}

impl<'d> Segment<'d> {
    pub fn new(disk: &'d SpoolFile) -> Self {
        let copies = Spool::new(Some(disk));
        Self { versions: [copies.sibling(), copies.sibling()], copies, is_changed: false }
    }

    /// Yields each distinct row's number of copies before and after the changes.
    pub fn copies(&self) -> impl Iterator<Item = Result<[usize; 2]>> {
        let pair = |at| Ok([self.copies.number(at)?, self.copies.number(at + 1)?]);
        (0..self.copies.len()).step_by(2).map(pair)
    }

    /// Reads the segment around the first of a partition's changes, with a margin on each side.
    /// Returns the row's new count for each change that falls in the segment.
    pub fn read_around(
        &mut self,
        (changes, entries): (&Arranged, &[NetChange]),
        margin: Margin,
        state: &OperatorState<'_>,
    ) -> Result<Vec<i64>> {
        let (vnode, partition) = (entries[0].vnode, changes.group_key(&entries[0]));

        let mut start = partition;
        if !margin.is_partition() {
            start = changes.key(&entries[0]);
            let before = state.scan(ROWS, vnode, partition, Some(start), Direction::Backward);
            let mut backwards = self.copies.sibling();
            for entry in before {
                let (_, stored) = entry?;
                if !margin.covers(&entries[0].row, backwards.len(), &stored.row) {
                    break;
                }
                backwards.push(stored.into_columns())?;
            }
            for at in (0..backwards.len()).rev() {
                let columns = backwards.get(at)?;
                let CountedRow { row, count } = CountedRow::from_columns(&columns)?;
                self.push(row, [count; 2])?;
            }
        }

        let end = prefix_end(partition);
        let mut stored = state.scan(ROWS, vnode, start, end.as_deref(), Direction::Forward);
        let mut next = stored.next().transpose()?;
        let mut counts = Vec::new();
        let mut since_change = 0;
        loop {
            state.check_wanted()?;
            let (last, change) = (entries[..counts.len()].last(), entries.get(counts.len()));
            let is_due = |key: &[u8]| change.is_none_or(|change| key <= changes.key(change));
            match (next.take_if(|(key, _)| is_due(key)), change) {
                (Some((key, CountedRow { row, count })), _) => {
                    let mut copies = [count; 2];
                    match change.filter(|change| changes.key(change) == key) {
                        Some(change) => {
                            copies[1] += change.count;
                            counts.push(copies[1]);
                            since_change = 0;
                        }
                        None if last
                            .is_some_and(|it| !margin.covers(&it.row, since_change, &row)) =>
                        {
                            break;
                        }
                        None => since_change += 1,
                    }
                    self.push(&row, copies)?;
                    next = stored.next().transpose()?;
                }
                (None, Some(change)) => {
                    self.push(&change.row, [0, change.count])?;
                    counts.push(change.count);
                    since_change = 0;
                }
                (None, None) => break,
            }
        }
        Ok(counts)
    }

    /// Reads a vnode's first partition at or after `from`, when its changes are already stored.
    /// `states` are the state before and after them. Returns the partition's key, or None if no
    /// partition is left.
    pub fn read_stored(
        &mut self,
        (vnode, from): (Vnode, &[u8]),
        partition_columns: &[usize],
        states: [&OperatorState<'_>; 2],
    ) -> Result<Option<Vec<u8>>> {
        let mut scans = states.map(|it| it.scan(ROWS, vnode, from, None, Direction::Forward));
        let mut heads = [scans[0].next().transpose()?, scans[1].next().transpose()?];
        let Some((_, first)) = heads.iter().flatten().min_by_key(|(key, _)| key) else {
            return Ok(None);
        };
        let mut partition = Vec::new();
        encode_columns(&first.row, partition_columns, &mut partition);
        loop {
            states[1].check_wanted()?;
            let is_within = |(key, _): &&(Vec<u8>, _)| key.starts_with(&partition);
            let order = match heads.each_ref().map(|head| head.as_ref().filter(is_within)) {
                [None, None] => return Ok(Some(partition)),
                [Some(_), None] => Ordering::Less,
                [None, Some(_)] => Ordering::Greater,
                [Some((old_key, _)), Some((new_key, _))] => old_key.cmp(new_key),
            };
            let (mut rows, mut copies) = ([None, None], [0, 0]);
            for version in (0..2).filter(|version| [order.is_le(), order.is_ge()][*version]) {
                let next = scans[version].next().transpose()?;
                if let Some((_, stored)) = std::mem::replace(&mut heads[version], next) {
                    (rows[version], copies[version]) = (Some(stored.row), stored.count);
                }
            }
            match rows {
                // A unique key has passed from one row to another.
                [Some(old), Some(new)] if old != new => {
                    self.push(&old, [copies[0], 0])?;
                    self.push(&new, [0, copies[1]])?;
                }
                [Some(row), _] | [None, Some(row)] => self.push(&row, copies)?,
                [None, None] => unreachable!("one of the versions has the least key"),
            }
        }
    }

    fn push(&mut self, row: &[Datum], copies: [i64; 2]) -> Result<()> {
        self.is_changed |= copies[0] != copies[1];
        for (rows, copies) in self.versions.iter_mut().zip(copies) {
            check_unfolded(copies.saturating_add(rows.len() as i64), "a window's partition")?;
            (0..copies).try_for_each(|_| rows.push(row.iter().cloned()))?;
            self.copies.push_number(checked_copies(copies)?)?;
        }
        Ok(())
    }
}

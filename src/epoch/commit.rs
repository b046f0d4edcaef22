//! A transaction's writes, in the form in which it hands them to the commit loop.

use std::ops::Range;
use std::sync::Arc;

use super::LoggedColumns;
use super::partitions::LeafChanges;
use crate::error::Result;
use crate::format::{
    Changes, Counter, KeyRange, RowWrite, RowWriteRef, RowWrites, StoredChange, Write, keys, log,
};
use crate::plan::RelationId;
use crate::storage::{Direction, StoreSnapshot};
use crate::sync::Mutex;
use crate::{config, threads};

const MIN_ROWS_TO_HALVE: usize = 4096;
const MAX_BYTES_TO_HALVE: usize = 4 << 20;

/// The writes of one transaction. They have been validated, and the transaction's locks keep other
/// commits off the same keys.
#[derive(Clone, Default)]
pub struct Commit {
    pub tables: Vec<TableWrites>,
    /// The sequences and row-id counters to store. Each is read when the epoch is written, so that
    /// a slow commit cannot store an old value over a newer one.
    pub counters: Vec<(RelationId, Arc<Mutex<Counter>>)>,
    /// Other records, each with the relation or the source that it is dropped with.
    pub records: Vec<(RelationId, Write)>,
    /// The store generation in which this commit was validated. It is refused if the store has
    /// been reopened since.
    pub generation: Option<u64>,
}

#[derive(Clone)]
pub struct TableWrites {
    pub table: RelationId,
    /// Whether the table is emptied before `rows` are written. If so, none of them has an old
    /// value.
    pub truncate: bool,
    pub rows: TableRows,
    /// How many inserts, updates and deletes the transaction made, for the metrics. Several may
    /// have gone to one row.
    pub made: u64,
    /// What a partitioned table logs. It has no rows of its own.
    pub leaves: Vec<LeafChanges>,
}

/// The final write to each key that the transaction changed.
#[derive(Clone)]
pub enum TableRows {
    Held(Arc<RowWrites>),
    /// The rows are on disk. Each call of the function reads them from the start, in key order.
    Spilled(Arc<dyn Fn() -> RowStream + Send + Sync>),
}

pub type RowStream = Box<dyn Iterator<Item = Result<RowWrite>> + Send>;

/// Lends the writes of [`TableRows`] one by one.
pub enum RowCursor<'a> {
    Held { rows: &'a RowWrites, places: Range<usize> },
    Spilled { stream: RowStream, current: Option<RowWrite> },
}

impl TableRows {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Held(rows) if rows.is_empty())
    }

    pub fn cursor(&self) -> RowCursor<'_> {
        match self {
            Self::Held(rows) => RowCursor::Held { rows, places: 0..rows.len() },
            Self::Spilled(read) => RowCursor::Spilled { stream: read(), current: None },
        }
    }
}

impl RowCursor<'_> {
    #[inline]
    pub fn next(&mut self) -> Result<Option<RowWriteRef<'_>>> {
        match self {
            Self::Held { rows, places } => Ok(places.next().and_then(|place| rows.get(place))),
            Self::Spilled { stream, current } => {
                *current = stream.next().transpose()?;
                Ok(current.as_ref().map(RowWrite::borrowed))
            }
        }
    }
}

impl TableWrites {
    /// Yields the blocks of the table's change log entry. After a TRUNCATE, they begin by
    /// retracting every row in `stored`.
    pub fn changes(
        &self,
        stored: &StoreSnapshot,
        columns: LoggedColumns,
    ) -> impl Iterator<Item = Result<Changes>> + use<'_> {
        let truncated =
            self.truncate.then(|| (stored.clone(), keys::relation_range(self.table), -1));
        let stored = (!self.leaves.is_empty()).then(|| stored.clone());
        let leaves =
            self.leaves.iter().filter_map(move |it| Some(it.blocks(stored.as_ref()?, columns)));
        self.rows.cursor().changes(truncated, columns).chain(leaves.flatten())
    }

    /// Makes all the blocks of [`Self::changes`] at once, on two threads. It returns None if the rows
    /// are too few for that to pay, or too large to be copied in memory.
    pub(super) fn changes_in_halves(&self, columns: LoggedColumns) -> Result<Option<Vec<Changes>>> {
        let TableRows::Held(rows) = &self.rows else { return Ok(None) };
        if self.truncate
            || rows.len() < MIN_ROWS_TO_HALVE
            || config::cores() == 1
            || rows.iter().map(RowWriteRef::memory_bytes).sum::<usize>() > MAX_BYTES_TO_HALVE
        {
            return Ok(None);
        }
        let blocks = |places| RowCursor::Held { rows, places }.changes(None, columns).collect();
        let (middle, mut first) = (rows.len() / 2, Vec::new());
        let second: Vec<_> = threads::beside(
            || blocks(middle..rows.len()),
            || blocks(0..middle).map(|blocks| first = blocks),
        )?;
        first.extend(second);
        Ok(Some(first))
    }
}

impl<'a> RowCursor<'a> {
    /// Yields blocks that add some count of each row in the range `whole`, and then make the cursor's
    /// writes.
    pub(super) fn changes(
        self,
        mut whole: Option<(StoreSnapshot, KeyRange, i64)>,
        columns: LoggedColumns,
    ) -> impl Iterator<Item = Result<Changes>> + use<'a> {
        let (mut rows, mut buffer) = (self, Vec::new());
        let mut next_block = move || {
            let mut block = Changes::default();
            let is_full = |block: &Changes| block.as_bytes().len() >= log::BLOCK_BYTES;
            if let Some((stored, range, count)) = &mut whole {
                let mut cursor = stored.cursor(range, Direction::Forward);
                while let Some((key, value)) = cursor.next()? {
                    let value = columns.narrow(value, &mut buffer)?;
                    block.push_stored(StoredChange { key, value, count: *count });
                    if is_full(&block) {
                        range.start = keys::successor(key);
                        return Ok(Some(block));
                    }
                }
                whole = None;
            }
            while !is_full(&block)
                && let Some(row) = rows.next()?
            {
                for (value, count) in [(row.old, -1), (row.new, 1)] {
                    let Some(value) = value else { continue };
                    let value = columns.narrow(value, &mut buffer)?;
                    block.push_stored(StoredChange { key: row.key, value, count });
                }
            }
            Ok((!block.is_empty()).then_some(block))
        };
        std::iter::from_fn(move || next_block().transpose())
    }
}

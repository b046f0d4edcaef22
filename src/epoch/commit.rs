//! A transaction's writes, in the form in which it hands them to the commit loop.

use std::sync::Arc;

use super::LoggedColumns;
use crate::error::Result;
use crate::format::{
    Changes, Counter, RowWrite, RowWriteRef, RowWrites, StoredChange, Write, keys, log,
};
use crate::plan::RelationId;
use crate::storage::{Direction, StoreSnapshot};
use crate::sync::Mutex;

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
    Held { rows: &'a RowWrites, given: usize },
    Spilled { stream: RowStream, current: Option<RowWrite> },
}

impl TableRows {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Held(rows) if rows.is_empty())
    }

    pub fn cursor(&self) -> RowCursor<'_> {
        match self {
            Self::Held(rows) => RowCursor::Held { rows, given: 0 },
            Self::Spilled(read) => RowCursor::Spilled { stream: read(), current: None },
        }
    }
}

impl RowCursor<'_> {
    #[inline]
    pub fn next(&mut self) -> Result<Option<RowWriteRef<'_>>> {
        match self {
            Self::Held { rows, given } => Ok(rows.get(*given).inspect(|_| *given += 1)),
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
        let mut truncated =
            self.truncate.then(|| (stored.clone(), keys::relation_range(self.table)));
        let (mut rows, mut buffer) = (self.rows.cursor(), Vec::new());
        let mut next_block = move || {
            let mut block = Changes::default();
            let is_full = |block: &Changes| block.as_bytes().len() >= log::BLOCK_BYTES;
            if let Some((stored, range)) = &mut truncated {
                let mut cursor = stored.cursor(range, Direction::Forward);
                while let Some((key, value)) = cursor.next()? {
                    let value = columns.narrow(value, &mut buffer)?;
                    block.push_stored(StoredChange { key, value, count: -1 });
                    if is_full(&block) {
                        range.start = keys::successor(key);
                        return Ok(Some(block));
                    }
                }
                truncated = None;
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

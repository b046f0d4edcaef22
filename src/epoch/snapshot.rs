//! A snapshot holds the catalog, the tables and their change logs as of one epoch.

use std::sync::{Arc, OnceLock};

use super::duties::Duties;
use crate::catalog::Catalog;
use crate::error::{Result, sql_error};
use crate::format::{Epoch, RowCounts};
use crate::plan::RelationId;
use crate::storage::{StoreSnapshot, TableEdition};
use crate::types::Timestamp;

#[derive(Clone)]
pub struct Snapshot {
    pub epoch: Epoch,
    /// When the epoch was written. It is `now()` for the views that step to it.
    pub time: Timestamp,
    /// How many times the store had been reopened after an outage when this epoch was written.
    pub generation: u64,
    /// The stored catalog. It lacks the built-in relations, which only the frontend knows.
    pub catalog: Arc<Catalog>,
    pub store: StoreSnapshot,
    /// The tables' row counts, each with the last epoch that may have changed the table and what has
    /// been learned of it since. They are cached here because the planning of every query reads them.
    pub(super) row_counts: imbl::HashMap<RelationId, (u64, Epoch, Arc<KeyEnds>)>,
    pub(super) duties: Arc<Duties>,
}

/// The ends of an integer primary key in one edition of a table, once a read has found them.
#[derive(Default)]
pub struct KeyEnds {
    pub least: OnceLock<i64>,
    pub greatest: OnceLock<i64>,
}

impl Snapshot {
    pub(super) fn load(store: StoreSnapshot, catalog: Arc<Catalog>) -> Result<Self> {
        let (mut row_counts, epoch) = (imbl::HashMap::new(), store.last_epoch()?);
        for table in catalog.relations().filter(|relation| relation.as_table().is_some()) {
            if let Some(RowCounts { rows, .. }) = store.record(table.id)? {
                row_counts
                    .insert(table.id, (checked_row_count(table.id, rows)?, epoch, Arc::default()));
            }
        }
        let (time, duties) = (Timestamp::now(), Arc::default());
        Ok(Self { epoch, time, generation: 0, catalog, store, row_counts, duties })
    }

    /// Returns a table's exact row count, and 0 for any other relation.
    pub fn row_count(&self, table: RelationId) -> u64 {
        self.row_counts.get(&table).map_or(0, |(rows, ..)| *rows)
    }

    /// Like [`Self::row_count`], but gives a partitioned table the rows of its leaves.
    pub fn rows_beneath(&self, table: RelationId) -> u64 {
        self.catalog.leaves(table).iter().map(|leaf| self.row_count(leaf.id)).sum()
    }

    /// Returns None for any relation but a table, and may do so for an empty one.
    pub fn key_ends(&self, table: RelationId) -> Option<Arc<KeyEnds>> {
        self.row_counts.get(&table).map(|(.., ends)| ends.clone())
    }

    pub fn edition(&self, table: RelationId) -> TableEdition {
        let changed_at = self.row_counts.get(&table).map_or(Epoch(0), |(_, epoch, _)| *epoch);
        TableEdition { generation: self.generation, changed_at }
    }
}

/// Fails for a negative count, which means that the stored one did not match the table's rows.
pub(super) fn checked_row_count(table: RelationId, rows: i64) -> Result<u64> {
    rows.try_into()
        .map_err(|_| sql_error!(DataCorrupted, "the row count of table {table} is negative"))
}

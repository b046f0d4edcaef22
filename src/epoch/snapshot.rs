//! One moment of the catalog, the tables and their change logs.

use std::sync::Arc;

use super::duties::Duties;
use crate::catalog::Catalog;
use crate::error::Result;
use crate::format::{Epoch, RowCounts};
use crate::plan::RelationId;
use crate::storage::StoreSnapshot;
use crate::types::Timestamp;

#[derive(Clone)]
pub struct Snapshot {
    pub epoch: Epoch,
    /// When the epoch was written. It is `now()` for the views that step to it.
    pub time: Timestamp,
    /// How often the store had been opened again after an outage.
    pub generation: u64,
    /// Without the built-in relations, which only the frontend knows.
    pub catalog: Arc<Catalog>,
    pub store: StoreSnapshot,
    /// A copy of what the store holds, because every query asks.
    pub(super) row_counts: imbl::HashMap<RelationId, i64>,
    pub(super) duties: Arc<Duties>,
}

impl Snapshot {
    pub(super) fn load(store: StoreSnapshot, catalog: Arc<Catalog>) -> Result<Self> {
        let mut row_counts = imbl::HashMap::new();
        for table in catalog.relations().filter(|relation| relation.as_table().is_some()) {
            row_counts
                .extend(store.record(table.id)?.map(|tally: RowCounts| (table.id, tally.rows)));
        }
        let (epoch, time, duties) = (store.last_epoch()?, Timestamp::now(), Arc::default());
        Ok(Self { epoch, time, generation: 0, catalog, store, row_counts, duties })
    }

    /// Exact for a table, and 0 for any other relation.
    pub fn row_count(&self, table: RelationId) -> u64 {
        self.row_counts.get(&table).map_or(0, |rows| *rows as u64)
    }
}

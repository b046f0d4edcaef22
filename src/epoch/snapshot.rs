//! One moment of all tables and views.

use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::storage::{StoreSnapshot, Tally};

#[derive(Clone)]
pub struct Snapshot {
    /// Counts up within one run of the process.
    pub epoch: u64,
    /// How often the store had been opened again after an outage.
    pub generation: u64,
    pub catalog_version: u64,
    pub store: StoreSnapshot,
    /// A copy of what the store holds, because every query asks.
    pub(super) tallies: imbl::HashMap<RelationId, Tally>,
}

impl Snapshot {
    pub(super) fn load(
        (epoch, generation): (u64, u64),
        catalog: &Catalog,
        store: StoreSnapshot,
    ) -> Result<Self> {
        let mut tallies = imbl::HashMap::new();
        for relation in catalog.relations() {
            tallies.extend(store.record(relation.id)?.map(|tally: Tally| (relation.id, tally)));
        }
        Ok(Self { epoch, generation, catalog_version: catalog.version, store, tallies })
    }

    pub(super) fn tally(&self, relation: RelationId) -> Tally {
        self.tallies.get(&relation).copied().unwrap_or_default()
    }

    /// Exact, for a table or a view.
    pub fn row_count(&self, relation: RelationId) -> u64 {
        self.tally(relation).rows as u64
    }

    /// An error that this view's own query raises on some row.
    pub fn error_of(&self, view: RelationId) -> Result<Option<Error>> {
        match self.tally(view).errors {
            0 => Ok(None),
            _ => self.store.first_error(view),
        }
    }

    /// The error that reading this view raises: that of a view that it is built on, or its own.
    pub fn error_reading(&self, view: RelationId, catalog: &Catalog) -> Result<Option<Error>> {
        for view in catalog.lineage(view).into_iter().rev() {
            if let Some(error) = self.error_of(view)? {
                return Ok(Some(error));
            }
        }
        Ok(None)
    }
}

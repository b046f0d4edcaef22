//! How many rows and bytes relations hold.

use crate::catalog::{Catalog, Relation, RelationKind};
use crate::epoch::Snapshot;
use crate::error::Result;
use crate::storage::keys;

/// PostgreSQL's, in which `pg_class` counts.
const PAGE_BYTES: u64 = 8192;
/// Beside this much on disk, what is still in memory is not worth reading.
const LARGE_BYTES: u64 = 256 << 20;

pub struct Sizes<'a> {
    pub catalog: &'a Catalog,
    pub snapshot: &'a Snapshot,
}

impl Sizes<'_> {
    /// None for what stores no rows. An index counts as many as it is on.
    pub fn rows(&self, relation: &Relation) -> Option<u64> {
        match &relation.kind {
            RelationKind::Table(_) | RelationKind::MaterializedView(_) => {
                Some(self.snapshot.row_count(relation.id))
            }
            RelationKind::Index(index) => Some(self.snapshot.row_count(index.on)),
            _ => None,
        }
    }

    pub fn pages(&self, relation: &Relation) -> u64 {
        if relation.id.0 < Catalog::FIRST_USER_ID {
            return 0;
        }
        self.snapshot.store.disk_bytes(&keys::relation_range(relation.id)).div_ceil(PAGE_BYTES)
    }

    /// What its own rows take on disk and, until they are flushed, in memory.
    pub fn own_bytes(&self, relation: &Relation) -> Result<u64> {
        let (store, range) = (&self.snapshot.store, keys::relation_range(relation.id));
        match store.disk_bytes(&range) {
            on_disk @ LARGE_BYTES.. => Ok(on_disk),
            on_disk => Ok(on_disk + store.unflushed_bytes(&range)?),
        }
    }

    /// With the state that maintains it.
    pub fn table_bytes(&self, relation: &Relation) -> Result<u64> {
        Ok(self.own_bytes(relation)? + self.state_bytes(relation)?)
    }

    pub fn state_bytes(&self, relation: &Relation) -> Result<u64> {
        let parts = self.catalog.dependents(relation.id);
        let state = parts.filter(|part| matches!(part.kind, RelationKind::Internal(_)));
        state.map(|it| self.own_bytes(it)).sum()
    }

    pub fn index_bytes(&self, relation: &Relation) -> Result<u64> {
        self.catalog.indexes_on(relation.id).map(|(index, _)| self.table_bytes(index)).sum()
    }

    pub fn database_bytes(&self) -> Result<u64> {
        let stored = self.catalog.relations().filter(|it| it.id.0 >= Catalog::FIRST_USER_ID);
        stored.map(|relation| self.own_bytes(relation)).sum()
    }
}

//! How many rows and bytes relations hold.

use crate::catalog::{Catalog, Relation, RelationKind};
use crate::epoch::Snapshot;
use crate::error::Result;
use crate::format::keys;
use crate::maintain::Maintainer;
use crate::plan::{RelationId, Scan};
use crate::storage::StoreSnapshot;

/// PostgreSQL's page size, which is the unit of `pg_class.relpages`.
const PAGE_BYTES: u64 = 8192;
/// RocksDB's estimate counts whole blocks, so it may be 0 for a small relation. Below this estimate,
/// the rows are read and measured.
const SMALL_BYTES: u64 = 16 << 10;
/// For a relation with this much on disk, the bytes still in memory are not worth counting.
const LARGE_BYTES: u64 = 256 << 20;

/// The columns of system tables that show the size of a materialized view.
const SIZE_COLUMNS: [&str; 3] = ["reltuples", "relpages", "row_count"];

/// Whether a scan shows sizes, for which the views should first catch up.
pub fn reads_sizes(scan: &Scan, catalog: &Catalog) -> bool {
    let table = catalog.relation(scan.relation).filter(|it| it.kind == RelationKind::System);
    let mut columns = scan.columns.iter().filter_map(|(id, _)| table?.column(*id));
    columns.any(|column| SIZE_COLUMNS.contains(&column.name.as_str()))
}

pub struct Sizes<'a> {
    pub catalog: &'a Catalog,
    pub snapshot: &'a Snapshot,
    /// A view is measured in its newest version, whatever the snapshot.
    pub maintainer: &'a Maintainer,
}

impl Sizes<'_> {
    /// Returns `None` for a relation without rows. An index has as many as the relation that it is
    /// on.
    pub fn rows(&self, relation: &Relation) -> Option<u64> {
        match &relation.kind {
            RelationKind::Table(_) | RelationKind::MaterializedView(_) => {
                Some(self.row_count(relation.id))
            }
            RelationKind::Index(index) => Some(self.row_count(index.on)),
            _ => None,
        }
    }

    /// A table's index has no count of its own, and is given the table's.
    pub fn row_count(&self, id: RelationId) -> u64 {
        match self.catalog.relation(id).and_then(|relation| self.catalog.keeper_of(relation)) {
            Some(job) => self.maintainer.newest(job).map_or(0, |version| version.row_count()),
            None => self.snapshot.row_count(self.catalog.indexed_table(id).unwrap_or(id)),
        }
    }

    fn store_of(&self, relation: &Relation) -> StoreSnapshot {
        match self.catalog.keeper_of(relation) {
            Some(job) => self.maintainer.newest(job).map(|it| it.store.clone()).unwrap_or_default(),
            None => self.snapshot.store.clone(),
        }
    }

    pub fn pages(&self, relation: &Relation) -> u64 {
        if relation.id.0 < Catalog::FIRST_USER_ID {
            return 0;
        }
        self.store_of(relation).disk_bytes(&keys::relation_range(relation.id)).div_ceil(PAGE_BYTES)
    }

    /// Returns the bytes of a relation's own rows on disk and, until they are flushed, in memory.
    pub fn own_bytes(&self, relation: &Relation) -> Result<u64> {
        let (store, range) = (self.store_of(relation), keys::relation_range(relation.id));
        match store.disk_bytes(&range) {
            on_disk @ LARGE_BYTES.. => Ok(on_disk),
            on_disk @ ..SMALL_BYTES => {
                let estimate = on_disk + store.unflushed_bytes(&range)?;
                Ok(estimate.max(store.bytes_up_to(&range, SMALL_BYTES)?))
            }
            on_disk => Ok(on_disk + store.unflushed_bytes(&range)?),
        }
    }

    /// Returns the bytes of a relation's rows and of the state that maintains it.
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

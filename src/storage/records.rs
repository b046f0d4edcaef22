//! Reads the catalog, and the records about relations, from a snapshot.

use super::{Direction, StoreSnapshot};
use crate::catalog::{Catalog, CatalogChange, Job};
use crate::error::Result;
use crate::format::{CopyProgress, Counter, Epoch, RelationRecord, decode_entry, from_json, keys};
use crate::plan::RelationId;

impl StoreSnapshot {
    pub fn record<R: RelationRecord>(&self, relation: RelationId) -> Result<Option<R>> {
        self.read(&keys::record(relation, R::TAG), R::decode)
    }

    pub fn counter(&self, relation: RelationId) -> Result<Option<Counter>> {
        self.record(relation)
    }

    /// Returns `None` if the copy that this job stands for has not begun.
    pub fn copy_progress(&self, job: &Job) -> Result<Option<CopyProgress>> {
        let stored = self.read(&keys::copy_progress(job.id), from_json::<CopyProgress>)?;
        Ok(stored.filter(|progress| progress.build == job.started_at))
    }

    /// The epoch that wrote this snapshot of the table store.
    pub fn last_epoch(&self) -> Result<Epoch> {
        Ok(self.read(&keys::last_epoch(), from_json)?.unwrap_or_default())
    }

    pub fn catalog(&self) -> Result<Catalog> {
        let mut catalog = Catalog::default();
        let mut cursor = self.cursor(&keys::catalog_range(), Direction::Forward);
        while let Some((_, value)) = cursor.next()? {
            catalog.apply(&CatalogChange::Put(decode_entry(value)?));
        }
        Ok(catalog)
    }
}

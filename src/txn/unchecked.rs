//! Writes that take no locks and check no constraints.
//!
//! A source is the only writer of its tables, and the upstream has already checked their rows. It
//! still needs a transaction's write logs, so that it reads its own writes and can spill them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Manager;
use super::log::{SharedLog, Version, WriteLog, Written};
use crate::epoch::{Snapshot, TableWrites};
use crate::error::Result;
use crate::format::{Bytes, RowWrite};
use crate::plan::RelationId;
use crate::spill::SpillLease;

pub struct UncheckedWrites {
    base: Arc<Snapshot>,
    logs: BTreeMap<RelationId, SharedLog>,
    lease: Arc<SpillLease>,
}

/// A key that has been looked up. It is outdated once the key has been written.
pub struct Lookup {
    /// The key's value, counting the uncommitted writes.
    pub value: Option<Bytes>,
    key: Bytes,
    version: Option<Version>,
    stored: Option<Bytes>,
}

impl UncheckedWrites {
    /// No one else may write the same tables until these writes have been committed.
    pub fn new(manager: &Manager) -> Self {
        Self {
            base: manager.committer.snapshot(),
            logs: BTreeMap::new(),
            lease: manager.spills.lease(),
        }
    }

    pub fn look_up(&self, table: RelationId, key: Bytes) -> Result<Lookup> {
        let log = self.logs.get(&table).map(|log| log.borrow());
        if let Some(log) = &log
            && let Some(Written { version, old, new }) = log.newest(&key)?
        {
            return Ok(Lookup { value: new, key, version: Some(version), stored: old });
        }
        let is_empty =
            log.is_some_and(|log| log.replaces_stored) || self.base.row_count(table) == 0;
        let stored = if is_empty { None } else { self.base.store.get(&key)? };
        Ok(Lookup { value: stored.clone(), key, version: None, stored })
    }

    /// Gives the key a new value, or deletes it.
    pub fn write(&mut self, table: RelationId, found: Lookup, new: Option<Bytes>) -> Result<()> {
        let Lookup { key, version, stored: old, .. } = found;
        let log =
            self.logs.entry(table).or_insert_with(|| WriteLog::shared(self.lease.clone(), false));
        log.borrow_mut().push(version, RowWrite { key, old, new }.borrowed())
    }

    pub fn truncate(&mut self, table: RelationId) {
        self.logs.insert(table, WriteLog::shared(self.lease.clone(), true));
    }

    /// Returns the net writes to each table, for a commit.
    pub fn finish(self) -> Result<Vec<TableWrites>> {
        let tables = self.logs.into_iter().map(|(table, log)| WriteLog::table_writes(table, log));
        tables.filter_map(Result::transpose).collect()
    }
}

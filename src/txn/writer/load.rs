//! Inserts encoded rows many at a time. Their keys share one visit to the lock table, one snapshot
//! and batched reads.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Writer;
use super::table::WrittenTable;
use crate::error::Result;
use crate::format::RowWriteRef;
use crate::plan::WriteTarget;
use crate::txn::counters::SharedCounter;
use crate::txn::log::Written;
use crate::txn::{EncodedRows, RowEncoder};

impl Writer {
    /// Returns None if inserting into the table takes a row's values, and not just its bytes.
    pub(in crate::txn) fn encoder(&self, target: &WriteTarget) -> Result<Option<RowEncoder>> {
        if target.partitions.is_some() {
            return Ok(None);
        }
        let table = self.table(target)?;
        let is_plain =
            target.checks.is_empty() && target.generated.is_empty() && !table.has_other_keys();
        let committed = table.committed(&self.workspace);
        let has_stored_keys =
            table.row_ids.is_none() && !table.log.borrow().replaces_stored && !committed.is_empty();
        committed.wants_lookups.store(has_stored_keys, Relaxed);
        Ok(is_plain.then(|| RowEncoder {
            table: table.relation.clone(),
            seen: self.reader.snapshot.store.clone(),
            wants_lookups: committed.wants_lookups.clone(),
        }))
    }

    /// Inserts the first of the rows at `places`, and returns how many. It stops at or before a row
    /// whose key another row has, or another transaction has locked.
    pub(in crate::txn) fn insert_encoded(
        &self,
        target: &WriteTarget,
        rows: &EncodedRows,
        places: Range<usize>,
    ) -> Result<usize> {
        let (table, were_vacant) = (self.table(target)?, rows.were_vacant);
        let rows = places.map(|place| rows.get(place));
        match &table.row_ids {
            Some(counter) => append_with_row_ids(&table, counter, rows.map(|(_, value)| value)),
            None if self.lock_vacant(&table, rows.clone().map(|(key, _)| key), were_vacant)? => {
                append_until_duplicate(&table, rows)
            }
            None => Ok(0),
        }
    }

    /// Returns true if it has locked all keys without waiting, and none of them has a committed row
    /// that the transaction has left alone.
    fn lock_vacant<'k>(
        &self,
        table: &WrittenTable,
        keys: impl Iterator<Item = &'k [u8]> + Clone,
        were_vacant: bool,
    ) -> Result<bool> {
        let log = table.log.borrow();
        if log.replaces_stored {
            return Ok(true);
        }
        if !self.workspace.locks.try_lock_keys(table.relation.id, keys.clone())? {
            return Ok(false);
        }
        let mut committed = table.committed(&self.workspace);
        if committed.is_empty() {
            return Ok(true);
        }
        let mut unwritten = Vec::with_capacity(keys.size_hint().0);
        for key in keys {
            unwritten.extend(log.newest(key)?.is_none().then_some(key));
        }
        committed.has_any(unwritten, were_vacant).map(|has_any| !has_any)
    }
}

fn append_until_duplicate<'r>(
    table: &WrittenTable,
    rows: impl Iterator<Item = (&'r [u8], &'r [u8])>,
) -> Result<usize> {
    let (mut log, mut count) = (table.log.borrow_mut(), 0);
    for (key, value) in rows {
        let write = RowWriteRef { key, old: None, new: Some(value) };
        match log.newest(key)? {
            None => log.push(None, write)?,
            Some(Written { new: Some(_), .. }) => break,
            Some(Written { version, old, new: None }) => {
                log.push(Some(version), RowWriteRef { old: old.as_deref(), ..write })?;
            }
        }
        count += 1;
    }
    Ok(count)
}

fn append_with_row_ids<'r>(
    table: &WrittenTable,
    counter: &SharedCounter,
    values: impl ExactSizeIterator<Item = &'r [u8]>,
) -> Result<usize> {
    let (mut log, mut key, count) = (table.log.borrow_mut(), Vec::new(), values.len());
    for (id, value) in super::table::draw_row_ids(counter, count).zip(values) {
        table.write_row_id_locator(id, &mut key)?;
        log.push(None, RowWriteRef { key: &key, old: None, new: Some(value) })?;
    }
    Ok(count)
}

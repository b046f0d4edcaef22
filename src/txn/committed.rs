//! Reads the committed values of the keys that one statement writes to a table.
//!
//! A point read for each key would take most of a bulk write's time. While no other transaction
//! changes the table, two patterns avoid it. An UPDATE or a DELETE that follows a scan asks for keys
//! in rising order, so one cursor *sweeps* along with it. A load of rising ids asks for keys beyond
//! the last of their vnode, which are absent.

use std::cmp::Ordering;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;

use crate::epoch::Snapshot;
use crate::error::Result;
use crate::format::{Bytes, Epoch, KeyRange, keys};
use crate::plan::RelationId;
use crate::storage::{Cursor, Direction, StoreSnapshot, TableEdition};

/// A sweep begins after this many keys in rising order.
const RISING_KEYS_FOR_SWEEP: usize = 64;
/// A sweep ends rather than step over more rows than this, which would cost more than a point read.
const MAX_SKIPPED_ROWS: usize = 16;
/// A cursor keeps RocksDB's memtables alive, so a sweep replaces it after this many keys.
const KEYS_PER_CURSOR: usize = 65_536;
/// After this many point reads, it pays to find the last key of each vnode.
const READS_FOR_LAST_KEYS: usize = 4096;

pub(super) struct CommittedRows {
    table: RelationId,
    /// The edition of the table in the statement's snapshot.
    seen: TableEdition,
    epoch: Epoch,
    edition: TableEdition,
    /// It is None while the table has no rows.
    rows: Option<EditionRows>,
    /// Tells the encoders of a load whether to look its keys up in the statement's snapshot.
    pub wants_lookups: Arc<AtomicBool>,
}

/// Reads one edition of a table.
struct EditionRows {
    table: RelationId,
    store: StoreSnapshot,
    point_reads: usize,
    previous_key: Bytes,
    rising_keys: usize,
    sweep: Option<Cursor<'static>>,
    /// The last key of each vnode, by the keys' header. It is empty for a vnode without rows.
    last_keys: HashMap<u64, Bytes>,
}

impl CommittedRows {
    pub fn new(table: RelationId, seen: &Snapshot) -> Self {
        let (epoch, edition) = (seen.epoch, seen.edition(table));
        Self {
            table,
            seen: edition,
            epoch,
            edition,
            rows: Self::rows_in(seen, table),
            wants_lookups: Arc::default(),
        }
    }

    /// The epoch of the snapshot that it reads.
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn move_to(&mut self, latest: &Snapshot) {
        let edition = latest.edition(self.table);
        if edition != self.edition {
            self.rows = Self::rows_in(latest, self.table);
        }
        (self.epoch, self.edition) = (latest.epoch, edition);
    }

    /// Whether the rows may differ from those in the statement's snapshot.
    #[inline]
    pub fn has_changed(&self) -> bool {
        self.edition != self.seen
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_none()
    }

    pub fn get(&mut self, key: &[u8]) -> Result<Option<Bytes>> {
        self.rows.as_mut().map_or(Ok(None), |rows| rows.get(key))
    }

    /// `were_vacant` tells that the statement's snapshot is known to have none of the keys.
    pub fn has_any(&mut self, keys: Vec<&[u8]>, were_vacant: bool) -> Result<bool> {
        let (count, is_unchanged) = (keys.len(), !self.has_changed());
        let Some(rows) = &mut self.rows else { return Ok(false) };
        let doubtful = rows.doubtful(keys)?;
        self.wants_lookups.store(is_unchanged && doubtful.len() > count / 2, Relaxed);
        if were_vacant && is_unchanged { Ok(false) } else { rows.has_any(doubtful) }
    }

    fn rows_in(snapshot: &Snapshot, table: RelationId) -> Option<EditionRows> {
        (snapshot.row_count(table) > 0).then(|| EditionRows::new(table, snapshot.store.clone()))
    }
}

impl EditionRows {
    fn new(table: RelationId, store: StoreSnapshot) -> Self {
        let (point_reads, previous_key, rising_keys, sweep, last_keys) = Default::default();
        Self { table, store, point_reads, previous_key, rising_keys, sweep, last_keys }
    }

    /// Leaves out the keys that are known to be absent.
    fn doubtful<'k>(&mut self, keys: Vec<&'k [u8]>) -> Result<Vec<&'k [u8]>> {
        let mut doubtful = Vec::with_capacity(keys.len());
        for key in keys {
            doubtful.extend(self.needs_point_read(key)?.then_some(key));
        }
        Ok(doubtful)
    }

    fn has_any(&self, mut keys: Vec<&[u8]>) -> Result<bool> {
        // Neighbouring keys share files and blocks.
        keys.sort_unstable_by_key(|key| keys::header(key));
        self.store.has_any(&keys)
    }

    fn get(&mut self, key: &[u8]) -> Result<Option<Bytes>> {
        self.rising_keys = if key > &*self.previous_key { self.rising_keys + 1 } else { 0 };
        self.previous_key = Bytes::from_slice(key);
        if self.rising_keys >= RISING_KEYS_FOR_SWEEP {
            match self.sweep_to(key) {
                Ok(Some(value)) => return Ok(Some(value)),
                ended => {
                    (self.sweep, self.rising_keys) = (None, 0);
                    ended?;
                }
            }
        }
        self.sweep = None;
        if self.needs_point_read(key)? { self.store.get(key) } else { Ok(None) }
    }

    /// Counts a point read, unless the key is known to be absent.
    fn needs_point_read(&mut self, key: &[u8]) -> Result<bool> {
        let is_absent = self.point_reads >= READS_FOR_LAST_KEYS && self.is_beyond_last(key)?;
        self.point_reads += usize::from(!is_absent);
        Ok(!is_absent)
    }

    /// Returns None if the key is not among the next few rows.
    fn sweep_to(&mut self, key: &[u8]) -> Result<Option<Bytes>> {
        if self.rising_keys.is_multiple_of(KEYS_PER_CURSOR) {
            self.sweep = None;
        }
        let cursor = self.sweep.get_or_insert_with(|| {
            let rest = KeyRange { start: key.into(), end: keys::relation_range(self.table).end };
            self.store.cursor(&rest, Direction::Forward)
        });
        for _ in 0..=MAX_SKIPPED_ROWS {
            let Some((found, value)) = cursor.next()? else { break };
            match found.cmp(key) {
                Ordering::Less => {}
                Ordering::Equal => return Ok(Some(Bytes::from_slice(value))),
                Ordering::Greater => break,
            }
        }
        Ok(None)
    }

    fn is_beyond_last(&mut self, key: &[u8]) -> Result<bool> {
        if let Some(last) = self.last_keys.get(&keys::header(key)) {
            return Ok(key > &**last);
        }
        let vnode = keys::vnode_range(self.table, keys::vnode(key), &[], None);
        let mut cursor = self.store.cursor(&vnode, Direction::Backward);
        let last = cursor.next()?.map_or_else(Bytes::new, |(last, _)| last.into());
        Ok(key > &**self.last_keys.entry(keys::header(key)).or_insert(last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Vnode;
    use crate::storage::{Batch, Store};

    const TABLE: RelationId = RelationId(1);
    const ROWS: u32 = 20_000;

    fn key(id: u32) -> Bytes {
        keys::stored(TABLE, Vnode((id % 7) as u16), &id.to_be_bytes())
    }

    #[test]
    fn scans_and_rising_loads_need_few_point_reads() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let rows: Vec<_> = (0..ROWS).map(|id| (key(id), Some(key(id)))).collect();
        store.write(Batch::of(&rows)).unwrap();
        let mut committed = EditionRows::new(TABLE, store.snapshot());
        let mut check = |id: u32| {
            let value = committed.get(&key(id)).unwrap();
            assert_eq!(value, (id < ROWS).then(|| key(id)));
            committed.point_reads
        };
        let mut scanned: Vec<_> = (0..ROWS).step_by(2).collect();
        scanned.sort_by_key(|id| key(*id));
        assert!(scanned.into_iter().map(&mut check).max() <= Some(RISING_KEYS_FOR_SWEEP));
        assert_eq!((ROWS..2 * ROWS).map(&mut check).max(), Some(READS_FOR_LAST_KEYS));
        let mut mixed: Vec<_> = (0..2 * ROWS).filter(|id| id % 1000 < 700).collect();
        mixed.sort_by_key(|id| key(*id));
        mixed.into_iter().chain(ROWS - 20..ROWS + 20).for_each(|id| _ = check(id));

        let absent: Vec<_> = (0..100).map(|id| keys::successor(&key(id))).collect();
        for (last, is_stored) in [(key(ROWS), false), (key(ROWS - 1), true), (key(5), true)] {
            let keys = absent.iter().chain([&last]).map(Bytes::as_slice).collect();
            let keys = committed.doubtful(keys).unwrap();
            assert_eq!(committed.has_any(keys).unwrap(), is_stored);
        }

        let mut truncation = Batch::default();
        truncation.trim_range(keys::relation_range(TABLE));
        truncation.extend(&rows[..1]);
        store.write(truncation).unwrap();
        let truncated = EditionRows::new(TABLE, store.snapshot());
        assert!(!truncated.has_any(vec![&key(5), &key(6)]).unwrap());
        assert!(truncated.has_any(vec![&key(5), &key(0)]).unwrap());
    }
}

//! Reads the committed values of the keys that one statement writes to a table.
//!
//! A point read for each key would take most of a bulk write's time. While no other transaction
//! changes the table, two patterns avoid it. An UPDATE or a DELETE that follows a scan asks for keys
//! in rising order, so one cursor *sweeps* along with it. A load of rising ids asks for keys beyond
//! the last of their vnode, which are absent.

use std::cmp::Ordering;

use foldhash::HashMap;

use crate::error::Result;
use crate::format::{Bytes, KeyRange, keys};
use crate::plan::RelationId;
use crate::storage::{Cursor, Direction, StoreSnapshot, TableEdition};

/// A sweep begins after this many keys in rising order.
const RISING_KEYS_FOR_SWEEP: usize = 64;
/// A sweep ends rather than step over more rows than this, which would cost more than a point read.
const MAX_SKIPPED_ROWS: usize = 16;
/// A cursor keeps RocksDB's memtables alive, so a sweep replaces it after this many keys.
const KEYS_PER_CURSOR: usize = 65_536;
/// After this many point reads, it pays to find the last key of each vnode.
const READS_FOR_LAST_KEYS: usize = 2048;

pub(super) struct CommittedRows {
    table: RelationId,
    /// The other fields only hold for this edition of the table.
    edition: Option<TableEdition>,
    point_reads: usize,
    previous_key: Bytes,
    rising_keys: usize,
    sweep: Option<Cursor<'static>>,
    /// The last key of each vnode, by the keys' header. It is empty for a vnode without rows.
    last_keys: HashMap<u64, Bytes>,
}

impl CommittedRows {
    pub fn new(table: RelationId) -> Self {
        let (edition, point_reads, previous_key, rising_keys, sweep, last_keys) =
            Default::default();
        Self { table, edition, point_reads, previous_key, rising_keys, sweep, last_keys }
    }

    /// Returns a key's value in `store`, which holds that edition of the table.
    pub fn get(
        &mut self,
        (store, edition): (&StoreSnapshot, TableEdition),
        key: &[u8],
    ) -> Result<Option<Bytes>> {
        if self.edition != Some(edition) {
            *self = Self { edition: Some(edition), ..Self::new(self.table) };
        }
        self.rising_keys = if key > &*self.previous_key { self.rising_keys + 1 } else { 0 };
        self.previous_key = Bytes::from_slice(key);
        if self.rising_keys >= RISING_KEYS_FOR_SWEEP {
            match self.sweep_to(store, key) {
                Ok(Some(value)) => return Ok(Some(value)),
                ended => {
                    (self.sweep, self.rising_keys) = (None, 0);
                    ended?;
                }
            }
        }
        self.sweep = None;
        if self.point_reads >= READS_FOR_LAST_KEYS && self.is_beyond_last(store, key)? {
            return Ok(None);
        }
        self.point_reads += 1;
        store.get(key)
    }

    /// Returns None if the key is not among the next few rows.
    fn sweep_to(&mut self, store: &StoreSnapshot, key: &[u8]) -> Result<Option<Bytes>> {
        if self.rising_keys.is_multiple_of(KEYS_PER_CURSOR) {
            self.sweep = None;
        }
        let cursor = self.sweep.get_or_insert_with(|| {
            let rest = KeyRange { start: key.into(), end: keys::relation_range(self.table).end };
            store.cursor(&rest, Direction::Forward)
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

    fn is_beyond_last(&mut self, store: &StoreSnapshot, key: &[u8]) -> Result<bool> {
        if let Some(last) = self.last_keys.get(&keys::header(key)) {
            return Ok(key > &**last);
        }
        let vnode = keys::vnode_range(self.table, keys::vnode(key), &[], None);
        let mut cursor = store.cursor(&vnode, Direction::Backward);
        let last = cursor.next()?.map_or_else(Bytes::new, |(last, _)| last.into());
        Ok(key > &**self.last_keys.entry(keys::header(key)).or_insert(last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Vnode;
    use crate::format::Epoch;
    use crate::storage::{Batch, Store};

    const TABLE: RelationId = RelationId(1);
    const ROWS: u32 = 20_000;

    fn key(id: u32) -> Bytes {
        keys::stored(TABLE, Vnode((id % 7) as u16), &id.to_be_bytes())
    }

    #[test]
    fn scans_and_rising_loads_need_few_point_reads_and_see_later_commits() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), 64 << 20).unwrap();
        let rows: Vec<_> = (0..ROWS).map(|id| (key(id), Some(key(id)))).collect();
        store.write(Batch::of(&rows)).unwrap();
        let edition = |epoch| TableEdition { generation: 0, changed_at: Epoch(epoch) };
        let (snapshot, mut committed) = (store.snapshot(), CommittedRows::new(TABLE));
        let mut check = |id: u32| {
            let value = committed.get((&snapshot, edition(1)), &key(id)).unwrap();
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

        let late = key(3 * ROWS);
        store.write(Batch::of(&[(late.clone(), Some(late.clone()))])).unwrap();
        assert_eq!(committed.get((&store.snapshot(), edition(2)), &late).unwrap(), Some(late));
    }
}

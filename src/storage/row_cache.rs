//! Remembers what reads by key have found in RocksDB, where a get costs more than all the rest of
//! such a statement even if its block is cached.
//!
//! An entry names the RocksDB snapshot that was read. A snapshot never changes, so no write has to
//! invalidate anything, and the entries of old snapshots are simply evicted. That suits views,
//! whose snapshot lasts from one checkpoint to the next.

use foldhash::fast::RandomState;
use quick_cache::Weighter;
use quick_cache::sync::{Cache, DefaultLifecycle};

use super::database::OwnedSnapshot;
use crate::error::Result;
use crate::format::Bytes;

/// A larger row would evict many others, and copying it is most of the cost of reading it anyway.
const MAX_ENTRY_BYTES: usize = 1024;
/// What the cache itself keeps for an entry.
const OVERHEAD_BYTES: usize = 64;

type Key = (u64, Bytes);
type Value = Option<Bytes>;

pub struct RowCache(Cache<Key, Value, ByMemory, RandomState>);

#[derive(Clone)]
struct ByMemory;

impl Weighter<Key, Value> for ByMemory {
    fn weight(&self, (_, key): &Key, value: &Value) -> u64 {
        let heap = value.iter().chain([key]).filter(|it| it.spilled()).map(Bytes::capacity);
        (OVERHEAD_BYTES + size_of::<(Key, Value)>() + heap.sum::<usize>()) as u64
    }
}

impl RowCache {
    pub fn new(bytes: usize) -> Self {
        let entries = bytes / (OVERHEAD_BYTES + size_of::<(Key, Value)>());
        let (hasher, lifecycle) = (RandomState::default(), DefaultLifecycle::default());
        Self(Cache::with(entries, bytes as u64, ByMemory, hasher, lifecycle))
    }

    pub(super) fn get(&self, base: &OwnedSnapshot, key: Bytes) -> Result<Value> {
        let key = (base.id(), key);
        if let Some(value) = self.0.get(&key) {
            return Ok(value);
        }
        let value = base.get(&key.1)?.as_deref().map(Bytes::from_slice);
        if key.1.len() + value.as_ref().map_or(0, Bytes::len) <= MAX_ENTRY_BYTES {
            self.0.insert(key, value.clone());
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::{Batch, Run, Store};

    #[test]
    fn each_snapshot_reads_its_own_value_however_often_it_is_asked() {
        let folder = tempfile::tempdir().unwrap();
        let (store, cache) =
            (Store::open(folder.path(), 64 << 20).unwrap(), RowCache::new(1 << 20));
        let key = Bytes::from_slice(b"key");
        let write = |value: Option<&[u8]>| [(key.clone(), value.map(Bytes::from_slice))];
        let values = [None, Some(&b"one"[..]), Some(&[7; 2 * MAX_ENTRY_BYTES]), None];
        let snapshots = values.map(|value| {
            store.write(Batch::of(&write(value))).unwrap();
            store.snapshot()
        });
        for (snapshot, value) in snapshots.iter().zip(values).cycle().take(8) {
            assert_eq!(snapshot.get_through(&cache, key.clone()).unwrap().as_deref(), value);
        }
        assert_eq!(cache.0.len(), 3);
        let layered = snapshots[1].under(&[Run::sorted(Batch::of(&write(None))).into()]);
        assert_eq!(layered.get_through(&cache, key.clone()).unwrap(), None);
    }
}

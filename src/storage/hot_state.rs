//! The state that jobs have lately read by key.
//!
//! Without it, a small step looks for each key in a dozen layers and then in RocksDB, and state
//! that is only read, such as the customers that orders are joined to, is never in a layer.
//!
//! All jobs share one cache. A job's entries carry the number of its [`HotState`], which passes
//! from each step to the next. A step that does not finish drops it, and its entries age out.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use quick_cache::Weighter;

use super::{Bytes, Layer, Memory};

/// What an entry takes beside its key and value.
const ENTRY_BYTES: usize = 128;
/// After a step that has written more keys, starting cold is cheaper than updating the entries.
const MAX_UPDATED_KEYS: usize = 1 << 18;

type Entries = quick_cache::sync::Cache<(u64, Bytes), Arc<[u8]>, EntrySize>;

pub struct StateCache {
    entries: Arc<Entries>,
    next_number: AtomicU64,
}

/// The cached values of one version of a job. An empty value means that the key is absent.
#[derive(Clone)]
pub struct HotState {
    entries: Arc<Entries>,
    number: u64,
}

#[derive(Clone)]
struct EntrySize;

impl Weighter<(u64, Bytes), Arc<[u8]>> for EntrySize {
    fn weight(&self, (_, key): &(u64, Bytes), value: &Arc<[u8]>) -> u64 {
        (ENTRY_BYTES + key.len() + value.len()) as u64
    }
}

impl StateCache {
    pub fn new(memory: &Memory) -> Self {
        let bytes = memory.hot_state_bytes();
        let entries = Entries::with_weighter(bytes / (4 * ENTRY_BYTES), bytes as u64, EntrySize);
        Self { entries: Arc::new(entries), next_number: AtomicU64::new(0) }
    }

    /// Gives a hot state that has no entries yet.
    pub fn cold(&self) -> HotState {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        HotState { entries: self.entries.clone(), number }
    }
}

impl HotState {
    pub(super) fn get(&self, key: &[u8]) -> Option<Arc<[u8]>> {
        self.entries.get(&self.key(key))
    }

    pub(super) fn insert(&self, key: &[u8], value: &[u8]) {
        self.entries.insert(self.key(key), value.into());
    }

    /// Moves on to the version that has these layers, newest first, on top. None if that would
    /// cost more than it saves.
    pub fn advance(self, layers: &[Layer]) -> Option<Self> {
        let runs: Vec<_> = layers.iter().rev().map(Layer::as_run).collect::<Option<_>>()?;
        if runs.iter().map(|run| run.len()).sum::<usize>() > MAX_UPDATED_KEYS {
            return None;
        }
        for (key, value) in runs.iter().flat_map(|run| run.entries()) {
            if self.entries.contains_key(&self.key(key)) {
                // An entry that is too large for the cache is removed by this.
                self.insert(key, value);
            }
        }
        Some(self)
    }

    fn key(&self, key: &[u8]) -> (u64, Bytes) {
        (self.number, Bytes::from_slice(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::{Batch, Run, StoreSnapshot};

    fn layer(key: &[u8], value: Option<&[u8]>) -> Layer {
        let mut batch = Batch::default();
        batch.write(key, value);
        Run::sorted(batch).into()
    }

    #[test]
    fn a_cached_value_follows_the_writes_of_each_step() {
        let cache = StateCache::new(&Memory::new(16 << 20));
        let (mut hot, mut store) = (cache.cold(), StoreSnapshot::default());
        let larger_than_the_cache = vec![7; 1 << 20];
        for value in [Some(&b"1"[..]), None, Some(b"2"), Some(&larger_than_the_cache), Some(b"3")] {
            let layers = [layer(b"key", value), layer(b"key", Some(b"overwritten"))];
            (hot, store) = (hot.advance(&layers).unwrap(), store.under(&layers));
            let read = store.with_caches(Vec::new(), Some(hot.clone())).get(b"key").unwrap();
            assert_eq!(read.as_deref(), value);
        }
        assert_eq!(hot.get(b"key").as_deref(), Some(&b"3"[..]));
        assert_eq!(cache.cold().get(b"key"), None);
    }
}

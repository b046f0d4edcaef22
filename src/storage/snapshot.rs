//! A consistent view of the store, and cursors over it that own what they borrow.

use std::sync::Arc;

use rocksdb::{DB, DBRawIterator, ReadOptions, properties};
use self_cell::self_cell;
use serde::Serialize;

use super::{Bytes, KeyRange, store_error};
use crate::error::Result;

struct Pinned<'a> {
    // Made once, because making them costs a tenth of a read.
    point_reads: ReadOptions,
    snapshot: rocksdb::Snapshot<'a>,
}

self_cell!(
    struct OwnedSnapshot {
        owner: Arc<DB>,
        #[covariant]
        dependent: Pinned,
    }
);

self_cell!(
    struct OwnedIterator {
        owner: StoreSnapshot,
        #[covariant]
        dependent: DBRawIterator,
    }
);

#[derive(Clone)]
pub struct StoreSnapshot(Arc<OwnedSnapshot>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

#[derive(Serialize)]
pub struct StoreUsage {
    pub cache_bytes: u64,
    pub cache_capacity_bytes: u64,
    pub memtable_bytes: u64,
    pub file_bytes: u64,
}

impl StoreSnapshot {
    pub(super) fn new(db: Arc<DB>) -> Self {
        Self(Arc::new(OwnedSnapshot::new(db, |db| {
            let snapshot = db.snapshot();
            let mut point_reads = ReadOptions::default();
            point_reads.set_snapshot(&snapshot);
            Pinned { point_reads, snapshot }
        })))
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.read(key, |value| Ok(Bytes::from_slice(value)))
    }

    /// Decodes a value where it lies.
    pub fn read<T>(
        &self,
        key: &[u8],
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        let options = &self.0.borrow_dependent().point_reads;
        let value = self.0.borrow_owner().get_pinned_opt(key, options).map_err(store_error)?;
        value.map(|value| decode(&value)).transpose()
    }

    pub fn cursor(&self, range: &KeyRange, direction: Direction) -> Cursor {
        if range.start >= range.end {
            return Cursor { iterator: None, direction, has_started: false };
        }
        // The bounds also keep RocksDB from crossing tombstones beyond the range.
        let mut options = ReadOptions::default();
        options.set_iterate_lower_bound(range.start.as_slice());
        options.set_iterate_upper_bound(range.end.as_slice());
        let iterator = OwnedIterator::new(self.clone(), |owner| {
            options.set_snapshot(&owner.0.borrow_dependent().snapshot);
            owner.0.borrow_owner().raw_iterator_opt(options)
        });
        Cursor { iterator: Some(iterator), direction, has_started: false }
    }

    /// As it is now, whatever the snapshot's age.
    pub fn usage(&self) -> StoreUsage {
        let db = self.0.borrow_owner();
        let property = |name| db.property_int_value(name).ok().flatten().unwrap_or_default();
        let files = std::fs::read_dir(db.path()).into_iter().flatten();
        StoreUsage {
            cache_bytes: property(properties::BLOCK_CACHE_USAGE),
            cache_capacity_bytes: property(properties::BLOCK_CACHE_CAPACITY),
            memtable_bytes: property(properties::SIZE_ALL_MEM_TABLES),
            file_bytes: files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum(),
        }
    }

    /// Roughly what a range takes on disk, not counting what is still in memory.
    pub fn disk_bytes(&self, range: &KeyRange) -> u64 {
        let range = rocksdb::Range::new(&range.start, &range.end);
        self.0.borrow_owner().get_approximate_sizes(&[range]).iter().sum()
    }
}

/// Lends each key and value in a range, so a scan copies only what it decodes.
pub struct Cursor {
    iterator: Option<OwnedIterator>,
    direction: Direction,
    has_started: bool,
}

impl Cursor {
    #[expect(clippy::should_implement_trait, reason = "an Iterator cannot lend")]
    pub fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        let Some(iterator) = &mut self.iterator else { return Ok(None) };
        let has_started = std::mem::replace(&mut self.has_started, true);
        iterator.with_dependent_mut(|_, raw| match (has_started, self.direction) {
            (false, Direction::Forward) => raw.seek_to_first(),
            (false, Direction::Backward) => raw.seek_to_last(),
            (true, Direction::Forward) => raw.next(),
            (true, Direction::Backward) => raw.prev(),
        });
        let raw = iterator.borrow_dependent();
        match raw.item() {
            Some(item) => Ok(Some(item)),
            None => raw.status().map(|()| None).map_err(store_error),
        }
    }
}

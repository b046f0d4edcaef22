//! A consistent view of the store, and cursors over it that own what they borrow.

use std::cmp::Ordering;
use std::sync::Arc;

use rocksdb::{DB, DBRawIterator, ReadOptions, ReadTier, properties};
use self_cell::self_cell;
use serde::Serialize;

use super::{Bytes, KeyRange, Spill, store_error};
use crate::error::Result;

pub(super) struct Database {
    pub db: DB,
    /// Of a spill, which is deleted once the database has closed.
    pub _folder: Option<tempfile::TempDir>,
}

struct Pinned<'a> {
    // Made once, because making them costs a tenth of a read.
    point_reads: ReadOptions,
    snapshot: rocksdb::Snapshot<'a>,
}

self_cell!(
    struct OwnedSnapshot {
        owner: Arc<Database>,
        #[covariant]
        dependent: Pinned,
    }
);

self_cell!(
    struct OwnedIterator {
        owner: Arc<OwnedSnapshot>,
        #[covariant]
        dependent: DBRawIterator,
    }
);

#[derive(Clone)]
pub struct StoreSnapshot {
    stored: Arc<OwnedSnapshot>,
    /// What a large epoch has spilled so far, the latest first. It hides what is stored.
    overlays: Vec<Arc<OwnedSnapshot>>,
}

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
    pub(super) fn new(database: Arc<Database>) -> Self {
        let stored = Arc::new(OwnedSnapshot::new(database, |database| {
            let snapshot = database.db.snapshot();
            let mut point_reads = ReadOptions::default();
            point_reads.set_snapshot(&snapshot);
            Pinned { point_reads, snapshot }
        }));
        Self { stored, overlays: Vec::new() }
    }

    /// As it would be after the writes that are now in the spill, though not its cleared ranges.
    pub fn under(&self, spill: &Spill) -> Self {
        let overlays = [spill.snapshot().stored].into_iter().chain(self.overlays.clone());
        Self { stored: self.stored.clone(), overlays: overlays.collect() }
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
        for layer in self.overlays.iter().chain([&self.stored]) {
            let (db, options) = (&layer.borrow_owner().db, &layer.borrow_dependent().point_reads);
            if let Some(value) = db.get_pinned_opt(key, options).map_err(store_error)? {
                return (!value.is_empty()).then(|| decode(&value)).transpose();
            }
        }
        Ok(None)
    }

    pub fn cursor(&self, range: &KeyRange, direction: Direction) -> Cursor {
        let open = |layer| Run::new(layer, range, direction);
        let stored = (range.start < range.end).then(|| open(&self.stored));
        let overlays = self.overlays.iter().filter(|_| stored.is_some()).map(open).collect();
        Cursor { stored, overlays }
    }

    /// As it is now, whatever the snapshot's age.
    pub fn usage(&self) -> StoreUsage {
        let db = &self.stored.borrow_owner().db;
        let property = |name| db.property_int_value(name).ok().flatten().unwrap_or_default();
        let files = std::fs::read_dir(db.path()).into_iter().flatten();
        StoreUsage {
            cache_bytes: property(properties::BLOCK_CACHE_USAGE),
            cache_capacity_bytes: property(properties::BLOCK_CACHE_CAPACITY),
            memtable_bytes: property(properties::SIZE_ALL_MEM_TABLES),
            file_bytes: files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).sum(),
        }
    }

    /// Reads all of a range that is still only in memory.
    pub fn unflushed_bytes(&self, range: &KeyRange) -> Result<u64> {
        let mut options = ReadOptions::default();
        options.set_iterate_range(range.start.as_slice()..range.end.as_slice());
        options.set_read_tier(ReadTier::Memtable);
        let (mut entries, mut bytes) = (self.stored.borrow_owner().db.raw_iterator_opt(options), 0);
        entries.seek_to_first();
        while let Some((key, value)) = entries.item() {
            bytes += (key.len() + value.len()) as u64;
            entries.next();
        }
        entries.status().map(|()| bytes).map_err(store_error)
    }

    /// Roughly what a range takes on disk, not counting what is still in memory.
    pub fn disk_bytes(&self, range: &KeyRange) -> u64 {
        let range = rocksdb::Range::new(&range.start, &range.end);
        self.stored.borrow_owner().db.get_approximate_sizes(&[range]).iter().sum()
    }
}

/// Lends each key and value in a range, so a scan copies only what it decodes.
pub struct Cursor {
    /// None for an empty range.
    stored: Option<Run>,
    overlays: Vec<Run>,
}

impl Cursor {
    #[inline]
    pub fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        let Some(stored) = &mut self.stored else { return Ok(None) };
        if self.overlays.is_empty() {
            stored.step();
            return stored.item();
        }
        Self::merge(&mut self.overlays, stored)
    }

    fn merge<'a>(
        overlays: &'a mut [Run],
        stored: &'a mut Run,
    ) -> Result<Option<(&'a [u8], &'a [u8])>> {
        let mut first = Vec::new();
        loop {
            let mut winner = None;
            for (place, run) in overlays.iter_mut().chain([&mut *stored]).enumerate() {
                if std::mem::take(&mut run.is_taken) {
                    run.step();
                }
                if let Some((key, value)) = run.item()?
                    && (winner.is_none() || run.direction.order(key, &first).is_lt())
                {
                    key.clone_into(&mut first);
                    winner = Some((place, value.is_empty()));
                }
            }
            let Some((place, is_deleted)) = winner else { return Ok(None) };
            for run in overlays.iter_mut().chain([&mut *stored]) {
                run.is_taken = run.item()?.is_some_and(|(key, _)| *key == *first);
            }
            if !is_deleted {
                return overlays.get(place).unwrap_or(stored).item();
            }
        }
    }

    /// False at the end. Like the next two methods, this is for snapshots without an overlay.
    #[inline]
    pub(super) fn step_stored(&mut self) -> Result<bool> {
        let Some(run) = &mut self.stored else { return Ok(false) };
        run.step();
        Ok(run.iterator.borrow_dependent().valid() || run.item()?.is_some())
    }

    #[inline]
    pub(super) fn stored_entry(&self) -> Result<Option<(&[u8], &[u8])>> {
        self.stored.as_ref().map_or(Ok(None), Run::item)
    }

    pub(super) fn seek_stored(&mut self, key: &[u8]) {
        if let Some(run) = &mut self.stored {
            run.iterator.with_dependent_mut(|_, raw| raw.seek(key));
        }
    }
}

impl Direction {
    /// `Less` if a cursor comes to `a` first.
    pub(super) fn order(self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Self::Forward => a.cmp(b),
            Self::Backward => b.cmp(a),
        }
    }
}

/// One database's part of a cursor.
struct Run {
    iterator: OwnedIterator,
    direction: Direction,
    has_started: bool,
    /// A merging cursor is done with its present item.
    is_taken: bool,
}

impl Run {
    fn new(layer: &Arc<OwnedSnapshot>, range: &KeyRange, direction: Direction) -> Self {
        // The bounds also keep RocksDB from crossing tombstones beyond the range.
        let mut options = ReadOptions::default();
        options.set_iterate_lower_bound(range.start.as_slice());
        options.set_iterate_upper_bound(range.end.as_slice());
        let iterator = OwnedIterator::new(layer.clone(), |layer| {
            options.set_snapshot(&layer.borrow_dependent().snapshot);
            layer.borrow_owner().db.raw_iterator_opt(options)
        });
        Self { iterator, direction, has_started: false, is_taken: true }
    }

    #[inline]
    fn step(&mut self) {
        let has_started = std::mem::replace(&mut self.has_started, true);
        self.iterator.with_dependent_mut(|_, raw| match (has_started, self.direction) {
            (false, Direction::Forward) => raw.seek_to_first(),
            (false, Direction::Backward) => raw.seek_to_last(),
            (true, Direction::Forward) => raw.next(),
            (true, Direction::Backward) => raw.prev(),
        });
    }

    #[inline]
    fn item(&self) -> Result<Option<(&[u8], &[u8])>> {
        let raw = self.iterator.borrow_dependent();
        match raw.item() {
            Some(item) => Ok(Some(item)),
            None => raw.status().map(|()| None).map_err(store_error),
        }
    }
}

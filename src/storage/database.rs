//! An open RocksDB database, and snapshots that keep it open for as long as they live.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rocksdb::perf::{PerfStatsLevel, set_perf_stats};
use rocksdb::{DB, DBRawIterator, ReadOptions};
use self_cell::self_cell;

use super::gaps::Gaps;
use super::{Direction, store_error};
use crate::error::Result;
use crate::format::KeyRange;
use crate::memory::Pool;

/// RocksDB shares the work of up to this many reads.
const KEYS_PER_BATCH: usize = 32;

pub(super) struct Database {
    pub db: DB,
    pub gaps: Gaps,
    /// The pool for what scans read ahead.
    pub read_ahead: Pool,
}

pub(super) struct Pinned<'a> {
    // These options are built once, because building them costs a tenth of a point read.
    point_reads: ReadOptions,
    /// None if reads see the latest writes.
    snapshot: Option<rocksdb::Snapshot<'a>>,
    id: u64,
}

self_cell!(
    /// A RocksDB snapshot together with the database that it borrows.
    pub(super) struct OwnedSnapshot {
        owner: Arc<Database>,
        #[covariant]
        dependent: Pinned,
    }
);

impl OwnedSnapshot {
    pub fn of(database: Arc<Database>) -> Arc<Self> {
        Arc::new(Self::new(database, |database| {
            let snapshot = database.db.snapshot();
            let mut point_reads = ReadOptions::default();
            point_reads.set_snapshot(&snapshot);
            Pinned { point_reads, snapshot: Some(snapshot), id: new_id() }
        }))
    }

    /// Returns a handle that reads the same database without a RocksDB snapshot.
    pub fn unpinned(&self) -> Arc<Self> {
        let latest = Self::new(self.borrow_owner().clone(), |_| Pinned {
            point_reads: ReadOptions::default(),
            snapshot: None,
            id: new_id(),
        });
        Arc::new(latest)
    }

    pub fn iterator(&self, mut options: ReadOptions) -> DBRawIterator<'_> {
        self.borrow_dependent().snapshot.iter().for_each(|it| options.set_snapshot(it));
        self.db().raw_iterator_opt(options)
    }

    /// No other snapshot of any database has the same id.
    pub fn id(&self) -> u64 {
        self.borrow_dependent().id
    }

    pub fn is_pinned(&self) -> bool {
        self.borrow_dependent().snapshot.is_some()
    }

    pub fn db(&self) -> &DB {
        stop_counting();
        &self.borrow_owner().db
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<rocksdb::DBPinnableSlice<'_>>> {
        self.db().get_pinned_opt(key, &self.borrow_dependent().point_reads).map_err(store_error)
    }

    pub fn gaps(&self) -> &Gaps {
        &self.borrow_owner().gaps
    }

    /// The first part of a range, in this direction, that is not known to be empty.
    pub fn first_outside_gaps(&self, range: &KeyRange, direction: Direction) -> Option<KeyRange> {
        match self.sequence() {
            Some(sequence) => self.gaps().first_outside(range, direction, sequence),
            None => (range.start < range.end).then(|| range.clone()),
        }
    }

    /// Records that this snapshot has no key in a range.
    pub fn learn_gap(&self, range: KeyRange) -> Result<()> {
        self.sequence().map_or(Ok(()), |sequence| self.gaps().learn(self.db(), range, sequence))
    }

    fn sequence(&self) -> Option<u64> {
        self.borrow_dependent().snapshot.as_ref().map(rocksdb::Snapshot::sequence_number)
    }

    /// Reads keys in one batch, which shares the work on each file and block among them.
    pub fn multi_get(&self, keys: &[&[u8]]) -> impl Iterator<Item = Result<Option<Vec<u8>>>> {
        let values = self.db().multi_get_opt(keys, &self.borrow_dependent().point_reads);
        values.into_iter().map(|value| value.map_err(store_error))
    }

    /// Whether any of the keys has a value. It is made for keys that mostly have none.
    ///
    /// RocksDB 11.8 reads a batch without the memtable's Bloom filter while the memtable has a range
    /// deletion, as it does after each trim of a change log. So the batches ignore range deletions,
    /// and a key that they find is read again.
    pub fn has_any(&self, keys: &[&[u8]]) -> Result<bool> {
        let mut options = ReadOptions::default();
        self.borrow_dependent().snapshot.iter().for_each(|it| options.set_snapshot(it));
        #[expect(deprecated, reason = "nothing else keeps the Bloom filter in use")]
        options.set_ignore_range_deletions(true);
        for batch in keys.chunks(KEYS_PER_BATCH) {
            for (key, value) in batch.iter().zip(self.db().multi_get_opt(batch, &options)) {
                if value.map_err(store_error)?.is_some() && self.get(key)?.is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub fn disk_bytes(&self, range: &KeyRange) -> u64 {
        self.db().get_approximate_sizes(&[rocksdb::Range::new(&range.start, &range.end)])[0]
    }
}

/// RocksDB counts each comparison of keys in thread-local statistics, which only an ordered scan
/// needs. That takes about a twentieth of a read or a write, and can only be turned off for each thread.
pub(super) fn stop_counting() {
    set_perf_stats(PerfStatsLevel::Disable);
}

fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

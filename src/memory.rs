//! Divides `--memory` among its uses, and holds queries and transactions to their shares.
//!
//! | share | for                                       | when it is used up          |
//! |-------|-------------------------------------------|-----------------------------|
//! | 1/4   | RocksDB's blocks, filters and indexes     | the cache evicts            |
//! | 1/4   | both stores' memtables, at most           | they are flushed            |
//! | 1/4   | what queries sort and hash                | a query spills              |
//! | 1/8   | tables' columns, counted beyond 128 MB    | scans read the table store  |
//! | 1/32  | what scans read ahead                     | a scan uses one thread      |
//! | 1/16  | the writes of open transactions           | a transaction spills        |
//! | 1/32  | the Bloom filters of what has spilled     | they are read from disk     |
//! | 1/4   | the steps under way                       | they overflow to disk       |
//! | 1/8   | jobs' state that awaits a checkpoint      | large steps wait for it     |
//! | 1/16  | jobs' state that is also on disk          | jobs read the view store    |
//! | 1/64  | the rows of views that were read by key   | the cache evicts            |
//! | 1/64  | the recent entries of tables' change logs | jobs read the table store   |
//!
//! The shares add up to more than the whole, because they are never all full at once. Row locks,
//! and the one large group that a view may be recomputing, are not included in them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A claim may exceed what it has taken from its pool by this much. Small statements therefore
/// never touch the pool, and do not fail when large ones have used it up.
const UNCOUNTED_BYTES: usize = 128 << 10;
/// Larger slices would be no faster, because they would not fit in the processor's cache.
const MAX_SLICE_WEIGHT: usize = 4 << 20;
const MAX_COMBINER_BYTES: usize = 64 << 20;
/// This limit keeps start-up short, since it replays about two memtables' worth of WAL at most. A
/// put into a larger memtable would also miss the processor's cache more often.
const MAX_MEMTABLE_BYTES: usize = 16 << 20;
/// A server with no more memory than this needs all of it for other uses.
const MIN_BYTES_FOR_COLUMN_CACHE: usize = 128 << 20;

/// The server's memory budget. Its methods give the limit for each use.
#[derive(Clone)]
pub struct Memory {
    total_bytes: usize,
    /// The number of large steps that are running. They divide the steps' share equally.
    large_steps: Arc<AtomicUsize>,
    /// The pool for what queries sort and hash.
    pub queries: Pool,
    /// The pool for the uncommitted writes of transactions.
    pub write_sets: Pool,
    /// The pool for what scans read ahead.
    pub read_ahead: Pool,
    /// The pool for the Bloom filters of spilled runs.
    pub spill_filters: Pool,
}

impl Memory {
    pub fn new(total_bytes: usize) -> Self {
        Self {
            total_bytes,
            large_steps: Arc::default(),
            queries: Pool::new(total_bytes / 4),
            write_sets: Pool::new(total_bytes / 16),
            read_ahead: Pool::new(total_bytes / 32),
            spill_filters: Pool::new(total_bytes / 32),
        }
    }

    pub fn block_cache_bytes(&self) -> usize {
        self.total_bytes / 4
    }

    pub fn column_cache_bytes(&self) -> usize {
        self.total_bytes.saturating_sub(MIN_BYTES_FOR_COLUMN_CACHE) / 8
    }

    pub fn row_cache_bytes(&self) -> usize {
        self.total_bytes / 64
    }

    /// How far the threads of one scan may read ahead of it.
    pub fn read_ahead_bytes(&self) -> usize {
        self.total_bytes / 256
    }

    pub fn memtable_bytes(&self) -> usize {
        MAX_MEMTABLE_BYTES.min(self.total_bytes / 16)
    }

    /// Runs a large step, and counts it among the steps that divide the steps' share meanwhile.
    pub fn with_large_step<T>(&self, run: impl FnOnce() -> T) -> T {
        self.large_steps.fetch_add(1, Ordering::Relaxed);
        let outcome = run();
        self.large_steps.fetch_sub(1, Ordering::Relaxed);
        outcome
    }

    fn per_step(&self, bytes: usize) -> usize {
        bytes / self.large_steps.load(Ordering::Relaxed).max(1)
    }

    /// The most logged changes that a piece holds in memory. They are measured by *weight*:
    /// their bytes plus a fixed amount for each change.
    pub fn piece_weight(&self) -> usize {
        self.per_step(self.total_bytes / 32)
    }

    /// How many bytes of index entries a commit sorts in memory before it spills them.
    pub fn index_sort_bytes(&self) -> usize {
        self.total_bytes / 64
    }

    /// The size of one chunk of a followed table's copy. A copy holds up to three at a time.
    pub fn copy_chunk_bytes(&self) -> usize {
        (self.total_bytes / 128).min(32 << 20)
    }

    /// The limit on jobs' state that has not yet been checkpointed.
    pub fn dirty_state_bytes(&self) -> usize {
        self.total_bytes / 8
    }

    /// The limit on the runs that checkpoints have lately written, which are kept as a read cache.
    pub fn cached_state_bytes(&self) -> usize {
        self.total_bytes / 32
    }

    /// The limit on the hot states of all jobs.
    pub fn hot_state_bytes(&self) -> usize {
        self.total_bytes / 32
    }

    /// The limit on the recent change log entries that are kept in memory for followers.
    pub fn recent_log_bytes(&self) -> usize {
        self.total_bytes / 64
    }

    /// A table's change log is trimmed only once this much of it can go, because each trim leaves a
    /// range tombstone that slows reads.
    pub fn min_trimmed_bytes(&self) -> u64 {
        (self.memtable_bytes() / 16) as u64
    }

    /// The weight of the changes that a worker decodes at once. Decoded, they take several times as
    /// much memory.
    pub fn slice_weight(&self) -> usize {
        MAX_SLICE_WEIGHT.min(self.total_bytes / 128)
    }

    /// The slice weight for an operator that rereads a whole partition or group for each slice. It
    /// is larger than [`Self::slice_weight`], so that the operator rereads less often.
    pub fn rereading_slice_weight(&self) -> usize {
        self.total_bytes / 32
    }

    /// How much of a partition or group a worker holds before the rest goes to disk.
    pub fn spool_bytes(&self) -> usize {
        self.total_bytes / 64
    }

    /// How much an aggregate in a view may collect from one group. It equals the limit for queries.
    pub fn group_bytes(&self) -> usize {
        self.total_bytes / 4
    }

    /// The limit on the key sets of all transactions. Once their other locks take this much, those
    /// on foreign key values escalate sooner.
    pub fn lock_bytes(&self) -> usize {
        self.total_bytes / 16
    }

    /// The limit on the groups that one worker sums before an exchange.
    pub fn combiner_bytes(&self) -> usize {
        MAX_COMBINER_BYTES.min(self.total_bytes / 128)
    }

    /// How many bytes of changes a piece may hold between fragments before they overflow to disk.
    pub fn step_change_bytes(&self) -> usize {
        self.per_step(self.total_bytes / 20)
    }

    /// How many bytes of writes a step may hold before they spill.
    pub fn step_write_bytes(&self) -> usize {
        self.per_step(self.total_bytes / 10)
    }
}

/// A count of free bytes, from which several threads take their [claims](Claim).
#[derive(Clone)]
pub struct Pool(Arc<AtomicUsize>);

impl Pool {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(AtomicUsize::new(bytes)))
    }

    pub fn claim(&self) -> Claim {
        Claim { pool: self.clone(), used_bytes: 0, taken_bytes: 0 }
    }
}

/// The bytes that one holder has taken from a pool. Dropping the claim returns them.
pub struct Claim {
    pool: Pool,
    used_bytes: usize,
    taken_bytes: usize,
}

impl Claim {
    /// Counts `bytes` more as used, and returns false if the pool cannot cover the total. The bytes
    /// stay counted either way, until [`Self::release`].
    #[inline]
    pub fn grow(&mut self, bytes: usize) -> bool {
        self.used_bytes += bytes;
        self.used_bytes <= self.taken_bytes + UNCOUNTED_BYTES || self.take_more(0)
    }

    /// Grows a claim whose holder can spill instead, or returns false and counts nothing. The claim
    /// must leave a third of its size free in the pool, for the holders that cannot spill.
    #[inline]
    pub fn try_grow(&mut self, bytes: usize) -> bool {
        self.used_bytes += bytes;
        let is_granted = self.used_bytes <= self.taken_bytes + UNCOUNTED_BYTES
            || self.take_more(self.used_bytes / 3);
        self.used_bytes -= if is_granted { 0 } else { bytes };
        is_granted
    }

    /// Grows a claim only by what the pool covers, for holders that are too many to go uncounted.
    pub fn try_take(&mut self, bytes: usize) -> bool {
        self.used_bytes += bytes;
        let is_granted = self.take_more(0);
        self.used_bytes -= if is_granted { 0 } else { bytes };
        is_granted
    }

    fn take_more(&mut self, left_free: usize) -> bool {
        let wanted = self.used_bytes - self.taken_bytes;
        let take = |free: usize| free.checked_sub(wanted).filter(|rest| *rest >= left_free);
        let is_granted =
            self.pool.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok();
        self.taken_bytes += if is_granted { wanted } else { 0 };
        is_granted
    }

    pub fn release(&mut self) {
        self.used_bytes = 0;
        if self.taken_bytes > 0 {
            self.pool.0.fetch_add(std::mem::take(&mut self.taken_bytes), Ordering::Relaxed);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claims_share_a_pool_and_small_ones_always_succeed() {
        let pool = Pool::new(1 << 20);
        let (mut first, mut second) = (pool.claim(), pool.claim());
        assert!(first.grow(1 << 20));
        assert!(second.grow(UNCOUNTED_BYTES));
        assert!(!second.grow(1));
        drop(first);
        assert!(second.grow(UNCOUNTED_BYTES));
    }

    #[test]
    fn a_claim_that_can_spill_leaves_room_for_others() {
        let pool = Pool::new(4 << 20);
        let mut spillable = pool.claim();
        assert!(!spillable.try_grow((3 << 20) + 1));
        assert!(spillable.try_grow(3 << 20));
        assert!(pool.claim().grow(1 << 20));
    }
}

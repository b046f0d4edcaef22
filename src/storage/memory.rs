//! How `--memory` is shared out, and the pools that hold queries and write sets to their shares.
//!
//! | share | for                                       | when it is used up          |
//! |-------|-------------------------------------------|-----------------------------|
//! | 1/4   | RocksDB's blocks, filters and indexes     | the cache evicts            |
//! | 1/4   | both stores' memtables, at most           | they are flushed            |
//! | 1/4   | what queries sort and hash                | a query fails, with 53200   |
//! | 1/16  | the writes of open transactions           | a transaction spills        |
//! | 1/4   | the steps under way, and their spills     | they overflow to disk       |
//! | 1/8   | jobs' state that awaits a checkpoint      | large steps wait for it     |
//! | 1/16  | jobs' state that is also on disk          | jobs read the view store    |
//! | 1/64  | the recent entries of tables' change logs | jobs read the table store   |
//!
//! The shares come to more than the whole, since they are never all full. Row locks and the one
//! large group that a view may be recomputing come on top.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A claim takes from its pool in steps of this size. The first is free, so that small statements
/// neither touch the pool nor suffer from large ones.
const STEP_BYTES: usize = 128 << 10;
/// Larger slices would only crowd the processor's cache.
const MAX_SLICE_WEIGHT: usize = 4 << 20;
const MAX_COMBINER_BYTES: usize = 64 << 20;
/// Start-up replays at most about two memtables of log, and a put misses the processor's cache more
/// often in a larger one.
const MAX_MEMTABLE_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Memory {
    total_bytes: usize,
    /// How many large steps are sharing the steps' memory.
    large_steps: Arc<AtomicUsize>,
    pub queries: Pool,
    pub write_sets: Pool,
}

impl Memory {
    pub fn new(total_bytes: usize) -> Self {
        Self {
            total_bytes,
            large_steps: Arc::default(),
            queries: Pool::new(total_bytes / 4),
            write_sets: Pool::new(total_bytes / 16),
        }
    }

    pub(super) fn total_bytes(&self) -> usize {
        self.total_bytes
    }

    pub(super) fn block_cache_bytes(&self) -> usize {
        self.total_bytes / 4
    }

    pub fn memtable_bytes(&self) -> usize {
        MAX_MEMTABLE_BYTES.min(self.total_bytes / 16)
    }

    /// Runs a large step, which meanwhile takes its part of the memory of all steps.
    pub fn with_large_step<T>(&self, run: impl FnOnce() -> T) -> T {
        self.large_steps.fetch_add(1, Ordering::Relaxed);
        let outcome = run();
        self.large_steps.fetch_sub(1, Ordering::Relaxed);
        outcome
    }

    fn per_step(&self, bytes: usize) -> usize {
        bytes / self.large_steps.load(Ordering::Relaxed).max(1)
    }

    /// The weight of the logged changes that enter a job at once.
    pub fn piece_weight(&self) -> usize {
        self.per_step(self.total_bytes / 32)
    }

    /// How much of its index entries a transaction sorts in memory.
    pub fn index_sort_bytes(&self) -> usize {
        self.total_bytes / 64
    }

    pub fn dirty_state_bytes(&self) -> usize {
        self.total_bytes / 8
    }

    /// For the runs that checkpoints have lately written.
    pub fn cached_state_bytes(&self) -> usize {
        self.total_bytes / 32
    }

    /// For the typed state that small steps have used.
    pub fn hot_state_bytes(&self) -> usize {
        self.total_bytes / 32
    }

    pub fn recent_log_bytes(&self) -> usize {
        self.total_bytes / 64
    }

    /// The least of a table's change log that is worth a range tombstone.
    pub fn min_trimmed_bytes(&self) -> u64 {
        (self.memtable_bytes() / 16) as u64
    }

    /// How much of its changes a worker decodes at once. Decoded, they take several times that.
    pub fn slice_weight(&self) -> usize {
        MAX_SLICE_WEIGHT.min(self.total_bytes / 128)
    }

    /// The same for an operator that reads a whole partition or group for each slice.
    pub fn rereading_slice_weight(&self) -> usize {
        self.total_bytes / 32
    }

    /// How much of a partition or group a worker holds before the rest goes to disk.
    pub fn spool_bytes(&self) -> usize {
        self.total_bytes / 64
    }

    /// What an aggregate in a view may collect from one group: as much as a query may.
    pub fn group_bytes(&self) -> usize {
        self.total_bytes / 4
    }

    pub fn lock_bytes(&self) -> usize {
        self.total_bytes / 16
    }

    /// For the groups that one worker sums before an exchange.
    pub fn combiner_bytes(&self) -> usize {
        MAX_COMBINER_BYTES.min(self.total_bytes / 128)
    }

    pub(super) fn step_change_bytes(&self) -> usize {
        self.per_step(self.total_bytes / 20)
    }

    pub fn step_write_bytes(&self) -> usize {
        self.per_step(self.total_bytes / 10)
    }
}

/// Free bytes that several threads draw on.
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

/// One holder's part of a pool, given back when it is dropped.
pub struct Claim {
    pool: Pool,
    used_bytes: usize,
    taken_bytes: usize,
}

impl Claim {
    /// False if the pool cannot cover it.
    #[inline]
    pub fn grow(&mut self, bytes: usize) -> bool {
        self.used_bytes += bytes;
        self.used_bytes <= self.taken_bytes + STEP_BYTES || self.take_more()
    }

    fn take_more(&mut self) -> bool {
        let wanted = self.used_bytes - self.taken_bytes;
        let take = |free: usize| free.checked_sub(wanted);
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
        assert!(second.grow(STEP_BYTES));
        assert!(!second.grow(1));
        drop(first);
        assert!(second.grow(STEP_BYTES));
    }
}

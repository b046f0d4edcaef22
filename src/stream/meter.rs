//! What a fragment has done, for EXPLAIN ANALYZE and the monitor. A turn costs two readings of the
//! clock and four additions, however many rows it has.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Lives in memory only. A fragment gets a new one when its backfill ends.
pub struct Meter {
    since: Instant,
    turns: AtomicU64,
    busy_nanos: AtomicU64,
    produced: AtomicU64,
    sent: AtomicU64,
}

#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub period: Duration,
    pub turns: u64,
    /// Summed over the workers.
    pub busy: Duration,
    /// The changes that left the head, and those that left the last step.
    pub produced: u64,
    pub sent: u64,
}

impl Default for Meter {
    fn default() -> Self {
        let [turns, busy_nanos, produced, sent] = Default::default();
        Self { since: Instant::now(), turns, busy_nanos, produced, sent }
    }
}

impl Meter {
    pub(super) fn note_turn(&self, busy: Duration) {
        self.turns.fetch_add(1, Relaxed);
        self.busy_nanos.fetch_add(busy.as_nanos() as u64, Relaxed);
    }

    pub(super) fn note_changes(&self, produced: usize, sent: usize) {
        self.produced.fetch_add(produced as u64, Relaxed);
        self.sent.fetch_add(sent as u64, Relaxed);
    }

    pub fn read(&self) -> Reading {
        Reading {
            period: self.since.elapsed(),
            turns: self.turns.load(Relaxed),
            busy: Duration::from_nanos(self.busy_nanos.load(Relaxed)),
            produced: self.produced.load(Relaxed),
            sent: self.sent.load(Relaxed),
        }
    }
}

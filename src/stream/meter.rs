//! Counts a fragment's work, for EXPLAIN ANALYZE and the monitor. Metering a turn costs two
//! readings of the clock and four additions, however many rows the turn has.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A fragment's counters. They are not stored, and they start again when its backfill ends.
pub struct Meter {
    since: Instant,
    turns: AtomicU64,
    busy_nanos: AtomicU64,
    produced: AtomicU64,
    sent: AtomicU64,
}

#[derive(Clone, Copy, Default)]
pub struct MeterReading {
    pub period: Duration,
    pub turns: u64,
    /// The time spent in turns, summed over the workers.
    pub busy: Duration,
    /// How many changes the fragment's scan or operator has emitted.
    pub produced: u64,
    /// How many changes have left its filters and projections.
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

    pub fn read(&self) -> MeterReading {
        MeterReading {
            period: self.since.elapsed(),
            turns: self.turns.load(Relaxed),
            busy: Duration::from_nanos(self.busy_nanos.load(Relaxed)),
            produced: self.produced.load(Relaxed),
            sent: self.sent.load(Relaxed),
        }
    }
}

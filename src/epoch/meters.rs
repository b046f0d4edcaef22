//! Metrics of the commits since the process started. Sessions update them on their own threads, so
//! they cost the commit loop nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use prometheus::{Histogram, HistogramOpts};

use super::Commit;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::format::Epoch;
use crate::plan::RelationId;
use crate::sync::Mutex;

const LATENCY_BUCKETS_SECONDS: [f64; 14] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];

pub struct Meters {
    pub latency: Histogram,
    under_way: AtomicU64,
    table_changes: Mutex<HashMap<RelationId, u64>>,
    /// The last epoch before this process started.
    pub first_epoch: Epoch,
}

impl Meters {
    pub(super) fn new(first_epoch: Epoch) -> Result<Self> {
        let help = "From a commit's submission until it is durable.";
        let options = HistogramOpts::new("freshet_commit_duration_seconds", help);
        let latency = Histogram::with_opts(options.buckets(LATENCY_BUCKETS_SECONDS.into()));
        Ok(Self {
            latency: latency.map_err(|error| Error::internal(error.to_string()))?,
            under_way: 0.into(),
            table_changes: Mutex::default(),
            first_epoch,
        })
    }

    /// Counts a commit as under way while it runs.
    pub(super) fn during_commit<T>(&self, commit: impl FnOnce() -> T) -> T {
        self.under_way.fetch_add(1, Relaxed);
        let outcome = commit();
        self.under_way.fetch_sub(1, Relaxed);
        outcome
    }

    pub fn commits_under_way(&self) -> u64 {
        self.under_way.load(Relaxed)
    }

    pub(super) fn note_commit(&self, commit: &Commit) {
        let mut changes = self.table_changes.lock();
        for writes in &commit.tables {
            *changes.entry(writes.table).or_default() += writes.made;
        }
    }

    pub(super) fn forget_dropped(&self, catalog: &Catalog) {
        self.table_changes.lock().retain(|table, _| catalog.relation(*table).is_some());
    }

    /// Returns how many of the table's rows have been inserted, updated or deleted.
    pub fn changes_of(&self, table: RelationId) -> u64 {
        self.table_changes.lock().get(&table).copied().unwrap_or_default()
    }
}

//! What has been committed since the process started. Sessions count on their own threads, so the
//! commit loop pays nothing.

use std::sync::Arc;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts};

use super::{Command, Commit};
use crate::catalog::FragmentId;
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::stream::{Reading, Routes};

const LATENCY_BUCKETS_SECONDS: [f64; 14] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];

pub struct Meters {
    pub latency: Histogram,
    table_changes: Mutex<HashMap<RelationId, u64>>,
    /// Each route holds its fragment's meter.
    pub(super) routes: ArcSwap<Routes>,
}

impl Meters {
    pub(super) fn new() -> Result<Self> {
        let help = "From a commit's submission until it is durable and in every view.";
        let options = HistogramOpts::new("freshet_commit_duration_seconds", help);
        let latency = Histogram::with_opts(options.buckets(LATENCY_BUCKETS_SECONDS.into()));
        Ok(Self {
            latency: latency.map_err(|error| Error::internal(error.to_string()))?,
            table_changes: Mutex::default(),
            routes: ArcSwap::new(Arc::default()),
        })
    }

    pub(super) fn note_commit(&self, commit: &Commit) {
        let mut changes = self.table_changes.lock();
        for writes in &commit.tables {
            *changes.entry(writes.table).or_default() += writes.made;
        }
    }

    pub(super) fn note_command(&self, command: &Command) {
        self.note_commit(&command.writes);
        self.table_changes.lock().retain(|table, _| command.catalog.relation(*table).is_some());
    }

    /// The rows inserted, updated or deleted.
    pub fn changes_of(&self, table: RelationId) -> u64 {
        self.table_changes.lock().get(&table).copied().unwrap_or_default()
    }

    /// All zero for one that is not running.
    pub fn of_fragment(&self, fragment: FragmentId) -> Reading {
        self.routes.load().get(fragment).map(|route| route.meter.read()).unwrap_or_default()
    }
}

//! The jobs' hot states between their steps, within one share of memory.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::plan::RelationId;
use crate::storage::HotState;

/// The hot state of a job's newest version.
#[derive(Default)]
pub(super) struct Hot {
    pub state: HotState,
    /// How many of the version's top layers have none of the keys whose writes are deferred.
    pub plain_layers: usize,
}

pub(super) struct HotStates {
    kept: BTreeMap<RelationId, (Instant, Hot)>,
    bytes: usize,
    most_bytes: usize,
}

impl HotStates {
    pub fn new(most_bytes: usize) -> Self {
        Self { kept: BTreeMap::new(), bytes: 0, most_bytes }
    }

    pub fn take(&mut self, job: RelationId) -> Option<Hot> {
        let (_, hot) = self.kept.remove(&job)?;
        self.bytes -= hot.state.memory_bytes();
        Some(hot)
    }

    /// Gives the states that no longer fit, for the caller to free without holding a lock. Those
    /// that have been unused for longest go first.
    #[must_use]
    pub fn keep(&mut self, job: RelationId, hot: Hot, now: Instant) -> Vec<Hot> {
        if hot.state.memory_bytes() > self.most_bytes {
            return vec![hot];
        }
        let mut evicted = Vec::new();
        while self.bytes + hot.state.memory_bytes() > self.most_bytes {
            let oldest = self.kept.iter().min_by_key(|(_, (used_at, _))| *used_at);
            evicted.extend(oldest.map(|(job, _)| *job).and_then(|job| self.take(job)));
        }
        self.bytes += hot.state.memory_bytes();
        let replaced = self.kept.insert(job, (now, hot));
        assert!(replaced.is_none(), "a step takes the hot state of job {job}");
        evicted
    }
}

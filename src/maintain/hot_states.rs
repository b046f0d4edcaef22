//! Keeps the jobs' hot states between their steps, within one memory budget.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::plan::RelationId;
use crate::storage::HotState;

pub(super) struct HotStates {
    kept: BTreeMap<RelationId, (Instant, HotState)>,
    bytes: usize,
    most_bytes: usize,
}

impl HotStates {
    pub fn new(most_bytes: usize) -> Self {
        Self { kept: BTreeMap::new(), bytes: 0, most_bytes }
    }

    pub fn take(&mut self, job: RelationId) -> Option<HotState> {
        let (_, hot) = self.kept.remove(&job)?;
        self.bytes -= hot.memory_bytes();
        Some(hot)
    }

    /// Keeps `hot`, which must match the job's newest version. The least recently used states are
    /// evicted to make room.
    pub fn keep(&mut self, job: RelationId, hot: HotState, now: Instant) {
        let Some(room) = self.most_bytes.checked_sub(hot.memory_bytes()) else { return };
        while self.bytes > room
            && let Some((&oldest, _)) = self.kept.iter().min_by_key(|(_, (used_at, _))| *used_at)
        {
            self.take(oldest);
        }
        self.bytes += hot.memory_bytes();
        let replaced = self.kept.insert(job, (now, hot));
        assert!(replaced.is_none(), "a step takes the hot state of job {job}");
    }
}

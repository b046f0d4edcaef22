//! Reports on jobs, for the coprocessor, the system tables and the monitor.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Maintainer;
use super::state::MaintainerState;
use super::version::{Standings, Version};
use super::waiting::{BRIEF_LAG, Wait};
use crate::catalog::FragmentId;
use crate::error::Interrupt;
use crate::format::Epoch;
use crate::plan::RelationId;
use crate::storage::StoreUsage;
use crate::stream::MeterReading;

/// This replaces [`BRIEF_LAG`] in a report on all relations. Client tools request those on their
/// own, so they should not wait long for any one view.
const BRIEF_LAG_OF_ALL: Duration = Duration::from_millis(250);

/// Returns a [`Wait`] for a caller without a session, which discards notices.
fn unattended(interrupt: &Arc<Interrupt>) -> Wait<'_> {
    Wait { interrupt, notify: &drop }
}

pub struct ViewStatus {
    /// The last epoch that the job has applied, or None before its first step.
    pub frontier: Option<Epoch>,
    pub lag: Duration,
    /// The time that its operators have taken, summed over the workers.
    pub busy: Duration,
    pub version: Arc<Version>,
}

impl Maintainer {
    /// Returns None for a job that is not running.
    pub fn status(&self, job: RelationId) -> Option<ViewStatus> {
        let state = self.0.lock();
        Some(ViewStatus {
            frontier: state.scheduler.valid_through(job),
            lag: state.scheduler.lag(job, Instant::now()),
            busy: state.slots.get(&job)?.routes.iter().map(|route| route.meter.read().busy).sum(),
            version: state.newest(job)?.clone(),
        })
    }

    /// The job's newest version, however far behind it is.
    pub fn newest(&self, job: RelationId) -> Option<Arc<Version>> {
        self.0.state.lock().newest(job).cloned()
    }

    /// Returns a fragment's counters, which are all zero if it is not running.
    pub fn meter_of(&self, job: RelationId, fragment: FragmentId) -> MeterReading {
        let state = self.0.state.lock();
        let route = state.slots.get(&job).and_then(|slot| slot.routes.get(fragment));
        route.map(|route| route.meter.read()).unwrap_or_default()
    }

    /// Returns a backfill's progress as of its last checkpoint, or None before its first.
    pub fn standings(&self, job: RelationId) -> Option<Arc<Standings>> {
        self.0.state.lock().slots.get(&job)?.standings.clone()
    }

    /// Returns the view store's usage, and the total size of all change logs in bytes.
    pub fn usage(&self) -> (StoreUsage, u64) {
        let log_bytes = self.0.lock().logs.bytes();
        (self.0.checkpointer.store.snapshot().usage(), log_bytes)
    }

    /// Waits briefly for one job, or for all jobs, to apply the commits made so far. It does not
    /// wait for a job that is reading chunks.
    pub fn freshen(&self, job: Option<RelationId>, wait: Wait<'_>) {
        let mut state = self.0.lock();
        let jobs = state.slots.keys().copied().filter(|id| job.is_none_or(|job| job == *id));
        let jobs: Vec<_> = jobs.filter(|id| !state.is_scanning(*id)).collect();
        let patience = if job.is_some() { BRIEF_LAG } else { BRIEF_LAG_OF_ALL };
        self.0.catch_up_briefly(&mut state, &jobs, patience, wait);
    }

    pub fn freshen_all(&self) {
        self.freshen(None, unattended(&Arc::default()));
    }

    /// Waits briefly for checkpoints that bring the reported progress up to date: the first one of
    /// each new backfill, and one with the latest commits for each backfill that is not reading
    /// chunks.
    pub fn freshen_progress(&self) {
        let mut state = self.0.lock();
        let creating = state.slots.values().filter(|slot| slot.job.is_unfinished());
        let jobs: Vec<_> = creating.map(|slot| slot.job.id).collect();
        let resting: Vec<_> = jobs.iter().copied().filter(|job| !state.is_scanning(*job)).collect();
        self.0.catch_up_briefly(&mut state, &resting, BRIEF_LAG, unattended(&Arc::default()));
        let asked_at = Instant::now();
        while let Some(deadline) = jobs.iter().find_map(|job| state.report_deadline(*job, asked_at))
        {
            if jobs.iter().any(|job| state.scheduler.is_dirty(*job)) {
                state.scheduler.checkpoint_by(asked_at);
                self.0.announce(&mut state);
            }
            self.0.progressed.wait_until(&mut state, deadline);
        }
    }
}

impl MaintainerState {
    /// Returns how long to wait for a checkpoint of the progress that a job had made by `asked_at`,
    /// or None if there is no reason to wait.
    fn report_deadline(&self, job: RelationId, asked_at: Instant) -> Option<Instant> {
        let slot = self.slots.get(&job).filter(|_| self.checkpoint_error.is_none())?;
        let since = slot.unreported_since.filter(|since| *since <= asked_at)?;
        let is_awaited = slot.standings.is_none() || !self.is_scanning(job);
        Some(since + BRIEF_LAG).filter(|deadline| is_awaited && Instant::now() < *deadline)
    }
}

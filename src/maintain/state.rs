//! The state that the maintainer's one lock guards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use super::Failure;
use super::feed::Feeds;
use super::hot_states::HotStates;
use super::logs::Logs;
use super::pacer::Pacer;
use super::scheduler::{Limits, Scheduler};
use super::untouched::TouchedKeys;
use super::version::{Standings, Version};
use super::watch::Watch;
use crate::catalog::{Catalog, Job};
use crate::config;
use crate::epoch::Snapshot;
use crate::error::{Control, Error, Result};
use crate::memory::Memory;
use crate::plan::RelationId;
use crate::storage::{JobRecord, Run, StoreSnapshot};
use crate::stream::Routes;
use crate::types::Timestamp;

pub(super) struct MaintainerState {
    pub scheduler: Scheduler<Arc<Snapshot>, Arc<Version>>,
    /// A slot for each of the scheduler's jobs.
    pub slots: BTreeMap<RelationId, JobSlot>,
    pub hot_states: HotStates,
    pub logs: Logs,
    pub feeds: Feeds,
    /// The view store as of the last checkpoint.
    pub stored: StoreSnapshot,
    /// The checkpoints that were in the view store at start-up. This becomes None once the first
    /// catalog's jobs have been matched with them.
    pub found: Option<BTreeMap<RelationId, JobRecord>>,
    /// Jobs that are gone, each with the relations that it may have left in the view store.
    pub garbage: Vec<(RelationId, Vec<RelationId>)>,
    /// The `started_at` of each failed job. It keeps the job from being added again until the
    /// catalog has a new build of it.
    pub failed: BTreeMap<RelationId, Timestamp>,
    /// The failures that have yet to be reported to the coprocessor.
    pub failures: Vec<Failure>,
    /// The jobs whose backfills may read chunks.
    pub admitted: Vec<RelationId>,
    /// When the jobs that read the clock want their next tick.
    pub alarms: BTreeMap<RelationId, Timestamp>,
    /// The finished views that have a `max_lag`.
    pub bounded: BTreeSet<RelationId>,
    pub watch: Watch,
    /// Why the last checkpoint failed, if it did.
    pub checkpoint_error: Option<Error>,
    pub checkpointer_wakes_at: Option<Instant>,
    /// When news of an epoch last arrived.
    pub news_at: Option<Instant>,
    /// When a view was last read.
    pub read_at: Option<Instant>,
    /// How many steps are running, including abandoned ones that have yet to stop.
    pub running_steps: usize,
    pub is_closing: bool,
}

/// What the maintainer keeps for a running job, apart from what the scheduler keeps.
pub(super) struct JobSlot {
    pub job: Arc<Job>,
    pub routes: Arc<Routes>,
    /// The job's own relation and its internal tables.
    pub relations: Vec<RelationId>,
    pub inputs: Vec<RelationId>,
    pub kind: JobKind,
    pub pacer: Pacer,
    pub cache: Cache,
    /// The view's keys that its backlog may change, or None if a change may reach any key.
    pub touched: Option<TouchedKeys>,
    /// The means to stop its running step, if it has one.
    pub control: Option<Arc<Control>>,
    /// The progress of its scans as of its last checkpoint.
    pub standings: Option<Arc<Standings>>,
    /// When the job first made progress that no checkpoint has recorded. Starting counts as
    /// progress.
    pub unreported_since: Option<Instant>,
    /// The time and the disk error of its last step, if that step was postponed.
    pub refusal: Option<(Instant, Error)>,
    /// Whether it was behind when the server started and has not stepped since, so that its lag is
    /// unknown.
    pub is_replaying: bool,
}

/// The runs that a job's latest checkpoints wrote. They are kept in memory, because the job is
/// likely to read that state next.
#[derive(Default)]
pub(super) struct Cache {
    /// The runs, newest first.
    pub runs: Vec<Arc<Run>>,
    pub written_at: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JobKind {
    View,
    IndexOnView,
    /// The index's entries go to the table store, and only its progress goes to the view store.
    IndexOnTable,
}

impl MaintainerState {
    pub fn new(snapshot: Arc<Snapshot>, stored: StoreSnapshot, memory: &Memory) -> Result<Self> {
        let small_steps = config::cores() as usize;
        let limits = Limits { small_steps, dirty_bytes: memory.dirty_state_bytes() };
        Ok(Self {
            scheduler: Scheduler::new(limits, snapshot.epoch, snapshot),
            slots: BTreeMap::new(),
            hot_states: HotStates::new(memory.hot_state_bytes()),
            logs: Logs::new(memory),
            feeds: Feeds::default(),
            found: Some(stored.job_records()?),
            stored,
            garbage: Vec::new(),
            failed: BTreeMap::new(),
            failures: Vec::new(),
            admitted: Vec::new(),
            alarms: BTreeMap::new(),
            bounded: BTreeSet::new(),
            watch: Watch::default(),
            checkpoint_error: None,
            checkpointer_wakes_at: None,
            news_at: None,
            read_at: None,
            running_steps: 0,
            is_closing: false,
        })
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.scheduler.snapshot().catalog
    }

    /// The job's newest version, however far behind it is.
    pub fn newest(&self, job: RelationId) -> Option<&Arc<Version>> {
        self.scheduler.version(job).map(|(version, _)| version)
    }

    pub fn name_of(&self, job: RelationId) -> &str {
        self.catalog().relation(job).map_or("", |relation| &relation.name)
    }

    /// Tells the scheduler when the job may read its next chunk.
    pub fn schedule_chunk(&mut self, job: RelationId) {
        let is_scanning = self.is_scanning(job);
        let time = self.slots.get(&job).filter(|_| is_scanning).and_then(|it| it.pacer.ready_at());
        self.scheduler.set_chunk_time(job, time);
    }

    pub fn is_scanning(&self, job: RelationId) -> bool {
        self.admitted.contains(&job)
            && self.newest(job).is_some_and(|it| it.reading_scan().is_some())
    }

    pub fn abandon_step(&mut self, job: RelationId) {
        if let Some(control) = self.slots.get_mut(&job).and_then(|slot| slot.control.take()) {
            control.abandon();
            self.scheduler.abandon_step(job);
        }
    }

    pub fn abandon_steps(&mut self) {
        let jobs: Vec<_> = self.slots.keys().copied().collect();
        jobs.into_iter().for_each(|job| self.abandon_step(job));
    }
}

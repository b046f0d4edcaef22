//! The scheduler of steps, pins and checkpoints. It is a pure state machine: it does no I/O, starts
//! no thread and is given the time.
//!
//! Each job has a *version*, which is its state and rows at its *frontier*. That version stays
//! valid until the first epoch that changes a table beneath the job, so a job whose inputs are
//! unchanged is current without any work.
//!
//! ```text
//!        frontier      backlog.first            pin             latest
//!  ─────────┤═══════════════┤───────────────────┼─────────────────┤──►  epochs
//!             the version     the next step ends  a later step
//!             is valid here   at the pin          takes the rest
//! ```
//!
//! Three invariants make a view equal its query:
//!
//! 1. A pin is made at the latest epoch, which no step has passed, and no step crosses a pin that
//!    covers its job. So every covered job has a version that is valid at the pin.
//! 2. A job steps only to an epoch at which it has a version of each view that it reads. Their
//!    change logs then have a boundary there, and the two sides of a diamond meet.
//! 3. A job's checkpoint is never ahead of the checkpoint of a view that it reads. That view may
//!    end its steps elsewhere after a crash, which is harmless only beyond all its followers.
//!
//! `S` is a snapshot of the tables and `V` a version. The scheduler only passes them around.

mod checkpoints;
mod pins;
#[cfg(test)]
mod simulation;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::format::Epoch;
use crate::plan::RelationId;
use checkpoints::Checkpoints;
pub use checkpoints::{Cut, Saved};
use pins::Pins;
pub use pins::{PinId, PinnedVersion};
use steps::Running;
pub use steps::{Size, Step, StepEnd, StepId, StepProgress};

/// What the scheduler needs to know of a version.
pub trait Weighed: Clone {
    /// Whether anyone but the owner of this copy can still read it.
    fn is_shared(&self) -> bool;

    /// The memory that a checkpoint would free.
    fn dirty_bytes(&self) -> usize;
}

/// The answer to a thread that asks for work.
pub enum Next<T> {
    Ready(T),
    /// There is nothing to do before this time. With None, there is nothing to do until the
    /// scheduler's state changes.
    Wait(Option<Instant>),
}

pub struct Limits {
    /// How many small steps run at once in the background.
    pub small_steps: usize,
    /// Above this much unwritten state, large steps wait for a checkpoint. Above twice as much, all do.
    pub dirty_bytes: usize,
}

pub struct Scheduler<S, V> {
    limits: Limits,
    latest: Epoch,
    /// The tables at `latest`.
    snapshot: S,
    jobs: BTreeMap<RelationId, ScheduledJob<V>>,
    /// For each table or job, the jobs that depend on it, directly or indirectly. A job is in its
    /// own list.
    reach: HashMap<RelationId, Vec<RelationId>>,
    /// The jobs that are behind, unstarted or scanning. Only these are searched for work.
    active: BTreeSet<RelationId>,
    /// The job that stepped last. The search begins after it, so that jobs take turns.
    last_stepped: RelationId,
    running: Vec<Running>,
    pins: Pins<S, V>,
    checkpoints: Checkpoints,
    next_serial: u64,
}

struct ScheduledJob<V> {
    /// This number distinguishes the job from earlier builds of the same relation.
    serial: u64,
    /// The tables and views that it scans.
    inputs: Vec<RelationId>,
    /// This job and all the jobs upstream of it, sorted by id. That puts upstream jobs first,
    /// because a view's id is greater than those of its inputs.
    lineage: Arc<[RelationId]>,
    /// The tables that it depends on, directly or through views.
    tables: Vec<RelationId>,
    version: V,
    frontier: Epoch,
    is_started: bool,
    backlog: Option<Backlog>,
    /// The last epoch that changed anything that it depends on.
    changed_at: Epoch,
    /// When that epoch was committed, if that is known.
    changed_time: Option<Instant>,
    /// The first epoch at which pins cover the job, or None until its backfill has ended.
    readable_from: Option<Epoch>,
    step: Option<StepId>,
    /// The backlog that has gathered since the running step began.
    later: Option<Backlog>,
    next_size: Size,
    /// Someone waits for it to reach this epoch.
    awaited_until: Epoch,
    read_at: Option<Instant>,
    is_subscribed: bool,
    /// The pins that the job has made for itself, oldest first. It releases each on reaching that
    /// epoch.
    own_pins: VecDeque<PinId>,
    /// When its backfill may read the next chunk, or None if it may not.
    chunk_at: Option<Instant>,
    /// When it may try again after a disk error has postponed its step.
    resting_until: Option<Instant>,
    /// The frontier of its last synced checkpoint.
    checkpointed: Epoch,
    /// Its frontier in the checkpoint under way, if it is part of that.
    checkpointing: Option<Epoch>,
    dirty_bytes: usize,
    /// Earlier versions, with their frontiers, that no checkpoint has written and someone still reads.
    superseded: Vec<(Epoch, V)>,
}

/// The epochs that a job has yet to apply.
#[derive(Clone, Copy)]
struct Backlog {
    /// The first epoch that may change the job. Its version is valid at all epochs from its
    /// frontier to just before this one.
    first: Epoch,
    /// When the oldest of these epochs was committed, or a little earlier.
    since: Instant,
}

impl<V> ScheduledJob<V> {
    fn is_valid_at(&self, epoch: Epoch) -> bool {
        self.is_started
            && self.frontier <= epoch
            && self.backlog.is_none_or(|backlog| epoch < backlog.first)
    }

    fn is_active(&self) -> bool {
        !self.is_started || self.backlog.is_some() || self.chunk_at.is_some()
    }
}

impl<S: Clone, V: Weighed> Scheduler<S, V> {
    pub fn new(limits: Limits, latest: Epoch, snapshot: S) -> Self {
        Self {
            limits,
            latest,
            snapshot,
            jobs: BTreeMap::new(),
            reach: HashMap::default(),
            active: BTreeSet::new(),
            last_stepped: RelationId(0),
            running: Vec::new(),
            pins: Pins::default(),
            checkpoints: Checkpoints::default(),
            next_serial: 0,
        }
    }

    pub fn latest(&self) -> Epoch {
        self.latest
    }

    pub fn snapshot(&self) -> &S {
        &self.snapshot
    }

    /// Moves on to a durable epoch. [`Self::note_change`] must follow for each table that it changed.
    pub fn advance(&mut self, epoch: Epoch, snapshot: S) {
        assert!(epoch >= self.latest, "epochs only rise");
        (self.latest, self.snapshot) = (epoch, snapshot);
    }

    /// Notes that the latest epoch changed this table, or was a tick of this job's clock.
    pub fn note_change(&mut self, relation: RelationId, committed_at: Instant) {
        let backlog = Backlog { first: self.latest, since: committed_at };
        let mut subscribed = Vec::new();
        for id in self.reach.get(&relation).into_iter().flatten() {
            let job = self.jobs.get_mut(id).expect("a job leaves `reach` when it is removed");
            if job.backlog.is_none() {
                job.backlog = Some(backlog);
                self.active.insert(*id);
            }
            job.later.get_or_insert(backlog);
            job.changed_time = Some(committed_at);
            if std::mem::replace(&mut job.changed_at, self.latest) < self.latest
                && job.is_subscribed
            {
                subscribed.push(*id);
            }
        }
        subscribed.into_iter().for_each(|id| self.pin_for_subscribers(id, committed_at));
    }

    /// Notes that a table or a job may have changed in any epoch up to `last`. Recovery calls this
    /// for every change log and every job. No step may be running, and those epochs must not be
    /// pinned yet.
    pub fn note_unknown_changes(&mut self, relation: RelationId, last: Epoch, now: Instant) {
        for id in self.jobs_fed_by(relation).to_vec() {
            // The next lines shorten the range in which the version is known to be valid, so pins
            // in that range take their copy first.
            self.keep_version_for_pins(id);
            let job = self.jobs.get_mut(&id).expect("a job leaves `reach` when it is removed");
            if job.frontier < last {
                let since = job.backlog.map_or(now, |backlog| backlog.since);
                job.backlog = Some(Backlog { first: job.frontier.next(), since });
                job.changed_at = job.changed_at.max(last);
                self.active.insert(id);
            }
        }
    }

    /// Adds a job. The views that it reads must have been added first, since any other input is
    /// assumed to be a table. `frontier` is that of the job's checkpoint, or None for a job that
    /// has yet to start.
    pub fn add_job(
        &mut self,
        id: RelationId,
        inputs: Vec<RelationId>,
        version: V,
        frontier: Option<Epoch>,
    ) {
        let (mut lineage, mut tables) = (BTreeSet::from([id]), BTreeSet::new());
        for input in &inputs {
            match self.jobs.get(input) {
                Some(view) => {
                    lineage.extend(view.lineage.iter());
                    tables.extend(&view.tables);
                }
                None => drop(tables.insert(*input)),
            }
        }
        for relation in lineage.iter().chain(&tables) {
            self.reach.entry(*relation).or_default().push(id);
        }
        let is_started = frontier.is_some();
        let frontier = frontier.unwrap_or(self.latest);
        let job = ScheduledJob {
            serial: self.new_serial(),
            inputs,
            lineage: lineage.into_iter().collect(),
            tables: tables.into_iter().collect(),
            version,
            frontier,
            is_started,
            backlog: None,
            changed_at: frontier,
            changed_time: None,
            readable_from: None,
            step: None,
            later: None,
            next_size: Size::Small,
            awaited_until: Epoch::default(),
            read_at: None,
            is_subscribed: false,
            own_pins: VecDeque::new(),
            chunk_at: None,
            resting_until: None,
            checkpointed: frontier,
            checkpointing: None,
            dirty_bytes: 0,
            superseded: Vec::new(),
        };
        self.jobs.insert(id, job);
        self.update_activity(id);
    }

    /// Removes a job and all the jobs that depend on it, and returns their ids. Pins keep the
    /// versions that are valid for them, and the outcome of a running step will be ignored.
    pub fn remove_job(&mut self, id: RelationId) -> Vec<RelationId> {
        let removed = self.jobs.get(&id).map(|_| self.reach[&id].clone()).unwrap_or_default();
        for id in &removed {
            self.keep_version_for_pins(*id);
            let job = self.jobs.remove(id).expect("`reach` lists only jobs");
            job.own_pins.iter().for_each(|pin| self.pins.release(*pin));
            for relation in job.lineage.iter().chain(&job.tables) {
                self.reach.entry(*relation).or_default().retain(|other| other != id);
                if self.reach[relation].is_empty() {
                    self.reach.remove(relation);
                }
            }
            self.active.remove(id);
            self.checkpoints.forget(*id, job.dirty_bytes);
        }
        removed
    }

    /// Lets pins from the latest epoch on cover the job, and other jobs read it.
    pub fn make_readable(&mut self, id: RelationId) {
        if let Some(job) = self.jobs.get_mut(&id) {
            job.readable_from.get_or_insert(self.latest);
        }
    }

    /// A subscribed job ends a step at each epoch that changes it, for as long as it keeps up.
    pub fn set_subscribed(&mut self, id: RelationId, is_subscribed: bool) {
        if let Some(job) = self.jobs.get_mut(&id) {
            job.is_subscribed = is_subscribed;
        }
    }

    /// Sets when the job's backfill may read its next chunk. None keeps it from reading any.
    pub fn set_chunk_time(&mut self, id: RelationId, time: Option<Instant>) {
        if let Some(job) = self.jobs.get_mut(&id) {
            job.chunk_at = time;
            self.update_activity(id);
        }
    }

    /// The job's newest version and its frontier, however far behind that is.
    pub fn version(&self, id: RelationId) -> Option<(&V, Epoch)> {
        self.jobs.get(&id).map(|job| (&job.version, job.frontier))
    }

    /// The last epoch at which the job's newest version is valid.
    pub fn valid_through(&self, id: RelationId) -> Option<Epoch> {
        let job = self.jobs.get(&id).filter(|job| job.is_started)?;
        Some(job.backlog.map_or(self.latest, |backlog| backlog.first.previous()))
    }

    /// The age of the oldest commit that the job has yet to apply, or a little more.
    pub fn lag(&self, id: RelationId, now: Instant) -> Duration {
        let backlog = self.jobs.get(&id).and_then(|job| job.backlog);
        backlog.map_or(Duration::ZERO, |backlog| now.saturating_duration_since(backlog.since))
    }

    /// Returns the jobs that depend on a table or a job, directly or indirectly. A job is in its
    /// own list.
    pub fn jobs_fed_by(&self, relation: RelationId) -> &[RelationId] {
        self.reach.get(&relation).map_or(&[], Vec::as_slice)
    }

    /// The jobs that scan a relation.
    pub fn followers(&self, relation: RelationId) -> impl Iterator<Item = RelationId> {
        let fed = self.jobs_fed_by(relation).iter().copied();
        fed.filter(move |id| self.jobs[id].inputs.contains(&relation))
    }

    /// Returns the job and all the jobs that it depends on, upstream first.
    pub fn lineage(&self, id: RelationId) -> &[RelationId] {
        self.jobs.get(&id).map_or(&[], |job| &job.lineage)
    }

    fn update_activity(&mut self, id: RelationId) {
        match self.jobs[&id].is_active() {
            true => self.active.insert(id),
            false => self.active.remove(&id),
        };
    }

    fn new_serial(&mut self) -> u64 {
        self.next_serial += 1;
        self.next_serial
    }
}

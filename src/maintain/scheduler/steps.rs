//! Decides which job steps next and to which epoch, and records the outcome of each step.

use std::ops::Bound::{Excluded, Unbounded};
use std::time::{Duration, Instant};

use super::{Backlog, Next, PinnedVersion, ScheduledJob, Scheduler, Weighed};
use crate::format::Epoch;
use crate::plan::RelationId;

/// How long changes gather for a job that no one reads.
const STEP_DELAY: Duration = Duration::from_millis(100);
/// For this long after a job was read, it steps without waiting for [`STEP_DELAY`].
const READ_LATELY: Duration = Duration::from_millis(100);
/// A subscribed job that is this far behind no longer stops at each epoch.
const SUBSCRIBED_LAG: Duration = Duration::from_secs(1);
/// How long a job waits before it retries a step that a disk error has failed.
const RETRY_DELAY: Duration = Duration::from_millis(500);
const LARGE_STEPS: usize = 2;
/// When the limit on concurrent steps has been reached, another may still start once the newest has
/// run for this long.
const PATIENCE: Duration = Duration::from_millis(50);
/// [`PATIENCE`] doubles with each step beyond the limit, up to this many times, unless a reader is
/// waiting.
const MAX_DOUBLINGS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// The step runs on one thread, within a budget of processor time.
    Small,
    Large,
}

/// An instruction to move a job from its frontier to `target`.
pub struct Step<S, V> {
    pub id: StepId,
    pub job: RelationId,
    pub size: Size,
    pub version: V,
    /// The job's frontier, or None if this step starts the job and so applies no logged change.
    pub frontier: Option<Epoch>,
    pub target: Epoch,
    /// The tables at `target`, or for an early step at the epoch before.
    pub snapshot: S,
    /// The versions at `target` of the views that the job scans.
    pub upstreams: Vec<(RelationId, V)>,
    pub reads_chunk: bool,
}

pub enum StepEnd<V> {
    Done(StepProgress<V>),
    /// A small step has used up its budget, and must run again as a large one.
    Outgrown,
    /// A disk error has failed the step, and it is tried again a little later.
    Postponed,
    Abandoned,
}

pub struct StepProgress<V> {
    pub version: V,
    /// The job's new frontier. It is the step's target, except that a job which scans only tables
    /// may stop at an earlier epoch.
    pub frontier: Epoch,
    /// How long it would take to repeat the step after a crash.
    pub busy: Duration,
    pub next_size: Size,
}

pub(super) struct Running {
    id: StepId,
    size: Size,
    began_at: Instant,
    /// The epoch that was the latest when the step began, or the target of an early step.
    horizon: Epoch,
    /// The step's target and the time at which it was pinned, if the step ends at a pin.
    pin: Option<(Epoch, Instant)>,
}

impl<S: Clone, V: Weighed> Scheduler<S, V> {
    /// Gives a background thread its next step.
    pub fn next_step(&mut self, now: Instant) -> Next<Step<S, V>> {
        let mut wake_at = None;
        // A job that is blocked on its upstream views makes them due at once. The search may
        // already have passed them, so it runs a second time.
        for _ in 0..2 {
            let (mut id, mut has_blocked) = (self.last_stepped, false);
            for _ in 0..self.active.len() {
                let mut after = self.active.range((Excluded(id), Unbounded)).chain(&self.active);
                id = *after.next().expect("`active` does not shrink during the search");
                match self.due_at(&self.jobs[&id], now) {
                    Some((due, size)) if due <= now => match self.begin_step(id, size, now) {
                        Some(step) => {
                            self.last_stepped = id;
                            return Next::Ready(step);
                        }
                        None => has_blocked = true,
                    },
                    Some((due, _)) => wake_at = Some(due.min(wake_at.unwrap_or(due))),
                    None => {}
                }
            }
            if !has_blocked {
                break;
            }
        }
        Next::Wait(wake_at)
    }

    /// Gives a reader a small step that brings the job nearer to an epoch, if one can run now.
    pub fn step_towards(
        &mut self,
        id: RelationId,
        epoch: Epoch,
        now: Instant,
    ) -> Option<Step<S, V>> {
        let lineage = self.jobs.get(&id)?.lineage.clone();
        lineage.iter().find_map(|id| {
            let job = &self.jobs[id];
            let may_step = job.backlog.is_some_and(|backlog| backlog.first <= epoch)
                && job.step.is_none()
                && job.next_size == Size::Small
                && job.resting_until.is_none_or(|until| until <= now)
                && self.has_memory_for(Size::Small);
            may_step.then(|| self.begin_step(*id, Size::Small, now))?
        })
    }

    /// Whether the job may step to the epoch after the latest while that is being written. It must be
    /// current, and scan only tables. While commits keep coming to a job that no one reads, it is
    /// cheaper to let them gather.
    pub fn may_step_early(&self, id: RelationId, now: Instant) -> bool {
        let job = &self.jobs[&id];
        !job.is_active()
            && job.step.is_none()
            && job.readable_from.is_some()
            && job.lineage.len() == 1
            && job.resting_until.is_none_or(|until| until <= now)
            && (job.is_eager(now) || job.changed_time.is_none_or(|time| time + STEP_DELAY <= now))
    }

    /// Begins a step to the epoch after the latest, of at least this size, if the limits admit it. It
    /// may end with [`StepEnd::Done`] only once [`Self::advance`] has reached that epoch.
    pub fn begin_early_step(
        &mut self,
        id: RelationId,
        size: Size,
        now: Instant,
    ) -> Option<Step<S, V>> {
        assert!(self.may_step_early(id, now), "job {id} would skip changes");
        let size = if size == Size::Small { self.jobs[&id].next_size } else { size };
        if !self.has_memory_for(size) || self.admits_at(size, false).is_some() {
            return None;
        }
        let (step, target) = (self.begin_step(id, size, now)?, self.latest.next());
        self.running.last_mut().expect("the step has just begun").horizon = target;
        Some(Step { target, ..step })
    }

    /// Whether the outcome of this step is still wanted.
    pub fn is_running(&self, job: RelationId, step: StepId) -> bool {
        self.jobs.get(&job).is_some_and(|job| job.step == Some(step))
    }

    /// Lets the job begin another step. [`Self::end_step`] must still be called for the abandoned
    /// one, whose outcome is ignored.
    pub fn abandon_step(&mut self, id: RelationId) {
        self.jobs.entry(id).and_modify(|job| job.step = None);
    }

    pub fn end_step(&mut self, id: RelationId, step: StepId, end: StepEnd<V>, now: Instant) {
        let place = self.running.iter().position(|running| running.id == step);
        let running = self.running.remove(place.expect("a step ends once"));
        let Some(job) = self.jobs.get_mut(&id).filter(|job| job.step == Some(step)) else { return };
        job.step = None;
        match end {
            StepEnd::Done(progress) => self.note_progress(id, &running, progress, now),
            StepEnd::Outgrown => job.next_size = Size::Large,
            StepEnd::Postponed => job.resting_until = Some(now + RETRY_DELAY),
            StepEnd::Abandoned => {}
        }
    }

    /// Returns when the job's next step may begin, and its size. Returns None if the job has no
    /// work, is already stepping, or must wait for a checkpoint to free memory.
    fn due_at(&self, job: &ScheduledJob<V>, now: Instant) -> Option<(Instant, Size)> {
        if job.step.is_some() {
            return None;
        }
        let is_awaited = job.backlog.is_some_and(|backlog| backlog.first <= job.awaited_until);
        let changes_at = match job.backlog {
            _ if !job.is_started => Some(now),
            Some(_) if is_awaited || job.is_eager(now) => Some(now),
            backlog => backlog.map(|backlog| backlog.since + STEP_DELAY),
        };
        let due = changes_at.into_iter().chain(job.chunk_at).min()?;
        let size = if job.has_chunk_due(due.max(now)) { Size::Large } else { job.next_size };
        let delays = job.resting_until.into_iter().chain(self.admits_at(size, is_awaited));
        self.has_memory_for(size).then(|| (delays.fold(due, Instant::max), size))
    }

    /// Returns when the limit on concurrent steps admits another, or None if it has not been
    /// reached. The limit bounds memory. It only delays the next step, because a running one may
    /// never end.
    fn admits_at(&self, size: Size, is_awaited: bool) -> Option<Instant> {
        let limit = match size {
            Size::Small => self.limits.small_steps,
            Size::Large => LARGE_STEPS,
        };
        let mut alike = self.running.iter().filter(|running| running.size == size);
        let excess = alike.clone().count().checked_sub(limit)?;
        let doublings = if is_awaited { 0 } else { MAX_DOUBLINGS.min(excess + 1) };
        Some(alike.next_back()?.began_at + PATIENCE * (1 << doublings))
    }

    pub(super) fn has_memory_for(&self, size: Size) -> bool {
        let multiple = if size == Size::Small { 2 } else { 1 };
        self.checkpoints.dirty_bytes <= multiple * self.limits.dirty_bytes
    }

    /// Begins a step to the first pin that the job has yet to reach, or else to the latest epoch.
    /// Returns None if a view that the job scans has yet to reach that target.
    fn begin_step(&mut self, id: RelationId, size: Size, now: Instant) -> Option<Step<S, V>> {
        let job = &self.jobs[&id];
        let from = match job.backlog {
            _ if !job.is_started => job.frontier,
            backlog => backlog.map_or(self.latest.next(), |backlog| backlog.first),
        };
        let pin = self.pins.covering((id, job), from).next();
        let (target, snapshot) = pin.map_or((self.latest, &self.snapshot), |pin| self.pinned(pin));
        let views = job.inputs.iter().filter(|input| self.jobs.contains_key(input));
        let version_at_target = |view: &RelationId| match self.read(pin, *view) {
            PinnedVersion::Ready(version) => Some((*view, version.clone())),
            PinnedVersion::Behind => None,
            PinnedVersion::Gone => unreachable!("job {id} scans {view}, which is not readable"),
        };
        let Some(upstreams) = views.map(version_at_target).collect() else {
            if job.is_valid_at(self.latest) {
                // The job is current and only wants a chunk, so it must not make a pin. It would
                // never step to a pin at which it is already valid, and that unreleased pin would
                // keep it from making another.
                self.hurry(id, self.latest);
            } else if job.own_pins.is_empty() {
                // The job makes its own pin, because a reader's may be released before the upstream
                // views reach it.
                self.pin_for_itself(id, now);
            }
            return None;
        };
        let step = Step {
            id: StepId(self.next_serial + 1),
            job: id,
            size,
            version: job.version.clone(),
            frontier: job.is_started.then_some(job.frontier),
            target,
            snapshot: snapshot.clone(),
            upstreams,
            reads_chunk: size == Size::Large && job.has_chunk_due(now),
        };
        self.next_serial += 1;
        let pin = pin.map(|pin| (target, self.pins.get(pin).made_at));
        self.running.push(Running { id: step.id, size, began_at: now, horizon: self.latest, pin });
        self.jobs.entry(id).and_modify(|job| (job.step, job.later) = (Some(step.id), None));
        Some(step)
    }

    fn note_progress(
        &mut self,
        id: RelationId,
        running: &Running,
        StepProgress { version, frontier, busy, next_size }: StepProgress<V>,
        now: Instant,
    ) {
        self.keep_version_for_pins(id);
        let job = self.jobs.get_mut(&id).expect("the caller has found the job");
        assert!(job.frontier <= frontier && frontier <= running.horizon, "job {id} left its step");
        assert!(frontier <= self.latest, "job {id} has passed the last durable epoch");
        let old_version = std::mem::replace(&mut job.version, version);
        let old_frontier = std::mem::replace(&mut job.frontier, frontier);
        job.backlog = match (job.backlog, running.pin) {
            _ if job.changed_at <= frontier => None,
            // For an early step, the later changes begin with its own epoch.
            _ if frontier == running.horizon => {
                job.later.map(|later| Backlog { first: later.first.max(frontier.next()), ..later })
            }
            (_, Some((pinned, since))) if pinned == frontier => {
                Some(Backlog { first: frontier.next(), since })
            }
            (old, _) => old.map(|old| Backlog { first: old.first.max(frontier.next()), ..old }),
        };
        (job.is_started, job.next_size, job.resting_until) = (true, next_size, None);

        let is_lagging = job.backlog.is_some_and(|backlog| backlog.since + SUBSCRIBED_LAG < now);
        while let Some(pin) = job.own_pins.pop_front_if(|pin| {
            is_lagging || job.backlog.is_none_or(|it| self.pins.get(*pin).epoch < it.first)
        }) {
            self.pins.release(pin);
        }
        self.update_activity(id);
        self.note_dirty(id, (old_frontier, old_version), busy, now);
    }
}

impl<V> ScheduledJob<V> {
    fn is_eager(&self, now: Instant) -> bool {
        self.is_subscribed || self.read_at.is_some_and(|read| now < read + READ_LATELY)
    }

    fn has_chunk_due(&self, now: Instant) -> bool {
        self.is_started && self.chunk_at.is_some_and(|time| time <= now)
    }
}

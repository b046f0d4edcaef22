//! Which job steps next, to which epoch, and what follows when the step ends.

use std::ops::Bound::{Excluded, Unbounded};
use std::time::{Duration, Instant};

use super::{Backlog, Job, Next, Reading, Scheduler, Weighed};
use crate::format::Epoch;
use crate::plan::RelationId;

/// How long changes gather for a job that no one reads.
const STEP_DELAY: Duration = Duration::from_millis(100);
/// A job steps without that delay for this long after it was read.
const READ_LATELY: Duration = Duration::from_millis(100);
/// A subscribed job that is this far behind no longer stops at each epoch.
const SUBSCRIBED_LAG: Duration = Duration::from_secs(1);
/// How long a job rests after the disk has refused its step.
const RETRY_DELAY: Duration = Duration::from_millis(500);
const LARGE_STEPS: usize = 2;
/// A step that has run for this long no longer keeps others from starting.
const PATIENCE: Duration = Duration::from_millis(50);
/// The patience doubles with each step beyond the limit, up to this many times.
const MAX_DOUBLINGS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// It runs on one thread, within a budget.
    Small,
    Large,
}

/// An order to move a job from its frontier to `target`.
pub struct Step<S, V> {
    pub id: StepId,
    pub job: RelationId,
    pub size: Size,
    pub version: V,
    /// None if this step starts the job, which then applies no logged change.
    pub frontier: Option<Epoch>,
    pub target: Epoch,
    /// The tables at `target`.
    pub snapshot: S,
    /// The versions at `target` of the views that the job scans.
    pub upstreams: Vec<(RelationId, V)>,
    pub reads_chunk: bool,
}

pub enum StepEnd<V> {
    Done(Progress<V>),
    /// A small step has used up its budget, and must run again as a large one.
    Outgrown,
    /// The disk has refused it, and it is tried again a little later.
    Postponed,
    Abandoned,
}

pub struct Progress<V> {
    pub version: V,
    /// The step's target. A job that scans only tables may also stop at any earlier epoch.
    pub frontier: Epoch,
    /// What it would take to repeat the step after a crash.
    pub busy: Duration,
    pub next_size: Size,
}

pub(super) struct Running {
    id: StepId,
    size: Size,
    began_at: Instant,
    /// The latest epoch when it began.
    horizon: Epoch,
    /// Its target, and when that was pinned.
    pin: Option<(Epoch, Instant)>,
}

impl<S: Clone, V: Weighed> Scheduler<S, V> {
    /// Gives a background thread its next step.
    pub fn next_step(&mut self, now: Instant) -> Next<Step<S, V>> {
        let mut wake_at = None;
        // A job that must wait for its upstreams hurries them, perhaps after their turn has passed.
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

    /// Whether the outcome of this step is still wanted.
    pub fn is_running(&self, job: RelationId, step: StepId) -> bool {
        self.jobs.get(&job).is_some_and(|job| job.step == Some(step))
    }

    /// Lets the job begin another step. The running one must still be ended, and changes nothing.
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

    /// When the job's next step may begin, and its size. None while that depends on an event.
    fn due_at(&self, job: &Job<V>, now: Instant) -> Option<(Instant, Size)> {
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

    /// Steps are limited in number, since each takes memory. But a step may run for ever, so the
    /// limit only delays the next one.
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
        let shares = if size == Size::Small { 2 } else { 1 };
        self.checkpoints.dirty_bytes <= shares * self.limits.dirty_bytes
    }

    /// None if a view that the job scans has yet to reach the step's target.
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
            Reading::Ready(version) => Some((*view, version.clone())),
            Reading::Behind => None,
            Reading::Gone => unreachable!("job {id} scans {view}, which is not readable"),
        };
        let Some(upstreams) = views.map(version_at_target).collect() else {
            if job.is_valid_at(self.latest) {
                // It only wants a chunk. A pin here would lie before any later backlog, so the job
                // would never step to it, and having one would keep it from making the next.
                self.hurry(id, self.latest);
            } else if job.own_pins.is_empty() {
                // A reader's pin may be released before the upstreams reach it, but not this one.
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
        Progress { version, frontier, busy, next_size }: Progress<V>,
        now: Instant,
    ) {
        self.keep_version_for_pins(id);
        let job = self.jobs.get_mut(&id).expect("the caller has found the job");
        assert!(job.frontier <= frontier && frontier <= running.horizon, "job {id} left its step");
        let old_version = std::mem::replace(&mut job.version, version);
        let old_frontier = std::mem::replace(&mut job.frontier, frontier);
        job.backlog = match (job.backlog, running.pin) {
            _ if job.changed_at <= frontier => None,
            _ if frontier == running.horizon => job.later,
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

impl<V> Job<V> {
    fn is_eager(&self, now: Instant) -> bool {
        self.is_subscribed || self.read_at.is_some_and(|read| now < read + READ_LATELY)
    }

    fn has_chunk_due(&self, now: Instant) -> bool {
        self.is_started && self.chunk_at.is_some_and(|time| time <= now)
    }
}

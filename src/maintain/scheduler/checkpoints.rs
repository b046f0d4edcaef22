//! Decides when a checkpoint is due, and which versions it writes.
//!
//! A checkpoint takes a *cut*: the newest version of every job that has stepped since the last one.
//! In memory no job is ahead of a view that it reads, so neither is it in a cut.
//!
//! An older version that someone still reads would keep its memory once the view store has moved
//! past it. So such versions are written first, in *rounds*, each a valid checkpoint of its own.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::{Next, ScheduledJob, Scheduler, Size, Weighed};
use crate::format::Epoch;
use crate::plan::RelationId;

/// A checkpoint is due once the unwritten steps of all jobs have taken this long, which bounds the
/// replay after a crash.
const REPLAY_BUDGET: Duration = Duration::from_millis(500);
/// How long a version may stay unwritten. The change logs that led to it are kept meanwhile.
const MAX_DIRTY_AGE: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Checkpoints {
    /// The jobs that have stepped since the last cut.
    dirty: BTreeSet<RelationId>,
    pub dirty_bytes: usize,
    /// The total time of the steps since the last cut.
    replay: Duration,
    due_at: Option<Instant>,
    resting_until: Option<Instant>,
    is_under_way: bool,
}

/// What one checkpoint writes.
pub struct Cut<V> {
    jobs: BTreeMap<RelationId, JobCut<V>>,
}

struct JobCut<V> {
    serial: u64,
    inputs: Vec<RelationId>,
    older: Vec<(Epoch, V)>,
    newest: (Epoch, V),
}

/// One job's part of a round.
pub struct Saved<V> {
    pub job: RelationId,
    pub frontier: Epoch,
    pub version: V,
}

impl Checkpoints {
    pub fn forget(&mut self, id: RelationId, dirty_bytes: usize) {
        self.dirty.remove(&id);
        self.dirty_bytes -= dirty_bytes;
    }
}

impl<V: Weighed> Cut<V> {
    /// Forgets the older versions that no one reads any more, and tells whether any are left.
    pub fn has_older_versions(&mut self) -> bool {
        self.jobs.values_mut().for_each(|job| job.older.retain(|(_, old)| old.is_shared()));
        self.jobs.values().any(|job| !job.older.is_empty())
    }

    pub fn newest(&self) -> impl Iterator<Item = (RelationId, &V)> {
        self.jobs.iter().map(|(id, job)| (*id, &job.newest.1))
    }

    /// Returns the rounds to write, in order. There is at least one, which may be empty.
    pub fn rounds(&self) -> Vec<Vec<Saved<V>>> {
        let mut unwritten: BTreeMap<_, VecDeque<_>> = (self.jobs.iter())
            .map(|(id, job)| (*id, job.older.iter().chain([&job.newest]).collect()))
            .collect();
        let (mut rounds, mut written) = (Vec::new(), BTreeMap::new());
        while rounds.is_empty() || !unwritten.is_empty() {
            let mut round = Vec::new();
            for (id, job) in &self.jobs {
                let Some((frontier, version)) = unwritten.get(id).map(|queue| queue[0]) else {
                    continue;
                };
                let is_far_enough =
                    |input| !unwritten.contains_key(input) || written.get(input) >= Some(frontier);
                if job.inputs.iter().all(is_far_enough) {
                    round.push(Saved { job: *id, frontier: *frontier, version: version.clone() });
                    written.insert(*id, *frontier);
                    unwritten.entry(*id).or_default().pop_front();
                    if unwritten[id].is_empty() {
                        unwritten.remove(id);
                    }
                }
            }
            rounds.push(round);
        }
        rounds
    }
}

impl<S: Clone, V: Weighed> Scheduler<S, V> {
    /// Makes a checkpoint due by this time, even if no job has stepped.
    pub fn checkpoint_by(&mut self, time: Instant) {
        let due_at = &mut self.checkpoints.due_at;
        *due_at = Some(time.min(due_at.unwrap_or(time)));
    }

    pub fn checkpoint_due_at(&self) -> Option<Instant> {
        let Checkpoints { due_at, resting_until, is_under_way, .. } = self.checkpoints;
        due_at.filter(|_| !is_under_way).map(|due| due.max(resting_until.unwrap_or(due)))
    }

    pub fn next_checkpoint(&mut self, now: Instant) -> Next<Cut<V>> {
        let due_at = self.checkpoint_due_at();
        if due_at.is_none_or(|due| now < due) {
            return Next::Wait(due_at);
        }
        let checkpoints = &mut self.checkpoints;
        (checkpoints.due_at, checkpoints.is_under_way) = (None, true);
        checkpoints.replay = Duration::ZERO;
        let cut = std::mem::take(&mut checkpoints.dirty).into_iter().map(|id| {
            let job = self.jobs.get_mut(&id).expect("a job leaves `dirty` when it is removed");
            job.checkpointing = Some(job.frontier);
            let (older, newest) =
                (std::mem::take(&mut job.superseded), (job.frontier, job.version.clone()));
            (id, JobCut { serial: job.serial, inputs: job.inputs.clone(), older, newest })
        });
        Next::Ready(Cut { jobs: cut.collect() })
    }

    /// Ends a checkpoint. After a success, the caller must already have freed the layers that were
    /// written, because this measures the jobs' memory again. After a failure, any of the rounds
    /// may have reached the disk.
    pub fn end_checkpoint(&mut self, cut: &Cut<V>, is_synced: bool, now: Instant) {
        let checkpoints = &mut self.checkpoints;
        checkpoints.is_under_way = false;
        checkpoints.resting_until = (!is_synced).then(|| now + RETRY_DELAY);
        for (id, saved) in &cut.jobs {
            let job = self.jobs.get_mut(id).filter(|job| job.serial == saved.serial);
            let Some(job) = job else { continue };
            job.checkpointing = None;
            if is_synced {
                job.checkpointed = saved.newest.0;
            } else {
                checkpoints.dirty.insert(*id);
            }
            checkpoints.dirty_bytes -= job.dirty_bytes;
            job.dirty_bytes = job.version.dirty_bytes();
            checkpoints.dirty_bytes += job.dirty_bytes;
        }
        if !is_synced || self.is_short_of_memory() {
            self.checkpoint_by(now);
        }
    }

    /// Whether the job has stepped since its last synced checkpoint.
    pub fn is_dirty(&self, id: RelationId) -> bool {
        let is_in_cut = |job: &ScheduledJob<V>| job.checkpointing.is_some();
        self.checkpoints.dirty.contains(&id) || self.jobs.get(&id).is_some_and(is_in_cut)
    }

    /// Whether no step of the job can begin before a checkpoint has succeeded.
    pub fn waits_for_checkpoint(&self, id: RelationId) -> bool {
        let sizes = self.lineage(id).iter().map(|id| &self.jobs[id]).filter(|job| job.is_active());
        sizes.map(|job| job.next_size).any(|size: Size| !self.has_memory_for(size))
    }

    /// Yields every version that may share memory with a cut: the newest of each job, and those
    /// that have been superseded since the cut.
    pub fn versions(&self) -> impl Iterator<Item = (RelationId, &V)> {
        self.jobs.iter().flat_map(|(id, job)| {
            let superseded = job.superseded.iter().map(|(_, version)| version);
            superseded.chain([&job.version]).map(|version| (*id, version))
        })
    }

    /// Returns the epoch through which a table's change log may be trimmed, because no job would
    /// need it even after a crash. Returns None if no job scans the table.
    pub fn trimmable_in_table(&self, table: RelationId) -> Option<Epoch> {
        self.followers(table).map(|id| self.jobs[&id].checkpointed).min()
    }

    /// Returns the epoch through which a view's change log may be trimmed once the checkpoint under
    /// way has been written. That log is in the view store, so the checkpoint's last round may trim
    /// it.
    pub fn trimmable_in_view(&self, view: RelationId) -> Option<Epoch> {
        let jobs = self.followers(view).chain([view]).filter_map(|id| self.jobs.get(&id));
        jobs.map(|job| job.checkpointing.unwrap_or(job.checkpointed)).min()
    }

    pub(super) fn note_dirty(
        &mut self,
        id: RelationId,
        superseded: (Epoch, V),
        busy: Duration,
        now: Instant,
    ) {
        let (job, checkpoints) = (self.jobs.get_mut(&id), &mut self.checkpoints);
        let job = job.expect("the caller has found the job");
        if !checkpoints.dirty.insert(id) {
            job.superseded.push(superseded);
            job.superseded.retain(|(_, version)| version.is_shared());
        }
        checkpoints.dirty_bytes -= job.dirty_bytes;
        job.dirty_bytes = job.version.dirty_bytes();
        checkpoints.dirty_bytes += job.dirty_bytes;
        checkpoints.replay += busy;
        let is_urgent = checkpoints.replay >= REPLAY_BUDGET || self.is_short_of_memory();
        self.checkpoint_by(if is_urgent { now } else { now + MAX_DIRTY_AGE });
    }

    fn is_short_of_memory(&self) -> bool {
        self.checkpoints.dirty_bytes > self.limits.dirty_bytes / 2
    }
}

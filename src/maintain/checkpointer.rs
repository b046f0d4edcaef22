//! The checkpointer is the only writer of the view store. It writes each *cut*, which is the set of
//! versions that the scheduler chooses for a checkpoint, and then trims the change logs.
//!
//! A table's change log is in the other store, so it is trimmed only after the checkpoints that no
//! longer need it have been synced.

mod round;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::scheduler::{Cut, Next};
use super::state::MaintainerState;
use super::version::Version;
use super::{JobEvent, MaintainerCore};
use crate::catalog::JobState;
use crate::epoch::Trim;
use crate::error::{Control, Error, Interrupt, Result, SqlState};
use crate::format::{Epoch, keys};
use crate::plan::RelationId;
use crate::storage::{Batch, JobRecord, Run, Store, StoreSnapshot, WrittenBack, cache};
use crate::sync::MutexGuard;
use round::{CheckpointPlan, ViewTrim};

/// A checkpoint waits this long for the readers of older versions. Most finish in that time, and
/// their versions then need not be written.
const READER_GRACE: Duration = Duration::from_millis(20);
/// A job that has not been checkpointed for this long loses its cache at the next checkpoint.
const CACHE_LIFE: Duration = Duration::from_secs(120);
/// Once this much of a log has been trimmed, a compaction frees the space at once.
const RECLAIM_FROM_BYTES: u64 = 64 << 20;

pub(super) struct Checkpointer {
    pub store: Store,
    /// This lock is held while the store is written. It holds the last write's error if the store
    /// must be reopened before the next write.
    writing: parking_lot::Mutex<Option<Error>>,
    /// Shutdown uses this to abandon a large checkpoint.
    pub control: Control,
}

/// The view store after a checkpoint, and the writes of each job that it now includes.
struct WrittenCheckpoint {
    stored: StoreSnapshot,
    jobs: BTreeMap<RelationId, WrittenBack>,
}

type Caches = BTreeMap<RelationId, Vec<Arc<Run>>>;

pub(super) fn run(shared: &MaintainerCore) {
    let mut state = shared.state.lock();
    loop {
        let (now, is_last) = (Instant::now(), state.is_closing);
        if is_last {
            state.scheduler.checkpoint_by(now);
        }
        match state.scheduler.next_checkpoint(now) {
            Next::Ready(cut) => checkpoint(shared, &mut state, cut),
            Next::Wait(_) if is_last => {}
            Next::Wait(time) => {
                state.checkpointer_wakes_at = time;
                match time {
                    Some(time) => _ = shared.checkpoint_due.wait_until(&mut state, time),
                    None => shared.checkpoint_due.wait(&mut state),
                }
            }
        }
        if is_last {
            return;
        }
    }
}

fn checkpoint(
    shared: &MaintainerCore,
    state: &mut MutexGuard<'_, MaintainerState>,
    mut cut: Cut<Arc<Version>>,
) {
    let _span = tracing::debug_span!("checkpoint", jobs = cut.newest().count()).entered();
    let (began, plan) = (Instant::now(), state.plan_checkpoint(&cut));
    let old_caches = cut.newest().map(|(job, _)| (job, state.slots[&job].cache.runs.clone()));
    let (mut caches, most_bytes) =
        (old_caches.collect::<Caches>(), shared.engine.scratch.memory().cached_state_bytes());
    let written = MutexGuard::unlocked(state, || {
        if cut.has_older_versions() {
            std::thread::sleep(READER_GRACE);
            cut.has_older_versions();
        }
        let written = shared.checkpointer.write(&cut, &plan, shared.committer.store())?;
        let duration_ms = began.elapsed().as_millis() as u64;
        tracing::debug!(duration_ms, "the checkpoint has been written");
        for (job, runs) in &mut caches {
            // The checkpoint has succeeded, so a failure here only leaves the job without a cache.
            *runs = cache(&written.jobs[job].layers, runs, most_bytes).unwrap_or_default();
        }
        Ok(written)
    });
    match &written {
        Ok(written) => {
            state.rebase(&cut, written);
            state.swap_caches(&cut, &mut caches, most_bytes);
            plan.trims.iter().for_each(|(view, trim)| state.note_view_trimmed(*view, trim));
            state
                .report(&cut, began)
                .into_iter()
                .for_each(|it| (shared.on_event)(JobEvent::Advanced(it)));
            if state.checkpoint_error.take().is_some() {
                tracing::info!("checkpoints succeed again");
            }
        }
        Err(error) => state.note_failed_checkpoint(plan, error),
    }
    state.scheduler.end_checkpoint(&cut, written.is_ok(), Instant::now());
    shared.announce(state);
    shared.progressed.notify_all();
    shared.ring();
    // Freeing the layers takes a while, so it is done without the lock.
    MutexGuard::unlocked(state, || drop((cut, written, caches)));
    trim_tables(shared, state);
}

fn trim_tables(shared: &MaintainerCore, state: &mut MutexGuard<'_, MaintainerState>) {
    shared.catch_up(state);
    let least_bytes = shared.engine.scratch.memory().min_trimmed_bytes();
    let tables =
        state.logs.iter().filter(|(id, log)| !state.slots.contains_key(id) && !log.is_empty());
    let due = tables.filter_map(|(table, log)| {
        let needs = state.scheduler.trimmable_in_table(table).into_iter();
        let needed_after = needs.chain(state.feeds.slowest(table)).min();
        let through = needed_after.unwrap_or(log.last()).min(log.last());
        let bytes = log.bytes_through(through);
        let reclaims = log.unreclaimed_bytes + bytes >= RECLAIM_FROM_BYTES;
        (needed_after.is_none() || bytes >= least_bytes).then_some((
            table,
            log.trimmed,
            through,
            reclaims,
        ))
    });
    let (due, snapshot) = (due.collect::<Vec<_>>(), state.scheduler.snapshot().clone());
    let trim = |&(table, after, through, reclaims): &(RelationId, Epoch, Epoch, bool)| {
        let after = if reclaims { Epoch::default() } else { after };
        Ok(Trim {
            table,
            through,
            ranges: snapshot.store.log_ranges(table, after, through)?,
            reclaims,
        })
    };
    let send = || shared.committer.trim(due.iter().map(trim).collect::<Result<_>>()?);
    // A failed trim needs no handling here, because the recovery that ends the outage reads the
    // logs again.
    if !due.is_empty() && MutexGuard::unlocked(state, send).is_ok() {
        for (table, _, through, reclaims) in due {
            state.logs.note_trimmed(table, through);
            state
                .logs
                .get_mut(table)
                .filter(|_| reclaims)
                .into_iter()
                .for_each(|it| it.unreclaimed_bytes = 0);
        }
        shared.announce(state);
    }
}

impl Checkpointer {
    pub fn new(store: Store) -> Self {
        Self { store, writing: None.into(), control: Control::default() }
    }

    /// Keeps checkpoints from being written while the guard lives. Fails if the store is awaiting a
    /// reopening.
    pub fn hold(
        &self,
        interrupt: &Interrupt,
    ) -> Result<parking_lot::MutexGuard<'_, Option<Error>>> {
        loop {
            if let Some(guard) = self.writing.try_lock_for(Interrupt::POLL_INTERVAL) {
                return guard.clone().map_or(Ok(guard), Err);
            }
            interrupt.check()?;
        }
    }

    /// Writes a cut, after reopening the store if the last write failed in doubt. After a
    /// `DataCorrupted` error the caller must fail every job, because the next call empties the
    /// store.
    fn write(
        &self,
        cut: &Cut<Arc<Version>>,
        plan: &CheckpointPlan,
        tables: &Store,
    ) -> Result<WrittenCheckpoint> {
        let mut doubt = self.writing.lock();
        let opened = match doubt.as_ref().map(|error| error.state) {
            None => Ok(()),
            Some(SqlState::DataCorrupted) => self.store.reset(tables),
            Some(_) => self.store.reopen(),
        };
        let was_damaged = doubt.as_ref().is_some_and(|it| it.state == SqlState::DataCorrupted);
        if let Err(error) = &opened
            && !was_damaged
        {
            *doubt = Some(error.clone());
        }
        opened?;
        *doubt = None;
        self.write_rounds(cut, plan).inspect_err(|error| {
            if error.is_in_doubt || error.state == SqlState::DataCorrupted {
                *doubt = Some(error.clone().beyond_doubt());
            }
        })
    }

    fn write_rounds(
        &self,
        cut: &Cut<Arc<Version>>,
        plan: &CheckpointPlan,
    ) -> Result<WrittenCheckpoint> {
        // The state of removed jobs is deleted first, in a batch of its own, because that may be
        // what makes room on a full disk.
        if !plan.garbage.is_empty() {
            let records: Vec<_> =
                plan.garbage.iter().map(|(job, _)| JobRecord::deletion(*job)).collect();
            let mut batch = Batch::default();
            let relations = plan.garbage.iter().flat_map(|(_, relations)| relations);
            relations.for_each(|relation| batch.clear_range(keys::footprint(*relation)));
            batch.extend(&records);
            self.store.write(batch)?;
            self.sync()?;
        }
        let (rounds, mut jobs) = (cut.rounds(), BTreeMap::new());
        for (number, round) in rounds.iter().enumerate() {
            let position =
                round::RoundPosition { is_first: number == 0, is_last: number + 1 == rounds.len() };
            if round::write(self, (round, position), plan, &mut jobs)? {
                self.sync()?;
            }
            let stored = self.store.snapshot();
            let is_newest = |version| cut.newest().any(|(_, newest)| Arc::ptr_eq(newest, version));
            for saved in
                round.iter().filter(|saved| !position.is_last && !is_newest(&saved.version))
            {
                saved.version.store.rebase(&stored, &jobs[&saved.job]);
            }
        }
        fail::fail_point!("checkpoint-synced");
        Ok(WrittenCheckpoint { stored: self.store.snapshot(), jobs })
    }

    fn sync(&self) -> Result<()> {
        fail::fail_point!("checkpoint-written");
        fail::fail_point!("skip-checkpoint-sync", |_| Ok(()));
        self.store.sync().map_err(Error::in_doubt)
    }
}

impl MaintainerState {
    fn plan_checkpoint(&mut self, cut: &Cut<Arc<Version>>) -> CheckpointPlan {
        let views =
            self.logs.iter().filter(|(id, log)| self.slots.contains_key(id) && !log.is_empty());
        let trims = views.filter_map(|(view, log)| {
            let needed_after = self.scheduler.trimmable_in_view(view)?;
            let through = self.feeds.slowest(view).unwrap_or(needed_after).min(needed_after);
            let reclaims = log.is_stored && log.bytes_through(through) >= RECLAIM_FROM_BYTES;
            Some((
                view,
                ViewTrim { after: log.trimmed, through, is_stored: log.is_stored, reclaims },
            ))
        });
        let jobs = cut.newest().map(|(job, _)| {
            (job, (self.slots[&job].relations.clone(), self.logs.get(job).is_some()))
        });
        let (jobs, trims) = (jobs.collect(), trims.collect());
        CheckpointPlan { jobs, trims, garbage: std::mem::take(&mut self.garbage) }
    }

    /// Moves every version onto the view store's new snapshot. That frees the layers which the
    /// checkpoint has written, and releases the old RocksDB snapshot.
    fn rebase(
        &mut self,
        cut: &Cut<Arc<Version>>,
        WrittenCheckpoint { stored, jobs }: &WrittenCheckpoint,
    ) {
        let builds: BTreeMap<_, _> =
            cut.newest().map(|(job, version)| (job, version.build)).collect();
        for (job, version) in cut.newest().chain(self.scheduler.versions()) {
            if builds.get(&job) == Some(&version.build) {
                version.store.rebase(stored, &jobs[&job]);
            } else if version.store.has_base() {
                version.store.rebase(stored, &WrittenBack::default());
            }
        }
        self.stored = stored.clone();
    }

    /// Installs the jobs' new caches, and evicts the least recently written ones that do not fit.
    /// The runs to free are left in `caches`, so that the caller can drop them without the lock.
    fn swap_caches(&mut self, cut: &Cut<Arc<Version>>, caches: &mut Caches, most_bytes: usize) {
        let now = Instant::now();
        for (job, version) in cut.newest() {
            if let Some(slot) =
                self.slots.get_mut(&job).filter(|it| it.job.started_at == version.build)
            {
                std::mem::swap(&mut slot.cache.runs, caches.entry(job).or_default());
                slot.cache.written_at = Some(now);
            }
        }
        let mut cached: Vec<_> =
            self.slots.iter_mut().filter(|it| !it.1.cache.runs.is_empty()).collect();
        cached.sort_by_key(|(_, slot)| std::cmp::Reverse(slot.cache.written_at));
        let mut bytes = 0;
        for (job, slot) in cached {
            let is_cold = slot.cache.written_at.is_none_or(|time| time + CACHE_LIFE < now);
            let fits = |run: &&Arc<Run>| {
                bytes += run.memory_bytes();
                bytes <= most_bytes && !is_cold
            };
            let kept = slot.cache.runs.iter().take_while(fits).count();
            caches.entry(*job).or_default().extend(slot.cache.runs.drain(kept..));
        }
    }

    fn note_view_trimmed(&mut self, view: RelationId, trim: &ViewTrim) {
        self.logs.note_trimmed(view, trim.through);
        if let Some(log) = self.logs.get_mut(view) {
            log.is_stored = !log.is_empty();
        }
    }

    /// Records the backfill progress that a checkpoint has made durable, and returns the jobs
    /// concerned.
    fn report(&mut self, cut: &Cut<Arc<Version>>, cut_at: Instant) -> Vec<RelationId> {
        let mut advanced = Vec::new();
        for (job, version) in cut.newest() {
            let is_newest = self.newest(job).is_some_and(|newest| Arc::ptr_eq(newest, version));
            let slot = self.slots.get_mut(&job).filter(|slot| slot.job.started_at == version.build);
            if let Some(slot) = slot.filter(|slot| slot.job.state == JobState::Creating) {
                slot.standings.clone_from(&version.scans);
                slot.unreported_since = (!is_newest).then_some(cut_at);
                advanced.push(job);
            }
        }
        advanced
    }

    fn note_failed_checkpoint(&mut self, plan: CheckpointPlan, error: &Error) {
        self.garbage.extend(plan.garbage);
        for view in plan.trims.keys() {
            if let Some(log) = self.logs.get_mut(*view) {
                log.is_stored = true;
            }
        }
        if error.state == SqlState::DataCorrupted {
            let jobs: Vec<_> = self.slots.keys().copied().collect();
            jobs.into_iter().for_each(|job| self.fail(job, error.clone()));
        }
        if self.checkpoint_error.replace(error.clone().beyond_doubt()).is_none() && !self.is_closing
        {
            tracing::warn!("a checkpoint has failed, and views go on in memory: {error}");
        }
    }
}

//! Carries out one of the scheduler's steps: gathers its inputs under the lock, computes it without
//! the lock, and publishes the new version.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::logs::Log;
use super::pacer::{Cost, ScanRows};
use super::pass::{Engine, LogBlocks, Pass, PassSetting};
use super::scheduler::{self, Size, StepEnd, StepProgress};
use super::state::{JobKind, MaintainerState};
use super::tables::cached_tables;
use super::version::Version;
use super::write_back::{Revision, StepState};
use super::{MaintainerCore, early};
use crate::catalog::JobState;
use crate::epoch::{CommitPart, Forecast, Snapshot, Verdict};
use crate::error::{Control, Error, Result, SqlState, Stop, thread_time};
use crate::format::{Changes, Epoch};
use crate::plan::RelationId;
use crate::storage::{HotState, StoreSnapshot, before_compactions};
use crate::stream::{LogTarget, Route, Tables};
use crate::sync::MutexGuard;
use crate::threads;

/// A small step that takes more processor time than this runs again on the workers, whose low
/// priority leaves the processor to commits and reads.
const SMALL_BUDGET: Duration = Duration::from_millis(100);
/// A backlog of up to this size is applied in several small steps, unless one of its commits is too
/// large for that. One large step would cost more, since it does not use the hot state.
const SHORT_BACKLOG_BYTES: u64 = 2 << 20;
/// The time that a chunk aims to stay within. Memory usually limits a chunk well before this. The
/// budget must be generous: if merely touching every group exceeded it, chunks would shrink until
/// no two of their rows shared a group.
pub(super) const CHUNK_BUDGET: Duration = Duration::from_secs(10);
/// The chunks of a table's index are shorter, because the commit loop's journal must hold all the
/// writes made to the index during one chunk.
const INDEX_CHUNK_BUDGET: Duration = Duration::from_millis(500);
/// When writers change the number of rows ahead of a backfill, a checkpoint records that within
/// this time.
const REPORT_DELAY: Duration = Duration::from_secs(1);
/// A chunk is checkpointed within this time of its start, or else at its end. A short backfill is
/// thus written once, and its last checkpoint seldom waits for an earlier one.
const CHUNK_REPORT_DELAY: Duration = Duration::from_millis(250);
/// Every read looks in each of a version's layers, so a checkpoint is due once there are more than
/// this.
const MAX_LAYERS: usize = 16;

pub(super) type JobStep = scheduler::Step<Arc<Snapshot>, Arc<Version>>;

/// A step, with all the inputs that were gathered for it under the lock.
struct StepTask {
    step: JobStep,
    setting: PassSetting,
    /// The job's state, with the cached runs of its latest checkpoints.
    state: StoreSnapshot,
    kind: JobKind,
    /// The step's target, or an earlier epoch if the backlog is too large for one step.
    through: Epoch,
    /// The inputs that have changes, with their blocks if those are in memory.
    inputs: Vec<(RelationId, Option<Vec<Arc<Changes>>>)>,
    chunk_rows: Option<i64>,
}

struct Computed {
    version: Version,
    revision: Revision,
    hot: Option<HotState>,
    logged_bytes: u64,
    chunk: Option<Cost>,
    busy: Duration,
    next_size: Size,
}

/// How the computation of a step ended.
enum StepOutcome {
    Computed(Box<Computed>),
    Stopped(Stop),
    /// Writers changed more of an index during its chunk than the commit loop remembers.
    Overtaken,
    Failed(Error),
}

impl MaintainerCore {
    /// Runs a step and publishes its result. The lock is released during the computation.
    /// An [early] step comes with the forecast of its target.
    pub fn run_step(
        &self,
        state: &mut MutexGuard<'_, MaintainerState>,
        step: JobStep,
        forecast: Option<Arc<Forecast>>,
    ) {
        let (job, id, size) = (step.job, step.id, step.size);
        let mut task = state.gather(step, forecast.as_deref(), &self.engine);
        let mut hot = state.hot_states.take(job);
        let (control, through) = (task.setting.control.clone(), task.through);
        let span = tracing::debug_span!(
            "step",
            job = job.0,
            name = state.catalog().logged_name(job),
            %through,
            is_large = size == Size::Large
        );
        state.running_steps += 1;
        let outcome = MutexGuard::unlocked(state, || {
            let compute = || {
                let _entered = span.enter();
                if let Some(forecast) = &forecast {
                    early::lay_over_tables(forecast, &mut task.setting, &self.engine)?;
                }
                task.compute(self, &mut hot)
            };
            let outcome = match size {
                Size::Small => catch_unwind(AssertUnwindSafe(compute))
                    .unwrap_or_else(|_| Err(Error::internal("the step panicked"))),
                Size::Large => (self.engine.scratch.memory()).with_large_step(|| {
                    before_compactions(|| threads::in_background("step", compute))
                }),
            };
            // The task is dropped first, or the scheduler would take its reference to the old
            // version for a reader's.
            drop(task);
            if forecast.as_ref().is_some_and(|it| control.stop().is_none() && !it.comes_true()) {
                return StepOutcome::Stopped(Stop::Abandoned);
            }
            control
                .stop()
                .map_or_else(|| outcome.unwrap_or_else(StepOutcome::Failed), StepOutcome::Stopped)
        });
        state.running_steps -= 1;
        if forecast.is_some() {
            self.catch_up(state);
        }
        threads::abort_on_panic(|| state.conclude((job, id), through, outcome, hot));
        self.announce(state);
        self.progressed.notify_all();
    }
}

impl StepTask {
    /// Computes the job's next version. If it fails, it leaves the job's hot state in `hot`.
    fn compute(&self, shared: &MaintainerCore, hot: &mut Option<HotState>) -> Result<StepOutcome> {
        let (Self { step, setting, .. }, began) = (self, Instant::now());
        let used_before = thread_time();
        let Some(mut state) = StepState::new(&self.state, hot, step.size) else {
            return Ok(StepOutcome::Stopped(Stop::Outgrown));
        };
        let (base, hot) = state.for_pass();
        let mut pass = Pass::new(&shared.engine, setting, &step.version, base, hot);
        match step.frontier {
            None => pass.start(|relation| self.input(relation))?,
            Some(frontier) => pass.apply(|relation| self.blocks(relation, frontier))?,
        }
        let is_costly = pass.processor_time > SMALL_BUDGET / 2
            && (1..=shared.engine.inline_rows).contains(&pass.changes_applied);
        if self.kind == JobKind::IndexOnTable {
            // The index entries of logged changes are discarded, because the transactions that made
            // the changes have already stored them.
            pass.take_rows()?;
        }
        let mut chunk = None;
        if let Some(rows) = self.chunk_rows {
            let (began, done_before) = (Instant::now(), rows_done(&pass.version));
            let memory = pass.read_chunk(rows, |relation| self.input(relation))?;
            if self.kind == JobKind::IndexOnTable {
                let (committer, layers) = (&shared.committer, pass.take_rows()?);
                let check = || setting.control.check();
                let entries = CommitPart::of_index(committer.store(), (step.job, &layers), check)?;
                let verdict = committer.commit_chunk(step.job, entries, step.target, check)?;
                if let Verdict::Outdated = verdict {
                    return Ok(StepOutcome::Overtaken);
                }
            }
            let rows = rows_done(&pass.version) - done_before;
            chunk = Some(Cost { rows, time: began.elapsed(), memory });
        }
        let upstreams = || step.upstreams.iter().map(|(_, version)| version);
        pass.version.find_error(step.job, upstreams())?;
        pass.version.indexed =
            upstreams().next().filter(|_| self.kind == JobKind::IndexOnView).cloned();
        let (version, layers, logged_bytes) =
            (pass.version.clone(), pass.layers(), pass.logged_bytes);
        drop(pass);
        let (revision, hot) = state.finish(layers)?;
        // A small step counts only its processor time. It may have waited long for a core, which a
        // replay after a crash would not.
        let busy =
            if step.size == Size::Small { thread_time() - used_before } else { began.elapsed() };
        let rows = version.tally.rows;
        tracing::debug!(rows, busy_ms = busy.as_secs_f64() * 1e3, "the step has been computed");
        Ok(StepOutcome::Computed(Box::new(Computed {
            version,
            revision,
            hot,
            logged_bytes,
            chunk,
            busy,
            next_size: if is_costly { Size::Large } else { Size::Small },
        })))
    }

    /// Returns a snapshot of an input's rows and change log as of the step's target, and its row
    /// count.
    fn input(&self, relation: RelationId) -> (StoreSnapshot, u64) {
        match self.step.upstreams.iter().find(|(view, _)| *view == relation) {
            Some((_, version)) => (version.store.clone(), version.row_count()),
            None => (self.step.snapshot.store.clone(), self.step.snapshot.rows_beneath(relation)),
        }
    }

    fn blocks(&self, relation: RelationId, after: Epoch) -> Option<LogBlocks<'_>> {
        let (_, recent) = self.inputs.iter().find(|(input, _)| *input == relation)?;
        let Some(blocks) = recent else {
            let logged = self.input(relation).0.read_log(relation, after, self.through);
            return Some(Box::new(logged.map(|entry| Ok(Arc::new(entry?.1)))));
        };
        Some(Box::new(blocks.iter().cloned().map(Ok)))
    }
}

fn rows_done(version: &Version) -> i64 {
    version.scans.iter().flat_map(|scans| scans.iter()).map(|(_, it)| it.tally.done).sum()
}

impl MaintainerState {
    fn gather(&mut self, step: JobStep, forecast: Option<&Forecast>, engine: &Engine) -> StepTask {
        let (job, workers) = (step.job, self.catalog().system.workers);
        let is_followed = self.scheduler.followers(job).next().is_some() || self.feeds.follow(job);
        let slot = self.slots.get_mut(&job).expect("every scheduled job has a slot");
        let after = step.frontier.unwrap_or(step.target);
        let logs = slot.inputs.iter().filter_map(|input| Some((*input, self.logs.get(*input)?)));
        let logs = logs.filter(|(_, log)| log.last() > after);
        // Only a job that reads nothing but tables may stop short of its target. A view's log
        // merges all the epochs of each of its steps.
        let bounds = logs.clone().filter(|_| step.upstreams.is_empty());
        let end_after = |bytes| {
            let ends = bounds.clone().filter_map(|(_, log)| log.epoch_beyond(after, bytes));
            ends.fold(step.target, Epoch::min)
        };
        let through = match step.size {
            // A short backlog is taken one span of the log at a time, because a span of small
            // commits fits a small step.
            Size::Small if end_after(SHORT_BACKLOG_BYTES) == step.target => end_after(0),
            _ => end_after(engine.scratch.memory().dirty_state_bytes() as u64),
        };
        // The only snapshot is the target's, so a step includes all changes to what joins look up.
        let looked_up = logs.clone().filter(|(input, _)| slot.routes.looks_up(*input));
        let through =
            looked_up.map(|(_, log)| log.last().min(step.target)).fold(through, Epoch::max);
        let recent = |log: &Log| Some(log.recent(after, through)?.cloned().collect());
        let foretold = forecast.map_or(&[][..], |forecast| &forecast.logged);
        let early = foretold.iter().map(|entry| (entry.table, entry.blocks.clone()));
        let inputs = logs.map(|(input, log)| (input, recent(log))).chain(early).collect();

        let scan =
            step.version.reading_scan().filter(|_| step.reads_chunk && through == step.target);
        let chunk_rows = scan.map(|(_, standing)| {
            let budget =
                if slot.kind == JobKind::IndexOnTable { INDEX_CHUNK_BUDGET } else { CHUNK_BUDGET };
            let rereads = slot.routes.iter().any(Route::rereads_state);
            let reread = if rereads { standing.tally.done } else { 0 };
            let scan = ScanRows { ahead: standing.tally.ahead, reread };
            slot.pacer.chunk_rows(budget, scan, Instant::now())
        });
        let control = Arc::new(match step.size {
            Size::Small => Control::with_budget(SMALL_BUDGET),
            Size::Large => Control::default(),
        });
        slot.control = Some(control.clone());
        let setting = PassSetting {
            job,
            routes: slot.routes.clone(),
            control,
            workers,
            now: forecast.map_or(step.snapshot.time, |forecast| forecast.time),
            log: is_followed.then(|| Arc::new(LogTarget::new(job, through))),
            tables: match slot.kind {
                JobKind::View if step.size == Size::Large || step.frontier.is_none() => {
                    cached_tables(&step.snapshot, foretold, &slot.routes, &engine.columns)
                }
                _ => Tables {
                    catalog: Some(step.snapshot.catalog.clone()),
                    ..Tables::uncached(step.snapshot.store.clone())
                },
            },
        };
        let state = step.version.store.for_step(slot.cache.runs.clone());
        StepTask { step, setting, state, kind: slot.kind, through, inputs, chunk_rows }
    }

    fn conclude(
        &mut self,
        (job, id): (RelationId, scheduler::StepId),
        through: Epoch,
        outcome: StepOutcome,
        hot: Option<HotState>,
    ) {
        let now = Instant::now();
        let slot = self.slots.get_mut(&job).filter(|_| self.scheduler.is_running(job, id));
        let Some(slot) = slot else {
            return self.scheduler.end_step(job, id, StepEnd::Abandoned, now);
        };
        slot.control = None;
        let end = match outcome {
            StepOutcome::Computed(computed) => {
                return self.publish((job, id), through, *computed, now);
            }
            StepOutcome::Stopped(Stop::Outgrown) => StepEnd::Outgrown,
            StepOutcome::Stopped(Stop::Abandoned) => StepEnd::Abandoned,
            StepOutcome::Overtaken => {
                slot.pacer.forget_cost();
                StepEnd::Abandoned
            }
            StepOutcome::Failed(error) if may_pass(&error) => {
                if slot.refusal.replace((now, error.clone().beyond_doubt())).is_none() {
                    let (job, name) = (job.0, self.catalog().logged_name(job));
                    tracing::warn!(job, name, "a step was given up, and is tried again: {error}");
                }
                StepEnd::Postponed
            }
            StepOutcome::Failed(error) => {
                self.scheduler.end_step(job, id, StepEnd::Abandoned, now);
                return self.fail(job, error);
            }
        };
        self.scheduler.end_step(job, id, end, now);
        if let Some(hot) = hot.filter(|hot| !hot.has_writes()) {
            self.hot_states.keep(job, hot, now);
        }
    }

    fn publish(
        &mut self,
        (job, id): (RelationId, scheduler::StepId),
        frontier: Epoch,
        Computed { mut version, revision, hot, logged_bytes, chunk, busy, next_size }: Computed,
        now: Instant,
    ) {
        if let Some(error) = &version.error {
            self.end_feeds_of_view(job, error);
        }
        let (old, _) = self.scheduler.version(job).expect("the step's job is scheduled");
        // The step's writes go on top of the old version as it is now, because a checkpoint may
        // have moved that version to a newer snapshot while the step ran.
        version.store = revision.apply_to(&old.store);
        let is_milestone = old.scans.is_none() || version.is_filled() != old.is_filled();
        let is_next_scan =
            old.reading_scan().map(|it| it.0) != version.reading_scan().map(|it| it.0);
        let layers = version.store.layers();
        if layers.len() > MAX_LAYERS || layers.iter().any(|layer| layer.as_run().is_none()) {
            self.scheduler.checkpoint_by(now);
        }
        match version.alarms.values().min() {
            Some(alarm) => self.alarms.insert(job, *alarm),
            None => self.alarms.remove(&job),
        };
        if logged_bytes > 0 {
            self.logs.append(job, frontier, logged_bytes, None);
        }
        let progress = StepProgress { version: Arc::new(version), frontier, busy, next_size };
        self.scheduler.end_step(job, id, StepEnd::Done(progress), now);

        hot.into_iter().for_each(|hot| self.hot_states.keep(job, hot, now));
        let slot = self.slots.get_mut(&job).expect("every scheduled job has a slot");
        (slot.refusal, slot.is_replaying) = (None, false);
        chunk.inspect(|cost| slot.pacer.note_chunk(*cost));
        if is_next_scan {
            slot.pacer.forget_cost();
        }
        for input in &slot.inputs {
            // Finding the slowest follower visits them all. It waits until there are as many blocks
            // to free, or a commit beneath n views would cost n² visits.
            let blocks = self.logs.get(*input).map_or(0, Log::recent_blocks);
            if blocks < self.scheduler.jobs_fed_by(*input).len() {
                continue;
            }
            let followers = self.scheduler.followers(*input);
            let slowest = followers.filter_map(|it| Some(self.scheduler.version(it)?.1)).min();
            self.logs.forget_recent(*input, slowest.unwrap_or(frontier));
        }
        if slot.job.state == JobState::Creating {
            slot.unreported_since.get_or_insert(now);
            let delay = match chunk {
                _ if is_milestone => Duration::ZERO,
                Some(_) if slot.pacer.is_limited() => Duration::ZERO,
                Some(chunk) => CHUNK_REPORT_DELAY.saturating_sub(chunk.time),
                None => REPORT_DELAY,
            };
            self.scheduler.checkpoint_by(now + delay);
            self.schedule_chunk(job);
        }
    }
}

/// Whether the error is transient, so that the step may succeed when it is tried again.
fn may_pass(error: &Error) -> bool {
    matches!(error.state, SqlState::IoError | SqlState::DiskFull | SqlState::AdminShutdown)
        || error.is_in_doubt
}

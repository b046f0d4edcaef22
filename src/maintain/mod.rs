//! Keeping views current: jobs follow the change logs, each at its own pace.
//!
//! ```text
//!  commit loop ─ news ─► registry ─► scheduler ─► steps ─► versions ─► readers, subscribers
//!                                        │                    │
//!                                        └─► checkpointer ◄───┘──► view store, trimmed logs
//! ```
//!
//! The `scheduler` decides what happens when, and the other parts do it. They share one lock, which
//! no step and no checkpoint holds while it works, and which the commit loop never takes.

mod checkpointer;
mod early;
mod feed;
mod hot_states;
mod logs;
mod pacer;
mod pass;
mod piece;
mod private;
mod reading;
mod registry;
mod runner;
mod scheduler;
mod state;
mod status;
mod step;
mod tables;
mod throttle;
mod trial;
mod untouched;
mod version;
mod waiting;
mod watch;
mod write_back;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;

pub use feed::{Feed, ReplacedView};
pub use private::PrivateSteps;
pub use reading::{Pin, Read};
pub use untouched::KeyedRead;
pub use version::Views;
pub use waiting::Wait;

use crate::epoch::Committer;
use crate::error::{Error, Interrupt, Result};
use crate::plan::RelationId;
use crate::storage::{RowCache, Store};
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::threads;
use crate::types::Timestamp;
use checkpointer::Checkpointer;
use pass::Engine;
use state::MaintainerState;

/// How long shutdown waits for a step that is stuck inside one expression.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

pub struct MaintainerOptions {
    /// A step of at most this many changes is first tried on one thread.
    pub inline_rows: usize,
}

/// An event that the maintainer reports to the coprocessor.
pub enum JobEvent {
    /// A checkpoint has recorded more of this job's backfill.
    Advanced(RelationId),
    /// These jobs no longer run, and neither do those that are built on them.
    Failed(Vec<Failure>),
}

pub struct Failure {
    pub job: RelationId,
    /// The `started_at` of the build that failed. If the job has been rebuilt since, the failure is
    /// ignored.
    pub build: Timestamp,
    pub error: Error,
}

/// The handle by which sessions and the coprocessor reach the jobs.
#[derive(Clone)]
pub struct Maintainer(Arc<MaintainerCore>);

struct MaintainerCore {
    committer: Committer,
    engine: Engine,
    checkpointer: Checkpointer,
    row_cache: RowCache,
    state: Mutex<MaintainerState>,
    /// This is signalled when a step or a checkpoint ends, and when a subscriber may have new
    /// changes.
    progressed: Condvar,
    checkpoint_due: Condvar,
    /// Wakes the runner that is looking for work.
    bell: Sender<()>,
    /// Whether any view may apply back-pressure. While none does, a committing session never takes
    /// the lock.
    has_brakes: AtomicBool,
    on_event: Box<dyn Fn(JobEvent) + Send + Sync>,
}

pub struct MaintainerThreads {
    maintainer: Maintainer,
    checkpointer: Option<JoinHandle<()>>,
}

/// Starts the checkpointer and the first runner. No job runs until the coprocessor's recovery has
/// published the catalog.
pub fn start(
    committer: Committer,
    view_store: Store,
    options: MaintainerOptions,
    on_event: impl Fn(JobEvent) + Send + Sync + 'static,
) -> Result<(Maintainer, MaintainerThreads)> {
    let state = MaintainerState::new(
        committer.snapshot(),
        view_store.snapshot(),
        committer.scratch().memory(),
    )?;
    let maintainer = Maintainer(Arc::new(MaintainerCore {
        engine: Engine::new(
            committer.scratch().clone(),
            committer.store().column_cache().clone(),
            options.inline_rows,
        ),
        checkpointer: Checkpointer::new(view_store),
        row_cache: RowCache::new(committer.scratch().memory().row_cache_bytes()),
        state: Mutex::new(state),
        progressed: Condvar::new(),
        checkpoint_due: Condvar::new(),
        bell: committer.bell().0,
        has_brakes: AtomicBool::new(false),
        on_event: Box::new(on_event),
        committer,
    }));
    let shared = maintainer.0.clone();
    let checkpointer = Some(threads::spawn("checkpointer", move || checkpointer::run(&shared))?);
    let threads = MaintainerThreads { maintainer: maintainer.clone(), checkpointer };
    runner::start(maintainer.0.clone())?;
    Ok((maintainer, threads))
}

impl Maintainer {
    /// Brings the running jobs in line with the catalog that has just been published, and abandons
    /// the steps that it makes obsolete.
    pub fn follow_catalog(&self) {
        drop(self.0.lock());
    }

    /// Sets the jobs whose backfills may read chunks. Other unfinished jobs only apply logged
    /// changes.
    pub fn admit(&self, jobs: Vec<RelationId>) {
        let mut state = self.0.lock();
        let changed = [std::mem::replace(&mut state.admitted, jobs.clone()), jobs].concat();
        changed.into_iter().for_each(|job| state.schedule_chunk(job));
        self.0.ring();
    }

    /// Copies both stores to a new data folder.
    pub fn back_up(&self, to: &Path, interrupt: &Interrupt) -> Result<()> {
        let MaintainerCore { committer, checkpointer, .. } = &*self.0;
        // A backup flushes the table store, which must not be written during an outage.
        committer.check_health()?;
        let stop_trimming = || checkpointer.hold(interrupt);
        committer.store().back_up(&checkpointer.store, to, interrupt, stop_trimming)
    }
}

impl MaintainerCore {
    /// Locks the state, and brings it up to the last durable epoch.
    fn lock(&self) -> MutexGuard<'_, MaintainerState> {
        let mut state = self.state.lock();
        self.catch_up(&mut state);
        state
    }

    fn catch_up(&self, state: &mut MaintainerState) {
        if state.scheduler.latest() == self.committer.epoch() {
            return;
        }
        let (news, snapshot) = self.committer.take_news();
        let has_command = news.iter().any(|news| news.before_command.is_some());
        threads::abort_on_panic(|| state.take_in(news, snapshot));
        if has_command {
            self.ring();
        }
        if has_command || !state.feeds.is_empty() {
            self.progressed.notify_all();
        }
        self.announce(state);
    }

    /// Tells the other threads about a change of the state: it reports failed jobs, updates
    /// `has_brakes`, and wakes the checkpointer if a checkpoint is due sooner.
    fn announce(&self, state: &mut MaintainerState) {
        if !state.failures.is_empty() {
            (self.on_event)(JobEvent::Failed(std::mem::take(&mut state.failures)));
        }
        self.has_brakes.store(state.has_brakes(), std::sync::atomic::Ordering::Relaxed);
        let due_at = state.scheduler.checkpoint_due_at();
        if due_at.is_some_and(|due| state.checkpointer_wakes_at.is_none_or(|wake| due < wake)) {
            state.checkpointer_wakes_at = due_at;
            self.checkpoint_due.notify_one();
        }
    }

    fn ring(&self) {
        self.bell.try_send(()).ok();
    }
}

impl Drop for MaintainerThreads {
    /// Abandons the steps, and writes a last checkpoint unless that would take long.
    fn drop(&mut self) {
        let shared = &self.maintainer.0;
        let mut state = shared.state.lock();
        state.is_closing = true;
        state.abandon_steps();
        shared.checkpointer.control.abandon();
        shared.ring();
        let deadline = Instant::now() + SHUTDOWN_GRACE;
        shared.progressed.wait_while_until(&mut state, |state| state.running_steps > 0, deadline);
        shared.checkpoint_due.notify_one();
        drop(state);
        self.checkpointer.take().map(JoinHandle::join);
        shared.checkpointer.store.close();
    }
}

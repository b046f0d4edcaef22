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
mod feed;
mod hot_states;
mod logs;
mod pacer;
mod pass;
mod reading;
mod registry;
mod runner;
mod scheduler;
mod state;
mod status;
mod step;
mod throttle;
mod trial;
mod untouched;
mod version;
mod waiting;
mod write_back;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;

pub use feed::Feed;
pub use reading::{Pin, Read};
pub use status::ViewStatus;
pub use untouched::KeyedRead;
pub use version::Views;
pub use waiting::Wait;

use crate::epoch::Committer;
use crate::error::{Error, Interrupt, Result};
use crate::plan::RelationId;
use crate::storage::Store;
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::threads;
use crate::types::Timestamp;
use checkpointer::Checkpointer;
use pass::Engine;
use state::State;

/// How long shutdown waits for a step that is stuck inside one expression.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

pub struct Options {
    /// A step of at most this many changes is first tried on one thread.
    pub inline_rows: usize,
}

/// What the coprocessor is told.
pub enum Event {
    /// A checkpoint has recorded more of this job's backfill.
    Advanced(RelationId),
    /// These jobs no longer run, and neither do those that are built on them.
    Failed(Vec<Failure>),
}

pub struct Failure {
    pub job: RelationId,
    /// The job's `started_at`. A job that has been rebuilt since has not failed.
    pub build: Timestamp,
    pub error: Error,
}

/// The handle by which sessions and the coprocessor reach the jobs.
#[derive(Clone)]
pub struct Maintainer(Arc<Shared>);

struct Shared {
    committer: Committer,
    engine: Engine,
    checkpointer: Checkpointer,
    state: Mutex<State>,
    /// Signalled when a step or a checkpoint ends, and when a subscriber may have news.
    progressed: Condvar,
    checkpoint_due: Condvar,
    /// Wakes the runner that is looking for work.
    bell: Sender<()>,
    /// Whether some view may slow its writers. Without one, a commit never takes the lock.
    has_brakes: AtomicBool,
    on_event: Box<dyn Fn(Event) + Send + Sync>,
}

pub struct Threads {
    maintainer: Maintainer,
    checkpointer: Option<JoinHandle<()>>,
}

/// No job runs until the coprocessor's recovery has published the catalog.
pub fn start(
    committer: Committer,
    view_store: Store,
    options: Options,
    on_event: impl Fn(Event) + Send + Sync + 'static,
) -> Result<(Maintainer, Threads)> {
    let state =
        State::new(committer.snapshot(), view_store.snapshot(), committer.scratch().memory())?;
    let maintainer = Maintainer(Arc::new(Shared {
        engine: Engine::new(committer.scratch().clone(), options.inline_rows),
        checkpointer: Checkpointer::new(view_store),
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
    let threads = Threads { maintainer: maintainer.clone(), checkpointer };
    runner::start(maintainer.0.clone())?;
    Ok((maintainer, threads))
}

impl Maintainer {
    /// Follows a catalog that has just been published. Steps that it outdates are abandoned.
    pub fn follow_catalog(&self) {
        drop(self.0.lock());
    }

    /// Names the jobs that may scan. The others that are creating only keep up with changes.
    pub fn admit(&self, jobs: Vec<RelationId>) {
        let mut state = self.0.lock();
        let changed = [std::mem::replace(&mut state.admitted, jobs.clone()), jobs].concat();
        changed.into_iter().for_each(|job| state.schedule_chunk(job));
        self.0.ring();
    }

    /// Copies both stores to a new data folder.
    pub fn back_up(&self, to: &Path, interrupt: &Interrupt) -> Result<()> {
        let Shared { committer, checkpointer, .. } = &*self.0;
        // It would flush a store that must not be written.
        committer.check_health()?;
        let stop_trimming = || checkpointer.hold(interrupt);
        committer.store().back_up(&checkpointer.store, to, interrupt, stop_trimming)
    }
}

impl Shared {
    /// Gives the state as of the last durable epoch.
    fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        self.catch_up(&mut state);
        state
    }

    fn catch_up(&self, state: &mut State) {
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

    /// Passes on what a change of the state means to the other threads.
    fn announce(&self, state: &mut State) {
        if !state.failures.is_empty() {
            (self.on_event)(Event::Failed(std::mem::take(&mut state.failures)));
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

impl Drop for Threads {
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

//! Starts the commit loop, and defines the handle through which other modules reach it.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use tokio::sync::oneshot;

use super::commit_loop::CommitLoop;
use super::meters::Meters;
use super::news::Bulletin;
use super::outage::Outage;
use super::request::{Answer, CommitReply, CommitRequest};
use super::syncer::Syncer;
use super::{
    CatalogCommand, Commit, CommitPart, Forecast, News, PreparedCommit, Snapshot, Trim, Verdict,
};
use crate::catalog::Catalog;
use crate::error::{Error, Interrupt, Result, WaitEvent};
use crate::format::Epoch;
use crate::plan::RelationId;
use crate::storage::{Scratch, Store};
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::threads;

/// A commit that takes this long is logged.
const SLOW_COMMIT: Duration = Duration::from_secs(3);

/// What the loop, the syncer and the handles share.
pub(super) struct CommitterCore {
    pub store: Store,
    pub bulletin: Bulletin,
    pub syncer: Syncer,
    pub outage: Outage,
    pub meters: Meters,
}

#[derive(Clone)]
pub struct Committer {
    requests: Sender<CommitRequest>,
    shared: Arc<CommitterCore>,
    queue: Arc<Queue>,
}

/// The queue of small commits, which are written in groups.
struct Queue {
    /// The commit loop, or None once it has stopped. Whoever holds this lock may write an epoch.
    commit_loop: Mutex<Option<CommitLoop>>,
    waiting: Mutex<Waiting>,
    /// Wakes the thread that commits for the waiting sessions.
    handed_over: Condvar,
}

#[derive(Default)]
struct Waiting {
    commits: Vec<(Arc<PreparedCommit>, CommitReply)>,
    leader: Leader,
}

/// Which thread writes and syncs the commits that are waiting.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Leader {
    #[default]
    Nobody,
    /// A committing session does, on its own thread.
    Session,
    /// The `group-commit` thread does, because more commits arrived during the last group.
    Thread,
    /// The server is stopping.
    Gone,
}

/// Keeps a table's changes logged for a subscriber.
pub struct Following {
    table: RelationId,
    requests: Sender<CommitRequest>,
}

pub struct CommitThreads {
    committer: Committer,
    handles: Vec<JoinHandle<()>>,
}

/// Starts the commit loop's threads. Its catalog is empty until [`Committer::reload`] is called.
pub fn start(store: Store) -> Result<(Committer, CommitThreads)> {
    let first = Arc::new(Snapshot::load(store.snapshot(), Arc::default())?);
    let shared = Arc::new(CommitterCore {
        store,
        bulletin: Bulletin::new(first.clone()),
        syncer: Syncer::default(),
        outage: Outage::default(),
        meters: Meters::new(first.epoch)?,
    });
    let (requests, inbox) = crossbeam_channel::unbounded();
    let commit_loop = Mutex::new(Some(CommitLoop::new(shared.clone(), first)));
    let queue =
        Arc::new(Queue { commit_loop, waiting: Mutex::default(), handed_over: Condvar::new() });
    let committer = Committer { requests, shared, queue };
    let [first, second] = [committer.clone(), committer.clone()];
    let handles = vec![
        threads::spawn("commit-loop", move || first.serve_requests(&inbox))?,
        threads::spawn("group-commit", move || second.serve_groups())?,
    ];
    Ok((committer.clone(), CommitThreads { committer, handles }))
}

impl Committer {
    /// The last snapshot that is durable.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.shared.bulletin.published.lock().clone()
    }

    pub fn epoch(&self) -> Epoch {
        self.shared.bulletin.published.lock().epoch
    }

    /// See [`Snapshot::generation`].
    pub fn generation(&self) -> u64 {
        self.shared.bulletin.published.lock().generation
    }

    /// Takes the news published since the last call. The snapshot is that of the latest durable
    /// epoch, and no news up to it is missing.
    pub fn take_news(&self) -> (Vec<News>, Arc<Snapshot>) {
        self.shared.bulletin.take()
    }

    /// The forecast of the epoch that is being written, if it has one. The bell rings for each.
    pub fn forecast(&self) -> Option<Arc<Forecast>> {
        self.shared.bulletin.forecast()
    }

    /// Returns both ends of the *bell*, the channel that wakes the thread which waits for news.
    pub fn bell(&self) -> (Sender<()>, Receiver<()>) {
        self.shared.bulletin.bell.clone()
    }

    /// Asks for one message on the bell as soon as there is unread news.
    pub fn ring_at_next_news(&self) {
        self.shared.bulletin.ring_at_next_news();
    }

    pub fn meters(&self) -> &Meters {
        &self.shared.meters
    }

    pub async fn outage_begun(&self) {
        self.shared.outage.begun().await;
    }

    /// Returns the cause of the outage, if there is one.
    pub fn check_health(&self) -> Result<()> {
        self.shared.outage.get().map_or(Ok(()), Err)
    }

    /// Returns the table store, which only the commit loop may write.
    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    pub fn scratch(&self) -> &Scratch {
        self.shared.store.scratch()
    }

    /// Blocks until the commit is durable and published, and returns its epoch. If an error has
    /// `is_in_doubt` set, the commit may have been stored all the same.
    pub fn commit(&self, commit: Commit, interrupt: &Interrupt) -> Result<Epoch> {
        self.meters().during_commit(|| self.land(commit, interrupt))
    }

    fn land(&self, commit: Commit, interrupt: &Interrupt) -> Result<Epoch> {
        let (started, mut prepared) = (Instant::now(), Arc::new(PreparedCommit::new(commit)));
        loop {
            self.prepare(&mut prepared, &|_| false, interrupt)?;
            let _waiting = interrupt.waiting(WaitEvent::WalSync);
            if let Verdict::Landed(epoch) = Answer::ask(|it| self.submit(prepared.clone(), it))? {
                self.meters().note_commit(&prepared.commit);
                let latency = started.elapsed();
                self.meters().latency.observe(latency.as_secs_f64());
                if latency >= SLOW_COMMIT {
                    let duration_ms = latency.as_millis() as u64;
                    tracing::info!(duration_ms, "a commit was slow to become durable");
                }
                return Ok(epoch);
            }
        }
    }

    /// Adds the parts that a commit lacks as of the latest snapshot. It skips the indexes for which
    /// `is_dropped` is true.
    pub fn prepare(
        &self,
        prepared: &mut Arc<PreparedCommit>,
        is_dropped: &dyn Fn(RelationId) -> bool,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let (prepared, store) = (Arc::make_mut(prepared), self.store());
        self.check_health()?;
        if prepared.commit.tables.iter().any(|writes| !writes.rows.is_empty()) {
            store.check_room()?;
        }
        prepared.complete((store, &self.snapshot()), is_dropped, interrupt)?;
        if !prepared.has_files() {
            return Ok(());
        }
        let _waiting = interrupt.waiting(WaitEvent::Compaction);
        store.make_way_for_files(|| self.check_health().and_then(|()| interrupt.check()))
    }

    /// Queues a commit. If it is small and no thread is leading a group, this thread writes and
    /// syncs the group itself. That saves two hand-offs between threads, which together cost more
    /// than a small epoch.
    fn submit(&self, commit: Arc<PreparedCommit>, reply: CommitReply) {
        if commit.has_files() {
            return self.send(CommitRequest::Commit(commit, reply));
        }
        let mut waiting = self.queue.waiting.lock();
        if waiting.leader != Leader::Gone {
            waiting.commits.push((commit, reply));
        }
        if waiting.leader == Leader::Nobody {
            waiting.leader = Leader::Session;
            threads::abort_on_panic(|| self.lead(&mut waiting));
            if waiting.leader == Leader::Thread {
                self.queue.handed_over.notify_one();
            }
        }
    }

    /// Writes and syncs the commits that are waiting. Those that arrive meanwhile are left to the
    /// `group-commit` thread.
    fn lead(&self, waiting: &mut MutexGuard<'_, Waiting>) {
        let commits = std::mem::take(&mut waiting.commits);
        MutexGuard::unlocked(waiting, || {
            let syncing = self.shared.syncer.syncing.lock();
            if let Some(commit_loop) = &mut *self.queue.commit_loop.lock() {
                commit_loop.commit_together(commits.into_iter());
            }
            self.shared.sync(syncing);
        });
        if waiting.leader != Leader::Gone {
            waiting.leader =
                if waiting.commits.is_empty() { Leader::Nobody } else { Leader::Thread };
        }
    }

    fn serve_groups(&self) {
        let mut waiting = self.queue.waiting.lock();
        loop {
            match waiting.leader {
                Leader::Thread => self.lead(&mut waiting),
                Leader::Nobody | Leader::Session => self.queue.handed_over.wait(&mut waiting),
                Leader::Gone => return waiting.commits.clear(),
            }
        }
    }

    fn serve_requests(&self, inbox: &Receiver<CommitRequest>) {
        for request in inbox {
            let mut place = self.queue.commit_loop.lock();
            let has_stopped = place.take_if(|commit_loop| !commit_loop.serve(request)).is_some();
            drop(place);
            self.shared.sync(self.shared.syncer.syncing.lock());
            if has_stopped {
                self.queue.waiting.lock().leader = Leader::Gone;
                self.queue.handed_over.notify_one();
                return;
            }
        }
    }

    pub async fn command(&self, command: CatalogCommand) -> Result<Verdict> {
        let (writes, (reply, outcome)) = (command.writes.clone(), oneshot::channel());
        self.send(CommitRequest::Command(command, CommitReply::Task(reply)));
        let verdict = outcome.await.map_err(|_| Error::shutting_down())??;
        if let Verdict::Landed(_) = verdict {
            writes.inspect(|prepared| self.meters().note_commit(&prepared.commit));
            self.meters().forget_dropped(&self.snapshot().catalog);
        }
        Ok(verdict)
    }

    /// Commits a chunk of an index's backfill, whose entries were computed from the table as of
    /// `read_at`.
    pub fn commit_chunk(
        &self,
        index: RelationId,
        entries: CommitPart,
        read_at: Epoch,
        check: impl Fn() -> Result<()>,
    ) -> Result<Verdict> {
        self.store().check_room()?;
        if entries.is_files() {
            self.store().make_way_for_files(|| self.check_health().and_then(|()| check()))?;
        }
        Answer::ask(|reply| self.send(CommitRequest::Chunk { index, entries, read_at, reply }))
    }

    /// Makes every later epoch log the table's changes, until the result is dropped.
    pub fn follow(&self, table: RelationId) -> Result<Following> {
        let following = Following { table, requests: self.requests.clone() };
        Answer::ask(|reply| self.send(CommitRequest::Follow(table, Some(reply)))).map(|_| following)
    }

    /// Asks for a *tick*: an empty epoch that makes these jobs step, so that they read the clock
    /// again.
    pub fn tick(&self, jobs: Vec<RelationId>) {
        self.send(CommitRequest::Tick(jobs));
    }

    pub fn trim(&self, trims: Vec<Trim>) -> Result<()> {
        Answer::ask(|reply| self.send(CommitRequest::Trim(trims, reply))).map(drop)
    }

    /// Makes the loop discard its state and read it again from the store. Returns the stored
    /// catalog, numbered `catalog_version`. During an outage the store is reopened first, and the
    /// next command ends the outage.
    pub async fn reload(&self, catalog_version: u64) -> Result<Arc<Catalog>> {
        let (reply, outcome) = oneshot::channel();
        self.send(CommitRequest::Reload(catalog_version, reply));
        outcome.await.map_err(|_| Error::shutting_down())?
    }

    /// If the loop has stopped, the request is dropped. Dropping its reply tells the caller that
    /// the server is shutting down.
    fn send(&self, request: CommitRequest) {
        self.requests.send(request).ok();
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        self.requests.send(CommitRequest::Follow(self.table, None)).ok();
    }
}

impl Drop for CommitThreads {
    /// Finishes the epochs under way, and refuses later commits. This must also run after a failed
    /// start, because RocksDB aborts if the process exits while another thread is using it.
    fn drop(&mut self) {
        self.committer.send(CommitRequest::Stop);
        self.handles.drain(..).for_each(|handle| drop(handle.join()));
        self.committer.shared.store.close();
    }
}

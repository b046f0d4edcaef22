//! Starting the commit loop, and the handle by which others reach it.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use tokio::sync::oneshot;

use super::commit_loop::CommitLoop;
use super::meters::Meters;
use super::news::Bulletin;
use super::outage::Outage;
use super::request::{Answer, Reply, Request};
use super::syncer::Syncer;
use super::{Command, Commit, News, Part, Prepared, Snapshot, Trim, Verdict};
use crate::catalog::Catalog;
use crate::error::{Error, Interrupt, Result};
use crate::format::Epoch;
use crate::plan::RelationId;
use crate::storage::{Scratch, Store};
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::threads;

/// What the loop, the syncer and the handles share.
pub(super) struct Shared {
    pub store: Store,
    pub bulletin: Bulletin,
    pub syncer: Syncer,
    pub outage: Outage,
    pub meters: Meters,
}

#[derive(Clone)]
pub struct Committer {
    requests: Sender<Request>,
    shared: Arc<Shared>,
    queue: Arc<Queue>,
}

/// The way into the commit loop for small commits.
struct Queue {
    /// None after a stop.
    commit_loop: Mutex<Option<CommitLoop>>,
    waiting: Mutex<Waiting>,
    /// Wakes the thread that commits for the waiting sessions.
    handed_over: Condvar,
}

#[derive(Default)]
struct Waiting {
    commits: Vec<(Arc<Prepared>, Reply)>,
    leader: Leader,
}

/// Who writes and syncs the commits that are waiting.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Leader {
    #[default]
    Nobody,
    Session,
    Thread,
    /// The server is stopping.
    Gone,
}

/// Keeps a table's changes logged for a subscriber.
pub struct Following {
    table: RelationId,
    requests: Sender<Request>,
}

pub struct Threads {
    committer: Committer,
    handles: Vec<JoinHandle<()>>,
}

/// The loop knows no relation until [`Committer::reload`].
pub fn start(store: Store) -> Result<(Committer, Threads)> {
    let first = Arc::new(Snapshot::load(store.snapshot(), Arc::default())?);
    let shared = Arc::new(Shared {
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
    Ok((committer.clone(), Threads { committer, handles }))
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

    /// The news since the last call, and the snapshot up to which it is complete.
    pub fn take_news(&self) -> (Vec<News>, Arc<Snapshot>) {
        self.shared.bulletin.take()
    }

    /// Both ends of the bell that [`Self::ring_at_next_news`] is about.
    pub fn bell(&self) -> (Sender<()>, Receiver<()>) {
        self.shared.bulletin.bell.clone()
    }

    pub fn ring_at_next_news(&self) {
        self.shared.bulletin.ring_at_next_news();
    }

    pub fn meters(&self) -> &Meters {
        &self.shared.meters
    }

    pub async fn outage_begun(&self) {
        self.shared.outage.begun().await;
    }

    /// Fails during an outage.
    pub fn check_health(&self) -> Result<()> {
        self.shared.outage.get().map_or(Ok(()), Err)
    }

    /// Only the commit loop may write it.
    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    pub fn scratch(&self) -> &Scratch {
        self.shared.store.scratch()
    }

    /// Blocks until the commit is durable and published, and gives its epoch. An error may be in doubt.
    pub fn commit(&self, commit: Commit, interrupt: &Interrupt) -> Result<Epoch> {
        let (started, mut prepared) = (Instant::now(), Arc::new(Prepared::new(commit)));
        loop {
            self.prepare(&mut prepared, &|_| false, interrupt)?;
            if let Verdict::Landed(epoch) = Answer::ask(|it| self.submit(prepared.clone(), it))? {
                self.meters().note_commit(&prepared.commit);
                self.meters().latency.observe(started.elapsed().as_secs_f64());
                return Ok(epoch);
            }
        }
    }

    /// Adds the parts that a commit lacks as of the latest snapshot, but for dropped indexes.
    pub fn prepare(
        &self,
        prepared: &mut Arc<Prepared>,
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
        store.make_way_for_files(|| self.check_health().and_then(|()| interrupt.check()))
    }

    /// A small commit that finds no leader leads one round itself. That spares it two hand-offs
    /// between threads, which together cost more than its epoch does.
    fn submit(&self, commit: Arc<Prepared>, reply: Reply) {
        if commit.has_files() {
            return self.send(Request::Commit(commit, reply));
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

    /// Writes and syncs the commits that are waiting, and leaves later ones to the thread.
    fn lead(&self, waiting: &mut MutexGuard<'_, Waiting>) {
        let commits = std::mem::take(&mut waiting.commits);
        MutexGuard::unlocked(waiting, || {
            let turn = self.shared.syncer.turn.lock();
            if let Some(commit_loop) = &mut *self.queue.commit_loop.lock() {
                commit_loop.commit_together(commits.into_iter());
            }
            self.shared.sync(turn);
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

    fn serve_requests(&self, inbox: &Receiver<Request>) {
        for request in inbox {
            let mut place = self.queue.commit_loop.lock();
            let has_stopped = place.take_if(|commit_loop| !commit_loop.serve(request)).is_some();
            drop(place);
            self.shared.sync(self.shared.syncer.turn.lock());
            if has_stopped {
                self.queue.waiting.lock().leader = Leader::Gone;
                self.queue.handed_over.notify_one();
                return;
            }
        }
    }

    pub async fn command(&self, command: Command) -> Result<Verdict> {
        let (writes, (reply, outcome)) = (command.writes.clone(), oneshot::channel());
        self.send(Request::Command(command, Reply::Task(reply)));
        let verdict = outcome.await.map_err(|_| Error::shutting_down())??;
        if let Verdict::Landed(_) = verdict {
            writes.inspect(|prepared| self.meters().note_commit(&prepared.commit));
            self.meters().forget_dropped(&self.snapshot().catalog);
        }
        Ok(verdict)
    }

    /// Commits entries of an index that is being created, which were read at an epoch.
    pub fn commit_chunk(
        &self,
        index: RelationId,
        entries: Part,
        read_at: Epoch,
        check: impl Fn() -> Result<()>,
    ) -> Result<Verdict> {
        self.store().check_room()?;
        if entries.is_files() {
            self.store().make_way_for_files(|| self.check_health().and_then(|()| check()))?;
        }
        Answer::ask(|reply| self.send(Request::Chunk { index, entries, read_at, reply }))
    }

    /// Every epoch after this call logs the table's changes, until the result is dropped.
    pub fn follow(&self, table: RelationId) -> Result<Following> {
        let following = Following { table, requests: self.requests.clone() };
        Answer::ask(|reply| self.send(Request::Follow(table, Some(reply)))).map(|_| following)
    }

    /// Asks for an empty epoch, which counts as a change for these jobs.
    pub fn tick(&self, jobs: Vec<RelationId>) {
        self.send(Request::Tick(jobs));
    }

    pub fn trim(&self, trims: Vec<Trim>) -> Result<()> {
        Answer::ask(|reply| self.send(Request::Trim(trims, reply))).map(drop)
    }

    /// Makes the loop drop all that it has in memory and read the store. Gives the stored catalog,
    /// as this version. During an outage the store is opened again first, and the next command ends
    /// the outage.
    pub async fn reload(&self, catalog_version: u64) -> Result<Arc<Catalog>> {
        let (reply, outcome) = oneshot::channel();
        self.send(Request::Reload(catalog_version, reply));
        outcome.await.map_err(|_| Error::shutting_down())?
    }

    /// If the loop has ended, the request is dropped, and with it the way to reply.
    fn send(&self, request: Request) {
        self.requests.send(request).ok();
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        self.requests.send(Request::Follow(self.table, None)).ok();
    }
}

impl Drop for Threads {
    /// Finishes the epochs under way, and refuses later commits. Also after a failed start, since
    /// RocksDB aborts if the process exits while another thread is using it.
    fn drop(&mut self) {
        self.committer.send(Request::Stop);
        self.handles.drain(..).for_each(|handle| drop(handle.join()));
        self.committer.shared.store.close();
    }
}

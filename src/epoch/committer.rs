//! Starting the commit loop, and the handle by which others reach it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::commit_loop::CommitLoop;
use super::meters::Meters;
use super::news::Bulletin;
use super::outage::Outage;
use super::request::{Reply, Request};
use super::syncer::{self, Syncer};
use super::{Command, Commit, News, Part, Prepared, Snapshot, Trim, Verdict};
use crate::catalog::Catalog;
use crate::error::{Error, Interrupt, Result};
use crate::plan::RelationId;
use crate::storage::{Epoch, Scratch, Store};
use crate::threads;

/// How many written epochs may wait for their sync.
const MAX_UNSYNCED_EPOCHS: usize = 64;

/// What the loop, the syncer and the handles share.
pub(super) struct Shared {
    pub store: Store,
    pub bulletin: Bulletin,
    pub unsynced_epochs: AtomicUsize,
    pub outage: Outage,
    pub meters: Meters,
}

#[derive(Clone)]
pub struct Committer {
    requests: Sender<Request>,
    shared: Arc<Shared>,
    halves: Arc<Halves>,
}

/// Each has a thread, but a lone commit borrows them.
struct Halves {
    /// None after a stop.
    commit_loop: Mutex<Option<CommitLoop>>,
    syncer: Mutex<Syncer>,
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
        unsynced_epochs: AtomicUsize::new(0),
        outage: Outage::default(),
        meters: Meters::new(first.epoch)?,
    });
    let (requests, inbox) = crossbeam_channel::unbounded();
    let (to_syncer, written) = crossbeam_channel::bounded(MAX_UNSYNCED_EPOCHS);
    let commit_loop = Mutex::new(Some(CommitLoop::new(shared.clone(), first, to_syncer)));
    let syncer = Mutex::new(Syncer { shared: shared.clone() });
    let halves = Arc::new(Halves { commit_loop, syncer });
    let (first_half, second_half) = (halves.clone(), halves.clone());
    let handles = vec![
        threads::spawn("commit-loop", move || first_half.run_commit_loop(&inbox))?,
        threads::spawn("syncer", move || syncer::run(&second_half.syncer, &written))?,
    ];
    let committer = Committer { requests, shared, halves };
    Ok((committer.clone(), Threads { committer, handles }))
}

impl Halves {
    fn run_commit_loop(&self, inbox: &Receiver<Request>) {
        for first in inbox {
            let requests = [first].into_iter().chain(inbox.try_iter());
            if self.commit_loop.lock().take_if(|it| !it.serve(requests)).is_some() {
                return;
            }
        }
    }
}

impl Committer {
    /// The last snapshot that is durable.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.shared.bulletin.published.load_full()
    }

    pub fn epoch(&self) -> Epoch {
        self.shared.bulletin.published.load().epoch
    }

    /// See [`Snapshot::generation`].
    pub fn generation(&self) -> u64 {
        self.shared.bulletin.published.load().generation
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
            if let Verdict::Landed(snapshot) = self.ask(|it| self.submit(prepared.clone(), it))? {
                self.meters().note_commit(&prepared.commit);
                self.meters().latency.observe(started.elapsed().as_secs_f64());
                return Ok(snapshot.epoch);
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

    /// When nothing else is under way, the caller writes and syncs the epoch itself. That spares it
    /// three hand-offs between threads, which together cost more than the epoch does.
    fn submit(&self, commit: Arc<Prepared>, reply: Reply) {
        let is_idle =
            || self.shared.unsynced_epochs.load(Ordering::SeqCst) == 0 && self.requests.is_empty();
        let Some(mut place) = self.halves.commit_loop.try_lock().filter(|_| is_idle()) else {
            return self.send(Request::Commit(commit, reply));
        };
        threads::abort_on_panic(move || {
            let written = place.as_mut().and_then(|it| it.commit_alone(commit, reply));
            // Locked before the next epoch can be written, so that this one is published first.
            let syncer = self.halves.syncer.lock();
            drop(place);
            written.into_iter().for_each(|written| syncer.finish(vec![written]));
        });
    }

    pub async fn command(&self, command: Command) -> Result<Verdict> {
        let (writes, (reply, outcome)) = (command.writes.clone(), oneshot::channel());
        self.send(Request::Command(command, Reply::Task(reply)));
        let verdict = outcome.await.map_err(|_| Error::shutting_down())??;
        if let Verdict::Landed(snapshot) = &verdict {
            writes.inspect(|prepared| self.meters().note_commit(&prepared.commit));
            self.meters().forget_dropped(&snapshot.catalog);
        }
        Ok(verdict)
    }

    /// Commits entries of an index that is being created, which were read at an epoch.
    pub fn commit_chunk(
        &self,
        index: RelationId,
        entries: Part,
        read_at: Epoch,
    ) -> Result<Verdict> {
        self.store().check_room()?;
        if entries.is_files() {
            self.store().make_way_for_files(|| self.check_health())?;
        }
        self.ask(|reply| self.send(Request::Chunk { index, entries, read_at, reply }))
    }

    /// Every epoch after this call logs the table's changes, until the result is dropped.
    pub fn follow(&self, table: RelationId) -> Result<Following> {
        let following = Following { table, requests: self.requests.clone() };
        self.ask(|reply| self.send(Request::Follow(table, Some(reply)))).map(|_| following)
    }

    /// Asks for an empty epoch, which counts as a change for these jobs.
    pub fn tick(&self, jobs: Vec<RelationId>) {
        self.send(Request::Tick(jobs));
    }

    pub fn trim(&self, trims: Vec<Trim>) -> Result<()> {
        self.ask(|reply| self.send(Request::Trim(trims, reply))).map(drop)
    }

    /// Makes the loop drop all that it has in memory and read the store. Gives the stored catalog,
    /// as this version. During an outage the store is opened again first, and the next command ends
    /// the outage.
    pub async fn reload(&self, catalog_version: u64) -> Result<Arc<Catalog>> {
        let (reply, outcome) = oneshot::channel();
        self.send(Request::Reload(catalog_version, reply));
        outcome.await.map_err(|_| Error::shutting_down())?
    }

    fn ask(&self, request: impl FnOnce(Reply)) -> Result<Verdict> {
        let (reply, outcome) = std::sync::mpsc::sync_channel(1);
        request(Reply::Thread(reply));
        outcome.recv().map_err(|_| Error::shutting_down())?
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
        // A session may still be syncing its own epoch.
        drop(self.committer.halves.syncer.lock());
        self.committer.shared.store.close();
    }
}

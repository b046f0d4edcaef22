//! Starting the commit loop, and the handle by which others reach it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Instant;

use arc_swap::ArcSwap;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::commit_loop::CommitLoop;
use super::meters::Meters;
use super::outage::Outage;
use super::request::{Reply, Request};
use super::syncer::{self, Syncer};
use super::{Command, Commit, Event, Feed, Snapshot};
use crate::catalog::{Catalog, Relation};
use crate::config::THREAD_STACK_BYTES;
use crate::error::{Error, Interrupt, Result};
use crate::plan::RelationId;
use crate::storage::{Scratch, Store};

/// How many written epochs may wait for their sync.
const MAX_UNSYNCED_EPOCHS: usize = 64;

pub struct Options {
    /// An epoch of at most this many rows runs on the commit loop's own thread.
    pub inline_rows: usize,
}

/// What the loop, the syncer and the handles share.
pub(super) struct Shared {
    pub store: Store,
    pub published: ArcSwap<Snapshot>,
    pub writer_is_waiting: Arc<AtomicBool>,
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
    /// Taken out while it runs, so that it is gone after a stop or a panic.
    commit_loop: Mutex<Option<Box<CommitLoop>>>,
    syncer: Mutex<Syncer>,
}

pub struct Threads {
    committer: Committer,
    handles: Vec<JoinHandle<()>>,
}

/// The loop knows no relation until [`Committer::reload`].
pub fn start(
    store: Store,
    options: Options,
    on_event: impl Fn(Event) + Send + 'static,
) -> Result<(Committer, Threads)> {
    let first = Arc::new(Snapshot::load((0, 0), &Catalog::default(), store.snapshot())?);
    let shared = Arc::new(Shared {
        store,
        published: ArcSwap::new(first.clone()),
        writer_is_waiting: Arc::default(),
        unsynced_epochs: AtomicUsize::new(0),
        outage: Outage::default(),
        meters: Meters::new()?,
    });
    let (requests, inbox) = crossbeam_channel::unbounded();
    let (to_syncer, written) = crossbeam_channel::bounded(MAX_UNSYNCED_EPOCHS);
    let commit_loop = CommitLoop::new(shared.clone(), options, first, to_syncer);
    let syncer = Syncer { shared: shared.clone(), on_event: Box::new(on_event) };
    let commit_loop = Mutex::new(Some(Box::new(commit_loop)));
    let halves = Arc::new(Halves { commit_loop, syncer: Mutex::new(syncer) });
    let (first_half, second_half) = (halves.clone(), halves.clone());
    let handles = vec![
        spawn("commit-loop", move || first_half.run_commit_loop(&inbox))?,
        spawn("syncer", move || syncer::run(&second_half.syncer, &written))?,
    ];
    let committer = Committer { requests, shared, halves };
    Ok((committer.clone(), Threads { committer, handles }))
}

fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    let builder = std::thread::Builder::new().name(name.into()).stack_size(THREAD_STACK_BYTES);
    builder.spawn(body).map_err(|error| Error::internal(format!("cannot start a thread: {error}")))
}

impl Halves {
    fn run_commit_loop(&self, inbox: &Receiver<Request>) {
        let mut deadline: Option<Instant> = None;
        loop {
            let first = match deadline {
                Some(deadline) => inbox.recv_deadline(deadline),
                None => inbox.recv().map_err(RecvTimeoutError::from),
            };
            let mut place = self.commit_loop.lock();
            let Some(mut commit_loop) = place.take() else { return };
            if matches!(first, Err(RecvTimeoutError::Disconnected))
                || !commit_loop.serve(first.into_iter().chain(inbox.try_iter()))
            {
                return;
            }
            deadline = place.insert(commit_loop).next_deadline();
        }
    }
}

impl Committer {
    /// The last snapshot that is durable.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.shared.published.load_full()
    }

    pub fn meters(&self) -> &Meters {
        &self.shared.meters
    }

    /// See [`Snapshot::generation`].
    pub fn generation(&self) -> u64 {
        self.shared.published.load().generation
    }

    pub async fn outage_begun(&self) {
        self.shared.outage.begun().await;
    }

    pub fn check_health(&self) -> Result<()> {
        self.shared.outage.get().map_or(Ok(()), Err)
    }

    pub fn back_up(&self, to: &Path, interrupt: &Interrupt) -> Result<()> {
        // It would flush a store that must not be written.
        self.check_health()?;
        self.shared.store.back_up(to, interrupt)
    }

    pub fn scratch(&self) -> &Scratch {
        self.shared.store.scratch()
    }

    /// Blocks until the commit is durable and published. An error may be in doubt.
    pub fn commit(&self, commit: Commit) -> Result<()> {
        let started = Instant::now();
        self.meters().note_commit(&commit);
        let (reply, outcome) = std::sync::mpsc::sync_channel(1);
        self.submit(commit, Reply::Session(reply));
        outcome.recv().map_err(|_| Error::shutting_down())??;
        self.meters().latency.observe(started.elapsed().as_secs_f64());
        Ok(())
    }

    /// When nothing else is under way, the caller computes and syncs the epoch itself. That spares
    /// it three hand-offs between threads, which together cost more than the epoch does.
    fn submit(&self, commit: Commit, reply: Reply) {
        let is_idle = |commit_loop: &mut Box<CommitLoop>| {
            self.shared.unsynced_epochs.load(Ordering::SeqCst) == 0
                && self.requests.is_empty()
                && commit_loop.next_deadline().is_none()
        };
        let place = self.halves.commit_loop.try_lock();
        let idle = place.and_then(|mut place| Some((place.take_if(is_idle)?, place)));
        let Some((mut commit_loop, mut place)) = idle else {
            return self.send(Request::Commit(commit, reply));
        };
        let written = commit_loop.commit_alone(commit, reply);
        let has_deadline = commit_loop.next_deadline().is_some();
        // Locked before the next epoch can be written, so that this one is published first.
        let syncer = self.halves.syncer.lock();
        *place = Some(commit_loop);
        drop(place);
        if has_deadline {
            self.send(Request::Wake);
        }
        written.into_iter().for_each(|written| syncer.finish(vec![written]));
    }

    /// Gives the command's own snapshot, once that is durable and published.
    pub async fn command(&self, command: Command) -> Result<Arc<Snapshot>> {
        self.meters().note_command(&command);
        let (reply, outcome) = oneshot::channel();
        self.send(Request::Command(command, Reply::Meta(reply)));
        outcome.await.map_err(|_| Error::shutting_down())?
    }

    /// The feed's first delta is the whole relation. Dropping the feed ends the subscription.
    pub fn subscribe(&self, relation: Arc<Relation>) -> Arc<Feed> {
        let feed = Arc::default();
        self.send(Request::Subscribe(relation, Arc::downgrade(&feed)));
        feed
    }

    /// Names the jobs that may scan.
    pub fn admit(&self, jobs: Vec<RelationId>) {
        self.send(Request::Admit(jobs));
    }

    /// Makes the loop drop all that it has in memory and read the store. Gives the stored catalog,
    /// as this version. No job scans until it is admitted again. During an outage the store is
    /// opened again first, and the next command ends the outage.
    pub async fn reload(&self, catalog_version: u64) -> Result<Arc<Catalog>> {
        let (reply, outcome) = oneshot::channel();
        self.send(Request::Reload(catalog_version, reply));
        outcome.await.map_err(|_| Error::shutting_down())?
    }

    /// If the loop has ended, the request is dropped, and with it the way to reply.
    fn send(&self, request: Request) {
        let is_awaited = !matches!(request, Request::Admit(_));
        self.requests.send(request).ok();
        // Only now, or the loop might lower the flag and yet find no request.
        if is_awaited {
            self.shared.writer_is_waiting.store(true, Ordering::SeqCst);
        }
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

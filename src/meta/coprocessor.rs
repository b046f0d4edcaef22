//! The coprocessor's state, its loop, and the one way in which it changes the catalog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::jobs::JobWaiter;
use super::request::{MetaReply, MetaRequest};
use super::resume::Attempts;
use super::tracker::Tracker;
use super::{MetaClient, Notification, WorkerCount, events};
use crate::catalog::{Catalog, CatalogChange, SystemState};
use crate::epoch::{CatalogCommand, Committer, PreparedCommit, Verdict};
use crate::error::{Result, sql_error};
use crate::maintain::{JobEvent, Maintainer};
use crate::plan::RelationId;

/// Ids are reserved durably this many at a time, so that most statements get one without writing an
/// epoch.
const ID_BLOCK: u32 = 64;
const STALL_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// The coprocessor's queue. It is created before the maintainer, whose events arrive here in order
/// with the sessions' requests.
pub struct Mailbox(UnboundedSender<MetaRequest>, UnboundedReceiver<MetaRequest>);

impl Mailbox {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self(sender, receiver)
    }

    pub fn event_sink(&self) -> impl Fn(JobEvent) + Send + Sync + use<> {
        let sender = self.0.clone();
        move |event| drop(sender.send(MetaRequest::Event(event)))
    }
}

pub(super) struct Coprocessor {
    pub committer: Committer,
    pub maintainer: Maintainer,
    pub catalog: Arc<Catalog>,
    pub tracker: Tracker,
    /// The jobs whose backfills may read chunks. There are at most `max_creating_jobs`.
    pub admitted: Vec<RelationId>,
    pub waiters: Vec<JobWaiter>,
    subscribers: Vec<Sender<Notification>>,
    next_id: u32,
}

/// The changes that make one new version of the catalog, and the rows to write in the same epoch.
#[derive(Default)]
pub(super) struct CatalogUpdate {
    pub changes: Vec<CatalogChange>,
    pub writes: Option<Arc<PreparedCommit>>,
    /// Whether subscribers are sent the whole catalog rather than the changes.
    pub is_recovery: bool,
}

impl From<Vec<CatalogChange>> for CatalogUpdate {
    fn from(changes: Vec<CatalogChange>) -> Self {
        Self { changes, ..Self::default() }
    }
}

/// Recovers, and then runs the coprocessor as a task.
pub async fn start(
    mut mailbox: Mailbox,
    committer: Committer,
    maintainer: Maintainer,
    workers: WorkerCount,
) -> Result<MetaClient> {
    let mut coprocessor = Coprocessor {
        committer: committer.clone(),
        maintainer: maintainer.clone(),
        catalog: Arc::default(),
        tracker: Tracker::default(),
        admitted: Vec::new(),
        waiters: Vec::new(),
        subscribers: Vec::new(),
        next_id: 0,
    };
    coprocessor.recover(workers).await?;
    coprocessor.next_id = coprocessor.catalog.system.id_limit;
    coprocessor.settle().await?;
    // The recovery has reported the jobs that must be rebuilt. Those events are handled now, so
    // that the first session sees the rebuilds.
    while let Ok(event) = mailbox.1.try_recv() {
        coprocessor.handle(event).await;
    }
    let task = tokio::spawn(coprocessor.run(mailbox.1));
    tokio::spawn(async {
        // A panic in the coprocessor ends the process. Otherwise no DDL would ever return, in a
        // server that still reported itself healthy.
        if task.await.is_err_and(|error| error.is_panic()) {
            std::process::abort();
        }
    });
    Ok(MetaClient { requests: mailbox.0, committer, maintainer })
}

impl Coprocessor {
    async fn run(mut self, mut requests: UnboundedReceiver<MetaRequest>) {
        let mut stall_check = tokio::time::interval(STALL_CHECK_INTERVAL);
        let mut attempts = Attempts::new();
        loop {
            tokio::select! {
                request = requests.recv() => match request {
                    Some(request) => self.handle(request).await,
                    None => return,
                },
                () = attempts.due(&self.committer) => self.resume(&mut attempts).await,
                _ = stall_check.tick(), if !self.admitted.is_empty() => self.log_stalls(),
            }
        }
    }

    async fn handle(&mut self, request: MetaRequest) {
        match request {
            MetaRequest::Event(event) => {
                let result = self.note(event).await;
                self.conclude(result, None).await;
            }
            MetaRequest::Subscribe(reply) => {
                let (subscriber, notifications) = crossbeam_channel::unbounded();
                subscriber.send(Notification::Snapshot(self.catalog.clone())).ok();
                self.subscribers.push(subscriber);
                reply.send(Ok(notifications)).ok();
            }
            MetaRequest::NewId(reply) => drop(reply.send(self.new_id().await)),
            MetaRequest::ReserveTransactionIds(limit, reply) => {
                let transaction_id_limit = limit.max(self.catalog.system.transaction_id_limit);
                let system = SystemState { transaction_id_limit, ..self.catalog.system };
                drop(reply.send(self.apply(vec![system.into()]).await));
            }
            MetaRequest::Jobs(reply) => drop(reply.send(Ok(self.job_statuses()))),
            MetaRequest::Actors(reply) => drop(reply.send(Ok(self.actor_statuses()))),
            MetaRequest::AwaitJob(job, reply) => self.add_waiter(JobWaiter::Creator(job, reply)),
            MetaRequest::Wait(database, job, reply) => {
                self.add_waiter(self.bystander(database, job, reply));
            }
            MetaRequest::CreateJob(draft, staged, reply) => {
                let result = self.create_staged_job(*draft, &staged).await;
                self.conclude(result, Some(reply)).await;
            }
            MetaRequest::Replan(job, graph, planned_in, reply) => {
                let result = self.replan(job, graph, &planned_in).await;
                self.conclude(result, Some(reply)).await;
            }
            MetaRequest::Prepare(relations, jobs, reply) => {
                let result = self.prepare(relations, jobs).await;
                self.conclude(result, Some(reply)).await;
            }
            MetaRequest::Publish(staged, writes, prepared, reply) => {
                let result = self.publish(&staged, writes, &prepared).await;
                self.conclude(result, Some(reply)).await;
            }
            MetaRequest::Discard(prepared, reply) => {
                let result = self.discard(prepared).await;
                self.conclude(result, Some(reply)).await;
            }
            MetaRequest::CancelJobs(ids, reply) => {
                let result = self.cancel_jobs(ids).await;
                self.conclude(result, Some(reply)).await;
            }
            MetaRequest::AlterJob(id, change, reply) => {
                let result = self.alter_job(id, change).await;
                self.conclude(result, Some(reply)).await;
            }
            MetaRequest::AlterSystem(change, reply) => {
                let result = self.alter_system(change).await;
                self.conclude(result, Some(reply)).await;
            }
            MetaRequest::Recover(reply) => {
                let result = self.recover(WorkerCount::Unchanged).await;
                self.conclude(result, Some(reply)).await;
            }
        }
    }

    /// Starts, finishes and admits the jobs that a request has affected, and only then replies to
    /// it.
    pub async fn conclude<T>(&mut self, result: Result<T>, reply: Option<MetaReply<T>>) {
        if let Err(error) = self.settle().await {
            tracing::error!("cannot advance the jobs: {error}");
        }
        match (reply, result) {
            (Some(reply), result) => drop(reply.send(result)),
            (None, Err(error)) => tracing::error!("cannot record a job's failure: {error}"),
            (None, Ok(_)) => {}
        }
    }

    /// Checks the update's integrity, and returns when it is durable, announced and published.
    pub async fn apply(&mut self, update: impl Into<CatalogUpdate>) -> Result<()> {
        self.try_apply(update.into()).await.map(drop)
    }

    /// Does what [`Self::apply`] does, but may return [`Verdict::Outdated`] if the update has rows
    /// that were prepared for an older snapshot.
    pub async fn try_apply(
        &mut self,
        CatalogUpdate { changes, writes, is_recovery }: CatalogUpdate,
    ) -> Result<Verdict> {
        let mut next = self.catalog.with(&changes);
        next.check_integrity(&self.catalog, &changes)?;
        next.version += 1;
        let catalog = Arc::new(next);

        let notification = if is_recovery {
            Notification::Snapshot(catalog.clone())
        } else {
            Notification::Changes { version: catalog.version, changes: changes.clone() }
        };
        let subscribers = self.subscribers.clone();
        let announce = Box::new(move || {
            subscribers.iter().for_each(|subscriber| drop(subscriber.send(notification.clone())));
        });
        let command =
            CatalogCommand { catalog: catalog.clone(), changes: changes.clone(), writes, announce };
        let verdict = self.committer.command(command).await?;
        if let Verdict::Landed(_) = verdict {
            events::log_changes(&self.catalog, &catalog, &changes);
            self.catalog = catalog;
            self.maintainer.follow_catalog();
        }
        Ok(verdict)
    }

    pub async fn new_id(&mut self) -> Result<u32> {
        if self.next_id == self.catalog.system.id_limit {
            let id_limit = self.next_id.checked_add(ID_BLOCK);
            let id_limit =
                id_limit.ok_or_else(|| sql_error!(ProgramLimitExceeded, "out of ids"))?;
            self.apply(vec![SystemState { id_limit, ..self.catalog.system }.into()]).await?;
        }
        self.next_id += 1;
        Ok(self.next_id - 1)
    }

    fn log_stalls(&mut self) {
        for (job, actors) in self.tracker.stalled(&self.admitted, Instant::now()) {
            let name = self.catalog.logged_name(job);
            let _span = tracing::warn_span!("backfill", job = job.0, name).entered();
            for (fragment, actor) in actors {
                let (fragment, worker, actor) = (fragment.0, actor.worker, actor.id.0);
                let _span = tracing::warn_span!("actor", fragment, actor, worker).entered();
                tracing::warn!(
                    "the job has made no progress for 30 s, and this actor has not finished"
                );
            }
        }
    }
}

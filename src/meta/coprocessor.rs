//! The coprocessor's state, its loop, and the one way in which it changes the catalog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::jobs::Waiter;
use super::request::{Reply, Request};
use super::resume::Attempts;
use super::tracker::Tracker;
use super::{MetaClient, Notification, WorkerCount};
use crate::catalog::{Catalog, CatalogChange, SystemState};
use crate::epoch::{Command, Committer, Prepared, Verdict};
use crate::error::{Result, sql_error};
use crate::maintain::{Event, Maintainer};
use crate::plan::RelationId;

/// Ids are made durable in blocks, so most statements need no epoch for theirs.
const ID_BLOCK: u32 = 64;
const STALL_CHECK_INTERVAL: Duration = Duration::from_secs(5);

/// Made before the maintainer, whose events arrive here in order with the requests.
pub struct Mailbox(UnboundedSender<Request>, UnboundedReceiver<Request>);

impl Mailbox {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self(sender, receiver)
    }

    pub fn event_sink(&self) -> impl Fn(Event) + Send + Sync + use<> {
        let sender = self.0.clone();
        move |event| drop(sender.send(Request::Event(event)))
    }
}

pub(super) struct Coprocessor {
    pub committer: Committer,
    pub maintainer: Maintainer,
    pub catalog: Arc<Catalog>,
    pub tracker: Tracker,
    /// The jobs that hold a place to scan.
    pub admitted: Vec<RelationId>,
    pub waiters: Vec<Waiter>,
    subscribers: Vec<Sender<Notification>>,
    next_id: u32,
}

/// One step of the catalog, with what lands in the same epoch.
#[derive(Default)]
pub(super) struct Step {
    pub changes: Vec<CatalogChange>,
    pub writes: Option<Arc<Prepared>>,
    /// Announce the whole catalog rather than the changes.
    pub is_recovery: bool,
}

impl From<Vec<CatalogChange>> for Step {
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
    // Start-up has found the jobs that must be rebuilt, and the first session should see them.
    while let Ok(event) = mailbox.1.try_recv() {
        coprocessor.handle(event).await;
    }
    let task = tokio::spawn(coprocessor.run(mailbox.1));
    tokio::spawn(async {
        // Without it no DDL would ever return, in a server that still reported health.
        if task.await.is_err_and(|error| error.is_panic()) {
            std::process::abort();
        }
    });
    Ok(MetaClient { requests: mailbox.0, committer, maintainer })
}

impl Coprocessor {
    async fn run(mut self, mut requests: UnboundedReceiver<Request>) {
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

    async fn handle(&mut self, request: Request) {
        match request {
            Request::Event(event) => {
                let result = self.note(event).await;
                self.conclude(result, None).await;
            }
            Request::Subscribe(reply) => {
                let (subscriber, notifications) = crossbeam_channel::unbounded();
                subscriber.send(Notification::Snapshot(self.catalog.clone())).ok();
                self.subscribers.push(subscriber);
                reply.send(Ok(notifications)).ok();
            }
            Request::NewId(reply) => drop(reply.send(self.new_id().await)),
            Request::Jobs(reply) => drop(reply.send(Ok(self.job_statuses()))),
            Request::Actors(reply) => drop(reply.send(Ok(self.actor_statuses()))),
            Request::AwaitJob(job, reply) => self.add_waiter(Waiter::Creator(job, reply)),
            Request::Wait(job, reply) => self.add_waiter(self.bystander(job, reply)),
            Request::CreateJob(draft, reply) => {
                let result = self.create_job(*draft).await;
                self.conclude(result, Some(reply)).await;
            }
            Request::Replan(job, graph, reply) => {
                let result = self.replan(job, graph).await;
                self.conclude(result, Some(reply)).await;
            }
            Request::Prepare(relations, jobs, reply) => {
                let result = self.prepare(relations, jobs).await;
                self.conclude(result, Some(reply)).await;
            }
            Request::Publish(staged, writes, prepared, reply) => {
                let result = self.publish(&staged, writes, &prepared).await;
                self.conclude(result, Some(reply)).await;
            }
            Request::Discard(prepared, reply) => {
                let result = self.discard(prepared).await;
                self.conclude(result, Some(reply)).await;
            }
            Request::CancelJobs(ids, reply) => {
                let result = self.cancel_jobs(ids).await;
                self.conclude(result, Some(reply)).await;
            }
            Request::AlterJob(id, change, reply) => {
                let result = self.alter_job(id, change).await;
                self.conclude(result, Some(reply)).await;
            }
            Request::AlterSystem(change, reply) => {
                let result = self.alter_system(change).await;
                self.conclude(result, Some(reply)).await;
            }
            Request::Recover(reply) => {
                let result = self.recover(WorkerCount::Unchanged).await;
                self.conclude(result, Some(reply)).await;
            }
        }
    }

    /// Draws the consequences of a change before anyone hears of it.
    pub async fn conclude<T>(&mut self, result: Result<T>, reply: Option<Reply<T>>) {
        if let Err(error) = self.settle().await {
            tracing::error!("cannot advance the jobs: {error}");
        }
        match (reply, result) {
            (Some(reply), result) => drop(reply.send(result)),
            (None, Err(error)) => tracing::error!("cannot record a job's failure: {error}"),
            (None, Ok(_)) => {}
        }
    }

    /// Checks the step, and returns when it is durable, announced and published.
    pub async fn apply(&mut self, step: impl Into<Step>) -> Result<()> {
        self.try_apply(step.into()).await.map(drop)
    }

    /// The same for a step with writes, which may turn out to be outdated.
    pub async fn try_apply(
        &mut self,
        Step { changes, writes, is_recovery }: Step,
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
        let command = Command { catalog: catalog.clone(), changes, writes, announce };
        let verdict = self.committer.command(command).await?;
        if let Verdict::Landed(_) = verdict {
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
            let _span = tracing::warn_span!("backfill", job = job.0).entered();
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

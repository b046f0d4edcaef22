//! The handle through which sessions call the coprocessor. Each call blocks the session's own
//! thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use tokio::sync::mpsc::UnboundedSender;

use super::request::{MetaReply, MetaRequest};
use super::{ActorStatus, DdlCommit, JobChange, JobDraft, JobStatus, Notification, SystemChange};
use crate::catalog::{Catalog, CatalogChange, DatabaseId, Entry, StagedChanges};
use crate::epoch::{Commit, Committer, PreparedCommit, Verdict};
use crate::error::{Error, Interrupt, Result, WaitEvent, sql_error};
use crate::format::Epoch;
use crate::maintain::{Maintainer, Wait};
use crate::plan::RelationId;
use crate::plan::fragment::JobGraph;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct MetaClient {
    pub(super) requests: UnboundedSender<MetaRequest>,
    pub(super) committer: Committer,
    pub(super) maintainer: Maintainer,
}

impl MetaClient {
    pub fn subscribe(&self) -> Result<Receiver<Notification>> {
        self.call(MetaRequest::Subscribe)
    }

    /// Returns an id for a relation or a schema. No id is ever used twice.
    pub fn new_id(&self) -> Result<u32> {
        self.call(MetaRequest::NewId)
    }

    /// Records durably that sessions may draw up to `limit` transaction ids.
    pub fn reserve_transaction_ids(&self, limit: u64) -> Result<()> {
        self.call(|reply| MetaRequest::ReserveTransactionIds(limit, reply))
    }

    /// Creates a view or an index, and reserves its name at once. For a background job it returns
    /// when the job is durable. For a foreground job it returns when the backfill has finished, and
    /// an interrupt cancels the job.
    pub fn create_job(&self, draft: JobDraft, staged: StagedChanges, wait: Wait<'_>) -> Result<()> {
        let (id, is_background) = (draft.relation.id, draft.options.is_background);
        self.call(|reply| MetaRequest::CreateJob(Box::new(draft), staged, reply))?;
        if is_background {
            // `jobs` waits briefly for the first checkpoint. So the job has normally started when
            // the statement returns, and has finished if it had no rows to read.
            return self.jobs().map(drop);
        }
        let Err(error) = self.await_job(id, wait) else { return Ok(()) };
        if !error.is_in_doubt && self.cancel_jobs(vec![id])?.is_empty() {
            // The job ended just as the interrupt came, and may have succeeded, so its real outcome
            // is reported.
            return self.call(|reply| MetaRequest::AwaitJob(id, reply));
        }
        Err(error)
    }

    pub fn replan(
        &self,
        job: RelationId,
        graph: Result<JobGraph>,
        planned_in: Arc<Catalog>,
    ) -> Result<()> {
        self.call(|reply| MetaRequest::Replan(job, graph, planned_in, reply))
    }

    /// Runs the jobs under unpublished ids, then applies the names, the drops and the writes in
    /// one epoch. A serialization failure means that an edited entry was changed meanwhile.
    pub fn commit_ddl(&self, commit: DdlCommit, wait: Wait<'_>) -> Result<Epoch> {
        let DdlCommit { staged, mut jobs, writes } = commit;
        jobs.retain(|job| staged.creates(job.relation.id));
        if jobs.is_empty() {
            return self.publish(&staged, writes, &[], wait);
        }
        let created = staged.changes().filter_map(|change| match change {
            CatalogChange::Put(Entry::Relation(relation)) if staged.creates(relation.id) => {
                Some((**relation).clone())
            }
            _ => None,
        });
        let created: Vec<_> = created.collect();
        let prepared: Vec<_> = created.iter().map(|relation| relation.id).collect();
        let job_ids: Vec<_> = jobs.iter().map(|job| job.relation.id).collect();
        let secret: Vec<_> =
            jobs.iter().filter(|it| it.is_secret).map(|it| it.relation.id).collect();
        let result = self
            .call(|reply| MetaRequest::Prepare(created, jobs, reply))
            .and_then(|()| job_ids.iter().try_for_each(|job| self.await_job(*job, wait)))
            .and_then(|()| self.maintainer.try_out(&job_ids, &secret, &writes, wait))
            .and_then(|()| self.publish(&staged, writes, &prepared, wait));
        // An error in doubt is followed by a recovery, which removes the unpublished relations
        // itself.
        if result.as_ref().is_err_and(|error| !error.is_in_doubt) {
            self.call(|reply| MetaRequest::Discard(prepared, reply))?;
        }
        result
    }

    fn publish(
        &self,
        staged: &StagedChanges,
        writes: Commit,
        prepared: &[RelationId],
        wait: Wait<'_>,
    ) -> Result<Epoch> {
        let is_dropped = |relation| staged.drops(relation);
        self.maintainer.feed_last_changes(is_dropped, wait);
        let mut writes = Arc::new(PreparedCommit::new(writes));
        loop {
            self.committer.prepare(&mut writes, &is_dropped, wait.interrupt)?;
            let request = |reply| {
                MetaRequest::Publish(staged.clone(), writes.clone(), prepared.to_vec(), reply)
            };
            let _waiting = wait.interrupt.waiting(WaitEvent::WalSync);
            if let Verdict::Landed(epoch) = self.call(request)? {
                return Ok(epoch);
            }
        }
    }

    /// Waits for one job, or for all the background jobs that a database has now, however they end.
    pub fn wait(
        &self,
        database: DatabaseId,
        job: Option<RelationId>,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let _waiting = interrupt.waiting(WaitEvent::Backfill);
        poll(&self.send(|reply| MetaRequest::Wait(database, job, reply)), || interrupt.check())
    }

    /// Cancels jobs, and returns the ids of those that had not already ended.
    pub fn cancel_jobs(&self, ids: Vec<RelationId>) -> Result<Vec<RelationId>> {
        self.call(|reply| MetaRequest::CancelJobs(ids, reply))
    }

    pub fn alter_job(&self, id: RelationId, change: JobChange) -> Result<()> {
        self.call(|reply| MetaRequest::AlterJob(id, change, reply))
    }

    pub fn alter_system(&self, change: SystemChange) -> Result<()> {
        self.call(|reply| MetaRequest::AlterSystem(change, reply))
    }

    pub fn recover(&self) -> Result<()> {
        self.call(MetaRequest::Recover)
    }

    /// Returns the status of the unfinished and the recently ended jobs, sorted by id.
    pub fn jobs(&self) -> Result<Vec<JobStatus>> {
        self.maintainer.freshen_progress();
        self.call(MetaRequest::Jobs)
    }

    pub fn actors(&self) -> Result<Vec<ActorStatus>> {
        self.maintainer.freshen_progress();
        self.call(MetaRequest::Actors)
    }

    /// Waits for a job to end, and fails unless it has finished.
    pub fn await_job(&self, id: RelationId, wait: Wait<'_>) -> Result<()> {
        let (mut reported, _waiting) =
            (Instant::now(), wait.interrupt.waiting(WaitEvent::Backfill));
        poll(&self.send(|reply| MetaRequest::AwaitJob(id, reply)), || {
            if reported.elapsed() >= PROGRESS_INTERVAL {
                reported = Instant::now();
                let jobs = self.jobs()?;
                let status =
                    jobs.iter().find(|status| status.job.id == id && status.ended_at.is_none());
                let notice = |it: &JobStatus| {
                    sql_error!(SuccessfulCompletion, "backfill at {}", it.progress)
                };
                if let Some(notice) = status.map(notice) {
                    (wait.notify)(notice);
                }
            }
            wait.interrupt.check()
        })
    }

    fn call<T>(&self, request: impl FnOnce(MetaReply<T>) -> MetaRequest) -> Result<T> {
        self.send(request).recv().map_err(|_| Error::shutting_down())?
    }

    /// If the coprocessor has stopped, the request is dropped, which disconnects the returned
    /// channel.
    fn send<T>(&self, request: impl FnOnce(MetaReply<T>) -> MetaRequest) -> Receiver<Result<T>> {
        let (reply, outcome) = crossbeam_channel::bounded(1);
        self.requests.send(request(reply)).ok();
        outcome
    }
}

fn poll(outcome: &Receiver<Result<()>>, mut meanwhile: impl FnMut() -> Result<()>) -> Result<()> {
    loop {
        match outcome.recv_timeout(Interrupt::POLL_INTERVAL) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => meanwhile()?,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::shutting_down()),
        }
    }
}

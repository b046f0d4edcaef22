//! A job's life: creation, the queue, its end, and the changes that users make on the way.

use std::time::Instant;

use super::coprocessor::Coprocessor;
use super::request::MetaReply;
use super::{JobChange, JobDraft, placement};
use crate::binder::refreshed;
use crate::catalog::{CatalogChange, CopyKind, DatabaseId, Ending, Job, JobState};
use crate::error::{Error, Result, bail, sql_error};
use crate::maintain::JobEvent;
use crate::plan::RelationId;
use crate::plan::fragment::JobGraph;

/// A reply that is due when jobs have ended.
pub(super) enum JobWaiter {
    /// The session that created the job. It gets an error unless the job finished.
    Creator(RelationId, MetaReply<()>),
    /// A WAIT statement. It succeeds once all these jobs have ended, in whatever way.
    Bystander(Vec<RelationId>, MetaReply<()>),
}

impl Coprocessor {
    /// Reserves the name and the dependencies, then stores the fragments.
    pub(super) async fn create_job(&mut self, mut draft: JobDraft) -> Result<()> {
        placement::check_options(&draft.options)?;
        // A type may have been altered since the job was planned. The job of a transaction is
        // checked when it is published, because only then are the transaction's own types known.
        for fragment in draft.graph.fragments.iter_mut().filter(|_| draft.relation.is_published) {
            if let Some(plan) = refreshed(&self.catalog, &fragment.plan)? {
                fragment.plan = plan;
            }
        }
        let job = Job::new(draft.database, &draft.relation, draft.statement, draft.options);
        let table_ids = self.new_table_ids(&draft.graph).await?;
        self.apply(vec![draft.relation.clone().into(), job.clone().into()]).await?;
        fail::fail_point!("job-reserved");

        let placed =
            match placement::place(&job, draft.relation, draft.graph, table_ids, &self.catalog) {
                Ok(mut changes) => {
                    changes.push(Job { state: JobState::Waiting, ..job.clone() }.into());
                    self.apply(changes).await
                }
                Err(error) => Err(error),
            };
        fail::fail_point!("job-placed");
        if let Err(error) = &placed
            && !error.is_in_doubt
        {
            self.abort(&[job.id], &Ending::Failed(error.clone())).await?;
        }
        placed
    }

    pub(super) async fn new_table_ids(&mut self, graph: &JobGraph) -> Result<Vec<u32>> {
        let mut ids = Vec::new();
        for _ in 0..graph.fragments.iter().map(|fragment| fragment.tables.len()).sum() {
            ids.push(self.new_id().await?);
        }
        Ok(ids)
    }

    pub(super) async fn note(&mut self, event: JobEvent) -> Result<()> {
        match event {
            JobEvent::Advanced(job) => self.track(job),
            JobEvent::Failed(failures) => self.note_failures(failures).await?,
        }
        Ok(())
    }

    /// Finishes the jobs whose backfills are complete, starts those whose upstreams are ready,
    /// admits queued ones, and replies to the waiters whose jobs have ended.
    pub(super) async fn settle(&mut self) -> Result<()> {
        self.tracker.retain(|id, build| {
            self.catalog
                .job(id)
                .is_some_and(|it| it.state == JobState::Creating && it.started_at == build)
        });
        loop {
            if let Some((job, progress)) = self.tracker.take_finished() {
                self.finish(job, progress).await?;
            } else if let Some(job) = self.startable() {
                self.begin(job).await?;
            } else {
                break;
            }
        }
        self.admit();
        for waiter in std::mem::take(&mut self.waiters) {
            self.add_waiter(waiter);
        }
        Ok(())
    }

    fn startable(&self) -> Option<Job> {
        let is_filled = |upstream| {
            self.catalog.job(upstream).is_none_or(|job| !job.is_unfinished())
                && self.catalog.out_of_step_beneath(upstream).is_none()
        };
        let mut waiting = self.catalog.jobs().filter(|job| job.state == JobState::Waiting);
        waiting
            .find(|job| self.catalog.upstreams_of(job.id).all(is_filled))
            .map(|job| (**job).clone())
    }

    async fn begin(&mut self, job: Job) -> Result<()> {
        self.apply(vec![Job { state: JobState::Creating, ..job }.into()]).await?;
        fail::fail_point!("job-started");
        Ok(())
    }

    /// Marks a job as created, or fails a foreground job whose view holds an error. Errors are
    /// checked only now, because one that was caused by partial input has been retracted by the end
    /// of the backfill.
    async fn finish(&mut self, id: RelationId, progress: super::Progress) -> Result<()> {
        fail::fail_point!("job-scanned");
        let (Some(job), Some(relation)) = (self.catalog.job(id), self.catalog.relation(id)) else {
            return Ok(());
        };
        // An unpublished view belongs to a transaction, whose session checks it for errors together
        // with the transaction's own writes.
        if !job.options.is_background
            && relation.is_published
            && let Some(error) = self.maintainer.newest(id).and_then(|it| it.error.clone())
        {
            let error = self.catalog.explain_to_creator(error, &[id]);
            let changes = self.removal(&[id], &Ending::Failed(error), |_| progress);
            return self.apply(changes).await;
        }
        let job = Job { state: JobState::Created, is_rebuild: false, ..(**job).clone() };
        let mut changes = self.history(&job, &Ending::Finished, progress);
        changes.push(job.into());
        self.apply(changes).await?;
        fail::fail_point!("job-finished");
        Ok(())
    }

    /// Chooses the jobs that may read chunks, oldest first, up to `max_creating_jobs`. An admitted
    /// job stays admitted until it ends or is paused.
    fn admit(&mut self) {
        let can_scan =
            |job: &Job| job.state == JobState::Creating && job.options.rate_limit != Some(0);
        let mut admitted: Vec<_> =
            self.catalog.jobs().filter(|job| can_scan(job)).map(|job| job.id).collect();
        admitted.sort_by_key(|job| !self.admitted.contains(job));
        admitted.truncate(self.catalog.system.max_creating_jobs as usize);
        if admitted != self.admitted {
            for job in admitted.iter().filter(|job| !self.admitted.contains(job)) {
                self.tracker.restart_clock(*job, Instant::now());
            }
            self.maintainer.admit(admitted.clone());
            self.admitted = admitted;
        }
    }

    pub(super) fn bystander(
        &self,
        database: DatabaseId,
        job: Option<RelationId>,
        reply: MetaReply<()>,
    ) -> JobWaiter {
        let all =
            self.catalog.jobs().map(|job| &**job).chain(self.catalog.copies().map(|it| &it.job));
        let background = all.filter(|job| job.options.is_background && job.database == database);
        let jobs = job.map_or_else(|| background.map(|job| job.id).collect(), |job| vec![job]);
        JobWaiter::Bystander(jobs, reply)
    }

    /// Replies at once if the waiter's jobs have ended, and otherwise keeps the waiter.
    pub(super) fn add_waiter(&mut self, waiter: JobWaiter) {
        let has_ended = |id| self.catalog.job_or_copy(id).is_none_or(|job| !job.is_unfinished());
        match waiter {
            JobWaiter::Creator(job, reply) if has_ended(job) => {
                drop(reply.send(self.ending_of(job)))
            }
            JobWaiter::Bystander(jobs, reply) if jobs.iter().copied().all(has_ended) => {
                reply.send(Ok(())).ok();
            }
            waiter => self.waiters.push(waiter),
        }
    }

    fn ending_of(&self, job: RelationId) -> Result<()> {
        match self.catalog.ended_job(job).map(|ended| &ended.ending) {
            Some(Ending::Finished) => Ok(()),
            Some(Ending::Failed(error)) => Err(error.clone()),
            Some(Ending::Cancelled) | None => Err(cancelled(job)),
        }
    }

    pub(super) async fn cancel_jobs(
        &mut self,
        mut ids: Vec<RelationId>,
    ) -> Result<Vec<RelationId>> {
        let is_known =
            |id| self.catalog.job_or_copy(id).is_some() || self.catalog.ended_job(id).is_some();
        if let Some(unknown) = ids.iter().find(|id| !is_known(**id)) {
            bail!(UndefinedObject, "job {unknown} does not exist");
        }
        ids.sort_unstable();
        ids.dedup();
        ids.retain(|id| self.catalog.job_or_copy(*id).is_some_and(|job| job.is_unfinished()));
        ids.iter().try_for_each(|id| self.check_may_cancel(*id))?;
        let is_resync =
            |id: &_| self.catalog.copy(*id).is_some_and(|it| it.kind != CopyKind::First);
        let (resyncs, others): (Vec<_>, Vec<_>) = ids.iter().copied().partition(is_resync);
        for table in resyncs {
            self.cancel_resync(table).await?;
        }
        self.abort(&others, &Ending::Cancelled).await?;
        Ok(ids)
    }

    /// The change also reaches a job that is filling the view's replacement, which has no name.
    pub(super) async fn alter_job(&mut self, id: RelationId, change: JobChange) -> Result<()> {
        let catalog = self.catalog.clone();
        self.alter_one_job(id, change).await?;
        let successors = catalog.relation(id).into_iter().flat_map(|it| catalog.successors_of(it));
        for successor in successors.map(|it| it.id).collect::<Vec<_>>() {
            self.alter_one_job(successor, change).await?;
        }
        Ok(())
    }

    async fn alter_one_job(&mut self, id: RelationId, change: JobChange) -> Result<()> {
        if let (JobChange::RateLimit(limit), None) = (&change, self.catalog.job(id)) {
            return self.throttle_copy(id, *limit).await;
        }
        let Some(job) = self.catalog.job(id) else {
            bail!(UndefinedTable, "the relation of job {id} does not exist");
        };
        let mut job = (**job).clone();
        let mut changes: Vec<CatalogChange> = Vec::new();
        match change {
            JobChange::RateLimit(rate_limit) => job.options.rate_limit = rate_limit,
            JobChange::MaxLag(max_lag) => job.options.max_lag = max_lag,
            JobChange::Parallelism { parallelism, deferred } => {
                job.options.parallelism = parallelism;
                placement::check_options(&job.options)?;
                if !deferred {
                    let mut system = self.catalog.system;
                    changes = placement::rescale(&job, &self.catalog, &mut system);
                    changes.push(system.into());
                }
            }
        }
        changes.push(job.into());
        self.apply(changes).await?;
        fail::fail_point!("job-altered");
        // A rescale replaces the actors, and the tracker must not wait for the old ones.
        self.track(id);
        Ok(())
    }
}

pub(super) fn cancelled(job: RelationId) -> Error {
    sql_error!(QueryCanceled, "job {job} was cancelled")
}

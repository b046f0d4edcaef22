//! What users are told about jobs and actors.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Progress;
use super::coprocessor::Coprocessor;
use crate::catalog::{Actor, EndedJob, Ending, FragmentId, Job};
use crate::plan::RelationId;
use crate::types::Timestamp;

pub struct JobStatus {
    pub job: Arc<Job>,
    pub name: String,
    pub state: &'static str,
    pub progress: Progress,
    pub rows_per_second: Option<f64>,
    pub eta: Option<Duration>,
    /// When the job ended, or None while it is unfinished.
    pub ended_at: Option<Timestamp>,
    pub error: Option<String>,
}

pub struct ActorStatus {
    pub actor: Actor,
    pub fragment: FragmentId,
    pub job: RelationId,
    pub vnode_count: u32,
    /// Whether the actor has finished its backfill, or None if its fragment is not a scan.
    pub backfill_done: Option<bool>,
}

impl Coprocessor {
    pub(super) fn job_statuses(&self) -> Vec<JobStatus> {
        let unfinished = self.catalog.jobs().filter(|job| job.is_unfinished());
        let mut statuses: Vec<_> = unfinished.map(|job| self.unfinished_status(job)).collect();
        statuses.extend(self.copy_statuses());
        statuses.extend(self.catalog.ended_jobs().map(|ended| self.ended_status(ended)));
        statuses.sort_by_key(|status| status.job.id);
        statuses
    }

    fn unfinished_status(&self, job: &Arc<Job>) -> JobStatus {
        let is_scanning = self.admitted.contains(&job.id);
        let state = match job.options.rate_limit {
            Some(0) => "paused",
            _ if is_scanning => "backfilling",
            _ => "queued",
        };
        let progress = self.progress_of(job.id);
        let rate = self.tracker.rows_per_second(job.id, Instant::now()).filter(|_| is_scanning);
        let ahead = (progress.rows_total - progress.rows_done) as f64;
        JobStatus {
            job: job.clone(),
            name: self.name_of(job.id),
            state,
            progress,
            rows_per_second: rate,
            eta: rate.and_then(|rate| Duration::try_from_secs_f64(ahead / rate).ok()),
            ended_at: None,
            error: None,
        }
    }

    fn ended_status(&self, ended: &EndedJob) -> JobStatus {
        let id = ended.job.id;
        let (state, error) = match &ended.ending {
            Ending::Finished => ("finished", None),
            Ending::Cancelled => ("cancelled", None),
            Ending::Failed(error) => ("failed", Some(error.clone())),
        };
        JobStatus {
            job: self.catalog.job(id).cloned().unwrap_or_else(|| Arc::new(ended.job.clone())),
            name: self.catalog.relation(id).map_or(&ended.name, |relation| &relation.name).clone(),
            state,
            progress: Progress { rows_done: ended.rows_done, rows_total: ended.rows_total },
            rows_per_second: None,
            eta: None,
            ended_at: Some(ended.ended_at),
            error: error.map(|error| error.message.clone()),
        }
    }

    /// Returns a job's progress. Before the job has begun, its total is the row count of its
    /// upstreams.
    pub(super) fn progress_of(&self, job: RelationId) -> Progress {
        let of_copy = || self.catalog.copy(job).map(|copy| self.copy_progress(copy));
        self.tracker.progress(job).or_else(of_copy).unwrap_or_else(|| {
            let snapshot = self.committer.snapshot();
            let rows_of = |id| {
                self.maintainer.newest(id).map_or(snapshot.rows_beneath(id), |it| it.row_count())
            };
            let rows = self.catalog.upstreams_of(job).map(rows_of);
            Progress { rows_done: 0, rows_total: rows.sum() }
        })
    }

    pub(super) fn name_of(&self, job: RelationId) -> String {
        self.catalog.relation(job).map(|relation| relation.name.clone()).unwrap_or_default()
    }

    pub(super) fn actor_statuses(&self) -> Vec<ActorStatus> {
        let mut statuses = Vec::new();
        for fragment in self.catalog.fragments() {
            let job = fragment.job;
            let has_begun = self.tracker.progress(job).is_some()
                || self.catalog.job(job).is_some_and(|job| !job.is_unfinished());
            for (actor, vnodes) in self.catalog.mapping(fragment.id).iter().flat_map(|m| m.shares())
            {
                let is_done = has_begun && !self.tracker.waits_for(job, actor.id);
                statuses.push(ActorStatus {
                    actor,
                    fragment: fragment.id,
                    job,
                    vnode_count: vnodes.len() as u32,
                    backfill_done: fragment.flags.scans.then_some(is_done),
                });
            }
        }
        statuses
    }
}

//! The messages between the frontend and the coprocessor.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::{ActorStatus, JobStatus};
use crate::catalog::{Catalog, CatalogChange, JobOptions, Parallelism, Relation, StagedChanges};
use crate::epoch::{Commit, Prepared, Verdict};
use crate::error::Result;
use crate::maintain::Event;
use crate::plan::RelationId;
use crate::plan::fragment::JobGraph;

/// A job as it leaves the planner: nothing in it has a fragment id or a vnode count yet.
pub struct JobDraft {
    /// A materialized view or an index.
    pub relation: Relation,
    pub graph: JobGraph,
    pub statement: String,
    pub options: JobOptions,
}

/// Catalog edits, jobs and writes that land together or not at all.
pub struct DdlCommit {
    /// Schemas and relations only, those of `jobs` included.
    pub staged: StagedChanges,
    /// Upstream first.
    pub jobs: Vec<JobDraft>,
    pub writes: Commit,
}

pub enum JobChange {
    RateLimit(Option<u64>),
    MaxLag(Option<Duration>),
    Parallelism { parallelism: Parallelism, deferred: bool },
}

pub enum SystemChange {
    Workers(u32),
    MaxCreatingJobs(u32),
    MaxLogBytes(u64),
}

/// A version is announced before any snapshot that has it is published.
#[derive(Clone)]
pub enum Notification {
    /// Comes first, and again after each recovery. It includes the jobs that are creating.
    Snapshot(Arc<Catalog>),
    Changes {
        version: u64,
        changes: Vec<CatalogChange>,
    },
}

pub(super) type Reply<T> = Sender<Result<T>>;

pub(super) enum Request {
    Event(Event),
    Subscribe(Reply<Receiver<Notification>>),
    NewId(Reply<u32>),
    CreateJob(Box<JobDraft>, Reply<()>),
    /// For a job that is unplanned: its new graph, or why it has none.
    Replan(RelationId, Result<JobGraph>, Reply<()>),
    /// The first step of a [`DdlCommit`] with jobs: store these relations unpublished, and run the jobs.
    Prepare(Vec<Relation>, Vec<JobDraft>, Reply<()>),
    /// The last step. The ids are those that were prepared.
    Publish(StagedChanges, Arc<Prepared>, Vec<RelationId>, Reply<Verdict>),
    /// Undoes [`Request::Prepare`].
    Discard(Vec<RelationId>, Reply<()>),
    /// Replies when the job has ended, with the error if it did not finish.
    AwaitJob(RelationId, Reply<()>),
    /// Replies when this job, or all background jobs, have ended in whatever way.
    Wait(Option<RelationId>, Reply<()>),
    CancelJobs(Vec<RelationId>, Reply<Vec<RelationId>>),
    AlterJob(RelationId, JobChange, Reply<()>),
    AlterSystem(SystemChange, Reply<()>),
    Recover(Reply<()>),
    Jobs(Reply<Vec<JobStatus>>),
    Actors(Reply<Vec<ActorStatus>>),
}

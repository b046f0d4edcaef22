//! The messages between the frontend and the coprocessor.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};

use super::{ActorStatus, JobStatus};
use crate::catalog::{
    Catalog, CatalogChange, DatabaseId, JobOptions, Parallelism, Relation, StagedChanges,
};
use crate::epoch::{Commit, PreparedCommit, Verdict};
use crate::error::Result;
use crate::maintain::JobEvent;
use crate::plan::RelationId;
use crate::plan::fragment::JobGraph;

/// A job as it leaves the planner: nothing in it has a fragment id or a vnode count yet.
pub struct JobDraft {
    pub database: DatabaseId,
    /// A materialized view or an index.
    pub relation: Relation,
    pub graph: JobGraph,
    pub statement: String,
    pub options: JobOptions,
    /// The session may not read what the job reads, so it must not see the job's errors.
    pub is_secret: bool,
}

/// Catalog edits, jobs and writes that land together or not at all.
pub struct DdlCommit {
    /// The edits to schemas and relations, including the relations that `jobs` create.
    pub staged: StagedChanges,
    /// The jobs to run, upstream first.
    pub jobs: Vec<JobDraft>,
    pub writes: Commit,
}

#[derive(Clone, Copy)]
pub enum JobChange {
    RateLimit(Option<u64>),
    MaxLag(Option<Duration>),
    Parallelism { parallelism: Parallelism, deferred: bool },
}

pub enum SystemChange {
    Workers(u32),
    MaxCreatingJobs(u32),
    MaxLogBytes(u64),
    /// Sets the default of a session's setting, or removes it.
    Default(String, Option<String>),
    /// Removes all such defaults.
    NoDefaults,
}

/// News of a catalog version. It is sent before any snapshot with that version is published.
#[derive(Clone)]
pub enum Notification {
    /// The whole catalog, including the jobs that are creating. It is sent first, and again after
    /// each recovery.
    Snapshot(Arc<Catalog>),
    Changes {
        version: u64,
        changes: Vec<CatalogChange>,
    },
}

pub(super) type MetaReply<T> = Sender<Result<T>>;

pub(super) enum MetaRequest {
    Event(JobEvent),
    Subscribe(MetaReply<Receiver<Notification>>),
    NewId(MetaReply<u32>),
    ReserveTransactionIds(u64, MetaReply<()>),
    /// The changes are those that staged the job, and are only checked against other DDL.
    CreateJob(Box<JobDraft>, StagedChanges, MetaReply<()>),
    /// Gives an unplanned job its new graph, or the error that planning it raised, with the catalog
    /// in which it was planned.
    Replan(RelationId, Result<JobGraph>, Arc<Catalog>, MetaReply<()>),
    /// Begins a [`DdlCommit`] that has jobs: stores these relations unpublished, and starts the
    /// jobs.
    Prepare(Vec<Relation>, Vec<JobDraft>, MetaReply<()>),
    /// Ends a [`DdlCommit`]. The ids are those of the relations that `Prepare` stored.
    Publish(StagedChanges, Arc<PreparedCommit>, Vec<RelationId>, MetaReply<Verdict>),
    /// Undoes [`MetaRequest::Prepare`].
    Discard(Vec<RelationId>, MetaReply<()>),
    /// Replies when the job has ended, with the error if it did not finish.
    AwaitJob(RelationId, MetaReply<()>),
    /// Replies when this job, or all background jobs of the database, have ended in whatever way.
    Wait(DatabaseId, Option<RelationId>, MetaReply<()>),
    CancelJobs(Vec<RelationId>, MetaReply<Vec<RelationId>>),
    AlterJob(RelationId, JobChange, MetaReply<()>),
    AlterSystem(SystemChange, MetaReply<()>),
    Recover(MetaReply<()>),
    Jobs(MetaReply<Vec<JobStatus>>),
    Actors(MetaReply<Vec<ActorStatus>>),
}

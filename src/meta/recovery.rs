//! Recovery: one function for start-up, RECOVER, a change of the worker count, and the end of an
//! outage of the disk.
//!
//! The catalog and the tracker are dropped, and derived again from what is stored. Running steps
//! are abandoned. A job goes on from its frontier, which after a start is that of its checkpoint.

use std::time::Instant;

use super::coprocessor::{CatalogUpdate, Coprocessor};
use super::tracker::Tracker;
use super::{SystemChange, events, placement};
use crate::catalog::{
    Catalog, CatalogChange, Ending, JobState, Role, SessionDefaults, SystemState,
};
use crate::config::MAX_WORKERS;
use crate::error::{Result, bail, sql_error};
use crate::plan::RelationId;

/// How many workers to recover onto.
#[derive(Clone, Copy, Debug)]
pub enum WorkerCount {
    Unchanged,
    /// The number of cores, which applies unless ALTER SYSTEM has set a count.
    Default(u32),
    /// The count on the command line, which overrides ALTER SYSTEM.
    Flag(u32),
    AlterSystem(u32),
}

impl Coprocessor {
    pub(super) async fn recover(&mut self, workers: WorkerCount) -> Result<()> {
        let outage = self.committer.check_health().err();
        self.catalog = self.committer.reload(self.catalog.version).await?;

        // Foreground jobs and unpublished relations are removed, because their sessions are gone or
        // will get an error.
        let interrupted = outage
            .unwrap_or_else(|| sql_error!(QueryCanceled, "the job was interrupted by recovery"));
        let orphans = orphans(&self.catalog);
        let mut changes =
            self.removal(&orphans, &Ending::Failed(interrupted), |job| self.progress_of(job));
        let remaining = self.catalog.with(&changes);
        if !remaining.system.has_databases {
            changes.extend(remaining.initial_databases(is_new(&remaining)));
        }
        let missing = Role::built_in().into_iter().filter(|role| remaining.role(role.id).is_none());
        changes.extend(missing.map(CatalogChange::from));

        let mut system =
            SystemState { has_databases: true, ..workers.applied_to(remaining.system) };
        for job in remaining.jobs() {
            changes.extend(placement::rescale(job, &remaining, &mut system));
        }
        changes.push(CatalogChange::from(system));
        self.apply(CatalogUpdate { changes, is_recovery: true, ..CatalogUpdate::default() })
            .await?;
        fail::fail_point!("recovery-rescaled");

        // The tracker is built only now, from the rescaled fragments. One that knew the old actors
        // would wait for them forever, and the job would sit at 100%.
        self.tracker = Tracker::default();
        let catalog = self.catalog.clone();
        catalog.jobs().for_each(|job| self.track(job.id));
        let jobs = catalog.jobs().count();
        tracing::info!(jobs, workers = catalog.system.workers, "the recovery has finished");
        events::log_resumed(&catalog);
        // A folder of format 1 may have failed jobs for which no rebuild has been tried.
        let failed = catalog.jobs().filter(|job| job.state == JobState::Failed && !job.is_rebuild);
        self.rebuild(failed.map(|job| job.id).collect()).await
    }

    /// Updates the tracker from a creating job's current actors and its last checkpoint.
    pub(super) fn track(&mut self, id: RelationId) {
        let job = self.catalog.job(id).filter(|job| job.state == JobState::Creating);
        let Some((job, standings)) = job.and_then(|it| Some((it, self.maintainer.standings(id)?)))
        else {
            return;
        };
        let scans =
            standings.iter().filter_map(|(id, it)| Some((&**self.catalog.mapping(*id)?, it)));
        self.tracker.track((id, job.started_at), &scans.collect::<Vec<_>>(), Instant::now());
    }

    pub(super) async fn alter_system(&mut self, change: SystemChange) -> Result<()> {
        match change {
            SystemChange::Workers(workers @ 1..=MAX_WORKERS) => {
                self.recover(WorkerCount::AlterSystem(workers)).await
            }
            SystemChange::Workers(workers) => bail!(
                InvalidParameterValue,
                "{workers} is outside the valid range for parameter \"workers\" (1 .. {MAX_WORKERS})"
            ),
            SystemChange::MaxCreatingJobs(0) => bail!(
                InvalidParameterValue,
                "parameter \"max_concurrent_creating_streaming_jobs\" must be at least 1"
            ),
            SystemChange::MaxCreatingJobs(max_creating_jobs) => {
                let system = SystemState { max_creating_jobs, ..self.catalog.system };
                self.apply(vec![system.into()]).await
            }
            SystemChange::Default(name, text) => {
                let mut defaults = SessionDefaults::clone(&self.catalog.session_defaults);
                match text {
                    Some(text) => defaults.0.insert(name, text),
                    None => defaults.0.remove(&name),
                };
                self.apply(vec![defaults.into()]).await
            }
            SystemChange::NoDefaults => self.apply(vec![SessionDefaults::default().into()]).await,
            SystemChange::MaxLogBytes(max_log_bytes) => {
                self.apply(vec![SystemState { max_log_bytes, ..self.catalog.system }.into()]).await
            }
        }
    }
}

impl WorkerCount {
    fn applied_to(self, system: SystemState) -> SystemState {
        let (workers, workers_are_pinned) = match self {
            Self::Unchanged => return system,
            Self::Default(_) if system.workers_are_pinned => return system,
            Self::Default(workers) | Self::Flag(workers) => (workers, false),
            Self::AlterSystem(workers) => (workers, true),
        };
        SystemState { workers, workers_are_pinned, ..system }
    }
}

/// Returns the relations that recovery removes: those of jobs that never got their fragments, those
/// of unfinished foreground jobs, and those that a transaction never published.
fn orphans(catalog: &Catalog) -> Vec<RelationId> {
    let jobs = catalog.jobs().filter(|job| job.is_abandoned());
    let unpublished = catalog.relations().filter(|relation| !relation.is_published);
    jobs.map(|job| job.id).chain(unpublished.map(|relation| relation.id)).collect()
}

/// Whether nothing has ever been created in this data folder.
fn is_new(catalog: &Catalog) -> bool {
    catalog.system.id_limit == Catalog::FIRST_USER_ID && catalog.schemas().next().is_none()
}

//! The log's account of the lives of jobs and sources.
//!
//! Every turn in such a life is a change of the catalog, so the events are derived from each update
//! in this one place, and are logged once the update is durable.

use crate::catalog::{
    Catalog, CatalogChange, EndedJob, Ending, Entry, EntryId, Job, JobState, Source, SourceState,
};
use crate::plan::RelationId;

/// Logs what `changes` have done in turning the catalog `before` into `after`.
pub(super) fn log_changes(before: &Catalog, after: &Catalog, changes: &[CatalogChange]) {
    for change in changes {
        match change {
            CatalogChange::Put(Entry::Job(job)) => {
                log_job(before.job(job.id).map(|old| &**old), job, after);
            }
            CatalogChange::Put(Entry::Relation(table)) => {
                if let Some(copy) = after.copy(table.id) {
                    log_job(before.copy(table.id).map(|old| &old.job), &copy.job, after);
                }
            }
            CatalogChange::Put(Entry::EndedJob(ended)) => log_ending(ended, before),
            CatalogChange::Delete(EntryId::Job(id))
                if before.job(*id).is_some_and(|job| !job.is_unfinished()) =>
            {
                log_about(*id, before, "the job has been dropped with its relation");
            }
            CatalogChange::Put(Entry::Source(source)) => {
                log_source(before.source(source.id).map(|old| &**old), source);
            }
            CatalogChange::Delete(EntryId::Source(id)) => {
                if let Some(source) = before.source(*id) {
                    tracing::info!(source = source.name, "the source has been removed");
                }
            }
            _ => {}
        }
    }
}

/// Logs the backfills that go on after a recovery.
pub(super) fn log_resumed(catalog: &Catalog) {
    for job in catalog.jobs().filter(|job| job.state == JobState::Creating) {
        log_about(job.id, catalog, "the job resumes its backfill");
    }
}

fn log_about(job: RelationId, catalog: &Catalog, event: &str) {
    tracing::info!(job = job.0, name = catalog.logged_name(job), "{event}");
}

fn log_job(old: Option<&Job>, new: &Job, catalog: &Catalog) {
    let old = old.filter(|old| old.started_at == new.started_at);
    if new.state == JobState::Creating && old.is_none_or(|old| old.state != JobState::Creating) {
        let event = if new.is_rebuild { "a rebuild has started" } else { "the job has started" };
        log_about(new.id, catalog, event);
    } else if old.is_some_and(|old| old.options != new.options) {
        tracing::info!(
            job = new.id.0,
            name = catalog.logged_name(new.id),
            rate_limit = new.options.rate_limit,
            parallelism = %new.options.parallelism,
            max_lag_ms = new.options.max_lag.map(|lag| lag.as_millis() as u64),
            "the job has been altered"
        );
    }
}

/// `catalog` still has the job's relation.
fn log_ending(EndedJob { job, ending, rows_done, ended_at, .. }: &EndedJob, catalog: &Catalog) {
    let event = match ending {
        Ending::Finished => "the job has finished".into(),
        Ending::Cancelled => "the job has been cancelled".into(),
        Ending::Failed(error) => format!("the job has ended with an error: {error}"),
    };
    let (name, duration_ms) = (catalog.logged_name(job.id), (ended_at.0 - job.started_at.0) / 1000);
    tracing::info!(job = job.id.0, name, rows = rows_done, duration_ms, "{event}");
}

/// The options are left out, because they may hold a password.
fn log_source(old: Option<&Source>, new: &Source) {
    use SourceState::{Paused, Provisional, Running, Stopped};
    let Some(old) = old else { return };
    let event = match (&old.state, &new.state) {
        (Provisional { .. }, Running) => "the source has been created",
        (Running, Paused) => "the source has been paused",
        (Paused | Stopped(_), Running) => "the source has been resumed",
        (Running, Running) | (Paused, Paused) if old.options != new.options => {
            "the source has been altered"
        }
        _ => return,
    };
    tracing::info!(source = new.name, "{event}");
}

//! Rebuilds a job that has failed, has lost its state, was planned by a release with another
//! `JOB_LAYOUT`, or computes something from a type that has been altered.
//!
//! A rebuild is an ordinary background job, except that its relation already exists, and neither a
//! cancel nor a failure may remove it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::coprocessor::Coprocessor;
use super::placement;
use crate::binder::refreshed;
use crate::catalog::{
    Catalog, CatalogChange, Ending, EntryId, Fragment, Job, JobOptions, JobState, Relation,
};
use crate::error::{Result, bail, sql_error};
use crate::maintain::Failure;
use crate::plan::RelationId;
use crate::plan::fragment::JobGraph;
use crate::types::Timestamp;

impl Coprocessor {
    /// Gives an unplanned job its new fragments. If `graph` is an error, the job stays unplanned,
    /// and the next start of the server tries again.
    ///
    /// `planned_in` is the catalog that the planner saw. A serialization failure means that the job
    /// must be planned again in a newer one.
    pub(super) async fn replan(
        &mut self,
        id: RelationId,
        graph: Result<JobGraph>,
        planned_in: &Catalog,
    ) -> Result<()> {
        let (Some(job), Some(relation)) = (self.catalog.job(id), self.catalog.relation(id)) else {
            bail!(UndefinedTable, "the relation of job {id} does not exist");
        };
        // Two sources may both have set out to plan it.
        if !matches!(job.state, JobState::Unplanned { .. }) {
            return Ok(());
        }
        // The end of `append_only` discards the plans that rely on it, but this one was not stored.
        let has_left = |then: &Arc<Relation>| {
            self.catalog.relation(then.id).is_some_and(|now| now.has_left_append_only(then))
        };
        if planned_in.relations().any(has_left) {
            bail!(SerializationFailure, "the plan of job {id} is out of date");
        }
        let (job, relation) = ((**job).clone(), (**relation).clone());
        let keeps_rows = job.state == JobState::Unplanned { keeps_rows: true };
        let placed = match graph {
            Ok(graph) => {
                let table_ids = self.new_table_ids(&graph).await?;
                placement::place(&job, relation, graph, table_ids, &self.catalog)
            }
            Err(error) => Err(error),
        };
        let changes = match placed {
            Ok(mut changes) if keeps_rows => {
                changes.push(Job { state: JobState::Created, ..job }.into());
                changes
            }
            Ok(mut changes) => {
                changes.push(CatalogChange::Delete(EntryId::EndedJob(id)));
                changes.push(Job { state: JobState::Waiting, ..job }.into());
                changes
            }
            // This index stays in use, and writers cannot maintain it without a plan, so the error
            // must not be ignored.
            Err(error) if keeps_rows => return Err(error),
            Err(error) => {
                tracing::warn!("\"{}\" cannot be rebuilt: {error}", self.name_of(id));
                self.history(&job, &Ending::Failed(error), self.progress_of(id))
            }
        };
        self.apply(changes).await?;
        fail::fail_point!("job-replanned");
        Ok(())
    }

    /// Handles failed jobs. A finished job is rebuilt, and so is one whose upstream view is
    /// rebuilt. Any other job ends with the error.
    pub(super) async fn note_failures(&mut self, failures: Vec<Failure>) -> Result<()> {
        let failed: BTreeSet<_> = failures.iter().map(|failure| failure.job).collect();
        let mut rebuilt = Vec::new();
        for Failure { job: id, build, error } in failures {
            let job =
                self.catalog.job(id).filter(|job| job.started_at == build && job.is_running());
            let (Some(job), Some(relation)) = (job.cloned(), self.catalog.relation(id)) else {
                continue;
            };
            let name = &relation.name;
            let follows_rebuilt = self.catalog.lineage(id)[1..].iter().any(|view| {
                failed.contains(view)
                    && self.catalog.job(*view).is_some_and(|it| !it.is_unfinished())
            });
            if relation.is_published && (job.state == JobState::Created || follows_rebuilt) {
                tracing::warn!(
                    job = id.0,
                    "the job has failed, and \"{name}\" is rebuilt: {error}"
                );
                rebuilt.push(id);
                continue;
            }
            let name = self.catalog.logged_name(id);
            tracing::error!(job = id.0, name, "the job has failed: {error}");
            if job.is_rebuild {
                let mut changes = self.history(&job, &Ending::Failed(error), self.progress_of(id));
                changes.push(Job { state: JobState::Failed, ..(*job).clone() }.into());
                self.apply(changes).await?;
            } else {
                self.abort(&[id], &Ending::Failed(error)).await?;
            }
        }
        self.rebuild(rebuilt).await
    }

    /// Restarts these jobs, and all that depend on them, with empty state. They keep their
    /// fragments.
    pub(super) async fn rebuild(&mut self, ids: Vec<RelationId>) -> Result<()> {
        let changes = restarts(&self.catalog, ids);
        if changes.is_empty() { Ok(()) } else { self.apply(changes).await }
    }

    pub(super) fn check_may_cancel(&self, id: RelationId) -> Result<()> {
        if !self.catalog.job(id).is_some_and(|job| job.is_rebuild) {
            return Ok(());
        }
        let name = self.name_of(id);
        let error = sql_error!(
            ObjectNotInPrerequisiteState,
            "job {id} rebuilds \"{name}\", and cannot be cancelled"
        );
        Err(error.with_hint("Pause it with a backfill_rate_limit of 0, or drop what it rebuilds."))
    }
}

/// Returns the changes that update and rebuild those of `jobs` whose results differ under the
/// catalog's enums and domains. The index of a table is never among them, because its expressions
/// are immutable.
pub(super) fn after_type_changes(
    catalog: &Catalog,
    jobs: impl Iterator<Item = RelationId>,
) -> Result<Vec<CatalogChange>> {
    let (mut changes, mut outdated) = (Vec::new(), Vec::new());
    let jobs = jobs.filter(|job| catalog.indexed_table(*job).is_none());
    for fragment in jobs.flat_map(|job| catalog.fragments_of(job)) {
        if let Some(plan) = refreshed(catalog, &fragment.plan)? {
            changes.push(Fragment { plan, ..(**fragment).clone() }.into());
            outdated.push(fragment.job);
        }
    }
    changes.extend(restarts(catalog, outdated));
    Ok(changes)
}

fn restarts(catalog: &Catalog, ids: Vec<RelationId>) -> Vec<CatalogChange> {
    let jobs = catalog.jobs_built_on(ids).into_iter().filter_map(|id| catalog.job(id));
    let mut changes = Vec::new();
    for job in jobs.filter(|job| job.is_running() || job.state == JobState::Failed) {
        let is_published = catalog.relation(job.id).is_some_and(|it| it.is_published);
        let is_rebuild = job.is_rebuild || (!job.is_unfinished() && is_published);
        let options =
            JobOptions { is_background: job.options.is_background || is_rebuild, ..job.options };
        // `started_at` identifies a build, so it must rise even if the clock has gone back.
        let started_at = Timestamp::now().max(Timestamp(job.started_at.0 + 1));
        let state = JobState::Waiting;
        changes.push(CatalogChange::Delete(EntryId::EndedJob(job.id)));
        changes.push(Job { state, options, started_at, is_rebuild, ..(**job).clone() }.into());
    }
    changes
}

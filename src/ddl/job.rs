//! The job of a view or an index, which is either in the catalog or planned by this transaction.

use super::{DdlContext, PlannedJob};
use crate::catalog::{Job, JobOptions, JobState};
use crate::error::{Error, Result};
use crate::plan::RelationId;
use crate::plan::fragment::{FragmentDraft, Head};

/// Returns the statement that created a relation's job, and the job's options.
pub fn job_of(ddl: &DdlContext, id: RelationId) -> Result<(String, JobOptions)> {
    let stored = ddl.catalog().job(id).map(|job| (job.statement.clone(), job.options));
    let planned = || ddl.host.planned_job(id).map(|job| (job.statement.clone(), job.options));
    stored.or_else(planned).ok_or_else(|| Error::internal("a view or an index has no job"))
}

pub fn set_job_options(ddl: &DdlContext, id: RelationId, options: JobOptions) {
    if let Some(job) = ddl.host.latest_catalog().job(id) {
        ddl.stage(Job { options, ..Job::clone(job) });
    } else if let Some(job) = ddl.host.planned_job(id) {
        ddl.host.stage_job(PlannedJob { options, ..PlannedJob::clone(&job) });
    }
}

/// Returns the options for a job that takes over from one with these. A rate limit of the session's
/// comes first, and a pause is not passed on, because the commit waits for the new job.
pub fn inherited_options(ddl: &DdlContext, old: JobOptions) -> JobOptions {
    let rate_limit = ddl.job_options.rate_limit.or(old.rate_limit.filter(|limit| *limit > 0));
    JobOptions { rate_limit, ..old }
}

/// Stages a job. Before the commit it would read the committed rows, which do not suit its plan if
/// this transaction has changed the type of a column beneath it. It is then left for a rebuild.
pub fn stage_job(ddl: &DdlContext, job: PlannedJob) -> Result<()> {
    let reads_old_types = |fragment: &FragmentDraft| {
        let Head::Scan(scan) = &fragment.plan.head else { return false };
        ddl.host.unplans(scan.relation)
            || scan.columns.iter().any(|(column, _)| ddl.host.retypes(scan.relation, *column))
    };
    // The commit itself writes all the entries of a rewritten table's index.
    let is_on_table = ddl.catalog().indexed_table(job.relation).is_some();
    if !is_on_table && job.graph.fragments.iter().any(reads_old_types) {
        return stage_unplanned(ddl, &job);
    }
    ddl.host.stage_job(job);
    Ok(())
}

/// Stages a new job without its plan. Until a rebuild has filled its view, reads evaluate the query.
pub fn stage_unplanned(ddl: &DdlContext, planned: &PlannedJob) -> Result<()> {
    let options = JobOptions { is_background: true, ..planned.options };
    let relation = ddl.relation(planned.relation)?;
    let job = Job::new(ddl.database(), &relation, planned.statement.clone(), options);
    ddl.stage(Job { state: JobState::Unplanned { keeps_rows: false }, is_rebuild: true, ..job });
    Ok(())
}

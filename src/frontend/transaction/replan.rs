//! Planning the jobs that an upgrade or a change of a column's type has left without a plan.

use std::sync::Arc;

use super::{Isolation, Transaction};
use crate::catalog::{JobState, StagedChanges};
use crate::ddl;
use crate::error::{Result, SqlState};
use crate::frontend::services::Frontend;
use crate::plan::{ColumnId, RelationId};

/// Plans the jobs that have lost their plans. The thread must have a stack as large as a session's.
pub fn replan_jobs(frontend: &Arc<Frontend>) -> Result<()> {
    let catalog = frontend.catalog();
    // A view is younger than all that it reads, so the order of ids is upstream first.
    for job in catalog.jobs().filter(|job| matches!(job.state, JobState::Unplanned { .. })) {
        loop {
            let transaction = Transaction::begin_in(
                Some(job.database),
                frontend.clone(),
                Arc::default(),
                Isolation::ReadCommitted,
                true,
            );
            let graph = ddl::replan_job(job.id, &transaction.reader(), &transaction.facts());
            fail::fail_point!("job-planned");
            match frontend.meta.replan(job.id, graph, transaction.catalog()) {
                Err(error) if error.state == SqlState::SerializationFailure => {}
                outcome => break outcome?,
            }
        }
    }
    Ok(())
}

impl Transaction {
    /// Tells whether this transaction has discarded the plan of a job.
    pub fn unplans(&self, job: RelationId) -> bool {
        self.catalog.borrow().staged().is_some_and(|staged| staged.changes.unplans(job))
    }

    /// Tells whether this transaction has changed the type of a committed column.
    pub fn retypes(&self, relation: RelationId, column: ColumnId) -> bool {
        let catalog = self.catalog.borrow();
        let versions =
            catalog.current().relation(relation).zip(catalog.committed().relation(relation));
        versions.is_some_and(|(now, then)| now.retyped_since(then).any(|it| it == column))
    }

    /// Rebuilds the jobs whose plans a commit has discarded, and waits for them unless one is
    /// throttled. The commit stands whatever happens here: reads evaluate the views' queries until
    /// they are filled, and the next start plans any job that is left.
    pub(super) fn rebuild_unplanned(&self, committed: &StagedChanges) {
        let catalog = self.frontend.catalog();
        let jobs: Vec<_> = catalog.jobs().filter(|job| committed.unplans(job.id)).collect();
        if jobs.is_empty() {
            return;
        }
        if let Err(error) = replan_jobs(&self.frontend) {
            return tracing::warn!("the views of an altered table are not rebuilt yet: {error}");
        }
        // A source's own thread alters its tables, and must go on applying their changes.
        let catalog = self.frontend.catalog();
        let is_prompt = |id| {
            catalog.relation(id).is_some_and(|it| it.origin().is_none())
                && catalog.job(id).is_none_or(|job| job.options.rate_limit.is_none())
        };
        if jobs.iter().flat_map(|job| catalog.lineage(job.id)).all(is_prompt) {
            jobs.iter().try_for_each(|job| self.frontend.meta.await_job(job.id, self.wait())).ok();
        }
    }
}

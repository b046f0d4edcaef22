//! Giving new fragments to a job that another release had planned.
//!
//! From there on it is an ordinary background job, except that its relation was there before it:
//! neither a cancel nor a failure may take that away.

use super::coprocessor::Coprocessor;
use super::scheduler;
use crate::catalog::{CatalogChange, Ending, EntryId, Job, JobState};
use crate::error::{Error, Result, bail, sql_error};
use crate::plan::RelationId;
use crate::plan::fragment::JobGraph;

impl Coprocessor {
    /// A job that has no plan stays unplanned, and the next start tries again.
    pub(super) async fn replan(&mut self, id: RelationId, graph: Result<JobGraph>) -> Result<()> {
        let (Some(job), Some(relation)) = (self.catalog.job(id), self.catalog.relation(id)) else {
            bail!(UndefinedTable, "the relation of job {id} does not exist");
        };
        let (job, relation) = ((**job).clone(), (**relation).clone());
        let keeps_rows = job.state == JobState::Unplanned { keeps_rows: true };
        let placed = match graph {
            Ok(graph) => {
                let table_ids = self.new_table_ids(&graph).await?;
                scheduler::place(&job, relation, graph, table_ids, &self.catalog)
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
            // Its rows would fall behind the table's.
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

    pub(super) async fn fail_rebuild(&mut self, job: &Job, error: Error) -> Result<()> {
        let mut changes = self.history(job, &Ending::Failed(error), self.progress_of(job.id));
        changes.push(Job { state: JobState::Failed, ..job.clone() }.into());
        self.apply(changes).await.map(drop)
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

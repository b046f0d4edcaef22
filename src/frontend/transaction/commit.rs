//! The end of a transaction. Rows alone go straight to the commit loop; with DDL they go by way of
//! the meta coprocessor.

use super::{PlannedJob, Transaction};
use crate::catalog::{Catalog, CatalogChange, EntryId};
use crate::error::{Error, Result, sql_error};
use crate::meta::{DdlCommit, JobDraft, Progress, Watch};

impl Transaction {
    /// Leaves the transaction empty, whatever the outcome. `notify` hears how its jobs progress.
    pub fn commit(&self, notify: &dyn Fn(Error)) -> Result<()> {
        self.savepoints.take();
        self.check_deferred().inspect_err(|_| self.rollback())?;
        let (catalog, staged) = (self.catalog(), self.staged.borrow().clone());
        let outcome = self.workspace.commit(&catalog, |writes| {
            let Some(staged) = &staged else {
                if writes.tables.is_empty() && writes.counters.is_empty() {
                    return Ok(());
                }
                return self.workspace.committer().commit(writes);
            };
            let jobs = staged.jobs.iter().filter_map(|job| job.draft(&catalog));
            let commit = DdlCommit { staged: staged.changes.clone(), jobs: jobs.collect(), writes };
            self.watching(notify, |watch| self.frontend.meta.commit_ddl(commit, watch))?;
            for change in staged.changes.changes() {
                if let CatalogChange::Delete(EntryId::Relation(id)) = change {
                    self.workspace.forget_counter(*id);
                }
            }
            Ok(())
        });
        self.set_staged(None);
        outcome
    }

    /// Ends a transaction that has only staged a job and its relation. Unlike a commit, this takes
    /// the name at once and may leave the job to run in the background.
    pub fn commit_as_job(&self, notify: &dyn Fn(Error)) -> Result<()> {
        let staged = self.staged.borrow().clone();
        let draft = staged.and_then(|staged| staged.jobs.first()?.draft(&self.catalog()));
        self.rollback();
        let Some(draft) = draft else { return Ok(()) };
        self.watching(notify, |watch| self.frontend.meta.create_job(draft, watch))
    }

    /// Begins anew after a commit that failed, so that even REPEATABLE READ takes another snapshot.
    pub fn restart(&self) {
        self.rollback();
        self.has_read.set(false);
    }

    /// Whether anyone has changed the catalog since the current statement began.
    pub fn catalog_has_moved(&self) -> bool {
        self.workspace.latest().catalog_version != self.snapshot().catalog_version
    }

    fn watching<T>(&self, notify: &dyn Fn(Error), wait: impl FnOnce(&Watch) -> T) -> T {
        let on_progress =
            |progress: Progress| notify(sql_error!(SuccessfulCompletion, "backfill at {progress}"));
        wait(&Watch { interrupt: &self.interrupt, on_progress: &on_progress })
    }
}

impl PlannedJob {
    fn draft(&self, catalog: &Catalog) -> Option<JobDraft> {
        Some(JobDraft {
            relation: catalog.relation(self.relation)?.as_ref().clone(),
            graph: self.graph.clone(),
            statement: self.statement.clone(),
            options: self.options,
        })
    }
}

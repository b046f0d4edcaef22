//! The end of a transaction. A commit of rows alone goes straight to the commit loop, and one with
//! DDL goes through the meta coprocessor.

use super::Transaction;
use crate::catalog::{Catalog, CatalogChange, EntryId};
use crate::ddl::{DdlOutcome, PlannedJob};
use crate::error::{Error, Result, SqlState};
use crate::meta::{DdlCommit, JobDraft};

impl Transaction {
    /// Leaves the transaction empty, whatever the outcome.
    pub fn commit(&self) -> Result<()> {
        if !self.workspace.has_anything_to_commit() && self.catalog.borrow().staged().is_none() {
            self.rollback();
            return Ok(());
        }
        self.savepoints.take();
        self.foreign_keys().check_deferred().inspect_err(|_| self.rollback())?;
        let (catalog, staged) = (self.catalog(), self.catalog.borrow().staged().cloned());
        self.views.reset(None);
        self.views.steps.forget();
        let (mut tables, mut epoch) = (Vec::new(), None);
        let outcome = self.workspace.commit(&catalog, |writes| {
            let writes =
                self.with_partitioned_tables(writes, staged.as_ref().map(|it| &it.changes));
            tables.extend(writes.tables.iter().map(|writes| writes.table));
            let Some(staged) = &staged else {
                if writes.tables.is_empty() && writes.counters.is_empty() {
                    return Ok(());
                }
                epoch = Some(self.workspace.committer().commit(writes, &self.interrupt)?);
                return Ok(());
            };
            let planned = staged.jobs.iter().filter(|job| !staged.changes.unplans(job.relation));
            let jobs = planned.filter_map(|job| draft_of(job, &catalog));
            let commit = DdlCommit { staged: staged.changes.clone(), jobs: jobs.collect(), writes };
            epoch = Some(self.frontend.meta.commit_ddl(commit, self.wait())?);
            for change in staged.changes.changes() {
                if let CatalogChange::Delete(EntryId::Relation(id)) = change {
                    self.workspace.forget_counter(*id);
                }
            }
            Ok(())
        });
        self.catalog.borrow_mut().restore(None);
        epoch
            .into_iter()
            .for_each(|it| self.frontend.maintainer.throttle(&tables, it, self.wait()));
        if let Some(staged) = staged.filter(|_| outcome.is_ok()) {
            self.rebuild_unplanned(&staged.changes);
        }
        outcome
    }

    /// Runs DDL as the whole transaction, and commits it. It runs again if other DDL commits first.
    pub fn commit_alone(&self, mut body: impl FnMut() -> Result<DdlOutcome>) -> Result<DdlOutcome> {
        loop {
            let outcome = self.statement(&mut body)?;
            match if outcome == DdlOutcome::Job { self.commit_as_job() } else { self.commit() } {
                Err(error) if self.was_overtaken(&error) => self.interrupt.check()?,
                committed => return committed.map(|()| outcome),
            }
            // Even REPEATABLE READ takes another snapshot.
            self.rollback();
            self.has_read.set(false);
        }
    }

    /// Ends a transaction that has only staged a job and its relation. Unlike a commit, this takes
    /// the name at once and may leave the job to run in the background.
    fn commit_as_job(&self) -> Result<()> {
        let staged = self.catalog.borrow().staged().cloned();
        let draft =
            staged.as_ref().and_then(|staged| draft_of(staged.jobs.first()?, &self.catalog()));
        self.rollback();
        let Some((draft, staged)) = draft.zip(staged) else { return Ok(()) };
        self.frontend.meta.create_job(draft, staged.changes.clone(), self.wait())
    }

    /// Whether a commit failed only because other DDL came first. Running the statement again then
    /// gives the ordinary outcome, with IF EXISTS and CASCADE honoured.
    fn was_overtaken(&self, error: &Error) -> bool {
        use SqlState::*;
        match error.state {
            SerializationFailure => true,
            DuplicateTable
            | DuplicateSchema
            | DuplicateObject
            | UndefinedObject
            | DependentObjectsStillExist
            | UndefinedTable
            | UndefinedColumn
            | InvalidSchemaName => self.catalog_has_moved(),
            _ => false,
        }
    }
}

/// Returns `None` if the transaction has dropped the job's relation again.
fn draft_of(job: &PlannedJob, catalog: &Catalog) -> Option<JobDraft> {
    Some(JobDraft {
        database: catalog.database().id,
        relation: catalog.relation(job.relation)?.as_ref().clone(),
        graph: job.graph.clone(),
        statement: job.statement.clone(),
        options: job.options,
        is_secret: job.is_secret,
    })
}

//! Commits a transaction's catalog edits.
//!
//! The transaction's backfills cannot run inside one epoch, so they run first, on relations that
//! are stored but *unpublished*: no name leads to them, and recovery removes them. One last epoch
//! then publishes those relations, and applies the transaction's drops and rows. The rows reach the
//! new views as ordinary changes. The session has already tried them on those views, in
//! `Maintainer::try_out`.

use std::sync::Arc;

use super::coprocessor::{CatalogUpdate, Coprocessor};
use super::rebuild::after_type_changes;
use super::{JobDraft, jobs, placement};
use crate::catalog::{
    Access, Catalog, CatalogChange, Ending, Entry, EntryId, JobOptions, JobState, Relation,
    RelationKind, StagedChanges,
};
use crate::epoch::{PreparedCommit, Verdict};
use crate::error::{Error, Result, sql_error};
use crate::plan::RelationId;

impl Coprocessor {
    /// Creates the job of a statement that is a transaction by itself, under its name at once.
    pub(super) async fn create_staged_job(
        &mut self,
        draft: JobDraft,
        staged: &StagedChanges,
    ) -> Result<()> {
        if staged.is_overtaken_in(&self.catalog) {
            return Err(overtaken());
        }
        self.create_job(draft).await
    }

    pub(super) async fn prepare(
        &mut self,
        created: Vec<Relation>,
        jobs: Vec<JobDraft>,
    ) -> Result<()> {
        let unpublished = |relation| Relation { is_published: false, ..relation };
        let has_job = |relation: &Relation| jobs.iter().any(|job| job.relation.id == relation.id);
        let plain = created.into_iter().filter(|relation| !has_job(relation));
        let changes: Vec<_> = plain.map(|relation| unpublished(relation).into()).collect();
        self.apply(changes).await?;
        for draft in jobs {
            // COMMIT waits for the job, whatever `background_ddl` says.
            let options = JobOptions { is_background: false, ..draft.options };
            self.create_job(JobDraft { relation: unpublished(draft.relation), options, ..draft })
                .await?;
        }
        Ok(())
    }

    pub(super) async fn publish(
        &mut self,
        staged: &StagedChanges,
        writes: Arc<PreparedCommit>,
        prepared: &[RelationId],
    ) -> Result<Verdict> {
        fail::fail_point!("ddl-publishing");
        if staged.is_overtaken_in(&self.catalog) {
            return Err(overtaken());
        }
        if let Some(gone) = prepared.iter().find(|id| self.catalog.relation(**id).is_none()) {
            return Err(jobs::cancelled(*gone));
        }
        let (mut changes, mut system) = (Vec::new(), self.catalog.system);
        for change in staged.changes() {
            match change {
                CatalogChange::Delete(EntryId::Relation(id)) => {
                    changes.extend(self.removal_of_one(
                        *id,
                        &Ending::Cancelled,
                        self.progress_of(*id),
                    ));
                }
                CatalogChange::Put(Entry::Relation(relation)) => {
                    changes.extend(self.copy_history(relation));
                    changes.extend(self.publication(relation));
                }
                // A transaction stages a job to discard its plan, or else to change its options.
                CatalogChange::Put(Entry::Job(job)) if staged.drops(job.id) => {}
                CatalogChange::Put(Entry::Job(job)) => {
                    match job.state {
                        JobState::Initial | JobState::Unplanned { .. } => {
                            changes.extend(self.removal_of_fragments(job.id));
                        }
                        _ => changes.extend(placement::rescale(job, &self.catalog, &mut system)),
                    }
                    changes.push(change.clone());
                }
                other => changes.push(other.clone()),
            }
        }
        let is_rescaled = system != self.catalog.system;
        changes.extend(is_rescaled.then(|| system.into()));
        // The transaction's own jobs may have been planned before another one altered a type.
        let next = self.catalog.with(&changes);
        if self.leaves_a_job_behind(staged, &next, prepared) {
            return Err(overtaken());
        }
        changes.extend(next.handovers_since(&self.catalog));
        let jobs = next.jobs().map(|job| job.id);
        let alters_type = staged.alters_type();
        let suspects = jobs.filter(|job| alters_type || prepared.contains(job));
        changes.extend(after_type_changes(&next, suspects)?);
        let update = CatalogUpdate { changes, writes: Some(writes), is_recovery: false };
        let verdict = self.try_apply(update).await?;
        // A rescale replaces the actors, and the tracker must not wait for the old ones.
        next.jobs().filter(|_| is_rescaled).for_each(|job| self.track(job.id));
        Ok(verdict)
    }

    /// Whether a job would go on with the old query of a plain view or the old type of a column,
    /// or as if a table were still append-only. Creating a job takes no lock, so the transaction
    /// may not have seen it.
    fn leaves_a_job_behind(
        &self,
        staged: &StagedChanges,
        next: &Catalog,
        prepared: &[RelationId],
    ) -> bool {
        let mut outdated = Vec::new();
        for change in staged.changes() {
            let CatalogChange::Put(Entry::Relation(now)) = change else { continue };
            let Some(then) = self.catalog.relation(now.id) else { continue };
            outdated.extend(now.has_other_query_than(then).then_some(now.id));
            if now.has_left_append_only(then) {
                outdated.extend(self.catalog.jobs_relying_on_growth(now.id));
            }
            for column in now.retyped_since(then) {
                let reads = |(id, used): &(_, Vec<_>)| *id == now.id && used.contains(&column);
                let views = next.dependents(now.id).filter(|it| it.query().is_some());
                let readers = views.filter(|it| it.dependencies().iter().any(reads));
                outdated.extend(readers.map(|view| view.id));
            }
        }
        let jobs = next.jobs_built_on(outdated);
        jobs.iter().any(|job| !prepared.contains(job) && next.fragments_of(*job).next().is_some())
    }

    /// Removes the relations of a failed commit. It spares any that are published, since the commit
    /// may have been stored after all.
    pub(super) async fn discard(&mut self, mut prepared: Vec<RelationId>) -> Result<()> {
        prepared
            .retain(|id| self.catalog.relation(*id).is_some_and(|relation| !relation.is_published));
        self.abort(&prepared, &Ending::Cancelled).await
    }

    /// Returns the changes that store a staged relation. A view keeps the storage key that it was
    /// given when its job was placed. Its internal tables are published too, and get its schema and
    /// owner.
    fn publication(&self, staged: &Arc<Relation>) -> Vec<CatalogChange> {
        let mut relation = (**staged).clone();
        if let RelationKind::MaterializedView(view) = &mut relation.kind {
            view.key =
                self.catalog.relation(staged.id).and_then(|stored| stored.storage_key()).cloned();
        }
        let tables = self.catalog.fragments_of(staged.id).flat_map(|fragment| &fragment.tables);
        let tables = tables.filter_map(|table| self.catalog.relation(*table));
        let behind = tables.filter(|table| {
            !table.is_published
                || table.schema != staged.schema
                || table.access.owner != staged.access.owner
        });
        let follow = |table: &Arc<Relation>| {
            let access = Access { owner: staged.access.owner, grants: None };
            Relation { is_published: true, schema: staged.schema, access, ..(**table).clone() }
                .into()
        };
        behind.map(follow).chain([relation.into()]).collect()
    }
}

fn overtaken() -> Error {
    sql_error!(SerializationFailure, "could not serialize access due to concurrent DDL")
}

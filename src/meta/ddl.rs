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
use super::{JobDraft, jobs};
use crate::catalog::{
    Access, CatalogChange, Ending, Entry, EntryId, JobOptions, Relation, RelationKind,
    StagedChanges,
};
use crate::epoch::{PreparedCommit, Verdict};
use crate::error::{Result, bail};
use crate::plan::RelationId;

impl Coprocessor {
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
            bail!(SerializationFailure, "could not serialize access due to concurrent DDL");
        }
        if let Some(gone) = prepared.iter().find(|id| self.catalog.relation(**id).is_none()) {
            return Err(jobs::cancelled(*gone));
        }
        let mut changes = Vec::new();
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
                // A transaction stages a job only to discard its plan.
                CatalogChange::Put(Entry::Job(job)) => {
                    changes.extend(self.removal_of_fragments(job.id).chain([change.clone()]));
                }
                other => changes.push(other.clone()),
            }
        }
        // The transaction's own jobs may have been planned before another one altered a type.
        let next = self.catalog.with(&changes);
        let jobs = next.jobs().map(|job| job.id);
        let alters_type = staged.alters_type();
        let suspects = jobs.filter(|job| alters_type || prepared.contains(job));
        changes.extend(after_type_changes(&next, suspects)?);
        self.try_apply(CatalogUpdate { changes, writes: Some(writes), is_recovery: false }).await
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

//! Removes relations and their jobs from the catalog, and records how the jobs ended.

use std::collections::BTreeSet;

use super::Progress;
use super::coprocessor::Coprocessor;
use crate::catalog::{CatalogChange, EndedJob, Ending, EntryId, Job};
use crate::error::Result;
use crate::plan::RelationId;
use crate::types::Timestamp;

const MAX_ENDED_JOBS: usize = 1000;

impl Coprocessor {
    /// Removes these relations and all that depend on them. Their jobs may be in any state, and a
    /// relation that is already gone is skipped.
    pub(super) async fn abort(&mut self, ids: &[RelationId], ending: &Ending) -> Result<()> {
        let changes = self.removal(ids, ending, |job| self.progress_of(job));
        if !changes.is_empty() {
            fail::fail_point!("job-aborting");
            self.apply(changes).await?;
        }
        Ok(())
    }

    /// Returns the changes that [`Self::abort`] makes, without applying them.
    pub(super) fn removal(
        &self,
        ids: &[RelationId],
        ending: &Ending,
        progress: impl Fn(RelationId) -> Progress,
    ) -> Vec<CatalogChange> {
        let mut doomed = BTreeSet::new();
        let mut pending = ids.to_vec();
        while let Some(id) = pending.pop() {
            if self.catalog.relation(id).is_some() && doomed.insert(id) {
                pending.extend(self.catalog.dependents(id).map(|dependent| dependent.id));
            }
        }
        let removal = |id| match ids.contains(&id) {
            true => self.removal_of_one(id, ending, progress(id)),
            false => self.removal_of_one(id, &Ending::Cancelled, self.progress_of(id)),
        };
        doomed.into_iter().flat_map(removal).collect()
    }

    /// Returns the changes that delete one relation, with its job, fragments and internal tables.
    pub(super) fn removal_of_one(
        &self,
        id: RelationId,
        ending: &Ending,
        progress: Progress,
    ) -> Vec<CatalogChange> {
        let mut entries = vec![EntryId::Relation(id)];
        let copy = self.catalog.copy(id);
        let mut changes =
            copy.map_or_else(Vec::new, |copy| self.history(&copy.job, ending, progress));
        if let Some(job) = self.catalog.job(id) {
            entries.push(EntryId::Job(id));
            if job.is_unfinished() {
                changes = self.history(job, ending, progress);
            }
        }
        changes.extend(entries.into_iter().map(CatalogChange::Delete));
        changes.extend(self.removal_of_fragments(id));
        changes
    }

    /// Returns the changes that delete a job's fragments, with their mappings and internal tables.
    pub(super) fn removal_of_fragments(
        &self,
        job: RelationId,
    ) -> impl Iterator<Item = CatalogChange> {
        let entries = self.catalog.fragments_of(job).flat_map(|fragment| {
            let tables = fragment.tables.iter().copied().map(EntryId::Relation);
            tables.chain([EntryId::Fragment(fragment.id), EntryId::Mapping(fragment.id)])
        });
        entries.map(CatalogChange::Delete)
    }

    /// Returns the changes that add a job to the history of ended jobs, and that keep the history
    /// within [`MAX_ENDED_JOBS`].
    pub(super) fn history(
        &self,
        job: &Job,
        ending: &Ending,
        progress: Progress,
    ) -> Vec<CatalogChange> {
        let mut oldest: Vec<_> = self.catalog.ended_jobs().collect();
        oldest.sort_by_key(|ended| ended.ended_at);
        oldest.truncate((oldest.len() + 1).saturating_sub(MAX_ENDED_JOBS));
        let ended = EndedJob {
            job: job.clone(),
            name: self.name_of(job.id),
            ending: ending.clone(),
            rows_done: progress.rows_done,
            rows_total: progress.rows_total,
            ended_at: Timestamp::now(),
        };
        let forgotten =
            oldest.iter().map(|old| CatalogChange::Delete(EntryId::EndedJob(old.job.id)));
        forgotten.chain([ended.into()]).collect()
    }
}

//! Which jobs a new release must plan again, and what becomes of them until it has.

use std::collections::BTreeSet;

use super::{
    CORRECTION_COUNT, Catalog, CatalogChange, EntryId, Index, Job, JobOptions, JobState, Relation,
    RelationKind,
};
use crate::plan::RelationId;
use crate::types::{TimeZone, Timestamp};

/// Raise it with any change to what a job stores: the JSON of its fragments and internal tables,
/// its state, a view's rows, or the result or error of a function. Jobs of another layout are rebuilt.
pub const JOB_LAYOUT: u32 = 2;

impl Job {
    /// Whether this release might compute other rows or state than the one that planned it.
    pub fn is_outdated(&self) -> bool {
        self.layout != JOB_LAYOUT
            || self.zone_database.as_ref().is_some_and(|it| it != TimeZone::database_version())
    }
}

impl Relation {
    /// What a job that is planned now for this relation stores as [`Job::zone_database`].
    pub(super) fn zone_database(&self) -> Option<String> {
        let mut uses = self.definitions().into_iter().flat_map(|it| it.zone_use);
        uses.any(|it| it.reads_database).then(|| TimeZone::database_version().into())
    }
}

impl Catalog {
    /// The outdated jobs and all that are built on them. It needs no fragment.
    pub fn jobs_to_replan(&self) -> BTreeSet<RelationId> {
        let outdated = self.jobs().filter(|job| job.is_outdated()).map(|job| job.id);
        self.jobs_built_on(outdated.chain(self.uncorrected_jobs().map(|job| job.id)).collect())
    }

    /// These jobs, and all that are built on them.
    pub fn jobs_built_on(&self, mut pending: Vec<RelationId>) -> BTreeSet<RelationId> {
        let mut found = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                let dependents = self.dependents(id).filter(|it| it.as_table().is_none());
                pending.extend(dependents.map(|dependent| dependent.id));
            }
        }
        found.retain(|id| self.job(*id).is_some());
        found
    }

    /// The entries of a table's index on plain columns belong to the format: no function made them.
    pub fn keeps_rows(&self, job: &Job) -> bool {
        let index = self.relation(job.id).and_then(|relation| relation.as_index());
        matches!(job.state, JobState::Created | JobState::Unplanned { keeps_rows: true })
            && index.is_some_and(Index::is_plain)
            && self.indexed_table(job.id).is_some()
    }

    /// The entries of a job that has lost its fragments, and its rows unless it keeps them.
    pub fn unplanned(&self, job: &Job) -> Vec<CatalogChange> {
        let Some(relation) = self.relation(job.id) else { return Vec::new() };
        let mut job = Job {
            layout: JOB_LAYOUT,
            corrections: CORRECTION_COUNT,
            zone_database: relation.zone_database(),
            ..job.clone()
        };
        let keeps_rows = self.keeps_rows(&job);
        if job.is_abandoned() || !relation.is_published {
            // Recovery removes it.
            return vec![Job { state: JobState::Initial, ..job }.into()];
        }
        let state = JobState::Unplanned { keeps_rows };
        if keeps_rows {
            return vec![Job { state, ..job }.into()];
        }
        job.is_rebuild |= matches!(job.state, JobState::Created | JobState::Failed);
        let mut relation = Relation::clone(relation);
        if let RelationKind::MaterializedView(view) = &mut relation.kind {
            view.key = None;
        }
        let options = JobOptions { is_background: true, ..job.options };
        let job = Job { state, options, started_at: Timestamp::now(), ..job };
        vec![CatalogChange::Delete(EntryId::EndedJob(job.id)), job.into(), relation.into()]
    }
}

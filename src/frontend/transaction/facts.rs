//! What planning needs to know of the transaction, and for how long a plan then holds.

use super::Transaction;
use crate::catalog::{Catalog, JobState, RelationKind};
use crate::plan::{Facts, IndexFacts, Query, RelationFacts, RelationId};
use crate::txn::lookup_columns;

/// A plan is made again when a relation has grown or shrunk by this factor,
const DRIFT_FACTOR: u64 = 4;
/// not counting this many rows, so that small tables are not planned for over and over.
const DRIFT_ROWS: u64 = 32;

/// What a plan was made from.
#[derive(Clone, Debug)]
pub struct PlanStamp {
    catalog: (u64, Option<u64>),
    /// The relations that it scans, with their sizes.
    scanned: Vec<(RelationId, u64)>,
    /// It may spell out a view that others, who have not written its inputs, can simply read.
    may_evaluate: bool,
}

impl Transaction {
    /// Whether a materialized view is read by evaluating its query, because what is stored lacks
    /// this transaction's work or is being rebuilt.
    pub fn evaluates(&self, view: RelationId) -> bool {
        let is_bypassed = self.seen.borrow().catalog.job(view).is_some_and(|job| job.is_bypassed());
        if is_bypassed || self.unavailable.borrow().contains(&view) {
            return true;
        }
        if !self.workspace.has_written_anything() && self.staged.borrow().is_none() {
            return false;
        }
        let catalog = self.catalog();
        let kind = catalog.relation(view).map(|relation| &relation.kind);
        let is_fed = || {
            is_created(&catalog, view)
                && catalog.lineage(view).into_iter().any(|id| self.workspace.has_written(id))
        };
        matches!(kind, Some(RelationKind::MaterializedView(_))) && (self.creates(view) || is_fed())
    }

    pub fn facts(&self) -> impl Facts + '_ {
        TransactionFacts(self)
    }

    pub fn stamp(&self, query: &Query) -> PlanStamp {
        let catalog = self.catalog();
        let has_views = |table| {
            let mut dependents = catalog.dependents(table);
            dependents.any(|dependent| dependent.parent().is_none())
        };
        let scanned = query.relations();
        PlanStamp {
            catalog: self.catalog_identity(),
            may_evaluate: !self.unavailable.borrow().is_empty()
                || (self.may_evaluate() && scanned.iter().any(|id| has_views(*id))),
            scanned: scanned.into_iter().map(|id| (id, self.estimate_rows(id))).collect(),
        }
    }

    pub fn is_current(&self, stamp: &PlanStamp) -> bool {
        let still_suits = |&(id, then): &(RelationId, u64)| {
            !has_drifted(then, self.estimate_rows(id)) && !self.evaluates(id)
        };
        stamp.catalog == self.catalog_identity()
            && (!stamp.may_evaluate || self.may_evaluate())
            && stamp.scanned.iter().all(still_suits)
    }

    fn catalog_identity(&self) -> (u64, Option<u64>) {
        let edition = self.staged.borrow().as_ref().map(|staged| staged.edition);
        (self.seen.borrow().snapshot.catalog.version, edition)
    }

    fn may_evaluate(&self) -> bool {
        self.workspace.has_written_anything() || !self.unavailable.borrow().is_empty()
    }

    pub(super) fn estimate_rows(&self, relation: RelationId) -> u64 {
        let seen = self.seen.borrow();
        if seen.catalog.relation(relation).is_some_and(|it| it.query().is_some()) {
            return self.frontend.maintainer.newest(relation).map_or(0, |view| view.row_count());
        }
        self.workspace.estimate_rows(relation, seen.snapshot.row_count(relation))
    }
}

pub(super) fn has_drifted(then: u64, now: u64) -> bool {
    now.max(then) > DRIFT_FACTOR * now.min(then) + DRIFT_ROWS
}

struct TransactionFacts<'a>(&'a Transaction);

impl Facts for TransactionFacts<'_> {
    fn relation(&self, id: RelationId) -> RelationFacts {
        let catalog = self.0.catalog();
        let Some(relation) = catalog.relation(id) else { return RelationFacts::default() };
        let finished =
            catalog.indexes_on(id).filter(|(it, _)| it.is_published && is_created(&catalog, it.id));
        let indexes = finished.filter_map(|(it, index)| {
            Some(IndexFacts {
                id: it.id,
                columns: lookup_columns(index)?,
                is_unique: index.is_unique,
            })
        });
        RelationFacts {
            name: relation.name.clone(),
            rows: self.0.estimate_rows(id),
            key: relation.storage_key().cloned(),
            indexes: indexes.collect(),
            missing: relation.columns.iter().map(|column| column.missing.clone()).collect(),
        }
    }
}

fn is_created(catalog: &Catalog, job: RelationId) -> bool {
    catalog.job(job).is_some_and(|job| job.state == JobState::Created)
}

//! What planning needs to know of the transaction, and for how long a plan then holds.

use super::{Transaction, own_writes};
use crate::binder::{BindContext, refreshed};
use crate::catalog::{Catalog, JobState, RelationKind};
use crate::format::{Layout, Projection, keys};
use crate::plan::{Facts, IndexFacts, PartitionTree, Query, RelationFacts, RelationId};
use crate::storage::Direction;
use crate::system;
use crate::txn::lookup_columns;
use crate::types::{Datum, TimeZone};

/// A plan is made again when a relation has grown or shrunk by more than this factor.
const DRIFT_FACTOR: u64 = 4;
/// A change of this many rows is ignored, so that small tables are not planned for over and over.
const DRIFT_ROWS: u64 = 32;
/// A table is stored in the order of a hash, so this many of its first rows are a fair sample.
const SAMPLED_ROWS: usize = 512;

/// Records what a plan was made from, so that a later statement can tell whether it still holds.
#[derive(Clone, Debug)]
pub struct PlanStamp {
    catalog_version: (u64, Option<u64>),
    /// The relations that the plan scans, with their sizes.
    scanned: Vec<(RelationId, u64)>,
    /// The plan is the best one whatever those sizes are.
    pub suits_any_size: bool,
    /// The plan may evaluate a view's query. A transaction that has not had to do so plans
    /// anew, and may then read the stored view.
    may_evaluate: bool,
}

/// The sizes, indexes and views that one transaction can use.
#[derive(Clone, Copy)]
pub struct TransactionFacts<'a>(pub(super) &'a Transaction);

impl TransactionFacts<'_> {
    /// Tells whether a materialized view is read by evaluating its query, because its stored rows
    /// are being rebuilt, or lack work of this transaction that a private step should not apply.
    pub(super) fn evaluates(self, view: RelationId) -> bool {
        let Transaction { workspace, views, .. } = self.0;
        let private = self.0.catalog.borrow();
        let catalog = private.current();
        if catalog.job(view).is_some_and(|job| job.is_bypassed()) || views.is_unavailable(view) {
            return true;
        }
        if !workspace.has_written_anything() && private.staged().is_none() {
            return false;
        }
        let kind = catalog.relation(view).map(|relation| &relation.kind);
        let is_fed = || {
            is_created(catalog, view)
                && own_writes::is_fed(self.0, view, catalog)
                && !own_writes::is_worth_stepping(self.0, view)
        };
        let is_outdated = || {
            private.staged().is_some_and(|staged| staged.changes.alters_type())
                && (catalog.lineage(view).into_iter())
                    .flat_map(|job| catalog.fragments_of(job))
                    .any(|fragment| !matches!(refreshed(catalog, &fragment.plan), Ok(None)))
        };
        matches!(kind, Some(RelationKind::MaterializedView(_)))
            && (private.creates(view) || is_fed() || is_outdated())
    }

    pub fn stamp(self, query: &Query) -> PlanStamp {
        let catalog = self.0.catalog();
        let has_views = |table| {
            let mut dependents =
                catalog.with_ancestors(table).flat_map(|it| catalog.dependents(it.id));
            dependents.any(|dependent| dependent.parent().is_none())
        };
        let scanned = query.relations();
        PlanStamp {
            catalog_version: self.0.catalog.borrow().version(),
            may_evaluate: self.0.views.is_any_unavailable()
                || (self.may_evaluate() && scanned.iter().any(|id| has_views(*id))),
            suits_any_size: false,
            scanned: scanned.into_iter().map(|id| (id, self.estimate_rows(id))).collect(),
        }
    }

    pub fn is_current(self, stamp: &PlanStamp) -> bool {
        let still_suits = |&(id, then): &(RelationId, u64)| {
            (stamp.suits_any_size || !has_drifted(then, self.estimate_rows(id)))
                && !self.evaluates(id)
        };
        stamp.catalog_version == self.0.catalog.borrow().version()
            && (!stamp.may_evaluate || self.may_evaluate())
            && stamp.scanned.iter().all(still_suits)
    }

    fn may_evaluate(self) -> bool {
        self.0.views.has_evaluated.get() || self.0.views.is_any_unavailable()
    }

    pub(super) fn estimate_rows(self, relation: RelationId) -> u64 {
        let Transaction { frontend, workspace, snapshot, .. } = self.0;
        let catalog = self.0.borrow_catalog();
        let found = catalog.relation(relation);
        if found.is_some_and(|it| it.is_partitioned()) {
            return catalog.leaves(relation).iter().map(|leaf| self.estimate_rows(leaf.id)).sum();
        }
        if found.is_some_and(|it| it.query().is_some()) {
            let version = frontend.maintainer.newest(relation);
            let version =
                version.or_else(|| frontend.maintainer.newest(self.predecessor(relation)?));
            return version.map_or(0, |view| view.row_count());
        }
        workspace.estimate_rows(relation, snapshot.borrow().row_count(relation))
    }

    /// Returns the view that this transaction replaces by `view`, whose size is the best guess.
    fn predecessor(self, view: RelationId) -> Option<RelationId> {
        let private = self.0.catalog.borrow();
        let first = private.current().relation(view).filter(|_| private.creates(view))?.first_id();
        let mut views = private.committed().relations().filter(|it| it.is_published);
        views.find(|it| it.first_id() == first).map(|it| it.id)
    }
}

pub(super) fn has_drifted(then: u64, now: u64) -> bool {
    now.max(then) > DRIFT_FACTOR * now.min(then) + DRIFT_ROWS
}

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
            is_append_only: relation.is_append_only(),
            is_table: relation.as_table().is_some(),
            rows: self.estimate_rows(id),
            key: relation.storage_key().cloned(),
            indexes: indexes.chain(system::indexes(relation)).collect(),
            missing: relation.columns.iter().map(|column| column.missing.clone()).collect(),
        }
    }

    fn partitions(&self, table: RelationId) -> Option<PartitionTree> {
        let catalog = &*self.0.borrow_catalog();
        let table = catalog.relation(table).filter(|table| table.is_partitioned())?;
        let zone = &TimeZone::utc();
        let binder = BindContext { catalog, search_path: &[], zone, evaluates: &|_| false };
        // If a key cannot be bound, the scan stays in the plan, and fails when it is opened.
        binder.partition_tree(table).ok()?
    }

    fn most_rows_per_first_key_value(&self, table: RelationId) -> Option<usize> {
        let (catalog, snapshot) = (self.0.catalog(), self.0.snapshot());
        let key = catalog.relation(table)?.storage_key()?;
        let projection = Projection::new(Layout::Row, &[(key.columns.first()?.0, Datum::Null)]);
        let (range, mut values, mut whole_vnodes) = (keys::relation_range(table), Vec::new(), 0);
        let mut cursor = snapshot.store.cursor(&range, Direction::Forward);
        while values.len() < SAMPLED_ROWS {
            let (key, value) = cursor.next().ok()??;
            whole_vnodes = u64::from(keys::vnode(key).0);
            projection.decode(key, value, |row, _| values.push(row)).ok()?;
        }
        // If these vnodes hold far less than their share, others have values with many rows.
        let share = snapshot.row_count(table) * whole_vnodes / u64::from(key.vnode_count);
        if share > 3 * SAMPLED_ROWS as u64 / 2 {
            return None;
        }
        values.chunk_by(|a, b| a[0].compare(&b[0]).is_eq()).map(<[_]>::len).max()
    }
}

fn is_created(catalog: &Catalog, job: RelationId) -> bool {
    catalog.job(job).is_some_and(|job| job.state == JobState::Created)
}

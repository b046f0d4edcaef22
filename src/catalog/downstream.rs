//! The views and indexes that are built on a relation.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Catalog, JobState, Relation};
use crate::plan::RelationId;
use crate::plan::fragment::{Head, OperatorPlan};

impl Catalog {
    /// The published views of either kind that read a relation, directly or not. Each comes after
    /// those of them that it reads.
    pub fn views_built_on(&self, id: RelationId) -> Vec<RelationId> {
        let (mut seen, mut finished) = (BTreeSet::new(), Vec::new());
        let mut pending = vec![(id, false)];
        while let Some((next, has_had_readers)) = pending.pop() {
            if has_had_readers {
                finished.push(next);
            } else if seen.insert(next) {
                pending.push((next, true));
                let readers =
                    self.dependents(next).filter(|it| it.is_published && it.query().is_some());
                pending.extend(readers.map(|reader| (reader.id, false)));
            }
        }
        finished.into_iter().rev().skip(1).collect()
    }

    /// The finished unique indexes of a view that its query does not keep from having duplicates.
    pub fn checked_indexes_on(&self, view: RelationId) -> impl Iterator<Item = &Arc<Relation>> {
        let is_checked = |index| {
            self.job(index).is_some_and(|job| job.state == JobState::Created)
                && (self.fragments_of(index))
                    .any(|it| matches!(it.plan.head, Head::Operator(OperatorPlan::Unique(_))))
        };
        let indexes = self.indexes_on(view).map(|(relation, _)| relation);
        indexes.filter(move |index| index.is_published && is_checked(index.id))
    }
}

//! What is built on a relation, and what takes a view's place when it is replaced.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Catalog, Definition, IndexKey, JobState, Relation, RelationKind};
use crate::plan::fragment::{Head, OperatorPlan};
use crate::plan::{ColumnId, RelationId};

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

    /// The other materialized views that replace this one or are being filled to do so.
    pub fn successors_of(&self, view: &Relation) -> impl Iterator<Item = &Arc<Relation>> {
        let (id, first) = (view.id, view.first_id());
        let views = self.jobs().filter_map(|job| self.relation(job.id));
        views.filter(move |it| it.id > id && it.first_id() == first)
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

impl Relation {
    /// The id that the relation had when it was created, before any replacement.
    pub fn first_id(&self) -> RelationId {
        match &self.kind {
            RelationKind::MaterializedView(view) => view.first_id.unwrap_or(self.id),
            _ => self.id,
        }
    }

    /// Whether its columns have the same names and types as those of `other`, in the same order.
    pub fn has_columns_of(&self, other: &Self) -> bool {
        let [own, other] =
            [self, other].map(|it| it.live_columns().map(|(_, it)| (&it.name, it.ty, it.typmod)));
        own.eq(other)
    }

    /// Whether this is a plain view that has been replaced since it was `then`.
    pub fn has_other_query_than(&self, then: &Self) -> bool {
        matches!(
            (&self.kind, &then.kind),
            (RelationKind::View(now), RelationKind::View(then))
                if now.sql != then.sql || now.zone != then.zone
        )
    }

    /// The columns of a local table or a view that have been given another type since it was `then`.
    pub fn retyped_since(&self, then: &Self) -> impl Iterator<Item = ColumnId> {
        let columns = self.live_columns().filter(|_| self.origin().is_none());
        let retyped = columns
            .filter(|(id, now)| then.column(*id).is_some_and(|it| it.ty.oid() != now.ty.oid()));
        retyped.map(|(id, _)| id)
    }

    /// The same SQL as [`Self::definitions`].
    pub fn definitions_mut(&mut self) -> Vec<&mut Definition> {
        let mut all: Vec<_> = self.columns.iter_mut().flat_map(|it| &mut it.default).collect();
        match &mut self.kind {
            RelationKind::Table(table) => {
                all.extend(table.checks.iter_mut().map(|check| &mut check.condition));
            }
            RelationKind::View(definition) => all.push(definition),
            RelationKind::MaterializedView(view) => all.push(&mut view.definition),
            RelationKind::Index(index) => {
                all.extend(&mut index.predicate);
                all.extend(index.keys.iter_mut().filter_map(|(key, _)| match key {
                    IndexKey::Expression(definition) => Some(definition),
                    IndexKey::Column(_) => None,
                }));
            }
            RelationKind::Sequence(_) | RelationKind::Internal(_) | RelationKind::System => {}
        }
        all
    }
}

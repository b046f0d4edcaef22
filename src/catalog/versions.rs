//! The versions of a relation: which one replaces which, and how two of them differ.

use std::sync::Arc;

use super::{Catalog, Relation, RelationKind};
use crate::plan::{ColumnId, RelationId};

impl Catalog {
    /// The other materialized views that replace this one or are being filled to do so.
    pub fn successors_of(&self, view: &Relation) -> impl Iterator<Item = &Arc<Relation>> {
        let (id, first) = (view.id, view.first_id());
        let views = self.jobs().filter_map(|job| self.relation(job.id));
        views.filter(move |it| it.id > id && it.first_id() == first)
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
}

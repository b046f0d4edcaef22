//! Partitioned tables and their partitions. A partition names its parent, and depends on it.
//!
//! An index on a partitioned table has neither entries nor a job. Its partitions are indexes on the
//! table's partitions. Columns, checks and foreign keys are copied to each partition, and count as
//! *inherited* there for as long as the parent has their like.

use std::iter;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Catalog, Definition, ForeignKey, IndexKey, Relation};
use crate::plan::{ColumnId, PartitionBound, RelationId};

/// The place of a table or an index in a tree of partitions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partitioning {
    /// It is set for a partitioned table.
    pub key: Option<PartitionKey>,
    /// The table or the index of which this one is a partition.
    pub parent: Option<RelationId>,
    /// It is set for a table that is a partition.
    pub bound: Option<PartitionBound>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionKey {
    pub strategy: PartitionStrategy,
    pub values: Vec<IndexKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartitionStrategy {
    Range,
    List,
    Hash,
}

impl PartitionStrategy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::List => "list",
            Self::Hash => "hash",
        }
    }
}

impl Partitioning {
    pub fn is_absent(&self) -> bool {
        self.key.is_none() && self.parent.is_none()
    }

    pub fn key_values(&self) -> &[IndexKey] {
        self.key.as_ref().map_or(&[], |key| &key.values)
    }

    pub(super) fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.key_values().iter().filter_map(|value| match value {
            IndexKey::Expression(definition) => Some(definition),
            IndexKey::Column(_) => None,
        })
    }

    pub(super) fn definitions_mut(&mut self) -> impl Iterator<Item = &mut Definition> {
        self.key.iter_mut().flat_map(|key| &mut key.values).filter_map(|value| match value {
            IndexKey::Expression(definition) => Some(definition),
            IndexKey::Column(_) => None,
        })
    }
}

impl Relation {
    /// Whether it is a partitioned table.
    pub fn is_partitioned(&self) -> bool {
        self.partitioning.key.is_some()
    }

    pub fn is_default_partition(&self) -> bool {
        self.partitioning.bound == Some(PartitionBound::Default)
    }

    /// Finds the column of another table in the same tree that has the name of one of this table's.
    pub fn column_in(&self, other: &Self, id: ColumnId) -> Option<ColumnId> {
        let name = &self.column(id)?.name;
        match other.column(id) {
            Some(column) if column.name == *name => Some(id),
            _ => other.column_named(name).map(|(id, _)| id),
        }
    }

    /// Does what [`Self::column_in`] does for each place in a table row.
    pub fn columns_in(&self, other: &Self) -> Vec<Option<ColumnId>> {
        (0..).take(self.columns.len()).map(|id| self.column_in(other, ColumnId(id))).collect()
    }

    pub fn same_columns_in(&self, other: &Self, ids: &[ColumnId]) -> Vec<ColumnId> {
        ids.iter().filter_map(|id| self.column_in(other, *id)).collect()
    }

    /// Returns one of this table's foreign keys as a partition has it.
    pub fn foreign_key_in(&self, partition: &Self, key: &ForeignKey) -> ForeignKey {
        let columns = self.same_columns_in(partition, &key.columns);
        ForeignKey { columns, comment: None, ..key.clone() }
    }
}

impl ForeignKey {
    pub fn differs_only_in_name(&self, other: &Self) -> bool {
        self.index == other.index
            && *self
                == Self { name: self.name.clone(), comment: self.comment.clone(), ..other.clone() }
    }
}

impl Catalog {
    /// The partitions directly beneath a table or an index, in order of id.
    pub fn partitions_of(&self, id: RelationId) -> impl Iterator<Item = &Arc<Relation>> {
        self.dependents(id).filter(move |it| it.is_published && it.partitioning.parent == Some(id))
    }

    pub fn partition_parent(&self, relation: &Relation) -> Option<&Arc<Relation>> {
        self.relation(relation.partitioning.parent?)
    }

    /// The relation, its parent, and so on up to the root.
    pub fn with_ancestors(&self, id: RelationId) -> impl Iterator<Item = &Arc<Relation>> {
        iter::successors(self.relation(id), |relation| self.partition_parent(relation))
    }

    /// The relation, and then all that lies beneath it, level by level.
    pub fn with_descendants(&self, id: RelationId) -> Vec<&Arc<Relation>> {
        let (mut all, mut next) = (Vec::from_iter(self.relation(id)), 0);
        while let Some(id) = all.get(next).map(|relation| relation.id) {
            all.extend(self.partitions_of(id));
            next += 1;
        }
        all
    }

    /// The tables that store a partitioned table's rows. Any other relation is its own only leaf.
    pub fn leaves(&self, id: RelationId) -> Vec<&Arc<Relation>> {
        let mut all = match self.relation(id) {
            Some(table) if table.is_partitioned() => self.with_descendants(id),
            other => Vec::from_iter(other),
        };
        all.retain(|table| !table.is_partitioned());
        all
    }

    pub fn is_partitioned_index(&self, relation: &Relation) -> bool {
        relation
            .as_index()
            .and_then(|it| self.relation(it.on))
            .is_some_and(|it| it.is_partitioned())
    }

    /// Whether every leaf beneath an index's table has its part of the index. One that was created
    /// ON ONLY the table lacks some until they are attached.
    pub fn covers_all_partitions(&self, index: &Relation) -> bool {
        let table = index.as_index().and_then(|index| self.relation(index.on));
        table.filter(|table| table.is_partitioned()).is_none_or(|table| {
            self.with_descendants(index.id).len() == self.with_descendants(table.id).len()
        })
    }

    /// Finds the foreign key of a partition's parent from which it has this one.
    pub fn inherited_from(&self, table: &Relation, key: &ForeignKey) -> Option<&ForeignKey> {
        let parent = self.partition_parent(table)?;
        let is_same = |it: &&ForeignKey| parent.foreign_key_in(table, it).differs_only_in_name(key);
        parent.foreign_keys().iter().find(is_same)
    }

    pub fn inherits_check(&self, table: &Relation, name: &str) -> bool {
        let parent = self.partition_parent(table).and_then(|parent| parent.as_table());
        parent.is_some_and(|parent| parent.checks.iter().any(|check| check.name == name))
    }

    /// The foreign keys that refer to a table's rows, whether they name it or one of its ancestors.
    pub fn references_into(
        &self,
        table: RelationId,
    ) -> impl Iterator<Item = (&Arc<Relation>, &ForeignKey)> {
        self.with_ancestors(table).flat_map(|table| self.references_to(table.id))
    }

    /// All that decides which rows a table takes, where they go, and whose change logs get them.
    pub fn placement(&self, table: RelationId) -> Vec<(RelationId, &Partitioning)> {
        let mut all = Vec::new();
        for level in self.with_ancestors(table).filter(|it| !it.partitioning.is_absent()) {
            all.push(level);
            let parent = level.partitioning.parent.filter(|_| level.is_default_partition());
            all.extend(parent.into_iter().flat_map(|parent| self.partitions_of(parent)));
        }
        all.extend(self.partitions_of(table));
        all.into_iter().map(|table| (table.id, &table.partitioning)).collect()
    }
}

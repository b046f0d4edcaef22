//! What the planner may know about a relation.

use serde::{Deserialize, Serialize};

use super::{ColumnId, PartitionTree, RelationId};
use crate::types::{Datum, SortOrder};

/// How a relation's rows are stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StorageKey {
    /// Empty for a table without a primary key, which is keyed by a hidden row id, and for a view
    /// of at most one row.
    pub columns: Vec<(ColumnId, SortOrder)>,
    /// No two rows share `columns`, NULLs counting as equal. False for a table keyed by row id.
    pub is_unique: bool,
    /// A row's vnode is the hash of this many leading values of its key, so a lookup by those
    /// values visits one vnode. A table hashes one value, which keeps an order's lines together. It
    /// is `None` if the key does not decide the vnode.
    pub hashed_values: Option<usize>,
    pub vnode_count: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RelationFacts {
    pub name: String,
    pub rows: u64,
    /// None for a system table, or a view that is read by evaluating its query.
    pub key: Option<StorageKey>,
    /// Finished indexes on plain columns, without a predicate. For a system table, the columns by
    /// which it can be looked up.
    pub indexes: Vec<IndexFacts>,
    /// The value of each column, by [`ColumnId`], in rows stored before it was added.
    pub missing: Vec<Datum>,
    /// Whether it is a table whose rows can be neither changed nor removed.
    pub is_append_only: bool,
    /// Whether it is a user's table, as opposed to a view, an index or a system table.
    pub is_table: bool,
}

impl RelationFacts {
    /// Whether its rows are computed when they are read, so that its indexes are not relations.
    pub fn is_computed(&self) -> bool {
        self.key.is_none()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexFacts {
    pub id: RelationId,
    pub columns: Vec<(ColumnId, SortOrder)>,
    pub is_unique: bool,
}

/// The planner's view of the catalog.
pub trait Facts {
    fn relation(&self, id: RelationId) -> RelationFacts;

    /// It is None unless the relation is a partitioned table.
    fn partitions(&self, _table: RelationId) -> Option<PartitionTree> {
        None
    }

    /// The most rows that share the first column of a table's primary key, in a sample of its rows.
    /// It is None if the table has too few rows to tell, or if they are spread unevenly.
    fn most_rows_per_first_key_value(&self, _table: RelationId) -> Option<usize> {
        None
    }
}

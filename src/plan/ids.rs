//! The names by which a plan refers to the catalog. They survive renames.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A table, view, index, sequence or internal table. It is also the relation's OID and its job's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RelationId(pub u32);

/// A column's position, from 0, among all the columns that its relation has ever had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ColumnId(pub u16);

impl ColumnId {
    /// An oid pseudo-column of a partitioned table: the leaf that holds the row.
    pub const PARTITION: ColumnId = ColumnId(u16::MAX - 8);
    /// A bytea pseudo-column: where the row is stored (vnode and key).
    pub const LOCATOR: ColumnId = ColumnId(u16::MAX);
    /// A bytea pseudo-column of a table: the whole row, as it is stored.
    pub const STORED_VALUE: ColumnId = ColumnId(u16::MAX - 1);
}

impl fmt::Display for RelationId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl fmt::Display for ColumnId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

//! INSERT, UPDATE and DELETE as a plan node.
//!
//! A *table row* has one value per [`super::ColumnId`], dropped columns included (NULL, typed int4).

use std::sync::Arc;

use super::{PartitionTree, Plan, RelationId};
use crate::error::Result;
use crate::expr::{Env, Expr};
use crate::types::{DataType, Datum};

/// Gives a row for each row that it writes: the new table row, or the old one for a delete. An
/// update or a delete appends its input's columns. RETURNING is a projection above this node, which
/// is otherwise the root of the plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub target: WriteTarget,
    pub input: Plan,
    pub action: WriteAction,
    /// In a MERGE, it is an error to reach a row that the statement has already changed.
    pub is_merge: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WriteTarget {
    pub table: RelationId,
    pub types: Vec<DataType>,
    /// Named CHECK constraints, over the table row. A partition's bound has an empty name.
    pub checks: Vec<(String, Expr)>,
    pub unique_indexes: Vec<UniqueIndex>,
    /// The position of each generated column, and its expression over the table row.
    pub generated: Vec<(usize, Expr)>,
    /// It is set for a partitioned table, whose rows go to its leaves.
    pub partitions: Option<Arc<PartitionTree>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UniqueIndex {
    pub id: RelationId,
    pub keys: Vec<Expr>,
    pub predicate: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WriteAction {
    /// The input gives whole table rows, defaults and casts applied.
    Insert { on_conflict: Option<OnConflict> },
    /// Input column 0 is the locator, and the old table row follows it. `row` is the new table row,
    /// over the input.
    Update { row: Vec<Expr> },
    /// Input column 0 is the locator, and the old table row follows it.
    Delete,
    /// Input column 0 is the locator, and column 1 the row's stored value. This is only ever the root
    /// of a plan, and its rows are empty.
    DeleteStored,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OnConflict {
    /// The unique indexes whose violation counts as a conflict. The table's own id stands for its
    /// storage key, and that of a partitioned table for all the keys of its leaves.
    pub arbiters: Vec<RelationId>,
    /// None for DO NOTHING.
    pub update: Option<ConflictUpdate>,
}

/// Its expressions read the existing table row, then EXCLUDED's.
#[derive(Clone, Debug, PartialEq)]
pub struct ConflictUpdate {
    pub row: Vec<Expr>,
    pub filter: Option<Expr>,
}

impl WriteTarget {
    /// Computes the generated columns of a new table row.
    pub fn generate(&self, row: &mut [Datum], env: &dyn Env) -> Result<()> {
        for (place, value) in &self.generated {
            row[*place] = crate::expr::unstyled(env, |env| value.eval(row, env))?;
        }
        Ok(())
    }
}

impl WriteAction {
    /// Whether the input's columns follow the table row in the result.
    pub fn gives_input(&self) -> bool {
        matches!(self, Self::Update { .. } | Self::Delete)
    }
}

//! The shape of a job: fragments, and the exchanges between them.

use serde::{Deserialize, Serialize};

use super::OperatorPlan;
use crate::expr::{Expr, SetCall};
use crate::plan::{ColumnId, RelationId};
use crate::types::{DataType, Datum, SortOrder, TimeZone};

/// The fragments of one job, as they leave the planner.
#[derive(Clone, Debug, PartialEq)]
pub struct JobGraph {
    /// Upstream first. The last one, and only it, has [`Output::Materialize`].
    pub fragments: Vec<FragmentDraft>,
}

/// A fragment before the scheduler has given it an id, a vnode count and actors.
#[derive(Clone, Debug, PartialEq)]
pub struct FragmentDraft {
    pub plan: FragmentPlan,
    pub distribution: Distribution,
    /// By slot.
    pub tables: Vec<DraftTable>,
}

/// Where a fragment's vnodes come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Distribution {
    /// The job's vnode count.
    Hash,
    /// One vnode.
    Single,
    /// A scan shares the vnodes of the relation it reads.
    Upstream(RelationId),
}

/// An internal table before the scheduler has given it an id, a fragment and a vnode count.
#[derive(Clone, Debug, PartialEq)]
pub struct DraftTable {
    /// What the fragment keeps in it: "groups", "left"...
    pub role: &'static str,
    pub columns: Vec<(String, DataType)>,
    /// Its operator reads it by groups, whose rows share a stored value while they are few.
    pub is_packed: bool,
}

impl DraftTable {
    /// A table of a column for each of `values`, named by position, and then the `named` ones.
    pub(super) fn new(role: &'static str, values: &[DataType], named: &[(&str, DataType)]) -> Self {
        let values = values.iter().enumerate().map(|(index, ty)| (format!("c{index}"), *ty));
        let named = named.iter().map(|(name, ty)| (name.to_string(), *ty));
        Self { role, columns: values.chain(named).collect(), is_packed: false }
    }

    pub(super) fn packed(self) -> Self {
        Self { is_packed: true, ..self }
    }
}

/// One head, then stateless steps, then the outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FragmentPlan {
    pub head: Head,
    pub steps: Vec<Step>,
    pub outputs: Vec<Output>,
    /// Pinned at creation, so that a row is retracted as it was added.
    pub zone: TimeZone,
}

/// The source of a fragment's changes, and the owner of all its state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Head {
    Scan(ScanHead),
    Operator(OperatorPlan),
}

/// Backfills from a relation, and passes on its changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanHead {
    pub relation: RelationId,
    /// Each with its value in rows stored before the column was added. May hold
    /// [`ColumnId::LOCATOR`].
    pub columns: Vec<(ColumnId, Datum)>,
    /// A job's scans backfill in ascending phases, which keeps it linear: the inner side of an
    /// outer or anti join, and a side that aggregates, is complete before the other side arrives.
    pub phase: u32,
}

impl ScanHead {
    /// A scan's one table.
    pub fn positions_table() -> DraftTable {
        let columns = [
            ("vnode", DataType::Int4),
            ("position", DataType::Bytea),
            ("last_key", DataType::Bytea),
        ];
        DraftTable::new("positions", &[], &columns)
    }
}

/// Turns each change into any number of others, in the same vnode and without state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Filter(Expr),
    Project(Vec<Expr>),
    /// Appends the columns of set-returning calls, and then an ordinal if asked for.
    Expand {
        calls: Vec<SetCall>,
        ordinality: bool,
    },
    /// Gives as many copies of the row as the expression says, and none unless it is positive.
    Repeat(Expr),
}

/// Where a fragment's changes go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Output {
    /// To `port` of the job's fragment number `to`, at the vnode that `key` hashes to.
    /// Several fragments may feed one port.
    Exchange { to: usize, port: usize, key: Vec<usize> },
    /// Stores each row in the vnode where it is.
    Materialize {
        /// A unique key if one is known, and otherwise all columns.
        key: Vec<(usize, SortOrder)>,
        is_unique: bool,
        /// The vnode is the hash of exactly the `key` columns, in default order.
        is_hashed: bool,
    },
}

//! The shape of a job: fragments, and the exchanges between them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{OperatorPlan, OrderColumn};
use crate::expr::{Expr, SetCall};
use crate::plan::{ColumnId, RelationId};
use crate::types::{DataType, Datum, SortOrder, TimeZone};

/// The fragments of one job, as they leave the planner.
#[derive(Clone, Debug, PartialEq)]
pub struct JobGraph {
    /// The fragments, each after those that feed it unless it has a [`Hold`]. Only the last one has [`Output::Materialize`].
    pub fragments: Vec<FragmentDraft>,
    /// The view's own ORDER BY.
    pub order: Vec<OrderColumn>,
}

/// A fragment before the scheduler has given it an id, a vnode count and actors.
#[derive(Clone, Debug, PartialEq)]
pub struct FragmentDraft {
    pub plan: FragmentPlan,
    pub distribution: Distribution,
    /// The fragment's internal tables. An operator refers to a table by its *slot*, which is its
    /// position here.
    pub tables: Vec<DraftTable>,
}

/// Where a fragment's vnodes come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Distribution {
    /// The fragment has as many vnodes as the job, and rows are hashed among them.
    Hash,
    /// The fragment has a single vnode.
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
    /// Whether the rows of one key share a stored value while they are few. That suits an operator
    /// that reads all the rows of a key together.
    pub is_packed: bool,
}

impl DraftTable {
    /// Makes a table with a column for each of `values`, named `c0`, `c1` and so on, followed by
    /// the `named` columns.
    pub(super) fn new(role: &'static str, values: &[DataType], named: &[(&str, DataType)]) -> Self {
        let values = values.iter().enumerate().map(|(index, ty)| (format!("c{index}"), *ty));
        let named = named.iter().map(|(name, ty)| (name.to_string(), *ty));
        Self { role, columns: values.chain(named).collect(), is_packed: false }
    }

    pub(super) fn packed(self) -> Self {
        Self { is_packed: true, ..self }
    }
}

/// What a fragment does. Changes come from the head, pass through the transforms in order, and go
/// to the outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FragmentPlan {
    pub head: Head,
    #[serde(rename = "steps")]
    pub transforms: Vec<Transform>,
    pub outputs: Vec<Output>,
    /// The further transforms that apply to only one output, by that output's position. Each reader
    /// of a shared plan has its own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub forks: BTreeMap<usize, Vec<Transform>>,
    /// The time zone is fixed when the view is created, so that a row is retracted with the same
    /// values that it was added with.
    pub zone: TimeZone,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// Whether an error is stored with the row that raised it. That changes the error's key, so a
    /// fragment that was planned without it stays so.
    #[serde(default)]
    pub quotes_failing_rows: bool,
}

/// Makes the changes that are sent to a fragment wait for a later piece. Only such a fragment may
/// be fed by one with a higher number, which closes the loop of a recursion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hold {
    /// The fragment is a recursion's entry, and takes one round at a time, by the number in
    /// `column`. `exit` is the number of the fragment by which rows leave that recursion.
    ByRound { column: usize, exit: usize },
    /// The fragment is a recursion's exit, and waits until no round is left.
    UntilSettled,
}

impl FragmentPlan {
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let mut exprs = match &mut self.head {
            Head::Scan(_) => Vec::new(),
            Head::Operator(operator) => operator.exprs_mut(),
        };
        for transform in self.transforms.iter_mut().chain(self.forks.values_mut().flatten()) {
            match transform {
                Transform::Filter(expr) | Transform::Repeat(expr) => exprs.push(expr),
                Transform::Project(list) => exprs.extend(list),
                Transform::Expand { calls, .. } => {
                    exprs.extend(calls.iter_mut().flat_map(|call| &mut call.args));
                }
            }
        }
        exprs
    }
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
    /// The columns to read, each with the value that it has in rows stored before it was added.
    /// They may include [`ColumnId::LOCATOR`].
    pub columns: Vec<(ColumnId, Datum)>,
    /// A job backfills its scans in ascending order of phase. The inner side of an outer or anti
    /// join, and a side that aggregates, is then complete before the other side arrives, so the
    /// join does not emit rows only to retract them.
    pub phase: u32,
    /// Whether it feeds the right side of a lookup join. It then has no backfill.
    #[serde(default)]
    pub is_looked_up: bool,
}

impl ScanHead {
    /// A scan's only internal table, which records how far the backfill has read in each vnode.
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
pub enum Transform {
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
    /// Sends each change to input number `port` of the job's fragment number `to`, at the vnode
    /// that its `key` columns hash to. Several fragments may feed one port.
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

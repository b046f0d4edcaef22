//! Relational plans, their rewrites and their fragments.
//!
//! The binder makes a [`Query`], which is a tree of [`Plan`] nodes and its subqueries. [`optimize`]
//! prepares it to run once, and [`fragment::plan_view`] to be maintained as a view. Both turn
//! subqueries into joins (`decorrelate`) and then apply the rewrites (`rewrite`).
//!
//! A plan holds ids and positions, never names, and learns what it needs about a relation through
//! [`Facts`]. `tests/plans` shows the plans of many queries.

mod decorrelate;
mod estimate;
mod explain;
mod exprs;
mod facts;
mod fold;
pub mod fragment;
mod guards;
mod ids;
mod keys;
mod lookup;
mod partition;
mod query;
mod rewrite;
mod shapes;
mod shared;
mod tree;
mod walk;
mod write;

pub use explain::describe_range;
pub use facts::{Facts, IndexFacts, RelationFacts, StorageKey};
pub use ids::{ColumnId, RelationId};
pub use lookup::Lookup;
pub use partition::{Leaf, PartitionBound, PartitionNode, PartitionTree, RangeEdge, rearranged};
pub use query::{Query, Subquery, SubqueryKind, Volatiles};
pub use rewrite::{optimize, optimize_for_view};
pub use shapes::{
    as_column, conjuncts, correlated_equality, reads_columns, reads_outer, restriction,
    stored_column,
};
pub use shared::SharedScan;
pub use tree::{Join, JoinKey, JoinKind, JoinLookup, LockWait, Plan, Scan, SetOpKind, Side};
pub use write::{ConflictUpdate, OnConflict, UniqueIndex, Write, WriteAction, WriteTarget};

//! Relational plans, their rewrites and their fragments.
//!
//! The binder makes a [`Query`]. A plan holds ids and positions, never names, and learns what it
//! needs about a relation through [`Facts`].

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
mod query;
mod rewrite;
mod shapes;
mod tree;
mod walk;
mod write;

pub use facts::{Facts, IndexFacts, RelationFacts, StorageKey};
pub use ids::{ColumnId, RelationId};
pub use query::{Query, Subquery, SubqueryKind, Volatiles};
pub use rewrite::{optimize, optimize_for_view};
pub use shapes::{as_column, conjuncts, correlated_equality, reads_columns, reads_outer};
pub use tree::{
    Join, JoinKey, JoinKind, JoinLookup, LockWait, Lookup, Plan, Scan, SetOpKind, Side,
};
pub use write::{ConflictUpdate, OnConflict, UniqueIndex, Write, WriteAction, WriteTarget};

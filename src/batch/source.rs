//! The interface between the executor and the layer that holds the rows.

use super::{Profile, Rows};
use crate::error::Result;
use crate::expr::Env;
use crate::format::BatchRows;
use crate::memory::Pool;
use crate::plan::{ColumnId, LockWait, Lookup, RelationId, WriteTarget};
use crate::storage::RunFile;
use crate::types::{Datum, Row};

pub type Batches = Box<dyn Iterator<Item = Result<BatchRows>>>;

/// A plan reads and writes through a source. Scans see the rows as they were when the statement
/// began, and never its own writes.
///
/// The methods that write enforce NOT NULL, CHECK and uniqueness.
pub trait Source {
    /// Reads the rows that `lookup` finds, or all rows. The caller leaves NULLs out of `lookup`.
    fn scan(
        &self,
        relation: RelationId,
        columns: &[ColumnId],
        lookup: Option<&Lookup<Datum>>,
    ) -> Result<Rows<'static>>;

    /// Reads all rows as column batches. Returns None if the source reads them better as rows.
    fn scan_columns(&self, _: RelationId, _: &[ColumnId]) -> Option<Batches> {
        None
    }

    /// The number of rows that [`Self::scan_columns`] would give, if it would give any.
    fn column_scan_rows(&self, _: RelationId, _: &[ColumnId]) -> Option<u64> {
        None
    }

    /// Whether to call [`Self::scan_columns`] in place of lookups that cost this `share` of a plain
    /// scan. The source may count them as made if it says no.
    fn prefers_column_scan(&self, _: RelationId, _: &[ColumnId], _share: f64) -> bool {
        false
    }

    /// Like [`Self::scan`], but in the lookup's order. Returns None if the source cannot do that.
    fn scan_in_order(
        &self,
        _relation: RelationId,
        _columns: &[ColumnId],
        _lookup: &Lookup<Datum>,
    ) -> Result<Option<OrderedRows>> {
        Ok(None)
    }

    /// Estimates what [`Self::scan`] costs, in rows of a plain scan. A cost of `limit` or more need
    /// not be exact.
    fn cost(&self, _: RelationId, _: Option<&Lookup<Datum>>, _limit: u64) -> Result<u64> {
        Ok(0)
    }

    fn insert(&self, target: &WriteTarget, row: &Row, env: &dyn Env) -> Result<()>;

    /// Returns false, and does nothing, if this statement has already changed the row.
    fn update(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        old: &[Datum],
        new: &Row,
        env: &dyn Env,
    ) -> Result<bool>;

    /// Returns false, and does nothing, if this statement has already changed the row.
    fn delete(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        old: &[Datum],
        env: &dyn Env,
    ) -> Result<bool>;

    /// Like [`Self::delete`], given the row's locator and its [`ColumnId::STORED_VALUE`].
    fn delete_stored(
        &self,
        target: &WriteTarget,
        stored: (&[u8], &[u8]),
        env: &dyn Env,
    ) -> Result<bool>;

    /// Checks `row` against NOT NULL and CHECK, and locks its keys in `arbiters`, the unique indexes
    /// of ON CONFLICT. Returns the row that has one of those keys, even if this statement wrote it.
    fn find_conflict(
        &self,
        target: &WriteTarget,
        arbiters: &[RelationId],
        row: &Row,
        env: &dyn Env,
    ) -> Result<Option<Conflict>>;

    /// Locks a row for FOR UPDATE. Returns false if the row is to be left out, under SKIP LOCKED.
    fn lock(&self, table: RelationId, locator: &[u8], wait: LockWait) -> Result<bool>;

    /// Returns where the nodes count their work, if the query runs under EXPLAIN ANALYZE.
    fn profile(&self) -> Option<&Profile> {
        None
    }

    /// Returns the pool from which operators reserve their memory.
    fn memory(&self) -> &Pool;

    /// Returns a new, empty file for rows that do not fit in memory.
    fn run_file(&self) -> RunFile;
}

/// The rows of a read in order, with its costs in the unit of [`Source::cost`].
pub struct OrderedRows {
    pub sorted: Rows<'static>,
    /// Further rows in no order, such as the transaction's own.
    pub unsorted: Option<Rows<'static>>,
    pub start_cost: u64,
    pub row_cost: u64,
}

/// The row that stands in the way of an insert.
pub struct Conflict {
    pub locator: Vec<u8>,
    pub row: Row,
    pub written_by_this_statement: bool,
}

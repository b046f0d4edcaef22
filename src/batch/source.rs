//! What the executor asks of the layer that holds the rows.

use super::Rows;
use crate::error::Result;
use crate::expr::Env;
use crate::memory::Pool;
use crate::plan::{ColumnId, LockWait, Lookup, RelationId, WriteTarget};
use crate::types::{Datum, Row};

/// What a plan reads and writes. Scans see the start of the statement, never its own writes.
///
/// The methods that write enforce NOT NULL, CHECK and uniqueness.
pub trait Source {
    /// A lookup holds no NULL.
    fn scan(
        &self,
        relation: RelationId,
        columns: &[ColumnId],
        lookup: Option<&Lookup<Datum>>,
    ) -> Result<Rows<'static>>;

    fn insert(&self, target: &WriteTarget, row: &Row, env: &dyn Env) -> Result<()>;

    /// False if this statement has already changed that row.
    fn update(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        old: &[Datum],
        new: &Row,
        env: &dyn Env,
    ) -> Result<bool>;

    /// False if this statement has already changed that row.
    fn delete(
        &self,
        target: &WriteTarget,
        locator: &[u8],
        old: &[Datum],
        env: &dyn Env,
    ) -> Result<bool>;

    /// Checks `row`'s NOT NULL and CHECK, locks its keys in the arbiters, and gives the row that
    /// holds one of them, this statement's writes included.
    fn find_conflict(
        &self,
        target: &WriteTarget,
        arbiters: &[RelationId],
        row: &Row,
        env: &dyn Env,
    ) -> Result<Option<Conflict>>;

    /// False if the row is skipped.
    fn lock(&self, table: RelationId, locator: &[u8], wait: LockWait) -> Result<bool>;

    /// What sorts and hash tables draw on. A statement fails when it has run out.
    fn memory(&self) -> &Pool;
}

/// The row that stands in the way of an insert.
pub struct Conflict {
    pub locator: Vec<u8>,
    pub row: Row,
    pub written_by_this_statement: bool,
}

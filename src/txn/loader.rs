//! Inserting rows that come from no query, as in COPY FROM or the rewrite of a table.

use std::ops::Range;

use super::{EncodedRows, ForeignKeys, RowEncoder, Writer};
use crate::error::Result;
use crate::expr::Env;
use crate::plan::WriteTarget;
use crate::types::Datum;

/// An insert reads nothing from its snapshot, so it never loses a race.
pub struct Loader {
    writer: Writer,
    target: WriteTarget,
}

impl Loader {
    pub fn new(writer: Writer, target: WriteTarget) -> Self {
        Self { writer, target }
    }

    /// Takes a whole table row with its defaults applied, and computes its generated columns.
    pub fn insert(&self, row: &mut [Datum], env: &dyn Env) -> Result<()> {
        self.target.generate(row, env)?;
        self.writer.insert(&self.target, row, env)
    }

    /// Returns None if the table's constraints or generated columns need [`Self::insert`].
    pub fn encoder(&self) -> Result<Option<RowEncoder>> {
        self.writer.encoder(&self.target)
    }

    /// Inserts the first of the rows at `places`, and returns how many. The others need
    /// [`Self::insert`], which waits for a key's lock and reports a duplicate.
    pub fn insert_encoded(&self, rows: &EncodedRows, places: Range<usize>) -> Result<usize> {
        self.writer.insert_encoded(&self.target, rows, places)
    }

    /// Stores a row anew with values that are equal in SQL to its old ones. Unlike an insert, this
    /// can lose a race.
    pub fn restate(&self, locator: &[u8], rows: (&[Datum], &[Datum]), env: &dyn Env) -> Result<()> {
        self.writer.update(&self.target, locator, rows, env).map(drop)
    }

    /// Checks the foreign keys of all the rows that were inserted.
    pub fn finish(&self, foreign_keys: &ForeignKeys, env: &dyn Env) -> Result<()> {
        foreign_keys.enforce(&self.writer, env)
    }
}

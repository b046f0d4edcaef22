//! A bound on the rows that statements hold, so that a runaway query fails alone.

use super::Rows;
use crate::error::{Error, Result, sql_error};
use crate::memory::{Claim, Pool};
use crate::types::{Datum, Row, size};

/// One operator's share of the memory for queries, given back when it is dropped.
pub struct Reservation {
    claim: Claim,
    covered_bytes: usize,
}

impl Reservation {
    pub fn new(pool: &Pool) -> Self {
        Self { claim: pool.claim(), covered_bytes: 0 }
    }

    /// Accounts for a row, and for the key and the slot that usually go with it.
    pub fn hold(&mut self, row: &[Datum]) -> Result<()> {
        self.hold_bytes(3 * size_of::<Row>() + size::row_bytes(row))
    }

    pub fn hold_bytes(&mut self, bytes: usize) -> Result<()> {
        if self.claim.grow(bytes) { Ok(()) } else { Err(out_of_memory("a query")) }
    }

    /// For an amount that rises and falls: holds the most that it has been.
    #[inline]
    pub fn cover(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.covered_bytes {
            return Ok(());
        }
        let more = bytes - std::mem::replace(&mut self.covered_bytes, bytes);
        self.hold_bytes(more).inspect_err(|_| self.release())
    }

    pub fn release(&mut self) {
        self.claim.release();
        self.covered_bytes = 0;
    }
}

pub fn out_of_memory(culprit: &str) -> Error {
    sql_error!(OutOfMemory, "out of memory")
        .with_detail(format!("Statements share a quarter of --memory, and {culprit} needs more."))
        .with_hint("Ask for less at once, keep a query as a materialized view, or raise --memory.")
}

/// Reads all the rows now, to give them later.
pub fn buffered(rows: Rows, pool: &Pool) -> Result<Rows<'static>> {
    let mut memory = Reservation::new(pool);
    let held = rows.map(|row| row.and_then(|row| memory.hold(&row).map(|()| row)));
    let rows = held.collect::<Result<Vec<_>>>()?;
    Ok(Box::new(rows.into_iter().map(move |row| {
        let _held = &memory;
        Ok(row)
    })))
}

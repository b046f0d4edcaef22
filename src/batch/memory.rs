//! Statements reserve memory for the rows that they hold from one pool.
//!
//! An operator that can spill asks with a `try_` method, and spills when it is refused. The other
//! methods fail with 53200 when the pool is empty, so that a runaway query fails alone.

use super::Rows;
use crate::error::{Error, Result, sql_error};
use crate::memory::{Claim, Pool};
use crate::types::{Datum, Row, size};

/// The memory that one operator has taken from the pool. Dropping it gives the memory back.
pub struct Reservation {
    claim: Claim,
    covered_bytes: usize,
}

impl Reservation {
    pub fn new(pool: &Pool) -> Self {
        Self { claim: pool.claim(), covered_bytes: 0 }
    }

    pub fn hold(&mut self, row: &[Datum]) -> Result<()> {
        self.hold_bytes(held_bytes(row))
    }

    pub fn hold_bytes(&mut self, bytes: usize) -> Result<()> {
        if self.claim.grow(bytes) { Ok(()) } else { Err(out_of_memory("a query")) }
    }

    /// Returns false, and reserves nothing, if the caller should spill instead.
    #[inline]
    pub fn try_hold_bytes(&mut self, bytes: usize) -> bool {
        #[cfg(test)]
        if super::tests::refuses_memory() {
            return false;
        }
        self.claim.try_grow(bytes)
    }

    /// Does what [`Self::cover`] does, or returns false if the caller should spill instead.
    #[inline]
    pub fn try_cover(&mut self, bytes: usize) -> bool {
        if bytes > self.covered_bytes && self.try_hold_bytes(bytes - self.covered_bytes) {
            self.covered_bytes = bytes;
        }
        bytes <= self.covered_bytes
    }

    /// Reserves the high-water mark of an amount that rises and falls, and is now `bytes`.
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

/// The memory of a row, with the key and the slot that an operator usually keeps for it.
#[inline]
pub fn held_bytes(row: &[Datum]) -> usize {
    3 * size_of::<Row>() + size::row_bytes(row)
}

pub fn out_of_memory(culprit: &str) -> Error {
    sql_error!(OutOfMemory, "out of memory")
        .with_detail(format!("Statements share a quarter of --memory, and {culprit} needs more."))
        .with_hint("Ask for less at once, keep a query as a materialized view, or raise --memory.")
}

/// Reads all the rows into memory now, and returns them to be read later.
pub fn buffered(rows: Rows, pool: &Pool) -> Result<Rows<'static>> {
    let mut memory = Reservation::new(pool);
    let held = rows.map(|row| row.and_then(|row| memory.hold(&row).map(|()| row)));
    let rows = held.collect::<Result<Vec<_>>>()?;
    Ok(Box::new(rows.into_iter().map(move |row| {
        let _held = &memory;
        Ok(row)
    })))
}

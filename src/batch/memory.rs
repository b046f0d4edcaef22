//! A bound on the rows that statements hold, so that a runaway query fails alone.

use crate::error::{Result, sql_error};
use crate::storage::{Claim, Pool};
use crate::types::{Datum, Row};

/// One operator's share of the memory for queries, given back when it is dropped.
pub struct Reservation(Claim);

impl Reservation {
    pub fn new(pool: &Pool) -> Self {
        Self(pool.claim())
    }

    /// Accounts for a row, and for the key and the slot that usually go with it.
    pub fn hold(&mut self, row: &[Datum]) -> Result<()> {
        self.hold_bytes(3 * size_of::<Row>() + values_bytes(row))
    }

    pub fn hold_bytes(&mut self, bytes: usize) -> Result<()> {
        if self.0.grow(bytes) {
            return Ok(());
        }
        Err(sql_error!(OutOfMemory, "out of memory")
            .with_detail("The rows that queries sort or hash exceed their quarter of --memory.")
            .with_hint("Narrow the query, keep it as a materialized view, or raise --memory."))
    }

    pub fn release(&mut self) {
        self.0.release();
    }
}

/// An estimate: it counts shared values again, and does not look inside jsonb.
fn values_bytes(values: &[Datum]) -> usize {
    let heap_bytes = |value: &Datum| match value {
        Datum::Text(text) | Datum::Bpchar(text) if text.is_heap_allocated() => text.len(),
        Datum::Bytea(bytes) => bytes.len(),
        Datum::Json(text) => text.len(),
        Datum::Array(array) => values_bytes(&array.items),
        Datum::Record(record) => values_bytes(&record.fields),
        _ => 0,
    };
    size_of_val(values) + values.iter().map(heap_bytes).sum::<usize>()
}

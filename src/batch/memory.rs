//! A bound on the rows that one statement holds, so that a runaway query fails alone.

use std::cell::Cell;
use std::rc::Rc;

use crate::error::{Result, sql_error};
use crate::types::{Datum, Row};

/// One operator's share of the statement's memory, given back when it is dropped.
pub struct Reservation {
    free_bytes: Rc<Cell<usize>>,
    held_bytes: usize,
}

impl Reservation {
    pub fn new(free_bytes: &Rc<Cell<usize>>) -> Self {
        Self { free_bytes: free_bytes.clone(), held_bytes: 0 }
    }

    /// Accounts for a row, and for the key and the slot that usually go with it.
    pub fn hold(&mut self, row: &[Datum]) -> Result<()> {
        self.hold_bytes(3 * size_of::<Row>() + values_bytes(row))
    }

    pub fn hold_bytes(&mut self, bytes: usize) -> Result<()> {
        let left = self.free_bytes.get().checked_sub(bytes).ok_or_else(|| {
            sql_error!(OutOfMemory, "out of memory")
                .with_detail("The rows that the statement sorts or hashes exceed its memory limit.")
        })?;
        self.free_bytes.set(left);
        self.held_bytes += bytes;
        Ok(())
    }

    pub fn release(&mut self) {
        self.free_bytes.set(self.free_bytes.get() + std::mem::take(&mut self.held_bytes));
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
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

//! The rows of `pg_prepared_statements` and `pg_cursors`. A query cannot reach its session's
//! statements and portals, so each of them owns a row, and a listing holds weak pointers to the
//! rows.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::allowance::{Allowance, Charge};
use crate::error::Result;
use crate::types::{Row, size};

#[derive(Default)]
pub struct Listing(RefCell<Vec<Weak<Row>>>);

/// Keeps a row in its listing.
pub struct Listed {
    _row: Rc<Row>,
    _charge: Charge,
}

impl Listing {
    /// `bytes` is the size of the statement or portal that the row describes.
    pub fn add(&self, row: Row, bytes: usize, allowance: &Allowance) -> Result<Listed> {
        let _charge = allowance.charge(size::row_bytes(&row) + bytes)?;
        let (mut rows, row) = (self.0.borrow_mut(), Rc::new(row));
        if rows.len() == rows.capacity() {
            rows.retain(|row| row.strong_count() > 0);
            // Doubling the capacity keeps the amortized cost of these sweeps constant.
            let live = rows.len();
            rows.reserve(live);
        }
        rows.push(Rc::downgrade(&row));
        Ok(Listed { _row: row, _charge })
    }

    pub fn rows(&self) -> Vec<Row> {
        self.0.borrow().iter().filter_map(Weak::upgrade).map(|row| Row::clone(&row)).collect()
    }
}

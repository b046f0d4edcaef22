//! How a query sees its own session's prepared statements and cursors. It cannot reach the session,
//! so each of those owns a row that describes it, and the row is listed for as long as it lives.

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
    /// `bytes` is what the thing that the row describes takes.
    pub fn add(&self, row: Row, bytes: usize, allowance: &Allowance) -> Result<Listed> {
        let _charge = allowance.charge(size::row_bytes(&row) + bytes)?;
        let (mut rows, row) = (self.0.borrow_mut(), Rc::new(row));
        if rows.len() == rows.capacity() {
            rows.retain(|row| row.strong_count() > 0);
            // Leaves room, so that the next sweep is as far off as this one was long.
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

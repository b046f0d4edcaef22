//! How a query sees its own session's prepared statements and cursors. It cannot reach the session,
//! so each of those owns a row that describes it, and the row is listed for as long as it lives.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use crate::types::Row;

#[derive(Default)]
pub struct Listing(RefCell<Vec<Weak<Row>>>);

/// Keeps a row in its listing.
pub struct Listed {
    _row: Rc<Row>,
}

impl Listing {
    pub fn add(&self, row: Row) -> Listed {
        let (mut rows, row) = (self.0.borrow_mut(), Rc::new(row));
        if rows.len() == rows.capacity() {
            rows.retain(|row| row.strong_count() > 0);
            // Leaves room, so that the next sweep is as far off as this one was long.
            let live = rows.len();
            rows.reserve(live);
        }
        rows.push(Rc::downgrade(&row));
        Listed { _row: row }
    }

    pub fn rows(&self) -> Vec<Row> {
        self.0.borrow().iter().filter_map(Weak::upgrade).map(|row| Row::clone(&row)).collect()
    }
}

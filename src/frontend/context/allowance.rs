//! A bound on the memory of a session's prepared statements, portals and savepoints. Each session
//! has its own, so a session that leaks them harms no other.

use std::cell::Cell;
use std::rc::Rc;

use crate::error::{Result, sql_error};
use crate::limits::MAX_SESSION_BYTES;

/// Every statement, portal or savepoint is charged this much on top of its contents.
const ENTRY_BYTES: usize = 512;

#[derive(Clone, Default)]
pub struct Allowance {
    used_bytes: Rc<Cell<usize>>,
}

/// The bytes return to the allowance when the charge is dropped.
pub struct Charge {
    allowance: Allowance,
    bytes: usize,
}

impl Allowance {
    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        let bytes = ENTRY_BYTES + bytes;
        if self.used_bytes.get() + bytes > MAX_SESSION_BYTES {
            let detail = format!(
                "The session's prepared statements, cursors and savepoints exceed {} MB.",
                MAX_SESSION_BYTES >> 20
            );
            let error = sql_error!(OutOfMemory, "out of memory").with_detail(detail);
            return Err(error.with_hint("Close or release those that are no longer needed."));
        }
        self.used_bytes.update(|used| used + bytes);
        Ok(Charge { allowance: self.clone(), bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.allowance.used_bytes.update(|used| used - self.bytes);
    }
}

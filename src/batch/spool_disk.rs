//! The memory and the run file behind a query's [`Spool`](crate::expr::Spool)s.

use std::cell::{Cell, RefCell};

use super::memory::Reservation;
use super::scope::Scope;
use crate::error::Result;
use crate::expr::Disk;
use crate::storage::{Extent, RunFile};

pub struct SpoolDisk {
    file: RunFile,
    memory: RefCell<Reservation>,
    /// This is set while the rows being added are already counted in another reservation.
    pub is_counted_elsewhere: Cell<bool>,
}

impl SpoolDisk {
    pub fn new(scope: &Scope) -> Self {
        let memory = RefCell::new(scope.reserve());
        Self { file: scope.run_file(), memory, is_counted_elsewhere: Cell::new(false) }
    }
}

impl Disk for SpoolDisk {
    fn may_hold(&self, bytes: usize) -> bool {
        self.is_counted_elsewhere.get() || self.memory.borrow_mut().try_hold_bytes(bytes)
    }

    fn append(&self, block: &[u8]) -> Result<Extent> {
        self.file.append(block)
    }

    fn read(&self, extent: &Extent) -> Result<Vec<u8>> {
        self.file.read(extent)
    }
}

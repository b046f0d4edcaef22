//! The disk beneath the spools of a view's operators.

use std::cell::Cell;

use crate::error::Result;
use crate::expr::Disk;
use crate::storage::{Extent, RunFile, Scratch};

/// The run file and the allowance of memory that a view's spools for one partition or group share.
pub struct SpoolFile {
    file: RunFile,
    free_bytes: Cell<usize>,
}

impl SpoolFile {
    pub(super) fn new(scratch: Scratch) -> Self {
        Self { free_bytes: scratch.memory().spool_bytes().into(), file: RunFile::new(scratch) }
    }
}

impl Disk for SpoolFile {
    fn may_hold(&self, bytes: usize) -> bool {
        self.free_bytes.replace(self.free_bytes.get().saturating_sub(bytes)) >= bytes
    }

    fn append(&self, block: &[u8]) -> Result<Extent> {
        self.file.append(block)
    }

    fn read(&self, extent: &Extent) -> Result<Vec<u8>> {
        self.file.read(extent)
    }
}

//! The run file: an append-only temporary file of blocks, which are read back in any order.
//!
//! All that does not fit in memory goes to run files. The file has no name in its folder, so its
//! space is free as soon as it is closed, even by a crash.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tempfile::TempDir;

use super::scratch::spill_error;
use super::{Scratch, file_error};
use crate::error::{Error, Result};

/// The file is created by the first append, so a `RunFile` that is never used costs no system call.
pub struct RunFile {
    scratch: Scratch,
    open: OnceLock<(File, TempDir)>,
    end: AtomicU64,
}

/// The offsets of one block in its run file.
pub type Extent = Range<u64>;

impl RunFile {
    pub fn new(scratch: Scratch) -> Self {
        Self { scratch, open: OnceLock::new(), end: AtomicU64::new(0) }
    }

    pub fn bytes(&self) -> u64 {
        self.end.load(Relaxed)
    }

    /// Fails with 53100 if the disk is nearly full.
    pub fn append(&self, block: &[u8]) -> Result<Extent> {
        self.scratch.check_room()?;
        let (file, folder) = self.open()?;
        let start = self.end.fetch_add(block.len() as u64, Relaxed);
        file.write_all_at(block, start).map_err(|error| failed(folder, &error))?;
        Ok(start..start + block.len() as u64)
    }

    pub fn read(&self, extent: &Extent) -> Result<Vec<u8>> {
        let (file, folder) = self.open()?;
        let mut block = vec![0; (extent.end - extent.start) as usize];
        file.read_exact_at(&mut block, extent.start).map_err(|error| failed(folder, &error))?;
        Ok(block)
    }

    fn open(&self) -> Result<&(File, TempDir)> {
        if let Some(open) = self.open.get() {
            return Ok(open);
        }
        let folder = self.scratch.folder()?;
        let file = tempfile::tempfile_in(&folder).map_err(|error| failed(&folder, &error))?;
        Ok(self.open.get_or_init(|| (file, folder)))
    }
}

fn failed(folder: &TempDir, error: &io::Error) -> Error {
    spill_error(file_error(folder.path(), error))
}

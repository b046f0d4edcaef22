//! The folder `spill/` in the data folder, which holds all temporary files.
//!
//! Nothing here is durable. Each file is deleted when its owner is dropped, and start-up deletes
//! what a crash has left.

use std::path::PathBuf;
use std::sync::Arc;

use super::file_error;
use crate::error::{Error, Result, sql_error};
use crate::memory::Memory;

/// Temporary files must leave this many memtables' worth of the disk free for the stores.
const MEMTABLES_LEFT_FREE: u64 = 4;

/// A handle on the folder for temporary files. It also carries the server's memory budget.
#[derive(Clone)]
pub struct Scratch(Arc<Area>);

struct Area {
    folder: PathBuf,
    memory: Memory,
}

impl Scratch {
    pub(super) fn new(folder: PathBuf, memory: Memory) -> Self {
        std::fs::remove_dir_all(&folder).ok();
        Self(Arc::new(Area { folder, memory }))
    }

    pub fn memory(&self) -> &Memory {
        &self.0.memory
    }

    /// Fails while the disk is nearly full. Work that spills without end would otherwise use up the
    /// disk, and that would stop all writers.
    pub fn check_room(&self) -> Result<()> {
        let Area { folder, memory } = &*self.0;
        let free = rustix::fs::statvfs(folder).map_or(u64::MAX, |it| it.f_bavail * it.f_frsize);
        if free < MEMTABLES_LEFT_FREE * memory.memtable_bytes() as u64 {
            return Err(spill_error(sql_error!(DiskFull, "the disk is nearly full")));
        }
        Ok(())
    }

    /// Makes an empty temporary folder.
    pub fn folder(&self) -> Result<tempfile::TempDir> {
        let parent = &self.0.folder;
        std::fs::create_dir_all(parent)
            .and_then(|()| tempfile::tempdir_in(parent))
            .map_err(|error| spill_error(file_error(parent, &error)))
    }
}

/// Rewords an error to say that it concerns a temporary file, and not the stored data.
pub(super) fn spill_error(error: Error) -> Error {
    Error::new(error.state, format!("could not write to a temporary file: {error}"))
}

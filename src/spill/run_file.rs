//! The run file: an append-only temporary file of blocks, which are read back in any order.
//!
//! Parcels, spools and the operators of queries all put what they cannot hold in a run file. The
//! file has no name in its folder, so its space is free as soon as it is closed, even by a crash.

use std::cell::Cell;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use tempfile::TempDir;

use crate::error::Result;
use crate::expr::Disk;
use crate::storage::{Scratch, file_error, spill_error};
use crate::sync::Mutex;

/// The file is created by the first append, so a `RunFile` that is never used costs no system call.
pub struct RunFile {
    scratch: Scratch,
    open: Mutex<Option<(File, TempDir)>>,
}

/// The offsets of one block in its run file.
pub type Extent = Range<u64>;

/// The run file and the allowance of memory that a view's spools for one partition or group share.
pub struct SpoolFile {
    file: RunFile,
    free_bytes: Cell<usize>,
}

impl RunFile {
    pub fn new(scratch: Scratch) -> Self {
        Self { scratch, open: Mutex::new(None) }
    }

    /// Fails with 53100 if the disk is nearly full.
    pub fn append(&self, block: &[u8]) -> Result<Extent> {
        self.scratch.check_room()?;
        self.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(block).map(|()| offset..offset + block.len() as u64)
        })
    }

    pub fn read(&self, extent: &Extent) -> Result<Vec<u8>> {
        let mut block = vec![0; (extent.end - extent.start) as usize];
        self.with_file(|file| file.read_exact_at(&mut block, extent.start))?;
        Ok(block)
    }

    fn with_file<T>(&self, access: impl FnOnce(&mut File) -> std::io::Result<T>) -> Result<T> {
        let failed = |folder: &TempDir, error| spill_error(file_error(folder.path(), &error));
        let mut place = self.open.lock();
        let (file, folder) = match &mut *place {
            Some(open) => open,
            none => {
                let folder = self.scratch.folder()?;
                let file =
                    tempfile::tempfile_in(&folder).map_err(|error| failed(&folder, error))?;
                none.insert((file, folder))
            }
        };
        access(file).map_err(|error| failed(folder, error))
    }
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

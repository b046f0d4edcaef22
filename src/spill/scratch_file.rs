//! Temporary files that are appended to, and read at any offset.

use std::cell::Cell;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use tempfile::TempDir;

use crate::error::Result;
use crate::expr::Disk;
use crate::storage::{Scratch, file_error, spill_error};
use crate::sync::Mutex;

/// Made by its first write, and deleted when it is dropped.
pub(super) struct ScratchFile {
    scratch: Scratch,
    open: Mutex<Option<(File, TempDir)>>,
}

/// The disk of the spools that one partition or group needs, and their allowance of memory.
pub struct SpoolFile {
    file: ScratchFile,
    free_bytes: Cell<usize>,
}

impl ScratchFile {
    pub fn new(scratch: Scratch) -> Self {
        Self { scratch, open: Mutex::new(None) }
    }

    /// Gives the offset.
    pub fn append(&self, bytes: &[u8]) -> Result<u64> {
        self.scratch.check_room()?;
        self.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes).map(|()| offset)
        })
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.with_file(|file| file.read_exact_at(buffer, offset))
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
        Self { free_bytes: scratch.memory().spool_bytes().into(), file: ScratchFile::new(scratch) }
    }
}

impl Disk for SpoolFile {
    fn may_hold(&self, bytes: usize) -> bool {
        self.free_bytes.replace(self.free_bytes.get().saturating_sub(bytes)) >= bytes
    }

    fn append(&self, bytes: &[u8]) -> Result<u64> {
        self.file.append(bytes)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.file.read_at(offset, buffer)
    }
}

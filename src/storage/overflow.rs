//! Where an epoch puts what it cannot hold.
//!
//! One changed row can cause millions of others, so nothing bounds an epoch in advance. Its workers
//! count what they make here, and once a share of memory is used up they move what they hold to
//! disk: changes on their way between fragments to one temporary file, and writes to spills.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::spill::spill_error;
use super::{Batch, Direction, Memory, Scratch, Spill, Writes, file_error, keys};
use crate::error::Result;

/// Less than this is not worth a trip to the disk.
const MIN_MOVED_BYTES: usize = 512 << 10;

pub struct Overflow {
    scratch: Scratch,
    change_bytes: AtomicUsize,
    write_bytes: AtomicUsize,
    file: Mutex<Option<(File, TempDir)>>,
}

/// A stretch of the temporary file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extent {
    offset: u64,
    bytes: usize,
}

impl Overflow {
    pub fn new(scratch: Scratch) -> Self {
        let (change_bytes, write_bytes, file) = Default::default();
        Self { scratch, change_bytes, write_bytes, file }
    }

    pub fn memory(&self) -> &Memory {
        self.scratch.memory()
    }

    /// Counts `added` bytes of changes, and tells whether their maker may keep all that it holds.
    pub fn may_hold_changes(&self, added: usize, held: usize) -> bool {
        let made = self.change_bytes.fetch_add(added, Relaxed) + added;
        made <= self.memory().epoch_change_bytes() || held < MIN_MOVED_BYTES
    }

    /// The same for writes.
    pub fn may_hold_writes(&self, added: usize, held: usize) -> bool {
        let made = self.write_bytes.fetch_add(added, Relaxed) + added;
        made <= self.memory().epoch_write_bytes() || held < MIN_MOVED_BYTES
    }

    /// Above 1 if the epoch has overflowed.
    pub fn fullness(&self) -> f64 {
        let share = |made: &AtomicUsize, most| made.load(Relaxed) as f64 / most as f64;
        let changes = share(&self.change_bytes, self.memory().epoch_change_bytes());
        changes.max(share(&self.write_bytes, self.memory().epoch_write_bytes()))
    }

    pub fn spill(&self) -> Result<Spill> {
        self.scratch.spill()
    }

    pub fn write(&self, bytes: &[u8]) -> Result<Extent> {
        self.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes).map(|()| Extent { offset, bytes: bytes.len() })
        })
    }

    pub fn read(&self, extent: Extent, buffer: &mut Vec<u8>) -> Result<()> {
        buffer.resize(extent.bytes, 0);
        self.with_file(|file| {
            file.seek(SeekFrom::Start(extent.offset))?;
            file.read_exact(buffer)
        })
    }

    fn with_file<T>(&self, access: impl FnOnce(&mut File) -> std::io::Result<T>) -> Result<T> {
        let failed = |folder: &TempDir, error| spill_error(file_error(folder.path(), &error));
        let mut place = self.file.lock();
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

impl Spill {
    /// Takes over the writes of a later spill.
    pub fn absorb(&mut self, later: &Self) -> Result<()> {
        let mut cursor = later.snapshot().cursor(&keys::everything(), Direction::Forward);
        let mut writes = Writes::default();
        while let Some((key, value)) = cursor.next()? {
            writes.push(key, Some(value));
            if writes.memory_bytes() >= MIN_MOVED_BYTES {
                self.write(Batch::from(&std::mem::take(&mut writes)))?;
            }
        }
        self.write(Batch::from(&writes))
    }
}

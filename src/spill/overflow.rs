//! Where a piece of a step puts what it cannot hold.
//!
//! One changed row can cause millions of others, so nothing bounds a piece in advance. Its workers
//! count what they make here, and once a share of memory is used up they move what they hold to
//! disk: changes on their way between fragments to one temporary file, and writes to spills.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::SpoolFile;
use super::scratch_file::ScratchFile;
use crate::error::{Control, Result};
use crate::format::Changes;
use crate::memory::Memory;
use crate::storage::{Scratch, Spill};
use crate::sync::{Mutex, MutexGuard};

/// Less than this is not worth a trip to the disk.
const MIN_MOVED_BYTES: usize = 512 << 10;

pub struct Overflow {
    scratch: Scratch,
    /// That of the piece's step.
    pub control: Arc<Control>,
    /// Set if it may hold fewer changes than a step may.
    most_change_bytes: Option<usize>,
    change_bytes: AtomicUsize,
    write_bytes: AtomicUsize,
    file: ScratchFile,
    large_group: Mutex<()>,
}

/// A stretch of the temporary file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Extent {
    offset: u64,
    bytes: usize,
}

impl Overflow {
    pub fn new(scratch: Scratch, control: Arc<Control>) -> Self {
        let (change_bytes, write_bytes, large_group) = Default::default();
        let file = ScratchFile::new(scratch.clone());
        Self {
            scratch,
            control,
            most_change_bytes: None,
            change_bytes,
            write_bytes,
            file,
            large_group,
        }
    }

    /// For work outside the steps, which has no share of their memory.
    pub fn small(scratch: Scratch) -> Self {
        Self { most_change_bytes: Some(MIN_MOVED_BYTES), ..Self::new(scratch, Arc::default()) }
    }

    pub fn memory(&self) -> &Memory {
        self.scratch.memory()
    }

    /// Counts `added` bytes of changes, and tells whether their maker may keep all that it holds.
    pub fn may_hold_changes(&self, added: usize, held: usize) -> bool {
        let made = self.change_bytes.fetch_add(added, Relaxed) + added;
        made <= self.most_change_bytes.unwrap_or_else(|| self.memory().step_change_bytes())
            || held < MIN_MOVED_BYTES
    }

    /// The same for writes.
    pub fn may_hold_writes(&self, added: usize, held: usize) -> bool {
        let made = self.write_bytes.fetch_add(added, Relaxed) + added;
        made <= self.memory().step_write_bytes() || held < MIN_MOVED_BYTES
    }

    /// Above 1 if the piece has overflowed.
    pub fn fullness(&self) -> f64 {
        let share = |made: &AtomicUsize, most| made.load(Relaxed) as f64 / most as f64;
        let changes = share(&self.change_bytes, self.memory().step_change_bytes());
        changes.max(share(&self.write_bytes, self.memory().step_write_bytes()))
    }

    pub fn spill(&self) -> Result<Spill> {
        self.scratch.spill()
    }

    pub fn spool_file(&self) -> SpoolFile {
        SpoolFile::new(self.scratch.clone())
    }

    /// Workers take turns at groups that fill much memory and cannot go to disk.
    pub fn turn_for_large_group(&self) -> MutexGuard<'_, ()> {
        self.large_group.lock()
    }

    pub fn write(&self, changes: &Changes) -> Result<Extent> {
        let bytes = changes.as_bytes();
        Ok(Extent { offset: self.file.append(bytes)?, bytes: bytes.len() })
    }

    pub fn read(&self, extent: Extent) -> Result<Changes> {
        self.control.check()?;
        let mut bytes = vec![0; extent.bytes];
        self.file.read_at(extent.offset, &mut bytes).map(|()| bytes.into())
    }
}

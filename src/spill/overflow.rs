//! The memory account of one piece of a step, and the disk that takes what the piece cannot hold.
//!
//! One changed row can cause millions of others, so nothing bounds a piece in advance. Its workers
//! count the bytes that they produce here. Once the piece's allowance is used up, they move what
//! they hold to disk: parcels to one run file, and writes to overlays.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Overlay, SpoolFile};
use crate::error::Control;
use crate::memory::Memory;
use crate::storage::{RunFile, Scratch};
use crate::sync::{Mutex, MutexGuard};

/// A worker that holds less than this keeps it, because so small a write would free little.
const MIN_MOVED_BYTES: usize = 512 << 10;

pub struct Overflow {
    scratch: Scratch,
    /// The control through which the piece's step is cancelled.
    pub control: Arc<Control>,
    /// If this is set, it replaces a step's allowance for changes.
    most_change_bytes: Option<usize>,
    change_bytes: AtomicUsize,
    write_bytes: AtomicUsize,
    /// The part of `write_bytes` that has gone to disk.
    spilled_bytes: AtomicUsize,
    /// This file takes the blocks of all the piece's parcels.
    pub file: RunFile,
    large_group: Mutex<()>,
}

impl Overflow {
    pub fn new(scratch: Scratch, control: Arc<Control>) -> Self {
        let (change_bytes, write_bytes, spilled_bytes, large_group) = Default::default();
        let file = RunFile::new(scratch.clone());
        Self {
            scratch,
            control,
            most_change_bytes: None,
            change_bytes,
            write_bytes,
            spilled_bytes,
            file,
            large_group,
        }
    }

    /// Makes an overflow for work outside any step, which gets only a minimal allowance.
    pub fn small(scratch: Scratch) -> Self {
        Self { most_change_bytes: Some(MIN_MOVED_BYTES), ..Self::new(scratch, Arc::default()) }
    }

    pub fn memory(&self) -> &Memory {
        self.scratch.memory()
    }

    /// Counts `added` bytes of changes, and returns the piece's total.
    pub fn count_changes(&self, added: usize) -> usize {
        self.change_bytes.fetch_add(added, Relaxed) + added
    }

    /// Counts `added` bytes of changes, and tells whether the caller may keep its `held` bytes.
    pub fn may_hold_changes(&self, added: usize, held: usize) -> bool {
        let made = self.count_changes(added);
        made <= self.most_change_bytes.unwrap_or_else(|| self.memory().step_change_bytes())
            || held < MIN_MOVED_BYTES
    }

    /// Counts `added` bytes of writes, and tells whether the caller may keep its `held` bytes.
    pub fn may_hold_writes(&self, added: usize, held: usize) -> bool {
        let made = self.write_bytes.fetch_add(added, Relaxed) + added;
        let allowed = self.memory().step_write_bytes() + self.spilled_bytes.load(Relaxed);
        made <= allowed || held < MIN_MOVED_BYTES
    }

    /// Lets the piece hold `bytes` of writes again, so that its runs on disk are few and large.
    pub fn note_spilled(&self, bytes: usize) {
        self.spilled_bytes.fetch_add(bytes, Relaxed);
    }

    /// Returns the used fraction of the fuller allowance, which is above 1 after an overflow.
    pub fn fullness(&self) -> f64 {
        let share = |made: &AtomicUsize, most| made.load(Relaxed) as f64 / most as f64;
        let changes = share(&self.change_bytes, self.memory().step_change_bytes());
        changes.max(share(&self.write_bytes, self.memory().step_write_bytes()))
    }

    /// Gives a whole allowance again, to the next round of a recursion.
    pub fn renew(&self) {
        self.change_bytes.store(0, Relaxed);
        self.write_bytes.store(0, Relaxed);
        self.spilled_bytes.store(0, Relaxed);
    }

    pub fn overlay(&self) -> Overlay {
        Overlay::new(self.scratch.clone())
    }

    pub fn spool_file(&self) -> SpoolFile {
        SpoolFile::new(self.scratch.clone())
    }

    /// A worker holds this lock while it aggregates a large group that cannot go to disk, so that
    /// only one such group is in memory at a time.
    pub fn turn_for_large_group(&self) -> MutexGuard<'_, ()> {
        self.large_group.lock()
    }
}
